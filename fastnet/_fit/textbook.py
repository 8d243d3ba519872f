"""The data of the textbook's methods, and the loop of `SGD`. They honour a scaling, and never learn one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._engine import Examples, TrainingRun, gradient, small_gradient
from .._input import pixels, targets
from .._input.arrays import Matrix
from .._input.expected import Expected
from .._input.warn import warn
from .._model.model import Model
from .._model.scaling import scaled_targets
from .groups import train_in_groups
from .interruptible import interruptible
from .slope_check import check_slope


def _checked(model: Model, names: tuple[str, str], X: Any, Y: Any) -> tuple[Matrix, np.ndarray, Expected]:
    """X as a matrix, Y in the last layer's units, and what the model should expect once it has trained on them.

    The textbook trains on whatever it is given, so data that will train badly gets only a warning.
    """
    (x_name, y_name), outputs = names, model.settings.outputs
    matrix, _ = model.expected.matrix(x_name, X)
    expected, rows = model.expected.after_training_on(X, matrix), matrix.shape[0]
    Y = expected.targets(y_name, Y, X)
    expected = expected.with_targets(Y, outputs.target_width)
    if expected.pixel_range == pixels.RAW and model.pixel_range is None and model.scaling is None:
        warn(f"{x_name} looks like pixels from 0 to 255, which train badly as they are. Divide it by 255, or use fit.")
    Y = targets.targets(outputs, y_name, Y, rows, x_name, labels_too=False)
    if complaint := targets.out_of_reach(outputs, y_name, Y):
        warn(complaint)
    return matrix, scaled_targets(model.scaling, Y, outputs.dtype), expected


def _examples(
    model: Model, name: str, X: Matrix, Y: np.ndarray, batch_size: int | None = None, epochs: int | None = None
) -> Examples:
    examples = Examples.for_training(model, name, X, Y, min(batch_size or len(Y), len(Y)), epochs)
    check_slope(model, examples.X, Y, model.scaling, again=epochs is not None and model.pixel_range is None)
    return examples


def prepare(
    model: Model, names: tuple[str, str], X: Any, Y: Any, batch_size: int | None = None, epochs: int | None = None
) -> tuple[Examples, Expected]:
    """The examples for so many epochs, or else for one batch, and what the model should expect once it has trained."""
    matrix, Y, expected = _checked(model, names, X, Y)
    return _examples(model, names[0], matrix, Y, batch_size, epochs), expected


def backprop(model: Model, X: Any, Y: Any) -> list[np.ndarray]:
    """The gradient of the summed cost, for each parameter."""
    matrix, Y, _ = _checked(model, ("X_train", "Y_train"), X, Y)
    return small_gradient(model, matrix, Y) or gradient(_examples(model, "X_train", matrix, Y))


def _announce(epochs: range) -> None:
    print("".join([f"Epoch {epoch} complete\n" for epoch in epochs]), end="")


def run_sgd(examples: Examples, epochs: int, batch_size: int, rate: float, score: Callable[[], str] | None) -> None:
    """Print a line for each epoch, with the `score` if there is one."""
    model, count = examples.model, examples.count
    order = mask = np.arange(count, dtype=np.int64)

    def shuffle(epochs: int) -> tuple[np.ndarray, np.ndarray]:
        """The next epochs' orders, and the mask after them."""
        orders, last, shuffled = np.empty((epochs, count), np.int64), order, mask.copy()
        for each in orders:
            model.rng.shuffle(shuffled)
            each[:] = last = last[shuffled]  # the textbook's shuffles compound
        return orders, shuffled

    def train(group: range) -> bool:
        nonlocal order, mask
        orders, shuffled = interruptible(count, lambda: shuffle(len(group)))
        try:
            run.train(examples, orders.ravel(), rate, epochs=len(group))
        except KeyboardInterrupt:
            if len(group) > 1:
                _announce(group[: run.batches_held() // math.ceil(count / batch_size)])
            raise
        run.finish(f"epoch {group[0]}")
        order, mask = orders[-1], shuffled
        if score is None:
            _announce(group)
        else:
            print(f"Epoch {group[0]} : {score()}")
            run.reload()
        return False

    with model.claim(), TrainingRun(model, batch_size, examples) as run:
        train_in_groups(run, model.rng, range(epochs), 1 if score else run.epochs_at_a_time(count), train)
