"""Time users' own activations and a `RowCost` against built-in ones, and `compile` with and without slopes."""

import math
import statistics
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout
from functools import partial
from itertools import product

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

PAGE = DOCS / "performance.md"
WORKLOAD = WORKLOADS["SGD/784-100-10/128"]
ROUNDS, EPOCHS, QUICK_ROWS = 3, 3, 2000
FROZEN_SIZES, MADE_UP_ROWS = [6, 64, 64, 3], 100_000
ROW_COST_SHAPES = [([1, 32, 32, 2], 128), ([8, 8, 8, 2], 1024), ([20, 128, 128, 2], 32)]  # and batch sizes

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


def gaussian(a: np.ndarray, y: np.ndarray) -> float:
    return 0.5 * (a[1] + (y[0] - a[0]) ** 2 * math.exp(-a[1]))


def gaussian_slope(a: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    out[0] = (a[0] - y[0]) * math.exp(-a[1])
    out[1] = 0.5 * (1 - (a[0] - y[0]) * out[0])


def row_cost_rows(rounds: int, rows: int) -> list[list[str]]:
    own, rng, table = (
        functions.RowCost("gaussian", gaussian, gaussian_slope, targets=1),
        np.random.default_rng(SEED),
        [],
    )

    def fit(sizes: list[int], batch_size: int, cost: str | functions.RowCost, X: np.ndarray, Y: np.ndarray) -> None:
        net = Network(sizes, SEED, activation="tanh", output="identity", cost=cost)
        net.fit(X, Y, epochs=EPOCHS, batch_size=batch_size, progress=False)

    for sizes, batch_size in ROW_COST_SHAPES:
        X = rng.uniform(-1, 1, (rows, sizes[0]))
        Y = rng.normal(np.sin(3 * X[:, :1]), 0.3 + 0.2 * X[:, :1], (rows, 2))
        fits = {
            "built in": partial(fit, sizes, batch_size, "quadratic", X, Y),
            "own": partial(fit, sizes, batch_size, own, X, Y[:, 0].copy()),
        }
        for each in fits.values():
            each()  # compiles
        results = take_turns({name: partial(seconds, each) for name, each in fits.items()}, rounds)
        milliseconds = [figure(1e3 * statistics.median(each) / EPOCHS) for each in results.values()]
        ratio = median_ratio(results["own"], results["built in"])
        table.append([f"{'-'.join(map(str, sizes))}, batch {batch_size}", *milliseconds, times(ratio)])
    return table


def frozen_cells(activation: str, dtype: str, rounds: int, rows: int) -> list[str]:
    net = Network(FROZEN_SIZES, SEED, activation=activation, output="identity", dtype=dtype)
    predict, predict_with_slopes = net.compile(), net.compile(jacobian=True)

    @numba.njit
    def predict_rows(X: np.ndarray, outputs: np.ndarray) -> None:
        for row in range(len(X)):
            for column, value in enumerate(predict(X[row])):
                outputs[row, column] = value

    @numba.njit
    def differentiate_rows(X: np.ndarray, slopes: np.ndarray) -> None:
        for row in range(len(X)):
            for (output, column), value in np.ndenumerate(predict_with_slopes(X[row])[1]):
                slopes[row, output, column] = value

    X = np.random.default_rng(SEED).uniform(-1, 1, (rows, FROZEN_SIZES[0])).astype(dtype)
    expected = net.predict(X), net.jacobian(X)
    outputs, slopes = map(np.empty_like, expected)
    loops = {"outputs": partial(predict_rows, X, outputs), "slopes": partial(differentiate_rows, X, slopes)}
    for loop, result, right in zip(loops.values(), (outputs, slopes), expected, strict=True):
        loop()
        np.testing.assert_allclose(result, right, rtol=0, atol=100 * np.finfo(dtype).eps)
    results = take_turns({name: partial(seconds, loop) for name, loop in loops.items()}, rounds)
    microseconds = [figure(1e6 * statistics.median(each) / rows) for each in results.values()]
    return [*microseconds, times(median_ratio(results["slopes"], results["outputs"]))]


def frozen_rows(rounds: int, rows: int) -> list[list[str]]:
    return [
        [f"{'-'.join(map(str, FROZEN_SIZES))}, {activation}, {dtype}", *frozen_cells(activation, dtype, rounds, rows)]
        for activation, dtype in product(("tanh", "gelu"), ("float64", "float32"))
    ]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help=f"one round on {QUICK_ROWS:,} rows, to see that it runs")


def run(options: Namespace) -> list[str]:
    if options.quick and options.publish:
        raise UsageError("--publish needs the whole run, not --quick")
    rounds, rows = (1, QUICK_ROWS) if options.quick else (ROUNDS, row_count(WORKLOAD))
    made_up = QUICK_ROWS if options.quick else MADE_UP_ROWS
    cost_header = ["`fit`, ms an epoch", "Quadratic, built in", "`RowCost` of a mean and a variance", "Ratio"]
    frozen_header = ["µs a row", "`compile()`", "`compile(jacobian=True)`", "Ratio"]
    header = ["Hidden activation", "`SGD`, ms an epoch", "Ratio", "`fit`, ms an epoch", "Ratio", "Compiling, s"]
    return [
        markdown_table(header, run_isolated(activation_rows, rounds, rows)),
        f"784-100-10 in float64 on {rows:,} rows of {describe_data()}, in batches of {WORKLOAD.batch_size}, with "
        f"{CORES} threads allowed. `SGD` has a sigmoid output, and `fit` softmax and Adam. Whole calls of {EPOCHS} "
        f"epochs take turns, and each ratio is to the built-in sigmoid's time, the median of {rounds} rounds. "
        "Compiling is making the `Activation` and a first `fit` of one batch, once the other kernels are loaded.",
        markdown_table(cost_header, run_isolated(row_cost_rows, rounds, made_up, threads=1)),
        f"Tanh and Adam in float64 on {made_up:,} random rows, on one thread. Whole calls of {EPOCHS} epochs take "
        "turns, after a first that compiles and checks the slope.",
        markdown_table(frozen_header, run_isolated(frozen_rows, rounds, made_up, threads=1)),
        f"Called on each of {made_up:,} rows from a loop in `@njit` code, on one thread. The two loops take turns.",
    ]
