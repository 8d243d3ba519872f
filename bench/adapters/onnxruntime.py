"""ONNX Runtime, on the network that fastnet exports, with all its graph optimisations."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

from bench.adapters._common import repeated
from bench.adapters.fastnet import build
from bench.harness.contenders import Run
from bench.harness.data import Examples
from bench.harness.timing import median_seconds
from bench.harness.workloads import Workload
from fastnet import Network, onnx


def idioms(network: Network, X: np.ndarray, threads: int) -> dict[str, Callable[[], np.ndarray]]:
    """Two ways to get X's outputs: a plain call, and one on an input and an output array that were bound before."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with TemporaryDirectory() as folder:
        onnx.export(network, path := Path(folder, "network.onnx"))
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    outputs, binding = np.empty((len(X), network.sizes[-1]), network.dtype), session.io_binding()
    binding.bind_cpu_input("input", X)
    binding.bind_output("output", "cpu", 0, outputs.dtype, outputs.shape, outputs.ctypes.data)
    run = partial(session.run, ["output"], {"input": X})

    def bound() -> np.ndarray:
        session.run_with_iobinding(binding)
        return outputs

    return {"run": lambda: run()[0], "bound": bound}


def predict(workload: Workload, examples: Examples, threads: int) -> Run:
    calls = idioms(build(workload, threads), examples.X, threads).values()
    return repeated(min(calls, key=partial(median_seconds, calls=3)))
