"""Simple classifiers to measure a network against.

Each takes `train_data = (X, Y)` with one-hot Y and `test_data = (X_test, labels)`, as
`mnist.load_matrix_data` returns them. It fits on all of the first, and returns how many rows of the second
it gets right. The MNIST scores quoted here come from fitting on the first 50,000 training rows.
"""

import numpy as np

from fastnet._extras import require

__all__ = ["average_darkness", "random_guess", "svm"]

_Pair = tuple[np.ndarray, np.ndarray]


def random_guess(train_data: _Pair, test_data: _Pair, seed: int | None = None) -> int:
    """Score a uniform guess among the classes: about 1,000 of MNIST's 10,000."""
    _, Y, _, labels = _checked(train_data, test_data)
    guesses = np.random.default_rng(seed).integers(Y.shape[1], size=len(labels))
    return int(np.count_nonzero(guesses == labels))


def average_darkness(train_data: _Pair, test_data: _Pair) -> int:
    """Score the class whose mean sum of pixels is nearest to the image's own: 2,225 of MNIST's 10,000."""
    X, Y, X_test, labels = _checked(train_data, test_data)
    darkness = X.sum(axis=1, dtype=np.float64)
    classes = np.flatnonzero(Y.any(axis=0))  # a class with no training row has no mean
    class_means = np.array([darkness[Y[:, label] == 1].mean() for label in classes])
    distances = np.abs(X_test.sum(axis=1, dtype=np.float64)[:, None] - class_means)  # (rows, classes)
    return int(np.count_nonzero(classes[distances.argmin(axis=1)] == labels))


def svm(train_data: _Pair, test_data: _Pair) -> int:
    """Score scikit-learn's default `SVC`: 9,785 of MNIST's 10,000, in minutes. Needs scikit-learn."""
    X, Y, X_test, labels = _checked(train_data, test_data)
    model = require("sklearn.svm", "scikit-learn").SVC().fit(X, Y.argmax(axis=1))
    return int(np.count_nonzero(model.predict(X_test) == labels))


def _checked(train_data: _Pair, test_data: _Pair) -> tuple[np.ndarray, ...]:
    """Return X, Y, X_test and labels as arrays, refusing what would give a meaningless score."""
    if len(train_data) != 2 or len(test_data) != 2:
        raise ValueError(
            "train_data and test_data must be the pairs (X, Y) and (X_test, labels), "
            f"got {len(train_data)} and {len(test_data)} items"
        )
    X, Y, X_test, labels = map(np.asarray, (*train_data, *test_data))
    if X.ndim != 2 or Y.ndim != 2 or len(X) != len(Y) or X.size == 0:
        raise ValueError(
            "train_data must have the shapes (n, inputs) and (n, classes), with at least one row, "
            f"got {X.shape} and {Y.shape}"
        )
    if X_test.shape[1:] != X.shape[1:] or labels.shape != X_test.shape[:1]:
        raise ValueError(
            f"test_data must have the shapes (n, {X.shape[1]}) and (n,), got {X_test.shape} and {labels.shape}"
        )
    for requirement, row_meets_it in (
        ("train_data's X must be finite", np.isfinite(X).all(axis=1)),
        ("train_data's Y must be one-hot", np.isin(Y, (0, 1)).all(axis=1) & (Y.sum(axis=1) == 1)),
        ("test_data's X must be finite", np.isfinite(X_test).all(axis=1)),
        (f"test_data's labels must be from 0 to {Y.shape[1] - 1}", np.isin(labels, range(Y.shape[1]))),
    ):
        if not row_meets_it.all():
            raise ValueError(f"{requirement}, but row {row_meets_it.argmin()} is not")
    return X, Y, X_test, labels
