"""Look for cliffs: fastnet's `SGD` against the batch version's over widths, batch sizes and densities."""

from argparse import ArgumentParser, Namespace
from functools import partial
from itertools import product

from bench.harness.contenders import BATCH, FASTNET, Entrant
from bench.harness.isolation import CORES, THREAD_COUNTS
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, markdown_table, note, times
from bench.harness.timing import turn, warm_up
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workers import Workers
from bench.harness.workloads import Workload

PAGE = DOCS / "performance.md"
# Densities, widths and batch sizes. The small grid has the corners where the fine one finds fastnet's lead least.
SMALL_GRID = (0.1, 0.6), (1, 17, 1024), (7, 512)
FINE_GRID = (0.01, 0.1, 0.3, 0.6, 1.0), (1, 4, 17, 64, 250, 1024), (1, 7, 64, 512, 4096)
EPOCHS = 3
MOST_BATCHES, MOST_ROWS = 64, 4096  # an epoch; they keep each cell under a second
ROUNDS = 3  # taken in turns. The worst of many single timings would only find the noisiest moment.


def cell(density: float, width: int, batch_size: int) -> Workload:
    rows = min(MOST_BATCHES * batch_size, MOST_ROWS)
    return Workload("SGD", (784, width, 10), batch_size, EPOCHS, density=density, rows=rows)


def time_cell(workload: Workload, workers: Workers) -> float:
    """Return fastnet's speed-up over the batch version on its best thread count."""
    processes = workers.only([Entrant(FASTNET, CORES), *(Entrant(BATCH, threads) for threads in THREAD_COUNTS)])
    for entrant, process in processes.items():
        warm_up(process, entrant, workload)
    calls = {entrant: partial(turn, process, entrant, workload) for entrant, process in processes.items()}
    ours, *by_threads = take_turns(calls, ROUNDS).values()
    return min(median_ratio(theirs, ours) for theirs in by_threads)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--fine", action="store_true", help="150 cases, which take about six minutes")


def run(options: Namespace) -> list[str]:
    if options.fine and options.publish:
        raise UsageError("--publish takes the small grid, not --fine")
    densities, widths, batch_sizes = FINE_GRID if options.fine else SMALL_GRID
    rows = []
    with Workers() as workers:
        for density, width in product(densities, widths):
            speedups = [time_cell(cell(density, width, size), workers) for size in batch_sizes]
            rows.append([f"784-{width}-10", f"{density:.0%}", *map(times, speedups)])
            note(" | ".join(rows[-1]))
    return [markdown_table(["Network", "Nonzero inputs", *(f"Batch {size:,}" for size in batch_sizes)], rows)]
