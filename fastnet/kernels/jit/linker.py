"""Getting a kernel's code when it is first needed: from this process, from the cache, or from the compiler."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache as remembered
from typing import Any

import numba
import numpy as np
from llvmlite import binding

from . import cache, declare, scalar
from .types import ONE_LANE, REAL, REGISTERS, Constant

TESTED_NUMBA = (0, 60), (0, 68)  # the oldest and the newest

_NUMBAS_ORDER = ["tbb", "omp", "workqueue"]  # in which it tries its threading layers
_OPENMP_LAST = ["tbb", "workqueue", "omp"]  # workqueue is always there, so OpenMP is never reached

_linked: dict[str, Any] = {}  # code, by symbol
_seconds_compiling = 0.0

# A fork while another thread compiles would leave the child with locks that nobody releases.
_locks: list[Any] = [threading.RLock()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: [lock.acquire() for lock in _locks],
        after_in_parent=lambda: [lock.release() for lock in _locks],
        after_in_child=lambda: [lock._at_fork_reinit() for lock in _locks],
    )


@remembered
def address(kernel: Callable[..., Any], dtype: np.dtype, *constants: Constant) -> int:
    return _code(kernel, dtype, constants).address


@remembered
def call(entry: Callable[..., Any], dtype: np.dtype) -> Callable[..., Any]:
    """An entry as a Python function. It does not check the classes of its structs."""
    with keeping_start_method(), avoiding_second_openmp():
        return _code(entry, dtype, ()).call


@contextmanager
def keeping_start_method() -> Iterator[None]:
    """Starting Numba's threads fixes multiprocessing's start method, after which `set_start_method` would raise."""
    start_method = multiprocessing.get_start_method(allow_none=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(start_method, force=True)


@contextmanager
def avoiding_second_openmp() -> Iterator[None]:
    """On macOS, keep a thread pool that starts in this context off OpenMP.

    The wheels of scikit-learn and PyTorch each bring a libomp there, and a second copy can abort the process.
    """
    if sys.platform != "darwin":
        yield
        return
    with _locks[0]:
        order = numba.config.THREADING_LAYER_PRIORITY
        try:
            if order == _NUMBAS_ORDER:
                numba.config.THREADING_LAYER_PRIORITY = _OPENMP_LAST
            yield
        finally:
            numba.config.THREADING_LAYER_PRIORITY = order


class NotCompilableError(Exception):
    """Numba refused a user's function. The message is Numba's own."""


def scalar_function(function: Callable[..., Any], arguments: int) -> Callable[..., float]:
    """A user's function of some floats, compiled for `declare.lanewise`. Python can call it too."""
    signature = numba.float64(*[numba.float64] * arguments)
    return _users_function(lambda: scalar.with_stand_ins(function, arguments), signature)


def row_function(function: Callable[..., Any], arguments: int) -> Callable[..., Any]:
    """A user's function of (a, y) or (a, y, out), compiled for `declare.rowwise`. Python can call it too."""
    signature = (numba.float64 if arguments == 2 else numba.void)(*[numba.float64[::1]] * arguments)
    with _locks[0]:
        setting = numba.config.BOUNDSCHECK
        try:
            numba.config.BOUNDSCHECK = setting or None  # NUMBA_BOUNDSCHECK=0 would overrule `boundscheck=True`
            return _users_function(lambda: scalar.for_rows(function, arguments), signature)
        finally:
            numba.config.BOUNDSCHECK = setting


def _users_function(copy: Callable[[], Any], signature: Any) -> Callable[..., Any]:
    def compile_it() -> Any:
        _backend()[1].teach_all()
        try:
            return numba.njit(signature, no_cfunc_wrapper=True, **scalar.OPTIONS)(copy())
        except Exception as error:  # Numba's errors have no common base
            return NotCompilableError(str(error))  # raised here, it could be blamed on an untested Numba

    compiled = _compiling(compile_it, np.dtype(np.float64), one_lane=True)
    if isinstance(compiled, NotCompilableError):
        raise compiled
    return compiled


def _code(function: Callable[..., Any], dtype: np.dtype, constants: Sequence[Constant]) -> Any:
    return _compiling(lambda: _link(function, constants), dtype)


def _compiling(work: Callable[[], Any], dtype: np.dtype, one_lane: bool = False) -> Any:
    if numba.config.DISABLE_JIT:
        raise RuntimeError(
            "fastnet cannot run with NUMBA_DISABLE_JIT=1, because its kernels use vector instructions "
            "that have no Python form. Unset it, or use fastnet.reference.BatchNetwork."
        )
    real, lanes = REAL.set(dtype), ONE_LANE.set(one_lane)
    try:
        with _locks[0], _clock_stopped(), _naming_tested_versions(), _held_interrupts() as deliver:
            backend, _ = _backend()
            with backend.compiler_lock, backend.between_passes(deliver):
                return work()
    finally:
        REAL.reset(real)
        ONE_LANE.reset(lanes)


def clock() -> float:
    """Seconds, which stand still while kernels are compiled or loaded."""
    return time.perf_counter() - _seconds_compiling


@contextmanager
def _clock_stopped() -> Iterator[None]:
    global _seconds_compiling
    began = clock()
    yield
    _seconds_compiling += clock() - began


@remembered
def _backend() -> tuple[Any, Any]:
    from . import numba_private

    _locks.append(numba_private.compiler_lock)
    return numba_private, numba_private.Compiler(_link)


def _link(function: Callable[..., Any], constants: Sequence[Constant]) -> Any:
    symbol, is_cached = declare.symbol(function, constants), all(each.is_built_in for each in constants)
    if symbol not in _linked and is_cached:
        with suppress(Exception):  # whatever is wrong with the cache, compiling mends it
            _restore(symbol)
    if symbol not in _linked:
        _announce()
        backend, compiler = _backend()
        outer = REGISTERS.set(declare.registers_of(function))
        try:
            code = compiler.compile(function, constants)
        finally:
            REGISTERS.reset(outer)
        _register(symbol, code)
        if is_cached:
            cache.write(symbol, lambda: (sorted(_linked.keys() & backend.external_names(code)), backend.dumps(code)))
    return _linked[symbol]


def _restore(symbol: str) -> None:
    callees, stored = cache.read(symbol)
    for callee in callees:
        if callee not in _linked:
            _restore(callee)
    _register(symbol, _backend()[0].loads(stored))


def _register(symbol: str, code: Any) -> None:
    if not code.address:
        raise RuntimeError(f"{symbol} has no code")
    binding.add_symbol(symbol, code.address)
    _linked[symbol] = code


@remembered
def _announce() -> None:
    logging.getLogger("fastnet").info("Compiling kernels for this CPU. Later runs load them from the cache.")


@contextmanager
def _naming_tested_versions() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        oldest, newest = TESTED_NUMBA
        if oldest <= numba.version_info.short <= newest:
            raise
        low, high = ("{}.{}".format(*version) for version in TESTED_NUMBA)
        raise RuntimeError(
            f"fastnet could not compile its kernels with Numba {numba.__version__}. It is tested with Numba {low} to "
            f'{high}: pip install "numba=={high}.*"'
        ) from error


@contextmanager
def _held_interrupts() -> Iterator[Callable[..., None]]:
    """Keep Ctrl-C from its handler until the function that this gives is called.

    llvmlite runs much of its work in finalizers and C callbacks, which swallow a KeyboardInterrupt.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield lambda *_: None
        return
    held: list[tuple[Any, ...]] = []

    def deliver(*_: Any) -> None:
        if held and threading.current_thread() is threading.main_thread():
            arguments = held[-1]
            held.clear()
            handler(*arguments)

    try:
        signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
        yield deliver
    finally:
        signal.signal(signal.SIGINT, handler)
        deliver()
