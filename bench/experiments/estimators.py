"""Time `fit` with default settings, and with L-BFGS, beside scikit-learn's MLP, and compare their scores."""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler, scale

import fastnet.sklearn
from bench.harness.data import Pair
from bench.harness.isolation import CORES, THREAD_COUNTS, run_isolated
from bench.harness.pages import DOCS
from bench.harness.report import figure, markdown_table, times
from bench.harness.timing import seconds
from bench.harness.turns import median_ratio, take_turns

PAGE = DOCS / "performance.md"
LIBRARIES = {"fastnet": fastnet.sklearn, "scikit-learn": neural_network}
BUNDLED = {
    "digits": datasets.load_digits,
    "breast cancer": datasets.load_breast_cancer,
    "diabetes": datasets.load_diabetes,
}
SEEDS = 3
ROUNDS = 3  # in which the libraries take turns, so that a noisy moment cannot decide a ratio
CASES = [(name, solver) for solver in ("adam", "lbfgs") for name in BUNDLED]


class Result(NamedTuple):
    """Medians over the seeds."""

    seconds: float
    epochs: float
    score: float


def split_of(name: str) -> tuple[Pair, Pair]:
    X, y = BUNDLED[name](return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, scale(y) if name == "diabetes" else y, random_state=0)
    scaler = StandardScaler().fit(X)
    return (scaler.transform(X), y), (scaler.transform(X_test), y_test)


def measure(library: str, name: str, solver: str) -> Result:
    warnings.simplefilter("ignore", ConvergenceWarning)
    kind = LIBRARIES[library].MLPRegressor if name == "diabetes" else LIBRARIES[library].MLPClassifier
    train_data, test_data = split_of(name)
    kind(solver=solver, max_iter=100).fit(*train_data)  # compiles, and starts the threads

    def fit(seed: int) -> Result:
        model = kind(solver=solver, random_state=seed)
        return Result(seconds(lambda: model.fit(*train_data)), model.n_iter_, model.score(*test_data))

    return Result(*np.median([fit(seed) for seed in range(SEEDS)], axis=0))


def measure_all(library: str) -> list[Result]:
    return [measure(library, *case) for case in CASES]


def row(name: str, solver: str, ours: Sequence[Result], by_threads: Sequence[Sequence[Result]]) -> list[str]:
    """Each sequence of results has one for each round."""

    def speedup_over(theirs: Sequence[Result]) -> float:
        return median_ratio([result.seconds for result in theirs], [result.seconds for result in ours])

    theirs = min(by_threads, key=speedup_over)
    label = f"{name}, L-BFGS" if solver == "lbfgs" else name
    mine, peer = (Result(*np.median(results, axis=0)) for results in (ours, theirs))
    return [
        label,
        f"{figure(mine.seconds * 1e3)} / {figure(peer.seconds * 1e3)}",
        f"{mine.epochs:.0f} / {peer.epochs:.0f}",
        f"{mine.score:.3f} / {peer.score:.3f}",
        times(speedup_over(theirs)),
    ]


def run(options: Namespace) -> list[str]:
    entrants = [("fastnet", CORES), *(("scikit-learn", threads) for threads in THREAD_COUNTS)]
    calls = {(name, threads): partial(run_isolated, measure_all, name, threads=threads) for name, threads in entrants}
    by_entrant = [zip(*rounds, strict=True) for rounds in take_turns(calls, ROUNDS).values()]
    rows = [row(*case, ours, theirs) for case, ours, *theirs in zip(CASES, *by_entrant, strict=True)]
    return [
        markdown_table(["Data", "`fit`, ms", "Epochs", "Test score", "Speed-up"], rows),
        f"The data sets are standardised, with a quarter held out, and are medians over {SEEDS} seeds. Scores "
        'are accuracy, or R² for diabetes. The L-BFGS rows set `solver="lbfgs"`, and their epochs are its iterations.',
    ]
