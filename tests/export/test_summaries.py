"""What the C header and the ONNX metadata say of a model and its inputs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastnet
import fastnet.onnx
from fastnet import Ensemble, Network
from fastnet.table import TableRegressor

onnx = pytest.importorskip("onnx")


def exported(model, folder):
    fastnet.c.export(model, folder / "net.c")
    fastnet.onnx.export(model, folder / "net.onnx")
    header, saved = (folder / "net.h").read_text(), onnx.load(folder / "net.onnx")
    metadata = {each.key: each.value for each in saved.metadata_props}
    assert metadata.pop("fastnet_version") == saved.producer_version == fastnet.__version__
    assert f"fastnet {fastnet.__version__}" in header
    return header, {key: json.loads(value) for key, value in metadata.items()}


def test_names_centres_and_spreads(tmp_path):
    X = pd.DataFrame({"pressure": [9e4, 11e4] * 50, "gap */": [0.001, 0.001, 0.005, 0.005] * 25})
    net = Network([2, 3, 1], 0, output="identity")
    net.fit(X, np.arange(100.0), epochs=1, scale=True)
    header, metadata = exported(net, tmp_path)
    assert "Layer sizes: 2-3-1." in header
    assert "0  'pressure'  centre 100000, spread 10000\n" in header
    assert r"1  'gap \x2a/'  centre 0.003, spread 0.002" in header
    assert metadata == {
        "input_names": list(X),
        "layer_sizes": [[2, 3, 1]],
        "layer_norm": [[]],
        "skips": [[]],
        "pixel_range": [None],
        "input_centre": [pytest.approx([1e5, 0.003])],
        "input_spread": [pytest.approx([1e4, 0.002])],
    }


@pytest.mark.parametrize("top", [1, 255])
def test_the_range_of_pixels(tmp_path, top):
    X = np.random.default_rng(0).integers(256, size=(50, 784)) / (255 / top)
    net = Network([784, 2], 0)
    net.fit(X, np.arange(50) % 2, epochs=1)
    header, metadata = exported(net, tmp_path)
    assert f"from 0 to {top}." in header
    assert header.count("\n") < 50  # no line for each pixel
    assert metadata["pixel_range"] == [[0, top]]


def test_an_untrained_ensemble_has_only_sizes(tmp_path):
    header, metadata = exported(Ensemble([Network([2, 3, 1]), Network([2, 1]), Network([2, 3, 1])]), tmp_path)
    assert "Layer sizes of networks 0, 2: 2-3-1.\n\n   Layer sizes of network 1: 2-1. */" in header
    assert metadata.pop("layer_sizes") == [[2, 3, 1], [2, 1], [2, 3, 1]]
    assert metadata.pop("input_names") is None
    assert metadata.pop("layer_norm") == metadata.pop("skips") == [[]] * 3
    assert list(metadata.values()) == [[None] * 3] * 3


def test_norms_and_skips_tell_networks_of_one_size_apart(tmp_path):
    sizes = [2, 3, 3, 3, 1]
    members = Network(sizes), Network(sizes, layer_norm=[0, 2], skips=[(2, 2), (1, 2)])
    header, metadata = exported(Ensemble(members), tmp_path)
    assert "of network 0: 2-3-3-3-1.\n\n" in header
    assert "of network 1: 2-3-3-3-1.\n   Layers with a layer norm, counted from 0: 0, 2.\n" in header
    assert "to a layer's output: (1, 2), (2, 2). */" in header
    assert (metadata["layer_norm"], metadata["skips"]) == ([[], [0, 2]], [[], [[1, 2], [2, 2]]])


def test_a_table_names_its_inputs_and_centres_its_numbers(tmp_path):
    model = TableRegressor.load(Path(__file__).parents[1] / "table" / "released" / "regressor.npz")
    header, metadata = exported(model, tmp_path)
    assert metadata["input_names"] == [each.name for each in onnx.load(tmp_path / "net.onnx").graph.input]
    centres = dict(zip(metadata["input_names"], metadata["input_centre"][0], strict=True))
    assert centres["town"] is None
    assert f"'area'  centre {centres['area']:.12g}," in header
