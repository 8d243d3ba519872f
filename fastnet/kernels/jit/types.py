"""What kernels compute with: vectors, raw pointers, structs and compile-time constants."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

# The network's dtype, while a kernel is being compiled for it.
REAL: ContextVar[np.dtype] = ContextVar("real")
# Whether a vector is a plain float, while the math in a user's function is being compiled.
ONE_LANE = ContextVar("one_lane", default=False)
# How many registers make one vector, while a kernel is being compiled.
REGISTERS = ContextVar("registers", default=1)

Item = TypeVar("Item")


class Vector:
    """One SIMD register of reals. A number given in its place is repeated in every lane."""

    if TYPE_CHECKING:

        def __add__(self, other: Vector | float) -> Vector: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__


class Pointer(Generic[Item]):
    """An address, false when null. Kernels do not check an index."""

    if TYPE_CHECKING:

        def __add__(self, items: int) -> Pointer[Item]: ...
        def __getitem__(self, index: int) -> Item: ...
        def __setitem__(self, index: int, value: Item) -> None: ...


class Constant:
    """An argument that is known when compiling. A kernel is compiled once for each, and may use its attributes."""

    is_built_in = True  # or else the cache's key does not cover its code

    @property
    def key(self) -> str:
        """Tells it from the others of its class, in symbols and file names."""
        raise NotImplementedError


class PythonObject:
    """Any Python object, by address. The caller keeps it alive."""


Real = Annotated[float, "real"]
Lanes = Vector | float
Reals = Pointer[Real]
Float32s = Pointer[Annotated[float, "float32"]]
Float64s = Pointer[float]
Ints = Pointer[int]
Int32s = Pointer[Annotated[int, "int32"]]
Bytes = Pointer[Annotated[int, "uint8"]]


@cache
def hints_of(owner: Any) -> dict[str, Any]:
    """The annotations of a function or a struct."""
    return get_type_hints(owner, include_extras=True)


def is_kind(hint: Any, base: type) -> bool:
    return get_origin(hint) is None and isinstance(hint, type) and issubclass(hint, base)


def scalar_dtype(hint: Any, real: np.dtype) -> np.dtype:
    if get_origin(hint) is Annotated:
        return real if hint == Real else np.dtype(get_args(hint)[1])
    return np.dtype({int: np.int64, float: np.float64, bool: np.bool_}[hint])


@cache
def _pointee(hint: Any, real: np.dtype) -> Any:
    """The dtype or the struct that an address of this type must lead to."""
    if get_origin(hint) is Pointer:
        return scalar_dtype(get_args(hint)[0], real)
    return get_args(hint)[0] if get_origin(hint) is Sequence else hint


def address_of(target: Any, hint: Any, real: np.dtype) -> int:
    """The address of an array, a struct or a ctypes array of structs, if it is what `hint` declares."""
    if target is None:
        return 0
    expected = _pointee(hint, real)
    if isinstance(target, np.ndarray):
        if isinstance(expected, np.dtype) and target.dtype == expected:
            return target.ctypes.data
    elif (target._type_ if isinstance(target, ctypes.Array) else type(target)) is expected:
        return ctypes.addressof(target)
    raise TypeError(f"a kernel expects {expected}, got {getattr(target, 'dtype', type(target))}")


class Struct(ctypes.Structure):
    """Eight-byte fields, declared with `@struct`, that Python fills in and kernels read by address.

    A kernel may take a field for unchanged while it runs, so whatever threads share lies behind a pointer.
    """

    def __init__(self, real: np.dtype, **fields: Any) -> None:
        self.real = real
        self.set(**fields)

    def set(self, **fields: Any) -> None:
        """Set numbers, and aim pointers at arrays, structs or None, which are then kept alive."""
        kept, hints = vars(self), hints_of(type(self))  # the fields are descriptors, so `kept` does not hide them
        for name, value in fields.items():
            if hints[name] is int or hints[name] is float:
                setattr(self, name, value)
            elif kept.get(name) is not value:
                setattr(self, name, address_of(value, hints[name], self.real))
                kept[name] = value

    def target(self, name: str) -> Any:
        """What a pointer is aimed at."""
        return vars(self).get(name)

    def field(self, name: str) -> np.ndarray:
        """A view of a field's eight bytes, through which a kernel can aim it."""
        return np.frombuffer(memoryview(self), np.int64, 1, getattr(type(self), name).offset)

    def assign(self, other: Struct) -> None:
        """Become a copy of another that will not change, at the address that ops already hold."""
        if vars(self).get("original") is not other:
            memoryview(self).cast("B")[:] = bytes(other)
            self.original: Struct | None = other  # which keeps its targets alive

    def clear(self) -> None:
        """Let go of what `assign` has kept alive."""
        self.original = None


StructClass = TypeVar("StructClass", bound=type[Struct])


def struct(cls: StructClass) -> StructClass:
    cls._fields_ = [
        (name, ctypes.c_double if hint is float else ctypes.c_int64) for name, hint in hints_of(cls).items()
    ]
    return cls


def array_of(structs: Sequence[Struct]) -> Any:
    """Copies of some structs, side by side, for a field that is declared as a `Sequence`."""
    array = (type(structs[0]) * len(structs))(*structs)
    array.originals = structs  # type: ignore[attr-defined]  # they keep their targets alive
    return array


@struct
class Matrix(Struct):
    """A block of a padded buffer. In a kernel, `M[row, j]` is the vector that starts at column j."""

    data: Reals
    rows: int
    columns: int
    stride: int  # from one row to the next, in reals
    step: int  # from one column to the next, in reals. It is 1, but for weights that are held transposed.

    if TYPE_CHECKING:

        def __getitem__(self, index: tuple[int, int]) -> Vector: ...
        def __setitem__(self, index: tuple[int, int], value: Lanes) -> None: ...


def matrix_of(view: np.ndarray, real: np.dtype) -> Matrix:
    (rows, columns), (stride, step) = view.shape, view.strides
    return Matrix(
        real, data=view, rows=rows, columns=columns, stride=stride // real.itemsize, step=step // real.itemsize
    )
