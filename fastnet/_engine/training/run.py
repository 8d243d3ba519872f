"""One call's training, on many batches of examples."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from ... import optim
from ..._model.model import Model, Stepwise, is_lazy, moment_names
from .. import heuristics, layout
from ..data.examples import Examples
from ..data.uneven import Uneven
from ..plan.lowering import Work
from ..plan.planes import MOMENTS, PARAMETERS
from ..threads import machine
from ..threads.ranks import ALONE, Ranks
from . import batches, stages
from .state import TrainingState, steps_in_place

_TEXTBOOK = optim.SGD(0.0)  # each call brings its own rate


class TrainingRun:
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
        clip_norm: float | None = None,
        frozen: frozenset[int] = frozenset(),
        bfloat16: bool = False,
    ) -> None:
        self._model, self._batch_size, self._ranks, self._clip_norm = model, batch_size, ranks, clip_norm
        self._optimizer, self._own = optimizer or _TEXTBOOK, optimizer
        self._moments = len(moment_names(self._optimizer))
        own_rows = layout.ceil_div(batch_size, ranks.size)
        self._work = batches.work_for(
            model.settings, own_rows, like, frozen, dropout > 0, is_lazy(self._optimizer), bfloat16
        )
        self._in_pieces = self._work.rows < batch_size or ranks.size > 1
        self._in_place = steps_in_place(self._optimizer, clip_norm) and not self._in_pieces
        self._may_split = like is not None and like.uneven is not None  # a heavy batch, into pieces
        planes = 1 if self._in_place and not self._may_split else MOMENTS + self._moments
        self._state = TrainingState.take(model.settings, planes)
        self._state.job.dropout = dropout
        self._steps_given = 0  # the step count when the parameters were last copied out

    def __enter__(self) -> TrainingRun:
        self.reload()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        # In the middle of a full batch there is no new step, and copying a wide network out would only delay Ctrl-C.
        if failure and issubclass(failure, KeyboardInterrupt) and self.batches_held():
            self._give_back()
        self._state.__exit__(failure)

    def batches_held(self) -> int:
        """How many steps the model has yet to be given."""
        return int(self._state.steps[0]) - self._steps_given

    def epochs_at_a_time(self, rows: int) -> int:
        """How many epochs of so many rows to `train` before each `finish`, if nothing must happen between them."""
        settings, work = self._model.settings, self._work
        cycles = layout.ceil_div(rows, work.rows) * batches.cycles(settings, work, not self._in_place)
        return heuristics.epochs_at_a_time(settings, cycles, rows, 1 + self._moments)

    def restart(self) -> None:
        """Go back to the model's state, after a run that has diverged."""
        self._state.wipe()
        self.reload()

    def reload(self) -> None:
        """Take the model's parameters and moments again, after code that may have changed them."""
        self._state.planes.load(self._model)
        if self._own:
            self._state.load_moments(self._model, self._own)
        self._steps_given = int(self._state.steps[0])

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
        state, job = self._state, self._state.job
        optimizer = state.set_rule(self._optimizer, rate, self._clip_norm)
        state.feed(examples, order)
        job.set(row_scales=row_scales, losses=losses)
        job.dropout_seed, state.moments_of = dropout_seed, None
        summing = self._work.on(examples, losses is not None)
        updating = summing._replace(clips=self._clip_norm is not None, optimizer=optimizer)
        stepping = summing._replace(gradient=PARAMETERS) if self._in_place else updating

        uneven, rows = examples.uneven if self._may_split else None, job.positions // epochs
        by_epoch = bool(after_epoch or self._in_pieces or uneven)
        pitch = rows if by_epoch or epochs == 1 else layout.round_up(rows, self._batch_size)
        job.epoch_rows, job.epoch_pitch = rows, pitch if pitch > rows else 0
        span = pitch if by_epoch else epochs * pitch
        for first in range(0, epochs * pitch, span):
            for start, stop, in_pieces in self._runs(uneven, order, first, first + span):
                if in_pieces:
                    scale = 1 / (stop - start) if mean else 1.0
                    batches.sum_gradient(state, summing, examples, order, slice(start, stop), scale, self._ranks)
                    self._descend(updating)
                else:
                    job.scale, job.averages, job.gradient_scale = 1.0, mean, -rate if self._in_place else 1.0
                    batches.run(state, stepping, self._model.threads, start, stop)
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

    def _descend(self, work: Work) -> None:
        state, allowed = self._state, machine.allowed_threads(self._model.threads)
        if work.lazy:
            self._ranks.add_up(state.marks)
        threads = heuristics.threads_that_pay(heuristics.step_cycles(state.settings), allowed)
        state.program(stages.descent, work._replace(reading=heuristics.Reading()), threads).run(0, 1, 1)

    def weights(self) -> list[np.ndarray]:
        """A copy of the weights as they are now, which the model is not given."""
        flat, settings = self._state.planes.get(PARAMETERS), self._model.settings
        if flat is None:
            raise FloatingPointError("the weights overflowed")
        return settings.split(flat[0])[: settings.depth]

    def finish(self, stage: str, loss: float = 0.0) -> None:
        """Give the model its new parameters, unless the run has diverged."""
        if not (loss - loss == 0 and self._give_back()):
            raise FloatingPointError(
                f"training diverged in {stage}: the weights or the cost overflowed. The network keeps its "
                "weights from before then. Lower the learning rate, or scale the data."
            )

    def _give_back(self) -> bool:
        steps = int(self._state.steps[0])
        if is_given := self._state.give_back(self._model, self._own):
            self._steps_given = steps
        return is_given
