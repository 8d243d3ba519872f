"""The package as a whole: its version, and how far it rests on Numba's private names."""

import ast
import re
from importlib import metadata
from pathlib import Path

import pytest

import fastnet
from tests.support.child import run_script

PACKAGE = Path(fastnet.__file__).parent
WITHOUT_PRIVATE_NAMES = """
import sys
sys.modules["fastnet.kernels.jit.numba_private"] = None
"""


def test_the_version_is_the_installed_one():
    assert fastnet.__version__ == metadata.version("fastnet")


def dotted_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


def test_one_file_uses_numbas_private_names():
    users = [
        file.relative_to(PACKAGE).as_posix()
        for file in PACKAGE.rglob("*.py")
        if any(re.match(r"numba\.(core|np)\b", name) for name in dotted_names(file.read_bytes()))
    ]
    assert users == ["kernels/jit/numba_private.py"]


@pytest.mark.slow
def test_the_reference_and_mnist_work_without_them():
    script = """
import fastnet, fastnet.mnist, fastnet.reference

(X, Y), test_data = fastnet.mnist.load_sample()
net = fastnet.reference.BatchNetwork([784, 15, 10], seed=0)
net.SGD((X, Y), 1, 10, 3.0)
print(net.evaluate(test_data) / len(test_data[0]))
"""
    assert float(run_script(WITHOUT_PRIVATE_NAMES + script).split()[-1]) > 0.5


def failure_on_numba(version):
    script = f"""
import numba
import fastnet

numba.__version__, numba.version_info = "%d.%d.0" % {version}, numba.version_info._replace(short={version})
try:
    fastnet.Network([2, 2]).predict([0.0, 1.0])
except Exception as error:
    print(type(error).__name__, type(error.__cause__).__name__, error)
"""
    return run_script(WITHOUT_PRIVATE_NAMES + script)


@pytest.mark.slow
@pytest.mark.parametrize("minor", [59, 999])
def test_a_failure_on_an_untested_numba_names_the_tested_versions(minor):
    [oldest] = (name.removeprefix("numba>=") for name in metadata.requires("fastnet") if "numba>=" in name)
    expected = rf"RuntimeError ModuleNotFoundError .* Numba 0\.{minor}\.0\. It is tested with Numba {oldest} to 0\.\d+"
    assert re.match(expected, failure_on_numba((0, minor)))


@pytest.mark.slow
def test_a_failure_on_a_tested_numba_is_left_as_it_is():
    assert failure_on_numba((0, 60)).startswith("ModuleNotFoundError NoneType")
