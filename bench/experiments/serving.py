"""Time `predict` beside ONNX Runtime on the exported network, from one row to 20,000, on one thread."""

import statistics
from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np

from bench.harness.data import describe_data, examples_for
from bench.harness.isolation import run_isolated
from bench.harness.pages import DOCS
from bench.harness.report import figure, markdown_table, times
from bench.harness.timing import seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import SEED, Workload
from fastnet import Network

PAGE = DOCS / "performance.md"
SMALL, LARGE = (8, 64, 64, 1), (784, 256, 128, 10)
CASES = (SMALL, 1.0), (LARGE, 1.0), (LARGE, None)  # with the density of normal inputs, or None for MNIST
ROWS = 1, 32, 1_000, 20_000
ROUND_SECONDS, CASE_SECONDS, FEWEST_ROUNDS = 0.003, 0.3, 9  # for each contender


def _each_of(repeats: int, call: Callable[[], object]) -> float:
    def repeat() -> None:
        for _ in range(repeats):
            call()

    return seconds(repeat) / repeats


def _race(network: Network, X: np.ndarray) -> list[str]:
    from bench.adapters.onnxruntime import idioms  # the page's tests run without ONNX Runtime

    calls = {"fastnet": partial(network.predict, X), **idioms(network, X, threads=1)}
    for call in calls.values():
        np.testing.assert_allclose(call(), network.predict(X), rtol=0, atol=1e-4)
    once = seconds(calls["run"])
    repeats = max(1, int(ROUND_SECONDS / once))
    rounds = max(FEWEST_ROUNDS, int(CASE_SECONDS / (repeats * once)))
    turns = take_turns({name: partial(_each_of, repeats, call) for name, call in calls.items()}, rounds)
    ours = turns.pop("fastnet")
    ratio = min(median_ratio(theirs, ours) for theirs in turns.values())
    return [*(figure(1e6 * statistics.median(each)) for each in (ours, *turns.values())), times(ratio)]


def _results() -> list[list[str]]:
    results = []
    for sizes, density in CASES:
        workload = Workload("predict", sizes, max(ROWS), 1, "float32", density, max(ROWS))
        output = "softmax" if sizes[-1] > 1 else "identity"
        network = Network(sizes, SEED, activation="relu", output=output, dtype=np.float32, threads=1)
        X, name = examples_for(workload).X, f"{workload.shape}, {'normal' if density else 'pixels'}"
        results += [[name, f"{len(X[:rows]):,}", *_race(network, X[:rows])] for rows in ROWS]
    return results


def run(options: Namespace) -> list[str]:
    header = ["Network, inputs", "Rows", "fastnet", "ONNX Runtime, `run`", "ONNX Runtime, bound", "Speed"]
    return [
        markdown_table(header, run_isolated(_results, threads=1)),
        f"Microseconds a call, as medians of rounds taken in turns. The pixels are those of {describe_data()}. "
        "Speed is fastnet's over that of ONNX Runtime's quicker way, as the median of the rounds' ratios.",
    ]
