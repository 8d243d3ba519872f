"""Files and pickles that commits a4abad3 and 1a8bbbe (in `format_3`) saved, and the answers that they gave."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastnet.cli import main
from fastnet.table import TableClassifier, TableRegressor

FOLDER = Path(__file__).with_name("released")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
FORMAT_3 = json.loads((FOLDER / "format_3" / "answers.json").read_text())


@pytest.fixture(params=["file", "pickle", "saved again"])
def opened(request, tmp_path):
    def open_model(kind, name):
        if request.param == "file":
            return kind.load(FOLDER / f"{name}.npz")
        if np.__version__.startswith("1.") and not name.startswith("format_3"):
            pytest.skip("these pickles hold NumPy 2's arrays")
        model = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
        if request.param == "pickle":
            return model
        model.save(tmp_path / "again.npz")
        return kind.load(tmp_path / "again.npz")

    return open_model


def test_a_regressor_keeps_its_answers(opened):
    model, X = opened(TableRegressor, "regressor"), pd.read_csv(FOLDER / "new.csv")
    assert_allclose(model.predict(X), ANSWERS["regressor"], rtol=1e-5)
    assert_allclose(model.predict_interval(X), ANSWERS["intervals"], rtol=1e-5)
    assert model.score(X, ANSWERS["regressor"]) == pytest.approx(1)
    assert (model.target_name_, model.column_kinds_["country"]) == ("price", "constant")


def test_a_classifier_keeps_its_answers(opened):
    model = opened(TableClassifier, "classifier")
    assert_allclose(model.predict_proba(pd.read_csv(FOLDER / "new.csv")), ANSWERS["classifier"], atol=1e-5)
    assert list(model.classes_) == ["cheap", "dear"]


@pytest.mark.parametrize("name", ["new.csv", "german.csv"])
def test_the_commands_keep_their_answers(name, tmp_path):
    main(
        ["predict", str(FOLDER / "regressor.npz"), "--data", str(FOLDER / name), "--output", str(tmp_path / "out.csv")]
    )
    assert_allclose(pd.read_csv(tmp_path / "out.csv").price, ANSWERS[name], rtol=1e-5)


def test_a_regressor_of_format_3_keeps_its_answers_intervals_and_shares(opened):
    model, X = opened(TableRegressor, "format_3/regressor"), pd.read_csv(FOLDER / "format_3" / "new.csv")
    assert_allclose(model.predict(X), FORMAT_3["regressor"], rtol=1e-5)
    assert_allclose(model.predict_interval(X), FORMAT_3["intervals"], rtol=1e-4)
    assert_allclose(model.explain(X[:3]), FORMAT_3["shares"], atol=1e-3)
    assert_allclose(model.feature_importances_, FORMAT_3["importances"], atol=1e-5)


def test_a_classifier_of_format_3_keeps_its_answers_and_shares(opened):
    model, X = opened(TableClassifier, "format_3/classifier"), pd.read_csv(FOLDER / "format_3" / "new.csv")
    assert_allclose(model.predict_proba(X), FORMAT_3["classifier"], atol=1e-5)
    assert_allclose(model.explain(X[:1]), FORMAT_3["class_shares"], atol=1e-5)
    assert list(model.classes_) == ["cheap", "dear", "fair"]
