"""The kernels as Python sees them: loaded from the cache, or compiled, all at once on first use."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from . import cache, compiler, direct, distort, launch, survey, tasks
from .values import REAL

_log = logging.getLogger("fastnet")

# A fork while another thread compiles would leave the child with a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )


@dataclass(frozen=True)
class Kernels:
    """Nothing here checks its arguments."""

    # The addresses of workers, for `run_serial` and `run_parallel`.
    train: int
    infer: int
    survey: int
    warp: int

    import_layer: Callable[..., bool]
    export_planes: Callable[..., bool]
    count_finite_nonzeros: Callable[..., int]
    forward_rows: Callable[..., bool]
    run_serial: Callable[[int, int], None]
    run_parallel: Callable[[int, int, int], None]


_loaded: dict[np.dtype, Kernels] = {}
_launchers: list[Any] = []


def load(dtype: np.dtype) -> Kernels:
    if dtype not in _loaded:
        if numba.config.DISABLE_JIT:
            raise RuntimeError(
                "fastnet cannot run with NUMBA_DISABLE_JIT=1, because its kernels use vector instructions "
                "that have no Python form. Unset it, or use fastnet.reference.BatchNetwork."
            )
        with global_compiler_lock:
            if dtype not in _loaded:
                _loaded[dtype] = _load(dtype)
    return _loaded[dtype]


@contextmanager
def compiling_for(dtype: Any) -> Iterator[None]:
    token = REAL.set(numba.from_dtype(np.dtype(dtype)))
    try:
        yield
    finally:
        REAL.reset(token)


def _load(dtype: np.dtype) -> Kernels:
    rtsys.initialize(cpu_target.target_context)
    workers = tasks.train, tasks.infer, survey.survey, distort.warp

    def compile_kernels() -> list[Any]:
        _log.info("Compiling the %s kernels for this CPU. Later runs load them from %s", dtype, cache.folder())
        for worker in workers:
            compiler.link_kernel(worker)
        calls = direct.import_layer, direct.export_planes, direct.count_finite_nonzeros, direct.forward_rows
        return [compiler.njit(call, _nrt=False) for call in calls]

    def compile_launchers() -> list[Any]:
        serial = compiler.njit(launch.run_serial, nogil=True)
        return [serial, compiler.njit(launch.run_parallel, nogil=True, parallel=True)]

    with compiling_for(dtype):
        calls = _bundle(dtype.name, compile_kernels)
        addresses: list[Any] = [compiler.address(compiler.symbol(worker)) for worker in workers]
    if not _launchers:
        with compiling_for(np.float64):  # they take only addresses, so both dtypes share them
            _launchers.extend(_bundle("launch", compile_launchers))
    return Kernels(*addresses, *(call.entry_point for call in calls + _launchers))


_alive: list[Any] = []


def _bundle(name: str, compile_calls: Callable[[], list[Any]]) -> list[Any]:
    """Numba's compile results for some calls from Python, with every kernel that they need linked."""
    stored = cache.read(name)
    if stored is None:
        calls = compile_calls()
        kernels = {symbol: result._reduce() for symbol, result in compiler.linked.items() if symbol.endswith(name)}
        cache.write(name, (kernels, [call._reduce() for call in calls]))
    else:
        for symbol, state in stored[0].items():
            compiler.link(symbol, CompileResult._rebuild(cpu_target.target_context, *state))
        calls = [CompileResult._rebuild(cpu_target.target_context, *state) for state in stored[1]]
    _alive.extend(calls)
    return calls
