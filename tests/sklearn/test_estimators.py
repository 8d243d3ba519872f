"""Inputs, training in stages, the extra parameters, and bad input."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from fastnet import Network
from fastnet.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:the validation score")
both = pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
solvers = pytest.mark.parametrize("solver", ["adam", "sgd"])

RAW_X, y = load_iris(return_X_y=True)
X = scale(RAW_X)


def small(kind=MLPClassifier, **settings):
    return kind(**{"hidden_layer_sizes": (8,), "max_iter": 10, "batch_size": 25, "random_state": 0} | settings)


def parameters(model):
    return np.concatenate([array.ravel() for array in model.coefs_ + model.intercepts_])


# Inputs


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "b", "c"])[y],
        np.array(["a", "b", "c"], object)[y],
        pd.Series(np.array(["a", "b", "c"])[y], dtype="category"),
        pd.Series(y, dtype="Int64"),
        y * 7.0 - 7,
        y == 0,
        np.zeros(150, int),
    ],
    ids=["str", "object", "category", "nullable", "float", "bool", "one class"],
)
def test_any_label_type(labels):
    model = small(learning_rate_init=0.03).fit(X, labels)
    assert model.classes_.tolist() == sorted(set(labels))
    assert np.mean(model.predict(X) == np.asarray(labels)) > 0.9


@both
@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_other_containers_give_the_same_model(kind, form):
    thinned = np.maximum(X, 0)
    expected = small(kind, early_stopping=True).fit(thinned, y)
    model = small(kind, early_stopping=True).fit(form(thinned), y)
    assert_allclose(parameters(model), parameters(expected), rtol=0, atol=1e-12)
    assert_allclose(model.predict(form(thinned)), expected.predict(thinned), rtol=0, atol=1e-12)


def test_sparse_multi_label_targets():
    Y = np.column_stack([y == 0, y < 2]).astype(int)
    assert_array_equal(parameters(small().fit(X, sparse.csr_array(Y))), parameters(small().fit(X, Y)))


@pytest.mark.parametrize(("given", "kept"), [("float32", "float32"), ("float64", "float64"), ("int32", "float64")])
def test_float32_stays_float32(given, kept):
    data = X.astype(given)
    classifier, regressor = small().fit(data, y == 0), small(MLPRegressor).fit(data, y)
    arrays = parameters(classifier), parameters(regressor), classifier.predict_proba(data), regressor.predict(data)
    assert {array.dtype.name for array in arrays} == {kept}


def test_pipeline_with_a_validation_set():
    pipeline = clone(make_pipeline(StandardScaler(), small(learning_rate_init=0.03), transform_input=None))
    pipeline.fit(RAW_X, y, mlpclassifier__X_val=X, mlpclassifier__y_val=y)
    assert pipeline.score(RAW_X, y) == pipeline[-1].validation_scores_[-1] > 0.9


# Training in stages


@both
@solvers
def test_a_reloaded_model_keeps_learning(kind, solver):
    model = small(kind, solver=solver).fit(X, y)
    reloaded, before = pickle.loads(pickle.dumps(model)), model.network_.loss(X, y)
    for _ in range(5):
        model.partial_fit(X, y)
        reloaded.partial_fit(X, y)
    assert reloaded.network_.loss(X, y) < before
    assert_array_equal(parameters(reloaded), parameters(model))


@both
@solvers
def test_two_warm_starts_of_three_epochs_run_exactly_six(kind, solver):
    settings = {"solver": solver, "learning_rate": "invscaling", "dropout": 0.1}
    model = small(kind, max_iter=3, warm_start=True, **settings).fit(X, y).fit(X, y)
    assert (len(model.loss_curve_), model.t_, model.n_iter_) == (6, 6 * len(X), 3)
    assert_array_equal(parameters(model), parameters(small(kind, max_iter=6, **settings).fit(X, y)))


def test_a_warm_start_on_harder_data_is_not_stopped_by_the_old_best_loss():
    model = small(MLPRegressor, warm_start=True, max_iter=500, tol=0.01).fit(X, y)
    assert model.n_iter_ < 500
    assert model.set_params(max_iter=30).fit(X, y + 100).n_iter_ == 30


def test_a_warm_start_holds_out_the_same_rows():
    model = small(MLPRegressor, random_state=None, early_stopping=True, warm_start=True, learning_rate_init=1e-300)
    assert len(set(model.fit(X, y).fit(X, y).validation_loss_curve_)) == 1


def test_early_stopping_cannot_be_turned_on_for_rows_that_were_trained_on():
    model = small(MLPRegressor, warm_start=True).fit(X, y).set_params(early_stopping=True)
    with pytest.raises(ValueError, match=r"earlier fit trained on.*early_stopping=True from the first"):
        model.fit(X, y)
    assert model.fit(X + 0.5, y).validation_scores_


def test_fit_without_warm_start_begins_again():
    assert_array_equal(parameters(small().fit(X[:, :2], y == 0).fit(X, y)), parameters(small().fit(X, y)))


def test_edits_to_the_weights_are_seen():
    model = small(MLPRegressor, learning_rate_init=1e-9).fit(X, y)
    model.coefs_[1][:] = 0
    model.intercepts_ = [model.intercepts_[0], np.array([7.0])]
    assert_array_equal(model.predict(X), 7)
    assert_allclose(model.partial_fit(X, y).predict(X), 7, rtol=1e-6)
    model.coefs_ = [np.zeros((4, 8)), np.ones((8, 1))]
    assert_allclose(model.predict(X), 7 + np.maximum(model.intercepts_[0], 0).sum(), rtol=1e-6)


def test_the_network_stands_alone(tmp_path):
    model = small().fit(X, y)
    model.network_.save(tmp_path / "net.npz")
    assert_array_equal(Network.load(tmp_path / "net.npz").predict(X), model.predict_proba(X))


def test_only_an_unfinished_fit_warns():
    with pytest.warns(ConvergenceWarning, match=r"Maximum iterations \(10\)"):
        small().fit(X, y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert small(tol=10, n_iter_no_change=2).fit(X, y).n_iter_ == 4
        assert small().partial_fit(X, y, classes=[0, 1, 2]).n_iter_ == 1


def test_verbose_prints_each_epoch(capsys):
    small().fit(X, y)
    assert capsys.readouterr() == ("", "")
    model = small(verbose=True, max_iter=2).fit(X, y)
    assert capsys.readouterr().out.splitlines()[1] == f"Iteration 2, loss = {model.loss_:.8f}"


# Beyond scikit-learn


def test_dropout_acts_in_training_only():
    plain, dropped = (small(learning_rate_init=0.02, dropout=rate).fit(X, y) for rate in (0, 0.5))
    assert dropped.loss_ > 1.5 * plain.loss_
    assert_array_equal(dropped.predict_proba(X), dropped.predict_proba(X))


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 5, "c": 0.5}])
def test_in_one_batch_class_weight_is_a_sample_weight(class_weight):
    rows, labels = X[40:], np.array(["a", "b", "c"])[y[40:]]
    expected = small(batch_size=len(rows)).fit(rows, labels, compute_sample_weight(class_weight, labels))
    model = small(batch_size=len(rows), class_weight=class_weight).fit(rows, labels)
    assert_allclose(parameters(model), parameters(expected), atol=1e-12)


def test_class_weight_counts_in_batches_of_one_row():
    model = MLPClassifier((), batch_size=1, class_weight={0: 1, 1: 9}, random_state=0, max_iter=100, tol=0)
    model.set_params(n_iter_no_change=100).fit(np.zeros((100, 1)), np.arange(100) % 2)
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.9, abs=0.02)


def test_class_weight_counts_in_partial_fits_of_one_row():
    model = MLPClassifier((), class_weight={0: 1, 1: 9}, solver="sgd", learning_rate_init=0.01, random_state=0)
    for label in [0, 1] * 200:
        model.partial_fit([[0.0]], [label], classes=[0, 1])
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.9, abs=0.02)


def test_each_layer_has_its_own_activation():
    model = small(MLPRegressor, hidden_layer_sizes=(6, 5), activation=["tanh", "logistic"]).fit(X, y)
    (w1, w2, w3), (b1, b2, b3) = model.coefs_, model.intercepts_
    assert_allclose(model.predict(X), (1 / (1 + np.exp(-(np.tanh(X @ w1 + b1) @ w2 + b2))) @ w3 + b3).ravel())


@pytest.mark.parametrize(("kind", "targets"), [(MLPClassifier, y), (MLPClassifier, y == 1), (MLPRegressor, y)])
def test_own_validation_set_is_scored_and_not_trained_on(kind, targets):
    X_val, y_val, weights = X[1::2], targets[1::2], np.linspace(0, 2, 75)
    model = small(kind).fit(X[::2], targets[::2], X_val=X_val, y_val=y_val, sample_weight_val=weights)
    assert_array_equal(parameters(model), parameters(small(kind).fit(X[::2], targets[::2])))
    if kind is MLPClassifier:
        loss = log_loss(y_val, model.predict_proba(X_val), sample_weight=weights)
    else:
        loss = mean_squared_error(y_val, model.predict(X_val), sample_weight=weights) / 2
    assert len(model.validation_loss_curve_) == 10
    assert model.validation_loss_curve_[-1] == pytest.approx(loss)
    assert model.validation_scores_[-1] == pytest.approx(model.score(X_val, y_val, weights))


def test_early_stopping_watches_ones_own_set():
    model = small(MLPRegressor, early_stopping=True, max_iter=200).fit(X, y, X_val=X, y_val=-y)
    assert model.t_ == model.n_iter_ * len(X) < 200 * len(X)
    assert model.score(X, -y) == pytest.approx(max(model.validation_scores_))
    assert model.validation_scores_[-1] < model.best_validation_score_


# Failures


@both
@pytest.mark.parametrize("fraction", [0, 0.005])
def test_a_validation_split_too_small_is_refused_at_once(kind, fraction):
    model = small(kind, early_stopping=True, validation_fraction=fraction)
    with pytest.raises(ValueError, match=f"too small: validation_fraction={fraction} of 150"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("batch_size", [10, "auto"])
def test_divergence_is_called_divergence(dtype, batch_size):
    model = small(MLPRegressor, solver="sgd", activation="identity", learning_rate_init=10, max_iter=200)
    with pytest.raises(FloatingPointError, match=r"diverged in iteration \d+.*learning_rate_init") as failure:
        model.set_params(batch_size=batch_size).fit(RAW_X.astype(dtype), y)
    assert "NaN" not in str(failure.value)
    assert isinstance(pickle.loads(pickle.dumps(failure.value)), ValueError)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_early_stopping_keeps_the_best_epoch_before_divergence(dtype):
    model = small(MLPRegressor, solver="sgd", activation="identity", learning_rate_init=1, batch_size="auto")
    rows = RAW_X.astype(dtype)
    with pytest.warns(ConvergenceWarning, match=r"diverged in iteration \d+.*best epoch is kept"):
        model.set_params(early_stopping=True).fit(rows, y, X_val=rows, y_val=y)
    assert np.isnan(model.validation_scores_).tolist() == [False] * (model.n_iter_ - 1) + [True]
    assert model.score(rows, y) == pytest.approx(model.best_validation_score_, rel=1e-5)


@pytest.mark.parametrize("settings", [{"early_stopping": True}, {"solver": "lbfgs"}], ids=str)
def test_divergence_with_nothing_to_keep_is_an_error(settings):
    model = small(MLPRegressor, **settings)
    with pytest.raises(FloatingPointError, match="diverged"):
        model.fit(X * 1e200, y)
    assert not hasattr(model, "coefs_")


def test_a_stochastic_warm_start_may_lack_a_class():
    assert small(warm_start=True).fit(X, y).fit(X[:100], y[:100]).t_ == 2500


def test_an_interrupted_fit_keeps_its_epochs(monkeypatch):
    def interrupt_in_third(line):
        if line.startswith("Iteration 3"):
            raise KeyboardInterrupt

    model = small(verbose=True)
    with monkeypatch.context() as patch:
        patch.setattr("builtins.print", interrupt_in_third)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    assert_array_equal(parameters(model), parameters(small(max_iter=3).fit(X, y)))


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize(
    ("kind", "settings", "arguments", "message"),
    [
        (MLPClassifier, {"solver": "lbfgs", "dropout": 0.1}, {}, "dropout must be 0"),
        (MLPClassifier, {"solver": "lbfgs"}, {"X_val": X, "y_val": y}, "scores no validation set"),
        (MLPRegressor, {"loss": "poisson"}, {"y": -y}, "at least 0 for loss='poisson'|loss cannot change"),
        (MLPClassifier, {"scoring": "auc"}, {}, "'scoring' parameter"),
        (MLPClassifier, {"hidden_layer_sizes": (8, 0)}, {}, "hidden_layer_sizes must be > 0 and whole"),
        (MLPClassifier, {"hidden_layer_sizes": (2.5,)}, {}, "hidden_layer_sizes must be > 0 and whole"),
        (MLPClassifier, {"activation": ["relu", "tanh"]}, {}, "each of the 1 hidden layers"),
        (MLPClassifier, {"activation": ["swish"]}, {}, "activation must name one of"),
        (MLPClassifier, {"dropout": 1}, {}, "'dropout' parameter"),
        (MLPClassifier, {"n_jobs": 0}, {}, "'n_jobs' parameter"),
        (MLPClassifier, {"class_weight": {0: -1}}, {}, "class_weight must hold finite weights"),
        (MLPClassifier, {"class_weight": {0: 0, 1: 0, 2: 0}}, {}, "some weight above zero"),
        (MLPClassifier, {"class_weight": "balanced"}, {"y": np.eye(3)[y]}, "class_weight needs one class"),
        (MLPClassifier, {"early_stopping": True, "validation_fraction": 0.999}, {}, "too large"),
        (MLPClassifier, {}, {"sample_weight": -np.ones(150)}, "Negative values.*sample_weight"),
        (MLPClassifier, {}, {"X_val": X}, "needs both X_val and y_val"),
        (MLPClassifier, {}, {"X_val": X[:, :2], "y_val": y}, "X_val.*2 features"),
        (MLPClassifier, {}, {"X_val": X[:1], "y_val": y[:1]}, "too small"),
        (MLPClassifier, {}, {"X_val": X, "y_val": y + 1}, r"`y_val` has classes not in .*: \[3\] are not"),
        (MLPRegressor, {}, {"X_val": X, "y_val": X}, "y_val must have this model's 1 outputs"),
        (MLPRegressor, {}, {"y": y.astype(str)}, "y must hold real numbers"),
    ],
)
def test_bad_input_is_named_and_the_fitted_model_survives(kind, settings, arguments, message, warm_start):
    model = small(kind).fit(X, y)
    predictions, losses, best_loss = model.predict(X), list(model.loss_curve_), model.best_loss_
    with pytest.raises(ValueError, match=message):
        model.set_params(warm_start=warm_start, **settings).fit(**{"X": X, "y": y} | arguments)
    assert_array_equal(model.set_params(n_jobs=None).predict(X), predictions)
    assert (model.loss_curve_, model.best_loss_) == (losses, best_loss)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"hidden_layer_sizes": (9,)}, {}, "cannot change"),
        ({"activation": "tanh"}, {}, "cannot change"),
        ({"early_stopping": True}, {}, "does not support early_stopping"),
        ({"class_weight": "balanced"}, {}, "needs all the data at once"),
        ({}, {"classes": [0, 1]}, r"not the same as on last call.*\[0, 1, 2\]"),
        ({}, {"y": y + 0.5}, "has classes not in"),
        ({}, {"y": np.eye(3)[y]}, r"y must have shape \(150,\)"),
    ],
)
def test_partial_fit_refuses_what_does_not_fit_the_model(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        small().fit(X, y).set_params(**settings).partial_fit(**{"X": X, "y": y} | arguments)


def test_the_first_partial_fit_needs_the_classes():
    with pytest.raises(ValueError, match="classes must be passed"):
        small().partial_fit(X, y)
