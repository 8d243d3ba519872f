"""The CPU's measured peak: fused multiply-adds on full vectors, with nothing else in the loop."""

import timeit
from functools import cache, partial
from typing import Any

import numpy as np

from fastnet.kernels import compiler, entry
from fastnet.kernels.simd import fma, load, store
from fastnet.kernels.target import VECTOR_BYTES
from fastnet.kernels.values import Reals

CHAINS = 12  # independent sums, more than any current core needs to hide the latency
ROUNDS = 2_000_000
TRIES = 300


def _spin(at: Reals, rounds: int) -> None:
    # Distinct starting values keep the compiler from merging the chains.
    a, b, c, d, e, f = load(at), load(at + 1), load(at + 2), load(at + 3), load(at + 4), load(at + 5)
    g, h, i, j, k, m = load(at + 6), load(at + 7), load(at + 8), load(at + 9), load(at + 10), load(at + 11)
    x = load(at + 12)
    for _ in range(rounds):
        a, b, c, d, e, f = fma(x, x, a), fma(x, x, b), fma(x, x, c), fma(x, x, d), fma(x, x, e), fma(x, x, f)
        g, h, i, j, k, m = fma(x, x, g), fma(x, x, h), fma(x, x, i), fma(x, x, j), fma(x, x, k), fma(x, x, m)
    store(at, a + b + c + d + e + f + g + h + i + j + k + m)


@cache
def _compiled(dtype: np.dtype) -> Any:
    with entry.compiling_for(dtype):
        return compiler.njit(_spin)


def peak_gflops(dtype: np.dtype, threads: int) -> float:
    """That many times one core's best try, which no crowded moment can pull below what the kernels reach."""
    spin = partial(_compiled(dtype).entry_point, np.ones(64, dtype), ROUNDS)
    best = min(timeit.repeat(spin, number=1, repeat=TRIES))
    return 2 * CHAINS * ROUNDS * threads * (VECTOR_BYTES // dtype.itemsize) / best / 1e9
