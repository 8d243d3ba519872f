"""Layers of a few units, whose weights the engine holds transposed."""

from unittest.mock import patch

import numpy as np
import pytest

from fastnet import Network, optim
from fastnet._engine import heuristics
from fastnet._engine.plan.workspace import Workspace
from tests.support.inside.calls import in_lanes, kernels_run
from tests.support.inside.margins import poisoned_margins
from tests.support.networks import parameters, random_data
from tests.support.parity import DTYPES, assert_close, assert_same_training

pytestmark = pytest.mark.parametrize("dtype", DTYPES)

# Sigmoid layers, whose padding is not zero. The last has a sum in two parts.
SIZES = [[5, 16, 1], [5, 67, 2], [5, 131, 4], [5, 35, 1, 19, 1], [5, 3001, 1]]


def has_narrow_layer(sizes, dtype):
    return heuristics.is_narrow(Network(sizes, dtype=dtype)._model.settings, 1)


@pytest.mark.parametrize("batch_size", [1, 7, 150])
def test_sgd_matches_numpy(batch_size, dtype):
    cases = [sizes for sizes in SIZES if has_narrow_layer(sizes, dtype)]
    assert len(cases) >= 3
    for sizes in cases:
        with in_lanes(False), kernels_run() as kernels:
            assert_same_training(sizes, 3 * batch_size + 2, batch_size, 1.0, dtype, epochs=1)
        assert kernels >= {"narrow.forward", "narrow.mbp4"}


@pytest.mark.parametrize("optimizer", [optim.SGD(0.01, 0.9, weight_decay=0.1), optim.AdamW(eps=1e-3)], ids=repr)
def test_the_optimizer_and_its_state_match_the_usual_layout(optimizer, dtype):
    def train(sizes):
        net = Network(sizes, 0, dtype=dtype, init="scaled")
        for _ in range(2):
            net.fit(*random_data(sizes, 40), epochs=1, batch_size=9, optimizer=optimizer, dropout=0.1)
        return net.weights + net.biases

    for sizes in SIZES:
        with patch.object(heuristics, "is_narrow", return_value=False), poisoned_margins():  # which reuses no workspace
            expected = train(sizes)
        assert_close(train(sizes), expected, dtype)


def test_padding_stays_out_of_the_sum(dtype):
    """Layer 1 overflows, which saturates layer 2's units and makes its padding NaN."""
    net = Network([1, 1, 19, 1], 0, activation=["identity", "sigmoid"], output="identity", dtype=dtype)
    largest = np.finfo(dtype).max
    net.weights = [np.full((1, 1), largest), np.ones((1, 19)), np.ones((19, 1))]
    with in_lanes(False):
        assert net.loss(np.full((100, 1), 4.0), np.full((100, 1), 18 + net.biases[2][0])) == pytest.approx(0.5, 1e-5)


def test_the_padding_of_the_parameters_stays_zero(dtype):
    net = Network([5, 19, 1], 0, dtype=dtype)
    with poisoned_margins(), patch.object(Workspace, "__exit__", autospec=True) as leaving:
        net.SGD(random_data(net.sizes, 40), 1, 9, 0.5)
    workspace = leaving.call_args.args[0]
    assert np.count_nonzero(workspace.planes.buffer) == parameters(net).size
