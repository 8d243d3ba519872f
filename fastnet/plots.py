"""Pictures of a run and of a network. Needs Matplotlib.

Each function draws on the axes or the empty figure that it is given, or else on a new pyplot figure, and
returns it. None shows or saves anything. A network may be a `Network` or one of `fastnet.reference`'s.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import History, Network
from ._extras import require
from ._input import arrays, columns
from ._input.targets import classes_of_outputs
from .reference._base import BaseNetwork

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["confusion_matrix", "learning_curves", "mistakes", "weights"]

# Class names are the user's: "$5 to $10" is not mathematics.
_PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_NAMED_CLASSES = 30  # beyond this, counts and names would overlap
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
    figure = _new_figure(9 if with_accuracy else 4.5, 3.6) if figure is None else figure
    panels = _panels(figure, with_accuracy)
    earlier = sum(str(line.get_gid()).startswith("run-") for line in panels[_LOSS].lines)
    for number, (name, run) in enumerate(runs, earlier):
        _draw_run(panels, run, number, f"run {number + 1}" if name is None else str(name))

    is_alone = not earlier and isinstance(history, History)
    _add_legend(panels[_LOSS], without_prefix="run 1, " if is_alone else "")
    if _ACCURACY in panels and not is_alone:
        _add_legend(panels[_ACCURACY], without_prefix="")
    return figure


def confusion_matrix(
    net: Network | BaseNetwork,
    X: ArrayLike,
    y: ArrayLike,
    *,
    class_names: Iterable[object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """How many rows of each true class (down) were given each class (across).

    The shading is logarithmic, so that rare mistakes show beside the diagonal.

    Args:
        y: integer labels, as a vector or a column, or one-hot rows.
        class_names: one for each class, in the order of the labels.
    """
    names = _class_names(net, class_names)
    predicted, classes = _classify(net, X), len(names)
    cells = _labels(y, len(predicted), classes) * classes + predicted
    counts = np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    if ax is None:
        side = 2.5 + 0.35 * min(classes, _MOST_NAMED_CLASSES)
        ax = _new_figure(side, side).subplots()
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
    ax.set_xticks(range(0, classes, step), names[::step], **_PLAIN_TEXT, **(slant if max(map(len, names)) > 3 else {}))
    ax.set_yticks(range(0, classes, step), names[::step], **_PLAIN_TEXT)
    ax.set(xlabel="Predicted class", ylabel="True class", title=f"{counts.trace():,} of {counts.sum():,} right")
    ax.grid(False)
    return ax


def mistakes(
    net: Network | BaseNetwork,
    X: ArrayLike,
    y: ArrayLike,
    *,
    count: int = 24,
    shape: Sequence[int] | None = None,
    class_names: Iterable[object] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """The misclassified rows with the highest output for the wrong class, as images, the most confident first.

    Args:
        y: integer labels, as a vector or a column, or one-hot rows.
        count: show at most this many.
        shape: (height, width), or (height, width, 3) for colour. By default a square.
        class_names: one for each class, in the order of the labels.
    """
    names, shape, count = _class_names(net, class_names), _image_shape(net, shape), _count(count)
    outputs, predicted = _predict(net, X), _classify(net, X)
    labels = _labels(y, len(outputs), len(names))
    confidence = outputs.max(axis=1) if outputs.shape[1] > 1 else np.maximum(outputs, 1 - outputs)[:, 0]
    wrong = np.flatnonzero(predicted != labels)
    shown = wrong[np.argsort(-confidence[wrong], kind="stable")][:count]

    if isinstance(net, Network):
        X = columns.select(net._model.column_names, "X", X)
    figure, axes = _grid(figure, len(shown), max(1.45, 0.8 + 0.07 * max(map(len, names))), 1.6)
    for ax, row, image in zip(axes, shown, _rows(X, shown, shape), strict=True):
        ax.imshow(_stretched(image), cmap="gray_r", vmin=0, vmax=1, interpolation="nearest", origin="upper")
        title = f"{names[predicted[row]]} ({confidence[row]:.2f})\ntruly {names[labels[row]]}"
        ax.set_title(title, fontsize="small", **_PLAIN_TEXT)
        ax.set_ylabel(f"row {row}", fontsize="x-small")
    figure.suptitle(
        f"Most confident mistakes: {len(shown)} of {len(wrong):,}" if len(wrong) else "No mistakes", wrap=True
    )
    return figure


def weights(
    net: Network | BaseNetwork, *, count: int = 64, shape: Sequence[int] | None = None, figure: Figure | None = None
) -> Figure:
    """The weights into each neuron of the first layer, as images: red above zero, blue below.

    They are the weights for the inputs in their own units. Each image has its own scale.
    In colour images, zero is middle grey.

    Args:
        count: show at most this many neurons, from the first.
        shape: (height, width), or (height, width, 3) for colour. By default a square.
    """
    shape = _image_shape(net, shape)
    by_neuron = np.asarray(net.weights[0], np.float64).T[: _count(count)]
    if isinstance(net, Network) and net.scaling:
        by_neuron = by_neuron * net.scaling.input_factor
    images = by_neuron.reshape(-1, *shape)
    figure, axes = _grid(figure, len(images), 1.1, 1.3)
    for neuron, (ax, image) in enumerate(zip(axes, images, strict=True)):
        centred = 0.5 + 0.5 * image / (np.abs(image).max() or 1)
        ax.imshow(centred, cmap="RdBu_r", vmin=0, vmax=1, interpolation="nearest", origin="upper")
        ax.set_title(str(neuron), fontsize="small")
    figure.suptitle(f"First-layer weights: {len(images)} of {_sizes(net)[1]:,} neurons", wrap=True)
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
        _require_empty(figure)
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
        text.set(text=str(line.get_label()).removeprefix(without_prefix), **_PLAIN_TEXT)


def _require_empty(figure: Figure) -> None:
    if figure.axes:
        raise ValueError(f"figure must be empty, got one with {len(figure.axes)} axes. Clear it, or pass a subfigure.")


def _new_figure(width: float, height: float) -> Figure:
    return require("matplotlib.pyplot", "matplotlib").figure(figsize=(width, height), layout="constrained")


def _grid(figure: Figure | None, cells: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """Axes without ticks, in a grid somewhat wider than tall. A new figure gives each this many inches."""
    rows = max(1, round(math.sqrt(cells / 1.5)))
    across = math.ceil(cells / rows)
    if figure is None:
        figure = _new_figure(max(4, width * across), height * rows + 0.4)
    _require_empty(figure)
    return figure, [figure.add_subplot(rows, across, cell + 1, xticks=[], yticks=[]) for cell in range(cells)]


def _sizes(net: Network | BaseNetwork) -> list[int]:
    if isinstance(net, BaseNetwork):
        return [len(net.weights[0]), *map(len, net.biases)]
    if not isinstance(net, Network):
        raise TypeError(f"net must be a Network or one of fastnet.reference's, got a {type(net).__name__}")
    return list(net.sizes)


def _predict(net: Network | BaseNetwork, X: ArrayLike) -> np.ndarray:
    """The outputs, (rows, outputs). A reference network checks nothing itself."""
    if isinstance(net, Network):
        return np.atleast_2d(net.predict(X))
    inputs = arrays.numbers("X", arrays.inputs(_sizes(net)[0], "X", X)[0])
    finite = np.isfinite(inputs).all(axis=1)
    if not finite.all():
        raise arrays.not_finite(np.dtype(np.float64), "X", inputs, int(finite.argmin()))
    return net.feedforward(np.asarray(inputs, np.float64))[-1]


def _classify(net: Network | BaseNetwork, X: ArrayLike) -> np.ndarray:
    return np.atleast_1d(net.classify(X)) if isinstance(net, Network) else classes_of_outputs(_predict(net, X))


def _count(count: int) -> int:
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"count must be a whole number, at least 1, got {count!r}")
    return count


def _class_names(net: Network | BaseNetwork, class_names: Iterable[object] | None) -> list[str]:
    classes = max(2, _sizes(net)[-1])
    names = [str(name) for name in (range(classes) if class_names is None else class_names)]
    if len(names) != classes:
        raise ValueError(f"class_names must have one name for each of {classes} classes, got {len(names)}")
    return names


def _labels(y: ArrayLike, rows: int, classes: int) -> np.ndarray:
    values = np.atleast_1d(arrays.numbers("y", y))
    if len(values) != rows or values.size not in (rows, rows * classes):
        raise ValueError(f"y must have shape ({rows},) or, if one-hot, ({rows}, {classes}), got {values.shape}")
    values = values.reshape(rows, -1)
    if values.shape[1] == 1:
        labels, valid = values[:, 0], np.isin(values[:, 0].astype(object), range(classes))
    else:
        labels, valid = values.argmax(axis=1), ((values != 0).sum(axis=1) == 1) & (values == 1).any(axis=1)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"y must be labels from 0 to {classes - 1} or one-hot rows, got {values[row].tolist()} in row {row}"
        )
    return labels.astype(np.int64)


def _image_shape(net: Network | BaseNetwork, shape: Sequence[int] | None) -> tuple[int, ...]:
    inputs = _sizes(net)[0]
    sizes = np.array([math.isqrt(inputs)] * 2 if shape is None else shape)
    is_image = sizes.dtype.kind in "iu" and (sizes.shape == (2,) or (sizes.shape == (3,) and sizes[2] in (1, 3)))
    if not (is_image and sizes.min() > 0 and sizes.prod() == inputs):
        raise ValueError(
            f"shape must be (height, width) or (height, width, 3) with the network's {inputs} inputs in all, "
            f"got {shape}" + ", and they do not make a square" * (shape is None)
        )
    return tuple(sizes.tolist())


def _rows(X: Any, rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Some rows of any matrix that a network takes, as images."""
    matrix, _ = arrays.inputs(math.prod(shape), "X", X)
    return arrays.numbers("X", matrix[rows]).astype(np.float64).reshape(-1, *shape)


def _stretched(image: np.ndarray) -> np.ndarray:
    """From 0 to 1, however the inputs were scaled."""
    return (image - image.min()) / (np.ptp(image) or 1)
