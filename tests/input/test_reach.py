"""Targets that the output can never give."""

import numpy as np
import pytest

from fastnet import Ensemble, Network
from tests.support.networks import blobs

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning"),
    pytest.mark.parametrize(
        ("output", "spoil", "message"),
        [
            ("sigmoid", lambda Y: 100 * Y, "from 0 to 100, but output='sigmoid' reaches only from 0 to 1"),
            ("sigmoid", lambda Y: 2 * Y - 1, "from -1 to 1"),
            ("exp", lambda Y: Y - 1, "from -1 to 0"),
            ("softmax", lambda Y: 1 - Y, "sums to 2"),
        ],
        ids=["large", "negative", "negative counts", "multi-label"],
    ),
]

X, LABELS = blobs()
Y = np.eye(3)[LABELS]


def test_fit_refuses_them(output, spoil, message):
    net = Network([5, 3], 0, output=output)
    for model, targets, validation in (net, spoil(Y), None), (net, Y, (X, spoil(Y))), (Ensemble([net]), spoil(Y), None):
        with pytest.raises(ValueError, match=message):
            model.fit(X, targets, epochs=1, validation=validation)
    assert not net.history


@pytest.mark.parametrize(
    "train", [lambda net, Y: net.SGD((X, Y), 1, 10, 1e-3), lambda net, Y: net.update_mini_batch(X[:9], Y[:9], 9, 1e-3)]
)
def test_the_textbook_trains_on_them_with_a_warning(train, output, spoil, message):
    with pytest.warns(UserWarning, match=message) as caught:
        train(Network([5, 3], 0, output=output), spoil(Y))
    assert [warning.filename for warning in caught] == [__file__]
    train(Network([5, 3], 0, output=output), Y)
