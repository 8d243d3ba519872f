"""Three ways to define a function that kernels can call. Each takes its types from the annotations.

Numba optimises a callee again inside every caller, so compile time multiplies with the depth of calls.
A `@kernel` is compiled once and linked by name instead.
"""

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any, Concatenate, ParamSpec, TypeVar, get_type_hints

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from .values import REAL, numba_type

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate and never raise: an exception on a worker thread would be lost.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL = {"no_cpython_wrapper": True, "_nrt": False}

# Numba's compile results by symbol, callees before their callers.
linked: dict[str, Any] = {}
_inlined: dict[str, Any] = {}


def symbol(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}.{REAL.get()}"


def signature(function: Callable[..., Any], *given: Any) -> Any:
    """A parameter annotated `Any` takes the type that is `given` for it."""
    hints = get_type_hints(function, include_extras=True)
    hints.pop("builder", None)
    result = numba_type(hints.pop("return"))
    return result(*(given[i] if hint is Any else numba_type(hint) for i, hint in enumerate(hints.values())))


def njit(function: Any, **options: Any) -> Any:
    """Compile for the current dtype, and return Numba's compile result."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    # Code cached by different processes meets in one linker, so names must differ by dtype.
    copy.__qualname__ = f"{function.__name__}_{REAL.get()}"
    [result] = numba.njit(signature(function), **_OPTIONS, **options)(copy).overloads.values()
    return result


def link(name: str, result: Any) -> None:
    linked[name] = result
    binding.add_symbol(name, address(name))


def address(name: str) -> int:
    return linked[name].library.get_pointer_to_function(linked[name].fndesc.llvm_func_name)


def link_kernel(function: Callable[..., Any]) -> str:
    """Compile a kernel unless it is already in this process, and return its symbol."""
    name = symbol(function)
    if name not in linked:
        link(name, njit(function, **_INTERNAL))
    return name


def define(key: Any, type_call: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Teach Numba calls to `key`. `type_call` gives their signature, or None to leave them to others."""

    members = {"key": key, "generic": lambda self, arguments, keywords: type_call(*arguments)}
    infer_global(key, numba.types.Function(type("Template", (AbstractTemplate,), members)))
    lower_builtin(key, numba.types.VarArg(numba.types.Any))(emit)


def primitive(function: Callable[Concatenate[Any, Arguments], Result]) -> Callable[Arguments, Result]:
    """A function whose body emits LLVM IR. It gets a `builder`, and an IR value for each argument."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        builder.context = context
        result = function(builder, *values)  # type: ignore[call-arg]
        return context.get_dummy_value() if result is None else result

    define(function, partial(signature, function), emit)
    return function  # type: ignore[return-value]


def inline(function: Function) -> Function:
    """A small Python function that is copied into its callers."""

    def type_call(*_: Any) -> Any:
        if symbol(function) not in _inlined:
            _inlined[symbol(function)] = njit(function, forceinline=True, **_INTERNAL)
        return signature(function)

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        result = _inlined[symbol(function)]
        context.add_linking_libs([result.library])
        return context.call_internal_no_propagate(builder, result.fndesc, call, values)[1]

    define(function, type_call, emit)
    return function


def kernel(function: Function) -> Function:
    """A Python function that is compiled on its own, and called."""

    def type_call(*_: Any) -> Any:
        link_kernel(function)
        return signature(function)

    def emit(context: Any, builder: ir.IRBuilder, call: Any, values: Any) -> Any:
        callee_type = context.call_conv.get_function_type(call.return_type, call.args)
        callee = cgutils.get_or_insert_function(builder.module, callee_type, symbol(function))
        return context.call_conv.call_function(builder, callee, call.return_type, call.args, values)[1]

    define(function, type_call, emit)
    return function
