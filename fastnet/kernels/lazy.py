"""PyTorch's SparseAdam, for the first layer's weights: a row takes a step only if its input is nonzero in the batch.

`marks` has an item for each input, which is above zero while its row's step is due.
"""

import math

from .jit.cpu import prefetch_to_write
from .jit.declare import inline, kernel
from .jit.simd import at, if_less, lanes, real_bytes
from .jit.target import CACHE_LINE
from .jit.types import Matrix, Reals
from .job import Batch
from .optimizers import Rule, adam_step, bias_correction
from .products.sparse import cuts_of
from .rows.nonzeros import Encoding, Nonzeros

_AHEAD = 3  # nonzeros. Their rows are anywhere in memory.


@kernel
def mark_inputs(batch: Batch, encoding: Encoding, X: Nonzeros, first: int, stop: int, marks: Matrix) -> None:
    for row in range(batch.rows):
        cuts = cuts_of(batch, X, row)
        for item in range(cuts[first], cuts[stop]):
            marks.data[(X.entries[item] >> encoding.column_shift) - X.bounds[first]] = 1.0


@kernel
def mark_dense_inputs(batch: Batch, X: Matrix, marks: Matrix) -> None:
    for row in range(batch.rows):
        for j in range(0, X.columns, lanes()):
            marks[0, j] = if_less(0.0, X[row, j], 1.0, if_less(X[row, j], 0.0, 1.0, marks[0, j]))


@kernel
def adam(
    batch: Batch, encoding: Encoding, X: Nonzeros, first: int, stop: int, rule: Rule, marks: Matrix, W: Matrix
) -> None:
    rate, shift, offset = _corrected_rate(batch, rule), encoding.column_shift, X.bounds[first]
    for row in range(batch.rows):
        cuts = cuts_of(batch, X, row)
        for item in range(cuts[first], cuts[stop]):
            soon = at(W, (X.entries[min(item + _AHEAD, cuts[stop] - 1)] >> shift) - offset, 0)
            for j in range(0, W.columns, CACHE_LINE // real_bytes()):
                prefetch_to_write(soon + (2 * rule.plane + j))
                prefetch_to_write(soon + (3 * rule.plane + j))
            _step_if_marked(rule, rate, marks.data, W, (X.entries[item] >> shift) - offset)


@kernel
def adam_by_marks(batch: Batch, rule: Rule, marks: Matrix, W: Matrix) -> None:
    """For a batch that was summed over pieces or processes, whose nonzeros are no longer at hand."""
    rate = _corrected_rate(batch, rule)
    for row in range(W.rows):
        _step_if_marked(rule, rate, marks.data, W, row)


@inline
def _corrected_rate(batch: Batch, rule: Rule) -> float:
    """Unlike Adam, SparseAdam leaves epsilon uncorrected."""
    root = math.sqrt(bias_correction(batch, rule, 0, rule.beta2))
    return rule.rate * root / bias_correction(batch, rule, 0, rule.momentum)


@inline
def _step_if_marked(rule: Rule, rate: float, marks: Reals, W: Matrix, row: int) -> None:
    if marks[row]:
        marks[row] = 0.0
        for j in range(0, W.columns, lanes()):
            adam_step(
                rule, rate, rule.epsilon, rule.decay, 1 - rule.rate * rule.decoupled, rule.clipping[0], at(W, row, j)
            )
