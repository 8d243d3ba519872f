"""Who is timed, and at which tasks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

from bench.harness.data import Examples
from bench.harness.report import UsageError
from bench.harness.workloads import Task, Workload

Run = Callable[[int], object]  # takes a number of epochs, and returns when their work is finished


@dataclass(frozen=True)
class Contender:
    name: str
    label: str
    package: str
    tasks: tuple[Task, ...]
    warm_up_epochs: int = 1

    @property
    def installed(self) -> bool:
        return find_spec(self.package) is not None

    def prepare(self, workload: Workload, examples: Examples, threads: int) -> Run:
        """Do the untimed set-up. The library is imported only now, so a process holds only its own."""
        adapter = import_module(f"bench.adapters.{self.name}")
        return getattr(adapter, workload.task.lower())(workload, examples, threads)


class Entrant(NamedTuple):
    contender: Contender
    threads: int


LOOP = Contender("loop", "NumPy loop", "numpy", ("SGD", "predict"))
BATCH = Contender("batch", "NumPy batch", "numpy", ("SGD", "predict", "update_mini_batch"))
JAX = Contender("jax", "JAX", "jax", ("SGD", "fit", "predict"))
TORCH = Contender("torch", "PyTorch", "torch", ("SGD", "fit", "predict"))
AUTOCAST = Contender("autocast", "PyTorch, `autocast`", "torch", ("fit",))  # always in bfloat16
SKLEARN = Contender("sklearn", "scikit-learn", "sklearn", ("SGD", "fit", "predict"))
ONNX_RUNTIME = Contender("onnxruntime", "ONNX Runtime", "onnxruntime", ("predict",))
# From three epochs on fastnet may store the nonzeros of X, with kernels that a shorter call would not compile.
FASTNET = Contender("fastnet", "fastnet", "fastnet", ("SGD", "fit", "predict", "update_mini_batch"), warm_up_epochs=3)

CONTENDERS = {contender.name: contender for contender in (LOOP, BATCH, JAX, TORCH, SKLEARN, ONNX_RUNTIME, FASTNET)}


def require_installed(contenders: Iterable[Contender]) -> None:
    if missing := [contender.label for contender in contenders if not contender.installed]:
        raise UsageError(f'{", ".join(missing)} not installed: run pip install ".[bench]"')
