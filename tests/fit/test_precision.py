"""`precision="bfloat16"`. Its kernels are used here on every CPU, whether or not it gains from them."""

import numpy as np
import pytest

from fastnet import optim
from fastnet._engine import heuristics
from tests.support import trainers

SIZES, ROWS = [131, 150, 97, 5], 333
X, y = np.random.default_rng(0).standard_normal((ROWS, SIZES[0]), np.float32), np.arange(ROWS) % SIZES[-1]


@pytest.fixture(autouse=True)
def on_any_cpu(monkeypatch):
    monkeypatch.setattr(heuristics, "GAINS_FROM_BFLOAT16", True)


def network(sizes=SIZES, **options):
    return trainers.network(sizes, output="softmax", **{"dtype": np.float32} | options)


def change(precision, sizes=SIZES, batch_size=100, threads=None):
    """What an epoch does to each layer's weights."""
    net = network(sizes, threads=threads)
    net.fit(X, y, epochs=1, batch_size=batch_size, optimizer=optim.SGD(0.1, momentum=0.5), precision=precision)
    return [after - before for after, before in zip(net.weights, network(sizes).weights, strict=True)]


def test_steps_differ_by_the_rounding_alone():
    for plain, rounded in zip(change(None), change("bfloat16"), strict=True):
        assert rounded.dtype == np.float32
        assert 1e-4 < np.linalg.norm(rounded - plain) / np.linalg.norm(plain) < 1e-2


def test_the_bits_do_not_depend_on_the_threads():
    for alone, shared in zip(change("bfloat16", threads=1), change("bfloat16", threads=2), strict=True):
        np.testing.assert_array_equal(alone, shared)


@pytest.mark.parametrize("small", [{"sizes": [131, 20, 5]}, {"batch_size": 8}], ids=["layers", "batches"])
def test_what_would_not_gain_stays_float32(small):
    for plain, allowed in zip(change(None, **small), change("bfloat16", **small), strict=True):
        np.testing.assert_array_equal(plain, allowed)


def test_a_trainer_rounds_to_train_but_not_to_predict():
    net, fitted = network(), network()
    trainer, plain = net.trainer(optim.SGD(0.1), precision="bfloat16"), network().trainer()
    np.testing.assert_array_equal(trainer.predict(X), plain.predict(X))
    assert not np.array_equal(trainer.forward(X), plain.forward(X))
    trainer.step(X, y)
    fitted.fit(X, y, epochs=1, batch_size=ROWS, optimizer=optim.SGD(0.1), precision="bfloat16")
    np.testing.assert_allclose(net.weights[0], fitted.weights[0], atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "precision", "cause"), [(np.float64, "bfloat16", "float32"), (np.float32, "float16", "precision")]
)
def test_refusals(dtype, precision, cause):
    net = network(dtype=dtype)
    with pytest.raises(ValueError, match=cause):
        net.fit(X, y, precision=precision)
    with pytest.raises(ValueError, match=cause):
        net.trainer(precision=precision)
    assert not len(net.history)
