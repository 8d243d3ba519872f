"""Calls on a few plain rows take a short path, which must give what the long one does."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import Network, functions
from tests.support.networks import flat_gradient

RNG = np.random.default_rng(0)
X, Y = 50 + 9 * RNG.standard_normal((200, 5)), 300 + 40 * RNG.random((200, 3))


def trained(**settings):
    net = Network([5, 9, 7, 3], 0, activation="tanh", **{"output": "identity", **settings})
    net.fit(X, Y, epochs=1)
    assert net.scaling.changes_inputs
    assert net.scaling.changes_outputs
    return net


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize(
    "settings", [{"layer_norm": True}, {"cost": functions.Huber(5.0)}, {"output": "exp", "cost": "poisson"}]
)
def test_plain_and_sparse_rows_get_the_same_answers(settings, rows):
    net, x, y = trained(**settings), X[:rows], Y[:rows]
    sparse = scipy.sparse.csr_matrix(x)
    assert_allclose(net.loss(x, y), net.loss(sparse, y), rtol=1e-12)
    assert_allclose(net.logits(x), net.logits(sparse), rtol=1e-12)
    assert_allclose(flat_gradient(net, x, y), flat_gradient(net, sparse, y), rtol=1e-9, atol=1e-12)
    for short, long in zip(net.feedforward(x)[1:], net.feedforward(sparse)[1:], strict=True):
        assert_allclose(short, long, rtol=1e-12, atol=1e-14)


def test_the_loss_reads_targets_where_they_lie():
    net, wider = trained(), np.c_[Y, Y]
    assert_allclose(net.loss(X[:100], wider[::2, :3]), ((net.predict(X[:100]) - Y[::2]) ** 2).sum() / 200)


def test_networks_of_one_kind_keep_their_own_units():
    scaled, plain = trained(), Network([5, 9, 7, 3], 0, activation="tanh", output="identity")
    for net in (scaled, plain, scaled):
        assert_allclose(net.loss(X[:2], Y[:2]), ((net.predict(X[:2]) - Y[:2]) ** 2).sum() / 4)
    assert_allclose(plain.backprop(X[:2], Y[:2])[0][-1], (plain.predict(X[:2]) - Y[:2]).sum(axis=0))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("member", [Network.loss, Network.backprop])
def test_a_bad_row_is_named_even_if_no_unit_is_on_and_spoils_no_later_call(member, value):
    net = Network([5, 9, 3], 0, activation="relu", output="identity")
    net.weights[0] = -np.abs(net.weights[0])
    spoilt, before = X[:3].copy(), flat_gradient(net, X[:3], Y[:3])
    spoilt[1, 2] = value
    with pytest.raises(ValueError, match="row 1, column 2"):
        member(net, spoilt, Y[:3])
    assert_array_equal(flat_gradient(net, X[:3], Y[:3]), before)
