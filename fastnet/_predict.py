"""Running a network forward on checked inputs, in bounded memory, with errors in the user's terms."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from . import _arrays, _targets
from ._engine import inference
from ._engine.tables import Matrix, NotFiniteError

if TYPE_CHECKING:
    from .network import Network

_WINDOW_ITEMS = 2**20  # outputs, or gathered inputs, held at a time


def activations(
    net: Network, name: str, X: Matrix, layers: tuple[int, ...], y: np.ndarray | None = None, part: slice | None = None
) -> list[np.ndarray]:
    """Some layers' activations, then each row's cost if there are targets. Only for a `part` of X, if given."""
    spec = net._spec
    weights, biases = _arrays.parameters(spec, net.weights, net.biases)
    try:
        return inference.propagate(spec, weights, biases, X if part is None else X[part], y, net.threads, layers)
    except NotFiniteError as error:
        raise _arrays.not_finite(spec, name, X, error.row + (part.start if part else 0)) from None
    except inference.ParametersNotFiniteError:
        raise _arrays.parameters_not_finite(weights, biases) from None


def windows(start: int, stop: int, width: int) -> Iterator[slice]:
    size = max(1, _WINDOW_ITEMS // width)
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def classes(net: Network, name: str, X: Matrix) -> np.ndarray:
    sizes, labels = net._spec.sizes, np.empty(X.shape[0], np.int64)
    for part in windows(0, len(labels), sizes[-1]):
        [outputs] = activations(net, name, X, (len(sizes) - 1,), part=part)
        labels[part] = _targets.classes_of_outputs(outputs)
    return labels
