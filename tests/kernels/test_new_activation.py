"""An entry in kernels/activations.py is all that a new activation takes."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import Network, onnx, optim
from fastnet.cli import main
from tests.support.c import run_networks
from tests.support.child import copy_package, run
from tests.support.networks import blobs, finite_differences, parameters, random_data

pytestmark = pytest.mark.slow

LIST = "_DEFINITIONS = [\n"
IMPORT = "from .jit.simd import sqrt\n"
SQUAREPLUS = """\
    Activation(
        "squareplus",
        value=lambda z: 0.5 * (z + sqrt(z * z + 4.0)),
        slope=lambda z, a: a / sqrt(z * z + 4.0),
        slope_uses_z=True,
    ),
"""


@pytest.fixture(scope="module")
def with_squareplus(tmp_path_factory):
    """Runs `function(folder)` on a copy of the package that has squareplus."""
    root = tmp_path_factory.mktemp("squareplus")
    source = copy_package(root) / "kernels" / "activations.py"
    edited = source.read_text(encoding="utf-8").replace(LIST, IMPORT + LIST + SQUAREPLUS)
    source.write_text(edited, encoding="utf-8")
    return lambda function: run(function, str(root), cwd=root, NUMBA_CACHE_DIR=root / "cache")


def network():
    return Network([3, 17, 1, 5, 2], 0, activation="squareplus", output="softmax", init="scaled")


def in_numpy(net, X):
    for W, b in zip(net.weights, net.biases, strict=True):
        Z = X @ W + b
        X = (Z + np.sqrt(Z**2 + 4)) / 2
    return np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True)


def prediction_errors(_):
    net = network()
    batches = [random_data(net.sizes, rows)[0] for rows in (1, 100)]
    return [np.abs(net.predict(X) - in_numpy(net, X)).max() for X in batches]


def test_it_predicts(with_squareplus):
    assert max(with_squareplus(prediction_errors)) < 1e-14


def steps_and_differences(_):
    net = network()
    X, Y = random_data(net.sizes, 6)
    Y /= Y.sum(axis=1, keepdims=True)

    def step(dropout):  # copies share the generator's state, and so drop the same neurons
        trained = copy.deepcopy(net)
        history = trained.fit(X, Y, epochs=1, optimizer=optim.SGD(1.0), dropout=dropout)
        return history.loss[0], parameters(net) - parameters(trained)

    return [
        (step(rate)[1].tolist(), finite_differences(net, lambda rate=rate: step(rate)[0]).tolist()) for rate in (0, 0.4)
    ]


def test_its_gradients_are_right_with_and_without_dropout(with_squareplus):
    (plain, plain_differences), (dropped, dropped_differences) = with_squareplus(steps_and_differences)
    assert_allclose(plain, plain_differences, rtol=0, atol=1e-8)
    assert_allclose(dropped, dropped_differences, rtol=0, atol=1e-8)
    assert plain != dropped


def saved_and_loaded(folder):
    net, X = network(), random_data([3], 5)[0]
    net.save(Path(folder, "saved.npz"))
    loaded = Network.load(Path(folder, "saved.npz"))
    return loaded.activation, loaded.predict(X).tolist(), net.predict(X).tolist()


def test_it_is_saved(with_squareplus):
    activation, predictions, expected = with_squareplus(saved_and_loaded)
    assert activation == ["squareplus"] * 3
    assert_array_equal(predictions, expected)


def exported(folder):
    from onnxruntime import InferenceSession

    net, X, path = network(), random_data([3], 5)[0], str(Path(folder, "net.onnx"))
    onnx.export(net, path)
    return InferenceSession(path).run(None, {"input": X})[0].tolist(), net.predict(X).tolist()


def test_it_is_exported(with_squareplus):
    pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    assert_allclose(*with_squareplus(exported), rtol=0, atol=1e-14)


def in_c_and_in_python(folder):
    net, X = network(), random_data([3], 5)[0]
    [in_c] = run_networks(Path(folder), [(net, X)])
    return [[each.tolist() for each in results] for results in (in_c, (net.predict(X), net.jacobian(X)))]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_it_is_exported_to_c_with_its_slope(with_squareplus):
    for in_c, in_python in zip(*with_squareplus(in_c_and_in_python), strict=True):
        assert_allclose(in_c, in_python, rtol=0, atol=1e-14)


def in_estimators(_):
    from fastnet.sklearn import MLPClassifier, MLPRegressor

    fitted = [kind(activation="squareplus", random_state=0).fit(*blobs()) for kind in (MLPClassifier, MLPRegressor)]
    return [(each.network_.activation, each.loss_curve_[-1] < each.loss_curve_[0] / 2) for each in fitted]


def test_the_estimators_take_it(with_squareplus):
    pytest.importorskip("sklearn")
    assert with_squareplus(in_estimators) == [[["squareplus"], True]] * 2


def on_the_command_line(_):
    X, labels = blobs()
    np.savez("data.npz", x_train=X, y_train=labels, x_test=X, y_test=labels)
    status = main(
        ["train", "--data", "data.npz", "--activation", "squareplus", "--output", "softmax", "--save", "net.npz"]
    )
    return status, Network.load("net.npz").activation


def test_the_command_line_takes_it(with_squareplus):
    assert with_squareplus(on_the_command_line) == [0, ["squareplus"]]
