"""Two ways to sum JᵀJ over blocks of rows. A layer's biases count as the weights of one more input, which is 1."""

from __future__ import annotations

from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from .._engine import LayerSlopes
from .._input.arrays import is_dense

_ITEM_FLOPS = 100  # that BLAS does while NumPy writes one product
_PAIR_FLOPS = 3  # for each item of a product of pairs: two, and the rest for adding it up and putting it in place
_MOST_PAIRS = 2**14  # of two layers' inputs, or of their units, for each row


def _factors(layer: LayerSlopes, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A as (inputs + 1, 1, rows), and Δ times each row's weight as (units, outputs, rows)."""
    below = np.ones((layer.below.shape[1] + 1, 1, len(roots)))
    below[:-1, 0] = (layer.below if is_dense(layer.below) else layer.below.toarray()).T
    return below, np.multiply(layer.deltas.transpose(2, 0, 1), roots, order="C")


class FromRows:
    """Forms a block of J, and multiplies it by itself."""

    def __init__(self, shapes: list[tuple[int, int]], outputs: int) -> None:
        self._shapes = shapes
        self._spans = [slice(*ends) for ends in pairwise(accumulate((n * m for n, m in self._shapes), initial=0))]
        self._size = size = self._spans[-1].stop
        self.block_rows = max(1, 1024 // outputs)  # fewer would not repay adding up their product
        self.items = size * size  # in a block's product
        self.row_flops: float = outputs * size * (size + _ITEM_FLOPS)

    def product(self, layers: list[LayerSlopes], roots: np.ndarray) -> np.ndarray:
        """One block's share, as a vector to be summed. `roots` weigh its rows."""
        outputs, rows, _ = layers[0].deltas.shape
        transpose = np.empty((self._size, outputs * rows))
        for layer, shape, span in zip(layers, self._shapes, self._spans, strict=True):
            below, deltas = _factors(layer, roots)
            np.multiply(below[:, None], deltas, out=transpose[span].reshape(*shape, outputs, rows))
        return (transpose @ transpose.T).ravel()  # NumPy calls syrk for this, without the GIL

    def matrix(self, total: np.ndarray) -> np.ndarray:
        """JᵀJ, from the sum of the blocks' products."""
        return total.reshape(self._size, self._size)


class FromPairs(FromRows):
    """For weights (i, j) and (k, l), JᵀJ is the sum over rows of AᵢAₖ · Σ ΔⱼΔₗ.

    That inner sum is over the outputs, so the matrix product is no larger for many of them than for one.
    Within a layer, each pair is needed in only one order.
    """

    def __init__(self, shapes: list[tuple[int, int]], outputs: int) -> None:
        super().__init__(shapes, outputs)
        self._layer_pairs = list(combinations_with_replacement(range(len(self._shapes)), 2))
        self.block_rows, self.items, self.row_flops = 256, 0, 0
        for first, second in self._layer_pairs:
            (n, m), (other_n, other_m) = self._shapes[first], self._shapes[second]
            items = n * other_n * m * other_m if first != second else n * (n + 1) * m * (m + 1) // 4
            self.items += items
            self.row_flops += _PAIR_FLOPS * items + _ITEM_FLOPS * (n * other_n + outputs * m * other_m)
        if max(map(max, self._shapes)) ** 2 > _MOST_PAIRS:
            self.row_flops = np.inf

    def product(self, layers: list[LayerSlopes], roots: np.ndarray) -> np.ndarray:
        factors, products = [_factors(layer, roots) for layer in layers], []
        for first, second in self._layer_pairs:
            of_inputs, of_units = map(_pair_products, factors[first], factors[second])
            products.append((of_inputs @ of_units.T).ravel())
        return np.concatenate(products)

    def matrix(self, total: np.ndarray) -> np.ndarray:
        gram = np.empty((self._size, self._size))
        for first, second in self._layer_pairs:
            widths = zip(self._shapes[first], self._shapes[second], strict=True)
            inputs, units = (_pair_numbers(*pair, is_same=first == second) for pair in widths)
            shape = inputs.max() + 1, units.max() + 1
            product, total = np.split(total, [shape[0] * shape[1]])
            block = product.reshape(shape)[inputs][:, :, units].transpose(0, 2, 1, 3)
            block = block.reshape(len(inputs) * len(units), -1)
            gram[self._spans[first], self._spans[second]], gram[self._spans[second], self._spans[first]] = (
                block,
                block.T,
            )
        return gram


def _pair_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(pairs, rows), summed over the middle axis, in the order of `_pair_numbers`."""
    if left is not right:
        return np.einsum("ior,kor->ikr", left, right).reshape(-1, left.shape[-1])
    return np.concatenate([np.einsum("or,kor->kr", each, left[: i + 1]) for i, each in enumerate(left)])


def _pair_numbers(left: int, right: int, is_same: bool) -> np.ndarray:
    i, k = np.indices((left, right))
    high, low = np.maximum(i, k), np.minimum(i, k)
    return high * (high + 1) // 2 + low if is_same else i * right + k


def quicker_way(shapes: list[tuple[int, int]], outputs: int) -> FromRows:
    return min(FromRows(shapes, outputs), FromPairs(shapes, outputs), key=lambda way: way.row_flops)
