"""Two ways to sum JᵀJ over blocks of rows. A layer's biases count as the weights of one more input, which is 1."""

from __future__ import annotations

from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from .._engine import LayerSlopes
from .._input.arrays import is_dense

_ITEM_FLOPS = 100  # that BLAS does while NumPy writes one product
_PAIR_ROWS, _PAIR_ITEMS = 256, 2**21  # in a block of products of pairs, at most
_MANY_OUTPUTS = 16  # from which a sum over them repays a matrix product for each row
_TERM_FLOPS = 4  # for each term of such a sum


def _inputs(layer: LayerSlopes) -> np.ndarray:
    """A as (inputs + 1, 1, rows)."""
    below = np.ones((layer.below.shape[1] + 1, 1, layer.below.shape[0]))
    below[:-1, 0] = (layer.below if is_dense(layer.below) else layer.below.toarray()).T
    return below


class FromRows:
    """Forms a block of J, and multiplies it by itself. `layers` give only the shapes, and need no rows."""

    def __init__(self, layers: list[LayerSlopes], outputs: int) -> None:
        self._shapes = [layer.shape for layer in layers]
        self._spans = [slice(*ends) for ends in pairwise(accumulate((n * m for n, m in self._shapes), initial=0))]
        self._size = size = self._spans[-1].stop
        self._outputs = outputs
        self.block_rows = max(1, 1024 // outputs)  # fewer would not repay adding up their product
        self.items = size * size  # in a block's product
        self.row_flops: float = outputs * size * (size + _ITEM_FLOPS)

    def product(self, layers: list[LayerSlopes], roots: np.ndarray) -> np.ndarray:
        """One block's share, as a vector to be summed. `roots` weigh its rows."""
        transpose = np.empty((self._size, self._outputs * len(roots)))
        for layer, shape, span in zip(layers, self._shapes, self._spans, strict=True):
            deltas = np.multiply(layer.by_output().transpose(2, 0, 1), roots, order="C")
            np.multiply(_inputs(layer)[:, None], deltas, out=transpose[span].reshape(*shape, *deltas.shape[1:]))
        return (transpose @ transpose.T).ravel()  # NumPy calls syrk for this, without the GIL

    def matrix(self, total: np.ndarray) -> np.ndarray:
        """JᵀJ, from the sum of the blocks' products."""
        return total.reshape(self._size, self._size)


class FromPairs(FromRows):
    """For weights (i, j) and (k, l), JᵀJ is the sum over rows of AᵢAₖ · Σ ΔⱼΔₗ.

    That inner sum is over the outputs, so the matrix product is no larger for many of them than for one.
    Within a layer, each pair is needed in only one order. Where Δ is diagonal the sum has one term, and where both
    are, it is zero unless j = l.
    """

    def __init__(self, layers: list[LayerSlopes], outputs: int) -> None:
        super().__init__(layers, outputs)
        self._are_diagonal = [layer.is_diagonal for layer in layers]
        self._blocks: dict[tuple[int, int], tuple[int, int]] = {}  # two layers' pairs of inputs, and of units
        flops, sum_flops = 0, min(_ITEM_FLOPS * outputs, _ITEM_FLOPS * _MANY_OUTPUTS + _TERM_FLOPS * outputs)
        for first, second in combinations_with_replacement(range(len(layers)), 2):
            (n, m), (other_n, other_m) = self._shapes[first], self._shapes[second]
            inputs, units = (n * other_n, m * other_m) if first != second else (n * (n + 1) // 2, m * (m + 1) // 2)
            units = m if self._are_diagonal[first] else units
            self._blocks[first, second] = inputs, units
            flops += _ITEM_FLOPS * n * other_n
            flops += _ITEM_FLOPS * units if self._are_diagonal[second] else sum_flops * m * other_m
        self.items = sum(inputs * units for inputs, units in self._blocks.values())
        self.block_rows = min(_PAIR_ROWS, max(1, _PAIR_ITEMS // max(map(max, self._blocks.values()))))
        # Each item takes a multiply-add for each row, and then each block adds it up and puts it in place.
        self.row_flops = flops + self.items * (2 + 2.5 * _ITEM_FLOPS / self.block_rows)

    def product(self, layers: list[LayerSlopes], roots: np.ndarray) -> np.ndarray:
        inputs, deltas, products = list(map(_inputs, layers)), [_weighted(layer, roots) for layer in layers], []
        for first, second in self._blocks:
            of_inputs, of_units = (_pair_products(each[first], each[second]) for each in (inputs, deltas))
            products.append((of_inputs @ of_units.T).ravel())
        return np.concatenate(products)

    def matrix(self, total: np.ndarray) -> np.ndarray:
        gram = np.zeros((self._size, self._size))
        for (first, second), shape in self._blocks.items():
            (n, m), (other_n, other_m), is_same = self._shapes[first], self._shapes[second], first == second
            product, total = np.split(total, [shape[0] * shape[1]])
            by_inputs = product.reshape(shape)[_pair_numbers(n, other_n, is_same)]
            block = gram[self._spans[first], self._spans[second]]
            if self._are_diagonal[first]:
                np.einsum("ijkj->ikj", block.reshape(n, m, other_n, m))[:] = by_inputs
            else:
                by_units = by_inputs[:, :, _pair_numbers(m, other_m, is_same)]
                block.reshape(n, m, other_n, other_m)[:] = by_units.transpose(0, 2, 1, 3)
            if not is_same:
                gram[self._spans[second], self._spans[first]] = block.T
        return gram


def _weighted(layer: LayerSlopes, roots: np.ndarray) -> np.ndarray:
    """Δ times each row's weight, as (units, outputs, rows) or a diagonal (units, rows), laid out to be summed."""
    is_by_row = not layer.is_diagonal and len(layer.deltas) >= _MANY_OUTPUTS
    return np.multiply(np.moveaxis(layer.deltas, -1, 0), roots, order="K" if is_by_row else "C")


def _pair_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(pairs, rows), summed over the middle axis, in the order of `_pair_numbers`. A diagonal has no such axis."""
    rows = left.shape[-1]
    if right.ndim == 2:
        return (left * right).reshape(-1, rows)
    if left.shape[1] >= _MANY_OUTPUTS:
        pairs = (left.transpose(2, 0, 1) @ right.T).reshape(rows, -1)
        return (pairs.compress(np.tri(len(left), dtype=bool).ravel(), axis=1) if left is right else pairs).T
    if left is not right:
        return np.einsum("ior,kor->ikr", left, right).reshape(-1, rows)
    return np.concatenate([np.einsum("or,kor->kr", each, left[: i + 1]) for i, each in enumerate(left)])


def _pair_numbers(left: int, right: int, is_same: bool) -> np.ndarray:
    i, k = np.indices((left, right))
    high, low = np.maximum(i, k), np.minimum(i, k)
    return high * (high + 1) // 2 + low if is_same else i * right + k


def quicker_way(layers: list[LayerSlopes], outputs: int) -> FromRows:
    return min(FromRows(layers, outputs), FromPairs(layers, outputs), key=lambda way: way.row_flops)
