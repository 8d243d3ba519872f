"""Time fastnet's AVX2 matrix product against OpenBLAS's Haswell kernel, on one core.

Both are forced, so any CPU with AVX2 will do. For developers: it publishes nothing.
"""

import timeit
from argparse import Namespace
from functools import partial

import numpy as np

from bench.harness.internals import dense_product
from bench.harness.isolation import fresh_process
from bench.harness.peak import peak_gflops
from bench.harness.report import figure, markdown_table, times
from bench.harness.turns import median_ratio, take_turns

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma", "OPENBLAS_CORETYPE": "Haswell"}
SHAPES = [(10, 784, 30), (32, 64, 64), (128, 784, 100), (256, 512, 512)]  # rows, inputs, outputs
FLOPS_PER_TRY, TRIES = 10**9, 15


def row(rows: int, inputs: int, outputs: int, peak: float) -> list[str]:
    rng = np.random.default_rng(0)
    A, B, C = rng.random((rows, inputs)), rng.random((inputs, outputs)), np.zeros((rows, outputs))
    product, result = dense_product(A, B)
    flops = 2 * rows * inputs * outputs
    number = FLOPS_PER_TRY // flops
    calls = {"fastnet": product, "OpenBLAS": partial(np.matmul, A, B, C)}
    tries = {name: partial(timeit.timeit, call, number=number) for name, call in calls.items()}
    ours, theirs = take_turns(tries, TRIES).values()
    np.testing.assert_allclose(result, C, rtol=1e-12)
    tile, blas = (flops * number / min(seconds) / 1e9 for seconds in (ours, theirs))
    shape = f"{rows} × {inputs} × {outputs}"
    return [shape, figure(tile), figure(blas), times(median_ratio(theirs, ours)), f"{tile / peak:.0%}"]


def measure() -> list[list[str]]:
    peak = peak_gflops(np.dtype(np.float64), 1)
    return [row(*shape, peak) for shape in SHAPES]


def run(options: Namespace) -> list[str]:
    with fresh_process(1, **AVX2) as process:
        rows = process.submit(measure).result()
    header = ["Rows × inputs × outputs", "fastnet, GFLOP/s", "OpenBLAS, GFLOP/s", "Speed-up", "Share of peak"]
    return [markdown_table(header, rows), f"In float64. Each rate is the best of {TRIES} tries."]
