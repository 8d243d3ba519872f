"""The options that give a table's columns a role, and the report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastnet import Network
from fastnet.table import TableClassifier, TableRegressor

ROWS = 120
_rng = np.random.default_rng(0)
X = pd.DataFrame({"age": _rng.uniform(20, 80, ROWS).round(1), "town": _rng.choice(["Ayr", "Cork"], ROWS)})
VISITS = X.assign(
    patient=[f"{i // 3:03}" for i in range(ROWS)],
    years=_rng.integers(1, 4, ROWS),
    cost=(10 * X["age"] + _rng.normal(0, 20, ROWS)).round(2),
)
TRAIN = "train --data visits.csv --target cost --seed 0 --save model.npz"
PREDICT = "predict model.npz --data visits.csv --output out.csv"


@pytest.fixture(autouse=True)
def _in_a_folder_with_visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    VISITS.to_csv("visits.csv", index=False)


@pytest.fixture(scope="module")
def regressor():
    model = TableRegressor(loss="absolute", random_state=0)
    return model.fit(X, VISITS["cost"], sample_weight=VISITS["years"], groups=VISITS["patient"])


@pytest.fixture
def model(regressor):
    regressor.save("model.npz")
    return regressor


@pytest.mark.slow
def test_roles_reach_the_estimator(run, regressor):
    VISITS.assign(note=["1", "oops", *"12" * 59]).to_csv("visits.csv", index=False)
    out = run(f"{TRAIN} --drop NOTE --weights years --groups patient --loss absolute")
    np.testing.assert_array_equal(TableRegressor.load("model.npz").predict(X), regressor.predict(X))
    assert "dropped, left out" in out
    assert "Loss: absolute" in out
    assert f"constant guess {regressor.oof_scores_['RMSE'].constant:.5g}" in out
    assert "Top columns: age" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "task"),
    [([70, 30, 14, 6], "regression"), ([30, 30, 30, 30], "classification"), ([70, 5, 40, 5], "classification")],
)
def test_counts_are_told_from_labels(run, rows, task):
    X.assign(cost=np.repeat(range(4), rows)).to_csv("visits.csv", index=False)
    out = run(TRAIN)
    assert f"Task: {task}" in out
    assert ("Loss: poisson, since the target looks like counts" if task == "regression" else "recall of 3") in out


@pytest.mark.slow
def test_a_date_adds_the_latest_rows(run):
    VISITS.assign(day=pd.date_range("2024-01-01", periods=ROWS)).to_csv("visits.csv", index=False)
    assert "rows, with 'day' from 2024-0" in run(TRAIN)


@pytest.mark.slow
def test_many_columns_and_classes_fit_a_screen(run):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 30))).add_prefix("pixel")
    wide.assign(blank=0, cost=[f"c{i % 30}" for i in range(ROWS)]).to_csv("visits.csv", index=False)
    for out in run(TRAIN), run("evaluate model.npz --data visits.csv"):
        assert len(out.splitlines()) <= 24
        assert "The other 25 classes" in out


def test_an_error_names_the_flag_that_settles_it(run, refuse):
    cost = pd.Series([1e9, *VISITS["cost"][1:]])
    X.assign(cost=cost, **{"log cost": np.log(cost)}).to_csv("visits.csv", index=False)
    assert "in row 2, which is far from the other targets. If such targets are real, give --outliers" in refuse(TRAIN)
    assert "or --column 'log cost=drop'" in refuse(f"{TRAIN} --outliers keep")
    run(f"{TRAIN} --outliers drop --column logcost=number --categories town")
    model = TableRegressor.load("model.npz")
    assert (model.outliers, model.columns) == ("drop", {"log cost": "number", "town": "category"})


def test_evaluate_also_scores_without_an_outlier(run, model):
    VISITS.assign(cost=[1e9, *VISITS["cost"][1:]]).to_csv("visits.csv", index=False)
    out = run("evaluate model.npz --data visits.csv")
    assert f"in row 2\nWithout those rows:\n  R2    {model.score(X[1:], VISITS['cost'][1:]):.4f}" in out


def test_kept_columns_stay_text_and_keep_their_names(run, model):
    notes = ["=1+1", "", "NA", "1.50", 'a,"b"', "12345678901234567890"]
    VISITS[:6].assign(note=notes).to_csv("visits.csv", index=False)
    run(f"{PREDICT} --keep patient note cost --keep patient")
    out = pd.read_csv("out.csv", dtype=str, na_filter=False)
    assert list(out) == ["patient", "note", "cost", "cost_predicted"]
    assert list(out["patient"]) == list(VISITS["patient"][:6])
    assert list(out["note"]) == ["'=1+1", *notes[1:]]
    np.testing.assert_allclose(out["cost_predicted"].astype(float), model.predict(X[:6]), rtol=1e-6)


def test_kept_columns_of_parquet_keep_their_digits(run, model):
    ids = pd.array([2**62 + 1, None], "Int64")
    X[:2].assign(id=ids).to_parquet("new.parquet")
    for name in "out.csv", "out.parquet":
        run(f"predict model.npz --data new.parquet --output {name} --keep id")
    assert [line.split(",")[0] for line in Path("out.csv").read_text().splitlines()] == ["id", str(2**62 + 1), ""]
    assert pd.read_parquet("out.parquet", dtype_backend="numpy_nullable")["id"].array.equals(ids)


def test_a_network_keeps_columns_but_explains_nothing(run, refuse):
    Network([1, 1], 0).save("model.npz")
    Path("visits.csv").write_text("id,x\nA1,0.5\n")
    run(f"{PREDICT} --keep id")
    assert pd.read_csv("out.csv")["id"].tolist() == ["A1"]
    assert "--explain needs a table's model" in refuse(f"{PREDICT} --explain", 2)


def test_shares_add_up_to_the_answer(run, model):
    run(f"{PREDICT} --explain")
    out = pd.read_csv("out.csv")
    assert list(out) == ["cost", "cost_baseline", "cost_from_age", "cost_from_town"]
    np.testing.assert_allclose(out.iloc[:, 1:].sum(axis=1), out["cost"], rtol=1e-4)


def test_a_classifiers_shares_are_of_the_chosen_class(run):
    TableClassifier(random_state=0).fit(X, (X["age"] // 30).astype(int).rename("band")).save("model.npz")
    run(f"{PREDICT} --explain")
    out = pd.read_csv("out.csv")
    np.testing.assert_allclose(out.iloc[:, -3:].sum(axis=1), out.filter(like="probability").max(axis=1), atol=1e-4)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (f"{TRAIN} --loss poisson --task classification", 2, "--loss is for a regression"),
        (f"{TRAIN} --outliers keep --task classification", 2, "--outliers is for a regression"),
        (f"{TRAIN} --column town", 2, "expected NAME=KIND"),
        (f"{TRAIN} --column town=word", 1, "the kind of column 'town' must be"),
        (f"{TRAIN} --column town=number", 1, "in row 2, which is not a number"),
        (f"{TRAIN} --drop town --column town=number", 2, "--column cannot take 'town'"),
        (f"{TRAIN} --drop cost", 2, "--drop cannot take 'cost'"),
        (f"{TRAIN} --drop town --categories town", 2, "--categories cannot take 'town'"),
        (f"{TRAIN} --drop age town years patient", 1, "no column to learn from"),
        (f"{TRAIN} --groups nurse", 1, "no column 'nurse'"),
        (f"{TRAIN} --weights town", 1, "in row 2, but a weight must be a number from 0"),
        *((f"train --{flag} auto", 2, f"--{flag} needs a table") for flag in ("drop", "weights", "groups", "loss")),
    ],
)
def test_refusals(refuse, command, status, message):
    assert message in refuse(command, status)
