"""Scores, and the constant guesses that they stand beside."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from fastnet.table import TableClassifier, TableRegressor
from tests.support.tables import noisy

WEIGHTS = np.random.default_rng(0).uniform(1, 3, 50)


def test_a_regressors_scores_are_scikit_learns(briefly):
    (X, y), (X_new, y_new) = noisy(61, 0), noisy(50, 1)
    model = TableRegressor(random_state=0).fit(X, y)
    scores = model.scores(X_new, y_new, WEIGHTS)
    for name, metric, guess in [
        ("R²", metrics.r2_score, y.mean()),
        ("RMSE", metrics.root_mean_squared_error, y.mean()),
        ("MAE", metrics.mean_absolute_error, np.sort(y)[28:32].mean()),
    ]:
        expected = [metric(y_new, each, sample_weight=WEIGHTS) for each in (model.predict(X_new), np.full(50, guess))]
        assert scores[name] == pytest.approx(expected)
    assert model.oof_scores_["R²"] == pytest.approx((model.oof_score_, 0))
    assert model.latest_ is None


def test_a_classifiers_scores_are_scikit_learns(briefly):
    (X, y), (X_new, y_new) = noisy(60, 0), noisy(50, 1)
    model, truth = TableClassifier(random_state=0).fit(X, y > 0.5), y_new > 0.5
    scores = model.scores(X_new, truth, WEIGHTS)
    for side, chances in enumerate([model.predict_proba(X_new)[:, 1], np.full(50, np.mean(y > 0.5))]):
        expected = {
            "accuracy": metrics.accuracy_score(truth, chances > 0.5, sample_weight=WEIGHTS),
            "AUC": metrics.roc_auc_score(truth, chances, sample_weight=WEIGHTS),
            "log loss": metrics.log_loss(truth, chances, sample_weight=WEIGHTS),
            "recall of False": metrics.recall_score(~truth, chances <= 0.5, sample_weight=WEIGHTS),
            "recall of True": metrics.recall_score(truth, chances > 0.5, sample_weight=WEIGHTS),
        }
        assert {name: score[side] for name, score in scores.items()} == pytest.approx(expected)


def test_a_label_that_is_no_class_is_wrong_and_an_absent_class_has_no_recall(briefly):
    X, _ = noisy(30, 0)
    scores = TableClassifier().fit(X, ["a"] * 20 + ["b"] * 10).scores(X[:2], ["a", "z"])
    assert list(scores) == ["accuracy", "log loss", "recall of a"]
    assert scores["accuracy"].constant == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_the_latest_rows_show_a_change_that_the_folds_hide(kind, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=400), "x": rng.normal(size=400)})
    X.insert(0, "born", pd.Timestamp("1970-01-01") + pd.to_timedelta(rng.integers(9000, size=400), "D"))
    y = (X.x > 0) ^ (np.arange(400) >= 320)
    model = kind(random_state=0, n_jobs=1).fit(X[::-1], y[::-1] if kind is TableClassifier else y[::-1] - 0.5)
    assert model.latest_[:3] == ("day", "2024-11-16", 80)
    assert next(iter(model.latest_.scores.values())).model < 0.3 < model.oof_score_
    model.save(tmp_path / "model")
    for other in kind.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (other.latest_, other.oof_scores_) == (model.latest_, model.oof_scores_)
