"""What one workload's times mean: the fastest peer, and fastnet's lead."""

import statistics
from dataclasses import dataclass, field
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

    def speedup(self, over: Contender | None = None) -> float | None:
        """fastnet's lowest median ratio to any thread count of one peer, or of any. None if there is none."""
        rivals = [entrant for rival in ([over] if over else self.peers) for entrant in self.entrants(rival)]
        pairs = ((rival, ours) for rival in rivals for ours in self.entrants(FASTNET))
        return min((median_ratio(self.turns[rival], self.turns[ours]) for rival, ours in pairs), default=None)
