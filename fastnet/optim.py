"""Optimizers and learning-rate schedules for `Network.fit`, by PyTorch's formulas.

These hold settings only, so one object can serve many networks. Momentum and Adam's moments belong to the
network. Biases are never decayed.

A schedule is any callable `(epoch, epochs, history) -> factor` on the optimizer's `lr`. It counts over the
network's whole life: `history` has every epoch it was fitted for, `epoch` is how many those are, and
`epochs` is how many they will be when this call of `fit` ends.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ._history import History, data_of
from ._input.values import finite_number, flag, whole_number

__all__ = ["LBFGS", "SGD", "Adam", "AdamW", "Cosine", "LevenbergMarquardt", "Plateau", "Step"]


def _settle(settings: object, **checked: Any) -> None:
    """Replace a frozen dataclass's fields by their checked, plain forms."""
    vars(settings).update(checked)


@dataclass(frozen=True)
class SGD:
    """Gradient descent, optionally with momentum or Nesterov's. `weight_decay` · w is added to the gradient."""

    lr: float
    momentum: float = 0.0
    nesterov: bool = False
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        _settle(
            self,
            lr=finite_number("lr", self.lr, least=0),
            momentum=finite_number("momentum", self.momentum, least=0),
            nesterov=flag("nesterov", self.nesterov),
            weight_decay=finite_number("weight_decay", self.weight_decay, least=0),
        )
        if self.momentum > 1:
            raise ValueError(f"momentum must be from 0 to 1, got {self.momentum}")
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov=True needs a momentum above 0, got 0")


@dataclass(frozen=True)
class Adam:
    """Adam. `weight_decay` · w is added to the gradient.

    With `lazy`, a row of the first layer's weights takes a step, and decays, only in batches where its input is not
    zero, as in PyTorch's `SparseAdam`. That is far quicker on wide sparse inputs.
    """

    lr: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0.0
    lazy: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.betas, tuple | list) or len(self.betas) != 2:
            raise TypeError(f"betas must be a pair of numbers, got {self.betas!r}")
        _settle(
            self,
            lr=finite_number("lr", self.lr, least=0),
            betas=tuple(finite_number(f"betas[{i}]", beta, least=0, below=1) for i, beta in enumerate(self.betas)),
            eps=finite_number("eps", self.eps, least=1e-30),  # a zero gradient is divided by it, in float32 too
            lazy=flag("lazy", self.lazy),
            weight_decay=finite_number("weight_decay", self.weight_decay, least=0),
        )


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam with decoupled decay: each step first multiplies the weights by 1 − `lr` · `weight_decay`."""

    weight_decay: float = 0.01


@dataclass(frozen=True)
class LBFGS:
    """SciPy's L-BFGS-B on all the rows at once, for smooth fits to a few thousand rows. Needs the extra `lbfgs`.

    An epoch is one iteration, and `fit` ends early once no step lowers the cost. Each call starts with no memory.

    Args:
        history: how many past steps it remembers.
        weight_decay: times w, is added to the gradient.
    """

    history: int = 10
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        _settle(
            self,
            history=whole_number("history", self.history, least=1),
            weight_decay=finite_number("weight_decay", self.weight_decay, least=0),
        )


@dataclass(frozen=True)
class LevenbergMarquardt:
    """Damped Gauss–Newton steps on all the rows at once: the most accurate way to fit a small network to a function.

    It needs the quadratic cost, at most 6,000 parameters or else that many residuals (rows times outputs), and the
    extra `lm`. An epoch is one iteration, and `fit` ends early once no step helps. The damping belongs to the network,
    and carries over to the next call.

    Args:
        weight_decay: times w, is added to the gradient. At 0, a network with a hidden layer gets as much decay as the
            noise in its targets calls for, which for exact targets falls away with the error.
    """

    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        _settle(self, weight_decay=finite_number("weight_decay", self.weight_decay, least=0))


@dataclass(frozen=True)
class Cosine:
    """Half a cosine wave, from the full rate in the network's first epoch to zero after its last."""

    def __call__(self, epoch: int, epochs: int, history: History) -> float:
        return (1 + math.cos(math.pi * epoch / epochs)) / 2


@dataclass(frozen=True)
class Step:
    """Multiply the rate by `gamma` after every `step_size` epochs."""

    step_size: int
    gamma: float = 0.1

    def __post_init__(self) -> None:
        _settle(
            self,
            step_size=whole_number("step_size", self.step_size, least=1),
            gamma=finite_number("gamma", self.gamma, least=0),
        )

    def __call__(self, epoch: int, epochs: int, history: History) -> float:
        return self.gamma ** (epoch // self.step_size)


@dataclass(frozen=True)
class Plateau:
    """Multiply the rate by `factor` when the loss has not improved for more than `patience` epochs.

    It watches the validation loss where there is one, else the training loss. To improve is to beat the best
    so far by the fraction `threshold`. It starts afresh, at the full rate, when `fit` is given other data.
    """

    factor: float = 0.1
    patience: int = 10
    threshold: float = 1e-4

    def __post_init__(self) -> None:
        _settle(
            self,
            factor=finite_number("factor", self.factor, least=0, below=1),
            patience=whole_number("patience", self.patience, least=0),
            threshold=finite_number("threshold", self.threshold, least=0, below=1),
        )

    def __call__(self, epoch: int, epochs: int, history: History) -> float:
        _, first = data_of(history) or (0, 0)
        first *= first <= len(history)  # unless the lists have been cleared
        key = self, id(history), first
        read, tail, best, waited, cuts = _plateaus.pop(key, _UNREAD)
        if tail != _tail(history, read):
            read, tail, best, waited, cuts = _UNREAD
        for past in range(max(read, first), len(history)):
            val_loss = _val_loss(history, past)
            watched = history.loss[past] if math.isnan(val_loss) else val_loss
            if not math.isnan(watched):
                to_beat = best * (1 - math.copysign(self.threshold, best))  # Poisson's cost can be negative
                best, waited = (watched, 0) if watched < to_beat else (best, waited + 1)
            if waited > self.patience:
                waited, cuts = 0, cuts + 1
        if len(_plateaus) >= _MOST_PLATEAUS:
            _plateaus.clear()
        _plateaus[key] = len(history), _tail(history, len(history)), best, waited, cuts
        return self.factor**cuts


# How far each `Plateau` has read each history, so that a run takes time in proportion to its epochs.
_plateaus: dict[tuple[Plateau, int, int], tuple[int, list[float], float, int, int]] = {}
_UNREAD: tuple[int, list[float], float, int, int] = 0, [], math.inf, 0, 0
_MOST_PLATEAUS, _TAIL = 256, 50


def _val_loss(history: History, epoch: int) -> float:
    """An epoch's validation loss. The lists are in step from their ends, even after one of them was cleared."""
    back = len(history) - epoch
    return history.val_loss[-back] if back <= len(history.val_loss) else math.nan


def _tail(history: History, stop: int) -> list[float]:
    """The entries just before `stop`. They tell whether the history was cleared, cut or replaced since it was read."""
    part = slice(max(0, stop - _TAIL), stop)
    return [*history.loss[part], *history.val_loss[part], len(history.val_loss) - len(history)]
