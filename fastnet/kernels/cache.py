"""Compiled code on disk: one file for each bundle of kernels, dtype and CPU.

Numba's own cache misses edits to callees, trusts damaged files and can be raced by two processes. Here the
name covers everything that the code depends on, a checksum covers the contents, and a file appears whole.
"""

import hashlib
import logging
import pickle
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import llvmlite
import numba
from platformdirs import user_cache_path

from .._files import write_atomically
from . import target

NO_FOLDER = (OSError, RuntimeError)  # the second, for a user without a home
_warned = False


def folder() -> Path:
    chosen = numba.config.CACHE_DIR
    return Path(chosen) / "fastnet" if chosen else user_cache_path("fastnet") / "kernels"


def _fingerprint() -> str:
    sources = sorted(
        (file.name, file.read_bytes()) for file in files(__package__).iterdir() if file.name.endswith(".py")
    )
    toolchain = sys.version, sys.platform, numba.__version__, llvmlite.__version__, int(numba.config.OPT)
    return hashlib.sha256(repr((sources, toolchain, target.CPU_NAME, target.CPU_FEATURES)).encode()).hexdigest()


# Taken at import. After an edit or an upgrade, the files would no longer match the code that this process compiles.
_FINGERPRINT = _fingerprint()


def path(bundle: str) -> Path:
    return folder() / f"{bundle}-{_FINGERPRINT[:24]}.bin"


def _checksum(bundle: str, payload: bytes) -> bytes:
    return hashlib.sha256(path(bundle).name.encode() + payload).digest()


def read(bundle: str) -> Any:
    """What `write` stored, or None if it is missing or damaged."""
    try:
        contents = path(bundle).read_bytes()
    except NO_FOLDER:
        return None
    checksum, payload = contents[:32], contents[32:]
    return pickle.loads(payload) if checksum == _checksum(bundle, payload) else None


def write(bundle: str, compiled: Any) -> None:
    """Store, if the folder can be written to. If not, the next process compiles again."""
    global _warned
    payload = numba.core.serialize.dumps(compiled)
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with write_atomically(path(bundle)) as file:
            file.write(_checksum(bundle, payload) + payload)
    except NO_FOLDER as error:
        if not _warned:
            advice = "fastnet cannot store its kernels, so every run compiles. Set NUMBA_CACHE_DIR to a writable folder"
            logging.getLogger("fastnet").warning("%s (%s)", advice, error)
        _warned = True
