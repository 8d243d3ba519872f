"""Python's side of one trainer: it plans each stage when the kernels first need it, and runs large ones on threads."""

from __future__ import annotations

import ctypes
import itertools
import sys
import threading
from functools import partial

import numpy as np

from ..._model.functions import cost_parameters
from ..._model.model import Model, Stepwise, is_lazy
from ..._model.scaling import Scaling
from ...kernels.jit import linker
from ...kernels.jit.types import array_of, matrix_of
from ...kernels.nodes import skip
from ...kernels.runtime.tasks import share_each_batch
from ...kernels.trainer import calls
from ...kernels.trainer import requests as r
from ...kernels.trainer.arrays import Units
from .. import heuristics, layout
from ..plan.lowering import Rows, Work
from ..plan.passes import Passes
from ..plan.planes import GRADIENT, PARAMETERS
from ..threads import machine
from ..threads.program import Program, op_list
from . import stages
from .live import PLANES, Live
from .state import TrainingState

_Question = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 3)
_GROWTH = 1.5  # of a stage's buffers, at least, so that ever larger batches are seldom planned
_THREAD_CYCLES = 150_000  # of a stage, which repay the way through Python to the threads
_NEVER = sys.maxsize
_numbers = itertools.count(1)


class Session:
    """`struct` is what the kernels of kernels/trainer work on."""

    def __init__(
        self, model: Model, optimizer: Stepwise, clip_norm: float | None, frozen: frozenset[int], bfloat16: bool
    ) -> None:
        self.settings, self.live, self._optimizer = model.settings, Live.of(model), optimizer
        settings, dtype = self.settings, self.settings.dtype
        self.state = state = TrainingState(settings, PLANES, like=self.live.state)
        kernel = state.set_rule(optimizer, optimizer.lr, clip_norm)
        self._work = Work(1, frozen=frozen, optimizer=kernel, lazy=is_lazy(optimizer), bfloat16=bfloat16)
        self._lowerings: dict[int, Rows] = {}  # for PREDICT, FORWARD and STEP
        self._stages = [r.Stage(dtype) for _ in range(r.UPDATE + 1)]
        self._units: dict[str, Units] = {}
        self._own_cost = layout.matrix(2, settings.sizes[-1], dtype)
        self._level_with: tuple[Scaling | None, int | None] | None = None  # the model's scaling and threads
        self.error: BaseException | None = None  # raised while the kernels were waiting for an answer

        self._callback, self._own = _Question(self._answer), layout.zeros(3, np.int64)
        cost, whole = settings.outputs.cost, state.planes.buffer[:, None, : state.planes.used]
        state.job.gradient_scale = 1.0
        self.struct = r.Session(
            dtype,
            serve=linker.address(calls.serve, dtype),
            ask_python=ctypes.cast(self._callback, ctypes.c_void_p).value,
            shared=self.live.counters,
            own=self._own,
            number=next(_numbers),
            inputs=settings.sizes[0],
            outputs=settings.sizes[-1],
            most_rows=heuristics.piece_rows(settings, 1.0),
            stages=array_of(self._stages),
            job=state.job,
            rule=state.rule,
            scratch=matrix_of(state.scratch(1), dtype),
            parameters=matrix_of(whole[PARAMETERS], dtype),
            gradient=matrix_of(whole[GRADIENT], dtype),
            marks=matrix_of(state.marks if self._work.lazy else whole[GRADIENT, :, :0], dtype),
            least_target=cost.targets[0],
            most_target=cost.targets[1],
            shares_target=cost.shares_target,
            cost_failures=state.failure.target("count"),
        )
        self.serve = partial(linker.call(calls.serve_python, dtype), self.struct)
        self.follow_model()
        self.live.sessions.add(self)

    def _answer(self, question: int, request: int, rows: int) -> None:
        try:
            if question == r.LOAD:
                self.live.load()
            elif question == r.PLAN:
                self._plan(request, rows)
            elif question == r.RUN_ON_THREADS:
                self._run_on_threads(request, rows)
            else:
                self.live.take_moments(self._optimizer, self.state.rule, self.struct.number)
            self._own[r.IS_ANSWERED] = 1
        except BaseException as error:  # none can pass through the kernels
            self.error = error

    def follow_model(self) -> None:
        """Take up the model's scaling and its limit on threads, if either has changed."""
        settings, attributes = self.settings, self.live.attributes
        scaling, threads = attributes.get("scaling"), attributes.get("threads")
        if self._level_with == (scaling, threads):
            return
        plain = Scaling.neutral(settings.sizes)
        input_shift, input_factor, output_shift, output_factor = (scaling or plain).vectors
        width = settings.outputs.target_width  # if it differs from the outputs', they have no scaling
        changes = {
            "inputs": (input_shift, input_factor),
            "outputs": (output_shift, 1 / output_factor),
            "slopes": (plain.output_shift, 1 / output_factor),
            "input slopes": (plain.input_shift, input_factor),
            "targets": (np.resize(output_shift, width), np.resize(output_factor, width)),
        }
        self._units = {
            name: Units(settings.dtype, shift=shift, factor=factor) for name, (shift, factor) in changes.items()
        }
        own_units = cost_parameters(settings.cost, settings.output, scaling, in_own_units=True)
        trained = cost_parameters(settings.cost, settings.output, scaling, in_own_units=False)
        self._own_cost[0], self._own_cost[1], self.state.cost_parameters[0], self.state.cost_parameters[1] = (
            *own_units[:2], *trained[:2],
        )  # fmt: skip
        vectors = b"".join(vector.tobytes() for vector in (scaling or plain).vectors)
        design = hash((tuple(each[:3] for each in settings.parameters), settings.dtype, vectors))
        if design != self.struct.design:
            self._own[r.FORWARD_ROWS] = 0
        self.struct.set(design=design, cost_unit=own_units.unit, target_units=self._units["targets"])
        for stage in self.struct.target("stages"):
            stage.capacity = 0
        self._level_with = scaling, threads

    # Planning

    def _plan(self, request: int, rows: int) -> None:
        owner = request if request in (r.PREDICT, r.STEP, r.CLIP, r.UPDATE) else r.FORWARD
        lowering, dtype = self._lowerings.get(owner), self.settings.dtype
        if lowering is None or lowering.work.rows < rows:
            work = self._work._replace(rows=max(rows, int(_GROWTH * lowering.work.rows)) if lowering else rows)
            self._lowerings[owner] = lowering = self._new_lowering(owner, work)
        passes = self._passes(request, lowering, 1)
        source, result = self._ends(request, lowering)
        stage = self._stages[request]
        stage.set(
            ops=op_list(passes.ops, dtype), capacity=lowering.work.rows, threaded_rows=self._threaded_rows(request)
        )
        stage.set(source=matrix_of(source[0], dtype), source_units=self._units[source[1]])
        stage.set(result=matrix_of(result[0], dtype), result_units=self._units[result[1]])
        self.struct.target("stages")[request] = stage

    def _new_lowering(self, owner: int, work: Work) -> Rows:
        state, dtype, rows = self.state, self.settings.dtype, work.rows
        machine.require_memory(self.settings.sizes, 3 * rows * sum(self.settings.sizes) * dtype.itemsize)
        work = work._replace(bfloat16=False) if owner == r.PREDICT else work
        lowering = Rows(state, work, goes_backward=owner != r.PREDICT)
        state.make_room_for(rows)
        self.struct.set(scratch=matrix_of(state.scratch(1), dtype))
        if owner == r.FORWARD:  # the backward stages go with the buffers that they were planned on
            for request in (r.BACKWARD, r.INPUT_GRADIENT):
                self.struct.target("stages")[request].capacity = 0
        if owner == r.STEP:
            targets = lowering.buffer("targets", self.settings.outputs.target_width, is_slope=False)
            self.struct.set(Y=matrix_of(targets, dtype), row_weights=np.ones(rows))
            state.job.set(losses=np.zeros(rows), row_scales=self.struct.target("row_weights"))
        return lowering

    def _ends(self, request: int, lowering: Rows) -> tuple[tuple[np.ndarray, str], ...]:
        """A stage's source and result, each with the name of its units."""
        if request in (r.BACKWARD, r.INPUT_GRADIENT):
            return (self._given_slopes(lowering), "slopes"), (lowering.slope(-1), "input slopes")
        return (lowering.value(-1), "inputs"), (lowering.value(len(lowering.nodes) - 1), "outputs")

    def _given_slopes(self, lowering: Rows) -> np.ndarray:
        """Apart from the last node's Δ, whose padding an overflow may have spoiled."""
        return lowering.buffer("given", self.settings.sizes[-1], is_slope=True)

    def _passes(self, request: int, lowering: Rows, threads: int) -> Passes:
        passes, state = Passes(lowering, threads), self.state
        if request in (r.PREDICT, r.FORWARD, r.STEP):
            passes.forward()
        if request == r.STEP:
            passes.costs(self._own_cost)
            passes.backward(passes.seed_from_cost())
        if request in (r.BACKWARD, r.INPUT_GRADIENT):
            passes.at(passes.last, lambda on: [on.op(skip.copy, self._given_slopes(lowering)[on.rows], on.dy)])
            passes.backward(passes.last, to_inputs=request == r.INPUT_GRADIENT)
        if request in (r.BACKWARD, r.STEP):
            passes.cuts.add_by_parameters(partial(stages.sum_gradient, state))
        if request == r.CLIP:
            passes.cuts.add([[*stages.drop_frozen_gradient(state, lowering), stages.clip(state)]])
        if request == r.UPDATE:
            stages.update(state, lowering.work, passes.cuts, lambda block: [])
        return passes

    # Threads

    def _threaded_rows(self, request: int) -> int:
        if request == r.CLIP or machine.allowed_threads(self.live.attributes.get("threads")) == 1:
            return _NEVER
        if request == r.UPDATE:
            return 1 if heuristics.step_cycles(self.settings) > _THREAD_CYCLES else _NEVER
        some = 256
        cycles = heuristics.batch_cycles(self.settings, some, training=request == r.STEP)
        return max(16, some * _THREAD_CYCLES // cycles)

    def _run_on_threads(self, request: int, rows: int) -> None:
        """Only the main thread starts others. Numba may abort if a thread of a `prange` opens a region of its own."""
        is_main = threading.get_ident() == threading.main_thread().ident
        allowed = machine.allowed_threads(self.live.attributes.get("threads")) if is_main else 1
        lowering = self._lowerings[request if request in (r.PREDICT, r.STEP, r.UPDATE) else r.FORWARD]
        planned = min(layout.round_up(rows, 2 ** max(0, rows.bit_length() - 4)), lowering.work.rows)  # to share plans
        self.state.program(self._program, request, lowering, planned, allowed).run(0, rows, rows)

    def _program(self, state: TrainingState, request: int, lowering: Rows, rows: int, allowed: int) -> Program:
        is_update = request == r.UPDATE
        cycles = heuristics.step_cycles(self.settings) if is_update else heuristics.batch_cycles(self.settings, rows)
        threads = heuristics.threads_that_pay(cycles, allowed)
        passes = self._passes(request, lowering.but(work=lowering.work._replace(rows=rows)), threads)
        return Program(
            share_each_batch, passes.cuts.phases, state.job, state.scratch(threads), state.steps if is_update else None
        )
