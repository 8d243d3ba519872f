"""One saved file gives one answer, in its data's own units."""

import re

import numpy as np
import pytest

from fastnet import Network, onnx
from tests.cli.networks.small_data import PIXELS, SMALL, TABLE, TEST, TRAIN, X, assert_saved, trained_by_sgd, write_data


@pytest.mark.parametrize("x", [PIXELS // 128, PIXELS > 9, PIXELS // 16, PIXELS - 9.0, PIXELS * 2.0])
def test_what_is_not_pixels_is_not_divided(run, x):
    write_data(x)
    assert f"values from {float(x.min()):.4g} to {float(x.max()):.4g}, used as they are" in run(SMALL)


def test_evaluate_scales_the_test_rows_as_training_did(run, refuse):
    net = trained_by_sgd()
    net.save("net.npz")
    dark = PIXELS[90:] // 4
    for changes, rows in [
        ({"x_train": None, "y_train": None}, TEST[0]),
        ({"x_test": dark}, dark.reshape(30, 16) / 255),
    ]:
        write_data(**changes)
        right, loss = net.evaluate((rows, TEST[1])), net.loss(rows, TEST[1])
        assert f"Right: {right} / 30 ({right / 30:.2%}), loss {loss:.4f}" in run("evaluate net.npz --data data.npz")
    assert "the data's 784 inputs" in refuse("evaluate net.npz")


@pytest.mark.parametrize(("x", "divisor"), [(PIXELS, 255), (X, 1)])
def test_export_builds_in_the_scaling_that_python_leaves_out(run, x, divisor):
    runtime = pytest.importorskip("onnxruntime")
    write_data(x)
    run(f"{SMALL} --save net.npz")
    assert ("divides its input by 255" in run("export net.npz command.onnx")) == (divisor == 255)
    onnx.export(Network.load("net.npz"), "python.onnx")
    for name, rows in ("command.onnx", x.reshape(120, 16).astype(float)), ("python.onnx", X):
        [outputs] = runtime.InferenceSession(name).run(None, {"input": rows})
        np.testing.assert_allclose(outputs, trained_by_sgd().predict(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("x_train", "x_test", "divisor"),
    [
        (PIXELS[:90], PIXELS[90:] // 4, 255),
        (PIXELS[:90] * 2.0, PIXELS[90:] * 0.25, 1),
        (np.vstack([TABLE[:89], [300] * 4]), TABLE[90:], 1),
        (TABLE[:90], TABLE[90:], 1),
        (TABLE[:90, :, None], TABLE[90:, :, None], 1),
    ],
)
def test_evaluate_applies_the_saved_scaling_to_test_rows_alone(run, x_train, x_test, divisor):
    write_data(x_train=x_train, x_test=x_test)
    assert ("divided by 255" in run(f"{SMALL} --save net.npz")) == (divisor == 255)
    write_data(x_train=None, y_train=None, x_test=x_test)
    loss = Network.load("net.npz").loss(x_test.reshape(30, -1) / divisor, TEST[1])
    out = run("evaluate net.npz --data data.npz")
    assert (f"loss {loss:.4f}" in out, "divided by 255" in out) == (True, divisor == 255)


def test_evaluate_does_not_divide_what_is_scaled_already(run):
    run(f"{SMALL} --save net.npz")
    raw = run("evaluate net.npz --data data.npz")
    write_data(X)
    scaled = run("evaluate net.npz --data data.npz")
    assert scaled.splitlines()[-1] == raw.splitlines()[-1]
    assert ("scaled already" in scaled, "scaled already" in raw) == (True, False)


@pytest.mark.parametrize(
    ("trained_on", "x", "scaling", "doubt"),
    [
        (PIXELS, PIXELS // 128, "divided by", "scaled already"),
        (X, PIXELS, "as they are", "looks like pixels"),
        (X, PIXELS.astype(np.float32), "as they are", "looks like pixels"),
    ],
)
def test_evaluate_warns_once_when_the_saved_scaling_is_in_doubt(run, warn, trained_on, x, scaling, doubt):
    write_data(trained_on)
    run(f"{SMALL} --save net.npz")
    write_data(x, x_train=None, y_train=None)
    out, warning = warn("evaluate net.npz --data data.npz")
    assert scaling in out
    assert doubt in warning


def test_a_classifier_without_a_divisor_gets_the_first_releases_scaling(run, warn):
    net = Network([4, 3], 1)
    net.save("old.npz")
    write_data(TABLE)
    assert f"loss {net.loss(TABLE[90:] / 255, TEST[1]):.4f}" in run("evaluate old.npz --data data.npz")
    write_data(TABLE, x_train=None, y_train=None)
    out, warning = warn("evaluate old.npz --data data.npz")
    assert f"loss {net.loss(TABLE[90:], TEST[1]):.4f}" in out
    assert "no saved scaling" in warning


@pytest.mark.parametrize(("x", "flags"), [(TABLE, ""), (TABLE * 1e-6, ""), (TABLE * [1, 1e4, -1, 0], "--momentum 0.5")])
def test_a_classifier_learns_a_table_far_from_unit_scale_and_takes_its_units(run, x, flags):
    y = TABLE[:, 0] > TABLE[:, 1]
    write_data(x, y)
    out = run(f"train --data data.npz --seed 1 --save net.npz {flags}")
    right = Network.load("net.npz").evaluate((x[90:], y[90:]))
    assert right >= 27
    assert "standardized" in out.splitlines()[0]
    assert f"own units: {right} / 30" in out


@pytest.mark.parametrize("x", [X * 16, X - 0.5, np.vstack([[40] * 16, X[1:]])])
def test_a_table_near_unit_scale_trains_as_it_is(run, x):
    write_data(x)
    assert "standardized" not in run(f"{SMALL} --save net.npz")
    net = Network([16, 15, 3], 1)
    net.SGD((x[:90], np.eye(3)[TRAIN[1]]), 3, 10, 3.0)
    assert_saved(net)


def test_float32_that_is_too_coarse_for_the_units_is_reported(run, warn):
    write_data(1.7e9 + TABLE, TABLE[:, 0] / 7)
    command = "train --data data.npz --seed 1 --output identity --save net.npz"
    run(command)
    out, warning = warn(f"{command} --dtype float32")
    assert "--dtype float64" in warning
    assert re.search("own units: (.*)", out)[1] in run("evaluate net.npz --data data.npz")
