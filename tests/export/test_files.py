"""What an export writes, and what it refuses. Nothing here is compiled."""

import sys
from pathlib import Path

import numpy as np
import pytest

from fastnet import Ensemble, Network, c, onnx
from fastnet.cli import main
from tests.support.functions import own_huber, own_silu


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(("dtype", "real"), [(np.float64, "double"), (np.float32, "float")])
def test_the_signatures_follow_the_dtype_and_need_no_onnx(dtype, real, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    c.export(Network([2, 3], dtype=dtype), "net.c", name="drag")
    assert files() == ["net.c", "net.h"]
    assert f"void drag_predict(const {real} *inputs, {real} *outputs);" in Path("net.h").read_text()
    assert f"void drag_jacobian(const {real} *inputs, {real} *slopes);" in Path("net.h").read_text()


def test_a_refusal_names_its_cause_and_leaves_no_file():
    class Rounded(Ensemble):
        def predict(self, X):
            return super().predict(X).round()

    net, broken = Network([2, 2]), Network([2, 2])
    broken.biases[0][1] = np.inf
    for error, message, arguments in [
        (TypeError, "own silu", (Ensemble([net, Network([2, 2, 2], activation=own_silu())]), "net.c")),
        (TypeError, "Rounded overrides predict", (Rounded([net]), "net.c")),
        (TypeError, "model must be a fastnet.Network", ("net.npz", "net.c")),
        (ValueError, r"biases\[0\] must hold finite", (broken, "net.c")),
        (ValueError, "suffix '.onnx'", (net, "net.onnx")),
        (ValueError, "suffix '.h'", (net, "net.h")),
        (ValueError, "name must be an ASCII letter.*'a-b'", (net, "net.c", "a-b")),
        (ValueError, "bytes of stack", (Network([1, 200_000, 1]), "net.c")),
        (FileNotFoundError, "no folder", (net, "absent/net.c")),
    ]:
        with pytest.raises(error, match=message):
            c.export(*arguments)
    with pytest.raises(ValueError, match=r"'\.c' is no suffix for ONNX.*fastnet\.c\.export"):
        onnx.export(net, "net.c")
    assert files() == []


def test_onnx_still_takes_a_name_that_means_no_other_format():
    pytest.importorskip("onnx")
    for name in "model", "model.pb":
        onnx.export(Network([2, 2]), name)
    assert files() == ["model", "model.pb"]


@pytest.mark.parametrize("failing", ["net.c", "net.h"])
@pytest.mark.parametrize("has_earlier", [False, True])
def test_both_files_are_written_or_neither(failing, has_earlier, monkeypatch):
    def replace_or_fail(draft, target, replace=Path.replace):
        if target.name == failing:
            raise OSError("the disk has gone")
        return replace(draft, target)

    if has_earlier:
        c.export(Network([3, 3]), "net.c")
    earlier = {name: Path(name).read_text() for name in files()}
    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(OSError, match="the disk has gone"):
        c.export(Network([2, 2]), "net.c")
    assert {name: Path(name).read_text() for name in files()} == earlier


@pytest.mark.parametrize("content", [b"int speed(void);\n", b"\xff\xfe", b"/* Calls a model exported by fastnet. */"])
def test_someone_elses_header_is_spared_and_so_is_its_source(content):
    for name in "pump.c", "pump.h":
        Path(name).write_bytes(content)
    with pytest.raises(ValueError, match=r"replace pump\.h, which fastnet did not write"):
        c.export(Network([2, 2]), "pump.c")
    assert [Path(name).read_bytes() for name in files()] == [content] * 2


def test_a_header_from_before_they_had_a_version_is_replaced():
    Path("pump.h").write_text('/* The model "old", exported by fastnet. Compile its .c file as C99 or C++')
    c.export(Network([2, 2]), "pump.c")
    assert "pump_predict" in Path("pump.h").read_text()


@pytest.mark.parametrize("stem", ["math", "features", "stdint", "Time", "unistd", "immintrin", "corecrt"])
def test_no_system_header_is_hidden(stem):
    with pytest.raises(ValueError, match=f"hide the system's <{stem}.h>"):
        c.export(Network([2, 2]), f"{stem}.c", name="other")
    c.export(Network([2, 2]), f"{stem}_model.c")
    assert files() == [f"{stem}_model.c", f"{stem}_model.h"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("net.txt", 2, "must be .onnx or .c, got '.txt'"),
        ("net", 2, "must be .onnx or .c, got ''"),
        ("net.onnx --name drag", 2, "--name is only for a .c file"),
        ("saved.c", 1, "cannot write saved.h: it is also the network"),
    ],
)
def test_the_command_refuses(arguments, status, message, capsys):
    Network([2, 2]).save("saved.h")
    assert main(["export", "saved.h", *arguments.split()]) == status
    assert message in capsys.readouterr().err
    assert files() == ["saved.h"]
    assert Network.load("saved.h").sizes == (2, 2)


@pytest.mark.parametrize("as_saved", [lambda net: net, lambda net: Ensemble([net, net])])
def test_the_command_needs_no_cost_but_refuses_an_activation(as_saved, capsys):
    as_saved(Network([2, 2, 2], activation=own_silu())).save("own.npz")
    assert main(["export", "own.npz", "own.c"]) == 1
    assert "'own silu', and Python code cannot be exported" in capsys.readouterr().err
    as_saved(Network([2, 2], 0, cost=own_huber(), init="glorot")).save("net.npz")
    assert main(["export", "net.npz", "net.c"]) == 0
    assert files() == ["net.c", "net.h", "net.npz", "own.npz"]
    written = Path("net.c").read_text()
    c.export(as_saved(Network([2, 2], 0, init="glorot")), "net.c")
    assert Path("net.c").read_text() == written
