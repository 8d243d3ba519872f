"""Time training when the threads do not get their cores, and how long Ctrl-C takes. For Linux."""

import argparse
import io
import os
import signal
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numba
import numpy as np

from bench.isolation import CORES, fresh_process
from bench.machine import describe_machine
from bench.report import DOCS, figure, markdown_table, publish, verdict
from bench.timing import seconds
from fastnet import Network, mnist
from fastnet._engine import machine

PAGE = DOCS / "promises.md"
REPEATS = 3
RATIO_LIMIT = 2  # the target, against one thread under the same conditions
QUOTA_PERIOD, QUOTA_CORES = 0.1, 0.5


@cache
def sample() -> tuple[np.ndarray, np.ndarray]:
    return mnist.load_sample()[0]


@contextmanager
def pinned(pid: int) -> Iterator[None]:
    """Move every thread of a process to one core, for good."""
    core = min(os.sched_getaffinity(0))
    for thread in os.listdir(f"/proc/{pid}/task"):
        os.sched_setaffinity(int(thread), {core})
    yield


@contextmanager
def neighbours(count: int, pid: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            neighbour = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(neighbour.kill)
        yield


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def throttled(pid: int) -> Iterator[None]:
    """Imitate a quota: once the process has used its CPU time, stop it until the next period."""
    done = threading.Event()

    def throttle() -> None:
        budget = cpu_seconds(pid)
        while not done.is_set():
            budget = min(budget, cpu_seconds(pid)) + QUOTA_CORES * QUOTA_PERIOD
            period_end = time.monotonic() + QUOTA_PERIOD
            while cpu_seconds(pid) < budget and time.monotonic() < period_end:
                time.sleep(0.005)
            os.kill(pid, signal.SIGSTOP)
            time.sleep(max(0, period_end - time.monotonic()))
            os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def sgd(sizes: tuple[int, ...], batch_size: int, rows: int, epochs: int, threads: int | None) -> float:
    (X, Y), net = sample(), Network(sizes, seed=0, threads=threads)
    with redirect_stdout(io.StringIO()):
        return seconds(partial(net.SGD, (X[:rows], Y[:rows]), epochs, batch_size, 1.0))


def fit_as_twins(threads: int | None) -> float:
    X = np.random.default_rng(0).standard_normal((20_000, 32))
    net = Network([32, 64, 64, 4], seed=0, activation="relu", output="softmax", threads=threads)
    return seconds(partial(net.fit, X, X[:, :4].argmax(axis=1), epochs=4, batch_size=32, progress=False))


def short_predictions(threads: int | None) -> float:
    (X, _), net = sample(), Network([784, 100, 10], seed=0, threads=threads)
    return seconds(lambda: [net.predict(X[:64]) for _ in range(300)])


WORKLOADS: dict[str, Callable[[int | None], float]] = {
    "`SGD`, 784-30-10, batch 10": partial(sgd, (784, 30, 10), 10, 6000, 10),
    "`SGD`, 784-512-512-10, batch 256": partial(sgd, (784, 512, 512, 10), 256, 1536, 1),
    "`fit`, dense 32-64-64-4, batch 32": fit_as_twins,
    "300 `predict`s of 64 rows, 784-100-10": short_predictions,
}


class Condition(NamedTuple):
    name: str
    crowd: Callable[[int], AbstractContextManager[object]] = nullcontext  # of a process that has started up
    threads: int = CORES
    variables: tuple[tuple[str, str], ...] = ()
    born_pinned: bool = False
    hidden: bool = False  # fastnet believes that it has a core for each thread


CONDITIONS = (
    Condition("Idle machine"),
    Condition("`OMP_THREAD_LIMIT=1`", variables=(("OMP_THREAD_LIMIT", "1"),)),
    Condition("8 threads, pinned to one core before start-up", threads=8, born_pinned=True),
    Condition("8 threads, pinned after start-up", pinned, threads=8),
    Condition("The same, hidden from fastnet", pinned, threads=8, hidden=True),
    Condition("One busy neighbour", partial(neighbours, 1)),
    Condition("A busy neighbour for each core", partial(neighbours, CORES)),
    Condition("Quota of half a core, hidden from fastnet", throttled),
)


def start_up(cores: int | None) -> int:
    """Load the kernels and start the threads. Returns the process id."""
    if cores:
        patch.object(machine, "_cores", return_value=cores).start()
    Network([784, 100, 10], seed=0).predict(np.ones((1000, 784)))
    return os.getpid()


def one_thread_and_all() -> list[tuple[float, float]]:
    """For each workload, the median seconds with `threads=1` and with the default, taking turns."""
    results = []
    for workload in WORKLOADS.values():
        alone, together = zip(*((workload(1), workload(None)) for _ in range(REPEATS)), strict=True)
        results.append((statistics.median(alone), statistics.median(together)))
    return results


def measure(condition: Condition) -> list[tuple[float, float]]:
    cores = os.sched_getaffinity(0)
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, condition.variables))
        os.sched_setaffinity(0, {min(cores)} if condition.born_pinned else cores)  # a child inherits it
        process = stack.enter_context(fresh_process(condition.threads))
        os.sched_setaffinity(0, cores)
        pid = process.submit(start_up, condition.threads if condition.hidden else None).result()
        with condition.crowd(pid):
            return process.submit(one_thread_and_all).result()


def interrupt_seconds(call: Callable[[], object], delay: float) -> float:
    """From a SIGINT, `delay` seconds into the call, to its KeyboardInterrupt."""
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + delay
    timer.start()
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    timer.cancel()
    raise RuntimeError("the call ended before it was interrupted")


def longest_interrupts() -> dict[str, float]:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    X, Y = sample()
    small, wide = Network([784, 30, 10], seed=0), Network([784, 2048, 2048, 10], seed=0)
    many_rows = np.broadcast_to(X[0], (10**6, 784))
    calls = {
        "`SGD`, 784-30-10, batch 10": partial(small.SGD, (X, Y), 10**6, 10, 1.0),
        "`fit`, 784-2048-2048-10, Adam, full batch": partial(wide.fit, X, Y, epochs=10**6, batch_size=len(X)),
        "`predict`, 784-2048-2048-10, a million rows": partial(wide.predict, many_rows),
    }
    start_up(None)
    with redirect_stdout(io.StringIO()):
        return {name: max(interrupt_seconds(call, 0.07 * n) for n in range(1, 6)) for name, call in calls.items()}


def main() -> None:
    argparse.ArgumentParser("python -m bench.crowding", description=__doc__).parse_args()
    rows = []
    for condition in CONDITIONS:
        results = measure(condition)
        cells = [f"{figure(1000 * alone)} ms, {together / alone:.2f}×" for alone, together in results]
        rows.append([condition.name, *cells, verdict(all(team <= RATIO_LIMIT * alone for alone, team in results))])
    table = markdown_table(["Condition", *WORKLOADS, f"At most {RATIO_LIMIT}×"], rows)
    start_up(None)
    setting = f"Networks with 784 inputs run on the MNIST sample. On Numba's `{numba.threading_layer()}` layer."
    publish("crowding", table, f"{setting} {describe_machine()}", page=PAGE)

    with fresh_process() as process:
        waits = process.submit(longest_interrupts).result()
    rows = [[name, figure(1000 * wait)] for name, wait in waits.items()]
    publish("interrupts", markdown_table(["Call", "Longest of five waits, ms"], rows), page=PAGE)


if __name__ == "__main__":
    main()
