"""Which epoch early stopping goes back to."""

import numpy as np
import pytest

from fastnet import EarlyStopping, Network, optim
from tests.support.networks import blobs, classifier

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, LABELS = blobs()
Y = np.eye(3)[LABELS]
RARE_X = np.random.default_rng(3).normal(size=(3000, 5))
RARE_Y = (RARE_X[:, 0] > 2).astype(int)


def fit_with_the_first_epoch_best(callback):
    net, rule = classifier(), EarlyStopping(2, "loss")
    net.fit(X, Y, epochs=9, early_stopping=rule, callbacks=[callback], schedule=lambda *_: 0, shuffle=False)
    return net


def test_early_stopping_keeps_a_callbacks_edit():
    def silence(net, history):
        net.weights[-1][:] = 0
        net.biases[-1][:] = [100, 0, 0]

    net = fit_with_the_first_epoch_best(silence)
    assert np.argmin(net.history.loss) == 0
    assert not net.weights[-1].any()


def test_early_stopping_says_when_it_goes_back_past_the_edits():
    def spoil_later(net, history):
        if len(history) == 2:
            net.biases[-1][:] = [100, 0, 0]

    with pytest.warns(UserWarning, match="from before a callback edited"):
        assert fit_with_the_first_epoch_best(spoil_later).biases[-1][0] != 100


def test_early_stopping_says_when_it_undoes_part_of_a_gradual_edit():
    def prune(net, history):
        net.weights[0][: len(history)] = 0
        net.biases[-1][:] = [100, 0, 0]

    with pytest.warns(UserWarning, match="from before a callback edited"):
        assert fit_with_the_first_epoch_best(prune).weights[0][1].any()


def test_the_loss_decides_while_a_rare_class_keeps_the_accuracy_flat():
    net, data = Network([5, 2], 0, output="softmax"), (RARE_X, RARE_Y)
    net.weights[0][:], net.biases[0][:] = 0, [4, 0]
    history = net.fit(*data, epochs=8, validation=data, early_stopping=EarlyStopping(2, "val_accuracy"))
    assert history.val_accuracy == [np.mean(RARE_Y == 0)] * 8
    assert net.loss(*data) == pytest.approx(history.val_loss[-1])


def test_the_validation_loss_has_the_class_weights():
    net = Network([5, 2], 0, output="softmax")
    history = net.fit(RARE_X, RARE_Y, epochs=1, class_weight="balanced", validation=(RARE_X, RARE_Y))
    by_class = [net.loss(RARE_X[label == RARE_Y], RARE_Y[label == RARE_Y]) for label in (0, 1)]
    assert history.val_loss[0] == pytest.approx(np.mean(by_class))


def test_held_out_rows_keep_their_sample_weights():
    counts = np.arange(len(X)) % 2
    first, second = (
        Network([5, 1], 0, output="identity").fit(X, X[:, 0] + junk, epochs=1, sample_weight=counts, validation=0.3)
        for junk in (0, 9 * (1 - counts))
    )
    assert first.val_loss == second.val_loss


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": optim.Adam(0.3), "batch_size": len(X)},
        {"optimizer": optim.Adam(0.3), "batch_size": 16},
        {"optimizer": optim.SGD(0.02, 0.9), "batch_size": 8, "dropout": 0.3},
        {"optimizer": optim.Adam(0.3), "batch_size": 16, "sample_weight": np.arange(len(X)) % 2},
        {"optimizer": optim.LBFGS(weight_decay=0.1)},
        {"optimizer": optim.LevenbergMarquardt(0.1)},
    ],
)
def test_the_training_loss_is_judged_at_the_weights_that_are_kept(options):
    net, y = Network([5, 6, 1], 2, activation="tanh", output="identity"), 50 * X[:, 0] * X[:, 1]
    counted, losses = options.get("sample_weight", np.ones(len(X))) > 0, []

    def note(net, history):
        losses.append(net.loss(X[counted], y[counted]))

    net.fit(X, y, epochs=60, early_stopping=EarlyStopping(2, "loss"), callbacks=[note], scale=True, **options)
    assert net.loss(X[counted], y[counted]) == pytest.approx(min(losses), rel=1e-12)
    assert len(losses) <= np.argmin(losses) + 3
