"""Time a grid search on two workers of each kind against one, beside scikit-learn's MLP."""

import argparse
import statistics
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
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
WARM_UP, SHORT, LONG = (400, 1), (3_000, 20), (60_000, 10)  # the most rows, and the epochs
REPEATS = {"fastnet": 3, "scikit-learn": 1}  # the shorter times are the noisier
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


def search(library: str, rows: int, epochs: int, repeats: int) -> Result:
    X, Y = (array[:rows] for array in mnist_at_hand()[0])
    labels = Y.argmax(axis=1)
    model = LIBRARIES[library].MLPClassifier((HIDDEN,), max_iter=epochs, n_iter_no_change=epochs, random_state=0)
    searcher = GridSearchCV(model, GRID, cv=FOLDS, refit=False, error_score="raise")
    times = [seconds(lambda: searcher.fit(X, labels)) for _ in range(repeats)]
    return Result(statistics.median(times), searcher.cv_results_["mean_test_score"].tolist())


def measure(backend: str, rows: int, epochs: int) -> list[Result]:
    """Return each library's result on the same workers. With one thread each, none leaves another spinning."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    with two_workers(backend):
        for library in LIBRARIES:
            search(library, *WARM_UP, 1)  # starts the workers, and loads the code in each
        return [search(library, rows, epochs, REPEATS[library]) for library in LIBRARIES]


def report(rows: int, epochs: int) -> Iterator[str]:
    backends = [backend for backend in BACKENDS if backend != "dask" or find_spec("distributed")]
    ours, theirs = zip(*(run_isolated(measure, backend, rows, epochs, threads=1) for backend in backends), strict=True)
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
    publish(
        "search",
        f"{len(ParameterGrid(GRID)) * FOLDS} fits of 784-{HIDDEN}-10, in {FOLDS} folds of {describe_data()}. "
        "Each worker has one thread, and is started before the clock.",
        *report(*LONG),
        *report(*SHORT),
        describe_machine(),
        page=DOCS / "scaling.md",
    )


if __name__ == "__main__":
    main()
