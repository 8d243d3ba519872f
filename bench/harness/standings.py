"""What one workload's times mean: the fastest peer, fastnet's lead and its share of peak."""

import statistics
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from bench.harness.contenders import FASTNET, Contender, Entrant
from bench.harness.turns import median_ratio
from bench.harness.workloads import Workload


class Timing(NamedTuple):
    seconds: float  # an epoch
    threads: int
    in_turns: bool  # False: from the short screening run


@dataclass
class Standing:
    """Times are seconds an epoch."""

    workload: Workload
    screened: dict[Entrant, float] = field(default_factory=dict)
    turns: dict[Entrant, list[float]] = field(default_factory=dict)  # a time for each round
    share_of_peak: float | None = None

    def entrants(self, contender: Contender) -> list[Entrant]:
        """The contender's thread counts that took turns."""
        return [entrant for entrant in self.turns if entrant.contender == contender]

    def timing(self, contender: Contender) -> Timing | None:
        """The contender at its best thread count. A screening time counts only if it took no turns."""
        timed = [Timing(statistics.median(self.turns[e]), e.threads, True) for e in self.entrants(contender)]
        screened = [Timing(time, e.threads, False) for e, time in self.screened.items() if e.contender == contender]
        return min(timed or screened, default=None)

    @property
    def peers(self) -> set[Contender]:
        """The peers that took turns."""
        return {entrant.contender for entrant in self.turns} - {FASTNET}

    def speedup(self) -> float | None:
        """fastnet's lowest median ratio to any thread count of any peer. None if there is none."""
        rivals = [entrant for rival in self.peers for entrant in self.entrants(rival)]
        pairs = ((rival, ours) for rival in rivals for ours in self.entrants(FASTNET))
        return min((median_ratio(self.turns[rival], self.turns[ours]) for rival, ours in pairs), default=None)


def flops_per_row(workload: Workload, input_share: float) -> float:
    """Count the matrix products' arithmetic, when the first layer multiplies `input_share` of its inputs."""
    first, *later = (2 * inputs * outputs for inputs, outputs in pairwise(workload.sizes))
    forward = first * input_share + sum(later)
    # MBP4 mirrors the forward pass; MBP2 does not reach the input.
    return forward if workload.task == "predict" else 2 * forward + sum(later)
