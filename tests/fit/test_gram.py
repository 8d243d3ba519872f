"""The two ways to sum JᵀJ, and the choice between them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.inside.least_squares import FromPairs, FromRows, LayerSlopes, quicker_way


def random_slopes(sizes, rows, is_diagonal):
    rng, outputs = np.random.default_rng(0), sizes[-1]
    shapes = [(outputs, rows, units) for units in sizes[1:]]
    shapes[-1] = shapes[-1][is_diagonal:]
    return [LayerSlopes(rng.random((rows, n)), rng.random(shape)) for n, shape in zip(sizes, shapes, strict=False)]


@pytest.mark.parametrize("kind", [FromRows, FromPairs])
@pytest.mark.parametrize("is_diagonal", [False, True])
@pytest.mark.parametrize("sizes", [[3, 1], [2, 4, 3], [2, 4, 3, 17]])
def test_each_way_gives_the_jacobians_product(kind, is_diagonal, sizes):
    layers, roots = random_slopes(sizes, 5, is_diagonal), np.arange(5.0)
    blocks = [np.einsum("ri,orj,r->orij", np.c_[each.below, np.ones(5)], each.by_output(), roots) for each in layers]
    J = np.hstack([block.reshape(5 * sizes[-1], -1) for block in blocks])
    way = kind(layers, sizes[-1])
    assert_allclose(way.matrix(way.product(layers, roots)), J.T @ J)


@pytest.mark.parametrize("is_diagonal", [False, True])
def test_no_number_of_outputs_falls_back_on_whole_rows_and_blocks_stay_small(is_diagonal):
    for outputs in (100, 128, 129, 140, 500):
        way = quicker_way(random_slopes([4, 6, outputs], 0, is_diagonal), outputs)
        assert type(way) is FromPairs
        assert way.block_rows * outputs * (6 if is_diagonal else outputs / 2) <= 2**22
