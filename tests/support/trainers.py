"""A trainer's calls from Python and from compiled code, and the networks that its tests share."""

import numba
import numpy as np
import pytest

from fastnet import Network
from tests.support.networks import random_data

SIZES = [5, 9, 7, 3]
X, Y = random_data(SIZES, 40)
LABELS = Y.argmax(axis=1)


class Compiled:
    """Makes each of a trainer's calls inside an `@njit` function."""

    _calls = {  # noqa: RUF012
        "predict": numba.njit(lambda trainer, X: trainer.predict(X)),
        "forward": numba.njit(lambda trainer, X: trainer.forward(X)),
        "backward": numba.njit(lambda trainer, slopes: trainer.backward(slopes)),
        "input_gradient": numba.njit(lambda trainer, slopes: trainer.input_gradient(slopes)),
        "update": numba.njit(lambda trainer: trainer.update()),
        "step": numba.njit(lambda trainer, X, y, sample_weight=None: trainer.step(X, y, sample_weight)),
        "follow": numba.njit(lambda trainer, other, tau=1.0: trainer.follow(other, tau)),
    }

    def __init__(self, trainer):
        self.trainer = trainer

    def __getattr__(self, name):
        return lambda *arguments: self._calls[name](self.trainer, *arguments)

    @property
    def lr(self):
        return _get_rate(self.trainer)

    @lr.setter
    def lr(self, rate):
        _set_rate(self.trainer, rate)


@numba.njit
def _get_rate(trainer):
    return trainer.lr


@numba.njit
def _set_rate(trainer, rate):
    trainer.lr = rate


def _compiled_trainer(net, *arguments, **options):
    return Compiled(net.trainer(*arguments, **options))


# Gives a test `trainer_of(net, ...)`, which takes the arguments of `Network.trainer`.
both_ways = pytest.mark.parametrize("trainer_of", [Network.trainer, _compiled_trainer], ids=["python", "njit"])


def network(sizes=SIZES, seed=0, **settings):
    return Network(sizes, seed, **{"activation": "tanh", "output": "identity", **settings})


def scaled_network(**settings):
    """A network that has learned a scaling, with the inputs and targets that it learned it from."""
    net, inputs, targets = network(**settings), X * [1, 10, 100, 1e3, 1e-3] + 500, Y * [1e3, 1e3, 1e4] + 2e3
    net.fit(inputs, targets, epochs=1, scale=True)
    assert net.scaling.changes_inputs
    return net, inputs, targets


def fit_once(net, X, y, **options):
    """One step of `fit` on all the rows."""
    return net.fit(X, y, **{"epochs": 1, "batch_size": len(y), "shuffle": False, "scale": False, **options}).loss[0]


def state(net):
    """All of its parameters, as one vector."""
    arrays = (*net.weights, *net.biases, *net.norm_gains, *net.norm_biases)
    return np.concatenate([array.ravel() for array in arrays if array is not None])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)


def assert_same_bits(net, other):
    np.testing.assert_array_equal(state(net), state(other))
