"""Time whole processes that run the README's 30-epoch script: imports, loading and compiling included."""

import statistics
import subprocess
import sys
from argparse import Namespace
from functools import partial
from tempfile import TemporaryDirectory

from bench.harness.data import describe_data, full_mnist_at_hand
from bench.harness.isolation import fair_environment
from bench.harness.pages import DOCS
from bench.harness.report import figure
from bench.harness.timing import seconds

PAGE = DOCS / "performance.md"
SCRIPT = """
from fastnet import Network, mnist

train_data, test_data = mnist.{loader}()
net = Network([784, 15, 10], seed=0)
net.SGD(train_data, 30, 10, 3.0, test_data)
"""
ROUNDS = 3


def first_and_second_run() -> list[float]:
    """Return the seconds of a process that finds an empty compile cache, and of the next one."""
    script = SCRIPT.format(loader="load_matrix_data" if full_mnist_at_hand() else "load_sample")
    with TemporaryDirectory() as cache:
        environment = fair_environment() | {"NUMBA_CACHE_DIR": cache}
        process = partial(
            subprocess.run, [sys.executable, "-c", script], env=environment, stdout=subprocess.DEVNULL, check=True
        )
        return [seconds(process), seconds(process)]


def run(options: Namespace) -> list[str]:
    cold, warm = map(statistics.median, zip(*(first_and_second_run() for _ in range(ROUNDS)), strict=True))
    return [
        f"On {describe_data()}, the first run takes {figure(cold)} s with compiling, and later runs {figure(warm)} s."
    ]
