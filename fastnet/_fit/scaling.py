"""Learning a network's scaling from its training rows. No one learning rate suits both pascals and metres.

A column is divided by its spread, but only by a spread that is its own: `spreads.py` tells which are not. The units
are chosen once, so a later call whose data they do not suit is refused.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._cached import cached_property
from .._input import arrays, pixels, targets
from .._input.arrays import Matrix, is_dense
from .._model.model import Model
from .._model.parts import has_fresh_head
from .._model.scaling import Scaling, can_scale_targets
from .hashes import blocks
from .spreads import FAR, ROUNDING, are_rounding_noise, tails

Units = tuple[np.ndarray, np.ndarray]  # each column's shift and factor

_LARGEST_INPUT = 6  # a root mean square. Larger inputs saturate the layers that they reach.
TOO_FAR = 64  # in a later call, from where the first one's rows lay
TOO_SMALL = TOO_FAR**-2  # a later call's peak, in columns that the first one left as they were
# A sample decides whether to scale, so that data near unit size costs no pass of its own.
_SAMPLE_ITEMS, _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS = 2**16, 32, 1024
_FEWEST_ROWS_FOR_A_RANGE = 8  # fewer may lie close together by chance
_AMPLE_ROWS = 50  # for each column. With fewer, larger inputs only speed the learning of noise.
_MOST_SPARSE_DENSITY = 0.25  # up to here, skipping the zeros is worth more than centring
_NOISE_MARGIN = 1e6
_LEAST_SIZE = 1e-300  # whose reciprocal is finite


def learn_scaling(
    model: Model,
    X: Matrix,
    y: np.ndarray,
    rows: np.ndarray | None = None,
    scale: bool | str = "auto",
    keep_zeros: bool = False,
    is_augmented: bool = False,
    is_whole: bool = False,
) -> Scaling | None:
    """The scaling to train with, for `fit`'s `scale`. A model that has one, or is not fresh, keeps what it has.

    A fresh head on trained layers learns the targets' part alone.
    Only `rows` are looked at, if given. If they are not finite, nothing is learned: training will refuse them.
    Augmented inputs are scaled only if they must be, since distortion moves ink into pixels that hardly varied.
    A long, narrow table that `is_whole`, and so not the start of a stream, is standardised even near unit size.
    """
    kept, has_new_head = model.scaling, scale is not False and has_fresh_head(model)
    if scale is True and kept is None and not (has_new_head or model.is_fresh()):
        raise ValueError(
            "scale=True needs a fresh network, since a scaling would change what its weights mean. "
            "This one was trained, or given weights, without one. Make a new Network, or leave scale out."
        )
    if not has_new_head and (scale is False or kept is not None or model.history):
        return kept
    count, width, inputs = _count(X, rows), X.shape[1], None
    with np.errstate(all="ignore"):
        if not has_new_head:
            inputs = _input_units(X, rows, scale is True and not is_augmented, keep_zeros, is_augmented)
            if inputs is None and is_whole and width < pixels.FEWEST and count >= _AMPLE_ROWS * width:
                inputs = standard_units(X, rows, keep_zeros)
        outputs = None if kept and kept.changes_outputs else _output_units(model, y, rows, scale is True)
    if not ((inputs or outputs) and (has_new_head or model.is_fresh())):  # asked last, since it reads every weight
        return kept
    if count == 1 and scale == "auto" and (has_new_head or not _Sample(X, rows).is_image()):
        raise ValueError(
            "this data is far from unit size, and one row is too few to learn a scaling from. Give the first call of "
            "fit several rows that span the data's range, or scale the data yourself and pass scale=False."
        )
    before = (kept or Scaling.neutral(model.settings.sizes)).vectors
    vectors = *(inputs or before[:2]), *(outputs or before[2:])
    return Scaling(*vectors) if all(np.isfinite(vector).all() for vector in vectors) else kept


def _count(matrix: Matrix, rows: np.ndarray | None) -> int:
    return matrix.shape[0] if rows is None else len(rows)


def require_known_units(model: Model, X: Matrix, y: np.ndarray, rows: np.ndarray | None) -> None:
    """Refuse data that the units chosen in the model's first `fit` would leave far from unit size."""
    scaling = model.scaling
    _require_suited("X", X, rows, (scaling.input_shift, scaling.input_factor) if scaling else None)
    if y.ndim == 2 and can_scale_targets(model.settings.outputs):
        _require_suited("y", y, rows, (scaling.output_shift, scaling.output_factor) if scaling else None)


def _require_suited(name: str, matrix: Matrix, rows: np.ndarray | None, units: Units | None) -> None:
    if is_dense(matrix) and _is_plainly_suited(_sampled_rows(matrix, rows), units):
        return
    with np.errstate(all="ignore"):
        unsuited = _Sample(matrix, rows).columns_unsuited_to(*(units or _common_factor(matrix.shape[1], 1)))
    if len(unsuited):
        raise ValueError(
            f"column {unsuited[0]} of {name} is on quite another scale than in this network's first fit, which "
            "fixed its scaling. Make a new Network, and give its first fit rows that span the data's range. "
            "To train on with the scaling as it is, pass scale=False."
        )


def _is_plainly_suited(values: np.ndarray, units: Units | None) -> bool:
    """Whether `columns_unsuited_to` would find nothing. Looking at each column takes longer than a small step."""
    peak = arrays.peak(values)
    if units is None:
        return TOO_SMALL <= peak <= TOO_FAR
    shift, factor = units
    with np.errstate(all="ignore"):
        is_near = arrays.peak((values - shift) * factor) <= TOO_FAR
        return is_near and not np.count_nonzero(_were_constant(shift, factor, peak))


def _were_constant(shift: np.ndarray, factor: np.ndarray, peak: float) -> np.ndarray:
    """Which columns' units may have been learned from a constant, given the peak of the later data."""
    by_own_size = factor == 1 / np.abs(shift)
    return by_own_size | (factor == 1) if peak < TOO_SMALL else by_own_size


def _common_factor(width: int, factor: float) -> Units:
    return np.zeros(width), np.full(width, float(factor))


def standard_units(X: Matrix, rows: np.ndarray | None = None, keep_zeros: bool = False) -> Units | None:
    """The units that `scale=True` gives the inputs, or None if those would change little."""
    with np.errstate(all="ignore"):
        shift, factor = _input_units(X, rows, True, keep_zeros, False) or _common_factor(X.shape[1], 1)
        return (shift, factor) if np.abs([shift * factor, np.log2(factor)]).max() > 1 else None


def _input_units(
    X: Matrix, rows: np.ndarray | None, always: bool, keep_zeros: bool, is_augmented: bool
) -> Units | None:
    sample = _Sample(X, rows)
    is_image = sample.peak > _LARGEST_INPUT and sample.is_image()
    if is_image and pixels.DIM < sample.peak <= pixels.RAW:
        return _common_factor(X.shape[1], 1 / pixels.RAW)
    if not (always or sample.is_far_from_unit_size(_LARGEST_INPUT)):
        return None
    gains_from_zeros = sample.is_mostly_zero() and not (always and is_dense(X))
    if is_image and (gains_from_zeros or is_augmented):
        return _common_factor(X.shape[1], 1 / sample.peak)
    if keep_zeros or not is_dense(X) or gains_from_zeros:
        shift, factor = _factors_of_nonzeros(X, rows, sample)
        if len(offset := sample.offset_columns()):  # they have no zeros to lose
            _, _, shift[offset], deviation = _moments(X[:, offset] if is_dense(X) else X[:, offset].toarray(), rows)
            factor[offset] = 1 / np.maximum(deviation, _LEAST_SIZE)
        return shift, factor
    low, high, mean, deviation = _moments(X, rows)
    # A constant says nothing of its spread, so its own size stands in. A rare flag's deviation would make it huge.
    vary, stand_in = sample.vary(high - low), np.maximum(np.abs(mean), sample.peak if is_image else 1)
    size = np.where(vary, sample.without_tails(deviation), stand_in)
    has_two_values = np.isclose(deviation**2, (mean - low) * (high - mean), atol=0)
    is_rare_flag = vary & has_two_values & (deviation * FAR < high - low)
    return mean, 1 / np.where(is_rare_flag, np.maximum(high - low, size), size)


def _output_units(model: Model, y: np.ndarray, rows: np.ndarray | None, always: bool) -> Units | None:
    outputs = model.settings.outputs
    if y.ndim == 1:
        return None
    if not can_scale_targets(outputs):
        function = outputs.activation
        if function.is_built_in and function.can_be_hidden and function.reach[1] == np.inf:  # identity, or a ReLU
            _refuse_far_targets(_Sample(y, rows).peak, function.name)
        return None
    sample = _Sample(y, rows)
    if not (always or sample.is_far_from_unit_size()) or targets.answers(outputs, y) is not None:
        return None
    low, high, mean, deviation = _moments(y, rows)
    if outputs.activation.name == "exp":  # it can take back a factor, but not a shift
        return np.zeros_like(mean), 1 / np.where(mean > _LEAST_SIZE, mean, 1)
    if outputs.cost.name in ("huber", "absolute"):  # they are chosen for outliers, which must not set the units
        lower, median, upper = np.quantile(sample.values.astype(np.float64), [0.1, 0.5, 0.9], axis=0)
        has_outliers = (ROUNDING * sample.peaks < upper - lower) & (upper - lower < deviation)
        mean, deviation = np.where(has_outliers, [median, upper - lower], [mean, deviation])
    vary, size = sample.vary(high - low), sample.without_tails(deviation)
    # A constant is learned as finely as the finest other output, but not so finely that its rounding shows.
    finest = np.minimum(np.where(np.abs(mean) > high - low, np.abs(mean), 1), size[vary].min(initial=1))
    return mean, 1 / np.where(vary, size, np.maximum(finest, np.maximum(_NOISE_MARGIN * (high - low), _LEAST_SIZE)))


def _refuse_far_targets(peak: float, output: str) -> None:
    if peak and not FAR**-2 < peak < FAR**2:
        cause = (
            "your own cost may mean something else in other units"
            if output == "identity"
            else f"it is scaled for output='identity' and output='exp', but not for output={output!r}"
        )
        raise ValueError(
            f"y reaches {peak:.3g}, too far from 1 to train well, and {cause}. "
            "Scale y yourself, or pass scale=False to train on it as it is."
        )


def _sampled_rows(X: Matrix, rows: np.ndarray | None) -> Matrix:
    wanted = min(_MOST_SAMPLE_ROWS, max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ITEMS // X.shape[1]))
    step = arrays.sample_step(_count(X, rows), wanted)
    return X[::step] if rows is None else X[rows[::step]]


class _Sample:
    """Evenly spaced rows of a matrix. Of a sparse one, only the columns that they use."""

    def __init__(self, X: Matrix, rows: np.ndarray | None) -> None:
        self.width, values = X.shape[1], _sampled_rows(X, rows)
        self.columns = np.arange(self.width) if is_dense(values) else np.union1d(values.indices, [0])
        if not is_dense(values):
            values = values[:, self.columns].toarray()
        # NumPy is slow to reduce along the longer stride.
        self.values = np.asfortranarray(values) if values.shape[1] < _FEWEST_SAMPLE_ROWS else values
        self.low, self.high = np.array([self.values.min(axis=0), self.values.max(axis=0)], np.float64)
        self.peaks, self.spans = np.maximum(self.high, -self.low), self.high - self.low
        self.peak = float(self.peaks.max())

    def is_far_from_unit_size(self, largest: float = FAR) -> bool:
        """Whether a column is large, or varies too little to be noticed, in itself or beside its offset."""
        if 0 < self.peak < 1 / FAR:
            return True
        if self.peak > largest:
            large = self.values[:, self.peaks > largest].astype(np.float64)
            if (large * large).mean(axis=0).max() > largest**2:
                return True
        if self.spans.min() * FAR >= max(self.peak, 1):
            return False
        faint = (self.spans > 0) & (self.spans * FAR < np.maximum(self.peaks, 1))
        if len(self.values) < _FEWEST_ROWS_FOR_A_RANGE:
            return False
        if self.width >= pixels.FEWEST:
            # A rare word, or a pixel at an image's edge, is at rest in most rows, and rightly counts for little.
            values = self.values[:, faint]
            at_rest = np.maximum((values == self.low[faint]).mean(axis=0), (values == self.high[faint]).mean(axis=0))
            faint[faint] = at_rest < 0.5
        if not faint.any():
            return False
        spans = tails(self.values, self.spans)
        return bool((faint & ~self.is_noise & (spans * FAR < np.maximum(self.peaks, 1))).any())

    @cached_property
    def is_noise(self) -> np.ndarray:
        return are_rounding_noise(self.values, self.spans, self.peaks)

    def vary(self, spans: np.ndarray) -> np.ndarray:
        """Whether each column varies by more than rounding, given its span over all the rows."""
        was_seen = spans <= FAR**2 * self.spans  # else rare values, which the sample has missed, make the span
        return (spans > np.maximum(ROUNDING * self.peaks, _LEAST_SIZE)) & ~(self.is_noise & was_seen)

    def without_tails(self, sizes: np.ndarray) -> np.ndarray:
        """The sizes of all the matrix's columns, with each tail given that of what it trails off from."""
        sizes = sizes.copy()
        sizes[self.columns] = tails(self.values, sizes[self.columns])
        return sizes

    def columns_unsuited_to(self, shift: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """Those that a scaling leaves large in many rows, or all but flat where it was learned from a constant."""
        shift, factor = shift[self.columns], factor[self.columns]
        unsuited = np.maximum(self.high - shift, shift - self.low) * factor > TOO_FAR
        if unsuited.any():
            distances = np.abs(self.values[:, unsuited] - shift[unsuited]) * factor[unsuited]
            unsuited[unsuited] = (distances > TOO_FAR).mean(axis=0) > 0.25
        is_flat = _were_constant(shift, factor, self.peak) & (self.spans > 0) & (self.spans * factor < 1 / TOO_FAR)
        if is_flat.any() and len(self.values) >= _FEWEST_ROWS_FOR_A_RANGE:
            unsuited |= is_flat & ~self.is_noise
        return self.columns[unsuited & np.isfinite(self.spans)]

    def is_image(self) -> bool:
        """Whether the columns share one scale from 0 up, as pixels do. A table's flags and counts do not."""
        if self.width < pixels.FEWEST or self.low.min() < 0 or not self.spans.any():
            return False
        bright = np.count_nonzero(self.spans >= self.peak / 4) / np.count_nonzero(self.spans)
        return bool(bright >= 0.8)

    def is_mostly_zero(self) -> bool:
        return bool(np.count_nonzero(self.values) <= _MOST_SPARSE_DENSITY * len(self.values) * self.width)

    def offset_columns(self) -> np.ndarray:
        """The columns that lie further from zero than they are wide, as years do."""
        return self.columns[(self.spans > 0) & (self.peaks > 2 * self.spans) & ~self.is_noise]


def _moments(X: np.ndarray, rows: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Each column's least and greatest value, mean and standard deviation, the same for any dtype and layout."""

    def columns() -> Iterator[np.ndarray]:
        is_narrow = X.shape[1] < _FEWEST_SAMPLE_ROWS
        return (np.array(block, np.float64, order="F" if is_narrow else "C") for block in blocks(X, rows))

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


def _factors_of_nonzeros(X: Matrix, rows: np.ndarray | None, sample: _Sample) -> Units:
    """No shift, and the power of 2 that brings each column's nonzeros nearest to 1. So dense and sparse X agree."""
    totals, counts = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for block in blocks(X, rows):
        if is_dense(block):
            totals += np.abs(block, dtype=np.float64).sum(axis=0)
            counts += np.count_nonzero(block, axis=0)
        else:
            totals += np.bincount(block.indices, np.abs(block.data, dtype=np.float64), len(totals))
            counts += np.bincount(block.indices, minlength=len(totals))
    sizes = totals / counts
    is_used = counts > 0
    sizes[~is_used] = np.median(sizes[is_used]) if is_used.any() else 1
    sizes = sample.without_tails(sizes)
    noisy = sample.columns[sample.is_noise]
    sizes[noisy] = np.maximum(sizes[noisy], 1)
    factors = np.exp2(-np.round(np.log2(np.maximum(sizes, _LEAST_SIZE))))
    return np.zeros_like(factors), np.where(np.isfinite(sizes), factors, np.nan)
