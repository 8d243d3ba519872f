"""How many threads to use right now.

Whether small batches gain from a second core depends on how far apart the cores are and on who else wants
them, and both change during a run. Any number of threads gives the same bits, so it is safe to try.
"""

import time
from functools import lru_cache

from .. import heuristics
from . import machine

_FIRST_WAIT, _LONGEST_WAIT = 4, 32  # calls between trials. The wait doubles while they fail.
_TRIAL_CALLS = 2  # the first may have to wake threads and fill their caches
_TRIAL_SHARE = 16  # each is this many times shorter than a full call
_MOST_TRIAL_CYCLES = 2_000_000  # of a batch. Beyond this, a trial would cost more than it could find.

# A region ends only when all its threads have turned up. On a crowded machine one of them may wait a whole time
# slice for its core, which is far longer than a short call. After such a stall, calls keep to one thread for a while.
_STALL_SECONDS = 0.001  # longer than waking a thread, shorter than a time slice
_REST_PER_STALL = 8  # so stalls take about a ninth of the time
_LONGEST_REST_SECONDS = 1.0
_rest_until = 0.0


def usable_threads(planned: int) -> int:
    """The process may have forked, lost cores or stalled since the plan was made."""
    return 1 if time.perf_counter() < _rest_until else machine.allowed_threads(planned)


def note_late_thread(seconds: float) -> None:
    """A region of this length has just ended, in which the work ran out before all threads had come."""
    global _rest_until
    if seconds > _STALL_SECONDS:
        _rest_until = time.perf_counter() + min(_REST_PER_STALL * seconds, _LONGEST_REST_SECONDS)


class Pace:
    """Chooses the threads of each call in a run of training."""

    def __init__(self, cycles: int, allowed: int) -> None:
        most = heuristics.threads_that_pay(cycles, allowed)
        fewer = range((most - 1).bit_length() if cycles < _MOST_TRIAL_CYCLES else 0)
        self._options = [most, *(2**power for power in reversed(fewer))]
        self._batches = heuristics.batches_per_call(cycles)
        self._best, self._seconds = 0, 0.0  # an index into the options, and its time for a batch
        self._wait = self._calls_left = _FIRST_WAIT
        self._trials = 0

    def next_call(self) -> tuple[int, int]:
        """The threads, and the most batches, for the next call."""
        self._calls_left -= 1
        if self._calls_left >= 0 or len(self._options) == 1:
            return self._options[self._best], self._batches
        rivals = [i for i in (self._best - 1, self._best + 1) if 0 <= i < len(self._options)]
        rival = rivals[self._trials % len(rivals)]
        if self._calls_left <= -_TRIAL_CALLS:
            self._wait = self._calls_left = min(2 * self._wait, _LONGEST_WAIT)
            self._trials += 1
        return self._options[rival], max(1, self._batches // _TRIAL_SHARE)

    def record(self, threads: int, seconds_per_batch: float) -> None:
        if threads == self._options[self._best]:
            # The estimate falls at once but rises slowly, so that one slow call does not switch to a worse count.
            self._seconds = min(seconds_per_batch, 1.2 * self._seconds or seconds_per_batch)
        elif seconds_per_batch < self._seconds:
            self._best, self._seconds = self._options.index(threads), seconds_per_batch
            self._wait = self._calls_left = _FIRST_WAIT


@lru_cache(maxsize=64)
def pace_of(cycles: int, allowed: int) -> Pace:
    """Shared by runs of the same cost, so that many short ones learn as one long one does."""
    return Pace(cycles, allowed)
