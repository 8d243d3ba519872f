"""Keras-style .npz files: x_train, y_train, x_test and y_test."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

# Dimmer values are more likely counts or a few grey levels, which a division by 255 would all but erase.
_LEAST_BRIGHTEST_PIXEL = 128
# Labels past both this and the number of rows are identifiers or amounts, and would ask for a vast network.
_PLAUSIBLE_CLASSES = 1000


def read(path: Path, splits: Sequence[str]) -> tuple[dict[str, tuple[np.ndarray, np.ndarray]], bool]:
    """Each split's inputs and integer labels, and whether the inputs are pixels from 0 to 255."""
    # x_train has a say in the scaling even if it is not wanted, so that `train` and `evaluate` agree.
    arrays = _arrays(path, [f"{part}_{split}" for split in splits for part in "xy"], optional="x_train")
    for key, array in arrays.items():
        _require_numbers(f"{key} in {path}", array)
    pairs, most_classes = {}, max(_PLAUSIBLE_CLASSES, *map(len, arrays.values()))
    for split in splits:
        x, y = arrays[f"x_{split}"], arrays[f"y_{split}"]
        if len(x) != len(y):
            raise ValueError(f"x_{split} in {path} has {len(x):,} rows, but y_{split} has {len(y):,}")
        pairs[split] = x, _labels(f"y_{split} in {path}", y, most_classes)
    return pairs, _are_pixels(path, {key: array for key, array in arrays.items() if key.startswith("x")})


def value_range(arrays: Sequence[np.ndarray]) -> tuple[float, float]:
    return min(float(array.min()) for array in arrays), max(float(array.max()) for array in arrays)


def _arrays(path: Path, keys: list[str], optional: str) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{path} is not an .npz file: write one with numpy.savez, with {', '.join(keys)}")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as archive:
                stored = {name.lower(): name for name in archive.files}  # X_train is as common as x_train
                arrays = {key: np.asarray(archive[name]) for key, name in stored.items() if key in (*keys, optional)}
        except Exception as error:  # zipfile, zlib and NumPy each have their own
            raise ValueError(f"{path} is damaged, or holds Python objects in place of numbers: {error}") from error
    if missing := [key for key in keys if key not in arrays]:
        raise ValueError(f"{path} lacks {', '.join(missing)}: it holds {', '.join(stored.values()) or 'nothing'}")
    return arrays


def _require_numbers(name: str, array: np.ndarray) -> None:
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got {'text' if array.dtype.kind in 'US' else array.dtype}")
    if not (array.ndim and array.size):
        raise ValueError(f"{name} must have one example per row, got the shape {array.shape}")
    if not (finite := np.isfinite(array)).all():
        place = np.unravel_index(finite.argmin(), array.shape)
        raise ValueError(f"{name} must hold finite numbers, got {array[place]} in row {place[0]}")


def _labels(name: str, y: np.ndarray, most_classes: int) -> np.ndarray:
    if sum(size > 1 for size in y.shape[1:]) > 1:
        raise ValueError(f"{name} must hold labels or one-hot rows, got the shape {y.shape}")
    rows = y.reshape(len(y), -1)
    if rows.shape[1] > 1:
        one_hot = (np.count_nonzero(rows, axis=1) == 1) & (rows.max(axis=1) == 1)
        if not one_hot.all():
            raise ValueError(f"{name} must hold labels or one-hot rows, but row {one_hot.argmin()} is not one-hot")
        return rows.argmax(axis=1)
    labels = rows[:, 0].astype(np.float64)
    valid = (labels >= 0) & (labels % 1 == 0) & (labels < most_classes)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(f"{name} must number the classes 0, 1, 2 and so on, got {rows[row, 0]} in row {row}")
    return labels.astype(np.int64)


def _are_pixels(path: Path, inputs: dict[str, np.ndarray]) -> bool:
    """Judged by value, since pixels come in every dtype. Those of a resized image need not be whole."""
    low, high = value_range(list(inputs.values()))
    if low < 0 or not _LEAST_BRIGHTEST_PIXEL <= high <= 255:
        return False
    fractional = {key: x for key, x in inputs.items() if x.dtype.kind == "f" and (np.floor(x) != x).any()}
    for key, x in fractional.items():
        if x.max() <= 1:
            raise ValueError(f"x_train and x_test in {path} must be scaled alike, but only {key} is from 0 to 1")
    return all(x.ndim > 2 for x in fractional.values())
