"""What Python tells the kernels: the structs and codes that both sides read.

Every matrix is row-major, with rows padded to whole vectors. The padding of weights, biases and deltas is
always zero. The padding of activations is not (σ(0) = 0.5), and nothing may use it.

A *position* is a place in the order in which rows are visited. A *row* without more is a row of the batch.
"""

from collections.abc import Sequence
from enum import IntEnum

from .target import CACHE_LINE
from .values import Bytes, Float64s, Int32s, Ints, Reals, Struct, struct

# Counters that threads share sit this many items apart, so that none is prefetched along with another.
COUNTER_SPACING = 2 * CACHE_LINE // 8


class Format(IntEnum):
    FLOAT64 = 0
    FLOAT32 = 1
    UINT8 = 2
    LABELS = 3  # one int64 a row, read as one-hot
    CSR = 4


class Activation(IntEnum):
    SIGMOID = 0
    TANH = 1
    RELU = 2
    LEAKY_RELU = 3
    IDENTITY = 4
    SOFTMAX = 5


class Cost(IntEnum):
    QUADRATIC = 0
    CROSS_ENTROPY = 1


class Rule(IntEnum):
    """What happens to the gradient after each batch."""

    KEEP = 0  # nothing: it adds up, or went straight into the weights
    MOMENTUM = 1
    ADAM = 2


class Action(IntEnum):
    CHECK = 0
    LOAD = 1
    COMPRESS = 2
    FORWARD = 3
    ACTIVATE = 4
    STORE = 5
    MBP1 = 6
    COSTS = 7
    MBP2 = 8
    MBP3 = 9
    MBP4 = 10
    STEP = 11
    # For twins.
    SEND = 12
    RECEIVE = 13
    BORROW = 14  # only before a call's first batch
    RETURN = 15  # only after its last


@struct
class Table(Struct):
    """The caller's inputs or targets, read where they lie."""

    format: int
    data: Bytes
    positions: int
    width: int
    row_bytes: int
    starts: Ints  # CSR only: where each row begins in `data` and `columns`
    columns: Int32s
    order: Ints  # the table's row at each position; null for their own order


@struct
class Nonzeros(Struct):
    """Rows of inputs without their zeros, each cut into slices of neighbouring columns."""

    values: Reals
    columns: Int32s
    slices: int
    bounds: Ints  # (slices + 1,): the first column of each slice, then the width
    cuts: Ints  # (rows, slices + 1): where each slice begins in `values`, then where the row ends
    staged: int  # 1 if it holds the batch's rows, 0 if it holds the whole table's


@struct
class Layer(Struct):
    """Layer 0 is the input, with only `number`, `width`, `stride` and `activations`."""

    number: int  # in the network
    width: int
    stride: int  # of every matrix below
    activation: int
    weights: Reals  # (width of the layer below, rounded up to whole vectors; width)
    is_narrow: int  # 1 if that room holds their transpose instead: see narrow.py
    biases: Reals
    weighted: Reals  # Z, (batch, width). Hidden layers overwrite it with A.
    activations: Reals  # A
    deltas: Reals  # Δ. Until it is due, it holds the second part of a sum for Z.
    expected: Reals  # Y, the batch's targets; only in the output layer
    kept: Reals  # dropout's factors, 0 or 1 / (1 − rate); null without dropout
    results: Reals  # (positions, width), not padded: where STORE puts A
    in_two_parts: int  # 1 if Z is summed over each half of the inputs separately


@struct
class Op(Struct):
    """One action on one block of one layer. Ranges are half-open, and column ranges start on a vector."""

    action: int
    layer: int
    row: int
    row_stop: int
    input: int  # of the layer, which is also a row of its weights
    input_stop: int
    column: int
    column_stop: int
    slice: int  # the same range as `input`, if the layer reads nonzeros; else empty
    slice_stop: int
    lag: int  # 1 to work on the batch before


@struct
class Optimizer(Struct):
    rule: int
    steps: Ints  # how many were taken. The kernel counts, so that Ctrl-C cannot come between a step and its count.
    rate: float
    momentum: float  # Adam's β₁
    nesterov: int
    beta2: float
    epsilon: float
    decay: float  # added to the gradient, times the weight
    shrink: float  # AdamW's factor on the weight


@struct
class Job(Struct):
    """Batches of `batch_size` positions, from `start` to `stop`."""

    start: int
    stop: int
    batch_size: int

    inputs: Table
    nonzeros: Nonzeros
    sorts_nonzeros: int  # 1 if MBP4 sorts them by input
    targets: Table
    losses: Float64s  # by position; null if not wanted

    layers: Sequence[Layer]  # the network's, then each twin's
    depth: int  # the output layer's number
    cost: int
    scale: float  # on every row's Δ
    averages: int  # 1 to divide it by the number of rows in the batch
    row_scales: Float64s  # likewise, by position; may be null
    dropout: float
    noise: int  # the seed of dropout

    # A parameter's gradient lies `plane` reals after it, and its two moments 2 and 3 planes after it.
    plane: int
    plane_count: int
    # MBP3 and MBP4 add `alpha` times their sums, `sink` reals after the parameter. Plain SGD has a sink of 0.
    alpha: float
    sink: int
    second_sink: int  # likewise, for a sum over the second half of the batch; 0 if there is none
    optimizer: Optimizer

    ops: Sequence[Op]
    tasks: Ints  # task t is ops[tasks[t] : tasks[t + 1]]
    phases: Ints  # phase p is tasks phases[p] to phases[p + 1]
    phase_count: int
    lag: int  # the largest of any op
    counters: Ints  # zero at the start of a call
    fault: Ints  # set to 1 when CHECK meets NaN or infinity

    even_mailbox: Reals  # each is shaped like Z², for twins
    odd_mailbox: Reals
    zeros: Reals  # one row, as wide as any layer
    scratch: Reals  # `scratch_size` reals for each thread
    scratch_size: int
