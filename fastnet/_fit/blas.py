"""Holding BLAS and LAPACK to one thread while a solver uses them."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from .._extras import require


@cache
def _controller() -> Any:
    """SciPy is imported first, so that threadpoolctl finds its BLAS."""
    require("scipy.linalg", "scipy")
    return require("threadpoolctl", "threadpoolctl").ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """A context that holds BLAS to one thread, until the last of any overlapping runs ends.

    More would spin on the kernels' cores, and make the bits depend on their number.
    threadpoolctl cannot reach Apple's Accelerate, which is left as it is.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._runs, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        blas = _controller()
        with self._lock:
            if not self._runs:
                self._limit.enter_context(blas.limit(limits=1))
            self._runs += 1
        try:
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if not self._runs:
                    self._limit.close()


one_blas_thread = _OneBlasThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=one_blas_thread.reset)
