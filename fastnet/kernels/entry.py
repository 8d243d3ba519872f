"""The kernels as Python sees them: loaded from the cache, or compiled, all at once on first use."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from . import cache, compiler, direct, distort, launch, survey, tasks
from .values import REAL

_log = logging.getLogger("fastnet")

# The lock itself: Ctrl-C could leave Numba's Python wrapper without releasing it.
_compiler_lock = global_compiler_lock._lock

# A fork while another thread compiles would leave the child with a lock that nobody releases.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiler_lock.acquire,
        after_in_parent=_compiler_lock.release,
        after_in_child=_compiler_lock._at_fork_reinit,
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

    @property
    def run_parallel(self) -> Callable[[int, int, int, int], None]:
        """Loading it starts Numba's threads, so that waits until some work needs them."""
        if "parallel" not in _bundles:
            with _compiler_lock, _interrupts_between_passes():
                _load_parallel()
        return _bundles["parallel"][0].entry_point


_loaded: dict[np.dtype, Kernels] = {}
_bundles: dict[str, list[Any]] = {}


def load(dtype: np.dtype) -> Kernels:
    if dtype not in _loaded:
        if numba.config.DISABLE_JIT:
            raise RuntimeError(
                "fastnet cannot run with NUMBA_DISABLE_JIT=1, because its kernels use vector instructions "
                "that have no Python form. Unset it, or use fastnet.reference.BatchNetwork."
            )
        with _compiler_lock, _interrupts_between_passes():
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


class _HeldInterrupt(event.Listener):
    """Keeps a signal from its handler until one of Numba's passes starts or ends."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        self.handler = handler
        self.arguments: tuple[Any, ...] = ()

    def hold(self, *arguments: Any) -> None:
        self.arguments = arguments

    def deliver(self, *_: Any) -> None:
        arguments, self.arguments = self.arguments, ()
        if arguments:
            self.handler(*arguments)

    on_start = on_end = deliver


@contextmanager
def _interrupts_between_passes() -> Iterator[None]:
    """llvmlite runs much of its work in finalizers and C callbacks, which swallow a KeyboardInterrupt."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupt = _HeldInterrupt(handler)
    try:
        signal.signal(signal.SIGINT, interrupt.hold)
        with event.install_listener("numba:run_pass", interrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, handler)
        interrupt.deliver()


def _load(dtype: np.dtype) -> Kernels:
    rtsys.initialize(cpu_target.target_context)
    workers = tasks.train, tasks.infer, survey.survey, distort.warp

    def compile_kernels() -> list[Any]:
        _log.info("Compiling the %s kernels for this CPU. Later runs load them from the cache.", dtype)
        for worker in workers:
            compiler.link_kernel(worker)
        calls = direct.import_layer, direct.export_planes, direct.count_finite_nonzeros, direct.forward_rows
        return [compiler.njit(call, _nrt=False) for call in calls]

    with compiling_for(dtype):
        calls = _bundle(dtype.name, compile_kernels)
        addresses: list[Any] = [compiler.address(compiler.symbol(worker)) for worker in workers]
    serial = _launcher("serial", launch.run_serial)
    if cache.read("parallel") is None:  # compile it now, so that larger work compiles nothing new
        _load_parallel()
    return Kernels(*addresses, *(call.entry_point for call in calls + serial))


def _load_parallel() -> None:
    # Starting Numba's threads fixes multiprocessing's start method, after which `set_start_method` would raise.
    start_method = multiprocessing.get_start_method(allow_none=True)
    try:
        _launcher("parallel", launch.run_parallel, parallel=True)
    finally:
        multiprocessing.set_start_method(start_method, force=True)


def _launcher(name: str, function: Callable[..., None], **options: Any) -> list[Any]:
    with compiling_for(np.float64):  # it takes only addresses, so both dtypes share it
        return _bundle(name, lambda: [compiler.njit(function, nogil=True, **options)])


def _bundle(name: str, compile_calls: Callable[[], list[Any]]) -> list[Any]:
    """Numba's compile results for some calls from Python, with every kernel that they need linked."""
    if name in _bundles:
        return _bundles[name]
    stored = cache.read(name)
    if stored is None:
        calls = compile_calls()
        kernels = {
            symbol: result._reduce()
            for symbol, result in compiler.linked.items()
            if symbol.startswith(f"{__package__}.") and symbol.endswith(name)  # others may not import elsewhere
        }
        cache.write(name, (kernels, [call._reduce() for call in calls]))
    else:
        for symbol, state in stored[0].items():
            compiler.link(symbol, CompileResult._rebuild(cpu_target.target_context, *state))
        calls = [CompileResult._rebuild(cpu_target.target_context, *state) for state in stored[1]]
    _bundles[name] = calls
    return calls
