"""The rules that choose a path from shapes and density, and the estimates of cost behind them.

Nothing that changes a sum's rounding may depend on the number of threads, nor on the number of epochs, or a
resumed run would differ. docs/architecture.md lists the rules.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._model.settings import Settings
from ..kernels.jit.target import GAINS_FROM_BFLOAT16, STRIP_VECTORS, VECTOR_BYTES
from ..kernels.lanes.tile import STRIP_BYTES
from ..kernels.rows.nonzeros import PLAIN, Encoding
from . import layout

# Costs are in rough CPU cycles.
_THREAD_CYCLES = 5_000  # the least work in a batch that pays for a thread's barriers with the others
THREAD_START_CYCLES = 300_000  # the least work that pays for starting a thread
_SMALL_STEP_CYCLES = 500_000
_CALL_CYCLES = 50_000_000  # in one compiled call, since Ctrl-C waits for its end
_PIECE_CYCLES = 300_000_000  # for the same reason, a larger batch is summed in pieces
_PIECE_ROWS = 1024  # in one piece, to bound the buffers
_EPOCH_CYCLES, _COPY_CYCLES = 200_000, 4  # after an epoch: for Python, and for each parameter in each plane
_OVERHEADS = 100  # the work to do for each such overhead
_GROUP_POSITIONS = 2**17  # in a group of epochs, to bound their orders and costs
_MISS_CYCLES = 20  # for a vector from anywhere in memory
_SLICE_BYTES = 52_000  # of weights under one strip. Smaller slices hit L1 more, but each pass has a cost.
_SLICE_NONZEROS = 16  # the fewest in a row's slice that pay for the pass
_LARGE_LAYER_BYTES = 48_000  # beyond this, moving weights between cores costs more than a barrier
_INPUTS_PER_UNIT = 16  # the fewest that repay adding up a vector's lanes for each unit
_BFLOAT16_WIDTH = 96  # the fewest inputs and units that repay packing both factors
_BLOCK_BYTES = 16_384  # of the widest layer's activations in a block. Its deltas must stay in L1 beside them.
_FEWEST_STRIPS, _MOST_STRIPS = 8, 16  # in a block. MBP4 adds up the lanes of each weight's sum once a block.
_SHARD_CYCLES, _SHARD_VECTORS = 10_000, 16  # the least that repay a gradient of their own
_MOST_SHARDS = 64
_LANES_PIECE_ROWS = 2**20  # a block's buffers serve any number
_SMALL_PARAMETERS, _SMALL_INPUTS = 12_000, 128  # past these, lanes across rows gain nothing
_TINY_PARAMETERS = 2_000  # up to here, they gain on a single strip
_SORT_VECTORS, _SORT_NONZEROS = 7, 6  # the fewest in a row of weights, and in an input's column, that repay a sort


class Reading(NamedTuple):
    """How the first layer gets its inputs."""

    bounds: tuple[int, ...] = ()  # of the slices of nonzeros; empty if zeros are not skipped
    is_stored: bool = False  # whether the whole table's nonzeros are at hand, so that no batch is copied
    share: float = 1.0  # the first layer's cost, relative to the dense path's
    sorts: bool = False  # whether MBP4 sorts the nonzeros by input
    encoding: Encoding = PLAIN


def skips_zeros(settings: Settings, density: float, batch_size: int, training: bool) -> bool:
    """Whether the first layer is quicker on the nonzeros alone. The costs are in cycles for each input."""
    fmas = layout.ceil_div(settings.sizes[1], layout.lanes(settings.dtype)) * (2 if training else 1)
    dense = fmas * (0.5 + 1 / batch_size)  # a small batch gives a tile few rows to share its loads
    finding_one = 2 if training else 11  # training mostly finds it once for many epochs
    return density * (1.6 * fmas + finding_one) < dense


@lru_cache(maxsize=256)
def is_small_step(settings: Settings, rows: int) -> bool:
    """Whether a lone step is over sooner than a search for a better path would be."""
    return batch_cycles(settings, rows) < _SMALL_STEP_CYCLES and rows <= _PIECE_ROWS


def sorts_nonzeros(settings: Settings, density: float, batch_size: int) -> bool:
    is_wide = layout.ceil_div(settings.sizes[1], layout.lanes(settings.dtype)) >= _SORT_VECTORS
    return bool(is_wide and density * min(batch_size, 128) >= _SORT_NONZEROS)


def slice_count(settings: Settings, density: float, batch_size: int) -> int:
    inputs, outputs = settings.sizes[:2]
    strip_bytes = min(layout.stride(outputs, settings.dtype) * settings.dtype.itemsize, STRIP_VECTORS * VECTOR_BYTES)
    # A small batch uses each weight too seldom for blocking to pay, and needs only the two parts.
    wanted = layout.ceil_div(inputs * strip_bytes, _SLICE_BYTES) if density * batch_size >= 4 else 0
    count = min(max(wanted, 2 * is_large(settings, 0)), int(inputs * density / _SLICE_NONZEROS))
    return layout.round_up(count, 2) if count > 1 else 1


def is_narrow(settings: Settings, layer: int) -> bool:
    """Whether to hold a layer's weights transposed, so that a vector's lanes are its inputs and not its few units."""
    inputs, units = settings.sizes[layer : layer + 2]
    return layer > 0 and 2 * units <= layout.lanes(settings.dtype) and inputs >= _INPUTS_PER_UNIT * units


def gains_from_bfloat16(settings: Settings, layer: int) -> bool:
    return GAINS_FROM_BFLOAT16 and min(settings.sizes[layer : layer + 2]) >= _BFLOAT16_WIDTH


def strip_rows(dtype: np.dtype) -> int:
    return STRIP_BYTES // dtype.itemsize


def block_rows(settings: Settings, rows: int) -> int:
    """The size of the nearly equal blocks in which so many rows go through a small network."""
    strips = min(max(_BLOCK_BYTES // (max(settings.sizes) * STRIP_BYTES), _FEWEST_STRIPS), _MOST_STRIPS)
    strip = strip_rows(settings.dtype)
    return layout.round_up(layout.ceil_div(rows, layout.ceil_div(rows, strips * strip)), strip)


def shard_rows(settings: Settings, rows: int) -> int:
    """The size of a batch's shards. Their number is near a power of 2, as numbers of cores are."""
    strip, vectors = strip_rows(settings.dtype), rows // layout.lanes(settings.dtype)
    most = min(_MOST_SHARDS, lanes_cycles(settings, rows) // _SHARD_CYCLES, vectors // _SHARD_VECTORS)
    return layout.round_up(layout.ceil_div(rows, 2 ** (max(most, 1).bit_length() - 1)), strip)


@lru_cache(maxsize=256)
def lanes_cycles(settings: Settings, rows: int, training: bool = True) -> int:
    """The cost of a batch with the lanes across its rows."""
    vectors = layout.round_up(rows, strip_rows(settings.dtype)) // layout.lanes(settings.dtype)
    products = settings.parameter_count * (3 if training else 1) // 2
    return vectors * (products + 10 * sum(settings.sizes[1:])) + rows * (settings.sizes[0] + 4)


@lru_cache(maxsize=256)
def takes_lanes(settings: Settings, rows: int) -> bool:
    """Whether so many dense rows at a time are quicker with a vector's lanes across them."""
    strip, size = strip_rows(settings.dtype), settings.parameter_count
    is_small = size <= _SMALL_PARAMETERS and settings.sizes[0] <= _SMALL_INPUTS
    is_small &= all(node.has_lanes for node in settings.nodes)
    fills_strips = 4 * rows >= 3 * layout.round_up(rows, strip)
    return is_small and fills_strips and (size <= _TINY_PARAMETERS or rows >= _FEWEST_STRIPS * strip)


def is_large(settings: Settings, layer: int) -> bool:
    inputs, outputs = settings.sizes[layer : layer + 2]
    return inputs * layout.stride(outputs, settings.dtype) * settings.dtype.itemsize > _LARGE_LAYER_BYTES


def sums_half_inputs(settings: Settings, layer: int, rows: int) -> bool:
    """Whether to sum a layer over each half of its inputs, so that each half of W stays with one core."""
    return is_large(settings, layer) and settings.sizes[layer] > 2 * rows


def product_cycles(settings: Settings, layer: int, rows: int, share: float) -> float:
    """The cost of one of a layer's products, at two vector FMAs a cycle. Loading the weights costs three rows."""
    vectors = settings.sizes[layer] * layout.ceil_div(settings.sizes[layer + 1], layout.lanes(settings.dtype))
    return vectors * (rows * share if layer == 0 and share < 1 else rows + 3) / 2


@lru_cache(maxsize=256)
def batch_cycles(settings: Settings, rows: int, share: float = 1.0, training: bool = True) -> int:
    products = sum(
        product_cycles(settings, layer, rows, share) * (min(layer + 2, 3) if training else 1)
        for layer in range(settings.depth)
    )
    vectors = sum(layout.ceil_div(width, layout.lanes(settings.dtype)) for width in settings.sizes[1:])
    return int(products + rows * (20 * vectors + settings.sizes[0] * share / 2 + 50) + 200 * len(settings.sizes))


def step_cycles(settings: Settings, share: float = 1.0) -> int:
    """One step of an optimizer, on a share of the first layer's weights and all the other parameters."""
    skipped = int((1 - share) * settings.sizes[0] * settings.sizes[1])
    return 10 * (settings.parameter_count - skipped) // layout.lanes(settings.dtype)


def threads_that_pay(cycles: int, allowed: int) -> int:
    """A barrier takes longer with more threads, so the work must grow with the square of their number."""
    return max(1, min(allowed, int((2 * cycles / _THREAD_CYCLES) ** 0.5)))


def batches_per_call(cycles: int) -> int:
    return max(1, _CALL_CYCLES // cycles)


def nonzeros_per_call(settings: Settings) -> int:
    """The most nonzeros for one compiled call, if each one's weights come from memory, forwards and backwards."""
    vectors = layout.ceil_div(settings.sizes[1], layout.lanes(settings.dtype))
    return _PIECE_CYCLES // (2 * _MISS_CYCLES * (vectors + 1))


def epochs_at_a_time(settings: Settings, cycles: int, rows: int, planes: int) -> int:
    """Enough epochs, of so many cycles and rows, to dwarf the Python and the copying that follow them."""
    overhead = _EPOCH_CYCLES + _COPY_CYCLES * planes * settings.parameter_count
    return max(1, min(_OVERHEADS * overhead // cycles, _GROUP_POSITIONS // rows))


@lru_cache(maxsize=256)
def piece_rows(settings: Settings, share: float, in_lanes: bool = False) -> int:
    """The most rows that go through the network together."""
    if in_lanes:
        return min(_LANES_PIECE_ROWS, _PIECE_CYCLES * _PIECE_ROWS // lanes_cycles(settings, _PIECE_ROWS))
    return max(16, min(_PIECE_ROWS, _PIECE_CYCLES * _PIECE_ROWS // batch_cycles(settings, _PIECE_ROWS, share)))
