"""A trainer's calls: checking the arrays, running a stage's ops on them, and asking Python for what is missing."""

import math
from typing import Any

from llvmlite import ir

from ..jit.cpu import (
    KERNEL_FLOAT_MODE,
    as_bytes,
    as_float64s,
    atomic_advance,
    atomic_store,
    pause,
    swap_float_mode,
    yield_core,
)
from ..jit.declare import entry, inline, kernel, primitive
from ..jit.emit import INT64, VOID
from ..jit.objects import data_of, dimensions_of, list_item, list_length, shape_of, strides_of, type_code
from ..jit.simd import at, fma, lanes
from ..jit.types import Float64s, Ints, Matrix, PythonObject
from ..job import Batch
from ..runtime.ops import new_batch, new_struct, run_ops
from . import arrays
from . import requests as r
from .arrays import Array, is_column, item
from .requests import Session

_SPINS, _YIELDS = 10_000, 2_000_000  # to wait for a claim: about a second. Its holder may need this thread's GIL.


@primitive
def _call_python(builder: Any, address: int, question: int, request: int, rows: int) -> None:
    builder.call(builder.inttoptr(address, ir.FunctionType(VOID, [INT64] * 3).as_pointer()), [question, request, rows])


@kernel
def _ask(session: Session, question: int, request: int, rows: int) -> bool:
    session.own[r.IS_ANSWERED] = 0
    _call_python(session.ask_python, question, request, rows)
    return session.own[r.IS_ANSWERED] != 0


@kernel
def _claim(shared: Ints) -> bool:
    for spin in range(_SPINS + _YIELDS):
        if atomic_advance(shared + r.IS_CLAIMED, 0):
            return True
        if spin > _SPINS:
            yield_core()
        pause()
    return False


@entry(nogil=True)
def claim(session: Session) -> bool:
    """For Python, which then releases it."""
    return _claim(session.shared)


@kernel
def _plan(session: Session, request: int, rows: int) -> bool:
    return rows <= session.stages[request].capacity or _ask(session, r.PLAN, request, rows)


@kernel
def _run(session: Session, request: int, rows: int) -> bool:
    stage, batch = session.stages[request], new_batch()
    if rows >= stage.threaded_rows:
        return _ask(session, r.RUN_ON_THREADS, request, rows)
    batch.job, batch.scratch, batch.size, batch.rows = session.job, session.scratch.data, rows, rows
    batch.number = batch.position = batch.first_row = 0
    mode = swap_float_mode(KERNEL_FLOAT_MODE)
    run_ops(stage.ops, batch)
    swap_float_mode(mode)
    session.rule.steps[0] += request == r.UPDATE
    return True


@kernel
def _read_source(session: Session, request: int, given: Array, first: int, rows: int) -> int:
    stage = session.stages[request]
    arrays.read(given, first, rows, stage.source_units, stage.source)
    if arrays.is_finite(stage.source, rows):
        return r.DONE
    return r.BAD_SLOPES if request == r.BACKWARD or request == r.INPUT_GRADIENT else r.BAD_INPUTS


@kernel
def _pass(session: Session, request: int, given: Array, first: int, rows: int, result: Array) -> int:
    """Take some rows of inputs or of slopes through a planned stage."""
    stage, status = session.stages[request], _read_source(session, request, given, first, rows)
    if status:
        return status
    if not _run(session, request, rows):
        return r.PYTHON_RAISED
    if result.data:
        arrays.write(stage.result, rows, stage.result_units, result, first)
    return r.DONE


@kernel
def _clear(M: Matrix) -> None:
    for row in range(M.rows):
        for j in range(0, M.columns, lanes()):
            M[row, j] = 0.0


@kernel
def clear(batch: Batch, M: Matrix) -> None:
    _clear(M)


@inline
def _drop_gradient(session: Session) -> None:
    _clear(session.gradient)
    _clear(session.marks)


@kernel
def _update(session: Session) -> int:
    shared, has_moments = session.shared, session.shared[r.LAST_UPDATER] == session.number
    if not (_plan(session, r.CLIP, 1) and _plan(session, r.UPDATE, 1) and _run(session, r.CLIP, 1)):
        return r.PYTHON_RAISED
    if math.isnan(session.rule.clipping[0]):
        _drop_gradient(session)
        return r.BAD_GRADIENT
    if not (has_moments or _ask(session, r.TAKE_MOMENTS, r.UPDATE, 1)):
        return r.PYTHON_RAISED
    shared[r.VERSION] += 1
    shared[r.WEIGHT_CHANGES] += 1
    return r.DONE if _run(session, r.UPDATE, 1) else r.PYTHON_RAISED


@kernel
def _read_targets(session: Session, y: Array, weights: Array, total: int, first: int, rows: int) -> int:
    """From rows of targets, or from a number for each row: a label, or else the target of every output."""
    Y, units = session.Y, session.target_units
    if y.rows == total and y.columns == Y.columns:
        arrays.read(y, first, rows, units, Y)
    elif is_column(y, total):
        is_label = Y.columns > 1 and not session.shares_target
        for row in range(rows):
            value = item(y, first + row)
            if is_label and not (0 <= value < Y.columns and value == int(value)):
                return r.BAD_TARGETS
            for j in range(Y.columns):
                at(Y, row, j)[0] = ((1.0 * (value == j) if is_label else value) - units.shift[j]) * units.factor[j]
    else:
        return r.WRONG_TARGETS
    for row in range(rows if session.least_target > -math.inf else 0):
        for j in range(Y.columns):
            if not session.least_target <= at(Y, row, j)[0] <= session.most_target:
                return r.BAD_TARGETS
    if weights.data and not is_column(weights, total):
        return r.BAD_WEIGHTS
    for row in range(rows):
        session.row_weights[row] = weight = item(weights, first + row) if weights.data else 1.0
        if weight - weight != 0:
            return r.BAD_WEIGHTS
    return r.DONE if arrays.is_finite(Y, rows) else r.BAD_TARGETS


@kernel
def _step(session: Session, X: Array, y: Array, weights: Array, none: Array, loss: Float64s) -> int:
    job, total = session.job, 0.0
    job.scale, session.cost_failures[0] = 1 / X.rows, 0
    for first in range(session.most_rows, X.rows, session.most_rows):  # check later pieces before any is added
        rows = min(session.most_rows, X.rows - first)
        status = _read_targets(session, y, weights, X.rows, first, rows)
        status = status or _read_source(session, r.STEP, X, first, rows)
        if status:
            return status
    for first in range(0, X.rows, session.most_rows):
        rows = min(session.most_rows, X.rows - first)
        status = _read_targets(session, y, weights, X.rows, first, rows) or _pass(session, r.STEP, X, first, rows, none)
        status = status or (r.COST_RAISED if session.cost_failures[0] else r.DONE)
        if status:
            if status >= r.COST_RAISED:  # some of this step's gradient has been added
                _drop_gradient(session)
            return status
        for row in range(rows):
            total += job.losses[row] * session.row_weights[row]
    loss[0] = total * session.cost_unit / X.rows
    return _update(session)


@kernel
def _follow(session: Session, other: Session, tau: float) -> int:
    own, theirs = session.parameters, other.parameters
    if session.design != other.design:
        return r.UNLIKE
    session.shared[r.VERSION] += 1
    session.shared[r.WEIGHT_CHANGES] += 1
    for j in range(0, own.columns, lanes()):
        own[0, j] = theirs[0, j] if tau == 1 else fma(tau, theirs[0, j] - own[0, j], own[0, j])
    return r.DONE


@kernel
def _answer(
    session: Session, request: int, number: Float64s, given: Array, y: Array, weights: Array, result: Array
) -> int:
    if request == r.UPDATE:
        return _update(session)
    if request == r.GET_RATE:
        number[0] = session.rule.rate
    if request == r.SET_RATE:
        if not 0 <= number[0] < math.inf:
            return r.BAD_NUMBER
        session.rule.rate = number[0]
        session.shared[r.VERSION] += session.shared[r.LAST_UPDATER] == session.number  # it is the network's too
    if request > r.STEP:
        return r.DONE

    own, rows = session.own, given.rows
    if request == r.BACKWARD or request == r.INPUT_GRADIENT:
        if not own[r.FORWARD_ROWS] or own[r.FORWARD_WEIGHTS] != session.shared[r.WEIGHT_CHANGES]:
            return r.NO_FORWARD
        if rows != own[r.FORWARD_ROWS] or given.columns != session.outputs:
            return r.WRONG_SLOPES
    elif not rows or given.columns != session.inputs:
        return r.WRONG_INPUTS
    if request == r.FORWARD:
        own[r.FORWARD_ROWS] = 0
    at_once = min(rows, session.most_rows) if request == r.PREDICT or request == r.STEP else rows
    if not _plan(session, request, at_once):
        return r.PYTHON_RAISED
    if request == r.STEP:
        return _step(session, given, y, weights, result, number)
    for first in range(0, rows, at_once):
        status = _pass(session, request, given, first, min(at_once, rows - first), result)
        if status:
            return status
    if request == r.FORWARD:
        own[r.FORWARD_ROWS], own[r.FORWARD_WEIGHTS] = rows, session.shared[r.WEIGHT_CHANGES]
    return r.DONE


@kernel
def _served(
    session: Session, request: int, number: Float64s, other: Session, given: Array, y: Array, weights: Array,
    result: Array,
) -> int:  # fmt: skip
    if not _claim(session.shared):
        return r.BUSY
    if session.shared[r.MUST_LOAD] and not _ask(session, r.LOAD, request, 0):
        status = r.PYTHON_RAISED
    elif request == r.FOLLOW:
        status = _follow(session, other, number[0])
    else:
        status = _answer(session, request, number, given, y, weights, result)
    atomic_store(session.shared + r.IS_CLAIMED, 0)
    return status


@kernel
def serve(
    session: Session, request: int, number: Float64s, other: Session, given: Array, y: Array, weights: Array,
    result: Array,
) -> int:  # fmt: skip
    """One call. `number` brings lr or tau, and takes lr or the loss back. `other` is the trainer to follow."""
    if request == r.FOLLOW and not math.isfinite(number[0]):
        return r.BAD_NUMBER
    status = r.DONE
    if request == r.FOLLOW and other.shared[r.MUST_LOAD]:
        status = _served(other, r.NOTHING, number, other, given, y, weights, result)
    return status or _served(session, request, number, other, given, y, weights, result)


_new_array = new_struct(Array)


@inline
def _describe(objects: PythonObject, index: int, array: Array) -> bool:
    """Fill in an array from a list that may be too short to have it, and say whether it can be read."""
    if index >= list_length(objects):
        array.data = as_bytes(_null())
        return True
    given = list_item(objects, index)
    dimensions, shape, strides, code = dimensions_of(given), shape_of(given), strides_of(given), type_code(given)
    if not (1 <= dimensions <= 2 and (code == arrays.FLOAT64 or code == arrays.FLOAT32 or code == arrays.INT64)):
        return False
    array.data, array.code, array.dimensions = as_bytes(data_of(given)), code, dimensions
    array.rows, array.row_bytes = (shape[0], strides[0]) if dimensions == 2 else (1, 0)
    array.columns, array.column_bytes = shape[dimensions - 1], strides[dimensions - 1]
    return strides[dimensions - 1] % (4 if code == arrays.FLOAT32 else 8) == 0


@primitive
def _null(builder: Any) -> Ints:
    return INT64.as_pointer()(None)


@entry(nogil=True)
def serve_python(
    session: Session, request: int, number: PythonObject, other: Session, arguments: PythonObject, results: PythonObject
) -> int:
    """`serve` for lists of NumPy arrays: up to three arguments, and up to one result. `number` has one float64."""
    given, y, weights, result = _new_array(), _new_array(), _new_array(), _new_array()
    if not (_describe(arguments, 0, given) and _describe(arguments, 1, y) and _describe(arguments, 2, weights)):
        return r.UNREADABLE
    _describe(results, 0, result)
    return serve(session, request, as_float64s(data_of(number)), other, given, y, weights, result)
