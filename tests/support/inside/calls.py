"""Steering and watching the compiled calls that a run is cut into."""

from contextlib import contextmanager
from unittest.mock import patch

from fastnet import network
from fastnet._engine import heuristics
from fastnet._engine.threads import machine, pace
from fastnet._engine.threads.program import Program
from fastnet.kernels.rows.nonzeros import CODED


@contextmanager
def planned_for(thread_count):
    """Train by the plan for that many threads, two batches a call, with one thread taking all the tasks."""
    with (
        patch.object(pace.Pace, "next_call", return_value=(thread_count, 2)),
        patch.object(pace.Pace, "record"),
        patch.object(machine, "allowed_threads", return_value=1),
    ):
        yield


@contextmanager
def batches_per_call(count):
    pace.pace_of.cache_clear()
    with patch.object(heuristics, "batches_per_call", return_value=count):
        yield
    pace.pace_of.cache_clear()


def epochs_at_a_time(count):
    return patch.object(heuristics, "epochs_at_a_time", return_value=count)


@contextmanager
def around_calls(name, wrapper):
    """`wrapper(call, rows)` stands in for each compiled call whose `purpose` has that name."""
    run = Program.run

    def wrapped(program, start, stop, batch_size):
        if purpose(program) == name:
            wrapper(lambda: run(program, start, stop, batch_size), stop - start)
        else:
            run(program, start, stop, batch_size)

    with patch.object(Program, "run", wrapped):
        yield


@contextmanager
def kernels_run():
    """Gives a set that gains the name of each op's kernel, such as "shards.sum_shards", when its program runs."""
    run, names = Program.run, set()

    def note_and_run(program, *arguments):
        names.update(f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}" for kernel in _kernels(program))
        run(program, *arguments)

    with patch.object(Program, "run", note_and_run):
        yield names


@contextmanager
def coded_calls():
    """Gives a list that says, for each compiled call that trains, whether it reads coded nonzeros."""
    run, answers = Program.run, []

    def note_and_run(program, *arguments):
        if purpose(program) == "train":
            answers.append(any(argument is CODED for op in _ops(program) for argument in op.arguments))
        run(program, *arguments)

    with patch.object(Program, "run", note_and_run):
        yield answers


def _ops(program):
    outer = [op for phase in program.phases for task in phase for op in task]
    return outer + [
        op for each in outer for argument in each.arguments if isinstance(argument, list) for op in argument
    ]


def _kernels(program):
    return {op.kernel for op in _ops(program)}


def purpose(program):
    """What a program is for: "train", "infer", "survey" or "warp"."""
    kernels = {kernel.__name__ for kernel in _kernels(program)}
    if kernels & {"mbp1", "sgd", "adam"}:
        return "train"
    return (
        "infer"
        if kernels & {"forward", "forward_rows", "forward_tiles", "forward_sparse"}
        else "warp"
        if "warp" in kernels
        else "survey"
    )


def in_lanes(answer):
    """Have every network take the kernels with lanes across rows, or none."""
    return patch.object(heuristics, "takes_lanes", return_value=answer)


def always_whole_fits():
    """Have every `fit` go the general way, even for one small batch."""
    return patch.object(network, "fit_one_batch", return_value=None)


def whole_fits():
    """Gives a mock that counts the calls of `fit` that go the general way."""
    return patch.object(network, "Fit", wraps=network.Fit)
