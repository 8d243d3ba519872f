"""Plans for many cores: no two tasks of a phase may touch the same thing, and large work must spread."""

import inspect
from itertools import chain, combinations, product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from fastnet import Network
from fastnet._engine import heuristics
from fastnet._engine.plan import inference
from fastnet._engine.plan.lowering import Work
from fastnet._engine.plan.planes import MOMENTS, PARAMETERS
from fastnet._engine.threads.pace import Pace
from fastnet._engine.training import stages
from fastnet._engine.training.state import TrainingState
from fastnet.kernels import copies, lazy, optimizers, softmax, step
from fastnet.kernels.jit import linker
from fastnet.kernels.lanes import shards
from fastnet.kernels.nodes import dropout, layer_norm, skip
from fastnet.kernels.products import narrow, sparse
from fastnet.kernels.rows import nonzeros, read

# The arguments that each kernel may write. It may read all of them.
WRITES = {
    read.read_dense: ["A"],
    read.read_labels: ["Y"],
    nonzeros.check_rows: [],
    nonzeros.compress_rows: ["nonzeros"],
    **dict.fromkeys([step.forward, narrow.forward, sparse.forward], ("Z",)),
    step.activate: ["A"],
    softmax.activate: ["Z", "A"],
    **dict.fromkeys([dropout.drop, skip.copy], ("target",)),
    skip.add: ["total"],
    layer_norm.normalise: ["X", "scales", "Y"],
    layer_norm.backward: ["dX"],
    layer_norm.gradient: ["nabla_gains", "nabla_biases"],
    step.costs: [],
    **dict.fromkeys([step.mbp1, softmax.finish_mbp1, step.mbp2, step.times_slope], ("delta",)),
    step.mbp3: ["nabla_b"],
    **dict.fromkeys([step.mbp4, sparse.mbp4, sparse.mbp4_by_input], ("nabla_W",)),
    copies.add_half: ["total", "second_half"],
    **dict.fromkeys([narrow.mbp4, shards.add_groups], ("nabla",)),
    copies.store_rows: [],
    optimizers.clip: [],
    optimizers.miss_step: [],
    optimizers.adam: ["W", "b"],
    lazy.mark_inputs: ["marks"],
    **dict.fromkeys([lazy.adam, lazy.adam_by_marks], ("marks", "W")),
}
PARAMETER_NAMES = {kernel: list(inspect.signature(kernel).parameters)[1:] for kernel in WRITES}

DENSE = Work(1, heuristics.Reading(), (read.read_dense, read.ITEMS[np.dtype(float)]), (read.read_labels,), True)


def training(**changes):
    return lambda state, work, threads: stages.training(state, work._replace(**changes), threads)


PLANS = {
    "gradient": training(),
    "in place": training(gradient=PARAMETERS),
    "optimizer": training(optimizer=optimizers.adam),
    "clipped": training(optimizer=optimizers.adam, clips=True, frozen=frozenset([1])),
    "descent": lambda state, work, threads: stages.descent(
        state, work._replace(optimizer=optimizers.adam, reading=heuristics.Reading()), threads
    ),
    "inference": lambda state, work, threads: inference.on_each_thread(state, inference.outputs, threads, work, (0,)),
}


def settings_of(sizes, is_residual=False):
    """A residual network has every norm and every skip that its widths allow."""
    hidden = range(len(sizes) - 2 if is_residual else 0)
    skips = [(first, last) for last in hidden for first in range(last + 1) if sizes[first] == sizes[last + 1]]
    design = {"layer_norm": [layer for layer in hidden if sizes[layer + 1] > 1], "skips": skips}
    return Network(sizes, output="softmax" if sizes[-1] > 1 else "sigmoid", **design)._model.settings


def planned(name, sizes, rows, threads, work=DENSE, is_residual=False):
    """A training state, and a program for it that has no code."""
    state = TrainingState(settings_of(sizes, is_residual), MOMENTS + 2)
    with patch.object(linker, "address", lambda *_: 0):
        return state, PLANS[name](state, work._replace(rows=rows), threads)


def accesses(workspace, task):
    """Views of all that a task touches, and of what it writes."""
    touched, written, planes = [], [], workspace.planes.buffer
    for op in task:
        views = {}
        for name, argument in zip(PARAMETER_NAMES[op.kernel], op.arguments, strict=True):
            if isinstance(argument, nonzeros.Nonzeros) and argument is not workspace.nonzeros:
                views[name] = argument.target("values")[op.rows]  # a batch's nonzeros lie in its rows
            elif name in ("W", "b") and op.kernel.__name__.startswith("adam"):
                views[name] = as_strided(
                    argument, (len(planes), *argument.shape), (planes.strides[0], *argument.strides)
                )
            elif isinstance(argument, np.ndarray):
                views[name] = argument
        touched += views.values()
        written += [views[name] for name in WRITES[op.kernel]]
    return touched, written


def has_race(workspace, phase):
    return any(
        np.shares_memory(*pair)
        for (touched, written), (other_touched, other_written) in combinations(
            [accesses(workspace, task) for task in phase], 2
        )
        for pair in chain(product(written, other_touched), product(touched, other_written))
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANS)
@settings(max_examples=40)
@given(
    sizes=st.lists(st.sampled_from([1, 7, 30, 100, 300, 784]), min_size=2, max_size=5),
    rows=st.sampled_from([1, 10, 33, 128, 500]),
    threads=st.sampled_from([2, 3, 5, 16]),
    slices=st.sampled_from([0, 1, 2, 6]),
    is_stored=st.booleans(),
    sorts=st.booleans(),
    has_dropout=st.booleans(),
    is_lazy=st.booleans(),
    is_residual=st.booleans(),
)
@example([30, 784, 1], 500, 2, 0, False, False, True, False, False)  # a narrow layer
@example([784, 30, 7], 10, 2, 6, True, False, True, True, False)
@example([784, 784, 784, 7], 33, 3, 2, False, False, True, False, True)
@example([784, 784, 784, 7], 33, 2, 0, False, False, True, False, True)
def test_tasks_of_a_phase_do_not_race(
    name, sizes, rows, threads, slices, is_stored, sorts, has_dropout, is_lazy, is_residual
):
    bounds = tuple(sorted({sizes[0] * i // slices for i in range(slices + 1)})) if slices else ()
    work = DENSE._replace(reading=heuristics.Reading(bounds, is_stored and bool(bounds), sorts=sorts))
    work = work._replace(dropout=has_dropout, lazy=is_lazy and bool(bounds))
    workspace, program = planned(name, sizes, rows, threads, work, is_residual)
    assert program.threads <= threads
    assert not any(has_race(workspace, phase) for phase in program.phases)


@pytest.mark.parametrize("name", ["in place", "optimizer"])
def test_a_missing_barrier_would_show_as_a_race(name):
    workspace, program = planned(name, [30, 100, 7], 500, 2)
    joined = [before + after for before, after in zip(*program.phases[-2:], strict=True)]
    assert has_race(workspace, joined)


@pytest.mark.parametrize("threads", [16, 64])
def test_large_work_has_a_task_for_nearly_every_core_in_its_products(threads):
    workspace, program = planned("in place", [784, 512, 512, 10], 256, threads)
    assert heuristics.threads_that_pay(heuristics.batch_cycles(workspace.settings, 256), threads) == threads

    def is_product(op, kernel, layer):
        views = (each for each in op.arguments if isinstance(each, np.ndarray))
        W, _ = workspace.planes.of(workspace.settings.nodes[2 * layer - 2], slice(None))
        return op.kernel is kernel and any(np.shares_memory(view, W) for view in views)

    for wanted in [(step.forward, 1), (step.forward, 2), (step.mbp2, 2), (step.mbp4, 1)]:
        assert sum(any(is_product(op, *wanted) for op in task) for task in chain(*program.phases)) >= 0.9 * threads


def planned_in_lanes(sizes, rows, threads):
    return planned("optimizer", sizes, rows, threads, DENSE._replace(in_lanes=True))


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_threads_share_no_shard_and_no_buffer(threads):
    workspace, program = planned_in_lanes([6, 64, 64, 3], 6001, threads)
    summing, stepping = program.phases
    shard_rows = summing[0][0].arguments[1]
    edges = [(op.rows.start, op.rows.stop) for op in chain(*summing)]
    assert [start for start, _ in edges] == [0, *(stop for _, stop in edges[:-1])]
    assert all(start % shard_rows == 0 for start, _ in edges)
    assert len(summing) == threads
    deltas = [op.arguments[-1] for task in summing for op in task[0].arguments[0] if op.kernel.__name__ == "mbp2"]
    assert not any(np.shares_memory(*pair) for pair in combinations(deltas, 2))
    assert not has_race(workspace, stepping)


def work_of(op):
    """In multiply-adds. Any other op counts as ten of them for each item of its largest matrix."""
    rows, sizes = op.rows.stop - op.rows.start, [each.size for each in op.arguments if isinstance(each, np.ndarray)]
    if op.kernel is shards.sum_shards:
        inner, _, block_rows, _, planes = op.arguments
        return rows * sum(map(work_of, inner)) / block_rows + planes.shape[1]
    if op.kernel is shards.add_groups:
        return sizes[0] * rows / op.arguments[0]
    if op.kernel.__name__ in ("forward", "mbp2", "mbp4"):
        return rows * sizes[2 if op.kernel.__name__ == "mbp4" else 1]
    return 10 * max(sizes)


@pytest.mark.parametrize(
    "plan",
    [
        lambda: planned("in place", [784, 512, 512, 10], 256, 16),
        lambda: planned("optimizer", [784, 512, 512, 10], 256, 16),
        lambda: planned_in_lanes([4, 32, 16, 4], 10_240, 16),
        lambda: planned_in_lanes([8, 8, 8, 1], 10_240, 16),
    ],
)
def test_the_longest_chain_of_16_threads_is_under_a_twelfth_of_the_work(plan):
    work = [[sum(map(work_of, task)) for task in phase] for phase in plan()[1].phases]
    assert sum(map(max, work)) < sum(map(sum, work)) / 12


def test_tiny_work_stays_on_one_thread():
    assert heuristics.threads_that_pay(heuristics.batch_cycles(settings_of([4, 8, 3]), 16), 64) == 1


def test_the_pace_follows_whichever_thread_count_is_fastest():
    pace = Pace(1_000_000, 8)

    def usual_choice(seconds):
        choices = []
        for _ in range(300):
            choices.append(pace.next_call()[0])
            pace.record(choices[-1], seconds[choices[-1]])
        return np.bincount(choices[-100:]).argmax()

    assert usual_choice({8: 4.0, 4: 3.0, 2: 1.0, 1: 2.0}) == 2
    assert usual_choice({8: 1.0, 4: 2.0, 2: 3.0, 1: 4.0}) == 8


def test_the_pace_tries_two_threads_of_three():
    pace = Pace(1_000_000, 3)
    assert {pace.next_call()[0] for _ in range(20)} == {3, 2}


def test_the_pace_sees_past_the_cost_of_waking_a_thread():
    pace, choices = Pace(100_000, 2), [2]
    for call in range(300):
        choices.append(pace.next_call()[0])
        is_crowded, is_waking = call < 100, choices[-2:] == [1, 2]
        pace.record(choices[-1], 2.0 if choices[-1] == 1 else 3.0 if is_crowded or is_waking else 1.0)
    assert np.mean(choices[50:100]) < 1.2
    assert np.mean(choices[-50:]) > 1.8
