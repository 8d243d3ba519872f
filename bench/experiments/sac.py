"""Race soft actor-critic on Pendulum against Stable-Baselines3, SBX and RLtools.

It needs the `bench-rl` extra, and a C++ compiler for RLtools. A peer that is not installed is left out.
"""

import statistics
import time
from argparse import ArgumentParser, Namespace
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench.harness.isolation import THREAD_COUNTS, fresh_process
from bench.harness.options import count
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, note, times
from bench.harness.timing import median_seconds, run_and_settle, seconds
from bench.harness.turns import median_ratio, take_turns

PAGE = DOCS / "loops.md"
UNTIMED_STEPS = 200  # one episode, in which everything compiles. SBX compiles anew for each agent.
TRIAL_STEPS = 1200  # of the run on which a thread count is chosen
SWING_STEPS = 10_000


class Side(NamedTuple):
    label: str
    entrant: str  # a function of `bench.agents.sac_entrants`
    module: str
    environment: str


NUMPY = Side("fastnet, NumPy", "fastnet_numpy", "fastnet", "Gymnasium")
COMPILED = Side("fastnet, `@njit`", "fastnet_compiled", "fastnet", "`@njit`")
SIDES = [
    Side("Stable-Baselines3", "stable_baselines3", "stable_baselines3", "Gymnasium"),
    Side("SBX", "sbx", "sbx", "Gymnasium"),
    NUMPY,
    Side("RLtools", "rltools", "rltools", "C++"),
    COMPILED,
]
DISTRIBUTIONS = "gymnasium", "stable-baselines3", "sbx-rl", "rltools", "scipy-openblas32"


class Run(NamedTuple):
    start_up: float  # seconds, from after the imports to the first timed step
    step: float  # seconds
    environment_step: float  # seconds, with no agent
    score: float


class Entry(NamedTuple):
    process: Executor
    threads: int
    start_up: float  # seconds, from empty caches


def measure(side: Side, threads: int, seed: int, is_trial: bool = False) -> Run:
    """Train one agent in this process. A trial is short, and is scored on one episode."""
    from bench.agents import sac, sac_entrants

    import_module(side.module)
    began = time.perf_counter()
    learner = getattr(sac_entrants, side.entrant)(seed, threads)
    learner.train(0, UNTIMED_STEPS)
    start_up, stop = time.perf_counter() - began, TRIAL_STEPS if is_trial else sac.STEPS
    step = seconds(partial(learner.train, UNTIMED_STEPS, stop)) / (stop - UNTIMED_STEPS)
    learner.swing(1)  # compiles
    environment_step = median_seconds(partial(learner.swing, SWING_STEPS)) / SWING_STEPS
    return Run(start_up, step, environment_step, sac.mean_return(learner.policy, 1 if is_trial else 100))


def enter(side: Side, running: ExitStack) -> Entry:
    """Try each thread count in a process of its own. The first finds the compile caches empty."""
    cache, processes, trials = running.enter_context(TemporaryDirectory()), {}, {}
    for threads in THREAD_COUNTS:
        processes[threads] = running.enter_context(fresh_process(threads, NUMBA_CACHE_DIR=cache, TMPDIR=cache))
        trials[threads] = run_and_settle(processes[threads], measure, side, threads, 0, True)
        note(f"{side.label}, threads={threads}: {figure(1e6 * trials[threads].step)} µs a step")
    best = min(trials, key=lambda threads: trials[threads].step)
    return Entry(processes[best], best, trials[THREAD_COUNTS[0]].start_up)


def race(entries: dict[Side, Entry], seed_count: int) -> dict[Side, list[Run]]:
    seeds = {side: iter(range(seed_count)) for side in entries}

    def next_run(side: Side) -> Run:
        result = run_and_settle(entries[side].process, measure, side, entries[side].threads, next(seeds[side]))
        note(f"{side.label}: {figure(1e6 * result.step)} µs a step, return {result.score:.0f}")
        return result

    return take_turns({side: partial(next_run, side) for side in entries}, seed_count)


def table(entries: dict[Side, Entry], runs: dict[Side, list[Run]]) -> str:
    steps = {side: [each.step for each in runs[side]] for side in runs}

    def row(side: Side) -> list[str]:
        ours = NUMPY if side.environment == NUMPY.environment else COMPILED
        share = statistics.median(each.environment_step / each.step for each in runs[side])
        return [
            side.label,
            side.environment,
            str(entries[side].threads),
            figure(1e6 * statistics.median(steps[side])),
            times(None if side == ours else median_ratio(steps[side], steps[ours])),
            f"{share:.2%}",
            f"{entries[side].start_up:.1f}",
            ", ".join(f"{each.score:.0f}" for each in runs[side]),
        ]

    header = ["Agent", "Pendulum", "Threads", "Step, µs", "fastnet's speed", "Environment", "Start-up, s", "Returns"]
    return markdown_table(header, map(row, runs))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seeds", type=count, default=5, help="runs of each agent")


def run(options: Namespace) -> list[str]:
    missing = [side.label for side in SIDES if not find_spec(side.module)]
    if not find_spec("gymnasium") or (missing and options.publish):
        raise UsageError("this needs the bench-rl extra: pip install -e '.[bench-rl]'")
    with ExitStack() as running:
        entries = {side: enter(side, running) for side in SIDES if side.label not in missing}
        runs = race(entries, options.seeds)
    return [
        table(entries, runs),
        "Each agent takes 10,000 steps with one update after each, on 64-64 networks in float32 with batches of 100, "
        "and on its best thread count. Times are medians over the seeds, taken in turns. fastnet's speed is that of "
        "the NumPy loop against the peers on Gymnasium, and that of the `@njit` loop against RLtools. The "
        "environment's share is its time with no agent, over a step's. Start-up is compiling from empty caches and the "
        f"first {UNTIMED_STEPS} steps, which the other times leave out. There is a return for each seed: the final "
        "policy's mean over the same 100 episodes of Gymnasium's Pendulum. RLtools computes the critics' target "
        "values once for each critic, and so makes three more forward passes a step.",
        f"Not installed: {', '.join(missing)}."
        if missing
        else f"Versions: {', '.join(f'{name} {version(name)}' for name in DISTRIBUTIONS)}.",
    ]
