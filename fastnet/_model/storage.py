"""The saved form of a model: one .npz file without pickles. docs/architecture.md describes the format."""

from __future__ import annotations

import json
import math
import os
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .. import functions, optim
from .._files import write_atomically
from .._history import HISTORY_LISTS, History, data_of
from .._input import pixels
from .._input.values import finite_number, flag, whole_number
from . import migrations
from .functions import MissingFunctionError, describe, from_description
from .model import Model, OptimizerState, moment_names, scalar_names
from .scaling import Scaling, checked_scaling
from .settings import Parameter, Settings, make_settings

VERSION = 4
_HEADER = "fastnet"
_LOADERS = {
    "network": "fastnet.Network",
    "ensemble": "fastnet.Ensemble",
    "table_classifier": "fastnet.table.TableClassifier",
    "table_regressor": "fastnet.table.TableRegressor",
}
_OPTIMIZERS = {name: getattr(optim, name) for name in ("SGD", "Adam", "AdamW", "LBFGS", "LevenbergMarquardt")}
_GENERATORS = {name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")}
_SCALING_VECTORS = ("input_shift", "input_factor", "output_shift", "output_factor")
# `save` does not compress, and weights hardly shrink if another tool does. So a small file cannot ask for gigabytes.
_MOST_EXPANSION, _HARMLESS_BYTES = 20, 2**26

Arrays = dict[str, np.ndarray]
Result = TypeVar("Result")


def _entry(parameter: Parameter) -> str:
    return f"{parameter.attribute}_{parameter.position}"


def _describe(state: OptimizerState) -> dict[str, Any]:
    scalars = dict(zip(scalar_names(state.optimizer), state.scalars, strict=True))
    steps = {"steps": state.steps, "missed_steps": state.missed_steps}
    return {"name": type(state.optimizer).__name__, "settings": asdict(state.optimizer)} | steps | scalars


def _history_columns(lists: dict[str, Any]) -> dict[str, np.ndarray]:
    """Each of `History`'s lists as a float64 vector. The shorter ones end in NaN, so that all are as long."""
    columns = {name: _history_column(name, values) for name, values in lists.items()}
    epochs = max(map(len, columns.values()))
    return {name: np.append(column, [math.nan] * (epochs - len(column))) for name, column in columns.items()}


def _history_column(name: str, values: Any) -> np.ndarray:
    expected = f"history.{name} must be a list of real numbers"
    try:
        column = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{expected}: {error}") from None
    if column.ndim != 1:
        raise ValueError(f"{expected}, got a {type(values).__name__} of shape {column.shape}")
    return column


def _names(header: dict[str, Any], key: str, count: int) -> tuple[str, ...] | None:
    if (names := header[key]) is None:
        return None
    if not (isinstance(names, list) and len(names) == count and all(isinstance(name, str) for name in names)):
        raise ValueError(f"{key} must be a string for each of {count} columns, got {names!r:.200}")
    return tuple(names)


def _pixel_range(top: Any) -> int:
    if top not in pixels.RANGES:
        raise ValueError(f"pixel_range must be one of {pixels.RANGES}, got {top!r:.200}")
    return int(top)


def _finite_array(arrays: Arrays, name: str, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    array = arrays[name]
    if array.shape != shape or array.dtype.name != dtype.name or not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite {dtype} of shape {shape}, got {array.dtype} {array.shape}")
    return np.ascontiguousarray(array, dtype)


def _task(name: Any) -> str:
    if name not in ("classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', got {name!r:.200}")
    return name


def _settings(header: dict[str, Any], users: Iterable[Any]) -> Settings:
    *hidden, output = (
        from_description(each, functions.Activation, users) for each in (*header["activation"], header["output"])
    )
    cost = from_description(header["cost"], functions.Cost, users)
    return make_settings(header["sizes"], hidden, output, cost, header["dtype"], header["layer_norm"], header["skips"])


def to_arrays(model: Model) -> Arrays:
    settings, state, parameters = model.settings, model.optimizer_state, model.finite_arrays()
    generator = model.rng.bit_generator.state if isinstance(model.rng, np.random.Generator) else None
    if generator is None or generator["bit_generator"] not in _GENERATORS:
        raise TypeError(f"rng must be one of NumPy's own Generators to be saved, got {model.rng!r}")
    if not isinstance(model.history, History):
        raise TypeError(f"history must be a fastnet.History to be saved, got a {type(model.history).__name__}")
    history = _history_columns({name: getattr(model.history, name) for name in HISTORY_LISTS})
    header = {
        "version": VERSION,
        "sizes": settings.sizes,
        "activation": list(map(describe, settings.activation)),
        "output": describe(settings.output),
        "cost": describe(settings.cost),
        "dtype": settings.dtype.name,
        "layer_norm": settings.layer_norm,
        "skips": settings.skips,
        "threads": model.threads,
        "rng": generator,
        "split_seed": model.split_seed,
        "optimizer": state and _describe(state),
        "column_names": model.column_names,
        "pixel_range": model.pixel_range,
        "initial_checksum": model.initial_checksum,
        "task": model.task,
        "target_names": model.target_names,
        "has_textbook_weights": model.has_textbook_weights,
        "checks_units": model.checks_units,
        "trained_rows": model.trained_rows,
        "data": data_of(model.history),
    }
    return {
        _HEADER: np.array(json.dumps(header, default=np.ndarray.tolist)),
        **{_entry(each): array for each, array in zip(settings.parameters, parameters, strict=True)},
        **({"moments": state.moments} if state else {}),
        **{name: getattr(model.scaling, name) for name in _SCALING_VECTORS if model.scaling},
        **{f"history_{name}": column for name, column in history.items()},
    }


def from_arrays(arrays: Arrays, users: Iterable[Any] = ()) -> Model:
    """`users` must have any of the user's own functions that the arrays name."""
    header = migrations.completed_header(json.loads(str(arrays[_HEADER])))
    settings = _settings(header, users)
    model = Model()
    model.settings = settings
    model.threads = None if header["threads"] is None else whole_number("threads", header["threads"], least=1)
    parameters = [_finite_array(arrays, _entry(each), settings.dtype, each.shape) for each in settings.parameters]
    model.set_arrays(parameters)
    model.rng = np.random.Generator(_GENERATORS[header["rng"]["bit_generator"]]())
    model.rng.bit_generator.state = header["rng"]
    model.split_seed = whole_number("split_seed", header["split_seed"], least=0)
    history = _history_columns({name: arrays[f"history_{name}"] for name in HISTORY_LISTS})
    model.history = History(**{name: column.tolist() for name, column in history.items()})
    if header["data"] is not None:
        checksum, epoch = (whole_number("data", number, least=0) for number in header["data"])
        model.history._data = checksum, epoch
    model.column_names = _names(header, "column_names", settings.sizes[0])
    model.target_names = _names(header, "target_names", settings.outputs.target_width)
    model.has_textbook_weights = flag("has_textbook_weights", header["has_textbook_weights"])
    model.checks_units = flag("checks_units", header["checks_units"])
    model.trained_rows = tuple(whole_number("trained_rows", each, least=0) for each in header["trained_rows"])
    if any(name in arrays for name in _SCALING_VECTORS):
        scaling = Scaling(*(arrays[name] for name in _SCALING_VECTORS))
        model.scaling = checked_scaling(scaling, settings.sizes[0], settings.outputs)
    migrations.upgrade_loaded(model, header)
    if header["pixel_range"] is not None:
        model.pixel_range = _pixel_range(header["pixel_range"])
    if header["initial_checksum"] is not None:
        model.initial_checksum = whole_number("initial_checksum", header["initial_checksum"], least=0)
    if header["task"] is not None:
        model.task = _task(header["task"])
    if saved := header["optimizer"]:
        optimizer = _OPTIMIZERS[saved["name"]](**saved["settings"])
        shape = (len(moment_names(optimizer)), settings.parameter_count)
        moments = _finite_array(arrays, "moments", settings.dtype, shape)
        scalars = tuple(finite_number(name, saved[name], least=0) for name in scalar_names(optimizer))
        steps = whole_number("steps", saved["steps"], least=0)
        missed = tuple(whole_number("missed_steps", each, least=0) for each in saved["missed_steps"])
        if len(missed) not in (0, settings.depth) or max(missed, default=0) > steps:
            raise ValueError(f"missed_steps must be at most {steps} for each layer, got {missed!r:.200}")
        model.optimizer_state = OptimizerState(optimizer, steps, moments, scalars, missed)
    return model


def members_to_arrays(models: Sequence[Model], keys: dict[str, Any], kind: str = "ensemble") -> Arrays:
    """Each model's entries get its number in front. `keys` go into the file's own header."""
    arrays = {_HEADER: np.array(json.dumps({"version": VERSION, "kind": kind, "networks": len(models), **keys}))}
    for i, model in enumerate(models):
        arrays |= {f"network_{i}_{name}": array for name, array in to_arrays(model).items()}
    users = {id(each): each for model in models for each in model.settings.chosen_functions}
    members_from_arrays(arrays, users.values())  # what `load` would refuse must never replace a good file
    return arrays


def members_from_arrays(arrays: Arrays, users: Iterable[Any] = ()) -> list[Model]:
    members: dict[str, Arrays] = defaultdict(dict)
    for name, array in arrays.items():
        if name.startswith("network_"):
            _, number, entry = name.split("_", 2)
            members[number][entry] = array
    return [from_arrays(members[str(i)], users) for i in range(json.loads(str(arrays[_HEADER]))["networks"])]


def write(path: str | os.PathLike[str], arrays: dict[str, Any]) -> None:
    with write_atomically(Path(path)) as file:
        np.savez(file, **arrays)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    arrays = to_arrays(model)
    from_arrays(arrays, model.settings.chosen_functions)  # what `load` would refuse must never replace a good file
    write(path, arrays)


def load(path: str | os.PathLike[str], users: Iterable[Any] = ()) -> Model:
    return read(path, "network", lambda header, arrays: from_arrays(arrays, users))


def kind_of(path: str | os.PathLike[str]) -> str:
    """What kind of model the file holds, as a key of `_LOADERS`."""
    return read(path, None, lambda header, arrays: header.get("kind", "network"))


def read(path: str | os.PathLike[str], kind: str | None, interpret: Callable[[dict[str, Any], Any], Result]) -> Result:
    """`interpret(header, arrays)`, if the file is of that kind, or of any. Its errors mean that the file is damaged."""
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} is not a saved fastnet network: it is not an .npz file")
        try:
            with zipfile.ZipFile(file) as archive:
                entries = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
                header: Any = None
                if _HEADER in entries:
                    _require_modest_expansion(entries.values(), os.fstat(file.fileno()).st_size)
                    header = json.loads(str(_read_entry(archive, entries[_HEADER])))
                if not (complaint := _complaint(header, kind)):
                    return interpret(header, {name: _read_entry(archive, each) for name, each in entries.items()})
        except MissingFunctionError as error:
            raise ValueError(f"cannot load {path}: {error}") from None
        except Exception as error:  # zipfile, zlib, NumPy and json each have their own
            raise ValueError(f"{path} is damaged: {error}") from error
    raise ValueError(f"{path} {complaint}")


def _require_modest_expansion(entries: Iterable[zipfile.ZipInfo], file_bytes: int) -> None:
    if (expanded := sum(each.file_size for each in entries)) > max(_MOST_EXPANSION * file_bytes, _HARMLESS_BYTES):
        raise ValueError(f"its {file_bytes:,} bytes would expand to {expanded:,}. If it is sound, zip it uncompressed.")


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> np.ndarray:
    """An array that fills its entry exactly. So no more is allocated than is there, and the checksum is compared."""
    npy = np.lib.format
    with archive.open(entry) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if math.prod(shape) * max(dtype.itemsize, 1) != entry.file_size - file.tell():
            raise ValueError(f"{entry.filename} does not hold the {dtype} array of shape {shape} that it declares")
        return np.frombuffer(bytearray(file.read()), dtype).reshape(shape, order="F" if is_fortran else "C")


def _complaint(header: dict[str, Any] | None, kind: str | None) -> str | None:
    if header is None:
        return f"is not a saved fastnet network: it has no {_HEADER!r} entry"
    if header["version"] > VERSION:
        return f"is in format {header['version']}, from a newer fastnet. This one reads up to format {VERSION}."
    found = header.get("kind", "network")
    return None if kind in (None, found) else f"holds another kind of model: read it with {_LOADERS[found]}.load"
