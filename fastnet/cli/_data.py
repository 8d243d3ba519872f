"""What `--data` names, as rows of inputs with integer labels or a regression's targets."""

import math
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import Network, mnist
from .._input import pixels
from . import _console, _npz, _targets

_MNIST_LOADERS = {"train": mnist.load_train_data, "test": mnist.load_test_data}
_TABLE_FLAGS = (
    *("target", "column", "categories", "drop", "outliers", "weights", "groups", "loss"),
    *("keep", "decimal", "encoding", "no_header"),
)

_Splits = dict[str, tuple[np.ndarray, np.ndarray]]  # (X, y) under "train" and "test", or "test" alone


@dataclass(frozen=True)
class Data:
    name: str
    splits: _Splits  # y is a vector of labels, or a regression's matrix
    shape: tuple[int, ...]  # of one example before it was flattened, without axes of length 1

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def is_regression(self) -> bool:
        return self.splits["test"][1].ndim == 2

    @property
    def outputs(self) -> int:
        """The number of targets, or of classes."""
        if self.is_regression:
            return self.splits["test"][1].shape[1]
        return max(2, *(int(labels.max()) + 1 for _, labels in self.splits.values()))

    @property
    def _task(self) -> str:
        if self.is_regression:
            return f"{self.outputs:,} regression target{'s' * (self.outputs > 1)}"
        return f"{self.outputs:,} classes"

    def describe(self) -> str:
        rows = " and ".join(f"{len(X):,} to {split}" for split, (X, _) in self.splits.items())
        return f"Data: {self.name}, {rows}; {self.width:,} inputs, {self._task}"

    def require_match(self, subject: str, sizes: Sequence[int], shares_target: bool = False) -> None:
        """Refuse layer sizes that cannot take these inputs, or give these targets, or tell these classes apart."""
        if self.is_regression:
            ends_well = sizes[-1] == self.outputs or (shares_target and self.outputs == 1)
        else:
            ends_well = max(2, sizes[-1]) >= self.outputs
        if sizes[0] != self.width or not ends_well:
            may_be_amounts = subject == "--sizes" and sizes[-1] == 1 and not (ends_well or self.is_regression)
            raise ValueError(
                f"{subject} must start with the data's {self.width} inputs and end with an output for each of "
                f"its {self._task}, got {' '.join(map(str, sizes))}{_targets.REGRESSION_HINT * may_be_amounts}"
            )


def refuse_table_flags(options: Namespace) -> None:
    for name in _TABLE_FLAGS:
        if getattr(options, name, None):
            raise _console.UsageError(f"--{name.replace('_', '-')} needs a table as --data, and a table's model")


def for_training(source: str, task: str | None, output: str, outputs: int | None, dtype: np.dtype) -> Data:
    """Without a `task`, an identity output leaves it to the targets. `outputs` is None if the data is to decide."""
    splits = ("train", "test")
    return _from_npz(source, splits, task, output, outputs) if _is_file(source) else _digits(source, splits, dtype)


def for_testing(source: str, net: Network) -> Data:
    if not _is_file(source):
        return _digits(source, ("test",), net.dtype, are_raw=net._model.pixel_range == pixels.RAW)
    data = _from_npz(source, ("test",), _targets.task_of(net), str(net.output), net.sizes[-1])
    require_known_range(source, data.splits["test"][0], net)
    return data


def inputs(source: str, net: Network) -> np.ndarray:
    """The test rows' X. An .npz file need not have their y."""
    if not _is_file(source):
        return for_testing(source, net).splits["test"][0]
    x = _npz.read(Path(source).expanduser(), ["x_test"])["x_test"]
    X = x.reshape(len(x), -1)
    require_known_range(source, X, net)
    return X


def require_known_range(source: str, X: np.ndarray, net: Network) -> None:
    """Refuse raw pixels for a network that does not record its training data's range, which was most likely 0 to 1."""
    if net._model.pixel_range is None and pixels.range_of(X) == pixels.RAW and not (X % 1).any():
        raise ValueError(
            f"{source} has pixels from 0 to 255, and the network does not record which range it was trained on. "
            "Divide them by 255 if that was 0 to 1. If not, call the network from Python."
        )


def _is_file(source: str) -> bool:
    return source not in ("sample", "mnist") and Path(source).expanduser().is_file()


def _digits(source: str, splits: Sequence[str], dtype: np.dtype, are_raw: bool = False) -> Data:
    """MNIST, its sample or a folder of IDX files, with pixels from 0 to 1 or else raw."""
    if source == "sample":
        (X, Y), test = mnist.load_sample()
        both = {"train": (X, Y.argmax(axis=1)), "test": test}
        chosen = {split: (np.rint(X * 255) if are_raw else X, y) for split, (X, y) in both.items() if split in splits}
        return Data("the sample of MNIST (--data mnist has it all)", chosen, (28, 28))
    if source == "mnist":
        import pooch  # slow to import

        with _console.printing(pooch.get_logger()):
            source, arrays = "MNIST", {split: _MNIST_LOADERS[split]() for split in splits}
    elif source and Path(source).expanduser().is_dir():
        arrays = {split: _MNIST_LOADERS[split](source) for split in splits}
    else:
        raise FileNotFoundError(
            f"--data must be sample, mnist, a folder of IDX files or an .npz file, got {source!r}, which is not there"
        )
    if not are_raw:
        arrays = {split: (np.divide(x, 255.0, dtype=dtype), y) for split, (x, y) in arrays.items()}
    return _flattened(source, arrays)


def _from_npz(source: str, splits: Sequence[str], task: str | None, output: str, outputs: int | None) -> Data:
    path = Path(source).expanduser()
    arrays = _npz.read(path, [f"{part}_{split}" for split in splits for part in "xy"])
    for split in splits:
        x, y = arrays[f"x_{split}"], arrays[f"y_{split}"]
        if len(x) != len(y):
            raise ValueError(f"x_{split} in {path} has {len(x):,} rows, but y_{split} has {len(y):,}")
    answers = {f"y_{split} in {path}": arrays[f"y_{split}"] for split in splits}
    if task == "regression" or (
        not task and output == "identity" and _targets.are_amounts([*answers.values()], outputs)
    ):
        ys = [_targets.amounts(name, y) for name, y in answers.items()]
        if ys[0].shape[1] != ys[-1].shape[1]:
            raise ValueError(f"y_train in {path} has {ys[0].shape[1]} columns, but y_test has {ys[-1].shape[1]}")
    else:
        room = max(*map(len, arrays.values()), outputs or 0)
        ys = [_targets.labels(name, y, room) for name, y in answers.items()]
    return _flattened(source, {split: (arrays[f"x_{split}"], y) for split, y in zip(splits, ys, strict=True)})


def _flattened(name: str, splits: _Splits) -> Data:
    """The splits must agree on an example's shape, but one of them may have been flattened."""
    shapes = [tuple(size for size in x.shape[1:] if size > 1) for x, _ in splits.values()]
    fullest = max(shapes, key=len)
    if any(shape not in (fullest, (math.prod(fullest),)) for shape in shapes):
        train, test = (x.shape[1:] for x, _ in splits.values())
        raise ValueError(f"the training examples in {name} have the shape {train}, but the test examples {test}")
    return Data(name, {split: (x.reshape(len(x), -1), y) for split, (x, y) in splits.items()}, fullest)
