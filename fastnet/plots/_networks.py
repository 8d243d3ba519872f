"""A network's answers and weights."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._input import arrays, columns
from .._input.targets import classes_of_outputs
from ..network import Network
from ..reference._base import BaseNetwork
from ._canvas import PLAIN_TEXT, checked_count, new_figure, require_empty
from ._confusion import draw_confusion

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
    predicted = _classify(net, X)
    return draw_confusion(_labels(y, len(predicted), len(names)), predicted, names, ax)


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
    names, shape, count = _class_names(net, class_names), _image_shape(net, shape), checked_count(count)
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
        ax.set_title(title, fontsize="small", **PLAIN_TEXT)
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
    by_neuron = np.asarray(net.weights[0], np.float64).T[: checked_count(count)]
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


def _grid(figure: Figure | None, cells: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """Axes without ticks, in a grid somewhat wider than tall. A new figure gives each this many inches."""
    rows = max(1, round(math.sqrt(cells / 1.5)))
    across = math.ceil(cells / rows)
    if figure is None:
        figure = new_figure(max(4, width * across), height * rows + 0.4)
    require_empty(figure)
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
