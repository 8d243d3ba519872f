"""What a network expects of its inputs, from the data that it was first trained on."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import arrays, columns, pixels
from .arrays import Matrix


class Expected(NamedTuple):
    width: int
    names: columns.Names
    pixel_range: int | None  # one of `pixels.RANGES`, or None if the network has no record of its training data

    def matrix(self, name: str, X: Any) -> tuple[Matrix, bool]:
        """X with its columns in the training order, and whether it came as a single vector."""
        matrix, is_vector = arrays.inputs(self.width, name, columns.select(self.names, name, X))
        if self.pixel_range:
            pixels.require_range(self.pixel_range, name, matrix)
        return matrix, is_vector

    def after_training_on(self, X: Any, matrix: Matrix) -> Expected:
        """`matrix` is what the method of that name made of X."""
        pixel_range = pixels.range_of(matrix) if self.pixel_range is None else self.pixel_range
        return Expected(self.width, columns.to_remember(self.names, X, self.width), pixel_range)
