"""When `fit` stops if it is given no `epochs`."""

import math
from statistics import fmean

from .._model.model import Optimizer, Stepwise
from .._model.settings import Settings

# Each pair is a number of epochs and a number of steps. Whichever is longer counts, so small data gets more epochs.
_LIMIT = 200, 100_000
_WINDOW = 5, 100  # long enough to see through noise. A longer one lets a network learn the noise of a small table.
_SIGMOID_WINDOW = 5, 1000  # sigmoid layers learn slowly, and cross long plateaus
_MOST_ITERATIONS = 1000  # of a full-batch solver, which ends by itself once no step helps
_LEAST_GAIN = 0.01  # of the loss
_NEGLIGIBLE = 0.001  # of the gain since the first window. On separable classes, the loss falls by a fraction for ever.


def _epochs(length: tuple[int, int], batches: int) -> int:
    epochs, steps = length
    return max(epochs, math.ceil(steps / batches))


def most_epochs(optimizer: Optimizer, batches: int) -> int:
    """The limit, for epochs of so many batches."""
    return _epochs(_LIMIT, batches) if isinstance(optimizer, Stepwise) else _MOST_ITERATIONS


class Convergence:
    """Compares the mean loss of each `window` of epochs with that of the window before."""

    def __init__(self, settings: Settings, batches: int) -> None:
        self.window = _epochs(_SIGMOID_WINDOW if "sigmoid" in settings.activation else _WINDOW, batches)

    def is_reached(self, losses: list[float]) -> bool:
        window = self.window
        if len(losses) % window or len(losses) < 2 * window:
            return False
        before, now = fmean(losses[-2 * window : -window]), fmean(losses[-window:])
        gained = fmean(losses[:window]) - now
        # Poisson's cost has an offset, so its size alone would overstate what is left to gain.
        return before - now <= max(_LEAST_GAIN * min(abs(now), losses[0] - now), _NEGLIGIBLE * gained)
