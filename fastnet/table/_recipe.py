"""The settings of the encoding and the networks, by the table's shape. Saved files depend on none of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .. import optim
from .._history import History

_USUAL_ROWS = 3000  # the size at which epochs and batches are stated
_TINY_ROWS = 200  # up to here, a fit's time is mostly the fixed cost of its epochs
_MOST_CODE_ITEMS = 2**25  # a table whose piecewise-linear codes would have more gets fewer bins
_SMALL_ROWS, _SMALL_CELLS = 10_000, 60_000  # a table within both can afford twice the networks


class Style(NamedTuple):
    """What differs between one table's members: a few of `Recipe`'s settings, and factors on three more."""

    quantiles: int = 4
    leaves: int = 10
    code_scale: float = 2.0
    dropout: float = 0.0
    epochs: float = 1.0
    lr: float = 1.0
    weight_decay: float = 1.0


USUAL_STYLE = Style()
_FOR_NOISE = (
    Style(quantiles=12, leaves=0, code_scale=1.5, dropout=0.2),
    Style(quantiles=12, leaves=4, code_scale=1.5, dropout=0.15, epochs=0.7, weight_decay=2),
)
_FOR_DETAIL = (
    Style(quantiles=12, leaves=16, code_scale=3, epochs=1.6, lr=0.7, weight_decay=1.4),
    Style(epochs=1.4, weight_decay=1.7),
)


def styles_after(best_epoch: float) -> tuple[Style, ...]:
    """The styles that the other members take in turn, if the first were best after this share of their epochs."""
    if best_epoch < 0.33:
        return _FOR_NOISE
    return _FOR_DETAIL if best_epoch > 0.5 else (_FOR_DETAIL[0], _FOR_NOISE[0], _FOR_DETAIL[1], _FOR_NOISE[1])


@dataclass(frozen=True, kw_only=True)
class Recipe:
    # Encoding
    quantiles: int  # bins of equal counts, for each number. With none, a number is only scaled.
    leaves: int  # of the tree on that one column, whose splits are edges too
    least_leaf_rows: int = 8
    most_categories: int  # of a column; the rest are pooled
    sample_rows: int = 50_000  # that the encoding is fitted on
    number_scale: float = 1.5  # a scaled number's interquartile range
    clip: float = 4.5  # its bound
    code_scale: float  # the length of a code whose bins are all full
    most_steps: int = 63  # of a number that zigzags
    least_step_chi2: float = 8.0  # each step's significance
    least_turns: int = 8  # from rising to falling or back, that make a zigzag

    most_unscreened: int = 100  # up to this many columns, screening must beat a network that weighs them all alike

    # Networks
    networks: int  # one for each fold
    hidden: tuple[int, ...] = (64, 64)
    multiclass_hidden: tuple[int, ...]
    first_weights: float = 0.25  # a factor on the first layer's starting weights, so that idle columns start quiet
    optimizer: optim.AdamW
    dropout: float
    epochs: int
    patience: float = 0.5  # the share of them that may pass without a gain
    batch_size: int


def warm_cosine(epoch: int, epochs: int, history: History) -> float:
    """The rate's factor rises through the first tenth of the epochs, under a falling cosine."""
    return min(1, (epoch + 1) / (epochs / 10 + 1)) * optim.Cosine()(epoch, epochs, history)


def _networks(rows: int, columns: int) -> int:
    if not _TINY_ROWS / 2 < rows <= _SMALL_ROWS:
        return min(5, rows)
    return min(max(round(10 * (rows * columns / _SMALL_CELLS) ** -0.4), 5), 10)


def recipe_for(rows: int, columns: int, style: Style = USUAL_STYLE) -> Recipe:
    size, is_tiny = rows / _USUAL_ROWS, rows <= _TINY_ROWS
    room = min(max(_MOST_CODE_ITEMS // (rows * columns), 4) / (style.quantiles + style.leaves), 1)
    epochs = min(max(rows // 6, 8), 32) if is_tiny else max(round(22 * size**-0.4), 6)
    weight_decay = 0.15 * max(size / 2, 1) ** -0.6
    return Recipe(
        quantiles=round(room * style.quantiles),
        leaves=round(room * style.leaves),
        code_scale=style.code_scale,
        most_categories=min(max(16384 // columns, 32), 1024),
        networks=_networks(rows, columns),
        multiclass_hidden=(64, 128) if size > 2 else (64, 64),
        optimizer=optim.AdamW(0.03 * style.lr, (0.9, 0.95), weight_decay=weight_decay * style.weight_decay),
        dropout=style.dropout,
        epochs=int(epochs * style.epochs),
        batch_size=max(6, 6 * (rows // 48)) if is_tiny else 6 * round(16 * size**0.3),
    )
