"""What a figure was measured on."""

import platform
import re
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path

import numpy as np
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info

from bench.harness.isolation import CORES, run_isolated

PACKAGES = ("fastnet", "numba", "numpy", "jax", "torch", "scikit-learn", "onnxruntime")


def describe_machine() -> str:
    """Return a sentence on the CPU, the BLAS kernel that timed processes get, and the versions."""
    versions = [f"{name} {found.version}" for name in PACKAGES for found in islice(distributions(name=name), 1)]
    return (
        f"{_cpu()}, {CORES} cores, {platform.system()}; NumPy's BLAS: {run_isolated(_blas)}; "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )


def _cpu() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    name = model[1] if model else platform.processor() or platform.machine()
    return f"{name} (LLVM's {get_host_cpu_name()})"


def _blas() -> str:
    np.ones((2, 2)) @ np.ones((2, 2))  # threadpoolctl sees only loaded libraries
    kernels = [
        f"{library['internal_api']} {library['version']}, kernel {library.get('architecture', 'unknown')}"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    ]
    return " and ".join(kernels) or "not reported"
