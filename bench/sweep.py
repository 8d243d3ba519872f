"""Look for cliffs: fastnet's `SGD` against the batch version's over widths, batch sizes and densities."""

import argparse
from itertools import product

import numpy as np

from bench.contenders import BATCH, FASTNET
from bench.isolation import CORES, THREAD_COUNTS
from bench.machine import describe_machine
from bench.report import figure, markdown_table, publish, verdict
from bench.timing import measure
from bench.workloads import Workload

DENSITIES = (0.01, 0.1, 0.3, 0.6, 1.0)
WIDTHS = (1, 4, 17, 64, 250, 1024)
BATCH_SIZES = (1, 7, 64, 512, 4096)
EPOCHS = 3
MOST_BATCHES, MOST_ROWS = 64, 4096  # an epoch; they keep each cell under a second
ROUNDS = 3  # taken in turns. The worst of many single timings would only find the noisiest moment.
WORST_SHOWN = 8


def cell(density: float, width: int, batch_size: int) -> Workload:
    rows = min(MOST_BATCHES * batch_size, MOST_ROWS)
    return Workload("SGD", (784, width, 10), batch_size, EPOCHS, density=density, rows=rows)


def grid(density: float, speedups: np.ndarray) -> str:
    """Tabulate one density's `speedups`, of shape (widths, batch sizes)."""
    return markdown_table(
        [f"Density {density:.0%}", *(f"batch {size:,}" for size in BATCH_SIZES)],
        ([f"width {w:,}", *(f"{s:.2f}×" for s in row)] for w, row in zip(WIDTHS, speedups, strict=True)),
    )


def main() -> None:
    argparse.ArgumentParser("python -m bench.sweep", description=__doc__).parse_args()
    cells = [cell(*point) for point in product(DENSITIES, WIDTHS, BATCH_SIZES)]
    entrants = [(FASTNET, CORES), *((BATCH, threads) for threads in THREAD_COUNTS)]
    rounds = [[measure(contender, cells, threads) for contender, threads in entrants] for _ in range(ROUNDS)]
    fastnet, *by_threads = np.median(rounds, axis=0)
    batch = np.min(by_threads, axis=0)
    speedups = batch / fastnet

    print(*map(grid, DENSITIES, speedups.reshape(len(DENSITIES), len(WIDTHS), -1)), "", sep="\n\n", end="")
    worst = [
        [
            cells[i].shape,
            f"{cells[i].batch_size:,}",
            f"{cells[i].density:.0%}",
            figure(batch[i] * 1e3),
            figure(fastnet[i] * 1e3),
            f"{speedups[i]:.2f}×",
        ]
        for i in np.argsort(speedups)[:WORST_SHOWN]
    ]
    publish(
        "sweep",
        f"Over {len(cells)} cases fastnet is {speedups.min():.2f}× to {speedups.max():.1f}× as fast as the "
        f"batch version, with a median of {np.median(speedups):.1f}×. It is slower in {np.sum(speedups < 1)} "
        f"(target: none, {verdict(speedups.min() >= 1)}). The worst cases, in milliseconds an epoch:",
        markdown_table(["Network", "Batch", "Density", BATCH.label, FASTNET.label, "Speed-up"], worst),
        describe_machine(),
    )


if __name__ == "__main__":
    main()
