"""What a trainer may be asked, what it answers, and the structs that Python fills in for it."""

from collections.abc import Sequence

from ..jit.types import Float64s, Ints, Matrix, Struct, struct
from ..job import Job
from ..optimizers import Rule
from ..runtime.ops import OpList
from .arrays import Units

# Each of the first seven has a `Stage`. Only the trainer itself asks for CLIP.
PREDICT, FORWARD, BACKWARD, INPUT_GRADIENT, STEP, CLIP, UPDATE, FOLLOW, GET_RATE, SET_RATE, NOTHING = range(11)
# What the kernels ask of Python
LOAD, PLAN, RUN_ON_THREADS, TAKE_MOMENTS = range(4)

(
    DONE, UNREADABLE, WRONG_INPUTS, BAD_INPUTS, NO_FORWARD, WRONG_SLOPES, BAD_SLOPES, WRONG_TARGETS, BAD_TARGETS,
    BAD_WEIGHTS, BAD_GRADIENT, BAD_NUMBER, UNLIKE, BUSY, COST_RAISED, PYTHON_RAISED,
) = range(16)  # fmt: skip

ERRORS: dict[int, tuple[type[Exception], str]] = {
    UNREADABLE: (TypeError, "a trainer takes vectors and matrices of real numbers"),
    WRONG_INPUTS: (ValueError, "X must have one or more rows, with a number for each of the network's inputs"),
    BAD_INPUTS: (ValueError, "X must hold finite numbers"),
    NO_FORWARD: (ValueError, "backward and input_gradient need a forward pass since the weights last changed"),
    WRONG_SLOPES: (ValueError, "slopes must have the shape of the last forward pass's outputs"),
    BAD_SLOPES: (FloatingPointError, "slopes must hold finite numbers"),
    WRONG_TARGETS: (ValueError, "y must have a row of targets, or a label, for each row of X"),
    BAD_TARGETS: (ValueError, "y must hold finite targets in the cost's range, or whole-number labels of outputs"),
    BAD_WEIGHTS: (ValueError, "sample_weight must have a finite number for each row of X"),
    BAD_GRADIENT: (FloatingPointError, "the gradient overflowed, and was dropped. Lower the rate, or scale the data."),
    BAD_NUMBER: (ValueError, "lr and tau must be finite, and lr at least 0"),
    UNLIKE: (ValueError, "follow needs a network with the same sizes, layer norms, dtype and scaling"),
    BUSY: (RuntimeError, "another thread has been using this network's trainer for a long time"),
    COST_RAISED: (ValueError, "the network's RowCost raised an exception"),
    PYTHON_RAISED: (RuntimeError, "the trainer was interrupted, or ran out of memory"),
}  # fmt: skip

# The items of `Session.shared`, which all the trainers of a network share
IS_CLAIMED, VERSION, MUST_LOAD, LAST_UPDATER, WEIGHT_CHANGES = range(5)
# The items of `Session.own`. The second is what WEIGHT_CHANGES was at the last forward pass.
FORWARD_ROWS, FORWARD_WEIGHTS, IS_ANSWERED = range(3)


@struct
class Stage(Struct):
    """The ops for one request. They take `source` to `result`."""

    capacity: int  # in rows. 0 until it is planned.
    threaded_rows: int  # from so many on, Python runs it on several threads
    ops: OpList
    source: Matrix
    source_units: Units
    result: Matrix
    result_units: Units


@struct
class Session(Struct):
    """One trainer. A kernel must not read a field both before and after it has asked Python for something."""

    serve: int  # the address of `calls.serve`, which users' compiled code finds here
    ask_python: int  # the address of a C function of (question, request, rows)
    shared: Ints
    own: Ints
    number: int  # from 1, and no other trainer's
    design: int  # equal for networks that can follow each other
    inputs: int
    outputs: int
    most_rows: int  # that `predict` and `step` take at a time
    stages: Sequence[Stage]
    job: Job
    rule: Rule
    scratch: Matrix
    parameters: Matrix  # all of them, as one row
    gradient: Matrix
    marks: Matrix  # of a lazy optimizer

    # For `step`
    Y: Matrix
    target_units: Units
    least_target: float
    most_target: float
    shares_target: int
    row_weights: Float64s
    cost_unit: float
    cost_failures: Ints
