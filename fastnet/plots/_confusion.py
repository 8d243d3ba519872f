"""The confusion matrix, for networks and tables alike."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._extras import require
from ._canvas import PLAIN_TEXT, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_CLASSES = 30  # beyond this, counts and names would overlap


def draw_confusion(labels: np.ndarray, predicted: np.ndarray, names: list[str], ax: Axes | None) -> Axes:
    """`labels` and `predicted` are positions in `names`."""
    classes = len(names)
    counts = np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)
    if ax is None:
        side = 2.5 + 0.35 * min(classes, _MOST_NAMED_CLASSES)
        ax = new_figure(side, side).subplots()
    if ax.images:
        raise ValueError("ax must be empty, got axes that show an image already. Clear them, or pass others.")
    shade = require("matplotlib.colors", "matplotlib").SymLogNorm(1, vmin=0, vmax=counts.max())
    ax.imshow(counts, cmap="Blues", norm=shade, interpolation="nearest", origin="upper")
    if classes <= _MOST_NAMED_CLASSES:
        for row, column in np.argwhere(counts):
            count = counts[row, column]
            colour = "white" if shade(count) > 0.6 else "black"
            ax.text(column, row, str(count), color=colour, fontsize="small", ha="center", va="center")

    step = math.ceil(classes / _MOST_NAMED_CLASSES)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, classes, step), names[::step], **PLAIN_TEXT, **(slant if max(map(len, names)) > 3 else {}))
    ax.set_yticks(range(0, classes, step), names[::step], **PLAIN_TEXT)
    ax.set(xlabel="Predicted class", ylabel="True class", title=f"{counts.trace():,} of {counts.sum():,} right")
    ax.grid(False)
    return ax
