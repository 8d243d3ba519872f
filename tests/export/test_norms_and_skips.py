"""Layer norms and skips in ONNX and C, against a forward pass in NumPy and its complex-step slopes."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastnet.onnx
from fastnet import Ensemble, Network
from fastnet._export import c, onnx
from fastnet._export.graph import Amount, Features, Field, Step, Table, chain_of, describe
from fastnet._model.scaling import Scaling
from fastnet.kernels.nodes import LayerNorm
from tests.support.c import C99, SANITIZED, assert_header_gives_true_sizes, compile_in, output_of, run_networks
from tests.support.inside.model import ACTIVATIONS

onnxruntime = pytest.importorskip("onnxruntime")

DTYPES = np.float64, np.float32
FUNCTIONS = {
    "tanh": np.tanh,
    "identity": lambda z: z,
    "relu": lambda z: z * (z.real > 0),
    "silu": lambda z: z / (1 + np.exp(-z)),
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=-1, keepdims=True),
}
DESIGNS = {
    "every norm": ([70, 19, 33, 4], {"output": "softmax", "layer_norm": [0, 1, 2]}),
    "nested and overlapping": ([3, 17, 17, 17, 17, 17, 2], {"skips": [(1, 4), (2, 2), (1, 3), (3, 4), (4, 4)]}),
    "unequal skips": ([5, 40, 5, 40, 5, 3], {"output": "relu", "layer_norm": True, "skips": [(0, 1), (1, 2), (2, 3)]}),
    "end to end": ([70, 70, 6, 70], {"output": "silu", "layer_norm": [2], "skips": [(0, 0), (0, 2), (1, 2)]}),
    "one layer": ([1, 1], {"output": "tanh", "skips": [(0, 0)]}),
}


def network(sizes, design, dtype=np.float64, is_scaled=False):
    net = Network(sizes, 0, **{"activation": "tanh", "output": "identity", "init": "scaled", "dtype": dtype} | design)
    rng = np.random.default_rng(1)
    for vector in (*net.biases, *net.norm_gains, *net.norm_biases):
        if vector is not None:
            vector += rng.uniform(-0.5, 0.5, len(vector))
    if is_scaled:
        net.scaling = Scaling(*(rng.uniform(0.5, 2, sizes[end]) for end in (0, 0, -1, -1)))
    return net


def forward(net, X):
    if isinstance(net, Ensemble):
        return np.mean([forward(each, X) for each in net.networks], axis=0)
    scaling = net.scaling or Scaling(0, 1, 0, 1)
    values = [(X - scaling.input_shift) * scaling.input_factor]
    for layer, name in enumerate([*net.activation, net.output]):
        z = values[-1] @ net.weights[layer] + net.biases[layer]
        if net.norm_gains[layer] is not None:
            z = z - z.mean(axis=-1, keepdims=True)
            z = z / np.sqrt((z * z).mean(axis=-1, keepdims=True) + 1e-5) * net.norm_gains[layer]
            z = z + net.norm_biases[layer]
        values.append(FUNCTIONS[name](z) + sum(values[first] for first, last in net.skips if last == layer))
    return values[-1] / scaling.output_factor + scaling.output_shift


def slopes(net, X):
    return forward(net, X[:, None] + 1e-30j * np.eye(X.shape[1])).imag.swapaxes(1, 2) / 1e-30


def cases(dtype):
    models = [network(*design, dtype, is_scaled=name == "end to end") for name, design in DESIGNS.items()]
    members = ([4, 9, 4], {}), ([4, 4, 4], {"skips": [(0, 0), (0, 1)]}), ([4, 20, 4], {"layer_norm": [0, 1]})
    pairs = [(net, net.sizes[0]) for net in models] + [(Ensemble([network(*each, dtype) for each in members]), 4)]
    rng = np.random.default_rng(0)
    return [(model, rng.standard_normal((5, inputs)).astype(dtype).astype(float)) for model, inputs in pairs]


def assert_close(ours, expected, dtype):
    assert expected.any()
    assert_allclose(ours, expected, rtol=0, atol=50 * np.finfo(dtype).eps * np.abs(expected).max())


def in_onnx(folder, model, X):
    fastnet.onnx.export(model, folder / "net.onnx")
    return onnxruntime.InferenceSession(str(folder / "net.onnx")).run(None, {"input": X})[0]


@pytest.mark.parametrize("dtype", DTYPES)
def test_onnx(tmp_path, dtype):
    for model, X in cases(dtype):
        outputs = in_onnx(tmp_path, model, X.astype(dtype))
        assert_close(outputs, forward(model, X), dtype)
        assert in_onnx(tmp_path, model, X[:0].astype(dtype)).shape == outputs[:0].shape


@pytest.mark.slow
@pytest.mark.parametrize("compiler", [SANITIZED, [*C99, "-O3"]], ids=["sanitized", "optimised"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_c_and_its_jacobian(tmp_path, dtype, compiler):
    pairs = cases(dtype)
    for (model, X), (outputs, jacobians) in zip(pairs, run_networks(tmp_path, pairs, compiler), strict=True):
        assert_close(outputs, forward(model, X), dtype)
        assert_close(jacobians, slopes(model, X), dtype)


@pytest.mark.slow
@pytest.mark.parametrize("width", [2, 4, 5])
def test_a_norm_narrower_than_a_vector_compiles_without_a_warning(tmp_path, width):
    for design in {"output": "softmax"}, {"output": "relu", "skips": [(0, 0)]}:
        fastnet.c.export(network([width, width], design | {"layer_norm": [0]}, np.float32), tmp_path / "net.c")
        compile_in(tmp_path, C99, "-O3", "-march=native", "-c", "net.c")


@pytest.mark.slow
def test_a_norm_keeps_its_digits_far_from_zero_and_shows_an_overflow(tmp_path):
    net = network([4, 4], {"layer_norm": [0]}, np.float32)
    net.weights, net.biases = [np.eye(4)], [np.zeros(4)]
    X = np.array([[1e4, 1e4 + 1, 1e4 + 2, 1e4 + 5], [3, 3, 3, 3], [1e30, -1e30, 0, 0]], np.float32)
    for outputs in in_onnx(tmp_path, net, X), run_networks(tmp_path, [(net, X)])[0][0]:
        assert_close(outputs[:2], forward(net, X[:2].astype(float)), np.float32)
        assert np.isnan(outputs[2]).all()


@pytest.mark.slow
def test_a_table_with_a_skip_from_its_features(tmp_path):
    @dataclass
    class Letters:
        categories = "a", "b", "c"
        by_spelling = by_meaning = {"a": 0, "b": 1, "c": 2}  # noqa: RUF012

        def likely_spellings(self):
            return self.by_spelling

    designs = {"layer_norm": True}, {"layer_norm": True, "skips": [(0, 1)]}
    nets = [network([3, 8, 3, 1], design, np.float32) for design in designs]
    fields, encodings = [Field("letter", "category", Letters())], [[Features(0, (), 3, 1.0)]] * 2
    table = Table(fields, encodings, list(map(chain_of, nets)), Amount(1.0, 0.0, None, None))
    c.write(table, tmp_path / "t.c", None)
    onnx.write(table, tmp_path / "t.onnx")
    calls = "".join(f'row.letter = "{each}"; t_predict(&row, &y); printf("%.17g ", y);' for each in "abcd")
    main = f'#include <stdio.h>\n#include "t.h"\nint main(void) {{ t_row row; double y; {calls} return 0; }}\n'
    expected = forward(Ensemble(nets), np.eye(4, 3))[:, 0]
    assert_close(list(map(float, output_of(tmp_path, main, ["t.c"], SANITIZED).split())), expected, np.float32)
    session = onnxruntime.InferenceSession(str(tmp_path / "t.onnx"))
    assert_close(session.run(None, {"letter": np.array(list("abcd"), object)})[0], expected, np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_header_gives_true_sizes(tmp_path, dtype):
    deep = [8, *[40] * 12, 2], {"layer_norm": True, "skips": [(i, i) for i in range(1, 12)]}
    every = {"activation": ACTIVATIONS, "output": "softmax", "layer_norm": True, "skips": [(0, 1), (1, 3)]}
    for design in (
        deep,
        ([40] * (len(ACTIVATIONS) + 2), every),
        DESIGNS["end to end"],
        DESIGNS["nested and overlapping"],
    ):
        fastnet.c.export(network(*design, dtype), tmp_path / "net.c")
        assert_header_gives_true_sizes(tmp_path, "net")


def test_skips_in_a_row_share_their_stack(tmp_path):
    fastnet.c.export(network([7] * 9, {"skips": [(i, i) for i in range(8)]}), tmp_path / "net.c")
    assert "#define NET_ASIDE 7 " in (tmp_path / "net.c").read_text()


def test_a_node_that_cannot_be_written_is_named_and_leaves_no_file(tmp_path):
    class RootMeanSquareNorm(LayerNorm):
        pass

    graph, arrays = describe("net", Network([2, 2])), [np.ones(2), np.zeros(2)]
    graph.chains[0].steps.append(Step(RootMeanSquareNorm(0, 2), arrays))
    with pytest.raises(TypeError, match="layer 0 has a RootMeanSquareNorm node, which cannot be written in ONNX"):
        onnx.write(graph, tmp_path / "net.onnx")
    with pytest.raises(TypeError, match="layer 0 has a RootMeanSquareNorm node, which cannot be written in C"):
        c.write(graph, tmp_path / "net.c", None)
    graph.chains[0].steps.insert(0, Step(LayerNorm(0, 2), arrays))
    with pytest.raises(TypeError, match="LayerNorm node before the first product"):
        c.write(graph, tmp_path / "net.c", None)
    assert not list(tmp_path.iterdir())
