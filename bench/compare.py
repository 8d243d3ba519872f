"""Time fastnet beside its peers, and write the table and the chart of docs/performance.md."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from bench.contenders import CONTENDERS, FASTNET, LOOP, Contender
from bench.data import describe_data, examples_for, row_count
from bench.isolation import CORES, THREAD_COUNTS, run_isolated
from bench.machine import describe_machine
from bench.report import DOCS, figure, markdown_table, publish, verdict
from bench.standings import Standing, Timing, flops_per_row
from bench.timing import measure
from bench.workloads import WORKLOADS, Workload

CHART = DOCS / "speed.svg"
SCREENING_ROWS = 15_000  # few enough to be quick; enough that MNIST does not fit in a cache
LOOP_ROWS = 500  # the loop version takes minutes on a wide network, and the same time for every row
SCREENING_MARGIN = 1.1  # trades the run's length against overlooking the fastest peer through noise
FASTNET_CALLS = 3  # at each thread count
FASTNET_THREADS = sorted({1, min(2, CORES), CORES})


def screen(peer: Contender, standings: Sequence[Standing]) -> None:
    """Record the peer's best short run of each workload, scaled to a whole epoch, and its thread count."""
    entered = [standing for standing in standings if standing.workload.task in peer.tasks]
    if not entered:
        return
    short = [_shortened(standing.workload, peer) for standing in entered]
    for threads in THREAD_COUNTS:
        print(f"Screening {peer.label}, threads: {threads}", file=sys.stderr)
        for standing, workload, seconds in zip(entered, short, measure(peer, short, threads), strict=True):
            timing = Timing(seconds * row_count(standing.workload) / row_count(workload), threads, False)
            standing.peers[peer] = min(timing, standing.peers.get(peer, timing))


def _shortened(workload: Workload, peer: Contender) -> Workload:
    epochs = workload.epochs if workload.task == "predict" else 1
    rows = min(workload.rows, LOOP_ROWS if peer == LOOP else SCREENING_ROWS)
    return replace(workload, epochs=epochs, rows=rows)


def is_finalist(peer: Contender, standing: Standing) -> bool:
    """Say whether a screened peer makes the whole call: it could be the fastest, or the target names it."""
    best = standing.fastest_peer
    in_reach = best is None or standing.peers[peer].seconds <= SCREENING_MARGIN * best.seconds
    return in_reach or peer.label == standing.workload.target.against


def time_whole_calls(standing: Standing, with_fastnet: bool) -> None:
    """Time the finalists and fastnet back to back, so that they meet the machine in the same state."""
    workload = standing.workload
    print(f"Timing {workload.name}", file=sys.stderr)
    for peer in sorted(standing.peers, key=standing.peers.get):
        if is_finalist(peer, standing):
            # A short run can misjudge the best thread count by a factor of two.
            calls = (Timing(measure(peer, [workload], threads)[0], threads, True) for threads in THREAD_COUNTS)
            standing.peers[peer] = min(calls)
    if with_fastnet:
        # In turns, so that a slow spell of the machine does not fall on one thread count alone.
        rounds = [
            [measure(FASTNET, [workload], threads)[0] for threads in FASTNET_THREADS] for _ in range(FASTNET_CALLS)
        ]
        standing.fastnet = dict(zip(FASTNET_THREADS, np.median(rounds, axis=0).tolist(), strict=True))


def rate_against_peak(standings: Sequence[Standing]) -> dict[str, float]:
    """Record fastnet's share of the FMA peak in each standing, and return the peaks in GFLOP/s by dtype."""
    from bench.peak import peak_gflops  # both load Numba, which the peers' processes should not
    from fastnet import Network
    from fastnet._engine.rules import skips_zeros

    dtypes = sorted({standing.workload.dtype for standing in standings})
    peaks = {dtype: run_isolated(peak_gflops, np.dtype(dtype), CORES) for dtype in dtypes}
    for standing in standings:
        workload, X = standing.workload, examples_for(standing.workload).X
        density = np.count_nonzero(X) / X.size
        training = workload.task != "predict"
        skips = skips_zeros(Network(workload.sizes, dtype=workload.dtype)._spec, density, workload.batch_size, training)
        # Lone small steps never skip zeros.
        flops = len(X) * flops_per_row(workload, density if skips and workload.task != "update_mini_batch" else 1)
        standing.share_of_peak = flops / standing.seconds / (peaks[workload.dtype] * 1e9)
    return peaks


def times_table(standings: Sequence[Standing], contenders: Sequence[Contender]) -> str:
    def cell(standing: Standing, contender: Contender) -> str:
        timing = Timing(standing.seconds, CORES, True) if contender == FASTNET else standing.peers.get(contender)
        if timing is None:
            return "–"
        return f"{'' if timing.whole_call else '~'}{figure(timing.seconds * 1e3)} ({timing.threads})"

    return markdown_table(
        ["Task/network/batch", "Epochs", *(contender.label for contender in contenders)],
        ([s.workload.name, f"{s.workload.epochs:,}", *(cell(s, c) for c in contenders)] for s in standings),
    )


def targets_table(standings: Sequence[Standing]) -> str:
    by_name = {standing.workload.name: standing for standing in standings}

    def times(ratio: float | None) -> str:
        return "–" if ratio is None else f"{ratio:.2f}×"

    def row(standing: Standing) -> list[str]:
        workload, target, by_threads = standing.workload, standing.workload.target, standing.fastnet
        reached = standing.speedup(target.against, by_name.get(replace(workload, dtype="float64").name))
        return [
            workload.name,
            times(standing.speedup("fastest peer")),
            f"{target.speedup:g}× {target.against}",
            "–" if reached is None else f"{times(reached)}, {verdict(reached >= target.speedup)}",
            f"{standing.share_of_peak:.0%}",
            figure(by_threads[1] * 1e3),
            times(by_threads[1] / by_threads[2] if 2 in by_threads else None),
        ]

    header = ["Task/network/batch", "Against the fastest peer", "Target", "Result", "Share of peak"]
    return markdown_table([*header, "One thread, ms", "Two against one"], map(row, standings))


def parse_arguments() -> tuple[list[Workload], list[Contender]]:
    parser = argparse.ArgumentParser(
        "python -m bench.compare", description=__doc__, epilog="A partial run prints, and writes no docs."
    )
    parser.add_argument(
        "--rows",
        nargs="+",
        default=["*"],
        metavar="PATTERN",
        help=f"names or globs of: {', '.join(WORKLOADS)}",
    )
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    arguments = parser.parse_args()

    for pattern in arguments.rows:
        if not any(fnmatchcase(name, pattern) for name in WORKLOADS):
            parser.error(f"no row matches {pattern!r}; the rows are {', '.join(WORKLOADS)}")
    workloads = [w for w in WORKLOADS.values() if any(fnmatchcase(w.name, p) for p in arguments.rows)]
    contenders = [contender for contender in CONTENDERS.values() if contender.name in arguments.contenders]
    if missing := [contender.label for contender in contenders if not contender.installed]:
        parser.error(f'{", ".join(missing)} not installed: run pip install ".[bench]", or use --contenders')
    return workloads, contenders


def main() -> None:
    workloads, contenders = parse_arguments()
    standings = [Standing(workload) for workload in workloads]
    for peer in contenders:
        if peer != FASTNET:
            screen(peer, standings)
    for standing in standings:
        time_whole_calls(standing, with_fastnet=FASTNET in contenders)

    paragraphs = [
        "Milliseconds an epoch (a call, for `predict`), with the thread count in brackets. `~` marks a time "
        "scaled up from a short screening run. The others are whole calls, and fastnet's is the median of "
        f"at least {FASTNET_CALLS}. Networks with 784 inputs run on {describe_data()}, the others on dense "
        "normal inputs.",
        times_table(standings, contenders),
    ]
    if FASTNET in contenders:
        peaks = [f"{peak:.0f} GFLOP/s in {dtype}" for dtype, peak in rate_against_peak(standings).items()]
        paragraphs += [targets_table(standings), f"Measured FMA peak of all cores: {', '.join(peaks)}."]
    paragraphs.append(describe_machine())

    if len(workloads) < len(WORKLOADS) or len(contenders) < len(CONTENDERS):
        print(*paragraphs, sep="\n\n")
        return
    from bench.chart import draw  # a partial run needs no Matplotlib

    publish("compare", f"![Speed against the fastest peer]({CHART.name})", *paragraphs)
    draw(standings, CHART)


if __name__ == "__main__":
    main()
