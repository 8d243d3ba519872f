import subprocess
import sys

import numpy as np
import pytest

from fastnet import Network
from fastnet.kernels import activations
from fastnet.onnx import export
from tests.support.functions import SMOOTH
from tests.support.inside.model import ACTIVATIONS, OUTPUTS

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

DTYPES = (np.float64, np.float32)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def run(path, X):
    [outputs] = onnxruntime.InferenceSession(str(path)).run(["output"], {"input": X})
    return outputs


def assert_matches_predict(net, path):
    export(net, path)
    onnx.checker.check_model(onnx.load(path), full_check=True)
    for rows in (1, 37):
        X = np.random.default_rng(rows).standard_normal((rows, net.sizes[0])).astype(net.dtype)
        outputs, expected = run(path, X), net.predict(X)
        assert (outputs.dtype, outputs.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(outputs, expected, rtol=0, atol=50 * np.finfo(net.dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_onnx_runtime_agrees_with_predict(path, activation, output, dtype):
    assert_matches_predict(
        Network([9, 17, 5, 4], 0, activation=activation, output=output, init="scaled", dtype=dtype), path
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("sizes", "activation"), [([1, 1], []), ([3, 6, 1, *[6] * (len(ACTIVATIONS) - 2), 2], ACTIVATIONS)]
)
def test_no_hidden_layer_and_mixed_ones(path, sizes, activation, dtype):
    assert_matches_predict(Network(sizes, 0, activation=activation, init="scaled", dtype=dtype), path)


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_activation_without_an_onnx_form_is_written_from_its_formula(path, dtype, monkeypatch):
    for name in ACTIVATIONS:
        monkeypatch.setitem(vars(activations.ACTIVATIONS[name]), "onnx", None)
        assert_matches_predict(Network([9, 17, 4], 0, activation=name, init="scaled", dtype=dtype), path)


@pytest.mark.parametrize("dtype", DTYPES)
def test_saturated_sigmoid_outputs_keep_their_digits(path, dtype):
    net = Network([3, 3], dtype=dtype)
    net.weights, net.biases = [np.eye(3, dtype=int).tolist()], [[0, 0, 0]]
    X = np.array([[-60, -45, -50], [-5000, 0, 5000]], dtype)
    export(net, path)
    limits = np.finfo(dtype)
    np.testing.assert_allclose(run(path, X), net.predict(X), rtol=8 * limits.eps, atol=limits.tiny)


@pytest.mark.parametrize("activation", SMOOTH)
@pytest.mark.parametrize("dtype", DTYPES)
def test_smooth_activations_far_from_zero(path, activation, dtype):
    net = Network([1, 1, 1], activation=activation, output="identity", dtype=dtype)
    net.weights, net.biases = [np.ones((1, 1))] * 2, [np.zeros(1)] * 2
    X = np.outer([1, -1], [0, 1e-20, 5, 30, 100, 1000, 1e15]).reshape(-1, 1).astype(dtype)
    export(net, path)
    eps = np.finfo(dtype).eps
    np.testing.assert_allclose(run(path, X), net.predict(X), rtol=4 * eps, atol=4 * eps)


def test_the_model_is_old_enough_for_onnx_runtime_1_18(path):
    export(Network([2, 2]), path)
    model = onnx.load(path)
    assert onnx.helper.find_min_ir_version_for(model.opset_import) <= model.ir_version <= 9


def test_a_refused_export_leaves_the_file_alone(path):
    class Rounded(Network):
        def predict(self, X):
            return super().predict(X).round()

    path.write_text("earlier")
    net = Network([2, 3])
    net.weights[0][1, 2] = np.nan
    with pytest.raises(ValueError, match=r"weights\[0\] must hold finite numbers"):
        export(net, path)
    net.weights[0] = np.zeros((3, 2))
    with pytest.raises(ValueError, match=r"weights\[0\] must have shape \(2, 3\)"):
        export(net, path)
    with pytest.raises(TypeError, match="Rounded overrides predict"):
        export(Rounded([2, 3]), path)
    with pytest.raises(TypeError, match=r"net must be a fastnet\.Network or Ensemble.*, got a str"):
        export("net.npz", path)
    assert path.read_text() == "earlier"


@pytest.mark.slow
def test_importing_needs_no_extra():
    block = "import sys; sys.modules['onnx'] = sys.modules['matplotlib'] = None"
    script = (
        f"{block}; import fastnet.cli, fastnet.onnx, fastnet.plots; fastnet.onnx.export(fastnet.Network([1, 1]), '')"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert result.stderr.splitlines()[-1].endswith("pip install onnx")


def test_a_read_only_file_is_not_replaced(path):
    path.write_text("earlier")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"net\.onnx: it is read-only"):
        export(Network([2, 2]), path)
    assert path.read_text() == "earlier"
