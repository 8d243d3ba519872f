"""The one training state, which every way of training drives."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ... import optim
from ..._cached import cached_property
from ..._model.model import Model, OptimizerState, Stepwise, moment_names
from ..._model.settings import Settings
from ...kernels import optimizers
from .. import layout
from ..plan.planes import GRADIENT, MOMENTS, PARAMETERS
from ..plan.workspace import Workspace


def steps_in_place(optimizer: Stepwise, clip_norm: float | None) -> bool:
    """Plain SGD needs no gradient: MBP3 and MBP4 add straight into the parameters."""
    return not (moment_names(optimizer) or optimizer.weight_decay or clip_norm)


class TrainingState(Workspace):
    """A network's parameters, gradient and moments as the kernels hold them, with the programs that train them.

    It outlasts a call, so the next one plans nothing, and copies in only what may have changed. Between steps the
    gradient is zero. The model gets the parameters back only when they are whole and finite.
    """

    def __init__(self, settings: Settings, plane_count: int, like: TrainingState | None = None) -> None:
        """One that is `like` another shares its numbers, and has a rule and programs of its own."""
        super().__init__(settings, plane_count)
        self.steps: np.ndarray = like.steps if like else layout.zeros(1, np.int64)
        self.missed: np.ndarray = like.missed if like else layout.zeros(settings.depth, np.int64)
        if like:
            self.planes = like.planes
        self.clipping = layout.zeros(1, np.float64)
        self.rule = optimizers.Rule(
            settings.dtype, plane=self.planes.pitch, steps=self.steps, missed=self.missed, clipping=self.clipping
        )
        self.moments_of: OptimizerState | None = None  # the one that the planes hold, until the next step

    @cached_property
    def marks(self) -> np.ndarray:
        """See kernels/lazy.py. They are all zero between batches."""
        return layout.zeros(self.settings.sizes[0], self.settings.dtype)[None]

    def load_moments(self, model: Model, optimizer: Stepwise) -> None:
        """Take the model's optimizer state if it is of this optimizer's kind, and else start afresh."""
        state, held, self.moments_of = model.optimizer_state, self.moments_of, None
        if state is None or moment_names(state.optimizer) != moment_names(optimizer):
            self.reset_moments(optimizer)
            return
        self.steps[0], self.missed[:] = state.steps, state.missed_steps or 0
        if state is not held:
            for plane, moment in enumerate(np.ascontiguousarray(state.moments, self.settings.dtype), MOMENTS):
                self.planes.put(plane, self.settings.split(moment))

    def reset_moments(self, optimizer: Stepwise) -> None:
        self.steps[0], self.missed[:] = 0, 0
        self.planes.buffer[MOMENTS : MOMENTS + len(moment_names(optimizer))] = 0

    def set_rule(self, optimizer: Stepwise, rate: float, clip_norm: float | None) -> Callable[..., None]:
        """Give the kernels an optimizer's numbers, and return its kernel."""
        rule, is_decoupled, decay = self.rule, isinstance(optimizer, optim.AdamW), optimizer.weight_decay
        rule.rate, (rule.decay, rule.decoupled) = rate, (0.0, decay) if is_decoupled else (decay, 0.0)
        rule.clip_norm, self.clipping[0] = clip_norm or np.inf, 1.0
        if isinstance(optimizer, optim.SGD):
            rule.momentum, rule.nesterov = optimizer.momentum, optimizer.nesterov
            return optimizers.sgd
        (rule.momentum, rule.beta2), rule.epsilon = optimizer.betas, optimizer.eps
        return optimizers.adam

    def give_back(self, model: Model, optimizer: Stepwise | None) -> bool:
        """Give the model new arrays, and the state of an `optimizer`, unless some number is not finite."""
        flat, state = self.planes.get(PARAMETERS), model.optimizer_state
        if optimizer is not None:
            if (moments := self.planes.get(MOMENTS, len(moment_names(optimizer)))) is None:
                return False
            missed = tuple(self.missed.tolist())
            self.moments_of = state = OptimizerState(
                optimizer, int(self.steps[0]), moments, (), missed if any(missed) else ()
            )
        if flat is not None:
            model.set_arrays(self.settings.split(flat[0]), optimizer_state=state)
        return flat is not None

    def take_gradient(self) -> np.ndarray | None:
        """The gradient as a flat vector, or None if it has overflowed. It is zero afterwards."""
        flat = self.planes.get(GRADIENT)
        self.planes.buffer[GRADIENT].fill(0)
        return None if flat is None else flat[0]

    def wipe(self) -> None:
        """After an overflow, which may have left NaN anywhere."""
        self.planes.buffer[:], self.moments_of = 0, None
        if "marks" in vars(self):
            self.marks[:] = 0
