"""Networks and ensembles in C: compiled, run and compared with `predict` and `jacobian`."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastnet import Ensemble, Network, c
from fastnet.cli import main
from tests.support.c import C99, CORTEX_M4, SANITIZED, compile_in, output_of, run_networks
from tests.support.inside.model import ACTIVATIONS, OUTPUTS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
DTYPES = np.float64, np.float32


def network(sizes, seed=0, **settings):
    return Network(sizes, seed, **{"activation": "tanh", "output": "identity", "init": "scaled"} | settings)


def with_rows(model, inputs):
    return model, np.random.default_rng(0).standard_normal((5, inputs)).astype(np.float32).astype(float)


def every_kind(dtype, output):
    """Every activation, more inputs than are scaled at once, and widths for each of the loops."""
    widths = np.resize([83, 3, 64, 1, 17, 9, 33, 5], len(ACTIVATIONS)).tolist()
    return with_rows(network([150, *widths, 4], activation=ACTIVATIONS, output=output, dtype=dtype), 150)


def assert_agree(folder, cases, compiler):
    for (model, X), results in zip(cases, run_networks(folder, cases, compiler), strict=True):
        expected = model.predict(X), model.jacobian(X)
        assert expected[1].any()
        for ours, theirs in zip(results, expected, strict=True):
            assert_allclose(ours, theirs, rtol=0, atol=200 * np.finfo(theirs.dtype).eps * np.abs(theirs).max())


@pytest.mark.parametrize(
    "compiler",
    [SANITIZED, [*C99, "-O3", "-march=native"], [*C99, "-Ofast"], ["g++", "-std=c++11", "-O2"]],
    ids=["sanitized", "native", "fast-math", "c++"],
)
def test_two_models_in_one_program_agree_with_python(tmp_path, compiler):
    assert_agree(tmp_path, [every_kind(np.float64, "softmax"), every_kind(np.float32, "sigmoid")], compiler)


@pytest.mark.parametrize("compiler", [SANITIZED, [*C99, "-O3"]], ids=["sanitized", "optimised"])
def test_the_smallest_and_most_lopsided_shapes(tmp_path, compiler):
    shapes = [1, 1], [200, 2], [2, 3, 70]
    assert_agree(tmp_path, [with_rows(network(sizes), sizes[0]) for sizes in shapes], compiler)


@pytest.mark.parametrize("level", ["-O2", "-O3"])
@pytest.mark.parametrize(("dtype", "width"), [(np.float64, 16), (np.float32, 32)])
def test_widths_that_leave_no_rest_compile_without_a_warning(tmp_path, dtype, width, level):
    shapes = [2, width, width, 1], [4, width, 3], [width, width], [width, 1]
    assert_agree(tmp_path, [with_rows(network(sizes, dtype=dtype), sizes[0]) for sizes in shapes], [*C99, level])


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_activation_agrees_out_to_the_largest_numbers(tmp_path, dtype):
    limits, cases = np.finfo(dtype), []
    sizes = [0, 1e-30, 1e-8, 0.3, 1, 5, 20, 80, 87, 88.5, 100, 700, 709.5, 1000, 1e15, 1e30, limits.max / 4]
    Z = np.outer([1, -1], sizes).reshape(-1, 1).astype(dtype)
    for name in ACTIVATIONS:
        net = network([1, 1, 1], activation=name, dtype=dtype)
        net.weights, net.biases = [np.ones((1, 1))] * 2, [np.zeros(1)] * 2
        cases.append((net, Z))
    for name in set(OUTPUTS) - set(ACTIVATIONS):
        net = network([1, 2], output=name, dtype=dtype)
        net.weights, net.biases = [np.array([[1, -1]])], [np.zeros(2)]
        cases.append((net, Z[abs(Z[:, 0]) < np.log(limits.max)] if name == "exp" else Z))
    with_nan = [(net, np.vstack([X, [np.nan]])) for net, X in cases]
    for (net, X), (outputs, slopes) in zip(cases, run_networks(tmp_path, with_nan), strict=True):
        assert_allclose(outputs[:-1], net.predict(X), rtol=100 * limits.eps, atol=100 * limits.tiny, err_msg=repr(net))
        assert_allclose(slopes[:-1], net.jacobian(X), rtol=20 * limits.eps, atol=20 * limits.eps, err_msg=repr(net))
        assert np.isnan(outputs[-1]).all()


def test_scalings_and_ensembles_keep_the_datas_own_units(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, 3)) * [100, 1e-6, 1] + [1.7e9, 0, 5]  # float32 could not tell the first apart
    Y = np.column_stack([X[:, 0], 1e4 * X[:, 1]])
    single, one, other = network([3, 8, 2], dtype=np.float32), network([3, 8, 2]), network([3, 20, 5, 2], 1)
    for net in single, one:
        net.fit(X, Y, epochs=1, scale=True)
    other.scaling = replace(one.scaling, output_shift=np.zeros(2), input_factor=one.scaling.input_factor / 2)
    models = single, Ensemble([one, other, network([3, 2])])
    for model, (outputs, slopes) in zip(
        models, run_networks(tmp_path, [(each, X) for each in models], SANITIZED), strict=True
    ):
        tolerance = 1e-5 if model is single else 1e-12
        spreads = np.abs(model.predict(X) - model.predict(X).mean(axis=0)).max(axis=0)
        allowed = tolerance * spreads + 4 * np.spacing(np.abs(outputs))
        assert (np.abs(outputs - model.predict(X)) <= allowed).all()
        sizes = np.abs(model.jacobian(X)).max(axis=0)
        assert_allclose(slopes / sizes, model.jacobian(X) / sizes, rtol=0, atol=tolerance)
    assert "void m0_predict(const double *inputs, double *outputs);" in (tmp_path / "m0.h").read_text()


def test_released_files(tmp_path):
    folder = ROOT / "tests" / "release" / "a4abad3"
    models = [Network.load(folder / f"{name}.npz") for name in ("command_pixels", "command_regression")]
    cases = [(net, np.random.default_rng(0).uniform(0, 255, (3, net.sizes[0])).round()) for net in models]
    ensemble = Ensemble.load(folder / "ensemble.npz")
    assert_agree(tmp_path, [*cases, with_rows(ensemble, ensemble.networks[0].sizes[0])], C99)
    assert main(["export", str(folder / "ensemble.npz"), str(tmp_path / "command.c"), "--name", "m2"]) == 0
    assert (tmp_path / "command.c").read_text().replace("command.h", "m2.h") == (tmp_path / "m2.c").read_text()


def test_it_needs_only_maths_and_memory_functions_and_has_nothing_writable(tmp_path):
    c.export(every_kind(np.float64, "softmax")[0], tmp_path / "net.c")
    compile_in(tmp_path, C99, "-fPIC", "-fno-stack-protector", "-Wvla", "-Wstack-usage=4096", "-c", "net.c")
    listed = subprocess.run(["nm", "net.o"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    kinds = {name: kind for *_, kind, name in map(str.split, listed.splitlines())}
    assert set(kinds.values()) <= set("TtrU")
    assert {name for name in kinds if kinds[name] == "T"} == {"net_predict", "net_jacobian"}
    assert {name for name in kinds if kinds[name] == "U"} <= {"memcpy", "memset", "copysign", "fma"}


def test_it_links_for_a_cortex_m(tmp_path):
    c.export(every_kind(np.float32, "softmax")[0], tmp_path / "net.c")
    program = '#include "net.h"\nfloat x[NET_INPUTS];\nint main(void) { net_predict(x, x); return x[0] > 0; }\n'
    (tmp_path / "main.c").write_text(program)
    compile_in(tmp_path, CORTEX_M4, "-Os", "--specs=rdimon.specs", "main.c", "net.c", "-lm", "-o", "program.elf")
    image = (tmp_path / "program.elf").read_bytes()
    assert b"net_predict" in image
    assert b"__aeabi_dmul" not in image  # a float32 network without a scaling needs no double arithmetic


def test_any_stem_compiles_and_models_can_share_a_file(tmp_path):
    stems = {"2 fast-net.v1": "model_2_fast_net_v1", 'a"b\\c??\n': "a_b_c", "int": "int", "Åß": "A_u00df"}
    net, text = network([1, 1]), "#include <stdio.h>\n"
    for stem in stems:
        c.export(net, tmp_path / f"{stem}.c")
        text += (tmp_path / f"{stem}.c").read_text()
    calls = "".join(f'x = 2; {name}_predict(&x, &x); printf("%.17g ", x);' for name in stems.values())
    printed = output_of(tmp_path, f"{text}int main(void) {{ double x; {calls} return 0; }}\n", [])
    assert_allclose(list(map(float, printed.split())), net.predict([2.0]).repeat(len(stems)), rtol=1e-15)


def test_the_manuals_programs_print_what_it_says(tmp_path, monkeypatch):
    pytest.importorskip("fastnet.table")
    page, names = (ROOT / "docs" / "c.md").read_text(encoding="utf-8"), {}
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)), names)
    for_network, for_table = re.findall(r"^```c\n(#include.*?)^```", page, re.MULTILINE | re.DOTALL)
    speed, reached = map(float, re.findall(rb"\d+\.\d+", output_of(tmp_path, for_network, ["drag.c"])))
    assert reached == pytest.approx(names["net"].predict([speed, 1.2])[0], abs=0.02)
    assert (speed, reached) == pytest.approx(((300 / 0.36) ** 0.5, 300), rel=0.01)
    label, chance = output_of(tmp_path, for_table, ["loans.c"]).split()
    row = names["pd"].DataFrame({"Income": [52_000], "Home town": "bath", "Opened": np.datetime64("2024-01-31")})
    assert label.decode() == names["model"].predict(row)[0]
    assert float(chance) == pytest.approx(names["model"].predict_proba(row).max(), abs=1e-3)
