"""The rules that choose a path from shapes and density, and the estimates of cost behind them.

Nothing that changes a sum's rounding may depend on the number of threads, nor on the number of epochs, or a
resumed run would differ. docs/architecture.md lists the rules.
"""

from functools import lru_cache
from typing import NamedTuple

from .._spec import Spec
from ..kernels.target import STRIP_VECTORS, VECTOR_BYTES
from . import layout

# Costs are in rough CPU cycles.
_THREAD_CYCLES = 5_000  # the least work in a batch that pays for a thread's meetings with the others
_SMALL_STEP_CYCLES = 500_000
_CALL_CYCLES = 50_000_000  # in one compiled call, since Ctrl-C waits for its end
_PIECE_CYCLES = 300_000_000  # for the same reason, a larger batch is summed in pieces
_PIECE_ROWS = 1024  # likewise, to bound the buffers
_SLICE_BYTES = 52_000  # of weights under one strip. Smaller slices hit L1 more, but each pass has a cost.
_SLICE_NONZEROS = 16  # the fewest in a row's slice that pay for the pass
_LARGE_LAYER_BYTES = 48_000  # beyond this, moving weights between cores costs more than a meeting
_HALVED_ROWS = 64  # the fewest in a batch that repay a second gradient
_TWINS_CYCLES = 400_000  # in a larger batch, passing weights between cores hardly counts
_REPEATED_CYCLES = 32_000  # the most that twins should both spend on the same products
_INPUTS_PER_UNIT = 16  # the fewest that repay adding up a vector's lanes for each unit
_SORT_VECTORS, _SORT_NONZEROS = 7, 6  # the fewest in a row of weights, and in an input's column, that repay a sort


class Reading(NamedTuple):
    """How the first layer gets its inputs."""

    bounds: tuple[int, ...] = ()  # of the slices of nonzeros; empty if zeros are not skipped
    staged: bool = True  # whether each batch is first copied out of the caller's table
    share: float = 1.0  # the first layer's cost, relative to the dense path's
    sorts: bool = False  # whether MBP4 sorts the nonzeros by input


def skips_zeros(spec: Spec, density: float, batch_size: int, training: bool) -> bool:
    """The costs are in cycles for each input."""
    fmas = layout.ceil_div(spec.sizes[1], layout.lanes(spec.dtype)) * (2 if training else 1)
    dense = fmas * (0.5 + 1 / batch_size)  # a small batch gives a tile few rows to share its loads
    finding_one = 2 if training else 11  # training mostly finds it once for many epochs
    return density * (1.6 * fmas + finding_one) < dense


def is_small_step(spec: Spec, rows: int) -> bool:
    """Whether a lone step is over sooner than a search for a better path would be."""
    return batch_cycles(spec, rows) < _SMALL_STEP_CYCLES and rows <= _PIECE_ROWS


def sorts_nonzeros(spec: Spec, density: float, batch_size: int) -> bool:
    is_wide = layout.ceil_div(spec.sizes[1], layout.lanes(spec.dtype)) >= _SORT_VECTORS
    return bool(is_wide and density * min(batch_size, 128) >= _SORT_NONZEROS)


def slice_count(spec: Spec, density: float, batch_size: int) -> int:
    inputs, outputs = spec.sizes[:2]
    strip_bytes = min(layout.stride(outputs, spec.dtype) * spec.dtype.itemsize, STRIP_VECTORS * VECTOR_BYTES)
    # A small batch uses each weight too seldom for blocking to pay, and needs only the two parts.
    wanted = layout.ceil_div(inputs * strip_bytes, _SLICE_BYTES) if density * batch_size >= 4 else 0
    count = min(max(wanted, 2 * is_large(spec, 1)), int(inputs * density / _SLICE_NONZEROS))
    return layout.round_up(count, 2) if count > 1 else 1


def is_narrow(spec: Spec, layer: int) -> bool:
    """Whether to hold a layer's weights transposed, so that a vector's lanes are its inputs and not its few units."""
    inputs, units = spec.sizes[layer - 1 : layer + 1]
    return layer > 1 and 2 * units <= layout.lanes(spec.dtype) and inputs >= _INPUTS_PER_UNIT * units


def is_large(spec: Spec, layer: int) -> bool:
    inputs, outputs = spec.sizes[layer - 1 : layer + 1]
    return inputs * layout.stride(outputs, spec.dtype) * spec.dtype.itemsize > _LARGE_LAYER_BYTES


def is_tall(spec: Spec, layer: int, rows: int) -> bool:
    """Whether to sum a layer over each half of its inputs, so that each half of W stays with one core."""
    return is_large(spec, layer) and spec.sizes[layer - 1] > 2 * rows


@lru_cache(maxsize=256)
def suits_twins(spec: Spec, rows: int, reading: Reading, halved: bool) -> bool:
    """Whether two threads should work as `twins`. If so, every plan sums layer 2 over each half of its inputs."""
    if reading.bounds or halved or len(spec.sizes) < 3 or spec.sizes[1] <= layout.line(spec.dtype):
        return False
    upper = range(3, len(spec.sizes))
    return (
        _THREAD_CYCLES < batch_cycles(spec, rows) < _TWINS_CYCLES
        and sum(3 * product_cycles(spec, layer, rows, 1.0) for layer in upper) < _REPEATED_CYCLES
        and not any(is_tall(spec, layer, rows) for layer in (1, *upper))
    )


def sums_half_batches(spec: Spec, rows: int, reading: Reading) -> bool:
    """Whether to sum the gradient over each half of the batch, so that each half's activations stay with one core."""
    return not reading.bounds and rows >= _HALVED_ROWS and rows * sum(spec.sizes) > 3 * spec.parameter_count


def product_cycles(spec: Spec, layer: int, rows: int, share: float) -> float:
    """Two vector FMAs a cycle, and as long as three rows take to load the weights."""
    vectors = spec.sizes[layer - 1] * layout.ceil_div(spec.sizes[layer], layout.lanes(spec.dtype))
    return vectors * (rows * share if layer == 1 and share < 1 else rows + 3) / 2


@lru_cache(maxsize=256)
def batch_cycles(spec: Spec, rows: int, share: float = 1.0, training: bool = True) -> int:
    products = sum(
        product_cycles(spec, layer, rows, share) * (min(layer + 1, 3) if training else 1)
        for layer in range(1, len(spec.sizes))
    )
    vectors = sum(layout.ceil_div(width, layout.lanes(spec.dtype)) for width in spec.sizes[1:])
    return int(products + rows * (20 * vectors + spec.sizes[0] * share / 2 + 50) + 200 * len(spec.sizes))


def step_cycles(spec: Spec) -> int:
    """One step of an optimizer."""
    return 10 * spec.parameter_count // layout.lanes(spec.dtype)


def threads_that_pay(cycles: int, allowed: int) -> int:
    """A meeting takes longer with more threads, so the work must grow with the square of their number."""
    return max(1, min(allowed, int((2 * cycles / _THREAD_CYCLES) ** 0.5)))


def batches_per_call(cycles: int) -> int:
    return max(1, _CALL_CYCLES // cycles)


@lru_cache(maxsize=256)
def piece_rows(spec: Spec, share: float) -> int:
    """The most rows that go through the network together."""
    return max(16, min(_PIECE_ROWS, _PIECE_CYCLES * _PIECE_ROWS // batch_cycles(spec, _PIECE_ROWS, share)))
