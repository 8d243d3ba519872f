"""What early stopping watches, and figures that probabilities would round away."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import get_scorer

from fastnet.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(200, 3))
LABELS = np.where(X[:, 0] + X[:, 1] ** 2 > 1, "yes", "no")


@pytest.mark.parametrize("weights", [None, np.linspace(0, 2, 200)], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("kind", "y", "scoring", "reference"),
    [
        (MLPClassifier, LABELS, "roc_auc", "roc_auc"),
        (MLPClassifier, LABELS, "loss", "neg_log_loss"),
        (MLPClassifier, X.argmax(axis=1) * 5, get_scorer("f1_macro"), "f1_macro"),
        (MLPRegressor, X[:, 0], "neg_mean_absolute_error", "neg_mean_absolute_error"),
    ],
    ids=["auc", "loss", "callable", "regression"],
)
def test_the_best_epoch_by_the_scorer_is_kept(kind, y, scoring, reference, weights):
    table = pd.DataFrame(X, columns=[*"abc"])
    model = kind(hidden_layer_sizes=8, early_stopping=True, scoring=scoring, learning_rate_init=0.3, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.set_params(tol=0.01, n_iter_no_change=3)
        model.fit(table[:30], y[:30], X_val=table, y_val=y, sample_weight_val=weights)
    expected = get_scorer(reference)(model, table, y, sample_weight=weights)
    assert max(model.validation_scores_) == model.best_validation_score_ == pytest.approx(expected)


def test_a_scorer_that_gives_nan_is_named():
    with pytest.raises(ValueError, match=r"scoring=.*gave NaN on the 20 validation rows"):
        MLPClassifier(early_stopping=True, scoring=lambda model, X, y: np.nan).fit(X, LABELS)


def confident(biases):
    model = MLPClassifier((), warm_start=True, max_iter=1, learning_rate_init=1e-300)
    model.coefs_, model.intercepts_ = [np.zeros((3, len(biases)))], [np.array(biases, float)]
    return model


def test_small_probabilities_are_not_rounded_away():
    assert_allclose(confident([50]).predict_proba(X[:1]), [[np.exp(-50), 1]], rtol=1e-12)
    assert_allclose(confident([2000]).predict_log_proba(X[:1]), [[-2000, 0]])
    assert_allclose(confident([0, 1000, 2000]).predict_log_proba(X[:1]), [[-2000, -1000, 0]])
    assert not hasattr(MLPClassifier(), "decision_function")  # a saved CalibratedClassifierCV would switch to it


@pytest.mark.parametrize("biases", [[2000], [0, 1000, 2000]])
def test_the_validation_loss_is_not_clipped(biases):
    y = np.arange(200) % max(2, len(biases))
    assert confident(biases).fit(X, y, X_val=X, y_val=y * 0).validation_loss_curve_ == pytest.approx([2000])
