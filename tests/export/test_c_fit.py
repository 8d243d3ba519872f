"""Exported C fits where it is put: its header's sizes are true, and its names are not the system's."""

import re
import subprocess

import numpy as np
import pytest

from fastnet import Network, c
from fastnet.table import TableClassifier, TableRegressor
from tests.support.c import assert_header_gives_true_sizes, compile_in
from tests.support.child import ROOT

pytestmark = pytest.mark.slow

RELEASED = ROOT / "tests" / "table" / "released" / "format_3"
HEADERS = "errno fcntl fenv float inttypes limits locale math pthread signal stdint stdio stdlib string time unistd"


@pytest.fixture(params=["regressor", "classifier", "network"])
def model(request):
    if request.param != "network":
        kind = TableRegressor if request.param == "regressor" else TableClassifier
        return kind.load(RELEASED / f"{request.param}.npz")
    X, net = np.random.default_rng(0).normal(500, 90, (30, 20)), Network([20, 64, 3], 0, output="softmax")
    net.fit(X, np.arange(30) % 3, epochs=1)
    return net


def test_the_header_gives_true_sizes(model, tmp_path):
    c.export(model, tmp_path / "model.c")
    assert_header_gives_true_sizes(tmp_path, "model")


def test_no_name_of_a_model_can_make_one_of_the_systems_macros(model, tmp_path):
    c.export(model, tmp_path / "size.c")
    includes = [f"-include{name}.h" for name in HEADERS.split()]
    compile_in(tmp_path, ["g++"], *includes, "-fsyntax-only", "size.c")
    endings = tuple(re.findall(r"\b(?:size|SIZE)(_\w+)", (tmp_path / "size.c").read_text()))
    macros = subprocess.check_output(["g++", *includes, "-E", "-dM", "-"], input="", text=True)
    assert [name for name in re.findall(r"#define ([A-Za-z]\w*)", macros) if name.endswith(endings)] == []
