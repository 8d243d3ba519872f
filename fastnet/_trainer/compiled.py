"""A `Trainer` as an argument of `@njit` functions, through Numba's extension interface.

Compiled code holds the address of the trainer's session, and finds the kernel there. So one type serves every network.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from ..kernels.jit.emit import ADDRESS, INT32, INT64, variable
from ..kernels.trainer import arrays
from ..kernels.trainer import requests as r

_READABLE = tuple(map(numba.from_dtype, arrays.DTYPES))


class TrainerType(types.Type):
    """`dtype` is that of its results."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"fastnet.Trainer({dtype})")


@cache
def type_for(dtype: np.dtype) -> TrainerType:
    return TrainerType(numba.from_dtype(dtype))


@extending.register_model(TrainerType)
class _TrainerModel(extending.models.StructModel):
    def __init__(self, manager: Any, kind: TrainerType) -> None:
        keeper = types.MemInfoPointer(types.voidptr)  # holds a reference to the owner
        super().__init__(manager, kind, [("session", types.int64), ("owner", types.voidptr), ("keeper", keeper)])


@extending.unbox(TrainerType)
def _unbox(kind: TrainerType, trainer: Any, c: Any) -> Any:
    native, address = c.context.make_helper(c.builder, kind), c.pyapi.call_method(trainer, "_enter_compiled_code")
    has_failed = c.builder.icmp_unsigned("==", address, address.type(None))
    with c.builder.if_then(c.builder.not_(has_failed)):
        native.session, native.owner = c.pyapi.long_as_longlong(address), c.builder.bitcast(trainer, ADDRESS)
        native.keeper = c.pyapi.nrt_meminfo_new_from_pyobject(native.owner, trainer)
        c.pyapi.decref(address)
    return extending.NativeValue(native._getvalue(), is_error=has_failed)


@extending.box(TrainerType)
def _box(kind: TrainerType, value: Any, c: Any) -> Any:
    trainer = c.builder.bitcast(c.context.make_helper(c.builder, kind, value).owner, c.pyapi.pyobj)
    c.pyapi.incref(trainer)
    c.context.nrt.decref(c.builder, kind, value)
    return trainer


def _session_of(context: Any, builder: Any, kind: TrainerType, trainer: Any) -> Any:
    return context.make_helper(builder, kind, trainer).session


def _field(builder: Any, session: Any, name: str) -> Any:
    address = builder.add(session, INT64(getattr(r.Session, name).offset))
    return builder.load(builder.inttoptr(address, INT64.as_pointer()))


def _items(builder: Any, values: Any) -> list[Any]:
    return [builder.extract_value(values, i) for i in range(len(values.type))]


def _on_stack(builder: Any, *values: Any) -> Any:
    """The address of the first of some values of one type."""
    start = builder.gep(variable(builder, ir.ArrayType(values[0].type, len(values))), [INT64(0)] * 2)
    for i, value in enumerate(values):
        builder.store(value, builder.gep(start, [INT64(i)]))
    return start


def _described(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The address of an `arrays.Array` on the stack, for an array or for None."""
    fields = [INT64(0)] * 7
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        rows, columns = [INT64(1), *_items(builder, array.shape)][-2:]
        row_bytes, column_bytes = [INT64(0), *_items(builder, array.strides)][-2:]
        code = INT64(ord(arrays.DTYPES[_READABLE.index(kind.dtype)].char))
        fields = [builder.ptrtoint(array.data, INT64), code, INT64(kind.ndim), rows, columns, row_bytes, column_bytes]
    return builder.bitcast(_on_stack(builder, *fields), ADDRESS)


@extending.intrinsic
def _serve(
    typing: Any, trainer: Any, request: Any, number: Any, other: Any, given: Any, y: Any, weights: Any, result: Any
) -> Any:
    """`kernels.trainer.calls.serve`. Returns its status and its number."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        session, followed = (_session_of(context, builder, call.args[i], values[i]) for i in (0, 3))
        status, number = variable(builder, INT64), _on_stack(builder, values[2])
        described = (_described(context, builder, *each) for each in zip(call.args[4:], values[4:], strict=True))
        arguments = [status, variable(builder, ADDRESS), session, values[1], number, followed, *described]
        kernel = ir.FunctionType(INT32, [each.type for each in arguments]).as_pointer()
        builder.call(builder.inttoptr(_field(builder, session, "serve"), kernel), arguments)
        return context.make_tuple(builder, call.return_type, [builder.load(status), builder.load(number)])

    answer = types.Tuple([types.int64, types.float64])
    return answer(trainer, types.int64, types.float64, other, given, y, weights, result), emit


@extending.intrinsic
def _widths(typing: Any, trainer: Any) -> Any:
    """The numbers of inputs and of outputs."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        session = _session_of(context, builder, trainer, values[0])
        return context.make_tuple(
            builder, call.return_type, [_field(builder, session, name) for name in ("inputs", "outputs")]
        )

    return types.UniTuple(types.int64, 2)(trainer), emit


@extending.intrinsic
def _checked(typing: Any, answer: Any) -> Any:
    """The number of one of `_serve`'s answers, unless its status is an error."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        status, number = _items(builder, values[0])
        for code, (kind, message) in r.ERRORS.items():
            with builder.if_then(builder.icmp_signed("==", status, INT64(code)), likely=False):
                context.call_conv.return_user_exc(builder, kind, (message,))
        return number

    return types.float64(answer), emit


def _readable(values: Any) -> Any:
    """Compiled code's numbers as a vector or a matrix that the kernels can read. None stays None."""


@extending.overload(_readable, strict=False)  # a lambda has no annotations to match
def _readable_for(values: Any) -> Any:
    is_array = isinstance(values, types.Array)
    if isinstance(values, types.NoneType | types.Omitted):
        return lambda values: None
    if is_array and values.ndim > 2:
        raise numba.TypingError(r.ERRORS[r.UNREADABLE][1])
    if is_array and values.ndim and values.dtype in _READABLE and values.aligned:
        return lambda values: values
    if isinstance(values, types.Optional):
        raise numba.TypingError("an argument of a trainer must be either an array or None, and not each at times")
    return lambda values: np.atleast_1d(np.asarray(values)).astype(np.float64)


def _with_result(trainer: Any, request: int, end: int) -> Any:
    """A call whose result has a row for each of its argument's, as wide as the inputs (0) or the outputs (1)."""
    dtype = trainer.dtype

    def call(trainer: Any, X: Any) -> np.ndarray:
        given = _readable(X)
        result = np.empty(given.shape[:-1] + (_widths(trainer)[end],), dtype)  # noqa: RUF005
        _checked(_serve(trainer, request, 0.0, trainer, given, None, None, result))
        return result

    return call


@extending.overload_method(TrainerType, "predict")
def _predict(trainer: Any, X: Any) -> Any:
    return _with_result(trainer, r.PREDICT, 1)


@extending.overload_method(TrainerType, "forward")
def _forward(trainer: Any, X: Any) -> Any:
    return _with_result(trainer, r.FORWARD, 1)


@extending.overload_method(TrainerType, "input_gradient")
def _input_gradient(trainer: Any, slopes: Any) -> Any:
    through = extending.register_jitable(_with_result(trainer, r.INPUT_GRADIENT, 0))

    def input_gradient(trainer: Any, slopes: Any) -> np.ndarray:
        return through(trainer, slopes)

    return input_gradient


@extending.overload_method(TrainerType, "backward")
def _backward(trainer: Any, slopes: Any) -> Any:
    def backward(trainer: Any, slopes: Any) -> None:
        _checked(_serve(trainer, r.BACKWARD, 0.0, trainer, _readable(slopes), None, None, None))

    return backward


@extending.overload_method(TrainerType, "update")
def _update(trainer: Any) -> Any:
    def update(trainer: Any) -> None:
        _checked(_serve(trainer, r.UPDATE, 0.0, trainer, None, None, None, None))

    return update


@extending.overload_method(TrainerType, "step")
def _step(trainer: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    def step(trainer: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return _checked(
            _serve(trainer, r.STEP, 0.0, trainer, _readable(X), _readable(y), _readable(sample_weight), None)
        )

    return step


@extending.overload_method(TrainerType, "follow")
def _follow(trainer: Any, other: Any, tau: Any = 1.0) -> Any:
    def follow(trainer: Any, other: Any, tau: Any = 1.0) -> None:
        _checked(_serve(trainer, r.FOLLOW, tau, other, None, None, None, None))

    return follow if isinstance(other, TrainerType) else None


@extending.overload_attribute(TrainerType, "lr")
def _get_rate(trainer: Any) -> Any:
    def get(trainer: Any) -> float:
        return _checked(_serve(trainer, r.GET_RATE, 0.0, trainer, None, None, None, None))

    return get


@extending.lower_setattr(TrainerType, "lr")
def _set_rate(context: Any, builder: Any, call: Any, values: Any) -> None:
    def set_rate(trainer: Any, rate: float) -> None:
        _checked(_serve(trainer, r.SET_RATE, rate, trainer, None, None, None, None))

    context.compile_internal(builder, set_rate, types.none(*call.args), values)
