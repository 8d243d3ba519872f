"""What kernels compute with (vectors, raw pointers and structs), and the Numba type of each annotation."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

from .target import VECTOR_BYTES

# The network's dtype, as a Numba type, while kernels are being compiled for it.
REAL: ContextVar[Any] = ContextVar("real")

Item = TypeVar("Item")


class Vector:
    """One SIMD register of reals. A number given in its place is repeated in every lane."""

    if TYPE_CHECKING:

        def __add__(self, other: Vector | float) -> Vector: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __add__


class Pointer(Generic[Item]):
    """An unchecked address, false when null. From Python, pass an array to point at its first item."""

    if TYPE_CHECKING:

        def __add__(self, items: int) -> Pointer[Item]: ...
        def __getitem__(self, index: int) -> Item: ...
        def __setitem__(self, index: int, value: Item) -> None: ...


Real = Annotated[float, REAL]
Lanes = Vector | float
Reals = Pointer[Real]
Float64s = Pointer[float]
Float32s = Pointer[Annotated[float, types.float32]]
Ints = Pointer[int]
Int32s = Pointer[Annotated[int, types.int32]]
Bytes = Pointer[Annotated[int, types.uint8]]


class Struct(ctypes.Structure):
    """Eight-byte fields, declared with `@struct`, that Python fills in and kernels read by address."""

    def point(self, **targets: Any) -> None:
        """Aim pointer fields at arrays, structs or None, and keep those alive."""
        kept = vars(self)  # the fields are descriptors, so these entries do not hide them
        for name, target in targets.items():
            if kept.get(name) is target:
                continue
            if isinstance(target, np.ndarray):
                setattr(self, name, target.ctypes.data)
            else:
                setattr(self, name, 0 if target is None else ctypes.addressof(target))
            kept[name] = target

    def target(self, name: str) -> Any:
        return vars(self)[name]


StructClass = TypeVar("StructClass", bound=type[Struct])


def struct(cls: StructClass) -> StructClass:
    hints = get_type_hints(cls, include_extras=True)
    cls._fields_ = [(name, ctypes.c_double if hint is float else ctypes.c_int64) for name, hint in hints.items()]
    _FIELDS[cls] = hints
    return cls


_FIELDS: dict[type[Struct], dict[str, Any]] = {}


class VectorType(types.Type):
    def __init__(self, real: Any) -> None:
        self.real = real
        self.lanes = VECTOR_BYTES * 8 // real.bitwidth
        super().__init__(f"Vector({real})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


class PointerType(types.CPointer):
    def __init__(self, item: Any) -> None:
        super().__init__(item)
        self.name = f"Pointer({item})"


class StructType(types.Type):
    """The address of a struct, or of the first in a row of them."""

    def __init__(self, cls: type[Struct], real: Any) -> None:
        self.cls = cls
        super().__init__(f"{cls.__name__}({real})")


def numba_type(hint: Any) -> Any:
    """The Numba type that an annotation stands for, at the dtype being compiled."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (Vector, Lanes):
        return VectorType(REAL.get())
    if origin is Annotated:
        return REAL.get() if arguments[1] is REAL else arguments[1]
    if origin is Pointer:
        return PointerType(numba_type(arguments[0]))
    if origin is Sequence:
        return numba_type(arguments[0])
    if origin is tuple:
        return types.Tuple([numba_type(item) for item in arguments])
    if issubclass(hint, Struct):
        return StructType(hint, REAL.get())
    return {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}[hint]


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        real = manager.lookup(vector.real).get_value_type()
        super().__init__(manager, vector, ir.VectorType(real, vector.lanes))


register_model(PointerType)(models.PointerModel)
register_model(StructType)(models.OpaqueModel)


@infer_getattr
class _StructFields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        return numba_type(_FIELDS[owner.cls][name])


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, owner: StructType, address: Any, name: str) -> Any:
    field = context.get_value_type(numba_type(_FIELDS[owner.cls][name]))
    address = builder.gep(address, [ir.IntType(64)(getattr(owner.cls, name).offset)])
    return builder.load(builder.bitcast(address, field.as_pointer()))


@unbox(PointerType)
@unbox(StructType)
def _unbox_address(kind: Any, exporter: Any, unboxer: Any) -> Any:
    """Take the address of any object with the buffer protocol. The caller keeps it alive."""
    builder, api = unboxer.builder, unboxer.pyapi
    view = api.alloca_buffer()
    failed = builder.icmp_signed("!=", api.get_buffer(exporter, view), ir.IntType(32)(0))
    # `buf` is the first member of Py_buffer.
    address = builder.load(builder.bitcast(view, unboxer.context.get_value_type(kind).as_pointer()))
    with builder.if_then(builder.not_(failed)):
        api.release_buffer(view)
    return NativeValue(address, is_error=failed)
