"""Data-parallel training under `mpiexec`, through mpi4py."""

from __future__ import annotations

import os
import sys
import time
import traceback
import zlib
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _engine
from ._extras import require
from ._fit.loop import Fit
from ._fit.options import Options
from ._history import History
from ._input.arrays import Matrix, is_dense
from ._input.warn import warn
from ._model import storage
from ._overrides import refuse_overrides
from .kernels.jit.target import VECTOR_BYTES
from .network import Network

__all__ = ["fit"]

MPI = require("mpi4py.MPI", "mpi4py")

_MESSAGE_BYTES = 2**30  # before MPI 4, a message's count is a 32-bit integer
_SAMPLE_ROWS = 64  # of the data, compared between ranks
_FORWARDING_SECONDS = 1.0  # mpiexec drops output that it has not passed on when an abort comes, and sends no receipt


def fit(net: Network, X: ArrayLike, y: ArrayLike, *, comm: Any = None, **options: Any) -> History:
    """`Network.fit`, with each batch shared among the ranks of a communicator.

    Every rank calls this with the same X, y and options. `batch_size` counts the rows of all ranks together.
    Each rank's `net` first takes over rank 0's settings and state, and all end with the same weights.

    Only rank 0 shows progress. Callbacks run on every rank, and any one of them can stop all.
    With more than one rank, an exception on any is printed and aborts the job.

    Args:
        comm: an mpi4py communicator, by default `MPI.COMM_WORLD`.
        options: the keyword arguments of `Network.fit`.
    """
    comm = MPI.COMM_WORLD if comm is None else comm
    if comm.size == 1:
        return net.fit(X, y, **options)
    try:
        return _fit(net, X, y, comm, Options(**options))
    except BaseException as error:  # the other ranks would wait for this one for ever
        _abort(comm, error)
        raise


def _abort(comm: Any, error: BaseException) -> None:
    try:
        traceback.print_exception(error)
        print(f"fastnet: rank {comm.rank} ends the job: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
        time.sleep(_FORWARDING_SECONDS)
    finally:
        comm.Abort(1)


def _fit(net: Network, X: Any, y: Any, comm: Any, options: Options) -> History:
    refuse_overrides(net, "fit")
    state = _broadcast(comm, storage.to_arrays(net._model) if comm.rank == 0 else {})
    if comm.rank:
        own_threads, theirs = net.threads, storage.from_arrays(state, net._settings.chosen_functions)
        if theirs.settings is net._settings:  # the same model, so that its trainers go on seeing it
            net._model.set_arrays(theirs.arrays(), **dict.fromkeys(["optimizer_state", "scaling"]) | vars(theirs))
        else:
            net._model = theirs
        net.threads, net.num_layers = own_threads, len(net.sizes)

    ranks = _engine.Ranks(comm.rank, comm.size, lambda array: _add_up(comm, array))
    with _engine.limit_threads(_share_of_threads(comm, net)):
        run = Fit(net._model, net, X, y, options, ranks)
        _require_agreement(comm, run)
        return run.run()


def _messages(array: np.ndarray, dtype: np.dtype) -> list[np.ndarray]:
    """Views that cover a C-contiguous array, each small enough for any MPI."""
    items, step = np.frombuffer(array.data, dtype), _MESSAGE_BYTES // dtype.itemsize
    return [items[start : start + step] for start in range(0, len(items), step)]


def _broadcast(comm: Any, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rank 0's arrays, on every rank."""
    received = {}
    for name, shape, dtype in comm.bcast([(name, array.shape, array.dtype) for name, array in arrays.items()]):
        received[name] = np.empty(shape, dtype) if comm.rank else np.asarray(arrays[name], order="C")
        for message in _messages(received[name], np.dtype(np.uint8)):
            comm.Bcast(message)
    return received


def _add_up(comm: Any, array: np.ndarray) -> None:
    for message in _messages(array, array.dtype):
        comm.Allreduce(MPI.IN_PLACE, message)


def _share_of_threads(comm: Any, net: Network) -> int:
    own, neighbours = _engine.own_claim(), comm.Split_type(MPI.COMM_TYPE_SHARED)
    claims = neighbours.allgather(own)
    neighbours.Free()
    is_whole_open_mpi_job = os.environ.get("OMPI_COMM_WORLD_SIZE") == str(comm.size)
    if is_whole_open_mpi_job and comm.rank == 0 and net.threads is None and (idle := _engine.unclaimed_cores(claims)):
        warn(
            f"Open MPI's binding leaves {idle} of this machine's CPUs idle. Pass --bind-to none to mpiexec, "
            "or set the network's threads to keep the binding without this warning."
        )
    return _engine.share_of_threads(own, claims)


def _digest(matrix: Matrix) -> str:
    sample = matrix[:: 1 + matrix.shape[0] // _SAMPLE_ROWS]
    values = np.ascontiguousarray(sample if is_dense(sample) else sample.data)
    return f"shape {matrix.shape} with checksum {zlib.crc32(values.tobytes()):08x}"


def _require_agreement(comm: Any, run: Fit) -> None:
    """Ranks that disagree would hang, or add up gradients that do not belong together."""
    facts = {"X": _digest(run.X), "y": _digest(run.y), "optimizer": repr(run.optimizer)}
    facts["the scaling"] = _digest(np.concatenate(run.scaling.vectors)[None]) if run.scaling else "none"
    facts["the CPU's vector width"] = f"{8 * VECTOR_BYTES} bits"  # it sets the gradient's padding
    for field in fields(run.options):
        value = getattr(run.options, field.name)
        if field.name not in ("optimizer", "callbacks", "progress"):
            # An array's or a function's repr may differ between ranks that agree.
            facts[field.name] = repr(value) if isinstance(value, int | float | str | None) else "given"
    for name, expected in comm.bcast(facts).items():
        if facts[name] != expected:
            raise ValueError(f"{name} must be the same on every rank, got {facts[name]} here and {expected} on rank 0")
