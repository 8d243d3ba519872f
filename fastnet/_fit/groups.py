"""Training several epochs at a time, where Python or copying the weights would take longer than one epoch."""

from collections.abc import Callable

import numpy as np

from .._engine import TrainingRun


def train_in_groups(
    run: TrainingRun, rng: np.random.Generator, epochs: range, most: int, train: Callable[[range], bool]
) -> None:
    """`train(group)` says whether to stop. If it diverges, it must have changed nothing but the generator.

    A group that diverges is run again epoch by epoch, so that the error and the weights are those of the right epoch.
    """
    most = most if isinstance(rng, np.random.Generator) else 1
    while epochs:
        group = epochs[:most]
        state = rng.bit_generator.state if len(group) > 1 else None
        try:
            if train(group):
                return
            epochs = epochs[most:]
        except FloatingPointError:
            if state is None:
                raise
            rng.bit_generator.state, most = state, 1
            run.restart()
