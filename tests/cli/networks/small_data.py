"""A small data set, and what the tests of the commands for networks do with it."""

import numpy as np

from fastnet import Network

SMALL = "train --data data.npz --epochs 3 --seed 1"

_rng = np.random.default_rng(0)
PIXELS, LABELS = _rng.integers(0, 256, (120, 4, 4), np.uint8), _rng.choice(3, 120, p=[0.5, 0.3, 0.2])
X = PIXELS.reshape(120, 16) / 255
IMAGES = X.reshape(120, 4, 4)
TRAIN, TEST = (X[:90], LABELS[:90]), (X[90:], LABELS[90:])
TABLE = _rng.integers(40, 200, (120, 4))
RAW = _rng.integers(0, 256, (120, 8, 8), np.uint8)  # the smallest that are taken for images
UNIT = RAW.reshape(120, 64) / 255


def write_data(x=IMAGES, y=LABELS, **changes):
    arrays = {"x_train": x[:90], "y_train": y[:90], "x_test": x[90:], "y_test": y[90:], **changes}
    np.savez("data.npz", **{key: array for key, array in arrays.items() if array is not None})


def assert_saved(expected, tolerance=0):
    saved = Network.load("net.npz")
    assert repr(saved) == repr(expected)
    for got, wanted in zip(saved.weights + saved.biases, expected.weights + expected.biases, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)


def trained_by_sgd(x=X):
    net = Network([x.shape[1], 15, 3], 1)
    net.SGD((x[:90], np.eye(3)[TRAIN[1]]), 3, 10, 3.0)
    return net


def epoch_lines(text):
    return [line for line in text.splitlines() if line.startswith("Epoch")]
