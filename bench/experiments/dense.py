"""Time `fit` on dense inputs beside JAX and PyTorch, in float32 and bfloat16.

On a CPU without bfloat16 instructions, PyTorch is slow in the bfloat16 rows: leave them out with --rows.
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from itertools import pairwise

import numpy as np

from bench.harness.contenders import AUTOCAST, FASTNET, JAX, TORCH, Entrant, require_installed
from bench.harness.isolation import CORES, run_isolated
from bench.harness.options import add_rows_option, count, matching
from bench.harness.pages import DOCS
from bench.harness.peak import peak_gflops
from bench.harness.report import UsageError, figure, markdown_table, note, times
from bench.harness.standings import Standing
from bench.harness.timing import turn, warm_up
from bench.harness.turns import take_turns
from bench.harness.workers import Workers
from bench.harness.workloads import Workload

PAGE = DOCS / "performance.md"
ROUNDS = 3
CONTENDERS = JAX, AUTOCAST, TORCH, FASTNET
WORKLOADS = {
    workload.name: workload
    for sizes, batch_size, rows in (
        ((384, 256, 128, 10), 128, 20_480),
        ((384, 512, 512, 10), 256, 10_240),
        ((768, 1024, 1024, 10), 512, 10_240),
    )
    for precision in (None, "bfloat16")
    for workload in [Workload("fit", sizes, batch_size, 1, "float32", density=1, rows=rows, precision=precision)]
}


def add_arguments(parser: ArgumentParser) -> None:
    add_rows_option(parser, WORKLOADS)
    parser.add_argument("--rounds", type=count, default=ROUNDS, help=f"default: {ROUNDS}")


def flops_per_row(sizes: tuple[int, ...]) -> int:
    """Count the arithmetic of training's matrix products: three for each layer, but MBP2 does not reach the input."""
    first, *later = (2 * inputs * outputs for inputs, outputs in pairwise(sizes))
    return 2 * first + 3 * sum(later)


def race(workload: Workload, threads: int, workers: Workers, rounds: int) -> Standing:
    note(f"Timing {workload.name}, threads: {threads}")
    contenders = AUTOCAST if workload.precision else JAX, TORCH, FASTNET
    calls = {}
    for entrant, process in workers.only([Entrant(contender, threads) for contender in contenders]).items():
        warm_up(process, entrant, workload)
        calls[entrant] = partial(turn, process, entrant, workload)
    return Standing(workload, turns=take_turns(calls, rounds))


def table(standings: list[Standing], core_gflops: float) -> str:
    """Each standing has one thread count. `core_gflops` is one core's peak in float32."""

    def row(standing: Standing) -> list[str]:
        workload, ours = standing.workload, standing.timing(FASTNET)
        gflops = workload.rows * flops_per_row(workload.sizes) / ours.seconds / 1e9
        return [
            f"{workload.shape}/{workload.batch_size}",
            f"{workload.rows:,}",
            workload.precision or workload.dtype,
            str(ours.threads),
            *(figure(timing.seconds * 1e3) if timing else "–" for timing in map(standing.timing, CONTENDERS)),
            times(standing.speedup()),
            times(standing.speedup(over=AUTOCAST)),
            "–" if workload.precision else f"{gflops / (core_gflops * ours.threads):.0%}",
        ]

    labels = [contender.label for contender in CONTENDERS]
    header = ["Network/batch", "Rows", "Products", "Threads", *labels, "Speed", "Over `autocast`", "Share of peak"]
    return markdown_table(header, map(row, standings))


def run(options: Namespace) -> list[str]:
    workloads = [WORKLOADS[name] for name in matching(options.rows, WORKLOADS)]
    require_installed(CONTENDERS)
    if options.publish and (len(workloads) < len(WORKLOADS) or options.rounds < ROUNDS):
        raise UsageError(f"--publish needs every row and at least {ROUNDS} rounds")
    with Workers() as workers:
        standings = [
            race(workload, threads, workers, options.rounds) for workload in workloads for threads in sorted({1, CORES})
        ]
    core_gflops = run_isolated(peak_gflops, np.dtype(np.float32), 1)
    return [
        table(standings, core_gflops),
        "Milliseconds for a whole call of one epoch on normal inputs, with ReLU, softmax and Adam. Speed is fastnet's "
        "over that of the fastest peer in its row. Share of peak is fastnet's rate in matrix products over the "
        f"measured peak of float32 multiply-adds, {core_gflops:.0f} GFLOP/s a core.",
    ]
