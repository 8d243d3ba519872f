"""Watching, from inside a child, which threads run each parallel region."""

import ctypes
import threading
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from fastnet._engine.threads.program import Program
from fastnet.kernels.jit import linker
from fastnet.kernels.runtime import launch
from tests.support.inside.calls import purpose

PURPOSES = ("train", "infer", "survey", "warp")

# Numba's calling convention: a status from (result, exception, schedule, thread).
_Worker = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


@contextmanager
def replacing_run_parallel(replacement):
    """`replacement(run_parallel, purpose, worker, schedule, threads, attendance)` runs each parallel region."""
    run, call, running = Program.run, linker.call, threading.local()

    def note_and_run(program, *arguments):
        running.program = program
        run(program, *arguments)

    def replacing_call(entry, dtype):
        function = call(entry, dtype)
        return partial(replacement, function, purpose(running.program)) if entry is launch.run_parallel else function

    with patch.object(Program, "run", note_and_run), patch.object(linker, "call", replacing_call):
        yield


@contextmanager
def largest_teams():
    """Gives a dict of the most threads that Numba was asked for, by purpose. Serial runs leave no entry."""
    teams = {}

    def note(run_parallel, name, worker, schedule, threads, attendance):
        teams[name] = max(teams.get(name, 0), threads)
        run_parallel(worker, schedule, threads, attendance)

    with replacing_run_parallel(note):
        yield teams


@contextmanager
def real_threads():
    """Likewise, for the system's threads that were in one worker at once. Not for TBB, which may lend fewer."""
    teams = {}

    def count(run_parallel, name, worker, schedule, threads, attendance):
        everyone, seen = threading.Barrier(threads), set()

        def enter(*arguments):
            seen.add(threading.get_native_id())
            everyone.wait()
            return _Worker(worker)(*arguments)

        callback = _Worker(enter)
        run_parallel(ctypes.cast(callback, ctypes.c_void_p).value, schedule, threads, attendance)
        teams[name] = max(teams.get(name, 0), len(seen))

    with replacing_run_parallel(count):
        yield teams
