"""Every way of reading X applies the model's scaling, as if the caller had."""

import copy

import numpy as np
import pytest
from scipy import sparse

from fastnet import Network, _engine
from fastnet._model.scaling import Scaling


def pair(inputs, dtype, shift, factor):
    """A network that scales its inputs, and its twin that does not."""
    plain = Network([inputs, 9, 3], 0, activation="tanh", dtype=dtype)
    scaled = copy.deepcopy(plain)
    scaled._model.scaling = Scaling(
        np.full(inputs, shift, float), np.full(inputs, factor, float), np.zeros(3), np.ones(3)
    )
    return scaled, plain


def rows_of(kind, count):
    """X, a shift and a factor."""
    rng = np.random.default_rng(0)
    if kind == "times":
        return 1.7e9 + rng.uniform(0, 600, (count, 11)), 1.7e9 + rng.uniform(200, 400, 11), rng.uniform(1, 2, 11) / 300
    width, density = (5000, 0.001) if kind == "wide" else (203, 0.1)
    pixels = (rng.integers(1, 256, (count, width)) * (rng.random((count, width)) < density)).astype(np.uint8)
    if kind == "pixels":
        return pixels, 0, 1 / 255
    X = pixels if kind == "many values" else sparse.csr_array(pixels)
    return X, 3 * (kind == "shifted sparse"), rng.uniform(1, 2, width) / 255


@pytest.mark.parametrize("kind", ["times", "pixels", "many values", "sparse", "shifted sparse", "wide"])
@pytest.mark.parametrize("count", [1, 3, 300])
def test_reading_scaled_rows(kind, count):
    X, shift, factor = rows_of(kind, count)
    scaled, plain = pair(X.shape[1], np.float32, shift, factor)
    unit = ((X.toarray() if sparse.issparse(X) else X) - np.float64(shift)) * factor
    Y = np.eye(3)[np.arange(count) % 3]
    scaled.SGD((X, Y), 3, 10, 0.5), plain.SGD((unit, Y), 3, 10, 0.5)
    np.testing.assert_allclose(scaled.weights[0], plain.weights[0], atol=1e-5)
    np.testing.assert_allclose(scaled.predict(X), plain.predict(unit), atol=1e-5)
    np.testing.assert_allclose(scaled.jacobian(X[:3]) / factor, plain.jacobian(unit[:3]), atol=1e-5)


def test_one_row_and_members_of_different_units():
    X, shift, factor = rows_of("times", 2)
    (first, plain), (second, _) = pair(11, np.float32, shift, factor), pair(11, np.float32, shift + 50, factor)
    expected = [plain.predict((X - shift - more) * factor) for more in (0, 50)]
    np.testing.assert_allclose(_engine.predict_plain_by_each([first._model, second._model], X), expected, atol=1e-6)
    np.testing.assert_allclose(first.predict(X[0]), expected[0][0], atol=1e-6)
    np.testing.assert_allclose(first.compile()(X[0]), expected[0][0], atol=1e-6)


def test_scaled_pixels_are_still_coded():
    X, shift, factor = rows_of("pixels", 2000)
    model = pair(X.shape[1], np.float32, shift, factor)[0]._model
    assert _engine.Examples.for_training(model, "X", X, np.zeros(2000, np.int64), 10, 5).reading.encoding.is_coded
