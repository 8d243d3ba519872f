"""The record of a run, and the rule that stops one early."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from operator import attrgetter

from ._input.values import choice, finite_number, whole_number


class _KnowsItsData:
    # A slot, so that `vars(history)` has only the lists. It is a checksum of the data, or 0 if none was taken, and the
    # epoch since when that data has been trained on. Losses from before then cannot be compared with later ones.
    __slots__ = ("_data",)
    _data: tuple[int, int] | None


@dataclass
class History(_KnowsItsData):
    """Lists with one entry per epoch. An entry that was not measured is NaN.

    Attributes:
        loss: the mean cost of the training rows, each taken as its batch was trained on.
        val_loss: the mean cost of the validation rows after the epoch.
        val_accuracy: the fraction of them that were classified right.
        lr: the learning rate.
        seconds: how long the epoch and its validation took.
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    lr: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.loss)


def data_of(history: History) -> tuple[int, int] | None:
    """The checksum of the latest data and its first epoch, if `fit` has noted them."""
    return getattr(history, "_data", None)


HISTORY_LISTS = [each.name for each in fields(History)]
_lists_of = attrgetter(*HISTORY_LISTS)


def extend(histories: list[History], epochs: History) -> None:
    """All the lists grow in one call of C code, so Ctrl-C cannot leave them unequal."""
    any(map(list.extend, sum(map(_lists_of, histories), ()), _lists_of(epochs) * len(histories)))


@dataclass(frozen=True)
class EarlyStopping:
    """Stop `fit` after `patience` epochs without improvement, and end on the best epoch's weights.

    Args:
        monitor: the `History` list to watch: "val_loss", "val_accuracy" or "loss".
        min_delta: how much better than the best so far an epoch must be to count as an improvement.
    """

    patience: int = 10
    monitor: str = "val_loss"
    min_delta: float = 0.0

    def __post_init__(self) -> None:
        whole_number("patience", self.patience, least=1)
        choice("monitor", self.monitor, ("val_loss", "val_accuracy", "loss"))
        finite_number("min_delta", self.min_delta, least=0)
