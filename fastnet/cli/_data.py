"""What `--data` names, as rows of inputs with integer labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import mnist
from . import _console, _npz

_MNIST_LOADERS = {"train": mnist.load_train_data, "test": mnist.load_test_data}


@dataclass(frozen=True)
class Data:
    name: str
    splits: dict[str, tuple[np.ndarray, np.ndarray]]  # (X, labels) under "train" and "test", or "test" alone
    shape: tuple[int, ...]  # of one example before it was flattened, without axes of length 1
    scaling: str

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def classes(self) -> int:
        return max(2, *(int(labels.max()) + 1 for _, labels in self.splits.values()))

    def __str__(self) -> str:
        rows = " and ".join(f"{len(X):,} to {split}" for split, (X, _) in self.splits.items())
        return f"Data: {self.name}, {rows}; {self.width:,} inputs, {self.classes:,} classes; {self.scaling}"

    def require_match(self, subject: str, sizes: Sequence[int]) -> None:
        """Refuse layer sizes that cannot take these inputs, or tell these classes apart."""
        if sizes[0] != self.width or max(2, sizes[-1]) < self.classes:
            raise ValueError(
                f"{subject} must start with the data's {self.width} inputs and end with an output for each of "
                f"its {self.classes} classes, got {' '.join(map(str, sizes))}"
            )


def load(source: str, splits: Sequence[str], dtype: np.dtype) -> Data:
    path, name, are_pixels = Path(source).expanduser(), source, True
    if source == "sample":
        (X, Y), test = mnist.load_sample()
        both = {"train": (X, Y.argmax(axis=1)), "test": test}
        name = "the sample of MNIST (--data mnist has it all)"
        return Data(name, {split: both[split] for split in splits}, (28, 28), "pixels divided by 255")
    if source == "mnist":
        import pooch  # slow to import

        with _console.printing(pooch.get_logger()):
            name, arrays = "MNIST", {split: _MNIST_LOADERS[split]() for split in splits}
    elif source and path.is_dir():
        arrays = {split: _MNIST_LOADERS[split](path) for split in splits}
    elif path.is_file():
        arrays, are_pixels = _npz.read(path, splits)
    else:
        raise FileNotFoundError(
            f"--data must be sample, mnist, a folder of IDX files or an .npz file, got {source!r}, which is not there"
        )

    shape = _example_shape(name, [x for x, _ in arrays.values()])
    if are_pixels:
        arrays = {split: (np.divide(x, 255, dtype=dtype), labels) for split, (x, labels) in arrays.items()}
        scaling = "pixels divided by 255"
    else:
        low, high = _npz.value_range([x for x, _ in arrays.values()])
        scaling = f"values from {low:.4g} to {high:.4g}, used as they are"
    return Data(name, {split: (x.reshape(len(x), -1), labels) for split, (x, labels) in arrays.items()}, shape, scaling)


def _example_shape(name: str, inputs: list[np.ndarray]) -> tuple[int, ...]:
    """The shape that the splits agree on. One of them may have been flattened."""
    shapes = [tuple(size for size in x.shape[1:] if size > 1) for x in inputs]
    fullest = max(shapes, key=len)
    if any(shape not in (fullest, (math.prod(fullest),)) for shape in shapes):
        raise ValueError(
            f"the training examples in {name} have the shape {inputs[0].shape[1:]}, "
            f"but the test examples {inputs[1].shape[1:]}"
        )
    return fullest
