"""Time a trainer's steps, from Python and from @njit, against the same step inside a long `fit`."""

import statistics
from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numba
import numpy as np

from bench.harness.pages import DOCS
from bench.harness.report import figure, markdown_table, times
from bench.harness.timing import median_seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import SEED
from fastnet import Network, Trainer, optim

PAGE = DOCS / "loops.md"
CASES = [((4, 64, 64, 2), 64, 100), ((17, 256, 256, 1), 256, 4)]  # sizes, rows in a batch, epochs in a call
BATCHES, ROUNDS = 100, 7


def steps(trainer: Trainer, X: np.ndarray, Y: np.ndarray, epochs: int) -> None:
    for _ in range(epochs):
        for batch in range(len(X)):
            trainer.step(X[batch], Y[batch])


def three_calls(trainer: Trainer, X: np.ndarray, Y: np.ndarray, epochs: int) -> None:
    share = np.float32(1 / X.shape[1])
    for _ in range(epochs):
        for batch in range(len(X)):
            trainer.backward(share * (trainer.forward(X[batch]) - Y[batch]))
            trainer.update()


LOOPS = {
    "`step`": steps,
    "Three calls": three_calls,
    "`step` in `@njit`": numba.njit(steps),
    "Three calls in `@njit`": numba.njit(three_calls),
}


def calls(sizes: tuple[int, ...], batch_size: int, epochs: int, threads: int | None) -> list[Callable[[], object]]:
    """Return `fit` and then each of the loops, ready to train a network of its own on the same rows."""
    X = np.random.default_rng(SEED).standard_normal((BATCHES, batch_size, sizes[0]), np.float32)
    Y = np.sin(3 * X[..., : sizes[-1]])
    network = partial(Network, sizes, SEED, activation="relu", output="identity", dtype=np.float32, threads=threads)
    rows = X.reshape(-1, sizes[0]), Y.reshape(-1, sizes[-1])
    fit = partial(network().fit, *rows, epochs=epochs, batch_size=batch_size, optimizer=optim.Adam(), progress=False)
    return [fit, *(partial(loop, network().trainer(optim.Adam()), X, Y, epochs) for loop in LOOPS.values())]


def row(sizes: tuple[int, ...], batch_size: int, epochs: int, threads: int | None) -> list[str]:
    ready = calls(sizes, batch_size, epochs, threads)
    for call in ready:
        call()  # compiles
    fit, *loops = take_turns({call: partial(median_seconds, call) for call in ready}, ROUNDS).values()
    return [
        "-".join(map(str, sizes)),
        str(batch_size),
        str(threads or "default"),
        figure(1e6 * statistics.median(fit) / (epochs * BATCHES)),
        *(times(median_ratio(loop, fit)) for loop in loops),
    ]


def run(options: Namespace) -> list[str]:
    return [
        markdown_table(
            ["Network", "Batch", "Threads", "In `fit`, µs", *LOOPS],
            [row(*case, threads) for case in CASES for threads in (1, None)],
        ),
        "The time of an Adam step in float32, over that of the same step inside a long `fit`, so less is faster. "
        "The three calls are `forward`, `backward` and `update`, timed with the slopes of a squared error. "
        f"Medians of {ROUNDS} rounds, taken in turns.",
    ]
