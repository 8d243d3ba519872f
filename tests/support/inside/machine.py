"""What fastnet believes about the machine, and ways to make it believe otherwise."""

import math
import os
from types import SimpleNamespace

import numba

from fastnet._engine.threads import machine, pace
from fastnet.kernels.jit import target

VECTOR_BYTES = target.VECTOR_BYTES


def cores():
    return machine._cores()


def allowed_threads():
    return machine.allowed_threads(None)


def require_memory(size):
    machine.require_memory((2, 2), size)


def enter_mock_cgroups(monkeypatch, root, membership, core_count):
    """Read cgroups from the folder `root`, and the process's own from the file `membership`."""
    monkeypatch.setattr(machine, "_CGROUP", root)
    monkeypatch.setattr(machine, "_MEMBERSHIP", membership)
    monkeypatch.setattr(machine, "_cores", lambda: core_count)
    monkeypatch.setattr(machine, "_forked", False)
    for name in ("_thread_limit", "_memory"):
        monkeypatch.setattr(machine, name, getattr(machine, name).__wrapped__)  # without its cache
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", core_count)
    monkeypatch.delenv("OMP_THREAD_LIMIT", raising=False)


def set_system(monkeypatch, name):
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform=name))


def set_cores_for_n_jobs(monkeypatch, count):
    monkeypatch.setattr("fastnet.sklearn._jobs.cpu_count", lambda: count)


# The changes below last as long as the process, so they are for children.


def set_cores(count):
    machine._cores = lambda: count


def set_openmp_limit(count):
    """Only fastnet is told: OpenMP keeps its own."""
    machine._thread_limit = lambda: count


def lift_core_limit():
    """Let the engine use all NUMBA_NUM_THREADS threads, even after they have stalled."""
    set_cores(int(os.environ["NUMBA_NUM_THREADS"]))
    machine._cpu_quota = lambda: math.inf
    pace._REST_PER_STALL = 0


def rest_for_ever_after_any_stall():
    pace._STALL_SECONDS, pace._REST_PER_STALL, pace._LONGEST_REST_SECONDS = 0, math.inf, math.inf
