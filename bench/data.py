"""The rows that a workload runs on. Nothing here downloads."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from bench.workloads import SEED, Workload
from fastnet import mnist

Pair = tuple[np.ndarray, np.ndarray]


class Examples(NamedTuple):
    X: np.ndarray  # (rows, inputs)
    Y: np.ndarray  # one-hot, (rows, outputs)
    labels: np.ndarray  # (rows,)


@cache
def full_mnist_at_hand() -> bool:
    try:
        mnist.load_test_data(mnist._default_folder())  # a named folder is never downloaded into
        mnist.load_train_data(mnist._default_folder())
    except FileNotFoundError:
        return False
    return True


@cache
def mnist_at_hand() -> tuple[Pair, Pair]:
    """Return `(train_data, test_data)` of full MNIST if this machine has it, else of the sample."""
    try:
        return mnist.load_matrix_data(mnist._default_folder())
    except FileNotFoundError:
        return mnist.load_sample()


def describe_data() -> str:
    """Say which of the two `mnist_at_hand` gives."""
    (X, _), _ = mnist_at_hand()
    return f"{'full MNIST' if full_mnist_at_hand() else 'the MNIST sample'} ({len(X):,} rows)"


def row_count(workload: Workload) -> int:
    return min(workload.rows, len(mnist_at_hand()[0][0])) if workload.density is None else workload.rows


def examples_for(workload: Workload) -> Examples:
    """Return the workload's rows in its number type. The arrays may be shared, so do not change them."""
    if workload.density is None:
        X, Y = (array[: workload.rows] for array in mnist_at_hand()[0])
    else:
        X, Y = _normal_rows(workload.rows, workload.sizes[0], workload.sizes[-1], workload.density)
    return Examples(X.astype(workload.dtype, copy=False), Y.astype(workload.dtype, copy=False), Y.argmax(axis=1))


@lru_cache(maxsize=4)
def _normal_rows(rows: int, inputs: int, classes: int, density: float) -> Pair:
    """Draw normal inputs with zeros scattered evenly, and label them by a random linear rule."""
    rng = np.random.default_rng(SEED)
    X = rng.standard_normal((rows, inputs))
    X[rng.random(X.shape, np.float32) >= density] = 0
    # Not a BLAS product, whose threads would still be spinning when the clock starts.
    scores = np.einsum("ri,ci->rc", X, rng.standard_normal((classes, inputs)))
    return X, np.eye(classes)[scores.argmax(axis=1)]
