"""Reading lists and NumPy arrays inside an entry. Checking them in Python takes longer than a small call's work.

The offsets are those of CPython's `PyListObject` and of NumPy's `PyArrayObject_fields` and `PyArray_Descr`, which
their C macros compile into every extension module.
"""

import sys
from typing import Any

import numpy as np

from . import emit
from .declare import inline, primitive
from .emit import ADDRESS, INT8, INT32, INT64
from .types import REAL, Ints, PythonObject, Reals

_HEAD = object.__basicsize__  # ends with the address of the type
_SWAPPED = ord(">" if sys.byteorder == "little" else "<")
_C_CONTIGUOUS = 1

ARRAY_TYPE = id(np.ndarray)  # differs between processes, so it is passed in rather than compiled in


def _member(builder: Any, python_object: Any, offset: int, kind: Any) -> Any:
    return emit.load(builder, builder.gep(python_object, [INT64(_HEAD + offset)]), kind)


@primitive
def list_length(builder: Any, items: PythonObject) -> int:
    return _member(builder, items, 0, INT64)


@primitive
def list_item(builder: Any, items: PythonObject, index: int) -> PythonObject:
    return builder.load(builder.gep(_member(builder, items, 8, ADDRESS.as_pointer()), [index]))


@primitive
def _type_of(builder: Any, anything: PythonObject) -> int:
    return _member(builder, anything, -8, INT64)


@primitive
def data_of(builder: Any, array: PythonObject) -> Reals:
    return _member(builder, array, 0, emit.scalar_type(REAL.get()).as_pointer())


@primitive
def address_in(builder: Any, array: PythonObject) -> int:
    """Of an array's data."""
    return _member(builder, array, 0, INT64)


@primitive
def dimensions_of(builder: Any, array: PythonObject) -> int:
    return builder.sext(_member(builder, array, 8, INT32), INT64)


@primitive
def shape_of(builder: Any, array: PythonObject) -> Ints:
    return _member(builder, array, 16, INT64.as_pointer())


@primitive
def strides_of(builder: Any, array: PythonObject) -> Ints:
    return _member(builder, array, 24, INT64.as_pointer())


@primitive
def type_code(builder: Any, array: PythonObject) -> int:
    """The code point of its dtype's `char`, or 0 if its bytes are swapped."""
    dtype = _member(builder, array, 40, ADDRESS)
    is_native = builder.icmp_signed("!=", _member(builder, dtype, 10, INT8), INT8(_SWAPPED))
    return builder.select(is_native, builder.zext(_member(builder, dtype, 9, INT8), INT64), INT64(0))


@primitive
def _holds_contiguous_reals(builder: Any, array: PythonObject, code: int) -> bool:
    is_contiguous = builder.icmp_signed(
        "!=", builder.and_(_member(builder, array, 48, INT32), INT32(_C_CONTIGUOUS)), INT32(0)
    )
    return builder.and_(builder.icmp_signed("==", code, INT64(ord(REAL.get().char))), is_contiguous)


@inline
def is_plain(array: PythonObject, array_type: int, dimensions: int, rows: int, columns: int) -> bool:
    """Whether this is a contiguous NumPy array of reals, of shape (rows, columns) or (columns,)."""
    if _type_of(array) != array_type or dimensions_of(array) != dimensions:
        return False
    if not _holds_contiguous_reals(array, type_code(array)):
        return False
    return shape_of(array)[dimensions - 1] == columns and (shape_of(array)[0] if dimensions == 2 else 1) == rows
