"""The work that every scenario repeats. It is large enough for each kernel to use 16 threads."""

import hashlib

import numpy as np

from fastnet import Network, augment

DTYPES = ("float64", "float32")
SIDE = 28


def examples(rows, density=1.0):
    """Seeded images and one-hot targets."""
    rng = np.random.default_rng(0)
    X = rng.random((rows, SIDE * SIDE))
    return X * (rng.random(X.shape) < density), np.eye(10)[rng.integers(10, size=rows)]


def digest(*arrays):
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def parameters(net):
    return digest(*net.weights, *net.biases)


def modern_network(dtype="float64"):
    return Network([SIDE * SIDE, 96, 72, 10], seed=0, activation="relu", output="softmax", dtype=dtype)


def fit(net, X, Y, **options):
    distort = augment.Distort((SIDE, SIDE))
    return net.fit(X, Y, **{"epochs": 2, "batch_size": 128, "dropout": 0.2, "augment": distort} | options)


def small_bits(activation="relu", dtype="float64"):
    """A digest of a dense fit on one thread, which needs few kernels."""
    (X, Y), net = examples(50), Network([6, 9, 10], seed=0, activation=activation, output="softmax", dtype=dtype)
    net.fit(X[:, :6], Y, epochs=2, batch_size=5)  # no CPU puts its lanes across five rows, so all use step.py
    return parameters(net)


def bits(dtype="float64"):
    """Digests of what `SGD`, `fit` and `predict` give."""
    X, Y = examples(530)
    textbook = Network([SIDE * SIDE, 30, 10], seed=0, dtype=dtype)
    textbook.SGD(examples(1100, density=0.2), 3, 10, 3.0)  # skips zeros
    full_batch = Network([SIDE * SIDE, 40, 10], seed=0, dtype=dtype)
    full_batch.SGD(examples(1100), 2, 1100, 3.0)  # summed in pieces
    small = Network([32, 64, 17, 10], seed=0, dtype=dtype)
    small.fit(X[:, :32], Y, epochs=20, batch_size=32)
    narrow = Network([32, 64, 1], seed=0, dtype=dtype)
    narrow.fit(X[:, :32], Y[:, :1], epochs=5, batch_size=300)
    modern = modern_network(dtype)
    history = fit(modern, X, Y)
    return {
        "SGD": parameters(textbook),
        "full batch": parameters(full_batch),
        "small fit": parameters(small),
        "narrow fit": parameters(narrow),
        "fit": parameters(modern),
        "loss": history.loss,
        "predict": digest(modern.predict(X)),
        "long predict": digest(modern.predict(np.tile(X, (3, 1)))),  # enough for 16 threads on the widest vectors
        "long distort": digest(augment.Distort((SIDE, SIDE))(np.tile(X, (3, 1)), np.random.default_rng(0))),
    }
