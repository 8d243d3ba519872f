"""Data as users hold it gives the same bits as clean float64 arrays, and is left as it was."""

import copy
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import Network, mnist
from tests.support.networks import parameters

SIZES = [20, 9, 3]
LABELS = np.arange(30) % 3
Y = np.eye(3)[LABELS]


def zeros_and_ones(density):
    """Every dtype holds these exactly."""
    return (np.random.default_rng(0).random((30, 20)) < density).astype(np.float64)


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def frame(array):
    return (pd.DataFrame if array.ndim == 2 else pd.Series)(array, index=np.arange(len(array))[::-1])


DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "g", ">f8", ">f4", ">i4", "O"]
FORMS = {
    **{dtype: lambda array, dtype=dtype: array.astype(dtype) for dtype in DTYPES},
    "list": np.ndarray.tolist,
    "list of rows": list,
    "tuple of rows": tuple,
    "read-only": read_only,
    "unaligned": unaligned,
    "Fortran": np.asfortranarray,
    "every other row": lambda array: array.repeat(2, axis=0)[::2],
    "every other column": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "rows reversed": lambda array: array[::-1].copy()[::-1],
    "columns reversed": lambda array: array[..., ::-1].copy()[..., ::-1],
    "masked, with nothing hidden": np.ma.masked_invalid,
    "pandas": frame,
    "pandas, nullable": lambda array: frame(array).convert_dtypes(),
    "pandas, categories": lambda array: frame(array).astype("category"),
    "pandas, mixed": lambda array: frame(array).astype({0: bool} if array.ndim == 2 else bool),
    "pandas, sparse": lambda array: frame(array).astype(pd.SparseDtype(float, 0)),
    "pandas, a column of rows": lambda array: pd.Series(list(array)),
}


def results(X, Y, labels, dtype=np.float64):
    """What every member makes of the data, in one vector."""
    net = Network(SIZES, 0, dtype=dtype)
    nabla_b, nabla_w = net.backprop(X, Y)
    net.update_mini_batch(X, Y, 30, 1.0)
    net.SGD((X, Y), 3, 7, 1.0, (X, labels))
    net.fit(X, labels, epochs=3, batch_size=7, validation=0.2)
    net.fit(X, Y, epochs=1, validation=(X, labels), sample_weight=labels, augment=lambda X, rng: X / 3)
    outputs = [*net.feedforward(X), net.predict(X), net.classify(X), net.loss(X, Y), net.loss(X, labels)]
    scores = [net.evaluate((X, labels)), net.evaluate((X, Y)), net.history.loss, net.history.val_loss]
    return np.concatenate([np.ravel(part) for part in (*nabla_b, *nabla_w, parameters(net), *outputs, *scores)])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("density", [0.9, 0.1])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form, density, dtype):
    clean = zeros_and_ones(density), Y, LABELS % 2
    held = [FORMS[form](array) for array in clean]
    before = copy.deepcopy(held)
    assert_array_equal(results(*held, dtype), results(*clean, dtype))
    for now, then in zip(held, before, strict=True):
        assert_array_equal(np.array(now).tolist(), np.array(then).tolist())


@pytest.mark.parametrize("form", FORMS)
def test_a_few_rows_and_hand_assigned_weights_may_have_any_form(form):
    net, X = Network(SIZES, 0), zeros_and_ones(0.5)[:3]
    net.weights[0] = zeros_and_ones(0.3)[:9].T.copy()
    expected = net.predict(X)
    net.weights[0] = FORMS[form](net.weights[0])
    assert_array_equal(net.predict(FORMS[form](X)), expected)
    assert_allclose(net.predict(np.tile(X, (5, 1)))[:3], expected, rtol=1e-13)


@pytest.mark.parametrize("density", [0.9, 0.1])
@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", ">f8"])
def test_memory_mapped_files_give_the_clean_result(tmp_path, density, dtype):
    clean, mapped = (zeros_and_ones(density), Y, LABELS), []
    for number, array in enumerate(clean):
        np.save(tmp_path / f"{number}.npy", array.astype(dtype))
        mapped.append(np.load(tmp_path / f"{number}.npy", mmap_mode="r"))
    assert_array_equal(results(*mapped), results(*clean))


def test_a_frame_of_mixed_columns_is_converted_without_an_object_for_each_item():
    net, X = Network(SIZES, 0), np.tile(zeros_and_ones(0.5), (1000, 1))
    mixed, expected = FORMS["pandas, mixed"](X), net.predict(X)
    tracemalloc.start()
    try:
        outputs = net.predict(mixed)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_array_equal(outputs, expected)
    assert peak < 3.5 * X.nbytes  # a Python float and its pointer take four times a float64


def test_broadcast_rows_and_column_labels_give_the_clean_result():
    X = np.broadcast_to(zeros_and_ones(0.5)[0], (30, 20))
    assert_array_equal(results(X, Y[:, :, None], LABELS[:, None]), results(X.copy(), Y, LABELS))


@pytest.mark.parametrize("form", [np.asarray, list, pd.Series])
def test_a_single_row_may_be_a_vector(form):
    net, twin, X = Network(SIZES, 0), Network(SIZES, 0), zeros_and_ones(0.5)[:1]
    x, y = form(X[0]), form(Y[0])
    assert [A.tolist() for A in net.feedforward(x)] == [A[0].tolist() for A in net.feedforward(X)]
    assert net.predict(x).tolist() == net.predict(X)[0].tolist()
    assert net.classify(x).tolist() == net.classify(X)[0]
    assert net.evaluate((x, net.classify(x))) == 1
    assert net.loss(x, y) == net.loss(x, 0) == net.loss(X, Y[:1])
    net.update_mini_batch(x, y, 1, 1.0)
    twin.update_mini_batch(X, Y[:1], 1, 1.0)
    assert_array_equal(parameters(net), parameters(twin))


def test_a_vector_is_a_column_where_the_width_is_one():
    x, net, twin = np.linspace(0, 1, 9), Network([1, 4, 1], 0), Network([1, 4, 1], 0)
    net.SGD((x, x > 0.5), 2, 3, 1.0)
    twin.SGD((x[:, None], 1.0 * (x[:, None] > 0.5)), 2, 3, 1.0)
    assert_array_equal(net.predict(x), twin.predict(x[:, None]))


def test_numbers_may_be_numpy_scalars_or_whole_floats():
    net, twin, X = Network(np.array(SIZES, np.uint8), np.int64(0)), Network(SIZES, 0), zeros_and_ones(0.5)
    net.SGD([X, Y], np.uint8(2), 30 / 5, np.float32(0.5))
    net.update_mini_batch(X, Y, np.array(30), np.array(0.5))
    twin.SGD((X, Y), 2, 6, 0.5)
    twin.update_mini_batch(X, Y, 30, 0.5)
    assert_array_equal(parameters(net), parameters(twin))


def test_a_batch_size_far_above_the_row_count_is_one_batch():
    net, twin, X = Network(SIZES, 0), Network(SIZES, 0), zeros_and_ones(0.5)
    net.SGD((X, Y), 1, 2**70, 2**70)
    net.fit(X, Y, epochs=1, batch_size=2**70)
    twin.SGD((X, Y), 1, 30, 30)
    twin.fit(X, Y, epochs=1, batch_size=30)
    assert_array_equal(parameters(net), parameters(twin))


def test_labels_may_come_from_vectorize(sample):
    net, (X, labels) = Network([784, 10], 0), sample[1]
    assert net.evaluate((X, mnist.vectorize(labels))) == net.evaluate((X, labels))


def test_a_network_with_no_record_of_its_training_warns_of_integer_pixels_only(sample):
    net, (X, _) = Network([784, 10], 0), sample[1]
    with pytest.warns(UserWarning, match="used as it is") as caught:
        net.predict((X * 255).round().astype(np.uint8))
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for other in X, X > 0, (X * 16).astype(int), (X * 255).astype(int) - 1:
            net.predict(other)
