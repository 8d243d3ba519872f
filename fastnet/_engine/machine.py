"""What this process may use: cores and memory."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import numba

_CGROUP = Path("/sys/fs/cgroup")


def _read(path: Path) -> list[str]:
    """The words of one of Linux's status files, or none where there is no such file."""
    with suppress(OSError):
        return path.read_text().split()
    return []


@cache
def _cpu_quota() -> float:
    """A container's share of the CPU, in cores, under either version of cgroups."""
    version_1 = _read(_CGROUP / "cpu/cpu.cfs_quota_us") + _read(_CGROUP / "cpu/cpu.cfs_period_us")
    quota, period = _read(_CGROUP / "cpu.max") or version_1 or ("max", "")
    return int(quota) / int(period) if quota.isdigit() else math.inf


@cache
def _thread_limit() -> int:
    limit = os.environ.get("OMP_THREAD_LIMIT", "")
    openmp = int(limit) if limit.isdigit() else math.inf
    return max(1, int(min(numba.config.NUMBA_NUM_THREADS, openmp, _cpu_quota() + 0.5)))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _forked_before_import() -> bool:
    status = _read(Path("/proc/self/stat"))
    after_name = " ".join(status).rpartition(")")[2].split()
    return bool(status) and bool(int(after_name[6]) & 0x40)  # PF_FORKNOEXEC


# GNU OpenMP does not survive a fork, so a forked child keeps to one thread.
_forked = _forked_before_import()


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


_outer_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def limit_threads(at_most: int | None) -> Iterator[None]:
    """Lend a network's limit to code that has none of its own."""
    token = _outer_limit.set(at_most)
    try:
        yield
    finally:
        _outer_limit.reset(token)


def allowed_threads(at_most: int | None) -> int:
    at_most = at_most or _outer_limit.get()
    if _forked or at_most == 1:
        return 1
    return min(_thread_limit(), _cores(), at_most or _thread_limit())


@cache
def _memory() -> float:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else math.inf
    limits = _read(_CGROUP / "memory.max") + _read(_CGROUP / "memory/memory.limit_in_bytes")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


def require_memory(sizes: tuple[int, ...], needed: int) -> None:
    """Linux would grant the memory, and kill the process later for using it."""
    if needed > _memory():
        raise ValueError(
            f"sizes must fit in the {_memory() / 2**30:,.1f} GiB of memory here, "
            f"got {list(sizes)}, which needs {needed >> 30:,} GiB"
        )
