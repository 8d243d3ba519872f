"""Time an Adam step with a layer norm in each hidden layer against the plain step, in float32 on one thread.

For developers: it publishes nothing.
"""

import statistics
from argparse import Namespace
from functools import partial

import numpy as np

from bench.harness.report import figure, markdown_table, times
from bench.harness.timing import median_seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import SEED
from fastnet import Network

CASES = [((4, 64, 64, 2), 64, 5000), ((4, 256, 256, 1), 256, 250)]  # sizes, rows in a batch, steps in a call
ROUNDS = 9


def row(sizes: tuple[int, ...], batch_size: int, steps: int) -> list[str]:
    X = np.random.default_rng(SEED).standard_normal((batch_size * steps, sizes[0]), np.float32)
    Y, calls = np.sin(3 * X[:, : sizes[-1]]), {}
    for is_normed in False, True:
        net = Network(
            sizes, SEED, activation="relu", output="identity", layer_norm=is_normed, dtype=np.float32, threads=1
        )
        epoch = partial(net.fit, X, Y, epochs=1, batch_size=batch_size, progress=False)
        epoch()  # compiles
        calls[is_normed] = partial(median_seconds, epoch)
    plain, normed = take_turns(calls, ROUNDS).values()
    microseconds = (figure(1e6 * statistics.median(each) / steps) for each in (plain, normed))
    return ["-".join(map(str, sizes)), str(batch_size), *microseconds, times(median_ratio(normed, plain))]


def run(options: Namespace) -> list[str]:
    return [
        markdown_table(["Network", "Batch", "Plain, µs", "With norms, µs", "Ratio"], [row(*case) for case in CASES]),
        f"A whole `fit` of one epoch, divided by its steps. Medians of {ROUNDS} rounds, taken in turns.",
    ]
