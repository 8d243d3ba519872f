"""Time `fit` with default settings beside scikit-learn's MLP, and compare their scores."""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
from sklearn import datasets, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler, scale

import fastnet.sklearn
from bench.data import Pair, describe_data, mnist_at_hand
from bench.isolation import CORES, THREAD_COUNTS, run_isolated
from bench.machine import describe_machine
from bench.report import DOCS, figure, markdown_table, publish, verdict
from bench.timing import seconds

LIBRARIES = {"fastnet": fastnet.sklearn, "scikit-learn": neural_network}
BUNDLED = {
    "digits": datasets.load_digits,
    "breast cancer": datasets.load_breast_cancer,
    "diabetes": datasets.load_diabetes,
}
SEEDS = 5
ROUNDS = 3  # in which the libraries take turns, so that a noisy moment cannot decide a ratio
MNIST_EPOCHS = 10  # scikit-learn would take minutes to stop by itself at every thread count
TARGET = 4


class Result(NamedTuple):
    """Medians over the seeds."""

    seconds: float
    epochs: float
    score: float


def split_of(name: str) -> tuple[Pair, Pair]:
    if name == "MNIST":
        (X, Y), test_data = mnist_at_hand()
        return (X, Y.argmax(axis=1)), test_data
    X, y = BUNDLED[name](return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, scale(y) if name == "diabetes" else y, random_state=0)
    scaler = StandardScaler().fit(X)
    return (scaler.transform(X), y), (scaler.transform(X_test), y_test)


def measure(library: str, name: str) -> Result:
    warnings.simplefilter("ignore", ConvergenceWarning)
    kind = LIBRARIES[library].MLPRegressor if name == "diabetes" else LIBRARIES[library].MLPClassifier
    seeds, settings = (1, {"max_iter": MNIST_EPOCHS}) if name == "MNIST" else (SEEDS, {})
    train_data, test_data = split_of(name)
    kind(max_iter=1 if name == "MNIST" else 100).fit(*train_data)  # compiles, and starts the threads

    def run(seed: int) -> Result:
        model = kind(random_state=seed, **settings)
        return Result(seconds(lambda: model.fit(*train_data)), model.n_iter_, model.score(*test_data))

    return Result(*np.median([run(seed) for seed in range(seeds)], axis=0))


def measure_all(library: str) -> list[Result]:
    return [measure(library, name) for name in (*BUNDLED, "MNIST")]


def row(name: str, ours: Result, theirs: Result) -> list[str]:
    speedup = theirs.seconds / ours.seconds
    return [
        name,
        f"{figure(ours.seconds * 1e3)} / {figure(theirs.seconds * 1e3)}",
        f"{ours.epochs:.0f} / {theirs.epochs:.0f}",
        f"{ours.score:.3f} / {theirs.score:.3f}",
        f"{speedup:.2f}×, {verdict(speedup >= TARGET)}",
    ]


def main() -> None:
    argparse.ArgumentParser("python -m bench.estimators", description=__doc__).parse_args()
    entrants = [("fastnet", CORES), *(("scikit-learn", threads) for threads in THREAD_COUNTS)]
    rounds = [[run_isolated(measure_all, name, threads=threads) for name, threads in entrants] for _ in range(ROUNDS)]
    ours, *by_threads = ([Result(*result) for result in results] for results in np.median(rounds, axis=0))
    theirs = [min(results) for results in zip(*by_threads, strict=True)]
    publish(
        "estimators",
        "Each pair is fastnet / scikit-learn, and scikit-learn has its fastest thread count. Times are medians of "
        f"{ROUNDS} rounds, taken in turns.",
        markdown_table(
            ["Data", "`fit`, ms", "Epochs", "Test score", f"Speed-up (target {TARGET}×)"],
            map(row, (*BUNDLED, "MNIST"), ours, theirs),
        ),
        f"The first three are standardised, with a quarter held out, and are medians over {SEEDS} seeds. Scores are "
        f"accuracy, or R² for diabetes. The last is one seed on {describe_data()}, with `max_iter={MNIST_EPOCHS}` "
        "for both.",
        describe_machine(),
        page=DOCS / "sklearn.md",
    )


if __name__ == "__main__":
    main()
