"""Grouped epochs and unchecked plain matrices change nothing that a user sees."""

from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fastnet._engine import TrainingRun
from fastnet.sklearn import MLPRegressor
from fastnet.sklearn._run import Run

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(50, 4))
y = X.sum(axis=1)


def estimator(**options):
    return MLPRegressor(hidden_layer_sizes=5, batch_size=16, max_iter=60, random_state=0, **options)


def outcome(options):
    model = estimator(**options)
    try:
        model.fit(X, y)
    except FloatingPointError as error:
        return str(error), model.loss_curve_, model.coefs_[0].tolist()
    return model.n_iter_, model.t_, model.loss_curve_, model.coefs_[0].tolist(), model.network_.rng.random()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tol": 0.02, "n_iter_no_change": 4},
        {"n_iter_no_change": np.inf},
        {"solver": "sgd", "momentum": 0, "alpha": 0},
        {"solver": "sgd", "activation": "identity", "learning_rate_init": 0.5},  # diverges
    ],
    ids=str,
)
def test_grouped_epochs_give_the_bits_of_single_ones(options):
    with patch.object(Run, "sure_epochs", lambda _: 1):
        expected = outcome(options)
    assert outcome(options) == expected


def test_ctrl_c_in_a_group_keeps_the_epochs_that_were_measured():
    model, weights = estimator(), TrainingRun.weights

    def interrupted(trainer):
        if trainer.batches_held() > 3 * 4:
            raise KeyboardInterrupt
        return weights(trainer)

    with patch.object(TrainingRun, "weights", interrupted), pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.loss_curve_ == estimator().fit(X, y).loss_curve_[:3]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csr_matrix])
def test_plain_matrices_are_still_checked(form):
    with pytest.raises(NotFittedError):
        estimator().predict(form(X))
    model = estimator().fit(X, y)
    assert_array_equal(model.predict(form(X[:2])), model.predict(X[:2].tolist()))
    for bad, message in (X[:, :3], "3 features"), (X[:0], "0 sample"), (X * 1j, "Complex"), (X * np.nan, "NaN"):
        with pytest.raises(ValueError, match=message):
            model.predict(form(bad))
    model.feature_names_in_ = np.array([*"abcd"], object)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(form(X))
