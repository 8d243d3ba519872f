"""A container's limits on CPU time and memory, in mock cgroups."""

import sys
from unittest.mock import Mock

import pytest

from fastnet import Network
from tests.support.inside import machine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Gives a function that puts the process in mock cgroups, on a machine of 64 cores."""

    def enter(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    machine.enter_mock_cgroups(monkeypatch, tmp_path, tmp_path / "membership", core_count=64)
    return enter


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        pytest.param("0::/", {"cpu.max": "400000 100000"}, 4, id="container"),
        pytest.param("0::/", {"cpu.max": "max 100000"}, 64, id="no quota"),
        pytest.param("0::/", {"cpu.max": "10000 100000"}, 1, id="a tenth of a core"),
        pytest.param("0::/", {"cpu.max": "120000 50000"}, 2, id="rounded down"),
        pytest.param("0::/", {"cpu.max": "150000 100000"}, 2, id="rounded up"),
        pytest.param("0::/a b/c:d", {"a b/c:d/cpu.max": "300000 100000"}, 3, id="own group"),
        pytest.param("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2, id="parent"),
        pytest.param("0::/a", {"b/cpu.max": "100000 100000"}, 64, id="another's group"),
        pytest.param("3:cpu,cpuacct:/docker/a\n0::/", version_1("cpu", 300_000), 3, id="version 1, container"),
        pytest.param("3:cpu:/a", version_1("cpu", -1) | version_1("cpu/a", 500_000), 5, id="version 1, own group"),
        pytest.param("3:cpu:/\n2:cpuset:/a", version_1("cpu/a", 100_000), 64, id="another controller"),
        pytest.param("0::/", {"cpu.max": "100000 0"}, 64, id="no period"),
        pytest.param("0::/", {"cpu.max": "100000"}, 64, id="one number"),
        pytest.param("", {}, 64, id="no cgroups"),
    ],
)
def test_a_cpu_quota_limits_the_threads(cgroups, membership, files, expected):
    cgroups(membership, files)
    assert machine.allowed_threads() == expected


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/memory.max": 1000, "a/b/memory.max": "max"}),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 1000}),
    ],
)
def test_a_memory_limit_is_found_likewise(cgroups, membership, files):
    cgroups(membership, files)
    machine.require_memory(1000)
    with pytest.raises(ValueError, match="sizes must fit"):
        machine.require_memory(1001)


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_other_systems_do_not_read_linuxs_files(cgroups, monkeypatch, system):
    cgroups("0::/", {"cpu.max": "100000 100000"})
    machine.set_system(monkeypatch, system)
    assert machine.allowed_threads() == 64


@pytest.mark.parametrize("answer", [-1, ValueError("unrecognized configuration name"), OSError(22, "Invalid argument")])
def test_a_system_that_cannot_tell_its_memory(cgroups, monkeypatch, answer):
    cgroups("0::/", {})
    monkeypatch.setattr("os.sysconf", Mock(side_effect=[answer] * 9))
    assert Network([3, 2]).sizes == (3, 2)
