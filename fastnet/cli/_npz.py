"""Keras-style .npz files: x_train, y_train, x_test and y_test."""

from pathlib import Path

import numpy as np


def read(path: Path, keys: list[str]) -> dict[str, np.ndarray]:
    """Finite numbers by key."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} is not an .npz file: write one with numpy.savez, with {', '.join(keys)}")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                stored = {name.lower(): name for name in archive.files}  # X_train is as common as x_train
                arrays = {key: np.asarray(archive[name]) for key, name in stored.items() if key in keys}
        except Exception as error:  # zipfile, zlib and NumPy each have their own
            raise ValueError(f"{path} is damaged, or holds Python objects in place of numbers: {error}") from error
    if missing := [key for key in keys if key not in arrays]:
        raise ValueError(f"{path} lacks {', '.join(missing)}: it holds {', '.join(stored.values()) or 'nothing'}")
    for key, array in arrays.items():
        _require_numbers(f"{key} in {path}", array)
    return arrays


def _require_numbers(name: str, array: np.ndarray) -> None:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got {'text' if array.dtype.kind in 'US' else array.dtype}")
    if not (array.ndim and array.size):
        raise ValueError(f"{name} must have one example per row, got the shape {array.shape}")
    if not np.isfinite([array.min(), array.max()]).all():
        place = np.unravel_index(np.isfinite(array).argmin(), array.shape)
        raise ValueError(f"{name} must hold finite numbers, got {array[place]} in row {place[0]}")
