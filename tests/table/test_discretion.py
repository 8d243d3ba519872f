"""A model's files hold no single row's cell, and answer as the model does."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastnet import c, onnx
from fastnet.table import TableClassifier, TableRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame({"pay": RNG.uniform(2e4, 9e4, 60), "share": RNG.uniform(1, 99, 60)})
X["born"] = pd.to_datetime(RNG.integers(10**8, 10**9, 60), unit="s")
X["doctor"] = [f"rare{row // 3}" if row < 40 else f"usual{row // 4}" for row in range(60)]
Y = X.pay.to_numpy() * RNG.uniform(1, 2, 60)


def saved_numbers(path):
    with np.load(path) as saved:
        header = re.findall(r"\d+\.\d+(?:e[-+]\d+)?", json.dumps(json.loads(str(saved["fastnet"]))))
        return np.concatenate([np.array(header, float), *(a.ravel() for a in saved.values() if a.dtype.kind == "f")])


def test_a_name_needs_four_rows_to_be_in_any_file(briefly, tmp_path):
    model = TableRegressor(random_state=0).fit(X, Y)
    model.save(tmp_path / "m.npz")
    c.export(model, tmp_path / "m.c")
    onnx.export(model, tmp_path / "m.onnx")
    for content in pickle.dumps(model), *((tmp_path / f"m.{end}").read_bytes() for end in ("npz", "c", "onnx")):
        text = content.replace(b"\0", b"")  # NumPy's text has four bytes for a letter
        assert b"usual12" in text
        assert not re.search(rb"rare\d", text)


@pytest.mark.parametrize("weights", [None, np.where(np.arange(60) % 20, 1, 100)], ids=["equal", "heavy"])
def test_the_background_has_at_most_a_number_for_four_rows(briefly, tmp_path, weights):
    TableRegressor(random_state=0).fit(X[["pay"]], Y, weights).save(tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as saved:
        kept = np.unique(saved["background_numbers"])
    assert len(kept) > 5
    assert np.isin(kept.round(6), np.sort(X.pay).reshape(-1, 4).mean(axis=1).round(6)).all()


def test_no_cell_and_no_target_is_saved(briefly, tmp_path):
    written = X.assign(share=[f"{share}%" for share in X.share])
    TableRegressor(loss="tweedie", random_state=0).fit(written, Y).save(tmp_path / "m.npz")
    seconds = (X.born - pd.Timestamp(0)).dt.total_seconds()
    for cells in X.pay, X.share, seconds, Y, 10 * Y:
        assert not np.isclose(saved_numbers(tmp_path / "m.npz")[:, None], np.array(cells), rtol=1e-12, atol=0).any()


def test_no_network_keeps_the_hashes_of_its_rows(regressor, tmp_path):
    regressor.save(tmp_path / "m.npz")
    with np.load(tmp_path / "m.npz") as saved:
        headers = [json.loads(str(saved[name])) for name in saved if name.endswith("_fastnet")]
    assert len(headers) == len(regressor.ensemble_.networks) + 1  # the last is for the intervals
    assert not any(header["trained_rows"] for header in headers)


def test_changing_the_ensemble_changes_neither_the_model_nor_its_file(regressor, tmp_path):
    regressor.save(tmp_path / "before.npz")
    for network in regressor.ensemble_.networks:
        network.biases[-1] += 1
    regressor.save(tmp_path / "after.npz")
    assert_array_equal(saved_numbers(tmp_path / "after.npz"), saved_numbers(tmp_path / "before.npz"))


@pytest.mark.parametrize(("export", "name"), [(c.export, "m.c"), (onnx.export, "m.onnx")])
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_a_subclass_is_exported_unless_it_answers_in_its_own_way(classifier, tmp_path, export, name, method):
    classifier.save(tmp_path / "m.npz")
    own = type("Own", (TableClassifier,), {method: lambda self, X: None}).load(tmp_path / "m.npz")
    with pytest.raises(TypeError, match=f"Own overrides {method},"):
        export(own, tmp_path / name)
    assert not (tmp_path / name).exists()
    export(type("Plain", (TableClassifier,), {}).load(tmp_path / "m.npz"), tmp_path / name)
    assert (tmp_path / name).exists()
