"""Compiled code on disk: one file for each bundle of kernels, dtype and CPU.

Numba's own cache misses edits to callees, trusts damaged files and can be raced by two processes. Here the
name covers everything that the code depends on, a checksum covers the contents, and a file appears whole.
"""

import hashlib
import pickle
import sys
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import llvmlite
import numba
from platformdirs import user_cache_path

from .._files import write_atomically
from . import target


def folder() -> Path:
    chosen = numba.config.CACHE_DIR
    return Path(chosen) / "fastnet" if chosen else user_cache_path("fastnet") / "kernels"


@cache
def _fingerprint() -> str:
    sources = sorted(
        (file.name, file.read_bytes()) for file in files(__package__).iterdir() if file.name.endswith(".py")
    )
    toolchain = sys.version, sys.platform, numba.__version__, llvmlite.__version__, int(numba.config.OPT)
    return hashlib.sha256(repr((sources, toolchain, target.CPU_NAME, target.CPU_FEATURES)).encode()).hexdigest()


def path(bundle: str) -> Path:
    return folder() / f"{bundle}-{_fingerprint()[:24]}.bin"


def _checksum(bundle: str, payload: bytes) -> bytes:
    return hashlib.sha256(path(bundle).name.encode() + payload).digest()


def read(bundle: str) -> Any:
    """What `write` stored, or None if it is missing or damaged."""
    try:
        contents = path(bundle).read_bytes()
    except OSError:
        return None
    checksum, payload = contents[:32], contents[32:]
    return pickle.loads(payload) if checksum == _checksum(bundle, payload) else None


def write(bundle: str, compiled: Any) -> None:
    """Store, if the folder can be written to. If not, the next process compiles again."""
    payload = numba.core.serialize.dumps(compiled)
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        with write_atomically(path(bundle)) as file:
            file.write(_checksum(bundle, payload) + payload)
