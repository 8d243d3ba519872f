"""Ways to get a model's answers, other than a network's `predict`, each as a call to time."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numba import njit

from bench.harness.timing import median_seconds
from bench.harness.workloads import SEED
from fastnet import Network

SIZES = (8, 64, 64, 2)
SHAPE = "-".join(map(str, SIZES))
MANY_ROWS, TABLE_ROWS, TRAINING_ROWS = 1000, 10_000, 2000

Call = Callable[[], object]


def _network() -> Network:
    return Network(SIZES, SEED, activation="tanh", output="identity")


def _inputs(rows: int) -> np.ndarray:
    return np.random.default_rng(SEED).standard_normal((rows, SIZES[0]))


def _compiled(jacobian: bool) -> Call:
    """The rows go one at a time through a compiled loop, as in a simulation."""
    answer = _network().compile(jacobian=jacobian)

    @njit
    def answer_each(X: np.ndarray) -> object:
        for x in X[:-1]:
            answer(x)
        return answer(X[-1])

    return partial(answer_each, _inputs(MANY_ROWS))


def _jacobian(rows: int) -> Call:
    return partial(_network().jacobian, _inputs(rows))


@cache
def _fitted_table() -> tuple[Callable[..., object], object]:
    """A regressor's `predict`, and a frame of eight columns of numbers and two of categories."""
    import pandas as pd

    from fastnet.table import TableRegressor

    rng, numbers = np.random.default_rng(SEED + 1), _inputs(TABLE_ROWS)
    shop, colour = rng.integers(30, size=TABLE_ROWS), rng.choice(["red", "green", "blue"], TABLE_ROWS)
    X = pd.DataFrame(numbers).add_prefix("x").assign(shop=[f"shop {chr(65 + each)}" for each in shop], colour=colour)
    y = np.sin(numbers).sum(axis=1) + np.cos(shop) + (colour == "red") + rng.normal(0, 0.1, TABLE_ROWS)
    return TableRegressor(random_state=SEED).fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS]).predict, X


def _table(rows: int) -> Call:
    predict, X = _fitted_table()
    return partial(predict, X[:rows])


ANSWERS: dict[str, Callable[[], Call]] = {
    f"compile/{SHAPE}/{MANY_ROWS}": partial(_compiled, False),
    f"compile/{SHAPE}/{MANY_ROWS}/jacobian": partial(_compiled, True),
    **{f"jacobian/{SHAPE}/{rows}": partial(_jacobian, rows) for rows in (1, MANY_ROWS)},
    **{f"table/{rows}": partial(_table, rows) for rows in (1, TABLE_ROWS)},
}


@cache
def _warmed_up(name: str) -> Call:
    call = ANSWERS[name]()
    call()
    return call


def answer_seconds(name: str) -> float:
    """Return the median seconds of that one of `ANSWERS`, made in this process."""
    return median_seconds(_warmed_up(name))
