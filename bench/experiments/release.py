"""Time this checkout against another commit, in turns. For developers: it publishes nothing.

The rows are those of `compare`; `compile`, `jacobian` and a table's `predict`; and whole processes that make a first
small `fit`.
"""

import compileall
import shutil
import statistics
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.harness.answers import ANSWERS, answer_seconds
from bench.harness.checkouts import ROOT, extracted, import_fastnet_from
from bench.harness.contenders import FASTNET, Entrant
from bench.harness.data import describe_data
from bench.harness.isolation import CORES, fair_environment, fresh_process
from bench.harness.options import add_rows_option, count, matching
from bench.harness.report import figure, markdown_table, note
from bench.harness.timing import run_and_settle, seconds, turn, warm_up
from bench.harness.turns import ratios, take_turns
from bench.harness.workloads import WORKLOADS, Workload

RELEASE = "1a8bbbe"
ROUNDS = 3
MOST_EPOCHS = 3  # in the same time, many short turns settle a ratio better than a few long ones
COLD, WARM = "start/cold", "start/warm"
ROWS = [*WORKLOADS, *ANSWERS, COLD, WARM]

FIRST_FIT = """
from pathlib import Path

import numpy as np

import fastnet

assert Path(fastnet.__file__).parents[1].samefile("."), fastnet.__file__
X = np.random.default_rng(0).standard_normal((1000, 32))
net = fastnet.Network([32, 64, 64, 4], seed=0, activation="relu", output="softmax")
net.fit(X, X[:, :4].argmax(axis=1), epochs=5, batch_size=32, progress=False)
"""

Roots = dict[str, Path]  # the folder that holds each side's fastnet/
Times = dict[str, list[float]]  # each side's seconds in each round


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--against", default=RELEASE, metavar="COMMIT", help=f"default: {RELEASE}")
    add_rows_option(parser, ROWS)
    parser.add_argument("--rounds", type=count, default=ROUNDS, help=f"default: {ROUNDS}")
    parser.add_argument(
        "--epochs", type=count, default=MOST_EPOCHS, help=f"the most in a training call; default: {MOST_EPOCHS}"
    )


@contextmanager
def processes_of(roots: Roots) -> Iterator[dict[str, Executor]]:
    """Give a process for each side, which has imported that side's fastnet."""
    with ExitStack() as stack:
        processes = {side: stack.enter_context(fresh_process()) for side in roots}
        for side, process in processes.items():
            process.submit(import_fastnet_from, roots[side]).result()
        yield processes


def time_workloads(roots: Roots, workloads: list[Workload], rounds: int) -> Iterator[tuple[str, Times]]:
    entrant = Entrant(FASTNET, CORES)
    with processes_of(roots) as processes:
        for workload in workloads:
            for process in processes.values():
                warm_up(process, entrant, workload)
            calls = {side: partial(turn, process, entrant, workload) for side, process in processes.items()}
            yield workload.name, take_turns(calls, rounds)


def time_answers(roots: Roots, names: list[str], rounds: int) -> Iterator[tuple[str, Times]]:
    with processes_of(roots) as processes:
        for name in names:
            calls = {side: partial(run_and_settle, each, answer_seconds, name) for side, each in processes.items()}
            take_turns(calls, 1)  # fits and compiles
            yield name, take_turns(calls, rounds)


def first_fit_seconds(root: Path, cache: Path, cold: bool) -> float:
    if cold:
        shutil.rmtree(cache, ignore_errors=True)
    environment = fair_environment() | {"PYTHONPATH": str(root), "NUMBA_CACHE_DIR": str(cache)}
    return seconds(lambda: subprocess.run([sys.executable, "-c", FIRST_FIT], cwd=root, env=environment, check=True))


def time_starts(roots: Roots, names: list[str], rounds: int) -> Iterator[tuple[str, Times]]:
    for root in roots.values():  # as an installation would, so that neither side parses its source
        compileall.compile_dir(root / "fastnet", quiet=1)
    with TemporaryDirectory() as caches:

        def starts(cold: bool, rounds: int) -> Times:
            calls = {side: partial(first_fit_seconds, root, Path(caches, side), cold) for side, root in roots.items()}
            return take_turns(calls, rounds)

        if COLD in names:
            yield COLD, starts(True, rounds)
        if WARM in names:
            starts(False, 1)  # fills the caches
            yield WARM, starts(False, rounds)


def row(name: str, times: Times) -> list[str]:
    shares = ratios(times["ours"], times["theirs"])
    cells = [
        name,
        *(figure(statistics.median(times[side]) * 1e3) for side in ("theirs", "ours")),
        f"{statistics.median(shares):.3f}",
        f"{min(shares):.2f} to {max(shares):.2f}",
    ]
    note(" | ".join(cells))
    return cells


def run(options: Namespace) -> list[str]:
    names = matching(options.rows, ROWS)
    workloads = [
        w if w.task == "predict" else replace(w, epochs=min(w.epochs, options.epochs))
        for w in WORKLOADS.values()
        if w.name in names
    ]
    answers = [name for name in names if name in ANSWERS]
    with extracted(options.against) as theirs:
        roots = {"theirs": theirs, "ours": ROOT}
        rows = [row(*result) for result in time_workloads(roots, workloads, options.rounds)]
        rows += [row(*result) for result in time_answers(roots, answers, options.rounds)]
        rows += [row(*result) for result in time_starts(roots, names, options.rounds)]
    return [
        markdown_table(["Row", f"{options.against}, ms", "This checkout, ms", "Median ratio", "Range"], rows),
        f"A ratio is this checkout's time over {options.against}'s in the same round, so below 1 is faster. Times are "
        "for an epoch, a call on all of a row's inputs, or a whole process. Each side fits its own table model. "
        f"Networks with 784 inputs run on {describe_data()}.",
    ]
