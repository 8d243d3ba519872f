"""Pixels from 0 to 1, and from 0 to 255."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastnet import Ensemble, Network, mnist

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

UNIT, Y = (each[:300] for each in mnist.load_sample()[0])
RAW = np.rint(UNIT * 255)
UNIT = RAW / 255
USES = {
    "rows": lambda net, X: net.predict(X),
    "one row": lambda net, X: net.predict(X[0]),
    "sparse": lambda net, X: net.classify(sparse.csr_matrix(X)),
    "ensemble": lambda net, X: Ensemble([net]).predict(X[:2]),
    "fit": lambda net, X: net.fit(X, Y, epochs=1),
    "SGD": lambda net, X: net.SGD((X, Y), 1, 10, 0.1),
    "pickled": lambda net, X: pickle.loads(pickle.dumps(net)).loss(X, Y),
}


def trained(X, **options):
    net = Network([X.shape[1], 8, 10], 0, activation="tanh", output="softmax")
    net.fit(X, Y, epochs=2, **options)
    return net


@pytest.mark.parametrize("form", [np.asarray, np.uint8, sparse.csr_matrix])
def test_raw_pixels_train_like_divided_ones(form):
    net = trained(form(RAW))
    assert not net.scaling.input_shift.any()
    assert_allclose(net.predict(RAW), trained(UNIT).predict(UNIT), atol=1e-9)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("learned", "other", "advice"),
    [(UNIT, RAW, "Divide"), (UNIT, RAW // 8, "Divide"), (RAW, UNIT, "Multiply")],
    ids=["raw", "dark and raw", "divided"],
)
def test_the_other_scale_is_refused(use, learned, other, advice):
    net = trained(learned)
    with pytest.raises(ValueError, match=f"{advice} it by 255"):
        USES[use](net, other)
    USES[use](net, learned)


def test_validation_pixels_are_compared_in_the_first_call():
    with pytest.raises(ValueError, match="validation's X has pixels from 0 to 1"):
        trained(RAW, validation=(UNIT, Y))


@pytest.mark.parametrize("dark", [RAW // 200, RAW * 0, RAW / 20], ids=["ones", "black", "dim"])
def test_dark_images_are_no_alarm(dark):
    net = trained(RAW)
    assert_allclose(net.predict(dark[0]), net.predict(dark)[0])


def test_a_table_of_small_whole_numbers_is_not_an_image():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.integers(0, 256, (300, 12)), rng.integers(0, 2, (300, 8))])
    assert (trained(table).scaling.input_factor[12:] > 1).all()


def test_sgd_takes_raw_pixels_as_the_textbook_does():
    net = Network([784, 10], 0)
    with pytest.warns(UserWarning, match="pixels from 0 to 255"):
        net.SGD((RAW, Y), 1, 10, 0.1)
    assert net.scaling is None
