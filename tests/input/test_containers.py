"""Whatever holds the data, bad values are refused and good ones give the plain array's result."""

import datetime
from collections import deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastnet import Network

X = np.array([[0.5, 1], [0.25, 0], [2, 1]])
FIRST, LABELS = X[:, 0].tolist(), [1, 0, 1]


def objects(items):
    return np.fromiter(items, object)


def polars():
    return pytest.importorskip("polars")


def arrow():
    return pytest.importorskip("pyarrow")


def torch():
    return pytest.importorskip("torch")


def encoded(items):
    return arrow().chunked_array([arrow().array(items).dictionary_encode()])


def rows(items):
    return [list(row) for row in zip(FIRST, items, strict=True)]


# How each library makes a column of some items, and a table with that column beside floats.
LIBRARIES = {
    "list": (list, rows),
    "objects": (objects, lambda column: np.column_stack([objects(FIRST), column])),
    "rows": (objects, lambda column: objects(rows(column))),
    "pandas": (pd.Series, lambda column: pd.DataFrame({"a": FIRST, "b": column})),
    "polars": (lambda items: polars().Series(items), lambda column: polars().DataFrame({"a": FIRST, "b": column})),
    "struct": (
        lambda items: polars().Series(items),
        lambda column: polars().DataFrame({"a": FIRST, "b": column}).to_struct(),
    ),
    "arrow": (
        lambda items: arrow().array(items),
        lambda column: arrow().RecordBatch.from_pydict({"a": FIRST, "b": column}),
    ),
    "dictionary": (encoded, lambda column: arrow().table({"a": FIRST, "b": column})),
    "pandas on arrow": (
        lambda items: pd.Series(pd.arrays.ArrowExtensionArray(encoded(items))),
        lambda column: pd.DataFrame({"a": FIRST, "b": column}),
    ),
    "arrow scalars": (lambda items: list(arrow().array(items)), rows),
}
NOT_NUMBERS = [datetime.date(1970, 1, 2), datetime.datetime(1970, 1, 1), datetime.time(0), datetime.timedelta(0), "1"]


def assert_refused(column, table, error, cause):
    net = Network([2, 2], 0, output="identity")
    calls = [
        ("X", lambda: net.predict(table)),
        ("y", lambda: net.loss(X, table)),
        ("test_data's labels", lambda: net.evaluate((X, column))),
        ("sample_weight", lambda: net.fit(X, LABELS, epochs=1, sample_weight=column)),
    ]
    for name, call in calls:
        with pytest.raises(error, match=f"^{name} must .*{cause}"):
            call()


def assert_clean(column, table):
    net, clean = (Network([2, 2], 0, output="identity") for _ in range(2))
    net.fit(table, column, epochs=1, sample_weight=column)
    clean.fit(X, np.array(LABELS), epochs=1, sample_weight=np.array(LABELS))
    assert_array_equal(net.weights[0], clean.weights[0])
    assert net.loss(X, table) == clean.loss(X, X)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("item", NOT_NUMBERS, ids=lambda item: type(item).__name__)
def test_dates_times_and_text(library, item):
    column, table = LIBRARIES[library]
    assert_refused(column([item] * 3), table(column([item] * 3)), TypeError, "hold real numbers")


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", [int, bool])
def test_nulls(library, kind):
    column, table = LIBRARIES[library]
    items = [kind(1), None, kind(0)]
    assert_refused(column(items), table(column(items)), ValueError, "got (NaN|nan) in row 1")


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", [int, bool, Decimal])
def test_numbers(library, kind):
    column, table = LIBRARIES[library]
    items = [kind(label) for label in LABELS]
    assert_clean(column(items), table(column(items)))


@pytest.mark.parametrize("library", ["list", "objects", "rows"])
@pytest.mark.parametrize(
    "item", [np.datetime64(1, "ns"), np.timedelta64(1, "ns"), np.complex64(1), 1j, np.array("1"), np.bytes_(b"1")]
)
def test_items_that_numpy_would_cast(library, item):
    column, table = LIBRARIES[library]
    items = column([Fraction(1), item, 1.0])
    assert_refused(items, table(items), TypeError, "hold real numbers")


@pytest.mark.parametrize("library", ["list", "objects", "rows"])
@pytest.mark.parametrize("item", [pd.NA, np.ma.masked, np.ma.array(1, mask=True)])
def test_missing_items(library, item):
    column, table = LIBRARIES[library]
    items = column([1, item, 0])
    assert_refused(items, table(items), ValueError, "got (NaN|nan) in row 1")


@pytest.mark.parametrize("sequence", [list, tuple, deque, objects])
def test_sequences_of_arrays(sequence):
    def by_row(matrix):
        return sequence(row[1:] for row in matrix), sequence(iter(matrix))

    assert_clean(*by_row(np.ma.masked_equal(X, -1)))
    assert_refused(*by_row(np.ma.masked_equal(X, 0)), ValueError, "got (NaN|nan) in row 1")
    for dtype in ("M8[ns]", "m8[ns]"):
        assert_refused(*by_row([X[0], np.ones(2, dtype), X[2]]), TypeError, r"64\[ns\]")


def test_sparse_matrices():
    assert_clean(sparse.coo_matrix(X[:, 1:]), sparse.coo_matrix(X))
    assert_refused(sparse.coo_matrix(X[:, 1:] + 0j), sparse.coo_matrix(X + 0j), TypeError, "complex128")


@pytest.mark.parametrize("dtype", ["Categorical", "Date", "Time"])
def test_a_bad_column_is_named(dtype):
    column = polars().Series(["1", "0", "1"] if dtype == "Categorical" else LABELS).cast(getattr(polars(), dtype))
    with pytest.raises(TypeError, match=r"^X must hold real numbers, got .* in column 'b'$"):
        Network([2, 2]).predict(polars().DataFrame({"a": FIRST, "b": column}))


def test_integers_wider_than_numpys():
    column = polars().Series(LABELS, dtype=polars().Int128)
    assert_clean(column, polars().DataFrame({"a": FIRST, "b": column}))


@pytest.mark.slow
def test_bfloat16_arrays():
    narrow = X.astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert_clean(narrow[:, 1], narrow)


@pytest.mark.slow  # PyTorch takes seconds to import
@pytest.mark.filterwarnings("ignore:.*MaskedTensor")
def test_tensors():
    column, table = torch().tensor(X[:, 1]), torch().tensor(X)
    for form in (
        lambda tensor: tensor,
        lambda tensor: tensor.bfloat16(),
        lambda tensor: tensor.to_sparse(),
        lambda tensor: torch().nn.Parameter(tensor),
        lambda tensor: list(torch().nn.Parameter(tensor)),
    ):
        assert_clean(form(column), form(table))
    assert_refused((column + 0j).conj(), table + 0j, TypeError, "complex")
    masked = (torch().masked.masked_tensor(tensor, tensor != 0) for tensor in (column, table))
    assert_refused(*masked, ValueError, "got (NaN|nan) in row 1")
