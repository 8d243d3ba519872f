"""The clock: a warm-up, then the median of whole calls."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import Executor
from functools import lru_cache

from bench.harness.contenders import Contender, Entrant, Run
from bench.harness.data import drop_examples, examples_for
from bench.harness.workloads import Workload

SHORTEST_SECONDS = 0.1  # quicker calls are repeated until they add up to this
IDLE_CHECK_SECONDS, IDLE_CHECKS = 0.01, 50


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def mean_seconds(call: Callable[[], object], repeats: int) -> float:
    """For calls that are too short to time one by one."""
    started = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - started) / repeats


def median_seconds(call: Callable[[], object], calls: int = 1) -> float:
    """Return the median of at least `calls` calls."""
    times, total = [], 0.0
    while len(times) < calls or total < SHORTEST_SECONDS:
        times.append(seconds(call))
        total += times[-1]
    return statistics.median(times)


@lru_cache(maxsize=1)
def _warmed_up(contender: Contender, workload: Workload, threads: int) -> Run:
    run = contender.prepare(workload, examples_for(workload), threads)
    run(min(workload.epochs, contender.warm_up_epochs))  # compiles, and starts the threads
    return run


def run_workload(entrant: Entrant, workload: Workload) -> None:
    """Make the whole call for a clock in another process, after `warm_up`. Nothing is sent back."""
    _warmed_up(entrant.contender, workload, entrant.threads)(workload.epochs)


def drop_workload() -> None:
    """Free the memory of the last workload that this process timed."""
    _warmed_up.cache_clear()
    drop_examples()


def _wait_until_idle() -> None:
    """Thread pools spin for a while after their work, which would slow the process whose turn is next."""
    for _ in range(IDLE_CHECKS):
        used = time.process_time()
        time.sleep(IDLE_CHECK_SECONDS)
        if time.process_time() - used < IDLE_CHECK_SECONDS / 5:
            return


def epoch_seconds(contender: Contender, workload: Workload, threads: int, calls: int = 1) -> float:
    """Return the seconds per epoch of the median of at least `calls` calls, made in this process."""
    run = _warmed_up(contender, workload, threads)
    return median_seconds(lambda: run(workload.epochs), calls) / workload.epochs


def warm_up(process: Executor, entrant: Entrant, workload: Workload) -> None:
    """Get a process ready for its turns, so that no set-up comes between them."""
    process.submit(_warm_up_here, entrant, workload).result()


def _warm_up_here(entrant: Entrant, workload: Workload) -> None:
    _warmed_up(entrant.contender, workload, entrant.threads)
    _wait_until_idle()


def turn(process: Executor, entrant: Entrant, workload: Workload) -> float:
    """Return `epoch_seconds` as measured in the process."""
    return run_and_settle(process, epoch_seconds, entrant.contender, workload, entrant.threads)


def run_and_settle(process: Executor, measure: Callable[..., float], *arguments: object) -> float:
    """Return `measure(*arguments)` from the process, once that has left the cores free."""
    result = process.submit(measure, *arguments).result()
    process.submit(_wait_until_idle).result()
    return result
