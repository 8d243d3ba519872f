"""The saved form of a network: one .npz file without pickles. docs/training.md describes the format."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, fields
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arrays, optim
from ._checks import whole_number
from ._files import write_atomically
from ._history import History
from ._spec import make_spec
from ._training import OptimizerState, update_of

if TYPE_CHECKING:
    from .network import Network

VERSION = 1
_HEADER = "fastnet"
_OPTIMIZERS = {"SGD": optim.SGD, "Adam": optim.Adam, "AdamW": optim.AdamW}
_GENERATORS = {name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")}


def to_arrays(net: Network) -> dict[str, Any]:
    spec, state = net._spec, net._optimizer_state
    weights, biases = _arrays.parameters(spec, net.weights, net.biases)
    if not all(np.isfinite(array).all() for array in (*weights, *biases)):
        raise _arrays.parameters_not_finite(weights, biases)
    generator = net.rng.bit_generator.state if isinstance(net.rng, np.random.Generator) else None
    if generator is None or generator["bit_generator"] not in _GENERATORS:
        raise TypeError(f"rng must be one of NumPy's own Generators to be saved, got {net.rng!r}")
    header = {
        "version": VERSION,
        **spec._asdict(),
        "dtype": spec.dtype.name,
        "threads": net.threads,
        "rng": generator,
        "split_seed": net._split_seed,
        "optimizer": state
        and {"name": type(state.optimizer).__name__, "settings": asdict(state.optimizer), "steps": state.steps},
    }
    return {
        _HEADER: np.array(json.dumps(header, default=np.ndarray.tolist)),
        **{f"weights_{i}": matrix for i, matrix in enumerate(weights)},
        **{f"biases_{i}": vector for i, vector in enumerate(biases)},
        **({"moments": state.moments} if state else {}),
        **{f"history_{name}": np.array(values, np.float64) for name, values in asdict(net.history).items()},
    }


def from_arrays(net: Network, arrays: Any) -> None:
    """Replace all of a network's state."""
    header = json.loads(str(arrays[_HEADER]))
    spec = make_spec(*(header[name] for name in ("sizes", "activation", "output", "cost", "dtype")))

    def read(name: str, shape: tuple[int, ...]) -> np.ndarray:
        array = arrays[name]
        if array.shape != shape or array.dtype.name != spec.dtype.name or not np.isfinite(array).all():
            raise ValueError(f"{name} must be finite {spec.dtype} of shape {shape}, got {array.dtype} {array.shape}")
        return np.ascontiguousarray(array, spec.dtype)

    net._spec, net.num_layers, net.threads = spec, len(spec.sizes), header["threads"]
    net.weights = [read(f"weights_{i}", shape) for i, shape in enumerate(pairwise(spec.sizes))]
    net.biases = [read(f"biases_{i}", (width,)) for i, width in enumerate(spec.sizes[1:])]
    net.rng = np.random.Generator(_GENERATORS[header["rng"]["bit_generator"]]())
    net.rng.bit_generator.state = header["rng"]
    net._split_seed = whole_number("split_seed", header["split_seed"], least=0)
    columns = np.array([arrays[f"history_{field.name}"] for field in fields(History)], np.float64)
    net.history = History(*(list(column) for column in columns.tolist()))
    net._optimizer_state = None
    if saved := header["optimizer"]:
        optimizer = _OPTIMIZERS[saved["name"]](**saved["settings"])
        moments = read("moments", (update_of(optimizer).moments, spec.parameter_count))
        net._optimizer_state = OptimizerState(optimizer, whole_number("steps", saved["steps"], least=0), moments)


def save(net: Network, path: str | os.PathLike[str]) -> None:
    arrays = to_arrays(net)
    with write_atomically(Path(path)) as file:
        np.savez(file, **arrays)


def load(net: Network, path: str | os.PathLike[str]) -> None:
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} is not a saved fastnet network: it is not an .npz file")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                # NumPy can stop short of an entry's end, where its checksum would be compared.
                if entry := archive.zip.testzip():
                    raise ValueError(f"{entry} fails its checksum")
                version = json.loads(str(archive[_HEADER]))["version"] if _HEADER in archive else None
                if version is not None and version <= VERSION:
                    from_arrays(net, archive)
                    return
        except Exception as error:  # zipfile, zlib, NumPy and json each have their own
            raise ValueError(f"{path} is damaged: {error}") from error
    if version is None:
        raise ValueError(f"{path} is not a saved fastnet network: it has no {_HEADER!r} entry")
    raise ValueError(f"{path} is in format {version}, from a newer fastnet. This one reads up to format {VERSION}.")
