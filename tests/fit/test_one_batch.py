"""The short way through `fit` gives all that the general one does."""

import copy
from dataclasses import fields
from unittest.mock import patch

import numpy as np
import pytest

from fastnet import EarlyStopping, Network, functions, optim
from fastnet._fit.options import Options
from tests.support.inside.calls import always_whole_fits, whole_fits
from tests.support.inside.model import optimizer_moments, optimizer_steps

CALLS = 4


def network(sizes=(4, 24, 24, 2), **design):
    return Network(sizes, 0, **{"activation": "relu", "output": "identity", "dtype": np.float32} | design)


def stream(rows=64, width=4, density=1.0):
    rng = np.random.default_rng(1)
    inputs = (rng.normal(size=(rows, width)) * (rng.random((rows, width)) < density) for _ in range(CALLS))
    return [(X, rng.normal(size=(rows, 2))) for X in inputs]


def mapped(change_X=np.array, change_y=np.array, **shape):
    return [(change_X(X), change_y(y)) for X, y in stream(**shape)]


def lists_of(history):
    return repr([history.loss, history.val_loss, history.val_accuracy, history.lr, len(history.seconds)])


def state(net):
    arrays = [*net.weights, *net.biases, optimizer_moments(net)]
    kept = net.optimizer, optimizer_steps(net), lists_of(net.history), net.history._data, net.rng.bit_generator.state
    return [array.tobytes() for array in arrays], kept


def outcomes(net, calls):
    """After each call: its history or its error, and the network's state."""
    net, found = copy.deepcopy(net), []
    for X, y, options in calls:
        try:
            result = lists_of(net.fit(X, y, **{"epochs": 1} | options))
        except (ValueError, TypeError, FloatingPointError) as error:
            result = error
        found.append((repr(result), state(net)))
    return found


def compare(net, calls):
    """Returns the outcomes, which must not depend on the way taken, and how many calls went the general way."""
    with always_whole_fits():
        expected = outcomes(net, calls)
    with whole_fits() as fits:
        assert outcomes(net, calls) == expected
    return [result for result, _ in expected], fits.call_count


def labels(y):
    return y.argmax(axis=1)


STREAMS = {
    "float32": (network(), mapped(np.float32, np.float32)),
    "float64 rows": (network(), stream()),
    "float64": (network(dtype=np.float64), stream()),
    "one row": (network(), stream(rows=1)),
    "lanes": (network((4, 8, 2)), stream()),
    "changing rows": (network(), [stream(rows)[0] for rows in (64, 3, 64, 17)]),
    "columns first": (network(), mapped(np.asfortranarray, np.asfortranarray)),
    "integers": (network(), mapped(lambda X: X.astype(int), lambda y: y.astype(int))),
    "labels": (network(output="softmax"), mapped(change_y=labels)),
    "scaled": (network(cost=functions.Huber(30.0)), mapped(lambda X: 1e3 * X + 1e6, lambda y: 50 * y - 400)),
    "mostly zeros": (network((200, 24, 2)), stream(40, 200, 0.05)),
    "changing density": (network((200, 24, 2)), [stream(40, 200, share)[0] for share in (1, 0.02, 1, 0.1)]),
    "norms and skips": (network(layer_norm=True, skips=[(1, 1)]), stream()),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_of_batches_gives_the_same_bits(name):
    net, batches = STREAMS[name]
    results, general = compare(net, [(X, y, {}) for X, y in batches])
    assert general == 1
    assert not any("Error" in result for result in results)


def test_optimizers_may_change_from_call_to_call():
    optimizers = [optim.SGD(0.01), optim.SGD(0.02), optim.SGD(0.01, weight_decay=0.1), optim.SGD(0.01, 0.9, True)]
    optimizers += [None, optim.Adam(), optim.AdamW(0.01), optim.Adam(lazy=True), optim.Adam(), optim.SGD(0.01)]
    X, y = stream()[0]
    calls = [(X, y, {"optimizer": each, "clip_norm": clip}) for clip in (None, 0.1) for each in optimizers]
    assert compare(network(), calls)[1] == 1


@pytest.mark.parametrize("name", ["float32", "lanes", "labels", "scaled"])
def test_rows_may_be_weighted_in_some_calls(name):
    net, [(X, y), *_] = STREAMS[name]
    weights = [None, np.arange(64), np.arange(64) % 3 + 0.1, None, np.zeros(64), np.ones(3), np.ones(64)]
    assert compare(net, [(X, y, {"sample_weight": each}) for each in weights])[1] == 1


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"output": "sigmoid"},
        {"output": "sigmoid", "cost": "cross_entropy"},
        {"output": "softmax"},
        {"output": "tanh"},
        {"output": "exp", "cost": "poisson"},
        {"cost": functions.Quantile([0.1, 0.9])},
    ],
    ids=str,
)
def test_targets_are_judged_alike(design):
    X, y = stream()[0]
    hot, numbers = np.eye(2)[labels(y)], labels(y)
    targets = [hot, hot / 2, hot * 2, -hot, y, y * 1e3, y * 1e-6, numbers, numbers + 1, numbers - 1, numbers / 2]
    results, _ = compare(network(**design), [(X, each, {}) for each in (hot, *targets)])
    assert any("Error" in result for result in results)


OPTIONS = {
    "epochs": 2,
    "batch_size": 63,
    "optimizer": optim.LevenbergMarquardt(),
    "schedule": optim.Step(1),
    "dropout": 0.5,
    "sample_weight": np.arange(64),
    "class_weight": {0: 2},
    "validation": stream()[0],
    "early_stopping": EarlyStopping(),
    "augment": lambda X, rng: X + rng.random(),
    "shuffle": False,
    "callbacks": [lambda net, history: net.biases[0].fill(1)],
    "progress": False,
    "scale": True,
    "clip_norm": 0.01,
    "frozen": (0,),
    "precision": "float8",
}


@pytest.mark.parametrize("name", [each.name for each in fields(Options)])
def test_no_option_is_overlooked(name):
    compare(network(), [(X, y, {name: OPTIONS[name]} if i == 2 else {}) for i, (X, y) in enumerate(stream())])


def spoiled(array, value):
    array = array.astype(float)
    array.flat[5] = value
    return array


@pytest.mark.parametrize("name", ["float64 rows", "labels", "scaled"])
def test_bad_calls_raise_the_same_errors_and_change_nothing(name):
    net, [(X, y), *_] = STREAMS[name]
    bad = [(spoiled(X, value), y, {}) for value in (np.nan, -np.inf, 1e300)]
    bad += [(X, spoiled(y, value), {}) for value in (np.nan, np.inf, 1e300)]
    bad += [(X[:, :3], y, {}), (X[:0], y[:0], {}), (X, y[1:], {}), (X * 1e4, y, {}), (X.astype(str), y, {})]
    bad += [(X, y, {"optimizer": optim.SGD(1e300, 0.9)}), (X, y, {"optimizer": optim.Adam(1e300)})]
    results, _ = compare(net, [call for each in bad for call in ((X, y, {}), each)])
    assert ["Error" in result for result in results] == [False, True] * len(bad)


def test_edits_and_other_kinds_of_training_may_come_between():
    def train():
        net, other, (X, y) = network(), network(), mapped(np.float32, np.float32)[0]
        trainer, plain = net.trainer(), optim.SGD(0.01)
        for optimizer in (optim.Adam(), plain):
            for between in (
                lambda: net.weights[1].__imul__(0.5),
                lambda: other.fit(-X, y, epochs=1, optimizer=net.optimizer),
                lambda: net.update_mini_batch(X, y, 64, 0.01),
                lambda: net.fit(X, y, epochs=2, batch_size=24, sample_weight=np.arange(64)),
                lambda: trainer.step(X, y),
            ):
                net.fit(X, y, epochs=1, optimizer=optimizer)
                between()
        return state(net), state(other)

    with always_whole_fits():
        expected = train()
    assert train() == expected


def test_earlier_weights_and_histories_stay_as_they_were():
    net, (X, y) = network(), stream()[0]
    net.fit(X, y, epochs=1)
    history, weights = net.fit(X, y, epochs=1), net.weights
    before = lists_of(history), weights[0].tobytes()
    net.fit(X, y, epochs=1)
    assert (lists_of(history), weights[0].tobytes()) == before
    assert len(net.history) == 3


def test_the_quick_look_at_units_passes_only_what_the_full_one_does():
    first = stream()[0]
    constant = np.c_[np.full(64, 500.0), first[0][:, 1:]], first[1]
    changes = [(size, offset) for size in (0, 1e-5, 1e-3, 1, 40, 1e3) for offset in (0, 500)]
    for X, y in (first, constant, (first[0] * 1e3, first[1] * 1e-5)):
        calls = [(X, y, {})] + [(first[0] * size + offset, y, {}) for size, offset in changes]
        calls += [(X, y * size + offset, {}) for size, offset in changes]
        with patch("fastnet._fit.scaling._is_plainly_suited", return_value=False):
            expected = outcomes(network(), calls)
        assert outcomes(network(), calls) == expected
        assert any("another scale" in result for result, _ in expected)
