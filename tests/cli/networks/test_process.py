"""Help, `info`, and how a command reports and stops."""

import ctypes
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pooch
import pytest

from fastnet import Network
from fastnet.cli import main
from tests.cli.networks.small_data import (
    SMALL,
)
from tests.support.inside import datasets, loading


@pytest.mark.parametrize("command", ["", "train", "evaluate", "predict", "export", "info"])
def test_help(run, command):
    assert run(f"{command} --help").startswith(f"usage: fastnet {command}")


def test_news_of_a_download_stays_off_stderr(capsys, monkeypatch):
    def load(name, folder):
        pooch.get_logger().info("Downloading from a mirror")
        raise FileNotFoundError("could not download\nMNIST")

    datasets.replace_file_search(monkeypatch, load)
    assert main(["train", "--data", "mnist"]) == 1
    assert capsys.readouterr() == ("Downloading from a mirror\n", "fastnet: error: could not download MNIST\n")


def test_a_warning_is_one_line(capsys, monkeypatch):
    monkeypatch.setattr(Network, "SGD", lambda *_: warnings.warn("mind\n  the gap", stacklevel=1))
    assert main(SMALL.split()) == 0
    assert capsys.readouterr().err == "fastnet: warning: mind the gap\n"


def test_ctrl_c_in_a_callback_from_c_is_not_lost(refuse, monkeypatch):
    def compile_for_a_while(*_):
        ctypes.CFUNCTYPE(None)(lambda: signal.default_int_handler(signal.SIGINT, None))()
        for _ in range(500):
            time.sleep(0.01)

    monkeypatch.setattr(Network, "SGD", compile_for_a_while)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        assert refuse(SMALL, status=130) == "fastnet: error: interrupted"
    finally:
        signal.signal(signal.SIGINT, before)


def test_info_works_for_a_user_without_a_home(run):
    with loading.failing_to_find_the_cache(RuntimeError("no home")):
        assert "Cache folder:  none (no home)" in run("info")


@pytest.mark.slow
def test_info_compiles_nothing(tmp_path):
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_NUM_THREADS": "1", "NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-m", "fastnet", "info"]
    environment = {**os.environ, **settings, "NUMBA_CPU_FEATURES": ""}
    out = subprocess.check_output(command, env=environment, text=True, timeout=60)
    facts = {name: fact.strip() for name, _, fact in (line.partition(":") for line in out.splitlines())}
    assert (facts["CPU"], facts["Vector width"], facts["Threads"]) == ("generic", "128 bits", "1")
    assert facts["Cache folder"] == str(tmp_path / "cache" / "fastnet")
    assert not (tmp_path / "cache").exists()


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")
@pytest.mark.parametrize(
    ("stop", "status", "cause"),
    [
        (lambda process: process.send_signal(signal.SIGINT), 130, "interrupted"),
        (lambda process: process.stdout.close(), 141, "pipe"),
    ],
)
def test_a_real_process_stops_in_one_line(stop, status, cause):
    start = (
        "import signal, sys; from fastnet.cli import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    )
    command = [sys.executable, "-c", start, "train", "--epochs", "2000", "--save", "net.npz"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stdout if line.startswith("Epoch"))
            stop(process)
            assert process.wait(timeout=60) == status
        finally:
            process.kill()
        [line] = process.stderr.read().splitlines()
    assert line.startswith("fastnet: error: ")
    assert cause in line
    assert not Path("net.npz").exists()
