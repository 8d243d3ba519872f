"""Time fastnet beside NumPy, JAX, PyTorch, scikit-learn and ONNX Runtime."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from bench.harness.contenders import CONTENDERS, FASTNET, LOOP, Contender, Entrant, require_installed
from bench.harness.data import describe_data, row_count
from bench.harness.isolation import CORES, THREAD_COUNTS
from bench.harness.options import add_rows_option, count, matching
from bench.harness.pages import DOCS, README, write_block
from bench.harness.report import UsageError, figure, markdown_table, note, times
from bench.harness.standings import Standing
from bench.harness.timing import turn, warm_up
from bench.harness.turns import take_turns
from bench.harness.workers import Workers
from bench.harness.workloads import WORKLOADS, Workload

PAGE, CHART = DOCS / "performance.md", DOCS / "speed.svg"
ROUNDS = 3
SCREENING_SHARE = 4  # screening trains on one row in this many
LOOP_ROWS = 500  # the loop version takes minutes on a wide network, and the same time for every row
# Both trade the run's length against overlooking the fastest peer, or its best thread count, through noise.
SCREENING_MARGIN, THREADS_MARGIN = 1.2, 1.3
PEER_SECONDS = 0.6  # a peer's call has the epochs that fill this. Its data is ready, so it has little to spread.


def add_arguments(parser: ArgumentParser) -> None:
    add_rows_option(parser, WORKLOADS)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=count, default=ROUNDS, help=f"default: {ROUNDS}")


def screen(peer: Contender, standings: Sequence[Standing], workers: Workers) -> None:
    """Record a short run of each workload at each thread count, scaled to a whole epoch."""
    entered = [standing for standing in standings if standing.workload.task in peer.tasks]
    if not entered:
        return
    for threads in THREAD_COUNTS:
        note(f"Screening {peer.label}, threads: {threads}")
        entrant = Entrant(peer, threads)
        process = workers.only([entrant])[entrant]
        for standing in entered:
            short = _shortened(standing.workload, peer)
            standing.screened[entrant] = turn(process, entrant, short) * row_count(standing.workload) / row_count(short)


def _shortened(workload: Workload, peer: Contender) -> Workload:
    if workload.task != "predict":
        workload = replace(workload, epochs=1, rows=workload.rows // SCREENING_SHARE)
    return replace(workload, rows=min(workload.rows, LOOP_ROWS)) if peer == LOOP else workload


def finalists(standing: Standing) -> list[Entrant]:
    """The peers that could be the fastest, at every thread count.

    A short run can misjudge the best thread count by a factor of two.
    """
    limit = SCREENING_MARGIN * min(standing.screened.values(), default=0)
    peers = {entrant.contender for entrant, seconds in standing.screened.items() if seconds <= limit}
    return [entrant for entrant in standing.screened if entrant.contender in peers]


def call_of(entrant: Entrant, standing: Standing) -> Workload:
    """fastnet makes the workload's whole call. A peer has all the rows, and may have fewer epochs."""
    workload = standing.workload
    if entrant.contender == FASTNET:
        return workload
    quickest = min(time for other, time in standing.screened.items() if other.contender == entrant.contender)
    return replace(workload, epochs=min(workload.epochs, math.ceil(PEER_SECONDS / quickest)))


def race(calls: dict[Entrant, Callable[[], float]], rounds: int) -> dict[Entrant, list[float]]:
    """Take turns. After the first round, a peer drops the thread counts that were far behind its best."""
    first = take_turns(calls, 1)

    def goes_on(entrant: Entrant) -> bool:
        best = min(seconds for other, (seconds,) in first.items() if other.contender == entrant.contender)
        return first[entrant][0] <= THREADS_MARGIN * best

    later = take_turns({entrant: calls[entrant] for entrant in reversed(calls) if goes_on(entrant)}, rounds - 1)
    return {entrant: first[entrant] + seconds for entrant, seconds in later.items()}


def time_in_turns(standing: Standing, workers: Workers, with_fastnet: bool, rounds: int) -> None:
    note(f"Timing {standing.workload.name}")
    ours = [Entrant(FASTNET, CORES)] if with_fastnet else []
    calls = {}
    for entrant, process in workers.only(finalists(standing) + ours).items():
        workload = call_of(entrant, standing)
        warm_up(process, entrant, workload)
        calls[entrant] = partial(turn, process, entrant, workload)
    standing.turns = race(calls, rounds)


def times_table(standings: Sequence[Standing], contenders: Sequence[Contender]) -> str:
    def cell(standing: Standing, contender: Contender) -> str:
        timing = standing.timing(contender)
        if timing is None:
            return "–"
        return f"{'' if timing.in_turns else '~'}{figure(timing.seconds * 1e3)} ({timing.threads})"

    def row(standing: Standing) -> list[str]:
        workload, cells = standing.workload, (cell(standing, contender) for contender in contenders)
        return [workload.name, f"{row_count(workload):,}", f"{workload.epochs:,}", *cells, times(standing.speedup())]

    header = ["Task/network/batch", "Rows", "Epochs", *(contender.label for contender in contenders), "Speed"]
    return markdown_table(header, map(row, standings))


def headline(standings: Sequence[Standing]) -> str:
    speedups = {standing.workload.name: standing.speedup() for standing in standings}
    return (
        f"On {CORES} cores, in float64, that network trains {speedups['SGD/784-15-10/10']:.1f}× as fast as in the "
        "fastest of NumPy, JAX, PyTorch and scikit-learn, and 784-512-512-10 trains "
        f"{speedups['SGD/784-512-512-10/256']:.1f}× as fast."
    )


def run(options: Namespace) -> list[str]:
    standings = [Standing(WORKLOADS[name]) for name in matching(options.rows, WORKLOADS)]
    contenders = [contender for contender in CONTENDERS.values() if contender.name in options.contenders]
    require_installed(contenders)
    if options.publish:
        if len(standings) < len(WORKLOADS) or len(contenders) < len(CONTENDERS) or options.rounds < ROUNDS:
            raise UsageError(f"--publish needs every row, every contender and at least {ROUNDS} rounds")
        from bench.harness.chart import draw  # only publishing needs Matplotlib

    with Workers() as workers:
        for peer in contenders:
            if peer != FASTNET:
                screen(peer, standings, workers)
        for standing in standings:
            time_in_turns(standing, workers, FASTNET in contenders, options.rounds)

    if options.publish:
        draw(standings, CHART)
        write_block(README, "headline", headline(standings))
    return [
        times_table(standings, contenders),
        "Milliseconds an epoch (a call, for `predict`), with the thread count in brackets. `~` marks a time scaled "
        "up from a short screening run. Speed is fastnet's over that of the fastest peer. Networks with 784 inputs "
        f"run on {describe_data()}, the others on dense normal inputs.",
    ]
