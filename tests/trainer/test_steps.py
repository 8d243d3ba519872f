"""A trainer's numbers, against `fit`, `backprop`, `jacobian` and NumPy."""

import copy

import numpy as np
import pytest
from scipy import sparse

from fastnet import functions, optim
from tests.support.functions import ROBUST, gaussian, gaussian_slope, own_gaussian
from tests.support.networks import OPTIMIZERS, OUTPUTS_AND_COSTS, flat_gradient, parameters, random_data
from tests.support.trainers import (
    LABELS,
    X,
    Y,
    assert_close,
    assert_same_bits,
    both_ways,
    fit_once,
    network,
    scaled_network,
    state,
)

COSTS = {f"{output} {cost}": (output, cost) for output, cost in OUTPUTS_AND_COSTS} | {
    name: (output, cost) for name, (output, cost, _) in ROBUST.items()
}
DESIGN = {"sizes": [5, 9, 9, 3], "layer_norm": True, "skips": [(1, 1)]}


@both_ways
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
@pytest.mark.parametrize(
    "options", [{}, {"clip_norm": 0.05}, {"frozen": [0]}, {"frozen": [2], "clip_norm": 0.05}], ids=str
)
def test_steps_are_those_of_fit(trainer_of, optimizer, options):
    stepped, in_parts, fitted = (network(**DESIGN) for _ in range(3))
    whole, parts = trainer_of(stepped, optimizer, **options), trainer_of(in_parts, optimizer, **options)
    for rows in 40, 3, 17:
        assert_close(
            whole.step(X[:rows], Y[:rows]), fit_once(fitted, X[:rows], Y[:rows], optimizer=optimizer, **options)
        )
        parts.backward((parts.forward(X[:rows]) - Y[:rows]) / rows)
        parts.update()
    assert_close(state(stepped), state(fitted))
    assert_close(state(in_parts), state(fitted))


@pytest.mark.parametrize("is_scaled", [False, True], ids=["plain", "scaled"])
@pytest.mark.parametrize("name", COSTS)
def test_step_returns_the_networks_loss_and_steps_as_fit_does(name, is_scaled):
    output, cost = COSTS[name]
    net, inputs = network(output=output, cost=cost), X * 50 + 300 if is_scaled else X
    y = LABELS if output == "softmax" else Y[:, 0] if name == "quantile" else Y
    y = y * 900 + 40 if is_scaled and output in ("identity", "exp") else y
    fit_once(net, inputs, y, scale=is_scaled, optimizer=optim.SGD(0.01))
    fitted = copy.deepcopy(net)
    assert_close(net.trainer().step(inputs, y), fitted.loss(inputs, y))
    fit_once(fitted, inputs, y, scale="auto")
    assert_close(state(net), state(fitted))


@pytest.mark.parametrize("output", ["identity", "softmax", "sigmoid", "tanh", "exp", "relu", "gelu", "softplus"])
def test_input_gradient_is_slopes_times_the_jacobian(output):
    net = network(output=output, **DESIGN)
    trainer, before = net.trainer(optim.SGD(1.0), frozen=[0]), state(net)
    assert_close(trainer.forward(X), net.predict(X))
    assert_close(trainer.input_gradient(Y), np.einsum("ro,roi->ri", Y, net.jacobian(X)))
    trainer.update()
    np.testing.assert_array_equal(state(net), before)


@both_ways
def test_every_call_works_in_the_datas_own_units(trainer_of):
    net, inputs, _ = scaled_network()
    bare, (_, _, _, output_factor) = copy.deepcopy(net), net.scaling.vectors
    bare.scaling = None
    trainer, bare_trainer = trainer_of(net, optim.SGD(1e-6)), trainer_of(bare, optim.SGD(1e-6))
    assert_close(trainer.predict(inputs), net.predict(inputs))
    assert_close(trainer.forward(inputs), net.predict(inputs))
    assert_close(trainer.input_gradient(Y), np.einsum("ro,roi->ri", Y, net.jacobian(inputs)))
    bare_trainer.forward(net.scaling.scaled_inputs(inputs))
    for each, slopes in (trainer, Y), (bare_trainer, Y / output_factor):
        each.backward(slopes)
        each.update()
    assert_close(state(net), state(bare))


def test_a_float32_network_tells_unix_times_apart():
    net, times = network([1, 8, 1], dtype=np.float32), 1.7e9 + np.arange(40.0)[:, None]
    net.fit(times, times, epochs=1)
    outputs = net.trainer().forward(times)
    np.testing.assert_allclose(outputs, net.predict(times), rtol=0, atol=1e-3)
    assert len(np.unique(outputs)) == 40


def test_it_learns_no_scaling_and_keeps_no_history():
    net = network()
    net.trainer().step(X * 1e4, Y * 1e4)
    assert net.scaling is None
    assert len(net.history) == 0


@both_ways
def test_gradients_add_up_whatever_comes_between(trainer_of):
    net = network()
    expected = parameters(net) - 0.1 * (2 * flat_gradient(net, X[:7], Y[:7]) + flat_gradient(net, X, Y))
    trainer = trainer_of(net, optim.SGD(0.1))
    outputs = trainer.forward(X[:7])
    slopes = outputs - Y[:7]
    outputs[:] = np.nan
    trainer.predict(X)
    trainer.backward(slopes)
    trainer.input_gradient(Y[:7])
    net.predict(X)
    trainer.backward(slopes)
    trainer.backward(trainer.forward(X) - Y)
    trainer.update()
    assert_close(parameters(net), expected)


def test_the_inputs_may_be_overwritten_after_forward():
    net, inputs = network(), X.copy()
    expected, trainer = parameters(net) - flat_gradient(net, X, Y), net.trainer(optim.SGD(1.0))
    slopes = trainer.forward(inputs) - Y
    inputs[:] = 0
    trainer.backward(slopes)
    trainer.update()
    assert_close(parameters(net), expected)


@both_ways
def test_row_weights_count_as_they_are(trainer_of):
    net, weights = network(), np.resize([3.0, -2.0, 0.0, -0.5], 40)
    gradient = sum(weight * flat_gradient(net, X[[row]], Y[[row]]) for row, weight in enumerate(weights))
    expected, costs = parameters(net) - 0.1 * gradient / 40, ((net.predict(X) - Y) ** 2).sum(axis=1) / 2
    assert_close(trainer_of(net, optim.SGD(0.1)).step(X, Y, weights), np.mean(weights * costs))
    assert_close(parameters(net), expected)


def test_weights_are_forgotten_by_the_next_step():
    net = network()
    trainer = net.trainer()
    trainer.step(X, Y, np.full(40, -3.0))
    expected = net.loss(X, Y)
    assert_close(trainer.step(X, Y), expected)


def test_a_row_cost_steps_as_in_fit():
    net, fitted = (network([5, 8, 2], cost=own_gaussian()) for _ in range(2))
    trainer = net.trainer()
    for y in Y[:, 0], Y[:, 1:2]:
        assert_close(trainer.step(X, y), fit_once(fitted, X, y))
    assert_close(state(net), state(fitted))


def test_a_row_costs_wrong_slope_is_refused():
    def doubled(a, y, out):
        gaussian_slope(a, y, out)
        out[0] *= 2

    net = network([5, 8, 2], cost=functions.RowCost("wrong", gaussian, doubled, targets=1))
    with pytest.raises(ValueError, match="slope"):
        net.trainer().step(X, Y[:, 0])


@both_ways
def test_lazy_adam_steps_only_the_rows_of_inputs_that_are_not_zero(trainer_of):
    net, fitted, optimizer = network([200, 8, 3]), network([200, 8, 3]), optim.Adam(0.01, lazy=True)
    trainer, (inputs, targets) = trainer_of(net, optimizer), random_data([200, 3], 40, density=0.02)
    for rows in np.arange(40).reshape(4, 10):
        before = net.weights[0].copy()
        trainer.step(inputs[rows], targets[rows])
        fit_once(fitted, sparse.csr_matrix(inputs[rows]), targets[rows], optimizer=optimizer)
        assert np.array_equal((net.weights[0] != before).any(axis=1), inputs[rows].any(axis=0))
    assert_close(state(net), state(fitted))


@both_ways
def test_follow_moves_every_parameter(trainer_of):
    net, leader = network(**DESIGN), network(seed=1, **DESIGN)
    trainer, other = trainer_of(net), leader.trainer(optim.Adam(0.1))
    other.step(X, Y)
    before = state(net)
    trainer.follow(other, 0.25)
    assert_close(state(net), 0.75 * before + 0.25 * state(leader))
    leader.weights[1][:] = 0.5
    trainer.follow(other)
    assert_same_bits(net, leader)


@both_ways
def test_the_rate_can_be_read_and_set(trainer_of):
    net, fitted = network(), network()
    trainer = trainer_of(net, optim.AdamW(0.1))
    assert trainer.lr == 0.1
    for rate in 0.03, 0.0, 0.01:
        trainer.lr = rate
        trainer.step(X, Y)
        fit_once(fitted, X, Y, optimizer=optim.AdamW(rate))
        assert trainer.lr == rate
    assert_close(state(net), state(fitted))
    assert net.optimizer == optim.AdamW(0.01)
