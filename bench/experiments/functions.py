"""Time users' own activations against the built-in sigmoid, what they add to compiling, and `compile()`."""

import math
import statistics
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

import numba
import numpy as np

from bench.harness.data import describe_data, examples_for, row_count
from bench.harness.isolation import CORES, run_isolated
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, times
from bench.harness.timing import seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import SEED, WORKLOADS
from fastnet import Network, functions

PAGE = DOCS / "functions.md"
WORKLOAD = WORKLOADS["SGD/784-100-10/128"]
ROUNDS, EPOCHS, QUICK_ROWS = 3, 3, 2000
FROZEN_SIZES, FROZEN_ROWS = [6, 64, 64, 3], 100_000

BUILT_IN = "sigmoid, built in"
ROOT_2, ROOT_2_PI, ROOT_2_OVER_PI, CUBIC = math.sqrt(2), math.sqrt(2 * math.pi), math.sqrt(2 / math.pi), 0.044715


def sigmoid(z: float) -> float:
    return 1 / (1 + math.exp(-z))


def sigmoid_slope(z: float) -> float:
    a = sigmoid(z)
    return a * (1 - a)


def gelu_tanh(z: float) -> float:
    return math.tanh(ROOT_2_OVER_PI * (z + CUBIC * z * z * z))


def gelu_slope(z: float) -> float:
    t = gelu_tanh(z)
    return 0.5 * (1 + t + z * (1 - t * t) * ROOT_2_OVER_PI * (1 + 3 * CUBIC * z * z))


def normal_cdf(z: float) -> float:
    return 0.5 * (1 + math.erf(z / ROOT_2))


USERS = {
    "sigmoid": (sigmoid, sigmoid_slope),
    "GELU by `tanh`": (lambda z: 0.5 * z * (1 + gelu_tanh(z)), gelu_slope),
    "ELU": (lambda z: z if z > 0 else math.expm1(z), lambda z: 1.0 if z > 0 else math.exp(z)),
    "GELU by `erf`": (lambda z: z * normal_cdf(z), lambda z: normal_cdf(z) + z * math.exp(-z * z / 2) / ROOT_2_PI),
}


def train(task: str, activation: str | functions.Activation, X: np.ndarray, Y: np.ndarray) -> None:
    output = "sigmoid" if task == "SGD" else "softmax"
    net = Network(WORKLOAD.sizes, SEED, activation=activation, output=output, init="glorot")
    if task == "SGD":
        with redirect_stdout(None):
            net.SGD((X, Y), EPOCHS, WORKLOAD.batch_size, 0.3)
    else:
        net.fit(X, Y, epochs=EPOCHS, batch_size=WORKLOAD.batch_size, progress=False)


def activation_rows(rounds: int, rows: int) -> list[list[str]]:
    X, Y, _ = (array[:rows] for array in examples_for(WORKLOAD))
    activations: dict[str, str | functions.Activation] = {BUILT_IN: "sigmoid"}

    def first_use(name: str) -> None:
        activations[name] = functions.Activation(name, *USERS[name])
        train("fit", activations[name], X[: WORKLOAD.batch_size], Y[: WORKLOAD.batch_size])

    train("fit", "sigmoid", X[: WORKLOAD.batch_size], Y[: WORKLOAD.batch_size])
    compiling = {name: figure(seconds(partial(first_use, name))) for name in USERS}
    table = {name: [name] for name in activations}
    for task in ("SGD", "fit"):
        calls = {name: partial(seconds, partial(train, task, each, X, Y)) for name, each in activations.items()}
        for each in activations.values():
            train(task, each, X[:QUICK_ROWS], Y[:QUICK_ROWS])  # loads the remaining kernels
        results = take_turns(calls, rounds)
        for name, result in results.items():
            ratio = None if name == BUILT_IN else median_ratio(result, results[BUILT_IN])
            table[name] += [figure(1e3 * statistics.median(result) / EPOCHS), times(ratio)]
    return [[*cells, compiling.get(name, "–")] for name, cells in table.items()]


def frozen_microseconds(activation: str, dtype: str, rounds: int) -> float:
    net = Network(FROZEN_SIZES, SEED, activation=activation, output="identity", dtype=dtype)
    predict: Callable[[np.ndarray], np.ndarray] = net.compile()

    @numba.njit
    def predict_rows(X: np.ndarray, outputs: np.ndarray) -> None:
        for row in range(len(X)):
            for column, value in enumerate(predict(X[row])):
                outputs[row, column] = value

    X = np.random.default_rng(SEED).uniform(-1, 1, (FROZEN_ROWS, FROZEN_SIZES[0])).astype(dtype)
    outputs = np.empty((FROZEN_ROWS, FROZEN_SIZES[-1]), dtype)
    predict_rows(X, outputs)
    np.testing.assert_allclose(outputs, net.predict(X), rtol=0, atol=100 * np.finfo(dtype).eps)
    return 1e6 * statistics.median(seconds(lambda: predict_rows(X, outputs)) for _ in range(rounds)) / FROZEN_ROWS


def frozen_rows(rounds: int) -> list[list[str]]:
    rows = []
    for activation in ("tanh", "gelu"):
        microseconds = [frozen_microseconds(activation, dtype, rounds) for dtype in ("float64", "float32")]
        rows.append([f"{'-'.join(map(str, FROZEN_SIZES))}, {activation}", *map(figure, microseconds)])
    return rows


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help=f"one round on {QUICK_ROWS:,} rows, to see that it runs")


def run(options: Namespace) -> list[str]:
    if options.quick and options.publish:
        raise UsageError("--publish needs the whole run, not --quick")
    rounds, rows = (1, QUICK_ROWS) if options.quick else (ROUNDS, row_count(WORKLOAD))
    header = ["Hidden activation", "`SGD`, ms an epoch", "Ratio", "`fit`, ms an epoch", "Ratio", "Compiling, s"]
    return [
        markdown_table(header, run_isolated(activation_rows, rounds, rows)),
        f"784-100-10 in float64 on {rows:,} rows of {describe_data()}, in batches of {WORKLOAD.batch_size}, with "
        f"{CORES} threads allowed. `SGD` has a sigmoid output, and `fit` softmax and Adam. Whole calls of {EPOCHS} "
        f"epochs take turns, and each ratio is to the built-in sigmoid's time, the median of {rounds} rounds. "
        "Compiling is making the `Activation` and a first `fit` of one batch, once the other kernels are loaded.",
        markdown_table(["`compile()`, µs a row", "float64", "float32"], run_isolated(frozen_rows, rounds, threads=1)),
        f"Called on each of {FROZEN_ROWS:,} rows from a loop in `@njit` code, on one thread.",
    ]
