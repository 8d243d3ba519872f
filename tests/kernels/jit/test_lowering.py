"""The kernels lower to each architecture's own vector instructions, with a full tile in registers."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.child import ROOT

pytestmark = pytest.mark.slow


def assembly_for(*target):
    command = [sys.executable, "-m", "tests.support.inside.lowering", *target]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def inner_loops(assembly):
    return [match[2] for match in re.finditer(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\t[jb][.\w]+\t\1$", assembly, re.MULTILINE)]


def assert_full_tile(assembly, multiply_add, spill):
    tiles = [loop for loop in inner_loops(assembly) if len(re.findall(multiply_add, loop)) == 24]
    assert tiles
    assert not any(re.search(spill, loop) for loop in tiles)


def test_aarch64():
    assembly = assembly_for("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", "float64")
    assert_full_tile(assembly["products.dense._multiply_strip.reals"], r"fmla\tv\d+\.2d", r"\bq\d+, \[sp")
    assert re.search("msr\tfpcr", assembly["runtime.launch._work"], re.IGNORECASE)
    assert re.search("msr\tfpcr", assembly["serving.calls.run_row"], re.IGNORECASE)
    assert re.search(r"\bv\d+\.2d", assembly["jacobian.times_slope.softplus"])
    assert_full_tile(assembly["lanes.step._multiply"], r"fmla\tv\d+\.2d", r"\bq\d+, \[sp")
    assert "isb" in assembly["runtime.tasks.share_each_batch"]


def test_avx512():
    assembly = assembly_for("x86_64-unknown-linux-gnu", "cooperlake", "+avx512f,+avx512bf16,+fma", "float32")
    for kernel in ("products.dense._multiply_strip.reals", "lanes.step._multiply"):
        assert_full_tile(assembly[kernel], r"vfmadd.*%zmm", r"zmm.*\(%rsp\)|\(%rsp\).*zmm")
    assert_full_tile(assembly["products.dense._multiply_strip.pairs"], "vdpbf16ps", r"zmm.*\(%rsp\)|\(%rsp\).*zmm")
    for kernel in ("step.activate.sigmoid", "step.activate.gelu", "step.costs.huber", "products.row.forward"):
        assert "%zmm" in assembly[kernel]
