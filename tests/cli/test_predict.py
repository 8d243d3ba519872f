"""`predict` for networks and ensembles, and the other commands for ensembles."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from fastnet import Ensemble, Network
from fastnet.table import TableRegressor

X = np.random.default_rng(0).random((12, 3))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
LABELS = np.arange(12) % 2
PREDICT = "predict net.npz --output out.csv --data"


@pytest.fixture(autouse=True)
def net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Network([3, 4, 2], 0)
    net.save("net.npz")
    return net


def assert_predicted(model, inputs=X):
    written = pd.read_csv("out.csv")
    assert list(written) == ["label", "output_0", "output_1"]
    np.testing.assert_array_equal(written["label"], model.classify(inputs))
    np.testing.assert_allclose(written.iloc[:, 1:], model.predict(inputs), rtol=1e-12)


@pytest.mark.parametrize(
    "write",
    [FRAME.to_csv, pd.DataFrame(X).to_csv, lambda path: np.savetxt(path, X, delimiter=",")],
    ids=["names", "numbered", "no header"],
)
def test_columns_are_taken_in_order(run, net, write):
    write("new.csv")
    assert "Wrote 12 rows to out.csv" in run(f"{PREDICT} new.csv")
    assert_predicted(net)


def test_columns_are_matched_by_name_if_the_network_has_names(run, net):
    net.fit(FRAME, LABELS, epochs=1, progress=False)
    net.save("net.npz")
    FRAME.assign(note="word")[["c", "note", "a", "b"]].to_csv("new.csv", index=False)
    run(f"{PREDICT} new.csv")
    assert_predicted(net)


def test_pixels_are_taken_in_trainings_units(run):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 16))
    np.savez("data.npz", x_train=pixels, y_train=LABELS, x_test=pixels, y_test=LABELS)
    run("train --data data.npz --epochs 1 --save net.npz")
    np.savez("new.npz", x_test=pixels.reshape(12, 4, 4))
    np.savetxt("new.csv", pixels, "%d", ",")
    for source in ("new.npz", "new.csv"):
        run(f"{PREDICT} {source}")
        assert_predicted(Network.load("net.npz"), pixels)


def test_a_networks_columns_may_be_years(run, net):
    frame = FRAME.set_axis(["1990", "2000", "2010"], axis=1)
    net.fit(frame, LABELS, epochs=1, progress=False)
    net.save("net.npz")
    frame.iloc[:, ::-1].to_csv("new.csv", index=False)
    run(f"{PREDICT} new.csv")
    assert_predicted(net)


@pytest.fixture(scope="module")
def table_model():
    return TableRegressor(random_state=0).fit(FRAME, pd.Series(X.sum(axis=1), name="y"))


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx", "new.parquet"])
def test_a_row_of_gaps_gets_an_answer(run, table_model, name):
    table_model.save("net.npz")
    frame = FRAME.reindex([-1, 0, 1, -2, 2])
    to_csv = frame.astype(object).to_csv  # NumPy 1.24 may warn when it turns a float NaN into text
    {"new.csv": to_csv, "new.xlsx": frame.to_excel, "new.parquet": frame.to_parquet}[name](name, index=False)
    run(f"{PREDICT} {name}")
    np.testing.assert_allclose(pd.read_csv("out.csv").y, table_model.predict(frame), rtol=1e-5)


def test_a_model_of_fractions_takes_a_workbook_that_shows_percentages(run, table_model):
    table_model.save("net.npz")
    with pd.ExcelWriter("new.xlsx", engine="openpyxl") as book:
        FRAME.to_excel(book, index=False)
        for cell in book.sheets["Sheet1"]["A"]:
            cell.number_format = "0%"
    run(f"{PREDICT} new.xlsx")
    np.testing.assert_allclose(pd.read_csv("out.csv").y, table_model.predict(FRAME), rtol=1e-5)


def test_a_regression_has_no_label(run):
    Network([3, 1], 0, output="identity").save("net.npz")
    FRAME.to_csv("new.csv")
    run(f"{PREDICT} new.csv")
    assert list(pd.read_csv("out.csv")) == ["output_0"]


def test_every_command_takes_an_ensemble(run, net):
    ensemble = Ensemble([net, Network([3, 5, 2], 1)])
    ensemble.save("net.npz")
    np.savez("data.npz", x_test=X, y_test=np.append(ensemble.classify(X[:9]), 1 - ensemble.classify(X[9:])))
    run(f"{PREDICT} data.npz")
    assert_predicted(ensemble)
    assert "Right: 9 / 12" in run("evaluate net.npz --data data.npz")
    run("export net.npz net.onnx")
    [outputs] = onnxruntime.InferenceSession("net.onnx").run(None, {"input": X})
    np.testing.assert_allclose(outputs, ensemble.predict(X))


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (f"{PREDICT} narrow.csv", 1, "takes 3 inputs, but narrow.csv has 2"),
        (f"{PREDICT} gap.csv", 1, "column 'b' of gap.csv has '' in row 2"),
        (f"{PREDICT} gap.csv --coverage 0.9", 2, "--coverage needs"),
        ("predict net.npz --data gap.csv --output gap.csv", 1, "it is also --data"),
        ("predict net.npz --data gap.csv --output out.xlsx", 2, "--output must end in"),
        ("evaluate net.npz --data gap.csv", 1, "not trained with --target"),
    ],
)
def test_refusals_leave_no_file(refuse, command, status, message):
    Path("narrow.csv").write_text("a,b\n1,2\n")
    Path("gap.csv").write_text("a,b,c\n1,,3\n")
    assert message in refuse(command, status)
    assert sorted(path.name for path in Path().iterdir()) == ["gap.csv", "narrow.csv", "net.npz"]


def test_without_pandas_it_says_what_to_install(refuse, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("fastnet.table", "fastnet.cli._table"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "pip install pandas" in refuse(f"{PREDICT} new.csv")


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_workbook_that_shows_percentages_is_scored_as_its_fractions_and_kept_as_shown(run, task):
    shares = np.arange(1, 61) / 64
    frame = pd.DataFrame({"share": shares, "rate": np.where(shares > 0.5, 0.75, 0.25)})
    frame.to_csv("rates.csv", index=False)
    with pd.ExcelWriter("rates.xlsx", engine="openpyxl") as book:
        frame.to_excel(book, index=False)
        for share, rate in book.sheets["Sheet1"]:
            share.number_format = rate.number_format = "0%"
    run(f"train --data rates.csv --target rate --task {task} --seed 0 --save net.npz")
    assert run("evaluate net.npz --data rates.xlsx").replace("xlsx", "csv") == run("evaluate net.npz --data rates.csv")
    run(f"{PREDICT} rates.xlsx --keep share")
    assert pd.read_csv("out.csv").share[15] == "25%"
