"""A network and its trainers never disagree."""

import copy
import gc
import pickle

import numpy as np
import pytest

from fastnet import Network, c, onnx, optim
from tests.support.networks import OPTIMIZERS
from tests.support.trainers import (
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


def reloaded(net, folder):
    net.save(folder / "net.npz")
    return Network.load(folder / "net.npz")


COPIES = {
    "file": reloaded,
    "pickle": lambda net, _: pickle.loads(pickle.dumps(net)),
    "deepcopy": lambda net, _: copy.deepcopy(net),
}
READERS = {
    "predict": lambda net: net.predict(X),
    "one row": lambda net: net.predict(X[0]),
    "logits": lambda net: net.logits(X),
    "feedforward": lambda net: net.feedforward(X)[-1],
    "loss": lambda net: net.loss(X, Y),
    "score": lambda net: net.score(X, Y),
    "jacobian": lambda net: net.jacobian(X),
    "backprop": lambda net: net.backprop(X, Y)[1][0],
    "biases": lambda net: net.biases[1],
    "norm_gains": lambda net: net.norm_gains[0],
    "slice": lambda net: net[:2].predict(X),
    "chain": lambda net: Network.chain(net).predict(X),
    "copy": lambda net: copy.copy(net).predict(X),
    "fit": lambda net: fit_once(net, X, Y),
    "another trainer": lambda net: net.trainer().predict(X),
}


def double_in_place(net):
    net.weights[1] *= 2


def replace_one(net):
    net.biases[0] = np.ones(9)


def replace_all(net):
    net.weights = [(2 * each).tolist() for each in net.weights]


def give_a_scaling(net):
    net.scaling = scaled_network()[0].scaling


WRITERS = {
    "edit": double_in_place,
    "one array": replace_one,
    "every array": replace_all,
    "gains": lambda net: net.norm_gains[0].fill(0.5),
    "scaling": give_a_scaling,
    "fit": lambda net: fit_once(net, X, Y),
    "update_mini_batch": lambda net: net.update_mini_batch(X, Y, 40, 0.1),
    "SGD": lambda net: net.SGD((X, Y), 1, 10, 0.1),
    "another trainer": lambda net: net.trainer().step(X, Y),
}


@both_ways
@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_the_network_sees_each_step(trainer_of, read):
    net, fitted = network(layer_norm=True), network(layer_norm=True)
    trainer = trainer_of(net)
    for _ in range(3):
        trainer.step(X, Y)
        fit_once(fitted, X, Y)
        assert_close(read(net), read(fitted))


@both_ways
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_trainer_sees_each_change(trainer_of, write):
    net, other = network(layer_norm=True), network(layer_norm=True)
    trainer = trainer_of(net)
    for _ in range(3):
        write(net)
        write(other)
        assert_close(trainer.predict(X), other.predict(X))
        trainer.step(X, Y)
        other = copy.deepcopy(other)
        other.trainer().step(X, Y)
    assert_close(state(net), state(other))


@both_ways
def test_a_trainer_sees_edits_to_an_array_that_was_read_earlier(trainer_of):
    net = network()
    trainer, held = trainer_of(net), net.weights[0]
    for _ in range(2):
        trainer.predict(X)
        held += 0.1
        assert_close(trainer.predict(X), net.predict(X))


def test_arrays_that_were_read_keep_their_values():
    net = network()
    trainer = net.trainer()
    trainer.step(X, Y)
    held, values = net.weights[0], net.weights[0].copy()
    trainer.step(X, Y)
    assert not np.array_equal(net.weights[0], values)
    assert np.array_equal(held, values)


@both_ways
@pytest.mark.parametrize("optimizer", OPTIMIZERS[2::2], ids=repr)
@pytest.mark.parametrize("copy_of", COPIES.values(), ids=COPIES)
def test_a_copy_resumes_with_the_same_bits(trainer_of, optimizer, copy_of, tmp_path):
    net, unbroken = network(), network()
    trainers = [trainer_of(each, optimizer, clip_norm=0.1) for each in (net, unbroken)]
    for trainer in trainers:
        for _ in range(3):
            trainer.step(X, Y)
        trainer.lr = 0.005
    resumed, before = copy_of(net, tmp_path), state(net)
    for trainer in trainer_of(resumed, clip_norm=0.1), trainers[1]:
        for _ in range(3):
            trainer.step(X, Y)
    assert_same_bits(resumed, unbroken)
    np.testing.assert_array_equal(state(net), before)


def test_a_shallow_copy_is_spared_later_steps():
    net = network()
    trainer = net.trainer()
    trainer.step(X, Y)
    spared, before = copy.copy(net), state(net)
    trainer.step(X, Y)
    np.testing.assert_array_equal(state(spared), before)


@both_ways
@pytest.mark.parametrize(("module", "name"), [(c, "net.c"), (onnx, "net.onnx")], ids=["c", "onnx"])
def test_exports_have_the_last_step(trainer_of, module, name, tmp_path):
    if module is onnx:
        pytest.importorskip("onnx")
    net, path = network(), tmp_path / name

    def exported(net):
        module.export(net, path)
        return path.read_bytes()

    trainer, before = trainer_of(net), exported(net)
    trainer.step(X, Y)
    assert before != exported(net) == exported(reloaded(net, tmp_path))


def test_compile_has_the_last_step():
    net = network()
    trainer = net.trainer()
    trainer.step(X, Y)
    assert_close(net.compile()(X[0]), trainer.predict(X[0]))


@both_ways
def test_trainers_and_fit_share_the_optimizers_state(trainer_of):
    net, fitted = network(), network()
    optimizers = [optim.Adam(0.01), optim.Adam(0.03), optim.SGD(0.01, momentum=0.9)]
    trainers = [trainer_of(net, optimizer) for optimizer in optimizers]
    for turn in 0, 1, 0, None, 1, 2, 2, None, 2, 0, 0:
        if turn is None:
            fit_once(net, X, Y)
        else:
            trainers[turn].step(X, Y)
        fit_once(fitted, X, Y, optimizer=None if turn is None else optimizers[turn])
    assert_close(state(net), state(fitted))


def test_a_trainer_takes_up_the_scaling_that_a_later_fit_learns():
    net, inputs, targets = network(), X * 1e3, Y * 1e3
    trainer = net.trainer()
    trainer.predict(inputs)
    net.fit(inputs, targets, epochs=1)
    assert net.scaling is not None
    assert_close(trainer.predict(inputs), net.predict(inputs))


def test_fit_goes_on_from_a_textbook_networks_steps():
    """A first `fit` redraws the textbook's starting weights, and learns a scaling, only if nothing has trained them."""
    net = Network([5, 9, 3], 0)
    trainer = net.trainer()
    trainer.step(X, Y)
    expected = trainer.predict(X)
    net.fit(X, Y, epochs=1, optimizer=optim.SGD(0.0))
    assert_close(net.predict(X), expected)


def test_steps_outlive_their_trainer_and_a_trainer_its_network():
    net, fitted = network(), network()
    for _ in range(5):
        net.trainer().step(X, Y)
        fit_once(fitted, X, Y)
    trainer = net.trainer()
    del net
    gc.collect()
    assert_close(trainer.predict(X), fitted.predict(X))
