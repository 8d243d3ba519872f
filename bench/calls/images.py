"""The calls on images, for the cases whose rows are as wide as MNIST's."""

from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from bench.calls.case import Case, Race, Races
from bench.harness.workloads import SEED
from fastnet import augment, mnist

SIDE = 28
_KNOTS = 6  # along each side, as many as `Distort` bends an image at


def _images(case: Case) -> np.ndarray | None:
    return np.abs(case.X).reshape(-1, SIDE, SIDE) if case.sizes[0] == SIDE * SIDE else None


def deslant(case: Case) -> Race | None:
    if (images := _images(case)) is None:
        return None
    pixels = np.arange(SIDE, dtype=np.float32)

    def in_scipy() -> np.ndarray:
        row_ink, upright = images.sum(axis=2), np.empty_like(images)
        centres = row_ink @ pixels / row_ink.sum(axis=1)
        down = pixels - centres[:, None]
        slants = (images @ pixels * down).sum(axis=1) / (row_ink * down**2).sum(axis=1)
        for image, slant, centre, result in zip(images, slants, centres, upright, strict=True):
            shear = np.array([[1, 0], [slant, 1]])
            ndimage.affine_transform(image, shear, (0, -slant * centre), output=result, order=1, mode="grid-constant")
        return upright

    return Race(partial(augment.deslant, images, (SIDE, SIDE)), {"SciPy": in_scipy})


def distort(case: Case) -> Race | None:
    if (images := _images(case)) is None:
        return None
    tensor, count, unchanged = torch.from_numpy(images)[:, None], len(images), torch.eye(2, 3)

    def in_pytorch() -> torch.Tensor:
        grid = functional.affine_grid(unchanged + 0.1 * torch.randn(count, 2, 3), tensor.shape, align_corners=False)
        bends = functional.interpolate(0.07 * torch.randn(count, 2, _KNOTS, _KNOTS), SIDE, mode="bilinear")
        return functional.grid_sample(tensor, grid.add_(bends.permute(0, 2, 3, 1)), align_corners=False)

    ours = partial(augment.Distort((SIDE, SIDE)), images, np.random.default_rng(SEED))
    return Race(ours, {"PyTorch": in_pytorch}, agree=False)


def vectorize(case: Case) -> Race | None:
    labels, one_hot = case.labels, np.eye(10)[:, :, None]
    return Race(partial(mnist.vectorize, labels), {"NumPy": lambda: one_hot[labels]}) if case.classifies else None


RACES: Races = {"`deslant`": deslant, "`Distort`": distort, "`mnist.vectorize`": vectorize}
