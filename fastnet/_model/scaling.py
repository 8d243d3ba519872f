"""The change of units between a user's data and the numbers that a network's layers work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .._cached import cached_property
from .._input import arrays
from .._input.targets import Outputs

# A float32 that is this many spreads from zero still resolves a ten-thousandth of a spread.
_MOST_FLOAT32_SPREADS = 1000
_BLOCK_ITEMS = 2**18  # targets held in float64 at a time


@dataclass(frozen=True, eq=False)
class Scaling:
    """The layers see `(X - input_shift) * input_factor`, and learn `(y - output_shift) * output_factor`.

    Each attribute is a read-only float64 vector, with an item for each input or each output.
    """

    input_shift: np.ndarray
    input_factor: np.ndarray
    output_shift: np.ndarray
    output_factor: np.ndarray

    def __post_init__(self) -> None:
        for field in fields(self):
            vector = vars(self)[field.name] = np.array(getattr(self, field.name), np.float64)
            vector.flags.writeable = False

    @classmethod
    def neutral(cls, sizes: Sequence[int]) -> Scaling:
        """The one that changes nothing, for a network with these layer widths."""
        return cls(np.zeros(sizes[0]), np.ones(sizes[0]), np.zeros(sizes[-1]), np.ones(sizes[-1]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Scaling, self.vectors

    @property
    def vectors(self) -> tuple[np.ndarray, ...]:
        return self.input_shift, self.input_factor, self.output_shift, self.output_factor

    def equals(self, other: Scaling | None) -> bool:
        return other is not None and all(map(np.array_equal, self.vectors, other.vectors))

    @cached_property
    def keeps_zeros(self) -> bool:
        return not self.input_shift.any()

    @cached_property
    def changes_inputs(self) -> bool:
        return not (self.keeps_zeros and (self.input_factor == 1).all())

    @cached_property
    def input_peaks(self) -> tuple[float, float]:
        """The greatest magnitudes of the inputs' shifts and of their factors."""
        return arrays.peak(self.input_shift), arrays.peak(self.input_factor)

    @cached_property
    def changes_outputs(self) -> bool:
        return bool(self.output_shift.any() or (self.output_factor != 1).any())

    @cached_property
    def keeps_output_dtype(self) -> bool:
        """Whether float32 can tell the outputs apart."""
        return not _needs_float64(self.output_shift, self.output_factor)

    def input_dtype(self, dtype: np.dtype) -> np.dtype:
        """The network's `dtype`, or float64 for inputs that float32 cannot tell apart, such as Unix times."""
        return np.dtype(np.float64) if _needs_float64(self.input_shift, self.input_factor) else dtype

    def output_dtype(self, dtype: np.dtype) -> np.dtype:
        """The network's `dtype`, or float64 for outputs that float32 cannot tell apart."""
        return dtype if self.keeps_output_dtype else np.dtype(np.float64)

    def scaled_inputs(self, X: np.ndarray) -> np.ndarray:
        """Dense rows as the first layer sees them, in float64."""
        return (X - self.input_shift) * self.input_factor

    def restored_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """The last layer's activations in the targets' own units."""
        if not self.changes_outputs:
            return outputs
        restored = outputs / self.output_factor
        restored += self.output_shift
        return restored if outputs.itemsize == 8 or not self.keeps_output_dtype else restored.astype(np.float32)

    def scaled_targets(self, y: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Checked targets as the last layer should give them. They are centred before they are rounded."""
        if not self.changes_outputs:
            return y
        width = len(self.output_shift)
        scaled, rows = np.empty((len(y), width), dtype), max(1, _BLOCK_ITEMS // width)
        for start in range(0, len(y), rows):
            block = y[start : start + rows]
            block = block if block.ndim == 2 else block[:, None] == np.arange(width)
            scaled[start : start + rows] = (block - self.output_shift) * self.output_factor
        return scaled


def _needs_float64(shift: np.ndarray, factor: np.ndarray) -> bool:
    return bool(np.abs(shift * factor).max() > _MOST_FLOAT32_SPREADS)


def scaled_targets(scaling: Scaling | None, y: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return y if scaling is None else scaling.scaled_targets(y, dtype)


def can_scale_targets(outputs: Outputs) -> bool:
    """Other outputs have a range of their own, and a user's cost may mean something else in other units."""
    return (
        outputs.activation.name in ("identity", "exp") and outputs.activation.is_built_in and outputs.cost.is_built_in
    )


def checked_scaling(given: Any, inputs: int, outputs: Outputs) -> Scaling:
    """A scaling that a user has set, if it suits the network."""
    if not isinstance(given, Scaling):
        raise TypeError(f"scaling must be None or another network's scaling, got a {type(given).__name__}")
    for field, width in zip(fields(given), (inputs, inputs, outputs.width, outputs.width), strict=True):
        vector = arrays.numbers(field.name, getattr(given, field.name))
        if vector.shape != (width,) or not np.isfinite(vector).all():
            raise ValueError(f"scaling.{field.name} must be {width} finite numbers, got {vector!r:.200}")
    if (given.output_factor <= 0).any():
        raise ValueError(f"scaling.output_factor must be above 0, got {given.output_factor.min()}")
    is_shifted_exp = outputs.activation.name == "exp" and given.output_shift.any()
    if is_shifted_exp or (given.changes_outputs and not can_scale_targets(outputs)):
        raise ValueError(
            "scaling can change the outputs only with a built-in cost, and with output='identity' "
            "or, by a factor alone, output='exp'"
        )
    return given
