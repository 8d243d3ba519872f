"""How the processes on one machine divide its cores."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from . import machine


class Claim(NamedTuple):
    """What a process may use, in a form that others can compare with their own."""

    cores: frozenset[int]
    quotas: dict[tuple[int, int], float]  # in cores, by the cgroup's device and inode: its path differs in a container


def own_claim() -> Claim:
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(machine._cores())
    quotas = {}
    for folder, quota in machine.cpu_quotas():
        status = folder.stat()
        quotas[status.st_dev, status.st_ino] = quota
    return Claim(frozenset(cores), quotas)


def share_of_threads(own: Claim, claims: Sequence[Claim]) -> int:
    """Cores and quotas are divided among the claims on them, which include `own`. A limit per process is not."""
    shares = [machine._cores() // sum(not own.cores.isdisjoint(claim.cores) for claim in claims)]
    for group, quota in own.quotas.items():
        shares.append(int(quota + 0.5) // sum(group in claim.quotas for claim in claims))
    return max(1, min(machine.allowed_threads(None), *shares))


def unclaimed_cores(claims: Sequence[Claim]) -> int:
    """How many of the parent process's cores none of these may run on, unless they are limited on purpose."""
    is_limited = any(map(os.environ.get, ("NUMBA_NUM_THREADS", "OMP_THREAD_LIMIT"))) or machine._OPENMP_BINDS
    if hasattr(os, "sched_getaffinity") and not is_limited and not any(claim.quotas for claim in claims):
        with suppress(OSError):
            return len(os.sched_getaffinity(os.getppid()).difference(*(claim.cores for claim in claims)))
    return 0
