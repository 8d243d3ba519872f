"""The estimators follow scikit-learn's conventions, and have its MLP's parameters and attributes."""

import inspect
import subprocess
import sys

import pytest
from sklearn import neural_network
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from fastnet.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:the validation score")
both = pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])


@pytest.mark.slow
@parametrize_with_checks([MLPClassifier(), MLPRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks([MLPClassifier(10, solver="lbfgs", max_iter=50)])
def test_estimator_checks_with_lbfgs(estimator, check):
    check(estimator)


@both
def test_column_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind(max_iter=5))


@both
def test_signature_extends_scikit_learns(kind):
    def described(estimator):
        return [(p.name, p.kind, p.default) for p in inspect.signature(estimator).parameters.values()]

    theirs = described(getattr(neural_network, kind.__name__))
    ours = described(kind)
    assert ours[: len(theirs)] == theirs
    assert {name for name, _, _ in ours[len(theirs) :]} - {"class_weight"} == {"dropout", "n_jobs", "scoring"}


@both
@pytest.mark.parametrize("early_stopping", [False, True])
def test_every_fitted_attribute_is_there(kind, early_stopping):
    X, y = load_iris(return_X_y=True, as_frame=True)
    ours, theirs = (
        estimator(max_iter=3, early_stopping=early_stopping).fit(X, y)
        for estimator in (kind, getattr(neural_network, kind.__name__))
    )
    fitted = {name: value for name, value in vars(theirs).items() if name.endswith("_")}
    assert {"coefs_", "loss_curve_", "feature_names_in_"} < set(fitted)
    for name, value in fitted.items():
        assert (getattr(ours, name) is None) == (value is None), name
        if isinstance(value, int | str):
            assert getattr(ours, name) == value, name


@pytest.mark.slow
def test_missing_scikit_learn_is_named():
    script = "import sys; sys.modules['sklearn'] = None; import fastnet.sklearn"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert "pip install scikit-learn" in result.stderr
