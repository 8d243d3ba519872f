"""Early stopping where the default score cannot see the model learn."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

from fastnet.functions import Quantile
from fastnet.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "error:the validation")

X = np.random.default_rng(0).normal(size=(9000, 6))
TRAIN, TEST = slice(3000), slice(3000, None)
RARE = X[:, 0] > 2


def fitted(y, kind=MLPClassifier, **settings):
    return kind(hidden_layer_sizes=16, early_stopping=True, **{"random_state": 0} | settings).fit(X[TRAIN], y[TRAIN])


@pytest.mark.parametrize(
    "y",
    [RARE, ~RARE, np.where(RARE, 2, X[:, 1] > 0), np.where(RARE, 6, X.argmax(axis=1)), X[:, :3] > [2, 0, 1.8]],
    ids=["second", "first", "three classes", "seven classes", "multi-label"],
)
def test_a_rare_class_is_learned(y):
    assert recall_score(y[TEST], fitted(y).predict(X[TEST]), average=None).min() > 0.6


def test_many_labels_are_learned_though_few_rows_have_all_right():
    y = np.einsum("ri,io->ro", X, np.random.default_rng(1).normal(size=(6, 60))) > 0
    assert np.mean(fitted(y).predict(X[TEST]) == y[TEST]) > 0.95


def test_a_rare_class_of_noise_still_stops():
    assert fitted(np.arange(len(X)) % 30 == 0, learning_rate_init=0.01).n_iter_ < 150


def test_a_class_that_chance_would_leave_out_is_validated_on():
    y, seen = np.where(np.arange(len(X)) < 10, 2, X[:, 0] > 0), set()
    for seed in range(10):
        fitted(y, random_state=seed, max_iter=1, scoring=lambda model, X, y: seen.add(len(set(y))) or 0.0)
    assert seen == {3}


def test_the_loss_decides_while_a_scorer_has_not_moved():
    flat, by_loss = (fitted(X[:, 0], MLPRegressor, scoring=scoring) for scoring in (lambda *_: 0.25, "loss"))
    assert np.array_equal(flat.predict(X), by_loss.predict(X))


def test_a_quantile_is_not_stopped_as_it_passes_the_mean():
    y = np.random.default_rng(1).normal(3, 1, len(X))
    model = fitted(y, MLPRegressor, loss=Quantile([0.9]))
    assert np.mean(y[TEST] < model.predict(X[TEST])) == pytest.approx(0.9, abs=0.03)
