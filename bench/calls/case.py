"""What a race is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.harness.workloads import SEED
from fastnet import Network

Call = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    """Some rows for a float32 ReLU network. It classifies if its output is softmax, and else is a regression."""

    sizes: tuple[int, ...]
    output: str
    rows: int
    folder: Path  # for files

    @property
    def classifies(self) -> bool:
        return self.output == "softmax"

    def network(self, seed: int = SEED) -> Network:
        return Network(self.sizes, seed, activation="relu", output=self.output, dtype=np.float32, threads=1)

    @property
    def X(self) -> np.ndarray:
        return np.random.default_rng(SEED).standard_normal((self.rows, self.sizes[0]), np.float32)

    @property
    def labels(self) -> np.ndarray:
        return np.arange(self.rows) % max(2, self.sizes[-1])

    @property
    def Y(self) -> np.ndarray:
        """Targets shaped like the output."""
        if self.classifies:
            return np.eye(self.sizes[-1], dtype=np.float32)[self.labels]
        return np.sin(self.X @ np.random.default_rng(SEED + 1).standard_normal((self.sizes[0], self.sizes[-1]), "f"))

    @property
    def y(self) -> np.ndarray:
        return self.labels if self.classifies else self.Y


class Race(NamedTuple):
    ours: Call
    peers: dict[str, Call]  # by the library's name
    agree: bool = True  # whether all return the same numbers


Races = dict[str, Callable[[Case], Race | None]]  # None for a case that the call does not suit
