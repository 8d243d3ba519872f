"""Learning a network's scaling from its training rows. No one learning rate suits both pascals and metres."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._input import pixels, targets
from .._input.arrays import Matrix, is_dense
from .._model.model import Model
from .._model.scaling import Scaling, can_scale_targets

Units = tuple[np.ndarray, np.ndarray]  # each column's shift and factor

_FAR = 16  # a size is near 1 if it is within this factor
# A sample decides whether to scale, so that data near unit size costs no pass of its own.
_SAMPLE_ITEMS, _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS = 2**16, 32, 1024
_FEWEST_ROWS_FOR_A_RANGE = 8  # fewer may lie close together by chance
_BLOCK_ITEMS = 2**18  # held in float64 at a time
_MOST_SPARSE_DENSITY = 0.25  # up to here, skipping the zeros is worth more than centring
_LEAST_SIZE = 1e-300  # whose reciprocal is finite


def learn_scaling(
    model: Model,
    X: Matrix,
    y: np.ndarray,
    rows: np.ndarray | None = None,
    scale: bool | str = "auto",
    keep_zeros: bool = False,
    is_augmented: bool = False,
) -> Scaling | None:
    """The scaling to train with, for `fit`'s `scale`. A model that has one, or is not fresh, keeps what it has.

    Only `rows` are looked at, if given. If they are not finite, nothing is learned: training will refuse them.
    Augmented inputs are scaled only if they must be, since distortion moves ink into pixels that hardly varied.
    """
    if scale is False or model.scaling is not None:
        return model.scaling
    if scale is True and not model.is_fresh():
        raise ValueError(
            "scale=True needs a fresh network, since a scaling would change what its weights mean. "
            "This one was trained, or given weights, without one. Make a new Network, or leave scale out."
        )
    if model.history:
        return None
    with np.errstate(all="ignore"):
        inputs = _input_units(X, rows, scale is True and not is_augmented, keep_zeros, is_augmented)
        outputs = _output_units(model, y, rows, scale is True)
    if (inputs is None and outputs is None) or not model.is_fresh():  # asked last, since it reads every weight
        return None
    sizes = model.settings.sizes
    scaling = Scaling(*(inputs or _common_factor(sizes[0], 1)), *(outputs or _common_factor(sizes[-1], 1)))
    return scaling if all(np.isfinite(vector).all() for vector in scaling.vectors) else None


def _common_factor(width: int, factor: float) -> Units:
    return np.zeros(width), np.full(width, float(factor))


def _input_units(
    X: Matrix, rows: np.ndarray | None, always: bool, keep_zeros: bool, is_augmented: bool
) -> Units | None:
    sample = _Sample(X, rows)
    is_image = sample.peak > _FAR and sample.is_image()
    if is_image and pixels.DIM < sample.peak <= pixels.RAW:
        return _common_factor(X.shape[1], 1 / pixels.RAW)
    if not (always or sample.is_far_from_unit_size()):
        return None
    gains_from_zeros = sample.is_mostly_zero() and not (always and is_dense(X))
    if is_image and (gains_from_zeros or is_augmented):
        return _common_factor(X.shape[1], 1 / sample.peak)
    if keep_zeros or not is_dense(X) or gains_from_zeros:
        shift, factor = _factors_of_nonzeros(X, rows)
        if len(offset := sample.offset_columns()):  # they have no zeros to lose
            _, _, shift[offset], deviation = _moments(X[:, offset] if is_dense(X) else X[:, offset].toarray(), rows)
            factor[offset] = 1 / np.maximum(deviation, _LEAST_SIZE)
        return shift, factor
    low, high, mean, deviation = _moments(X, rows)
    # A constant says nothing of its spread, so its own size stands in. A rare flag's deviation would make it huge.
    size = np.where(deviation > _LEAST_SIZE, deviation, np.maximum(np.abs(mean), sample.peak if is_image else 1))
    size[(low == 0) & (high == 1) & (deviation < 1 / _FAR)] = 1
    return mean, 1 / size


def _output_units(model: Model, y: np.ndarray, rows: np.ndarray | None, always: bool) -> Units | None:
    outputs = model.settings.outputs
    if y.ndim == 1:
        return None
    if not can_scale_targets(outputs):
        if outputs.activation.name == "identity":
            _refuse_far_targets(_Sample(y, rows).peak)
        return None
    if not (always or _Sample(y, rows).is_far_from_unit_size()) or targets.answers(outputs, y) is not None:
        return None
    _, _, mean, deviation = _moments(y, rows)
    if outputs.activation.name == "exp":  # it can take back a factor, but not a shift
        return np.zeros_like(mean), 1 / np.where(mean > _LEAST_SIZE, mean, 1)
    constant = np.where(np.abs(mean) > _LEAST_SIZE, np.minimum(np.abs(mean), 1), 1)
    return mean, 1 / np.where(deviation > _LEAST_SIZE, deviation, constant)


def _refuse_far_targets(peak: float) -> None:
    if peak and not _FAR**-2 < peak < _FAR**2:
        raise ValueError(
            f"y reaches {peak:.3g}, too far from 1 to train well, and your own cost may mean something else in other "
            "units. Scale y yourself, or pass scale=False to train on it as it is."
        )


class _Sample:
    """Evenly spaced rows of a matrix. Of a sparse one, only the columns that they use."""

    def __init__(self, X: Matrix, rows: np.ndarray | None) -> None:
        count, self.width = X.shape[0] if rows is None else len(rows), X.shape[1]
        wanted = min(_MOST_SAMPLE_ROWS, max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ITEMS // self.width))
        step = -(-count // wanted) | 1  # odd, since rows often alternate between kinds
        values = X[::step] if rows is None else X[rows[::step]]
        self.columns = np.arange(self.width) if is_dense(values) else np.union1d(values.indices, [0])
        if not is_dense(values):
            values = values[:, self.columns].toarray()
        # NumPy is slow to reduce along the longer stride.
        self.values = np.asfortranarray(values) if values.shape[1] < _FEWEST_SAMPLE_ROWS else values
        self.low, self.high = np.array([self.values.min(axis=0), self.values.max(axis=0)], np.float64)
        self.peaks, self.spans = np.maximum(self.high, -self.low), self.high - self.low
        self.peak = float(self.peaks.max())

    def is_far_from_unit_size(self) -> bool:
        """Whether a column is large, or varies too little to be noticed, in itself or beside its offset."""
        if 0 < self.peak < 1 / _FAR:
            return True
        if self.peak > _FAR:
            large = self.values[:, self.peaks > _FAR].astype(np.float64)
            if (large * large).mean(axis=0).max() > _FAR**2:
                return True
        if self.spans.min() * _FAR >= max(self.peak, 1):
            return False
        faint = (self.spans > 0) & (self.spans * _FAR < np.maximum(self.peaks, 1))
        if len(self.values) < _FEWEST_ROWS_FOR_A_RANGE or not faint.any():
            return False
        if self.width < pixels.SURELY_ENOUGH:
            return True
        # A rare word, or a pixel at an image's edge, is at rest in most rows, and rightly counts for little.
        values = self.values[:, faint]
        at_rest = np.maximum((values == self.low[faint]).mean(axis=0), (values == self.high[faint]).mean(axis=0))
        return bool(at_rest.min() < 0.5)

    def is_image(self) -> bool:
        """Whether the columns share one scale from 0 up, as pixels do. A table's flags and counts do not."""
        if self.width < pixels.FEWEST or self.low.min() < 0 or not self.spans.any():
            return False
        bright = np.count_nonzero(self.spans >= self.peak / 4) / np.count_nonzero(self.spans)
        return bool(bright >= (0.8 if self.width >= pixels.SURELY_ENOUGH else 1))

    def is_mostly_zero(self) -> bool:
        return bool(np.count_nonzero(self.values) <= _MOST_SPARSE_DENSITY * len(self.values) * self.width)

    def offset_columns(self) -> np.ndarray:
        """The columns that lie further from zero than they are wide, as years do."""
        return self.columns[(self.spans > 0) & (self.peaks > 2 * self.spans)]


def _blocks(X: Matrix, rows: np.ndarray | None) -> Iterator[Matrix]:
    count = X.shape[0] if rows is None else len(rows)
    size = max(1, _BLOCK_ITEMS * X.shape[0] // (X.size + X.shape[0]))  # a sparse matrix's size is its nonzeros
    for start in range(0, count, size):
        yield X[start : start + size] if rows is None else X[rows[start : start + size]]


def _moments(X: np.ndarray, rows: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Each column's least and greatest value, mean and standard deviation, the same for any dtype and layout."""

    def columns() -> Iterator[np.ndarray]:
        is_narrow = X.shape[1] < _FEWEST_SAMPLE_ROWS
        return (np.array(block, np.float64, order="F" if is_narrow else "C") for block in _blocks(X, rows))

    low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    for block in columns():
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    # Between 0 and 1, squares neither overflow nor cancel.
    span, sums, squares, count = high - low, np.zeros_like(low), np.zeros_like(low), 0
    for block in columns():
        block -= low
        block /= np.where(span > 0, span, 1)
        sums, count = sums + block.sum(axis=0), count + len(block)
        squares += np.square(block, out=block).sum(axis=0)
    mean = sums / count
    return low, high, low + span * mean, span * np.sqrt(np.maximum(squares / count - mean * mean, 0))


def _factors_of_nonzeros(X: Matrix, rows: np.ndarray | None) -> Units:
    """No shift, and the power of 2 that brings each column's nonzeros nearest to 1. So dense and sparse X agree."""
    totals, counts = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for block in _blocks(X, rows):
        if is_dense(block):
            totals += np.abs(block, dtype=np.float64).sum(axis=0)
            counts += np.count_nonzero(block, axis=0)
        else:
            totals += np.bincount(block.indices, np.abs(block.data, dtype=np.float64), len(totals))
            counts += np.bincount(block.indices, minlength=len(totals))
    sizes = totals / counts
    is_used = counts > 0
    sizes[~is_used] = np.median(sizes[is_used]) if is_used.any() else 1
    factors = np.exp2(-np.round(np.log2(np.maximum(sizes, _LEAST_SIZE))))
    return np.zeros_like(factors), np.where(np.isfinite(sizes), factors, np.nan)
