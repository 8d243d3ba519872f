"""What one workload's times mean: the fastest peer, the target and the share of peak."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from bench.contenders import BATCH, Contender
from bench.workloads import Workload


class Timing(NamedTuple):
    seconds: float  # an epoch
    threads: int
    whole_call: bool  # False: from the short screening run


@dataclass
class Standing:
    workload: Workload
    peers: dict[Contender, Timing] = field(default_factory=dict)
    fastnet: dict[int, float] = field(default_factory=dict)  # seconds an epoch, by thread count
    share_of_peak: float | None = None

    @property
    def seconds(self) -> float | None:
        """fastnet's time on the most threads, which is its default, even if fewer were faster."""
        return self.fastnet[max(self.fastnet)] if self.fastnet else None

    @property
    def fastest_peer(self) -> Timing | None:
        """The best whole call. A screening time only chooses who makes one."""
        return min((timing for timing in self.peers.values() if timing.whole_call), default=None)

    def speedup(self, against: str, float64: "Standing | None" = None) -> float | None:
        """Return how many times as fast as a `Target.against` fastnet is; None if either was not timed."""
        rival = {"fastest peer": self.fastest_peer, "NumPy batch": self.peers.get(BATCH), "float64": float64}[against]
        return rival.seconds / self.seconds if rival and rival.seconds and self.seconds else None


def flops_per_row(workload: Workload, input_share: float) -> float:
    """Count the matrix products' arithmetic, when the first layer multiplies `input_share` of its inputs."""
    first, *later = (2 * inputs * outputs for inputs, outputs in pairwise(workload.sizes))
    forward = first * input_share + sum(later)
    # MBP4 mirrors the forward pass; MBP2 does not reach the input.
    return forward if workload.task == "predict" else 2 * forward + sum(later)
