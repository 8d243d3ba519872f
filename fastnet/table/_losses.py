"""A regression's loss: choosing it, scaling the target for it, and turning the networks' outputs back into answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.values import choice, finite_number
from ..network import Network
from ._scores import mean_and_median
from ._summaries import ends, mean_and_deviation
from .read.counts import are_counts, is_skewed

# The networks' output and cost for each loss
_NETWORKS = {
    "squared": ("identity", "quadratic"),
    "absolute": ("identity", "absolute"),
    "poisson": ("exp", "poisson"),
    "tweedie": ("exp", "tweedie"),
}
_MANY_ZEROS = 0.5  # of the rows
_HEADROOM = 10.0  # An exponential can run away, so its answers stop at this multiple of the few largest targets.


@dataclass(frozen=True)
class Loss:
    """An answer is `output * scale + offset`, kept between `least` and `most`."""

    name: str
    reason: str  # why it was chosen, in words that follow its name and a comma
    offset: float
    scale: float  # 0 for a constant target
    least: float | None = None
    most: float | None = None

    @classmethod
    def learn(cls, asked: Any, y: np.ndarray, weights: np.ndarray | None) -> Loss:
        """`asked` is the estimator's `loss`. y has a finite number for each row."""
        name, reason = choice("loss", asked, ("auto", *_NETWORKS)), "as asked"
        if name == "auto":
            name, reason = _choose(y, weights)
        is_exponential, least = _NETWORKS[name][0] == "exp", 0.0 if y.min() >= 0 else None
        if is_exponential and least is None:
            raise ValueError(f"the {name} loss needs a target that is never negative, got {y.min():g}")
        if (y == y[0]).all():
            return cls(name, reason, float(y[0]), 0.0, least)
        mean, median = mean_and_median(y, weights)
        if is_exponential:
            return cls(name, reason, 0.0, mean, least, min(_HEADROOM * ends(y[y > 0])[1], float(np.finfo(float).max)))
        return cls(name, reason, median if name == "absolute" else mean, mean_and_deviation(y)[1], least)

    @property
    def output(self) -> str:
        return _NETWORKS[self.name][0]

    @property
    def cost(self) -> str:
        return _NETWORKS[self.name][1]

    def standardise(self, y: np.ndarray) -> np.ndarray:
        """What the networks should give for these targets."""
        return y / self.scale - self.offset / self.scale if self.scale else np.zeros(len(y))

    def answers(self, standard: np.ndarray) -> np.ndarray:
        """The networks' outputs, or bounds on them, in the target's units and within its limits."""
        answers = np.asarray(standard, np.float64) * self.scale + self.offset
        if self.least is not None:
            np.maximum(answers, self.least, out=answers)
        if self.most is not None:
            np.minimum(answers, self.most, out=answers)
        return answers

    def to_header(self) -> dict[str, Any]:
        return {
            "loss": self.name,
            "loss_reason": self.reason,
            "target_mean": self.offset,
            "target_scale": self.scale,
            "target_limits": [self.least, self.most],
        }

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> Loss:
        """Format 2 had only the squared loss, and no limits."""
        limits = header.get("target_limits", (None, None))
        least, most = (None if limit is None else finite_number("target_limits", limit) for limit in limits)
        offset, scale = (finite_number(key, header[key]) for key in ("target_mean", "target_scale"))
        name = choice("loss", header.get("loss", "squared"), tuple(_NETWORKS))
        return cls(name, str(header.get("loss_reason", "the usual one")), offset, scale, least, most)


def balance(network: Network, features: Any, y: np.ndarray, weights: np.ndarray | None) -> None:
    """Shift the last bias of a network that learns a mean, so that its outputs for these rows add up to their targets.

    On a skewed target, a network that stopped early can be several percent off in total.
    """
    if network.cost not in ("quadratic", "poisson", "tweedie"):
        return
    wanted, given = (
        np.average(each.ravel().astype(np.float64), weights=weights) for each in (y, network.predict(features))
    )
    if network.output == "identity":
        network.biases[-1][:] += wanted - given
    elif wanted > 0 and 0 < given < np.inf:
        network.biases[-1][:] += np.log(wanted / given)


def _choose(y: np.ndarray, weights: np.ndarray | None) -> tuple[str, str]:
    """The loss and the reason. Each of these learns the mean."""
    if are_counts(y):
        return "poisson", "since the target looks like counts: whole numbers from 0, most of them small"
    if y.min() == 0 and is_skewed(y):
        if weights is not None and _are_multiples(y * weights):
            return "poisson", "since the target looks like counts divided by the weights"
        if (zeros := np.mean(y == 0)) >= _MANY_ZEROS:
            return "tweedie", f"since the target is 0 in {zeros:.0%} of the rows and a positive amount in the rest"
    return "squared", "the usual one"


def _are_multiples(amounts: np.ndarray) -> bool:
    """Whether all are nearly whole multiples of the least positive one. Rates in a file have been rounded."""
    positive = amounts[amounts > 0]
    multiples = positive / positive.min()
    return bool((abs(multiples - multiples.round()) < 0.05).all())
