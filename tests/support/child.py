"""Calling a function in a new process, with a time limit. Arguments and results travel as JSON."""

import faulthandler
import gc
import importlib
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

# Seconds: enough to compile on a slow and busy machine, so only a hang reaches it. An emulated CPU needs more.
TIME_LIMIT = int(os.environ.get("TEST_TIME_LIMIT", 240))
ROOT = Path(__file__).resolve().parents[2]

_THREAD_SETTINGS = ("OMP_", "GOMP_", "NUMBA_THREADING_LAYER")


def environment(threads=2, **variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_THREAD_SETTINGS)}
    # pip's TBB lies where the loader does not look.
    if variables.get("NUMBA_THREADING_LAYER") == "tbb":
        kept["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [f"{sys.prefix}/lib", kept.get("LD_LIBRARY_PATH")]))
    kept["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, [ROOT, kept.get("PYTHONPATH")])))
    return kept | {"NUMBA_NUM_THREADS": str(threads)} | {name: str(value) for name, value in variables.items()}


class Child:
    """A context in which `function(*arguments)` runs, with `threads` threads however few cores there are.

    A package in the folder `cwd` takes the place of the installed one.
    """

    def __init__(self, function, *arguments, cwd=ROOT, threads=2, **variables):
        self._folder = TemporaryDirectory()
        self._result, self._errors = Path(self._folder.name, "result"), Path(self._folder.name, "errors")
        call = json.dumps([function.__module__, function.__name__, arguments, str(self._result)])
        with self._errors.open("w") as errors:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, call],
                cwd=cwd,
                env=environment(threads, **variables),
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if hasattr(os, "killpg"):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)  # with any workers that it left
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    @property
    def stderr(self):
        return self._errors.read_text()

    def result(self):
        status = self.process.wait(TIME_LIMIT + 10)
        assert status == 0, f"the child ended with status {status}:\n{self.stderr}"
        return json.loads(self._result.read_text())


def copy_package(folder):
    """A copy of fastnet without its data, for a child whose `cwd` is that folder."""
    [source] = importlib.import_module("fastnet").__path__
    return shutil.copytree(source, folder / "fastnet", ignore=shutil.ignore_patterns("*.gz", "__pycache__"))


def run(function, *arguments, **options):
    with Child(function, *arguments, **options) as child:
        return child.result()


def run_script(source, **variables):
    """What a script prints. Unlike a `Child`, it starts with nothing imported or patched."""
    command = [sys.executable, "-c", source]
    ended = subprocess.run(command, env=environment(**variables), capture_output=True, text=True, timeout=TIME_LIMIT)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.strip()


def forked(function):
    """`function()`, from a fork of this process."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=lambda: writer.send(function()))
    process.start()
    writer.close()
    result = reader.recv()
    process.join()
    return result


def _main():
    from tests.support.inside.machine import lift_core_limit  # not above: `forked` must work before fastnet is imported

    faulthandler.enable()
    faulthandler.dump_traceback_later(TIME_LIMIT, exit=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    module, name, arguments, result = json.loads(sys.argv[1])
    gc.set_threshold(50_000)  # collecting Numba's objects is much of a child's time, here and at exit
    lift_core_limit()
    Path(result).write_text(json.dumps(getattr(importlib.import_module(module), name)(*arguments)))
    gc.freeze()


if __name__ == "__main__":
    _main()
