"""Users' data, checked and brought into the forms that the engine takes. Nothing is changed."""

from __future__ import annotations

import math
import re
import reprlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..kernels.rows.read import ITEMS

Matrix = Any  # a two-dimensional NumPy array, or a SciPy matrix in canonical CSR form

LARGEST = {np.dtype(real): float(np.finfo(real).max) for real in (np.float32, np.float64)}

_COPY_ITEMS = 16_000_000  # at a time, since Ctrl-C waits for NumPy
FEW_ITEMS = 4096  # up to here, `argmin` is quicker than `min`, even if it must copy them first
_FEW_ROWS = 100  # of a frame, which cost little even if they become Python objects
_PAIRS_HINT = (
    "Convert a list of (x, y) pairs with: xs, ys = zip(*pairs); "
    "data = np.reshape(xs, (len(xs), -1)), np.reshape(ys, (len(ys), -1))"
)
_POLARS_PLAIN = re.compile(r"Boolean|(U?Int|Float)(8|16|32|64)")  # the dtypes that NumPy has too
_FALSE_NUMBERS = (np.datetime64, np.timedelta64, np.complexfloating, np.flexible)  # `float` takes these too


def pair(name: str, data: Any, parts: str) -> tuple[Any, Any]:
    is_sequence = isinstance(data, tuple | list)
    if is_sequence and len(data) == 2 and not _is_example(data[0]):
        return data[0], data[1]
    came = f"a {type(data).__name__}" + (f" of {len(data)} items" if is_sequence else "")
    is_pairs = isinstance(data, Iterator) or (is_sequence and len(data) > 0 and isinstance(data[0], tuple | list))
    raise TypeError(
        f"{name} must be a pair {parts} with one example per row, got {came}" + f". {_PAIRS_HINT}" * is_pairs
    )


def _is_example(item: Any) -> bool:
    """Whether this is an (x, y) pair, rather than a matrix of two rows."""
    if not (isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], np.ndarray)):
        return False
    return item[0].ndim > 1 or item[0].shape != np.shape(item[1])


def numbers(name: str, values: Any) -> np.ndarray:
    """An array of any real or boolean dtype. Missing values become NaN."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    unwrapped = _unwrapped(name, values)
    try:
        array = np.asarray(unwrapped)
    except ValueError:
        raise ValueError(f"{name} must be an array of numbers, got rows of different lengths") from None
    except (TypeError, RuntimeError) as error:
        raise TypeError(f"{name} must be an array of numbers, got a {type(values).__name__}: {error}") from None
    if array.dtype == object:
        if not array.ndim and array.item() is values:
            raise TypeError(f"{name} must be an array of numbers, got a {type(values).__name__}")
        array = _from_objects(name, array)
    elif array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):  # such as JAX's bfloat16
        array = array.astype(np.float32)
    if array.dtype.kind not in "fiub":
        came = (
            f"text such as {array.flat[0].item()!r}"
            if array.dtype.kind in "US" and array.size
            else f"dtype {array.dtype}"
        )
        raise TypeError(f"{name} must hold real numbers, got {came}")
    return np.where(values.mask, np.nan, array) if np.ma.is_masked(values) else array


def _unwrapped(name: str, values: Any) -> Any:
    """A form of the values that NumPy converts faithfully. Libraries are known by their methods, not imported."""
    kind = type(values)  # a DataFrame itself has an attribute for each column
    if _is_sequence(kind):
        return _unwrapped_items(name, values)
    if hasattr(kind, "toarray"):  # SciPy
        return values.toarray()
    if hasattr(kind, "isna"):
        return _from_pandas(name, values)
    if hasattr(kind, "to_arrow") and hasattr(kind, "null_count"):
        return _from_polars(name, values)
    if hasattr(kind, "to_pylist"):
        return _from_arrow(name, values)
    if hasattr(kind, "as_py"):  # one of PyArrow's scalars, whose text NumPy would read as bytes
        return _unwrapped(name, values.as_py())
    if hasattr(kind, "resolve_conj"):
        return _from_torch(values)
    return values


def _is_sequence(kind: type) -> bool:
    return issubclass(kind, list | tuple | deque)


def _is_container(kind: type) -> bool:
    is_array = any(hasattr(kind, method) for method in ("__array__", "toarray", "as_py"))
    return _is_sequence(kind) or (is_array and not issubclass(kind, np.generic))


def _unwrapped_items(name: str, items: Any) -> Any:
    """NumPy would drop the masks of arrays in a list, and read their nanoseconds as integers."""
    containers = [kind for kind in set(map(type, items)) - {float, int} if _is_container(kind)]
    if not containers:
        return items
    convert = {kind: _unwrapped_items if _is_sequence(kind) else numbers for kind in containers}
    return [convert[type(item)](name, item) if type(item) in convert else item for item in items]


def _by_column(name: str, titles: Sequence[Any], columns: Iterable[Any]) -> np.ndarray:
    """A table whose columns are checked one by one, since a common dtype can turn dates into numbers."""
    converted = []
    for title, column in zip(titles, columns, strict=True):
        try:
            converted.append(numbers(name, column))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{error} in column {title!r}") from None
        if converted[-1].ndim != 1:
            raise TypeError(f"{name} must hold real numbers, got sequences in column {title!r}")
    return np.array(converted).T


def _from_pandas(name: str, values: Any) -> Any:
    if values.ndim == 1:
        return values.tolist() if hasattr(values.dtype, "pyarrow_dtype") and values.isna().any() else values
    if len(values) <= _FEW_ROWS and (array := values.to_numpy()).dtype.kind == "f":
        return array  # so every column holds numbers, which `dtypes` would take longer to say
    dtypes = set(values.dtypes)
    if not all(dtype.kind in "fiub" for dtype in dtypes):
        return _by_column(name, list(values.columns), (column for _, column in values.items()))
    is_mixed = len(dtypes) > 1 or not all(isinstance(dtype, np.dtype) for dtype in dtypes)
    return values.to_numpy(np.float64, na_value=np.nan) if is_mixed else values  # NumPy would make Python objects


def _from_polars(name: str, values: Any) -> Any:
    if hasattr(values, "get_columns"):
        is_plain = all(_POLARS_PLAIN.fullmatch(str(dtype)) for dtype in set(values.dtypes))
        return values if is_plain else _by_column(name, values.columns, values.get_columns())
    if hasattr(values.dtype, "fields"):
        return _from_polars(name, values.struct.unnest())
    return values.cast(float) if str(values.dtype).endswith("Int128") else values


def _from_arrow(name: str, values: Any) -> Any:
    if hasattr(values, "column_names"):
        return _by_column(name, values.column_names, values.columns)
    # A null among dictionary-encoded integers would come out as one of them.
    return _unwrapped_items(name, values.to_pylist()) if values.null_count else values


def _from_torch(tensor: Any) -> Any:
    if hasattr(tensor, "get_mask"):
        return _from_torch(tensor.get_data()).where(_from_torch(tensor.get_mask()), math.nan)
    tensor = tensor.detach().cpu().to_dense().resolve_conj().resolve_neg()
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor  # NumPy lacks most


def _from_objects(name: str, array: np.ndarray) -> np.ndarray:
    kinds = set(map(type, array.flat))
    if any(map(_is_container, kinds)):  # such as a column of rows
        return numbers(name, array.tolist())
    if not all(map(_is_real, kinds)):
        array = np.array([_real_item(name, item) for item in array.flat], object).reshape(array.shape)
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers, got other objects: {error}") from None


def _is_real(kind: type) -> bool:
    return hasattr(kind, "__float__") and not issubclass(kind, _FALSE_NUMBERS)


def _real_item(name: str, item: Any) -> Any:
    if item is None or type(item).__name__ == "NAType":  # pandas' missing value
        return math.nan
    if not _is_real(type(item)):
        came = "text" if isinstance(item, str | bytes) else "other objects"
        raise TypeError(f"{name} must hold real numbers, got {came} such as {reprlib.repr(item)}")
    return item


def _canonical_csr(name: str, X: Any) -> Matrix:
    if X.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, got dtype {X.dtype}")
    X = X.tocsr()
    starts, columns = X.indptr, X.indices
    in_order = len(starts) == X.shape[0] + 1 and starts[0] == 0 and (starts[:-1] <= starts[1:]).all()
    in_range = not len(columns) or 0 <= columns.min() <= columns.max() < X.shape[1]
    if not (in_order and in_range and starts[-1] <= len(columns) == len(X.data)):
        raise ValueError(f"{name} must be a valid sparse matrix, got indices that do not fit its shape {X.shape}")
    X = type(X)((X.data, columns, starts), X.shape)  # the caller's remembers being canonical, even after edits
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def inputs(width: int, name: str, X: Any) -> tuple[Matrix, bool]:
    """A matrix with one example per row, and whether it came as a single vector."""
    is_sparse = hasattr(X, "tocsr")
    if not is_sparse:
        X = numbers(name, X)
    shape = X.shape
    is_vector = shape == (width,)
    if is_vector or (len(shape) == 1 and width == 1):
        X = X.reshape(-1, width)
    if X.ndim != 2 or X.shape[1] != width:
        hint = f". Flatten it with .reshape(-1, {width})" * (len(shape) > 2 and math.prod(shape[1:]) == width)
        raise ValueError(f"{name} must have shape (rows, {width}), got {shape}{hint}")
    if not X.shape[0]:
        raise ValueError(f"{name} must have at least one row, got shape {shape}")
    return (_canonical_csr(name, X) if is_sparse else X), is_vector


def extremes(array: np.ndarray) -> tuple[float, float]:
    """The least and the greatest item of an array that is not empty. If it has a NaN, both are NaN."""
    if array.size <= FEW_ITEMS:
        return float(array.item(array.argmin())), float(array.item(array.argmax()))
    return float(array.min()), float(array.max())


def peak(array: np.ndarray) -> float:
    """The greatest magnitude in an array that is not empty, or NaN if it has one."""
    low, high = extremes(array)
    return high if high > -low else -low


def sample_step(count: int, wanted: int) -> int:
    """The step that takes at most `wanted` of so many rows. It is odd, since rows often alternate between kinds."""
    return -(-count // wanted) | 1


def not_finite(dtype: np.dtype, name: str, matrix: Matrix, row: int) -> ValueError:
    values = matrix[row] if is_dense(matrix) else matrix[row : row + 1].toarray()[0]
    column = int(np.argmin(np.abs(values) <= np.finfo(dtype).max))
    value = "NaN" if np.isnan(values[column]) else "infinity" if np.isinf(values[column]) else values[column]
    return ValueError(f"{name} must hold finite {dtype} numbers, got {value} in row {row}, column {column}")


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def is_readable(matrix: np.ndarray) -> bool:
    """Whether the kernels can read a dense matrix where it lies."""
    in_line = matrix.shape[1] == 1 or matrix.strides[1] == matrix.itemsize
    return in_line and matrix.dtype in ITEMS and matrix.flags.aligned


def readable(matrix: Matrix, dtype: np.dtype) -> Matrix:
    """The matrix itself if it can be, else the smallest copy that the kernels can read."""
    if is_dense(matrix) and is_readable(matrix):
        return matrix
    with np.errstate(over="ignore"):  # what overflows is reported as not finite
        if not is_dense(matrix):
            return matrix.astype(dtype, copy=False)
        if matrix.dtype == np.bool_ and is_readable(matrix.view(np.uint8)):
            return matrix.view(np.uint8)
        exact = (small for small in (np.uint8, np.float32) if np.can_cast(matrix.dtype, small))
        copy, rows = np.empty(matrix.shape, next(exact, dtype)), max(1, _COPY_ITEMS // matrix.shape[1])
        for start in range(0, len(copy), rows):
            copy[start : start + rows] = matrix[start : start + rows]
        return copy


def contiguous(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.dtype == dtype and array.flags.c_contiguous:
        return array
    if array.itemsize < dtype.itemsize:  # it cannot overflow, and `errstate` takes longer than one row's cast
        return np.ascontiguousarray(array, dtype)
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(array, dtype)
