"""Fit and predict on 600,000 memory-mapped rows, under a cap on private memory far below the file's size."""

import argparse
import re
import resource
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.data import describe_data, mnist_at_hand
from bench.isolation import run_isolated
from bench.machine import describe_machine
from bench.report import DOCS, figure, markdown_table, publish
from bench.timing import seconds
from bench.workloads import SEED
from fastnet import Network

ROWS, SIZES, EPOCHS = 600_000, [784, 100, 10], 3
HEADROOM = 80 * 10**6  # bytes, above what the process holds once its libraries are loaded


def write_files(folder: Path, dtype: str) -> None:
    X, Y = mnist_at_hand()[0]
    file = np.lib.format.open_memmap(folder / "X.npy", "w+", dtype, (ROWS, X.shape[1]))
    file.reshape(-1, *X.shape)[:] = np.round(X * 255) if dtype == "uint8" else X
    np.save(folder / "y.npy", np.resize(Y.argmax(axis=1), ROWS))


def run_capped(folder: Path) -> list[str]:
    X, y = np.load(folder / "X.npy", mmap_mode="r"), np.load(folder / "y.npy")
    net = Network(SIZES, SEED, activation="relu", output="softmax", dtype=np.float32)
    if X.dtype == np.uint8:
        warnings.filterwarnings("ignore", ".*unscaled")
        net.weights[0] /= 255
    net.predict(X[:5000])  # loads the kernels and starts the threads

    # Linux counts private, writable memory against this limit, and not a read-only map of a file.
    cap = int(re.findall(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 + HEADROOM
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    try:
        np.array(X)
    except MemoryError:
        pass
    else:
        raise RuntimeError("this system does not enforce the cap")

    fit = seconds(lambda: net.fit(X, y, epochs=EPOCHS, progress=False))
    predict = seconds(lambda: net.predict(X))
    accuracy = net.evaluate((X, y)) / len(y)
    return [X.dtype.name, *map(figure, (X.nbytes / 1e6, cap / 1e6, fit / EPOCHS, predict)), f"{accuracy:.1%}"]


def main() -> None:
    argparse.ArgumentParser("python -m bench.mapped", description=__doc__).parse_args()
    rows = []
    for dtype in ("float64", "float32", "uint8"):
        with TemporaryDirectory() as folder:
            write_files(Path(folder), dtype)
            rows.append(run_isolated(run_capped, Path(folder)))
    publish(
        "mapped",
        markdown_table(["File", "Size, MB", "Cap, MB", "`fit`, s an epoch", "`predict`, s", "Training accuracy"], rows),
        f"{ROWS:,} rows, repeating {describe_data()}, through {'-'.join(map(str, SIZES))} in float32 for {EPOCHS} "
        f"epochs. The cap is `RLIMIT_DATA`, {HEADROOM // 10**6} MB above what Python and its libraries had reserved. "
        f"The file was in the page cache. {describe_machine()}",
        page=DOCS / "scaling.md",
    )


if __name__ == "__main__":
    main()
