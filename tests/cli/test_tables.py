"""The commands on a table's model."""

import errno
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from fastnet.table import TableClassifier, TableRegressor

_rng = np.random.default_rng(0)
ROWS = 60
X = pd.DataFrame(
    {
        "id": np.arange(ROWS),
        "area": _rng.uniform(20, 200, ROWS).round(2),
        "agent": _rng.choice(["007", "7", "12"], ROWS),
        "heating": _rng.choice(["None", "NA", "gas"], ROWS),
        "garden": _rng.random(ROWS) < 0.5,
        "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(_rng.integers(0, 365, ROWS), "D"),
    }
)
X.loc[3, "area"] = np.nan
PRICE = (X["area"].fillna(100) * 10 + 900 * (X["agent"] == "007")).round(1).rename("price")
HOUSES = X.assign(price=PRICE)
TRAIN = "train --data houses.csv --target price --seed 0 --save model.npz"
PREDICT = "predict model.npz --data houses.csv --output out.csv"

# NumPy 1.24.0 warns when pandas writes a NaN into these tests' own files.
pytestmark = pytest.mark.filterwarnings(
    "ignore:invalid value encountered in cast:RuntimeWarning:pandas.core.internals.blocks"
)


@pytest.fixture(autouse=True)
def _in_a_folder_with_houses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HOUSES.to_csv("houses.csv", index=False)


@pytest.fixture(scope="module")
def regressor():
    return TableRegressor(random_state=0).fit(X.astype({"agent": "category"}), PRICE)


@pytest.fixture
def model(regressor):
    regressor.save("model.npz")
    return regressor


def write_target(values):
    X[["area"]].assign(price=np.resize(values, ROWS)).to_csv("houses.csv", index=False)


@pytest.mark.slow
def test_train_gives_the_estimators_model_and_says_how(run, regressor):
    out = run(TRAIN)
    np.testing.assert_array_equal(TableRegressor.load("model.npz").predict(X), regressor.predict(X))
    assert "Task: regression of 'price'" in out
    assert f"Out-of-fold scores:\n  R2    {regressor.oof_score_:.4f}" in out
    columns = dict(line.split(None, 1) for line in out.partition("Trained")[0].splitlines() if line.startswith("  "))
    assert columns == {
        "id": "identifier, left out",
        "area": "number, 1 missing",
        "agent": "category, 3 values",
        "heating": "category, 3 values",
        "garden": "boolean",
        "sold": "date",
    }


def test_predict_reads_each_column_as_training_did(run, model):
    rows = X[X["agent"] != "007"]  # so that the column looks like numbers
    untidy = rows.drop(columns="id").iloc[:, ::-1].assign(note="x").to_csv(sep=";", decimal=",", index=False)
    Path("houses.csv").write_text(f"New houses\n\n{untidy}\n;;\n", encoding="utf-8-sig")
    run(f"{PREDICT} --coverage 0.8")
    written = pd.read_csv("out.csv")
    assert list(written) == ["price", "price_low", "price_high"]
    np.testing.assert_allclose(written, np.column_stack([model.predict(rows), model.predict_interval(rows, 0.8)]))


@pytest.mark.parametrize("name", ["out.tsv.gz", "out.parquet"])
def test_other_formats(run, model, name):
    if name == "out.parquet":
        HOUSES.to_parquet("houses.parquet")
    else:
        HOUSES.to_csv("houses.tsv.gz", sep="\t")
    run(f"predict model.npz --data {name.replace('out', 'houses')} --output {name} --coverage 0.5")
    written = pd.read_parquet(name) if name == "out.parquet" else pd.read_csv(name, sep="\t")
    np.testing.assert_allclose(written["price"], model.predict(X))


def test_new_categories_are_pointed_out(run, model):
    X[:2].assign(heating=["GAS", "peat"]).to_csv("houses.csv")
    assert "'peat' in row 3 (1 of 2 rows" in run(PREDICT)


def test_a_model_from_python_keeps_its_spaces_and_its_labels(run):
    frame = pd.DataFrame({"heating": " " + X["heating"]})
    model = TableClassifier(random_state=0).fit(frame, (X["heating"] == "gas").to_numpy())
    model.save("model.npz")
    frame.assign(truth=(X["heating"] == "gas").map({True: "TRUE", False: "FALSE"})).to_csv("houses.csv")
    run(PREDICT)
    np.testing.assert_allclose(pd.read_csv("out.csv").iloc[:, 1:], model.predict_proba(frame))
    assert f"Right: {ROWS} / {ROWS}" in run("evaluate model.npz --data houses.csv --target truth")


@pytest.mark.slow
def test_evaluate_and_export(run, model):
    assert f"R2    {model.score(X, PRICE):.4f}" in run("evaluate model.npz --data houses.csv")
    run("export model.npz model.onnx")
    assert [each.name for each in onnxruntime.InferenceSession("model.onnx").get_inputs()] == list(X)[1:]


def test_labels_are_written_as_they_were_read_and_never_as_formulas(run):
    written = {"=1+1": "'=1+1", "@a": "'@a", "-1": "-1", "007": "007", "NA": "NA", 'a,"b"': 'a,"b"'}
    labels = np.resize(list(written), ROWS)
    pd.DataFrame({"group": [f"g{i % 6}" for i in range(ROWS)], "+y": labels}).to_csv("houses.csv", index=False)
    assert "Task: classification" in run("train --data houses.csv --target +y --seed 0 --save model.npz")
    run(PREDICT)
    out = pd.read_csv("out.csv", dtype=str, na_filter=False)
    assert list(out) == ["'+y", *(f"'+y_probability_{label}" for label in sorted(written))]
    assert list(out["'+y"]) == [written[label] for label in labels]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "option", "classes"),
    [
        (["10", "2", "2.0", "-1"], "", [-1, 2, 10]),
        (["TRUE", "false", "true"], "", ["TRUE", "false"]),
        (["0.5", "1.50", "2"], "--task classification", ["0.5", "1.50", "2"]),
        (["0.5", "1.50", "2"], "", None),
        (["1", "2", "3"], "--task regression", None),
    ],
)
def test_the_task(run, values, option, classes):
    write_target(values)
    assert f"Task: {'classification' if classes else 'regression'}" in run(f"{TRAIN} {option}")
    if classes:
        assert TableClassifier.load("model.npz").classes_.tolist() == classes


def test_rows_without_a_target_are_left_out(run):
    write_target(["1", "0", "n/a", "1"])
    out = run(TRAIN)
    assert "45 rows" in out
    assert "15 in all, from row 4" in out


def test_a_stray_word_is_refused_unless_the_column_is_named_as_categories(run, refuse):
    HOUSES.assign(rooms=["1", "2", "3", "many", *"12" * 28]).to_csv("houses.csv", index=False)
    assert "column 'rooms' of houses.csv has 'many' in row 5" in refuse(TRAIN)
    assert not Path("model.npz").exists()
    assert "category, 4 values" in run(f"{TRAIN} --categories rooms")


def test_a_target_of_words_that_all_differ_is_not_taken_for_classes(refuse):
    write_target([f"{i} is the price in dollars" for i in range(ROWS)])
    assert "give --task classification" in refuse(TRAIN)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("train --data houses.csv --target prize", 1, "no column 'prize'. Its columns are 'id', 'area', 'agent'"),
        ("train --data houses.csv", 2, "needs --target, the column to predict. Its columns are 'id'"),
        (f"{TRAIN} --epochs 30", 2, "--epochs is for a network"),
        (f"{TRAIN} --dropout 0.1", 2, "--dropout is for a network"),
        ("train --decimal comma", 2, "--decimal needs a table"),
        ("train --target price", 1, "needs a CSV, TSV, Parquet or .xlsx file"),
        (f"{TRAIN} --encoding rot13", 2, "expected a text encoding"),
        (f"{TRAIN} --no-header", 1, "Its columns are '1', '2'"),
        ("train --data t.parquet --target price --no-header", 2, "not for Parquet"),
        ("train --data houses.csv --target price --save houses.csv", 1, "it is also --data"),
    ],
)
def test_refusals(refuse, command, status, message):
    assert message in refuse(command, status)


def test_a_failed_write_leaves_the_old_file(refuse, model, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    assert "out.csv: No space left" in refuse(PREDICT)
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["houses.csv", "model.npz", "out.csv"]


def test_predict_says_that_blank_rows_get_no_answer(run, model):
    Path("houses.csv").write_text(X[:2].to_csv() + ",,,\n" + X[2:4].to_csv(header=False) + "\n", newline="")
    assert "left out: 1 in all, from row 4" in run(PREDICT)


def test_a_class_that_looks_like_a_missing_value_is_pointed_out(run):
    write_target(["yes", "no", "n/a"])
    assert "'n/a' in row 4, which is taken for a class" in run(TRAIN)


@pytest.mark.parametrize("form", ["total", "xlsx", "utf-16"])
def test_another_form_of_the_file_gives_the_same_answers(run, model, form):
    header, body = HOUSES.to_csv(index=False).split("\n", 1)
    below = f"Total,{X['area'].sum()},,,,,{PRICE.sum()}\n" * (form == "total")
    Path("houses.csv").write_text(f"{header}\n{body}{below}", "utf-16" if form == "utf-16" else "utf-8")
    if form == "xlsx":
        HOUSES.to_excel("houses.xlsx", index=False)
    run(PREDICT + {"xlsx": " --data houses.xlsx", "utf-16": " --encoding utf-16"}.get(form, ""))
    np.testing.assert_allclose(pd.read_csv("out.csv")["price"], model.predict(X), rtol=1e-6)


def test_without_a_header_columns_are_numbered(run, refuse):
    HOUSES.to_csv("houses.csv", index=False, header=False)
    assert "--no-header" in refuse(f"{TRAIN} --target 7")
    run(f"{TRAIN} --target 7 --no-header")
    assert "--no-header" in refuse(PREDICT)
    run(f"{PREDICT} --no-header")
    numbered = X.set_axis(list("123456"), axis=1)
    expected = TableRegressor(random_state=0).fit(numbered, PRICE).predict(numbered)
    np.testing.assert_allclose(pd.read_csv("out.csv")["7"], expected, rtol=1e-6)


def test_unknown_classes_count_as_wrong_unless_none_is_known(run, refuse):
    TableClassifier(random_state=0).fit(X[["heating"]], (X["heating"] + " fire").rename("kind")).save("model.npz")
    Path("houses.csv").write_text("heating,kind\ngas,gas fire\ngas,peat\n")
    out = run("evaluate model.npz --data houses.csv")
    assert "'peat' in row 3" in out
    assert "Right: 1 / 2" in out
    Path("houses.csv").write_text("heating,kind\ngas,peat\n")
    assert "none of the model's classes" in refuse("evaluate model.npz --data houses.csv")


def test_an_input_is_not_overwritten_under_another_name(refuse, model):
    os.link("houses.csv", "out.csv")
    assert "it is also --data" in refuse(PREDICT)
