"""The comparison as a picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from bench.harness.contenders import CONTENDERS, FASTNET
from bench.harness.standings import Standing

PEER_MARKERS = "xs^DvP"


def draw(standings: Sequence[Standing], path: Path) -> None:
    """Plot each contender's speed as a multiple of the fastest peer's, a line for each workload."""
    chart = Figure(figsize=(9, 1.4 + 0.36 * len(standings)), layout="constrained")
    axes = chart.subplots()
    peers = [contender for contender in CONTENDERS.values() if contender != FASTNET]
    fastest = [min(map(standing.timing, standing.peers)).seconds for standing in standings]
    for peer, marker in zip(peers, PEER_MARKERS, strict=True):
        timed = {line: timing for line, standing in enumerate(standings) if (timing := standing.timing(peer))}
        speeds = [fastest[line] / timing.seconds for line, timing in timed.items()]
        axes.scatter(speeds, list(timed), 30, marker=marker, label=peer.label, alpha=0.75, zorder=2)

    speedups = [standing.speedup() for standing in standings]
    axes.scatter(speedups, range(len(standings)), 70, color="black", label=FASTNET.label, zorder=3)
    ratios = axes.secondary_yaxis("right")
    ratios.set_ticks(range(len(standings)), [f"{speedup:.2f}×" for speedup in speedups])
    ratios.set_ylabel("fastnet against the fastest peer")

    axes.axvline(1, color="grey", linewidth=1, zorder=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Speed, as a multiple of the fastest peer's (right is faster)")
    axes.set_yticks(range(len(standings)), [standing.workload.name for standing in standings])
    axes.invert_yaxis()
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    chart.legend(loc="outside upper center", ncols=len(CONTENDERS), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):  # a small file, with stable ids
        chart.savefig(path, metadata={"Date": None})
