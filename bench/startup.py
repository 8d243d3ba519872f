"""Time whole processes that run the reference's 30-epoch script: imports, loading and compiling included."""

import argparse
import statistics
import subprocess
import sys
from tempfile import TemporaryDirectory

from bench.data import describe_data, full_mnist_at_hand
from bench.isolation import CORES, THREAD_COUNTS, fair_environment
from bench.machine import describe_machine
from bench.report import figure, markdown_table, publish, verdict
from bench.timing import seconds

SCRIPT = """
from fastnet import mnist
{import_network}

train_data, test_data = mnist.{loader}()
net = Network([784, 15, 10], seed=0)
net.SGD(train_data, 30, 10, 3.0, test_data)
"""
IMPORT_BATCH = "from fastnet.reference import BatchNetwork as Network"
IMPORT_FASTNET = "from fastnet import Network"

WARM_RUNS = 3
COLD_LIMIT, WARM_SPEEDUP = 1.5, 4  # the targets, against the batch version


def process_seconds(import_network: str, threads: int, **variables: str) -> float:
    loader = "load_matrix_data" if full_mnist_at_hand() else "load_sample"
    command = [sys.executable, "-c", SCRIPT.format(import_network=import_network, loader=loader)]
    environment = fair_environment(threads) | variables
    return seconds(lambda: subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True))


def main() -> None:
    argparse.ArgumentParser("python -m bench.startup", description=__doc__).parse_args()
    batch = min(process_seconds(IMPORT_BATCH, threads) for threads in THREAD_COUNTS)
    with TemporaryDirectory() as cache:
        cold, *later = [process_seconds(IMPORT_FASTNET, CORES, NUMBA_CACHE_DIR=cache) for _ in range(1 + WARM_RUNS)]
    warm = statistics.median(later)

    rows = [
        ["NumPy batch", figure(batch), "–", "–"],
        [
            "fastnet, first run (compiles)",
            figure(cold),
            f"at most {COLD_LIMIT}× the time",
            f"{cold / batch:.2f}×, {verdict(cold / batch <= COLD_LIMIT)}",
        ],
        [
            "fastnet, later runs",
            figure(warm),
            f"{WARM_SPEEDUP}× as fast",
            f"{batch / warm:.2f}×, {verdict(batch / warm >= WARM_SPEEDUP)}",
        ],
    ]
    table = markdown_table(["Process", "Seconds", "Target", "Result"], rows)
    publish("startup", table, f"On {describe_data()}. {describe_machine()}")


if __name__ == "__main__":
    main()
