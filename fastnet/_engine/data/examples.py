"""Inputs and targets, made ready for the kernels."""

from __future__ import annotations

import math
import mmap
from typing import Any, NamedTuple

import numpy as np

from ..._input import arrays
from ..._input.arrays import Matrix, is_dense
from ..._model.functions import cost_parameters
from ..._model.model import Model
from ..._model.scaling import Scaling
from ...kernels.rows.nonzeros import CODED, PLAIN, Encoding, Nonzeros
from ...kernels.rows.read import Table
from .. import heuristics
from . import tables
from .uneven import Uneven

_SAMPLE_ROWS = 256  # enough to estimate the density, and to balance the slices
_SAMPLE_ITEMS, _FEWEST_SAMPLE_ROWS = 2**20, 16  # for wide rows
_MOST_UNSTORED_PASSES = 2  # for more, plain nonzeros are found once and stored
_DENSE = heuristics.Reading()


def _counted_nonzeros(model: Model, name: str, given: Matrix, readable: Matrix, table: Table) -> np.ndarray:
    """How many each row has. Raises if one is not finite."""
    counts = tables.count_by_row(readable, table, model.threads)
    if counts.min() < 0:
        raise arrays.not_finite(table.real, name, given, int(counts.argmin()))
    return counts


def checked_inputs(model: Model, name: str, X: Matrix, scaling: Scaling | None = None) -> Matrix:
    """X in a form that the kernels can read, if it is finite. A `scaling` stands in for the model's."""
    dtype, scaling = model.settings.dtype, scaling or model.scaling
    readable = tables.readable(X, dtype, scaling)
    if not _is_plainly_finite(readable, dtype, scaling):
        _counted_nonzeros(model, name, X, readable, tables.table_of(readable, dtype, scaling))
    return readable


def _is_plainly_finite(X: Matrix, dtype: np.dtype, scaling: Scaling | None) -> bool:
    """Whether X is small, and far from overflowing when scaled. A pass of the kernels takes longer to set up."""
    if not (is_dense(X) and X.size <= arrays.FEW_ITEMS):
        return False
    shift, factor = scaling.input_peaks if scaling else (0.0, 1.0)
    return (arrays.peak(X) + shift) * factor < arrays.LARGEST[dtype] / 2


def _is_mapped(array: Any) -> bool:
    return array is not None and (isinstance(array, mmap.mmap) or _is_mapped(getattr(array, "base", None)))


def _sampled_rows(X: Matrix) -> Matrix:
    rows, width = X.shape
    if rows <= _SAMPLE_ROWS and rows * width <= _SAMPLE_ITEMS:
        return X
    wanted = min(_SAMPLE_ROWS, max(_FEWEST_SAMPLE_ROWS, _SAMPLE_ITEMS // width))
    return X[:: arrays.sample_step(rows, wanted)]


def _sampled_columns(X: Matrix, scaling: Scaling | None) -> np.ndarray:
    """The column of each nonzero in a sample of the rows. Alike for dense and sparse X."""
    sample = _sampled_rows(X)
    return np.flatnonzero(tables.are_nonzero(sample, scaling)) % X.shape[1] if is_dense(X) else sample.indices


def _bounds(width: int, slices: int, columns: np.ndarray | None) -> tuple[int, ...]:
    """Slices that hold about as many of some nonzeros' columns each, or else are equally wide."""
    if slices == 1 or columns is None:
        return tuple(width * i // slices for i in range(slices + 1))
    return tuple(
        sorted({0, *np.sort(columns)[len(columns) * np.arange(1, slices, dtype=np.int64) // slices].tolist(), width})
    )


class _Found(NamedTuple):
    """What a pass over X has found."""

    nonzeros: Nonzeros | None = None
    encoding: Encoding = PLAIN
    counts: np.ndarray | None = None  # of each row's nonzeros, if zeros are skipped


class SharedInputs:
    """What was made of one X, for the next model of the same dtype. It is made anew if the scaling differs."""

    def __init__(self) -> None:
        self.readable: Matrix | None = None
        self.scaling: Scaling | None = None
        self.found: dict[tuple[int, ...], _Found] = {}  # by the bounds of the slices


class Examples:
    """A readable X, its checked targets if any, and how the first layer will read X."""

    def __init__(
        self, model: Model, X: Matrix, y: np.ndarray | None, scaling: Scaling | None, in_own_units: bool = False
    ) -> None:
        """With no zeros skipped. X is from `tables.readable`, and y is in the units of `scaling` already."""
        self.cost_parameters = cost_parameters(model.settings.cost, model.settings.output, scaling, in_own_units)
        dtype = model.settings.dtype
        self.model, self.X, self.count, self._scaling = model, X, X.shape[0], scaling
        self.inputs = tables.table_of(X, dtype, scaling)
        self.targets = None if y is None else tables.table_of(y, dtype)
        self.read_inputs = tables.reader_of(X, self.inputs)
        self.read_targets = () if y is None else tables.reader_of(y)
        self.reading = _DENSE
        self.nonzeros: Nonzeros | None = None
        self.uneven: Uneven | None = None

    @classmethod
    def for_training(
        cls,
        model: Model,
        name: str,
        X: Matrix,
        y: np.ndarray,
        batch_size: int,
        epochs: int | None,
        lazy: bool = False,
        shared: SharedInputs | None = None,
        scaling: Scaling | None = None,
    ) -> Examples:
        """Check that X is finite, and prepare it for so many epochs, or for None: one step on all its rows.

        A `lazy` optimizer needs the nonzeros, however many they are. A `scaling` stands in for the model's.
        """
        settings, shared = model.settings, shared or SharedInputs()
        scaling = scaling or model.scaling
        if shared.readable is None or shared.scaling is not scaling:
            shared.readable, shared.scaling, shared.found = tables.readable(X, settings.dtype, scaling), scaling, {}
        examples, density = cls(model, shared.readable, y, scaling), 1.0
        if epochs is not None or not heuristics.is_small_step(settings, batch_size):  # else as `step` reads it
            density = examples.skip_zeros_to_train(batch_size, lazy)
        bounds = examples.reading.bounds
        if bounds not in shared.found:
            shared.found[bounds] = examples._find_nonzeros(name, X, density, epochs or 1)
        examples._use(shared.found[bounds])
        return examples

    def next_window(self, name: str, X: Matrix, y: np.ndarray) -> Examples:
        """Check more rows of the same kind for one pass. They are read as these are, so one program serves both."""
        scaling = self.model.scaling
        window = Examples(self.model, tables.readable(X, self.model.settings.dtype, scaling), y, scaling)
        window.reading = self.reading
        window._use(window._count_nonzeros(name, X, 0.0))
        return window

    def sampled_density(self) -> float:
        """The share of nonzeros in a sample of the rows. Alike for dense and sparse X."""
        return tables.density(_sampled_rows(self.X), self._scaling)

    def skip_zeros_to_train(self, batch_size: int, lazy: bool) -> float:
        """Choose between the dense and the sparse kernels by a sample of the rows, and return its density."""
        density = self.sampled_density()
        if lazy or heuristics.skips_zeros(self.model.settings, density, batch_size, training=True):
            # Small calls with equally wide slices can share a program.
            columns = _sampled_columns(self.X, self._scaling) if self.count >= 4 * _SAMPLE_ROWS else None
            self._slice(density, batch_size, columns)
        else:
            self.reading = _DENSE
        return density

    def skip_zeros_to_predict(self, density: float, batch_size: int) -> None:
        """Switch to the sparse kernels where the rows are sparse enough to gain from them."""
        if heuristics.skips_zeros(self.model.settings, density, batch_size, training=False):
            self._slice(density, batch_size, None)
            if not is_dense(self.X):
                self._use(_Found(self._plain_nonzeros(None), PLAIN, np.diff(self.X.indptr)))

    def _slice(self, density: float, batch_size: int, columns: np.ndarray | None) -> None:
        settings = self.model.settings
        bounds = _bounds(self.X.shape[1], heuristics.slice_count(settings, density, batch_size), columns)
        # Rounded, so that batches of similar density share a program.
        share = min(0.99, 2.0 ** round(math.log2(2.5 * density + 1e-9)))
        self.reading = heuristics.Reading(
            bounds, False, share, heuristics.sorts_nonzeros(settings, density, batch_size)
        )

    def _find_nonzeros(self, name: str, given: Matrix, density: float, epochs: int) -> _Found:
        """Check X. Dense rows get a copy of their nonzeros only if that is smaller than they are."""
        X, threads, bounds = self.X, self.model.threads, self.reading.bounds
        spare_bytes = 0.0  # with room left for the cuts and the shuffle
        if bounds and is_dense(X) and not _is_mapped(X):
            spare_bytes = 0.9 * X.nbytes - 8 * (len(bounds) + 6) * self.count
            if coded := tables.code_nonzeros(X, self.inputs, bounds, density, spare_bytes, threads):
                return _Found(coded, CODED, coded.target("cuts")[:, -1] - coded.target("cuts")[:, 0])
        return self._count_nonzeros(name, given, spare_bytes if epochs > _MOST_UNSTORED_PASSES else 0.0)

    def _count_nonzeros(self, name: str, given: Matrix, spare_bytes: float) -> _Found:
        """Check X. Dense rows get a plain copy of their nonzeros only if it fits in `spare_bytes`."""
        X, dtype = self.X, self.model.settings.dtype
        counts = _counted_nonzeros(self.model, name, given, X, self.inputs)
        if not self.reading.bounds:
            return _Found()
        pays = not is_dense(X) or counts.sum() * (dtype.itemsize + 4) < spare_bytes
        return _Found(self._plain_nonzeros(counts) if pays else None, PLAIN, counts)

    def _plain_nonzeros(self, counts: np.ndarray | None) -> Nonzeros:
        return tables.store_nonzeros(self.X, self.inputs, self.reading.bounds, counts, self.model.threads)

    def _use(self, found: _Found) -> None:
        self.nonzeros = found.nonzeros
        self.reading = self.reading._replace(is_stored=found.nonzeros is not None, encoding=found.encoding)
        self.uneven = None if found.counts is None else Uneven.of(self.model.settings, found.counts)
