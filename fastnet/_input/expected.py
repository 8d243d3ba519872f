"""What a network expects of its inputs and targets, from the data that it was first trained on."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import arrays, columns, pixels
from .arrays import Matrix


class Expected(NamedTuple):
    width: int
    names: columns.Names
    pixel_range: int | None  # one of `pixels.RANGES`, or None if the network has no record of its training data
    target_names: columns.Names

    def matrix(self, name: str, X: Any) -> tuple[Matrix, bool]:
        """X with its columns in the training order, and whether it came as a single vector."""
        matrix, is_vector = arrays.inputs(self.width, name, columns.select(self.names, name, X))
        if self.pixel_range:
            pixels.require_range(self.pixel_range, name, matrix)
        return matrix, is_vector

    def after_training_on(self, X: Any, matrix: Matrix) -> Expected:
        """`matrix` is what the method of that name made of X."""
        pixel_range = pixels.range_of(matrix) if self.pixel_range is None else self.pixel_range
        return self._replace(names=columns.to_remember(self.names, X, self.width), pixel_range=pixel_range)

    def targets(self, name: str, y: Any, X: Any) -> Any:
        """The y that came with X, with its columns in the training order."""
        columns.require_same_order(name, y, X)
        shape = tuple(getattr(y, "shape", ()))
        is_labels = shape[1:] == (1,) or (len(shape) == 1 and len(getattr(X, "shape", ())) != 1)
        return y if is_labels else columns.select(self.target_names, name, y)

    def with_targets(self, y: Any, width: int) -> Expected:
        """After training on y, for a cost that takes so many targets. A lone column cannot be out of order."""
        if width == 1 or tuple(getattr(y, "shape", ()))[1:] != (width,):
            return self
        return self._replace(target_names=columns.to_remember(self.target_names, y, width))
