"""Time a grid search on two workers of each kind against one, beside scikit-learn's MLP."""

import argparse
import statistics
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import product
from typing import NamedTuple

import joblib
from joblib.externals.loky import get_reusable_executor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, ParameterGrid

from bench.data import describe_data, mnist_at_hand
from bench.estimators import LIBRARIES
from bench.isolation import run_isolated
from bench.machine import describe_machine
from bench.report import DOCS, figure, markdown_table, publish, verdict
from bench.timing import seconds

GRID = {"alpha": [1e-4, 1e-2], "learning_rate_init": [1e-3, 2e-3, 5e-3, 1e-2]}
FOLDS, HIDDEN = 4, 30
WARM_UP, CASES = (400, 1), [(60_000, 10), (3_000, 20)]  # the most rows, and the epochs
ROUNDS = {"fastnet": 5, "scikit-learn": 1}  # odd; the shorter times are the noisier
BACKENDS = {"sequential": "One", "threading": "Two threads", "loky": "Two processes", "dask": "Two on Dask"}
TARGET = 1.7
DASK_SETTINGS = {  # docs/scaling.md gives the reasons
    "distributed.scheduler.bandwidth": "10 GB",
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}


class Result(NamedTuple):
    seconds: float
    scores: list[float]


@contextmanager
def two_workers(backend: str) -> Iterator[None]:
    with ExitStack() as stack:
        if backend == "dask":
            import dask
            from distributed import Client, LocalCluster

            stack.enter_context(dask.config.set(DASK_SETTINGS))
            cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
            stack.enter_context(Client(stack.enter_context(cluster)))
        with joblib.parallel_config(backend, n_jobs=2):
            yield
    if backend == "loky":
        get_reusable_executor(reuse=True).shutdown()  # or this process would wait for them to time out


def search(library: str, rows: int, epochs: int) -> Result:
    X, Y = (array[:rows] for array in mnist_at_hand()[0])
    labels = Y.argmax(axis=1)
    model = LIBRARIES[library].MLPClassifier((HIDDEN,), max_iter=epochs, n_iter_no_change=epochs, random_state=0)
    searcher = GridSearchCV(model, GRID, cv=FOLDS, refit=False, error_score="raise")
    return Result(seconds(lambda: searcher.fit(X, labels)), searcher.cv_results_["mean_test_score"].tolist())


def measure(library: str, backend: str) -> list[Result]:
    """Return the result of each of CASES, on the same workers."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    with two_workers(backend):
        search(library, *WARM_UP)  # starts the workers, and loads the code in each
        return [search(library, *case) for case in CASES]


def take_turns(library: str, backends: list[str]) -> list[list[Result]]:
    """Return the median result by case and backend. In turns, a slow spell does not fall on one backend alone."""
    by_backend: dict[str, list[list[Result]]] = {backend: [] for backend in backends}
    for _, backend in product(range(ROUNDS[library]), backends):
        results = run_isolated(measure, library, backend, threads=1)
        print(f"{library}, {backend}:", *(f"{figure(result.seconds)} s" for result in results), file=sys.stderr)
        by_backend[backend].append(results)
    return [
        [statistics.median_low(results[case] for results in rounds) for rounds in by_backend.values()]
        for case in range(len(CASES))
    ]


def report(rows: int, epochs: int, backends: list[str], ours: list[Result], theirs: list[Result]) -> Iterator[str]:
    lines = []
    for backend, mine, peer in zip(backends, ours, theirs, strict=True):
        speedup, peer_speedup = ours[0].seconds / mine.seconds, theirs[0].seconds / peer.seconds
        cells = f"{speedup:.2f}×, {verdict(speedup >= TARGET)}", f"{peer_speedup:.2f}×"
        gain, peer_gain = ("–", "–") if backend == "sequential" else cells
        lines.append([BACKENDS[backend], figure(mine.seconds), gain, figure(peer.seconds), peer_gain])
    identical = all(result.scores == ours[0].scores for result in ours)
    yield (
        f"With {epochs} epochs on up to {rows:,} rows, fastnet's scores are "
        f"{'identical' if identical else '**not identical**'} on all workers. Its best accuracy is "
        f"{max(ours[0].scores):.3f}, and scikit-learn's {max(theirs[0].scores):.3f}."
    )
    yield markdown_table(
        ["Workers", "fastnet, s", f"Speed-up (target {TARGET}×)", "scikit-learn, s", "Its speed-up"], lines
    )


def main() -> None:
    argparse.ArgumentParser("python -m bench.search", description=__doc__).parse_args()
    backends = [backend for backend in BACKENDS if backend != "dask" or find_spec("distributed")]
    by_case = zip(CASES, take_turns("fastnet", backends), take_turns("scikit-learn", backends), strict=True)
    publish(
        "search",
        f"{len(ParameterGrid(GRID)) * FOLDS} fits of 784-{HIDDEN}-10, in {FOLDS} folds of {describe_data()}. "
        "Each worker has one thread, and is started before the clock. "
        f"fastnet's times are medians of {ROUNDS['fastnet']} rounds, in which the kinds of worker take turns.",
        *(text for case, ours, theirs in by_case for text in report(*case, backends, ours, theirs)),
        describe_machine(),
        page=DOCS / "scaling.md",
    )


if __name__ == "__main__":
    main()
