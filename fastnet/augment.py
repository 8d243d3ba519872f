"""Changes to greyscale images: random ones for `Network.fit(augment=...)`, and straightening."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from . import _engine
from ._input import arrays
from ._input.values import finite_number, whole_number

__all__ = ["Distort", "deslant"]

_DESLANT_PIXELS = 2**16  # at a time, so that the temporary arrays stay in the cache
_LEAST_VARIANCE = 1e-9  # of the ink's height, in pixels². Below it the ink is one row, which has no slant.


def _checked_shape(shape: object) -> tuple[int, int]:
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise TypeError(f"shape must be (height, width), got {shape!r}")
    height, width = (whole_number("each of shape", size, least=1) for size in shape)
    return height, width


def _checked_images(X: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    images, (height, width) = arrays.numbers("X", X), shape
    if images.shape[1:] not in (shape, (height * width,)):
        raise ValueError(f"X must have shape (rows, {height * width}) or (rows, {height}, {width}), got {images.shape}")
    return images


def _result_dtype(images: np.ndarray) -> np.dtype:
    return np.dtype(np.float32 if images.dtype.type is np.float32 else np.float64)


def deslant(X: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    """Upright copies of greyscale images. Apply it to the training rows and to every row to be classified.

    Each image's rows slide sideways, about its centre of mass, until the ink's column no longer correlates with its
    row. Pixels are interpolated linearly, and are zero outside the image.

    Args:
        X: images whose background is 0 and whose ink is positive, on any scale. They may come flattened.
        shape: their (height, width).

    Returns:
        An array of X's shape and scale. float32 stays float32; the rest is float64.
    """
    shape = _checked_shape(shape)
    given = _checked_images(X, shape)
    images, step = given.reshape(-1, *shape), max(1, _DESLANT_PIXELS // math.prod(shape))
    upright = np.empty(images.shape, _result_dtype(images))
    for start in range(0, len(images), step):
        some = np.ascontiguousarray(images[start : start + step], np.float64)
        if not (is_ink := np.isfinite(some) & (some >= 0)).all():
            row, column = divmod(int(is_ink.argmin()), math.prod(shape))
            raise ValueError(
                "X must hold finite pixels from 0, the background, "
                f"got {some[row].flat[column]} in row {start + row}, column {column}"
            )
        upright[start : start + step] = _slide_rows(some, _leans(some))
    return upright.reshape(given.shape)


def _leans(images: np.ndarray) -> np.ndarray:
    """(images, height): how far right of the centre of mass the ink's least-squares line passes through each row."""
    _, height, width = images.shape
    peaks = images.max(axis=(1, 2), keepdims=True)
    ink = images / np.where(peaks > 0, peaks, 1)  # so that no sum overflows
    row_ink, row_moments = ink.sum(axis=2), np.einsum("nij,j->ni", ink, np.arange(width, dtype=np.float64))
    total = np.maximum(row_ink.sum(axis=1, keepdims=True), 1)  # only a blank image has less

    def mean(by_row: np.ndarray) -> np.ndarray:
        return by_row.sum(axis=1, keepdims=True) / total

    down = np.arange(height) - mean(row_ink * np.arange(height))
    variance, covariance = mean(row_ink * down**2), mean((row_moments - row_ink * mean(row_moments)) * down)
    return down * covariance / np.where(variance > _LEAST_VARIANCE, variance, np.inf)


def _slide_rows(images: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The images with each row moved left by its distance, (images, height)."""
    width = images.shape[2]
    rows, distances = images.reshape(-1, width), distances.clip(-width, width).reshape(-1, 1)
    whole, padded = np.floor(distances), np.zeros((len(rows), 3 * width + 1))
    padded[:, width : 2 * width] = rows
    # As from `sliding_window_view`, which takes a fifth of the time for a single image.
    windows = np.ndarray(
        (len(rows), 2 * width + 1, width + 1), float, padded, strides=(*padded.strides, padded.itemsize)
    )
    moved = windows[np.arange(len(rows)), whole[:, 0].astype(np.intp) + width]
    return (moved[:, :-1] + (distances - whole) * (moved[:, 1:] - moved[:, :-1])).reshape(images.shape)


@lru_cache(maxsize=8)
def _bumps(size: int, longest: int, smoothness: float) -> np.ndarray:
    """(size, bumps): Gaussians along one axis, whose squares add up to 1 at each pixel."""
    pixels = np.arange(size) - (size - 1) / 2
    # Bumps 1.5 σ apart, reaching past the edges, are close to smoothed noise at every pixel.
    count = math.ceil(longest / (1.5 * smoothness)) + 2
    centres = (np.arange(count) - (count - 1) / 2) * 1.5 * smoothness
    bumps = np.exp(-0.5 * ((pixels[:, None] - centres) / smoothness) ** 2)
    return bumps / np.sqrt((bumps**2).sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Distort:
    """Turn, stretch, shift and elastically bend each greyscale image in its own random way.

    Pixels are interpolated bilinearly, and are zero outside the image. The defaults suit MNIST's digits.

    Args:
        shape: (height, width) of the images, which may come flattened.
        rotation: the largest turn either way, in degrees.
        scale: the largest stretch or squeeze along each axis, as a fraction.
        shift: the largest move along each axis, in pixels.
        elastic: the standard deviation of the smooth random displacement along each axis, in pixels.
        smoothness: the width σ of the Gaussian that smooths that displacement, in pixels.
    """

    shape: tuple[int, int]
    _: KW_ONLY
    rotation: float = 12.0
    scale: float = 0.12
    shift: float = 1.0
    elastic: float = 1.0
    smoothness: float = 5.0

    def __post_init__(self) -> None:
        vars(self)["shape"] = _checked_shape(self.shape)
        for name in ("rotation", "shift", "elastic"):
            finite_number(name, getattr(self, name), least=0)
        finite_number("scale", self.scale, least=0, below=1)
        finite_number("smoothness", self.smoothness, least=1)

    def __call__(self, X: ArrayLike, rng: np.random.Generator) -> np.ndarray:
        """Distorted copies of the images, in the same shape. float32 stays float32; the rest is float64."""
        images, (height, width) = _checked_images(X, self.shape), self.shape
        if not isinstance(rng, np.random.Generator):
            raise TypeError(f"rng must be a NumPy Generator, such as np.random.default_rng(0), got {rng!r}")
        maps = self._draw_maps(len(images), rng)
        row_bumps, column_bumps = (_bumps(size, max(self.shape), float(self.smoothness)) for size in self.shape)
        # Uniform draws are quicker than normal ones, and their sums are close to normal.
        bends = rng.random((len(images), 2, row_bumps.shape[1], row_bumps.shape[1]), np.float32)
        bends -= 0.5
        bends *= math.sqrt(12) * self.elastic
        warped = _engine.warp(
            images.reshape(-1, height, width), maps, row_bumps, bends, column_bumps.T, _result_dtype(images)
        )
        return warped.reshape(images.shape)

    def _draw_maps(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, 2, 3): the row and the column where the centre is read, and their slopes down and to the right."""
        angle = np.radians(rng.uniform(-self.rotation, self.rotation, count))
        stretches = 1 + rng.uniform(-self.scale, self.scale, (count, 2))
        shifts = rng.uniform(-self.shift, self.shift, (count, 2))
        cos, sin, maps = np.cos(angle), np.sin(angle), np.empty((count, 2, 3), np.float32)
        for axis, (down, right) in enumerate([(cos, -sin), (sin, cos)]):
            maps[:, axis, 0] = (self.shape[axis] - 1) / 2 + shifts[:, axis]
            maps[:, axis, 1], maps[:, axis, 2] = down / stretches[:, axis], right / stretches[:, axis]
        return maps
