"""One saved file gives one answer, in its data's own units."""

import re

import numpy as np
import pandas as pd
import pytest

from fastnet import Network, mnist
from tests.cli.networks.small_data import RAW, SMALL, TABLE, TEST, TRAIN, UNIT, X, assert_saved, write_data

EVALUATE = "evaluate net.npz --data data.npz"


@pytest.mark.parametrize("x", [RAW, X, TABLE, TABLE * 1e-6], ids=["pixels", "fractions", "large", "small"])
@pytest.mark.parametrize("flags", ["", "--optimizer adam", "--task regression"])
def test_python_the_commands_and_onnx_agree(run, x, flags):
    runtime = pytest.importorskip("onnxruntime")
    write_data(x)
    run(f"{SMALL} {flags} --save net.npz")
    write_data(x, x_train=None, y_train=None)
    run("predict net.npz --data data.npz --output out.csv")
    run("export net.npz net.onnx")
    rows = x[90:].reshape(30, -1)
    expected = Network.load("net.npz").predict(rows)
    np.testing.assert_allclose(pd.read_csv("out.csv").filter(like="output"), expected, rtol=1e-9)
    [outputs] = runtime.InferenceSession("net.onnx").run(None, {"input": rows.astype(float)})
    np.testing.assert_allclose(outputs, expected, rtol=1e-9)


def test_the_digits_are_given_in_the_range_that_the_network_learned(run):
    (X, Y), test = mnist.load_sample()
    write_data(x_train=np.rint(255 * X), y_train=Y, x_test=np.rint(255 * test[0]), y_test=test[1])
    for source in ("data.npz", "sample"):
        right = re.search(r"Epoch 0 : (.*)", run(f"train --data {source} --epochs 1 --seed 0 --save net.npz"))[1]
        for other in (source, "sample", "mnist", "root/mnist"):
            assert f"Right: {right}" in run(f"evaluate net.npz --data {other}")
    assert f"{Network.load('net.npz').evaluate(test)} / 1000" == right


def test_dark_test_rows_are_scaled_as_the_training_rows_were(run):
    write_data(RAW)
    run(f"{SMALL} --save net.npz")
    write_data(RAW // 4, x_train=None, y_train=None)
    net = Network.load("net.npz")
    plain = Network([64, 15, 3])
    plain.weights, plain.biases = net.weights, net.biases
    assert f"loss {plain.loss(RAW[90:].reshape(30, 64) // 4 / 255, TEST[1]):.4f}" in run(EVALUATE)


@pytest.mark.parametrize(("trained_on", "x"), [(RAW, UNIT), (UNIT, RAW), (UNIT, RAW.astype(np.float32))])
def test_pixels_in_the_other_range_are_refused(run, refuse, trained_on, x):
    write_data(trained_on)
    run(f"{SMALL} --save net.npz")
    write_data(trained_on, x_test=x[90:])
    for command in (EVALUATE, "predict net.npz --data data.npz --output out.csv", SMALL, f"{SMALL} --optimizer adam"):
        assert "255" in refuse(command)


def test_raw_pixels_are_refused_for_a_network_with_no_record_of_its_range(refuse):
    write_data(RAW)
    Network([64, 3], 1).save("net.npz")
    for command in (EVALUATE, "predict net.npz --data data.npz --output out.csv"):
        assert "does not record which range" in refuse(command)


@pytest.mark.parametrize(("x", "flags"), [(TABLE, ""), (TABLE * 1e-6, ""), (TABLE * [1, 1e4, -1, 0], "--momentum 0.5")])
def test_a_classifier_learns_a_table_far_from_unit_size(run, x, flags):
    y = TABLE[:, 0] > TABLE[:, 1]
    write_data(x, y)
    out = run(f"train --data data.npz --seed 1 --save net.npz {flags}")
    right = Network.load("net.npz").evaluate((x[90:], y[90:]))
    assert right >= 27
    assert f"Epoch 29 : {right} / 30" in out
    assert "learned a scaling" in out


@pytest.mark.parametrize("x", [X * 6, X - 0.5, np.vstack([[40] * 16, X[1:]])])
def test_a_table_near_unit_size_trains_as_it_is(run, x):
    write_data(x)
    assert "scaling" not in run(f"{SMALL} --save net.npz")
    net = Network([16, 15, 3], 1)
    net.SGD((x[:90], np.eye(3)[TRAIN[1]]), 3, 10, 3.0)
    assert_saved(net)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_unix_times_in_float32(run, offset):
    y = offset + TABLE[:, 0] / 7
    write_data(1.7e9 + TABLE, y)
    run("train --data data.npz --seed 1 --output identity --dtype float32 --save net.npz")
    errors = Network.load("net.npz").predict(1.7e9 + TABLE[90:])[:, 0] - y[90:]
    assert np.mean(errors**2) < 0.01 * y.var()


@pytest.mark.slow
@pytest.mark.parametrize("top", [1, 255])
@pytest.mark.parametrize("flags", ["--output identity", "--output identity --augment", "--cost poisson --augment"])
def test_a_regression_on_images(run, top, flags):
    (images, _), _ = mnist.load_sample()
    x, y = np.rint(255 * images[:600]) * top / 255, 1000 * images[:600].sum(axis=1)
    write_data(x_train=x[:500], y_train=y[:500], x_test=x[500:], y_test=y[500:])
    out = run(f"train --data data.npz --seed 1 --epochs 10 {flags}")
    assert float(re.findall(r"R2 (\S+),", out)[-1]) > 0.8
