"""The ways to declare a function that compiled code can call. Each takes its types from the annotations.

Declaring compiles nothing and does not touch Numba: `linker.py` does that when a kernel is first needed.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, Concatenate, ParamSpec, TypeVar

from .types import ONE_LANE, REAL, REGISTERS, Constant, Float64s, Vector

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])


class Role(Enum):
    PRIMITIVE = auto()
    INLINE = auto()
    KERNEL = auto()
    ENTRY = auto()
    LANEWISE = auto()
    ROWWISE = auto()


roles: dict[Callable[..., Any], Role] = {}
entry_options: dict[Callable[..., Any], dict[str, bool]] = {}
_widths: dict[Callable[..., Any], int] = {}
users_calls: dict[Callable[..., Any], tuple[Any, tuple[int, ...]]] = {}


def primitive(function: Callable[Concatenate[Any, Arguments], Result]) -> Callable[Arguments, Result]:
    """A function whose body emits LLVM IR. It gets a `builder`, and an IR value for each argument but a constant."""
    roles[function] = Role.PRIMITIVE
    return function  # type: ignore[return-value]


def inline(function: Function) -> Function:
    """A small Python function that is copied into its callers."""
    roles[function] = Role.INLINE
    return function


def formula(name: str, function: Any) -> None:
    """Declare a lambda from vectors to a vector as `inline`."""
    if function not in roles:
        arguments = function.__code__.co_varnames[: function.__code__.co_argcount]
        function.__name__, function.__annotations__ = name, dict.fromkeys([*arguments, "return"], Vector)
        inline(function)


def lanewise(compiled: Any, *picks: int) -> Any:
    """A formula that applies a compiled function of floats to each lane of some of its arguments."""

    def on_vectors(*vectors: Vector) -> Vector:
        raise NotImplementedError("only kernels can call this")

    roles[on_vectors], users_calls[on_vectors] = Role.LANEWISE, (compiled, picks)
    return on_vectors


def rowwise(compiled: Any, *lengths: int) -> Any:
    """Calls a compiled function on arrays of these lengths, and says whether it returned or raised.

    If it takes just a and y, its result goes to `out[0]`.
    """

    def on_row(a: Float64s, y: Float64s, out: Float64s) -> bool:
        raise NotImplementedError("only kernels can call this")

    roles[on_row], users_calls[on_row] = Role.ROWWISE, (compiled, lengths)
    return on_row


def kernel(function: Function) -> Function:
    """A Python function that is compiled once and called by name. Numba would optimise it again in every caller."""
    roles[function] = Role.KERNEL
    return function


def wide_kernel(registers: int) -> Callable[[Function], Function]:
    """A kernel whose vectors each fill several registers. Their instructions interleave, and so wait less."""

    def declare(function: Function) -> Function:
        _widths[function] = registers
        return kernel(function)

    return declare


def registers_of(function: Callable[..., Any]) -> int:
    """How many registers make one of its vectors. Code that is copied into its caller follows that one."""
    return _widths.get(function, 1 if roles[function] in (Role.KERNEL, Role.ENTRY) else REGISTERS.get())


def entry(**options: bool) -> Callable[[Function], Function]:
    """A kernel that Python calls, through `linker.call`. The options are those of `numba.njit`."""

    def declare(function: Function) -> Function:
        roles[function], entry_options[function] = Role.ENTRY, options
        return function

    return declare


def symbol(function: Callable[..., Any], constants: Sequence[Constant]) -> str:
    """The name of a function's code for these constants and the current dtype."""
    real = "one_lane" if ONE_LANE.get() else REAL.get().name
    real += f"_by_{registers}" if (registers := registers_of(function)) > 1 else ""
    return ".".join([function.__module__, function.__name__, *(each.key for each in constants), real])
