"""Keeping a model level with the training state that its trainers work on.

After an update the state is ahead, and the model gets new arrays when it is next asked for any. Those may then be
edited, so until the next update each call from Python, or into compiled code, copies them back in.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any
from weakref import WeakSet

import numpy as np

from ..._model.model import Model, Stepwise, moment_names
from ...kernels.jit import linker
from ...kernels.nodes import PARAMETER_LISTS
from ...kernels.optimizers import Rule
from ...kernels.trainer import calls
from ...kernels.trainer import requests as r
from .. import layout
from ..plan.planes import MOMENTS
from .state import TrainingState

PLANES = MOMENTS + 2  # for any optimizer


class Live:
    """What all the trainers of one model share."""

    def __init__(self, model: Model) -> None:
        self.state, self.attributes = TrainingState(model.settings, PLANES), vars(model)
        counters = layout.zeros(5, np.int64)
        self.shared = counters.data  # a memoryview, which Python reads faster
        self.counters, self.version_given = counters, 0
        self.updater: tuple[Stepwise, Rule] | None = None  # the optimizer whose moments the state has
        self.sessions: WeakSet[Any] = WeakSet()
        self._plain = Model()  # the same attributes, with none watched
        self._plain.__dict__ = self.attributes
        self._session, self._claim = (
            r.Session(model.settings.dtype, shared=counters),
            linker.call(calls.claim, model.settings.dtype),
        )
        self.shared[r.MUST_LOAD] = 1

    @staticmethod
    def of(model: Model) -> Live:
        live = vars(model).get("live") or vars(model).setdefault("live", Live(model))
        model.__class__ = _WatchedModel
        return live

    def catch_up(self) -> None:
        """Give the model any steps that it lacks. Its arrays may be changed from here on."""
        shared = self.shared
        if shared[r.VERSION] != self.version_given:
            if not self._claim(self._session):
                raise RuntimeError(r.ERRORS[r.BUSY][1])
            try:
                self._give_back()
            finally:
                shared[r.IS_CLAIMED] = 0
        shared[r.MUST_LOAD] = 1

    def expect_edits(self) -> None:
        """Before a call from Python. The caller may hold the model's arrays, unless the state is ahead of them."""
        if self.shared[r.VERSION] == self.version_given:
            self.shared[r.MUST_LOAD] = 1

    def _give_back(self) -> None:
        if self.shared[r.VERSION] == self.version_given:  # another thread was first
            return
        optimizer = self.updater and replace(self.updater[0], lr=self.updater[1].rate)
        is_finite = self.state.give_back(self._plain, optimizer)
        self.version_given, self.shared[r.MUST_LOAD] = self.shared[r.VERSION], 1
        if not is_finite:
            self.state.wipe()
            raise FloatingPointError(
                "a trainer's steps overflowed. The network keeps its weights from when they were last read. "
                "Lower the learning rate."
            )

    def load(self) -> None:
        """Copy the model's arrays in, unless the state is ahead of them."""
        if self.shared[r.VERSION] == self.version_given:
            self.shared[r.WEIGHT_CHANGES] += self.state.planes.load(self._plain)
            if self._plain.optimizer_state is not self.state.moments_of:
                self.updater, self.shared[r.LAST_UPDATER] = None, 0
        for session in list(self.sessions):
            session.follow_model()
        self.shared[r.MUST_LOAD] = 0

    def take_moments(self, optimizer: Stepwise, rule: Rule, number: int) -> None:
        """Before a trainer's update that follows another's, or a `fit`."""
        if self.updater is None:
            self.state.load_moments(self._plain, optimizer)
        elif moment_names(self.updater[0]) != moment_names(optimizer):
            self.state.reset_moments(optimizer)
        self.updater, self.shared[r.LAST_UPDATER] = (optimizer, rule), number


def _watched(name: str) -> property:
    def read(model: _WatchedModel) -> Any:
        model.live.catch_up()
        return vars(model).get(name)

    def write(model: _WatchedModel, value: Any) -> None:
        model.live.catch_up()
        vars(model)[name] = value

    return property(read, write)


class _WatchedModel(Model):
    """A model that has had a trainer. Others are spared the cost of looking."""

    live: Live

    def set_arrays(self, parameters: list[Any], **others: Any) -> None:
        self.live.catch_up()
        super().set_arrays(parameters, **others)


for _name in (*PARAMETER_LISTS, "optimizer_state", "scaling", "threads"):
    setattr(_WatchedModel, _name, _watched(_name))
