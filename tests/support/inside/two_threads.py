"""A pytest plugin (`-p tests.support.inside.two_threads`) for runs with NUMBA_NUM_THREADS=2.

Work that is large enough gets both threads, however slow or crowded the machine. The run fails if none did.
"""

from unittest.mock import patch

import pytest

from fastnet._engine.threads import program
from tests.support.inside.machine import lift_core_limit


@pytest.fixture(scope="session", autouse=True)
def _on_two_threads():
    run_parallel, teams = program._run_parallel, []

    def note(worker, schedule, threads):
        teams.append(threads)
        run_parallel(worker, schedule, threads)

    lift_core_limit()
    with patch.object(program, "_run_parallel", note):
        yield
    assert 2 in teams, "nothing ran on two threads"
