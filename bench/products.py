"""fastnet's AVX2 tile against OpenBLAS's Haswell kernel, on one core. Both are forced, so any AVX2 CPU will do."""

import argparse
import json
import subprocess
import sys
import timeit
from functools import partial

import numpy as np

from bench.isolation import fair_environment
from bench.machine import describe_machine
from bench.peak import peak_gflops
from bench.report import figure, markdown_table, publish
from fastnet._engine import layout
from fastnet.kernels import compiler, dense, entry
from fastnet.kernels.values import Reals

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma", "OPENBLAS_CORETYPE": "Haswell"}
SHAPES = [(10, 784, 30), (32, 64, 64), (128, 784, 100), (256, 512, 512)]  # rows, inputs, outputs
FLOAT64 = np.dtype(np.float64)
FLOPS_PER_TRY, TRIES = 10**9, 15


def _product(
    rows: int, inputs: int, outputs: int, a: Reals, a_stride: int,
    b: Reals, zeros: Reals, c: Reals, stride: int, scratch: Reals,
) -> None:  # fmt: skip
    dense.multiply(rows, outputs, inputs, 1.0, a, a_stride, 1, b, zeros, 0, c, stride, scratch)


def _padded(matrix: np.ndarray) -> np.ndarray:
    rows, width = matrix.shape
    buffer = layout.zeros(rows * layout.stride(width, FLOAT64), FLOAT64).reshape(rows, -1)
    buffer[:, :width] = matrix
    return buffer


def measure() -> list[list[str]]:
    with entry.compiling_for(FLOAT64):
        product = compiler.njit(_product)
    peak, rng, table = peak_gflops(FLOAT64, 1), np.random.default_rng(0), []
    for rows, inputs, outputs in SHAPES:
        A, B, C = rng.random((rows, inputs)), rng.random((inputs, outputs)), np.zeros((rows, outputs))
        a, b, c, scratch = _padded(A), _padded(B), _padded(C), layout.zeros(dense.SCRATCH_BYTES, np.uint8)
        ours = partial(
            product.entry_point, rows, inputs, outputs, a, a.shape[1], b, c[0].copy(), c, c.shape[1], scratch
        )
        flops = 2 * rows * inputs * outputs
        number = FLOPS_PER_TRY // flops
        tries = [
            [timeit.timeit(call, number=number) for call in (ours, partial(np.matmul, A, B, C))] for _ in range(TRIES)
        ]
        np.testing.assert_allclose(c[:, :outputs], C, rtol=1e-12)
        tile, blas = flops * number / np.min(tries, axis=0) / 1e9
        table.append(
            [f"{rows} × {inputs} × {outputs}", figure(tile), figure(blas), f"{tile / blas:.2f}×", f"{tile / peak:.0%}"]
        )
    return table


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.products", description=__doc__)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    if parser.parse_args().measure:
        print(json.dumps(measure()))
        return
    command = [sys.executable, "-m", "bench.products", "--measure"]
    rows = json.loads(
        subprocess.run(command, env=fair_environment(1) | AVX2, stdout=subprocess.PIPE, check=True).stdout
    )
    header = ["Rows × inputs × outputs", "fastnet, GFLOP/s", "OpenBLAS, GFLOP/s", "Ratio", "Share of peak"]
    publish("products", markdown_table(header, rows), f"float64, the best of {TRIES} tries. {describe_machine()}")


if __name__ == "__main__":
    main()
