"""Training on a private copy of a model's parameters, which it gets back only when they are whole and finite."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ... import optim
from ..._model.model import Model, OptimizerState, Stepwise, is_lazy, moment_names
from ...kernels import optimizers
from .. import heuristics, layout
from ..data.examples import Examples
from ..data.uneven import Uneven
from ..plan import phases
from ..plan.phases import Work
from ..plan.workspace import GRADIENT, MOMENTS, PARAMETERS, Workspace
from ..threads.ranks import ALONE, Ranks
from . import batches

_TEXTBOOK = optim.SGD(0.0)  # each call brings its own rate


def _rule_of(optimizer: Stepwise, rate: float) -> tuple[Callable[..., None], dict[str, Any]]:
    """An optimizer's kernel, and the fields of its `Rule`."""
    is_decoupled, decay = isinstance(optimizer, optim.AdamW), optimizer.weight_decay
    common = {"rate": rate, "decay": 0.0 if is_decoupled else decay, "shrink": 1 - rate * decay * is_decoupled}
    if isinstance(optimizer, optim.SGD):
        return optimizers.sgd, {"momentum": optimizer.momentum, "nesterov": optimizer.nesterov, **common}
    beta1, beta2 = optimizer.betas
    return optimizers.adam, {"momentum": beta1, "beta2": beta2, "epsilon": optimizer.eps, **common}


class Trainer:
    """A context in which to train a model that has been claimed, on examples that are read `like` those given.

    Without an optimizer it takes the textbook's steps, and leaves the model's optimizer state alone.
    """

    def __init__(
        self,
        model: Model,
        batch_size: int,
        like: Examples | None,
        optimizer: Stepwise | None = None,
        dropout: float = 0.0,
        ranks: Ranks = ALONE,
    ) -> None:
        self._model, self._batch_size, self._ranks = model, batch_size, ranks
        self._optimizer, self._keeps_state = optimizer or _TEXTBOOK, optimizer is not None
        self._moments = moment_names(self._optimizer)
        own_rows = layout.ceil_div(batch_size, ranks.size)
        shape = batches.shape_for(model, own_rows, like, dropout > 0, is_lazy(self._optimizer))
        self._in_pieces = shape.rows < batch_size or ranks.size > 1
        # Plain SGD needs no gradient: MBP3 and MBP4 add straight into the parameters.
        self._in_place = not (self._moments or self._optimizer.weight_decay or self._in_pieces)
        self._may_split = like is not None and like.uneven is not None  # a heavy batch, into pieces
        planes = 1 if self._in_place and not self._may_split else MOMENTS + len(self._moments)
        self._shape, self._share = shape._replace(planes=planes), like.reading.share if like else 1.0
        self._workspace, self._dropout = Workspace.take(self._shape), dropout
        self._steps_given = 0  # the count when the model was last level with the workspace

    def __enter__(self) -> Trainer:
        workspace, state = self._workspace, self._model.optimizer_state
        self.reload()
        if not workspace.is_new:
            workspace.planes[GRADIENT:], workspace.steps[0] = 0, 0
        workspace.job.dropout = self._dropout
        if self._keeps_state and state is not None and moment_names(state.optimizer) == self._moments:
            workspace.steps[0] = state.steps
            for plane, moment in enumerate(np.ascontiguousarray(state.moments, workspace.settings.dtype), MOMENTS):
                weights, biases = workspace.settings.weights_and_biases(moment)
                workspace.put(plane, weights + biases)
        self._steps_given = int(workspace.steps[0])
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # In the middle of a full batch there is no new step, and copying a wide network out would only delay Ctrl-C.
        if failure and issubclass(failure, KeyboardInterrupt) and self.batches_held():
            self._give_back()
        self._workspace.__exit__(failure)

    def batches_held(self) -> int:
        """How many steps the model has yet to be given."""
        return int(self._workspace.steps[0]) - self._steps_given

    def epochs_at_a_time(self, rows: int) -> int:
        """How many epochs of so many rows to `train` before each `finish`, if nothing must happen between them."""
        settings, size = self._shape.settings, self._shape.rows
        cycles = layout.ceil_div(rows, size) * batches.cycles(self._shape, self._share, not self._in_place)
        return heuristics.epochs_at_a_time(settings, cycles, rows, 1 + len(self._moments))

    def restart(self) -> None:
        """Go back to the model's state, after a run that has diverged."""
        self._workspace = Workspace(self._shape)
        self.__enter__()

    def reload(self) -> None:
        """Take the model's parameters again, after code that may have changed them."""
        self._workspace.load(self._model)

    def train(
        self,
        examples: Examples,
        order: np.ndarray | None,
        rate: float,
        *,
        epochs: int = 1,
        mean: bool = False,
        row_scales: np.ndarray | None = None,
        losses: np.ndarray | None = None,
        dropout_seed: int = 0,
        after_epoch: Callable[[], None] | None = None,
    ) -> None:
        """Visit the examples in `order`, or in their own, and step after each batch.

        `order` may hold several `epochs`, each of which ends with its own short batch. The gradient is the batch's sum,
        or its `mean`, with each position weighted by `row_scales`. Each position's cost goes to `losses`.
        """
        workspace, job = self._workspace, self._workspace.job
        optimizer, rule = _rule_of(self._optimizer, rate)
        workspace.feed(examples, order)
        workspace.rule.set(**rule)
        job.set(row_scales=row_scales, losses=losses)
        job.dropout_seed = dropout_seed
        summing = Work.on(examples, losses is not None)
        stepping = summing._replace(gradient=PARAMETERS) if self._in_place else summing._replace(optimizer=optimizer)

        uneven, rows = examples.uneven if self._may_split else None, job.positions // epochs
        by_epoch = bool(after_epoch or self._in_pieces or uneven)
        pitch = rows if by_epoch or epochs == 1 else layout.round_up(rows, self._batch_size)
        job.epoch_rows, job.epoch_pitch = rows, pitch if pitch > rows else 0
        span = pitch if by_epoch else epochs * pitch
        for first in range(0, epochs * pitch, span):
            for start, stop, in_pieces in self._runs(uneven, order, first, first + span):
                if in_pieces:
                    scale = 1 / (stop - start) if mean else 1.0
                    batches.sum_gradient(workspace, summing, examples, order, slice(start, stop), scale, self._ranks)
                    self._descend(optimizer)
                else:
                    job.scale, job.averages, job.gradient_scale = 1.0, mean, -rate if self._in_place else 1.0
                    batches.run(workspace, stepping, start, stop)
            if after_epoch:
                after_epoch()

    def _runs(
        self, uneven: Uneven | None, order: np.ndarray | None, first: int, end: int
    ) -> Iterable[tuple[int, int, bool]]:
        """Runs of whole batches, and whether each is one batch that must be summed before its step."""
        size = self._batch_size
        if self._in_pieces:
            return ((start, min(start + size, end), True) for start in range(first, end, size))
        return uneven.spans(order, first, end, size) if uneven else [(first, end, False)]

    def _descend(self, optimizer: Callable[..., None]) -> None:
        if self._shape.lazy:
            self._ranks.add_up(self._workspace.marks)
        self._workspace.program(phases.descent, optimizer).run(0, 1, 1)

    def weights(self) -> list[np.ndarray]:
        """A copy of the weights as they are now, which the model is not given."""
        flat = self._workspace.get(PARAMETERS)
        if flat is None:
            raise FloatingPointError("the weights overflowed")
        return self._model.settings.weights_and_biases(flat[0])[0]

    def finish(self, stage: str, loss: float = 0.0) -> None:
        """Give the model its new parameters, unless the run has diverged."""
        if not (loss - loss == 0 and self._give_back()):
            raise FloatingPointError(
                f"training diverged in {stage}: the weights or the cost overflowed. The network keeps its "
                "weights from before then. Lower the learning rate, or scale the data."
            )

    def _give_back(self) -> bool:
        model, workspace = self._model, self._workspace
        flat, state, steps = workspace.get(PARAMETERS), model.optimizer_state, int(workspace.steps[0])
        if flat is None:
            return False
        if self._keeps_state:
            moments = workspace.get(MOMENTS, len(self._moments))
            if moments is None:
                return False
            state = OptimizerState(self._optimizer, steps, moments)
        weights, biases = model.settings.weights_and_biases(flat[0])
        # No call comes between these, so no Ctrl-C does.
        model.weights, model.biases, model.optimizer_state, self._steps_given = weights, biases, state, steps
        return True
