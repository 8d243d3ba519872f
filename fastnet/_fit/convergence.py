"""When `fit` stops if it is given no `epochs`."""

import math

import numpy as np

from .._model.model import Optimizer, Stepwise
from .._model.settings import Settings

_MOST_EPOCHS, _MOST_STEPS = 200, 100_000  # whichever is longer counts, so small data gets more epochs
_MOST_ITERATIONS = 1000  # of a full-batch solver, which ends by itself once no step helps
_WINDOW_EPOCHS = 5  # at least, to see through noise
_WINDOW_STEPS, _SIGMOID_WINDOW_STEPS = (100, 5000), (1000, 5000)  # least and most. Sigmoid layers learn slowly.
_STEPS_PER_TARGET, _GAIN_FROM_NOISE = 10, 5  # times the targets per input, and over them. Chosen on small data sets.
_LEAST_GAIN = 0.01, 0.2  # its range, as a share of the loss
_NEGLIGIBLE = 0.001  # of the gain since the first window. On separable classes, the loss falls by a fraction for ever.


def most_epochs(optimizer: Optimizer, batches: int) -> int:
    """The limit, for epochs of so many batches."""
    return max(_MOST_EPOCHS, math.ceil(_MOST_STEPS / batches)) if isinstance(optimizer, Stepwise) else _MOST_ITERATIONS


class Convergence:
    """Compares the mean loss of each `window` of epochs with that of the window before.

    With few targets for each input, fitting their noise lowers the loss steadily, so only a quick fall counts.
    With many, there is little of that to fear, and a long window waits out plateaus.
    """

    def __init__(self, settings: Settings, rows: int, batches: int) -> None:
        targets_per_input = rows * settings.sizes[-1] / settings.sizes[0]
        limits = _SIGMOID_WINDOW_STEPS if "sigmoid" in settings.activation else _WINDOW_STEPS
        self.window = max(_WINDOW_EPOCHS, math.ceil(np.clip(_STEPS_PER_TARGET * targets_per_input, *limits) / batches))
        self._least_gain = float(np.clip(_GAIN_FROM_NOISE / targets_per_input, *_LEAST_GAIN))

    def is_reached(self, losses: list[float]) -> bool:
        window = self.window
        if len(losses) % window or len(losses) < 2 * window:
            return False
        stretches = losses[:window], losses[-2 * window : -window], losses[-window:]
        first, before, now = (math.fsum(stretch) / window for stretch in stretches)
        # Poisson's cost has an offset, so its size alone would overstate what is left to gain.
        return before - now <= max(self._least_gain * min(abs(now), losses[0] - now), _NEGLIGIBLE * (first - now))
