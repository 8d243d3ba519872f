"""Time one row of a network that was exported to C, beside ONNX Runtime, on one thread."""

import ctypes
import shutil
import statistics
import subprocess
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.harness.isolation import run_isolated
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, times
from bench.harness.timing import seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import SEED
from fastnet import Network, c

PAGE = DOCS / "performance.md"
SIZES, CALLS, ROUNDS = (6, 64, 64, 3), 500, 41
# In a file of its own, so that the compiler cannot see that every call gives the same.
LOOPS = """\
#include "net.h"
void predict({real} *inputs, {real} *outputs, int calls) {{ while (calls--) net_predict(inputs, outputs); }}
void jacobian({real} *inputs, {real} *slopes, int calls) {{ while (calls--) net_jacobian(inputs, slopes); }}
"""


def _library(network: Network, folder: Path) -> ctypes.CDLL:
    c.export(network, folder / "net.c")
    (folder / "loops.c").write_text(LOOPS.format(real="double" if network.dtype == np.float64 else "float"))
    command = ["cc", "-O3", "-march=native", "-shared", "-fPIC", "net.c", "loops.c", "-lm", "-o", "net.so"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "net.so"))


def _from_python(call: Callable[[], object]) -> None:
    for _ in range(CALLS):
        call()


def _race(activation: str, dtype: str, folder: Path) -> list[str]:
    from bench.adapters.onnxruntime import idioms  # the page's tests run without ONNX Runtime

    network = Network(SIZES, SEED, activation=activation, output="identity", dtype=dtype)
    library, X = _library(network, folder), np.random.default_rng(SEED).standard_normal((1, SIZES[0])).astype(dtype)
    outputs, slopes = np.empty((1, SIZES[-1]), dtype), np.empty((1, SIZES[-1], SIZES[0]), dtype)
    x, y, dy = (ctypes.c_void_p(array.ctypes.data) for array in (X, outputs, slopes))
    peers = idioms(network, X, threads=1)
    loops = {
        "predict": partial(library.predict, x, y, CALLS),
        "jacobian": partial(library.jacobian, x, dy, CALLS),
        "ctypes": partial(_from_python, partial(library.net_predict, x, y)),
        **{name: partial(_from_python, call) for name, call in peers.items()},
    }
    turns = take_turns({name: partial(seconds, loop) for name, loop in loops.items()}, ROUNDS)
    for answers in outputs, *(call() for call in peers.values()):
        np.testing.assert_allclose(answers, network.predict(X), rtol=0, atol=1e-5)
    np.testing.assert_allclose(slopes, network.jacobian(X), rtol=0, atol=1e-5)
    peer = min(peers, key=lambda name: statistics.median(turns[name]))
    medians = (1e6 * statistics.median(turns[name]) / CALLS for name in ("predict", "jacobian", "ctypes", peer))
    return [f"{activation}, {dtype}", *map(figure, medians), times(median_ratio(turns[peer], turns["ctypes"]))]


def _results() -> list[list[str]]:
    results = []
    for activation, dtype in product(("tanh", "gelu", "relu"), ("float32", "float64")):
        with TemporaryDirectory() as folder:
            results.append(_race(activation, dtype, Path(folder)))
    return results


def run(options: Namespace) -> list[str]:
    if not shutil.which("cc"):
        raise UsageError("this needs a C compiler, as cc")
    compiler = subprocess.run(["cc", "--version"], capture_output=True, text=True, check=True).stdout.splitlines()[0]
    header = ["Network", "`predict` in C", "`jacobian` in C", "`predict` from Python", "ONNX Runtime", "Speed"]
    return [
        markdown_table(header, run_isolated(_results, threads=1)),
        "Microseconds a call, as medians of rounds taken in turns. ONNX Runtime is called from Python, by the quicker "
        "of `run` and bound arrays. So speed is that of the C called from Python too, through ctypes, over ONNX "
        f"Runtime's, as the median of the rounds' ratios. The compiler is {compiler}.",
    ]
