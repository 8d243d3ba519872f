"""Grouped epochs and unchecked plain matrices change nothing that a user sees."""

import pickle
import warnings
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from fastnet._engine import TrainingRun
from fastnet.sklearn import MLPClassifier, MLPRegressor
from fastnet.sklearn._run import Run
from tests.support.inside.calls import always_whole_fits, whole_fits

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


@contextmanager
def scikit_learns_checks():
    with (
        patch("fastnet.sklearn._base.plain_data", return_value=None),
        patch("fastnet.sklearn._rows.are_plain_weights", return_value=False),
    ):
        yield


def streamed(model, chunks):
    """Each call's error or warnings, and the fitted attributes after it."""
    found = []
    for arguments in chunks:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                model.partial_fit(*arguments)
            except ValueError as error:
                found.append(str(error))
        found += [str(each.message) for each in caught]
        found.append((model.n_iter_, model.t_, model.best_loss_, [*model.loss_curve_], model.coefs_[0].tobytes()))
    return found, model.network_.rng.random()


@pytest.mark.parametrize("rows", [1, 32])
@pytest.mark.parametrize("options", [{}, {"solver": "sgd"}], ids=str)
@pytest.mark.parametrize("kind", [MLPRegressor, MLPClassifier])
def test_partial_fit_gives_the_results_and_errors_of_the_general_way(kind, options, rows):
    classes = [np.arange(3)] * (kind is MLPClassifier)
    A, b = X[:rows], (np.arange(rows) % 3 if classes else y[:rows])
    chunks = [(A, b), (A.astype(np.float32), b), (sparse.csr_array(A), b), (A, b[:, None]), (A.astype(int), b)]
    chunks += [(A * np.nan, b), (A + np.inf, b), (A, b * np.nan), (A, b[1:]), (A[:, 1:], b), (A, b[:, None][:, :0])]
    chunks += [(sparse.csr_array(A * np.nan), b), (A, b.astype(str)), (A, b + 5), (A, b[:, None, None]), (A, b)]
    chunks += [(A.tolist(), b.tolist()), ([*A.tolist(), [1.0]], b), (A, [None] * rows), (A, b.astype(object))]
    weights = np.linspace(2, 0, rows), np.zeros(rows), -np.ones(rows), np.full(rows, np.inf), np.ones(rows + 1)
    chunks = [(*chunk, None, *classes) for chunk in chunks] + [(A, b, each, *classes) for each in weights]
    model = kind(hidden_layer_sizes=5, random_state=0, **options)
    with always_whole_fits(), scikit_learns_checks():
        expected = streamed(clone(model), chunks)
    assert streamed(model, chunks) == expected
    with whole_fits() as fits, patch("fastnet.sklearn._base.validate_data") as checks:
        model.partial_fit(*chunks[0])
    assert (fits.call_count, checks.call_count) == (0, 0)


@pytest.mark.parametrize("kind", [MLPRegressor, MLPClassifier])
def test_partial_fit_reads_frames_as_scikit_learn_does(kind):
    pd = pytest.importorskip("pandas")
    classes = [["no", "yes"]] * (kind is MLPClassifier)
    A, b = pd.DataFrame(X, columns=[*"abcd"]), pd.Series(np.where(y > 0, "yes", "no") if classes else y)
    frames = [A, A[[*"bacd"]], X, pd.DataFrame(X), A.round().astype(int), A.assign(a=A.a > 0), A.assign(a="text")]
    frames += [A.astype("Float32"), A.astype("Float64").mask(A > 1), A.astype(np.float16), A.a]
    targets = [b.astype("category"), b.convert_dtypes(), b.mask(y > 1), b.to_frame(), b.astype(object), b[1:]]
    chunks = [(*pair, None, *classes) for pair in [(each, b) for each in frames] + [(A, each) for each in targets]]
    model = kind(hidden_layer_sizes=5, random_state=0)
    with always_whole_fits(), scikit_learns_checks():
        expected = streamed(clone(model), chunks)
    assert streamed(model, chunks) == expected
    with patch("fastnet.sklearn._base.validate_data") as checks:
        model.partial_fit(*chunks[0])
    assert not checks.called


@pytest.mark.parametrize(("name", "value"), [("alpha", -1.0), ("max_iter", 60.0), ("solver", "newton")])
def test_a_parameter_that_changes_between_calls_is_checked(name, value):
    model = estimator().partial_fit(X, y).partial_fit(X, y)
    setattr(model, name, value)
    for _ in range(2):
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            model.partial_fit(X, y)


def test_a_replaced_parameter_is_not_pickled():
    model = estimator(scoring=lambda *_: 0.0).partial_fit(X, y).set_params(scoring=None)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
