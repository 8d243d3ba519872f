"""Time short calls and wide sparse inputs, where set-up and Python can outweigh the arithmetic."""

import statistics
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from bench.harness.contenders import BATCH, FASTNET, SKLEARN, Contender, Entrant
from bench.harness.data import describe_data
from bench.harness.isolation import CORES, THREAD_COUNTS
from bench.harness.options import add_rows_option, count, matching
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, note, times
from bench.harness.timing import epoch_seconds, median_seconds, run_and_settle, seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workers import Workers
from bench.harness.workloads import SEED, Workload
from fastnet import Network, optim

PAGE = DOCS / "performance.md"
ROUNDS = 3
SMALL, WIDE = (6, 64, 64, 3), (2**20, 32, 4)
STREAM, STREAM_BATCH, LONG_FIT_BATCHES = (4, 64, 64, 2), 64, 2000
NONZEROS = 50  # in a wide row
WIDE_ROWS, WIDE_BATCH = 10_000, 200  # few batches, since plain Adam passes over all the weights in each

Measure = Callable[[int], float]  # from a thread count to the seconds of one call


def sgd_seconds(contender: Contender, workload: Workload, threads: int) -> float:
    return epoch_seconds(contender, workload, threads) * workload.epochs


def small_network() -> tuple[Network, np.ndarray]:
    row = np.random.default_rng(SEED).standard_normal(SMALL[0])
    return Network(SMALL, SEED, activation="tanh", output="identity"), row


def small_predict_seconds(threads: int) -> float:
    net, x = small_network()
    net.predict(x)
    return median_seconds(lambda: net.predict(x))


def three_lines_seconds(threads: int) -> float:
    net, x = small_network()
    (W1, W2, W3), (b1, b2, b3) = net.weights, net.biases

    def predict() -> np.ndarray:
        a = np.tanh(x @ W1 + b1)
        a = np.tanh(a @ W2 + b2)
        return a @ W3 + b3

    return median_seconds(predict)


@cache
def wide_examples(rows: int) -> tuple[csr_matrix, np.ndarray]:
    rng = np.random.default_rng(SEED)
    columns = np.sort([rng.choice(WIDE[0], NONZEROS, replace=False) for _ in range(rows)])
    X = csr_matrix((rng.random(columns.size), columns.ravel(), NONZEROS * np.arange(rows + 1)), (rows, WIDE[0]))
    return X, np.arange(rows) % WIDE[-1]


@cache
def wide_classifier(module: str) -> Any:
    X, y = wide_examples(WIDE[-1])
    model = import_module(module).MLPClassifier(WIDE[1:-1], solver="sgd", random_state=SEED)
    model.partial_fit(X, y, classes=y)
    model.predict(X[:1])
    return model


def wide_predict_seconds(module: str, threads: int) -> float:
    model, row = wide_classifier(module), wide_examples(WIDE[-1])[0][:1]
    return median_seconds(lambda: model.predict(row))


def wide_fit(optimizer: optim.SGD | optim.Adam, rows: int) -> Callable[[], object]:
    net = Network(WIDE, SEED, activation="relu", output="softmax")
    return partial(net.fit, *wide_examples(rows), epochs=1, batch_size=WIDE_BATCH, optimizer=optimizer, progress=False)


@cache
def warm_up_wide_fit(optimizer: optim.SGD | optim.Adam) -> None:
    wide_fit(optimizer, WIDE_BATCH)()


def wide_fit_seconds(optimizer: optim.SGD | optim.Adam, threads: int) -> float:
    warm_up_wide_fit(optimizer)
    return seconds(wide_fit(optimizer, WIDE_ROWS))


def stream_examples(rows: int, dtype: type = np.float64) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(SEED).standard_normal((rows, STREAM[0])).astype(dtype)
    return X, np.sin(X[:, : STREAM[-1]])


def step_seconds(batches: int, threads: int) -> float:
    """Return the time for each batch, in a call of `fit` on so many."""
    net = Network(STREAM, SEED, activation="relu", output="identity", dtype=np.float32)
    X, y = stream_examples(batches * STREAM_BATCH, np.float32)
    fit = partial(net.fit, X, y, epochs=1, batch_size=STREAM_BATCH, progress=False)
    fit()
    return median_seconds(fit, calls=3) / batches


def partial_fit_seconds(module: str, estimator: str, rows: int, threads: int) -> float:
    model = getattr(import_module(module), estimator)(hidden_layer_sizes=STREAM[1:-1], random_state=SEED)
    X, y = stream_examples(rows)
    if estimator == "MLPClassifier":
        y = y.argmax(axis=1)
        model.partial_fit(X, y, classes=np.arange(STREAM[-1]))
    model.partial_fit(X, y)
    return median_seconds(lambda: model.partial_fit(X, y), calls=3)


class Rival(NamedTuple):
    label: str
    library: Contender  # whose processes it runs in
    measure: Measure


class Race(NamedTuple):
    call: str
    measure: Measure
    rival: Rival


def sgd_race(call: str, workload: Workload) -> Race:
    rival = Rival(BATCH.label, BATCH, partial(sgd_seconds, BATCH, workload))
    return Race(call, partial(sgd_seconds, FASTNET, workload), rival)


def partial_fit_race(estimator: str, rows: int) -> Race:
    ours, theirs = (
        partial(partial_fit_seconds, module, estimator, rows)
        for module in ("fastnet.sklearn", "sklearn.neural_network")
    )
    call = f"`{estimator}.partial_fit`, {'one row' if rows == 1 else f'{rows} rows'}"
    return Race(call, ours, Rival(SKLEARN.label, SKLEARN, theirs))


PLAIN_SGD = Rival("fastnet's plain SGD", FASTNET, partial(wide_fit_seconds, optim.SGD(0.1)))
RACES = {
    "SGD/one-epoch": sgd_race("`SGD`, 784-15-10, batch 10, one epoch", Workload("SGD", (784, 15, 10), 10, 1)),
    "SGD/tiny": sgd_race(
        "`SGD`, 3-5-1, batch 4, 3,000 epochs of 8 rows", Workload("SGD", (3, 5, 1), 4, 3000, density=1, rows=8)
    ),
    "predict/small": Race(
        "`predict`, 6-64-64-3, one row",
        small_predict_seconds,
        Rival("three lines of NumPy", BATCH, three_lines_seconds),
    ),
    "predict/wide": Race(
        "`MLPClassifier.predict`, 2²⁰-32-4, one sparse row",
        partial(wide_predict_seconds, "fastnet.sklearn"),
        Rival(SKLEARN.label, SKLEARN, partial(wide_predict_seconds, "sklearn.neural_network")),
    ),
    "partial_fit/regressor-1": partial_fit_race("MLPRegressor", 1),
    "partial_fit/regressor-32": partial_fit_race("MLPRegressor", 32),
    "partial_fit/classifier-1": partial_fit_race("MLPClassifier", 1),
    "partial_fit/classifier-32": partial_fit_race("MLPClassifier", 32),
    "fit/one-batch": Race(
        f"`fit`, 4-64-64-2, float32, one batch of {STREAM_BATCH}",
        partial(step_seconds, 1),
        Rival("a step of a long `fit`", FASTNET, partial(step_seconds, LONG_FIT_BATCHES)),
    ),
    "fit/lazy-adam": Race(
        "`fit`, 2²⁰-32-4, `Adam(lazy=True)`", partial(wide_fit_seconds, optim.Adam(lazy=True)), PLAIN_SGD
    ),
    "fit/adam": Race("`fit`, 2²⁰-32-4, `Adam()`", partial(wide_fit_seconds, optim.Adam()), PLAIN_SGD),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_rows_option(parser, RACES)
    parser.add_argument("--rounds", type=count, default=ROUNDS, help=f"default: {ROUNDS}")


def time_in_turns(race: Race, workers: Workers, rounds: int) -> tuple[Sequence[float], Sequence[float]]:
    """Return each round's seconds for fastnet, and for the rival on its best thread count."""
    rival = race.rival
    rival_threads = [CORES] if rival.library == FASTNET else THREAD_COUNTS
    sides = [(Entrant(FASTNET, CORES), race.measure)]
    sides += [(Entrant(rival.library, threads), rival.measure) for threads in rival_threads]
    processes = workers.only([entrant for entrant, _ in sides])
    calls = {
        (entrant, measure): partial(run_and_settle, processes[entrant], measure, entrant.threads)
        for entrant, measure in sides
    }
    ours, *by_threads = take_turns(calls, rounds).values()
    return ours, min(by_threads, key=lambda theirs: median_ratio(theirs, ours))


def row(name: str, workers: Workers, rounds: int) -> list[str]:
    note(f"Timing {name}")
    race = RACES[name]
    ours, theirs = time_in_turns(race, workers, rounds)
    speedup = median_ratio(theirs, ours)
    our_ms, their_ms = (figure(statistics.median(side) * 1e3) for side in (ours, theirs))
    ratio = f"{times(speedup)} as fast" if speedup >= 1 else f"{times(1 / speedup)} as long"
    return [race.call, our_ms, race.rival.label, their_ms, ratio]


def run(options: Namespace) -> list[str]:
    names = matching(options.rows, RACES)
    if options.publish and len(names) < len(RACES):
        raise UsageError("--publish needs every row")
    with Workers() as workers:
        rows = [row(name, workers, options.rounds) for name in names]
    return [
        markdown_table(["Call", "ms", "Against", "Its ms", "Ratio"], rows),
        f"All are float64 unless marked. 784-15-10 runs on {describe_data()}, and 6-64-64-3 has tanh layers and a "
        "linear output. `partial_fit` and 4-64-64-2 have four inputs, two ReLU layers of 64 and Adam, and go on from "
        f"an earlier call. The long `fit` has {LONG_FIT_BATCHES:,} batches. "
        f"A row of 2²⁰ columns has {NONZEROS} nonzeros, placed at random. Its `fit` is a whole call on a network that "
        f"has just been built: one epoch of {WIDE_ROWS:,} such rows in batches of {WIDE_BATCH}, which includes "
        "copying the weights and the optimizer's state.",
    ]
