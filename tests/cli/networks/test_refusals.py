"""What cannot work is refused before training, and no file is harmed."""

import errno
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from fastnet import Network, functions
from tests.cli.networks.small_data import PIXELS, SMALL, X, assert_saved, trained_by_sgd, write_data


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "required"),
        ("fly", "invalid choice"),
        ("train --epoch 3", "unrecognized arguments: --epoch 3. See `fastnet train --help`"),
        ("train --epochs 0", "--epochs: expected a whole number, at least 1, got '0'"),
        ("train --batch-size 2.5", "--batch-size: expected a whole number"),
        ("train --eta nan", "expected a finite number above 0"),
        ("train --dropout 1", "--dropout: expected"),
        ("train --validation 0", "--validation: expected"),
        ("train --optimizer adam --momentum 0.9", "--momentum needs --optimizer sgd"),
        ("train --decimal comma", "--decimal needs a table"),
        ("train --cost huber --task classification", "--cost huber is for a regression"),
        ("train --nesterov", "--nesterov needs a --momentum"),
        ("train --early-stopping 3", "--early-stopping needs --validation"),
        ("train --schedule plateau", "--schedule plateau needs --validation"),
        ("train --sizes 784 10 --dropout 0.5", "--dropout needs a hidden layer"),
        ("train --sizes 784 10 --activation relu", "--activation needs a hidden layer"),
        ("train --plot curves.txt", "--plot must end in"),
    ],
)
def test_misuse_is_refused(refuse, command, cause):
    assert cause in refuse(command, status=2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--sizes 784 15 3", "--sizes must start with the data's 16 inputs"),
        ("--sizes 16 15 2", "each of its 3 classes, got 16 15 2"),
        ("--activation relu tanh", "one name for each of 1 hidden layers"),
        ("--save absent/net.npz", "there is no folder"),
        ("--plot absent/curves.png", "there is no folder"),
        ("--save root", "got a folder's"),
        ("--save new/", "got a folder's"),
        ("--save ./data.npz", "it is also --data"),
        ("--save a.png --plot a.png", "it is also --save"),
    ],
)
def test_what_cannot_work_is_refused_before_training(refuse, flags, cause):
    assert cause in refuse(f"{SMALL} {flags}")
    assert sorted(os.listdir()) == ["data.npz", "root"]


def test_augment_refuses_colour_images(refuse):
    write_data(PIXELS.reshape(120, 2, 2, 4))
    assert "--augment needs greyscale images" in refuse(f"{SMALL} --augment")


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_save_does_not_replace_a_special_file(refuse):
    os.mkfifo("pipe")
    assert "not a regular file" in refuse(f"{SMALL} --save pipe")
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("command", [f"{SMALL} --save kept.png", f"{SMALL} --plot kept.png", "export net.npz kept.png"])
def test_a_read_only_file_is_refused_at_once(refuse, command):
    Network([2, 2]).save("net.npz")
    Path("kept.png").write_text("earlier")
    Path("kept.png").chmod(0o444)
    assert "cannot write kept.png: it is read-only" in refuse(command)
    assert Path("kept.png").read_text() == "earlier"


def test_a_protected_folder_is_tried_once_and_refused_by_the_users_path(refuse, monkeypatch):
    tried, open_path = [], Path.open

    def open_or_deny(path, mode="r", *args, **kwargs):
        if "w" in mode:
            tried.append(path)
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return open_path(path, mode, *args, **kwargs)

    monkeypatch.setattr(Path, "open", open_or_deny)
    assert refuse(f"{SMALL} --save net.npz") == "fastnet: error: net.npz: Permission denied"
    assert len(tried) == 1


def test_missing_extras_are_named_at_once(refuse, monkeypatch):
    Network([2, 2]).save("net.npz")
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install matplotlib" in refuse(f"{SMALL} --plot curves.png")
    assert "pip install onnx" in refuse("export net.npz net.onnx")


@pytest.mark.parametrize("flags", ["", "--optimizer sgd"])
def test_divergence_leaves_an_earlier_file_alone(refuse, flags):
    Path("net.npz").write_text("earlier")
    line = refuse(
        f"{SMALL} --activation identity --output identity --task classification --eta 1e100 --save net.npz {flags}"
    )
    assert "diverged in epoch 0" in line
    assert Path("net.npz").read_text() == "earlier"


def test_export_runs_in_onnx_runtime_and_spares_its_source(run, refuse):
    runtime = pytest.importorskip("onnxruntime")
    net = trained_by_sgd()
    net.save("net.npz")
    run("export net.npz net.onnx")
    [outputs] = runtime.InferenceSession("net.onnx").run(None, {"input": X})
    np.testing.assert_allclose(outputs, net.predict(X), rtol=1e-12)
    assert "it is also the network" in refuse("export net.npz net.npz")
    assert_saved(net)


def test_a_file_that_needs_a_users_function_is_refused_by_its_name(refuse):
    Network([16, 4, 3], 0, activation=functions.Activation("double", lambda z: 2 * z, lambda z: 2.0)).save("net.npz")
    for command in "evaluate net.npz --data data.npz", "export net.npz net.onnx":
        assert "needs its own activation 'double'" in refuse(command)
