"""The loops that `python -m bench trainer` times."""

import numpy as np
import pytest

from bench.experiments.trainer import LOOPS
from fastnet import Network, optim


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] if "@njit" in name else []) for name in LOOPS]
)
def test_each_loop_does_the_work_of_fit(name):
    X = np.random.default_rng(0).normal(size=(8, 3))
    Y = np.sin(X[:, :2])
    fitted, looped = (Network([3, 5, 2], 0, activation="relu", output="identity") for _ in range(2))
    fitted.fit(X, Y, epochs=6, batch_size=8, optimizer=optim.SGD(0.1), progress=False)
    LOOPS[name](looped.trainer(optim.SGD(0.1)), np.stack([X, X]), np.stack([Y, Y]), 3)
    np.testing.assert_allclose(looped.predict(X), fitted.predict(X))
