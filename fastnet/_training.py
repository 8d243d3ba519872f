"""Lending a network's parameters to the engine, and taking them back only when they are whole and finite."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _arrays, optim
from ._engine.training import ALONE, PLAIN_SGD, Rule, Team, Trainer, Update
from ._engine.workspace import MOMENTS, PARAMETERS

if TYPE_CHECKING:
    from .network import Network

Optimizer = optim.SGD | optim.Adam

# Every `Training` that has been entered, oldest first. A network belongs to the first that is still running.
_claims: list[Training] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_claims.clear)


class OptimizerState(NamedTuple):
    optimizer: Optimizer
    steps: int
    moments: np.ndarray  # (0 to 2, parameters), each row in the order of `Spec.split`


def update_of(optimizer: Optimizer) -> Update:
    if isinstance(optimizer, optim.SGD):
        return Update(Rule.MOMENTUM, optimizer.momentum, optimizer.nesterov, decay=optimizer.weight_decay)
    beta1, beta2 = optimizer.betas
    return Update(
        Rule.ADAM, beta1, False, beta2, optimizer.eps, optimizer.weight_decay, isinstance(optimizer, optim.AdamW)
    )


def load_parameters(net: Network, trainer: Trainer) -> None:
    weights, biases = _arrays.parameters(net._spec, net.weights, net.biases)
    if not trainer.workspace.put(PARAMETERS, weights, biases):
        raise _arrays.parameters_not_finite(weights, biases)


class Training:
    """A context in which this thread alone trains a network.

    Without an optimizer it takes the textbook's steps, and leaves the network's optimizer state alone.
    """

    def __init__(
        self,
        net: Network,
        batch_size: int,
        optimizer: Optimizer | None = None,
        dropout: float = 0.0,
        team: Team = ALONE,
    ) -> None:
        self.net, self.optimizer = net, optimizer
        update = PLAIN_SGD if optimizer is None else update_of(optimizer)
        self.trainer = Trainer(net._spec, batch_size, net.threads, update, dropout, team)
        self._ahead = False  # whether the engine has steps that the network has not
        self._steps_published = 0  # the engine's count, when it was last level with the network
        self._caller: FrameType | None = None  # the frame with the `with` statement

    def __enter__(self) -> Training:
        try:
            self._caller = sys._getframe(1)
            self._claim()
            self.reload()
            if self.optimizer is not None:
                self._load_optimizer_state()
        except BaseException:
            self._release()
            raise
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is not None and issubclass(failure, KeyboardInterrupt) and self._has_new_steps():
                self._publish()
            self.trainer.__exit__(failure)
        finally:
            self._release()

    def _claim(self) -> None:
        _claims.append(self)
        for claim in _claims.copy():
            if claim is self:
                return
            if claim.net is self.net:
                if claim._is_running():
                    raise RuntimeError(
                        "this network is already being trained, by another thread or an outer call. "
                        "Give each thread its own copy.deepcopy(net)."
                    )
                claim._release()

    def _is_running(self) -> bool:
        """Ctrl-C can strike `__exit__` before its first line, and so leave a claim behind."""
        caller = self._caller
        try:
            if caller is not None:
                caller.clear()  # Python refuses while the frame runs, in any thread
        except RuntimeError:
            return True
        return False

    def _release(self) -> None:
        self._caller = None
        with suppress(ValueError):
            _claims.remove(self)

    def reload(self) -> None:
        """Take the network's parameters again, after code that may have changed them."""
        load_parameters(self.net, self.trainer)

    def _load_optimizer_state(self) -> None:
        state, workspace = self.net._optimizer_state, self.trainer.workspace
        # The number of moments tells the kinds of optimizer apart.
        if state is not None and len(state.moments) == self.trainer.update.moments:
            workspace.steps[0] = state.steps
            for plane, moment in enumerate(state.moments, MOMENTS):
                workspace.put(plane, *self.net._spec.split(moment))

    def train(self, *arguments: Any, **options: Any) -> None:
        """`Trainer.train`."""
        if not self._ahead:
            self._steps_published = self.trainer.workspace.steps[0]
        self._ahead = True
        self.trainer.train(*arguments, **options)

    def _has_new_steps(self) -> bool:
        """In the middle of a full batch it has none, and copying a wide network out would only delay Ctrl-C."""
        counts_steps = not self.trainer.direct
        return self._ahead and not (counts_steps and self.trainer.workspace.steps[0] == self._steps_published)

    def finish(self, stage: str, loss: float = 0.0) -> None:
        """Give the network its new parameters, unless the run has diverged."""
        if not (loss - loss == 0 and self._publish()):
            raise FloatingPointError(
                f"training diverged in {stage}: the weights or the cost overflowed. The network keeps its "
                "weights from before then. Lower the learning rate, or scale the data."
            )

    def _publish(self) -> bool:
        net, workspace = self.net, self.trainer.workspace
        flat, finite = workspace.get(PARAMETERS)
        state = net._optimizer_state
        if finite and self.optimizer is not None:
            moments, finite = workspace.get(MOMENTS, self.trainer.update.moments)
            state = OptimizerState(self.optimizer, int(workspace.steps[0]), moments)
        if finite:
            weights, biases = net._spec.split(flat[0])
            net.weights, net.biases, net._optimizer_state = weights, biases, state  # no call between, so no Ctrl-C
        self._ahead = False
        return finite
