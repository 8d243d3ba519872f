"""Changes that come between a trainer's calls, and updates that go wrong."""

import numpy as np
import pytest

from fastnet import optim
from tests.support.networks import random_data
from tests.support.trainers import SIZES, X, Y, assert_close, assert_same_bits, fit_once, network, state

CHANGES = {
    "another trainer": lambda net, _: net.trainer().step(X, Y),
    "follow": lambda _, trainer: trainer.follow(network(seed=1).trainer()),
    "edit": lambda net, _: net.weights[1].fill(1),
    "fit": lambda net, _: fit_once(net, X, Y),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_new_weights_end_the_forward_pass(change):
    net = network()
    trainer = net.trainer()
    trainer.forward(X)
    change(net, trainer)
    with pytest.raises(ValueError, match="forward"):
        trainer.input_gradient(Y)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.ndarray.tolist])
def test_the_same_weights_in_any_form_leave_the_forward_pass(form):
    net = network()
    trainer = net.trainer()
    trainer.forward(X)
    expected = trainer.input_gradient(Y)
    net.weights[1] = form(net.weights[1])
    np.testing.assert_array_equal(trainer.input_gradient(Y), expected)


@pytest.mark.parametrize("spoil", [lambda W: W * np.nan, lambda W: W[1:]], ids=["NaN", "shape"])
def test_an_edit_beside_a_refused_one_ends_the_forward_pass(spoil):
    net = network()
    trainer, last = net.trainer(), net.weights[1]
    trainer.forward(X)
    net.weights[0] += 1
    net.weights[1] = spoil(last)
    with pytest.raises(ValueError, match=r"weights\[1\]"):
        trainer.input_gradient(Y)
    net.weights[1] = last
    with pytest.raises(ValueError, match="forward"):
        trainer.input_gradient(Y)


def test_an_update_that_overflows_loses_no_earlier_step():
    net, spared = network(dtype=np.float32), network(dtype=np.float32)
    trainer = net.trainer(optim.SGD(0.01))
    for each in trainer, spared.trainer(optim.SGD(0.01)):
        each.step(X, Y)
    trainer.lr = 1e30
    trainer.forward(X)
    trainer.backward(Y * 1e12)
    with pytest.raises(FloatingPointError):
        trainer.update()
    assert_same_bits(net, spared)


def test_a_long_step_that_is_refused_keeps_the_gradient_from_before():
    net, spared, (inputs, targets) = network(), network(), random_data(SIZES, 100_000)
    trainers, targets[-1] = [net.trainer(), spared.trainer()], np.nan
    for trainer in trainers:
        trainer.backward(trainer.forward(X))
    with pytest.raises(ValueError, match="finite"):
        trainers[0].step(inputs, targets)
    for trainer in trainers:
        trainer.update()
    assert_same_bits(net, spared)


def test_an_update_zeroes_the_gradient_of_its_frozen_layers_too():
    net = network()
    whole, partly = net.trainer(optim.SGD(0.1)), net.trainer(optim.SGD(0.1), frozen=[0])
    whole.backward(whole.forward(X))
    partly.update()
    before = state(net)
    whole.update()
    np.testing.assert_array_equal(state(net), before)


@pytest.mark.parametrize("optimizer", [optim.SGD(0.1), optim.Adam(0.01)], ids=["SGD", "Adam"])
def test_steps_in_a_callback_of_fit_count(optimizer):
    net, fitted = network(), network()
    trainer = net.trainer(optimizer)
    net.fit(X, Y, epochs=3, optimizer=optimizer, callbacks=[lambda *_: trainer.step(X, Y) is None])
    fitted.fit(X, Y, epochs=6, optimizer=optimizer)
    assert_close(state(net), state(fitted))
