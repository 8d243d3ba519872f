"""Time each public call beside what a user would pick instead, on one row and on many, on one thread."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench.calls.case import Case, Race, Races
from bench.harness.isolation import run_isolated
from bench.harness.options import matching
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, note
from bench.harness.timing import mean_seconds, seconds
from bench.harness.turns import median_ratio, take_turns

PAGE = DOCS / "performance.md"
SHAPES = {
    "Narrow": ((6, 24, 24, 1), "identity"),
    "Wide": ((784, 300, 100, 10), "softmax"),
    "Many outputs": ((16, 128, 784), "identity"),
}
ROWS = 1, 500
ROUND_SECONDS, RACE_SECONDS, FEWEST_ROUNDS = 0.002, 0.1, 5  # for each contender


def races() -> Races:
    from bench.calls import answers, copies, images, training  # the page's tests run without the peers

    return answers.RACES | training.RACES | copies.RACES | images.RACES


def _flat(answer: Any) -> np.ndarray:
    return np.concatenate(list(map(_flat, answer))) if isinstance(answer, list | tuple) else np.asarray(answer).ravel()


def check(race: Race) -> None:
    """Make each call once, which compiles it, and compare their answers if they should agree."""
    ours, *theirs = (call() for call in (race.ours, *race.peers.values()))
    for answer in theirs if race.agree else []:
        expected = _flat(answer).astype(float)
        # A unit at a ReLU's kink may round to either side, so the errors are summed.
        assert np.abs(_flat(ours) - expected).sum() <= 1e-3 * np.abs(expected).sum(), "a peer gives another answer"


def speed(race: Race) -> tuple[float, float]:
    """Over the quickest peer's, and fastnet's seconds."""
    check(race)
    once = {call: seconds(call) for call in (race.ours, *race.peers.values())}
    rounds = max(FEWEST_ROUNDS, int(RACE_SECONDS / max(ROUND_SECONDS, *once.values())))
    turns = {call: partial(mean_seconds, call, max(1, int(ROUND_SECONDS / time))) for call, time in once.items()}
    ours, *theirs = take_turns(turns, rounds).values()
    return min(median_ratio(each, ours) for each in theirs), min(ours)


def _results(patterns: Sequence[str]) -> list[list[str]]:
    warnings.filterwarnings("ignore", message=".*(converge|iterations).*")
    results, every = [], races()
    with TemporaryDirectory() as folder:
        cases = [Case(*shape, rows, Path(folder)) for shape in SHAPES.values() for rows in ROWS]
        for name in matching(patterns, every):
            entered = list(map(every[name], cases))
            found = [race and speed(race) for race in entered]
            note(f"{name}, µs: {' | '.join(figure(1e6 * each[1]) if each else '–' for each in found)}")
            peers = dict.fromkeys(peer.removesuffix(", stacked") for race in entered if race for peer in race.peers)
            results.append([name, ", ".join(peers), *(f"{each[0]:.2f}" if each else "–" for each in found)])
    return results


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", nargs="+", default=["*"], metavar="PATTERN", help="globs of calls, like '*jacobian*'")


def run(options: Namespace) -> list[str]:
    if options.publish and options.rows != ["*"]:
        raise UsageError("--publish needs every row")
    header = ["Call", "Peer", *(f"{name}, {rows}" for name in SHAPES for rows in ROWS)]
    shapes = ", ".join(f"{name.lower()} is {'-'.join(map(str, sizes))}" for name, (sizes, _) in SHAPES.items())
    return [
        markdown_table(header, run_isolated(_results, options.rows, threads=1)),
        f"fastnet's speed over its quickest peer's, on {ROWS[0]} row and on {ROWS[1]}, so more is faster. Each is the "
        f"median ratio of rounds taken in turns, on one thread. The networks are float32 with ReLU: {shapes}. "
        "The NumPy peers are written by hand, and check nothing. Levenberg–Marquardt has smaller tanh networks, "
        "against `least_squares` with an exact Jacobian, and about 1,000 parameters where the outputs are compared. "
        "`save` and `onnx.export` wait until the file is on the disk, and their peers do not.",
    ]
