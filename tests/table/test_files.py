"""Saved files, pickles and ONNX."""

import json
import pickle
import re

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnet.onnx import export
from fastnet.table import TableClassifier, TableRegressor
from tests.support.child import run_script
from tests.support.tables import houses, zigzag


@pytest.fixture
def X():
    """With values that training never had."""
    X = houses(40, seed=1)[0].astype({"floor": float})
    X.loc[0, ["town", "area", "sold", "floor"]] = "Paris", 1e200, pd.NaT, np.nan
    return X


def test_a_regressor_comes_back(regressor, X, tmp_path):
    regressor.save(tmp_path / "model")
    for other in TableRegressor.load(tmp_path / "model"), pickle.loads(pickle.dumps(regressor)):
        assert_array_equal(other.predict_interval(X), regressor.predict_interval(X))
        for name in "oof_score_", "column_kinds_", "target_name_", "n_features_in_", "random_state":
            assert getattr(other, name) == getattr(regressor, name)
    with pytest.raises(ValueError, match=r"TableRegressor\.load"):
        TableClassifier.load(tmp_path / "model")


@pytest.mark.parametrize("classes", [["=a", "b", "ç"], [-5, 2**60], [False, True], [1.0, 2.0]])
def test_labels_keep_their_type(briefly, classes, tmp_path):
    X = np.arange(12.0)[:, None]
    estimator = TableClassifier().fit(X, pd.Series(np.resize(classes, 12)))
    estimator.save(tmp_path / "model")
    loaded = TableClassifier.load(tmp_path / "model")
    assert repr(loaded.classes_.tolist()) == repr(classes)
    assert not hasattr(loaded, "feature_names_in_")
    assert_array_equal(loaded.predict_proba(X), estimator.predict_proba(X))
    assert repr(run(loaded, {"x0": X[:, 0]}, tmp_path)["label"].tolist()) == repr(estimator.predict(X).tolist())


@pytest.mark.parametrize(
    "damage",
    [
        lambda header: header["encodings"][0].pop(),
        lambda header: header["encodings"][0][0]["parts"][0]["edges"].reverse(),
        lambda header: header["encodings"][0][0]["parts"][0]["levels"].append(1.0),
        lambda header: header["schema"].pop(0),
        lambda header: header["encodings"][0][1].update(width=10**10),
        lambda header: header.update(classes_dtype="S2000000000"),
        lambda header: header["classes"].append("third"),
    ],
)
def test_a_damaged_file_is_refused(classifier, damage, tmp_path):
    classifier.save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        arrays = dict(file)
    damage(header := json.loads(str(arrays["fastnet"])))
    np.savez(path, **arrays | {"fastnet": json.dumps(header)})
    with pytest.raises(ValueError, match="is damaged"):
        TableClassifier.load(path)


def test_a_header_does_not_set_the_size_of_the_labels(classifier, tmp_path):
    classifier.save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(str(arrays["fastnet"])) | {"classes_dtype": "<U50000000"}
    np.savez(path, **arrays | {"fastnet": json.dumps(header)})
    assert TableClassifier.load(path).classes_.dtype == "<U5"


def test_a_pickle_names_no_inner_class(regressor):
    assert re.findall(rb"fastnet\.[a-z_.]+", pickle.dumps(regressor)) == [b"fastnet.table._regressor"]


def run(estimator, inputs, folder):
    export(estimator, path := str(folder / "model.onnx"))
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    assert [each.name for each in session.get_inputs()] == list(inputs)
    return dict(zip([each.name for each in session.get_outputs()], session.run(None, inputs), strict=True))


def test_onnx_runs_from_raw_columns(regressor, classifier, X, tmp_path):
    inputs = {
        "area": X.area.to_numpy(),
        "town": X.town.fillna("").to_numpy(object),
        "floor": np.array(["" if np.isnan(floor) else str(floor) for floor in X.floor], object),
        "garden": X.garden.to_numpy(float),
        "sold": (X.sold - pd.Timestamp(0)).dt.total_seconds().to_numpy(),
    }
    answers, expected = run(regressor, inputs, tmp_path)["prediction"], regressor.predict(X)
    assert_allclose(answers[1:], expected[1:], atol=1e-3, rtol=0)
    assert answers[0] == pytest.approx(expected[0], rel=1e-6)  # a line takes its vast area to a vast price, in float32
    outputs = run(classifier, inputs, tmp_path)
    assert_allclose(outputs["probabilities"], classifier.predict_proba(X), atol=1e-5)
    assert_array_equal(outputs["label"], classifier.predict(X))


def test_a_zigzag_survives_saving_and_onnx(briefly, tmp_path):
    X, y = zigzag()
    TableRegressor(random_state=0).fit(X, y).save(tmp_path / "model")
    estimator = TableRegressor.load(tmp_path / "model")
    x = np.append(np.arange(-1, 41, 0.5), np.nan)  # the halves lie exactly on the steps
    predictions = estimator.predict(pd.DataFrame({"x": x}))
    assert np.ptp(predictions[2:6]) > 0.1
    assert_allclose(run(estimator, {"x": x}, tmp_path)["prediction"], predictions, atol=1e-5)


def test_columns_may_have_the_graphs_own_names(briefly, tmp_path):
    names = ["label", "axes", "number", "number_1", "unsqueeze_0"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 5)), columns=names)
    estimator = TableClassifier(random_state=0).fit(X, [0, 1] * 6)
    outputs = run(estimator, {name: X[name].to_numpy() for name in names}, tmp_path)
    assert_array_equal(outputs["label_1"], estimator.predict(X))


@pytest.mark.slow
def test_exporting_a_network_imports_no_scikit_learn(tmp_path):
    script = f"""
import sys, fastnet.onnx
fastnet.onnx.export(fastnet.Network([2, 2]), {str(tmp_path / "model.onnx")!r})
print("sklearn" in sys.modules)
"""
    assert run_script(script).split() == ["False"]


@pytest.mark.parametrize(("trained", "given"), [(None, "NA"), ("None", np.nan), (None, np.nan)])
def test_a_missing_category_matches_however_it_was_read(briefly, trained, given, tmp_path):
    X = pd.DataFrame({"alley": ["paved", "gravel", trained] * 4})
    estimator = TableRegressor(random_state=0).fit(X, [1, 2, 9] * 4)
    cells = np.array(["paved", "gravel", given], object)
    assert_allclose(estimator.predict(pd.DataFrame({"alley": cells})), estimator.predict(X[:3]))
    assert_allclose(run(estimator, {"alley": cells}, tmp_path)["prediction"], estimator.predict(X[:3]), rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1e-40, 1e-60, 1e-200, 1e200])
def test_onnx_keeps_values_of_any_size(briefly, unit, tmp_path):
    X = pd.DataFrame({"x": np.linspace(5, 9, 30), "two": 1 + np.arange(30) % 2}) * unit
    estimator = TableRegressor(random_state=0).fit(X, X.x + X.two)
    answers = run(estimator, {name: X[name].to_numpy() for name in X}, tmp_path)["prediction"]
    assert_allclose(answers, estimator.predict(X), rtol=1e-5)


def test_onnx_takes_other_spellings_and_words_among_numbers(briefly, tmp_path):
    X = pd.DataFrame({"town": ["New Ayr", "007", "Bath"] * 6, "area": [*range(9), None, *["big", "small"] * 4]})
    estimator = TableRegressor(random_state=0).fit(X, np.arange(18) % 5)
    inputs = {
        "town": np.array(["NEW AYR", "7.0", " bath"] * 6, object),
        "area": pd.to_numeric(X.area, errors="coerce").to_numpy(),
        "area_word": np.array([""] * 10 + ["BIG", "small"] * 4, object),
    }
    assert_allclose(run(estimator, inputs, tmp_path)["prediction"], estimator.predict(X), rtol=1e-5)
