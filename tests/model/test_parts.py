"""Slices and chains of networks, orthogonal weights, and the hidden layers' activations as outputs."""

import pickle
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from fastnet import Ensemble, Network, optim

UNIT = np.random.default_rng(0).standard_normal((200, 3))
X, Y = 1e4 + 500 * UNIT, 3e5 + 2e4 * UNIT[:, :2] - 1e4 * UNIT[:, 1:]


def regressor(sizes, seed=0, **design):
    return Network(sizes, seed, **{"activation": "tanh", "output": "identity"} | design)


def trained(sizes, X=X, Y=Y, epochs=2, **design):
    net = regressor(sizes, **design)
    net.fit(X, Y, epochs=epochs, batch_size=20, optimizer=optim.Adam(0.01))
    return net


@pytest.mark.parametrize("cut", [1, 3, -1])
def test_the_parts_make_the_whole(cut):
    net = trained([3, 8, 6, 8, 5, 2], layer_norm=[0, 2], skips=[(1, 2)], cost="huber")
    front, back = net[:cut], net[cut:]
    whole = Network.chain(front, back)
    assert_allclose(front.predict(X), net.feedforward(X)[cut % 5], atol=1e-12)
    assert_allclose(back.predict(front.predict(X)), net.predict(X), rtol=1e-12)
    assert (front.cost, repr(whole)) == ("quadratic", repr(net))
    assert whole.scaling.equals(net.scaling)
    assert_array_equal(whole.predict(X), net.predict(X))


def test_a_middle_part_has_its_own_numbers_and_no_scaling():
    middle = trained([3, 8, 6, 8, 5, 2], layer_norm=[0, 2], skips=[(1, 2)])[1:3]
    assert (middle.sizes, middle.layer_norm, middle.skips, middle.scaling) == ((8, 6, 8), (1,), ((0, 1),), None)
    assert (len(middle.history), middle.optimizer, middle.num_layers) == (0, None, 3)


def test_parts_share_nothing_with_their_source():
    net = trained([3, 8, 2], layer_norm=True)
    before, state = net.predict(X), net.rng.bit_generator.state
    for part in net[:], Network.chain(net):
        for array in *part.weights, *part.biases, part.norm_gains[0], part.norm_biases[0]:
            array += 1
        part.fit(X, Y, epochs=1)
    assert_array_equal(net.predict(X), before)
    assert net.rng.bit_generator.state == state


def test_names_go_with_their_ends():
    inputs, targets = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y, columns=list("uv"))
    net = trained([3, 8, 2], inputs, targets)
    codes = net[:1].predict(inputs[list("cab")])
    assert_array_equal(codes, net[:1].predict(X))
    assert net[1:].score(codes, targets[list("vu")]) == pytest.approx(net.score(X, Y))
    with pytest.raises(ValueError, match="another order"):
        Network.chain(net, trained([2, 2], targets[list("vu")]))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
def test_a_scaling_in_the_middle_is_folded_in(dtype, tolerance):
    there, back = trained([3, 8, 2], dtype=dtype), trained([2, 8, 3], 1.1 * Y, X, dtype=dtype)
    assert_allclose(Network.chain(there, back).predict(X), back.predict(there.predict(X)), rtol=tolerance)


def test_a_scaling_that_a_skip_would_miss_is_refused():
    with pytest.raises(ValueError, match="skip from its inputs"):
        Network.chain(trained([3, 8, 2]), regressor([2, 2, 1], skips=[(0, 0)]))


@pytest.mark.parametrize("inputs", [X, UNIT], ids=["scaled", "unit"])
@pytest.mark.parametrize("way", ["at once", "saved", "pickled", "sliced"])
def test_a_fresh_head_learns_its_targets_units(way, inputs, tmp_path):
    body, prices = trained([3, 16, 2], inputs, UNIT[:, :2], epochs=20)[:1], 5e6 + 1e5 * UNIT[:, 0]
    net = Network.chain(body, regressor([16, 1]))
    net.save(tmp_path / "net.npz")
    ways = {"saved": Network.load(tmp_path / "net.npz"), "pickled": pickle.loads(pickle.dumps(net)), "sliced": net[:]}
    net = ways.get(way, net)
    net.fit(inputs, prices, epochs=30, batch_size=20, optimizer=optim.Adam(0.01))
    assert net.score(inputs, prices) > 0.95
    assert (net[:1].scaling is None) if body.scaling is None else body.scaling.equals(net[:1].scaling)


def test_a_trained_or_edited_head_keeps_its_units():
    net = trained([3, 8, 2], UNIT, UNIT[:, :2])
    edited = Network.chain(net[:1], regressor([8, 2]))
    edited.biases[-1] += 3e5
    for each in Network.chain(net[:1], net[1:]), edited:
        each.fit(UNIT, Y, epochs=1)
        assert each.scaling is None


def test_the_parts_of_a_fresh_network_train_as_it_does():
    net = Network([3, 8, 2], 0)
    whole = Network.chain(net[:1], net[1:])
    for each in net, whole:
        each.fit(X, UNIT[:, 0] > 0, epochs=2)
    assert_array_equal(whole.predict(X), net.predict(X))


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (1, TypeError, "takes a slice"),
        (np.s_[::2], ValueError, "step must be 1"),
        (np.s_[::-1], ValueError, "step must be 1"),
        (np.s_[1:1], ValueError, "none of this network's layers"),
        (np.s_[4:], ValueError, "none of this network's layers"),
        (np.s_[:2], ValueError, r"cuts through the skip \(1, 2\)"),
        (np.s_[2:], ValueError, r"cuts through the skip \(1, 2\)"),
    ],
)
def test_bad_slices(key, error, message):
    with pytest.raises(error, match=message):
        Network([3, 4, 5, 4, 2], skips=[(1, 2)])[key]


@pytest.mark.parametrize(
    ("networks", "error", "message"),
    [
        ([], TypeError, "one or more Networks"),
        ([[Network([2, 3]), Network([3, 1])]], TypeError, "one or more Networks"),
        ([Network([2, 3]), Network([4, 1])], ValueError, "gives 3 outputs, but .* takes 4 inputs"),
        ([Network([2, 3]), Network([3, 1], dtype="float32")], ValueError, "dtype"),
        ([Network([2, 3], output="softmax"), Network([3, 1])], ValueError, "'softmax', which only the last"),
        ([Network([2, 3], output="exp"), Network([3, 1])], ValueError, "'exp', which only the last"),
    ],
)
def test_bad_chains(networks, error, message):
    with pytest.raises(error, match=message):
        Network.chain(*networks)


def test_a_network_is_no_sequence():
    net = Network([2, 3, 1])
    assert not isinstance(net, Iterable)
    assert not np.iterable(net)
    assert np.array([net, net]).shape == (2,)
    with pytest.raises(TypeError, match="list of Networks"):
        Ensemble(net)


def test_orthogonal_weights_are_the_q_of_normal_draws_on_any_thread_count():
    net, rng = Network([200, 200, 30, 70, 1], 0, init="orthogonal"), np.random.default_rng(0)
    with threadpool_limits(1):
        again = Network(net.sizes, 0, init="orthogonal")
    for W, same, b in zip(net.weights, again.weights, net.biases, strict=True):
        Q, R = np.linalg.qr(rng.standard_normal(sorted(W.shape)).T)
        assert_allclose(W if W.shape == Q.shape else W.T, Q * np.sign(R.diagonal()), atol=1e-12)
        assert_array_equal(W, same)
        assert not b.any()


@pytest.mark.parametrize("output", ["tanh", "relu", "leaky_relu", "gelu", "silu", "softplus"])
def test_any_output_learns_amounts(output):
    amounts = 0.5 + 0.4 * np.tanh(UNIT[:, 0])
    assert trained([3, 16, 1], UNIT, amounts, epochs=30, output=output).score(UNIT, amounts) > 0.85


@pytest.mark.parametrize("output", ["tanh", "softplus"])
def test_labels_stand_for_one_hot_rows_with_any_output(output):
    labels = UNIT.argmax(axis=1)
    net = trained([3, 16, 3], UNIT, labels, epochs=30, output=output)
    assert net.score(UNIT, labels) == net.score(UNIT, np.eye(3)[labels]) == (net.classify(UNIT) == labels).mean() > 0.85


@pytest.mark.parametrize(
    ("output", "y", "message"),
    [
        ("tanh", UNIT[:, :2], "reaches only from -1 to 1"),
        ("relu", UNIT[:, :2], "reaches only from 0"),
        ("softplus", Y, "too far from 1 .* not for output='softplus'"),
        ("leaky_relu", 1e-9 * Y, "too far from 1 .* not for output='leaky_relu'"),
    ],
)
def test_targets_that_an_output_cannot_learn_are_refused(output, y, message):
    with pytest.raises(ValueError, match=message):
        trained([3, 8, 2], UNIT, y, output=output)
