"""The processes that share each batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Ranks(NamedTuple):
    rank: int = 0
    size: int = 1
    add_up: Callable[[np.ndarray], None] = lambda array: None  # sums it over all of them, in place

    def share(self, start: int, stop: int) -> tuple[int, int]:
        """This process's part of a range. It may be empty."""
        return start + (stop - start) * self.rank // self.size, start + (stop - start) * (self.rank + 1) // self.size

    def total(self, value: float) -> float:
        if self.size == 1:
            return float(value)
        array = np.array([value], np.float64)
        self.add_up(array)
        return float(array[0])


ALONE = Ranks()
