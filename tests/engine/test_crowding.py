"""Threads that do not get their cores must finish, and agree."""

import os
import signal
import subprocess
import sys
import time

import numba
import pytest

from tests.support import work
from tests.support.child import TIME_LIMIT, Child, run, run_script
from tests.support.inside import machine
from tests.support.inside.teams import PURPOSES, largest_teams, real_threads

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")]


def bits_and_team():
    with largest_teams() as teams:
        return work.bits(), teams.get("train", 1)


def pin_every_thread():
    core = min(os.sched_getaffinity(0))
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), {core})


def under_thread_limit():
    seen = bits_and_team()
    machine.set_openmp_limit(8)
    return seen, bits_and_team()


def test_openmps_thread_limit_is_honoured_and_would_do_no_harm_if_it_were_not(plain):
    assert run(under_thread_limit, threads=8, OMP_THREAD_LIMIT=1) == [[plain["float64"], team] for team in (1, 8)]


def resting():
    """Which programs still get a team after all threads came to every region, and after some did not."""
    machine.rest_for_ever_after_any_stall()
    with real_threads() as punctual:
        work.bits()
    numba.set_parallel_chunksize(2)  # one thread runs both iterations, so the second is late
    work.bits()
    with largest_teams() as after_a_stall:
        return sorted(punctual), work.bits(), sorted(after_a_stall)


def test_calls_keep_to_one_thread_after_a_thread_missed_its_region(plain):
    punctual, bits, after_a_stall = run(resting, NUMBA_THREADING_LAYER="workqueue")
    assert (punctual, bits, after_a_stall) == (sorted(PURPOSES), plain["float64"], [])


def pinned(after_start):
    if after_start:
        work.bits()
    pin_every_thread()
    return bits_and_team()


@pytest.mark.parametrize("after_start", [False, True])
def test_eight_threads_on_one_core_finish(plain, after_start):
    assert run(pinned, after_start, threads=8) == [plain["float64"], 8]


def losing_cores():
    net, teams_by_epoch = work.modern_network(), []

    def keep_one_core(*_):
        teams_by_epoch.append(teams.copy())
        teams.clear()
        machine.set_cores(1)

    with largest_teams() as teams:
        work.fit(net, *work.examples(530), callbacks=[keep_one_core])
    return teams_by_epoch, work.parameters(net)


def test_a_run_that_loses_its_cores_goes_on_with_one_thread(plain):
    (first, second), parameters = run(losing_cores, threads=8)
    assert (first["train"], second, parameters) == (8, {}, plain["float64"]["fit"])


def test_the_thread_count_follows_the_affinity():
    script = """
import os
from tests.support.inside import machine
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
print(machine.allowed_threads())
"""
    assert run_script(script, threads=8) == "1"


def test_cores_are_not_lost_when_openmp_binds_the_calling_thread():
    script = """
import numba
from tests.support.inside import machine
numba.get_num_threads()
print(machine.cores())
"""
    assert int(run_script(script, OMP_PROC_BIND="true")) == len(os.sched_getaffinity(0))


def beside_a_busy_neighbour():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            return bits_and_team()
        finally:
            neighbour.kill()


def test_a_busy_neighbour_changes_nothing(plain):
    assert run(beside_a_busy_neighbour) == [plain["float64"], 2]


def test_being_stopped_and_continued_as_under_a_quota_changes_nothing(plain):
    deadline = time.monotonic() + TIME_LIMIT
    with Child(bits_and_team) as child:
        while child.process.poll() is None and time.monotonic() < deadline:
            child.process.send_signal(signal.SIGSTOP)
            time.sleep(0.003)
            child.process.send_signal(signal.SIGCONT)
            time.sleep(0.005)
        assert child.result() == [plain["float64"], 2]
