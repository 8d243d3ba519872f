"""The clock: a warm-up, then the median of whole calls."""

import statistics
import time
from collections.abc import Callable, Iterable
from functools import lru_cache

from bench.contenders import Contender, Run
from bench.data import examples_for
from bench.isolation import fresh_process
from bench.workloads import Workload

SHORTEST_SECONDS = 0.1  # quicker calls are repeated until they add up to this


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


@lru_cache(maxsize=1)
def prepared(contender: Contender, workload: Workload, threads: int) -> Run:
    return contender.prepare(workload, examples_for(workload), threads)


def run_epochs(contender: Contender, workload: Workload, threads: int, epochs: int) -> None:
    """Run for a clock in another process: the set-up is kept between calls, and nothing is sent back."""
    prepared(contender, workload, threads)(epochs)


def epoch_seconds(contender: Contender, workload: Workload, threads: int, calls: int = 1) -> float:
    """Return the seconds per epoch of the median of at least `calls` calls, made in this process."""
    run = prepared(contender, workload, threads)
    run(1)  # compiles, and starts the threads
    times: list[float] = []
    while len(times) < calls or sum(times) < SHORTEST_SECONDS:
        times.append(seconds(lambda: run(workload.epochs)))
    return statistics.median(times) / workload.epochs


def measure(contender: Contender, workloads: Iterable[Workload], threads: int, calls: int = 1) -> list[float]:
    """Return `epoch_seconds` of each workload, measured in one fresh process."""
    with fresh_process(threads) as process:
        return [process.submit(epoch_seconds, contender, w, threads, calls).result() for w in workloads]
