"""Lending a network's parameters to the engine, and taking them back only when they are whole and finite."""

from __future__ import annotations

import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _arrays, optim
from ._engine import rules, stepper
from ._engine.training import ALONE, PLAIN_SGD, Rule, Team, Trainer, Update
from ._engine.workspace import MOMENTS, PARAMETERS

if TYPE_CHECKING:
    from .network import Network

Optimizer = optim.SGD | optim.Adam

_locks: dict[int, threading.Lock] = {}  # by the network's id, so that networks stay plain to copy and pickle
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)


def claim(net: Network) -> threading.Lock:
    """The lock to hold while training. A bare lock, since Ctrl-C can skip an `__exit__` written in Python."""
    if id(net) not in _locks:
        _locks.setdefault(id(net), threading.Lock())
        weakref.finalize(net, _locks.pop, id(net), None)
    if _locks[id(net)].locked():
        raise RuntimeError(
            "this network is already being trained, by another thread or an outer call. "
            "Give each thread its own copy.deepcopy(net)."
        )
    return _locks[id(net)]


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


def step_quickly(net: Network, X: Any, Y: Any, rate: float) -> bool:
    """Take one small step on clean arrays. On anything else, change nothing and leave it to `Training`."""
    spec = net._spec
    if not (type(X) is type(Y) is np.ndarray and X.dtype == Y.dtype == spec.dtype and X.ndim == 2 and len(X)):
        return False
    if (X.shape[1], Y.shape) != (spec.sizes[0], (len(X), spec.sizes[-1])) or not rules.is_small_step(spec, len(X)):
        return False
    if spec.cost == "cross_entropy" and not 0 <= Y.min() <= Y.max() <= 1:
        return False
    with claim(net):
        flat = stepper.step(spec, *_arrays.parameters(spec, net.weights, net.biases), X, Y, rate)
        if flat is not None:
            net.weights, net.biases = spec.split(flat)
    return flat is not None


class Training:
    """A context in which to train a network that has been claimed.

    Without an optimizer it takes the textbook's steps, and leaves the network's optimizer state alone.
    """

    def __init__(
        self,
        net: Network,
        batch_size: int,
        reading: rules.Reading,
        optimizer: Optimizer | None = None,
        dropout: float = 0.0,
        team: Team = ALONE,
    ) -> None:
        self.net, self.optimizer = net, optimizer
        update = PLAIN_SGD if optimizer is None else update_of(optimizer)
        self.trainer = Trainer(net._spec, batch_size, reading, net.threads, update, dropout, team)
        self._ahead = False  # whether the engine has steps that the network has not
        self._steps_published = 0  # the engine's count, when it was last level with the network

    def __enter__(self) -> Training:
        self.reload()
        if self.optimizer is not None:
            self._load_optimizer_state()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is not None and issubclass(failure, KeyboardInterrupt) and self._has_new_steps():
            self._publish()
        self.trainer.__exit__(failure)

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
