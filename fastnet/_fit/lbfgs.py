"""SciPy's L-BFGS-B as a full-batch solver."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np

from .._extras import require
from .full_batch import Accept, Objective

_UNLIMITED = 2**31 - 1


@cache
def _libraries() -> tuple[Any, Any]:
    """SciPy's `minimize`, and a controller of BLAS. SciPy is imported first, so that threadpoolctl finds its BLAS."""
    minimize = require("scipy.optimize", "scipy").minimize
    return minimize, require("threadpoolctl", "threadpoolctl").ThreadpoolController().select(user_api="blas")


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
        blas = _libraries()[1]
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


_one_blas_thread = _OneBlasThread()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_one_blas_thread.reset)


class Lbfgs:
    """Remembers `history` steps. `limits` are SciPy's options; by default it goes on while any step helps."""

    result: Any  # SciPy's, of the last search

    def __init__(self, history: int, limits: dict[str, float] | None = None) -> None:
        self._options = {"maxcor": history, **(limits or {"maxfun": _UNLIMITED, "ftol": 0.0, "gtol": 0.0})}

    def search(self, objective: Objective, start: np.ndarray, iterations: int, accept: Accept) -> None:
        cost = math.nan  # at the last point where all was finite
        ceiling: float | None = None  # above the value at the start, and so at every iteration
        raised: list[StopIteration] = []  # SciPy would take a user's for our request to stop

        def value_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal cost, ceiling
            if (found := objective.evaluate(flat)) is not None:
                cost = found.cost
                if ceiling is None:
                    ceiling = found.value + abs(found.value) + 1
                return found.value, found.gradient
            if ceiling is None:
                raise FloatingPointError("the cost or its gradient overflowed. Scale the data or the weights down.")
            # The line search comes back from a point that is merely worse. At an infinite one it would give up.
            return ceiling, np.zeros_like(flat)

        def callback(flat: np.ndarray) -> None:
            try:
                stop = accept(flat, cost)
            except StopIteration as error:
                raised.append(error)
                raise
            if stop:
                raise StopIteration

        minimize, options = _libraries()[0], {**self._options, "maxiter": iterations}
        with _one_blas_thread():
            self.result = minimize(value_and_gradient, start, (), "L-BFGS-B", True, callback=callback, options=options)
        if raised:
            raise raised[0]
