"""Learning curves."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._extras import require
from .._history import History
from ._canvas import PLAIN_TEXT, new_figure, require_empty

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_MARKED_EPOCHS = 40
_MARKERS = ".x^s+v"  # the next one whenever the colours run out
_NO_LABEL = re.compile(r"_child\d+|_nolegend_")  # as Matplotlib marks lines that belong in no legend
_LOSS, _ACCURACY = "Loss", "Validation accuracy"  # the panels' labels, by which a later call finds them


def learning_curves(
    history: History | Sequence[History] | Mapping[Any, History], *, figure: Figure | None = None
) -> Figure:
    """The training and validation loss by epoch, and beside them the validation accuracy if there is any.

    Each run has its own colour. Training is solid, and validation dashed.

    Args:
        history: what `fit` returned, or `net.history` for all of a network's epochs. For several runs, a list
            of them, or a dict from name to history.
        figure: an empty one, or one with learning curves, to which these are added.
    """
    runs = _runs(history)
    with_accuracy = any(np.isfinite(run.val_accuracy).any() for _, run in runs)
    figure = new_figure(9 if with_accuracy else 4.5, 3.6) if figure is None else figure
    panels = _panels(figure, with_accuracy)
    earlier = sum(str(line.get_gid()).startswith("run-") for line in panels[_LOSS].lines)
    for number, (name, run) in enumerate(runs, earlier):
        _draw_run(panels, run, number, f"run {number + 1}" if name is None else str(name))

    is_alone = not earlier and isinstance(history, History)
    _add_legend(panels[_LOSS], without_prefix="run 1, " if is_alone else "")
    if _ACCURACY in panels and not is_alone:
        _add_legend(panels[_ACCURACY], without_prefix="")
    return figure


def _runs(history: Any) -> list[tuple[object, History]]:
    """Each history with its name, or with None."""
    if isinstance(history, Mapping):
        runs = list(history.items())
    else:
        runs = [(None, run) for run in (history if isinstance(history, list | tuple) else [history])]
    if not runs:
        raise ValueError(f"history must have at least one run, got an empty {type(history).__name__}")
    for _, run in runs:
        if not isinstance(run, History):
            raise TypeError(
                "history must be what fit returns, or net.history, or a list or dict of those, "
                f"got a {type(run).__name__}"
            )
        if not len(run):
            raise ValueError("history must have at least one epoch, got none. fit records them, and SGD does not.")
    return runs


def _panels(figure: Figure, with_accuracy: bool) -> dict[str, Axes]:
    """The axes for learning curves by their labels: those that the figure has, and any that it lacks."""
    panels = {str(ax.get_label()): ax for ax in figure.axes if ax.get_label() in (_LOSS, _ACCURACY)}
    if _LOSS not in panels:
        require_empty(figure)
    wanted = [_LOSS, _ACCURACY] if with_accuracy else [_LOSS]
    if wanted[-1] not in panels:
        grid = figure.add_gridspec(1, len(wanted))
        for column, label in enumerate(wanted):
            if label in panels:
                panels[label].set_subplotspec(grid[column])
            else:
                panels[label] = figure.add_subplot(grid[column], label=label, xlabel="Epoch", ylabel=label)
                _format_panel(panels[label])
    return panels


def _format_panel(ax: Axes) -> None:
    ticker = require("matplotlib.ticker", "matplotlib")
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    if ax.get_label() == _ACCURACY:
        ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.grid(alpha=0.3)


def _draw_run(panels: dict[str, Axes], run: History, number: int, name: str) -> None:
    lap = number // len(require("matplotlib", "matplotlib").rcParams["axes.prop_cycle"])
    style: dict[str, Any] = {"color": f"C{number}", "markevery": math.ceil(len(run) / _MOST_MARKED_EPOCHS)}
    if lap or len(run) <= _MOST_MARKED_EPOCHS:
        style["marker"] = _MARKERS[lap % len(_MARKERS)]
    panels[_LOSS].plot(run.loss, linestyle="-", label=f"{name}, training", gid=f"run-{number}", **style)
    if np.isfinite(run.val_loss).any():
        panels[_LOSS].plot(run.val_loss, linestyle="--", label=f"{name}, validation", **style)
    if np.isfinite(run.val_accuracy).any():
        panels[_ACCURACY].plot(run.val_accuracy, linestyle="--", label=name, **style)


def _add_legend(ax: Axes, without_prefix: str) -> None:
    lines = [line for line in ax.lines if not _NO_LABEL.fullmatch(str(line.get_label()))]
    # The texts are set afterwards, since a legend may leave out labels that start with an underscore.
    for text, line in zip(ax.legend(lines, [""] * len(lines), fontsize="small").texts, lines, strict=True):
        text.set(text=str(line.get_label()).removeprefix(without_prefix), **PLAIN_TEXT)
