"""What this process may use: cores and memory."""

import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import numba

_CGROUP, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

# These make OpenMP bind the calling thread to one place, so that its affinity no longer shows the process's cores.
_OPENMP_BINDS = os.environ.get("OMP_PROC_BIND", "").lower() != "false" and any(
    os.environ.get(name) for name in ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")
)


def _read(path: Path) -> str:
    """One of Linux's status files, or nothing. On another system, a file of that name means something else."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.fsdecode(path.read_bytes()).strip()
    return ""


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it, under either version. Each one's limit applies."""
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root, group = _CGROUP / controller if controllers else _CGROUP, Path(name.lstrip("/"))
            yield from (root / folder for folder in (group, *group.parents))


def cpu_quotas() -> Iterator[tuple[Path, float]]:
    """Each cgroup that limits this process's share of the CPU, and that share in cores."""
    for folder in _cgroups("cpu"):
        limit = _read(folder / "cpu.max").split() or [
            _read(folder / f"cpu.cfs_{part}_us") for part in ("quota", "period")
        ]
        if len(limit) == 2 and all(number.isdigit() and int(number) for number in limit):
            yield folder, int(limit[0]) / int(limit[1])


def _cpu_quota() -> float:
    return min((quota for _, quota in cpu_quotas()), default=math.inf)


@cache
def _thread_limit() -> int:
    limit = os.environ.get("OMP_THREAD_LIMIT", "")
    openmp = int(limit) if limit.isdigit() else math.inf
    return max(1, int(min(numba.config.NUMBA_NUM_THREADS, openmp, _cpu_quota() + 0.5)))


def _cores() -> int:
    if _OPENMP_BINDS or not hasattr(os, "sched_getaffinity"):
        return numba.config.NUMBA_DEFAULT_NUM_THREADS  # the cores when Numba was imported
    return len(os.sched_getaffinity(0))


def _forked_before_import() -> bool:
    status = _read(Path("/proc/self/stat"))
    after_name = status.rpartition(")")[2].split()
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
    token = _outer_limit.set(at_most or _outer_limit.get())
    try:
        yield
    finally:
        _outer_limit.reset(token)


_halt: ContextVar[threading.Event | None] = ContextVar("halt", default=None)


def work_alone(halt: threading.Event) -> None:
    """This thread is one of several that each do whole runs. It works alone, and ends its run once `halt` is set."""
    _halt.set(halt)


def raise_if_halted() -> None:
    if (halt := _halt.get()) and halt.is_set():
        raise KeyboardInterrupt


def allowed_threads(at_most: int | None) -> int:
    at_most = at_most or _outer_limit.get()
    if _forked or at_most == 1 or _halt.get():
        return 1
    return min(_thread_limit(), _cores(), at_most or _thread_limit())


def _physical_memory() -> float:
    """Windows has no `sysconf`. macOS may not know the name, and any system may answer −1."""
    with suppress(AttributeError, ValueError, OSError):
        if (pages := os.sysconf("SC_PHYS_PAGES")) > 0:
            return pages * os.sysconf("SC_PAGE_SIZE")
    return math.inf


@cache
def _memory() -> float:
    limits = [_read(folder / name) for folder in _cgroups("memory") for name in ("memory.max", "memory.limit_in_bytes")]
    return min([_physical_memory(), *(int(limit) for limit in limits if limit.isdigit())])


def require_memory(sizes: tuple[int, ...], needed: int) -> None:
    """Refuse a network that needs more than there is. Linux would grant it, and kill the process for using it."""
    if needed > _memory():
        raise ValueError(
            f"sizes must fit in the {_memory() / 2**30:,.1f} GiB of memory here, "
            f"got {list(sizes)}, which needs {needed >> 30:,} GiB"
        )
