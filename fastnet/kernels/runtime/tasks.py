"""The two workers: how threads share the ops of many batches.

`prange` does not promise that its iterations run at the same time, so a thread never waits for another
thread, only for tasks. Whatever stays unclaimed it takes itself, and so it can finish alone.
"""

from ..jit.cpu import atomic_add, atomic_advance, atomic_load, pause, yield_core
from ..jit.declare import kernel
from ..jit.target import CACHE_LINE
from ..jit.types import Ints, Reals, Struct, struct
from ..job import Job
from .ops import FIRST_ROW, OP_SIZE, ROW_STOP, OpList, new_batch, run_op

# Counters that threads share sit this many items apart, so that none is prefetched along with another.
COUNTER_SPACING = 2 * CACHE_LINE // 8
# Spins, of some 20 ns each, before taking another thread's task. That costs its cached weights.
_PATIENCE = 300
# Spins before giving the core away, in case the thread with the last task is waiting for it.
_SPINS_BEFORE_YIELD = 1500


@struct
class Schedule(Struct):
    """The same ops for each batch of `batch_size` places, from `start` to `stop`. See `Job` for places."""

    start: int
    stop: int
    batch_size: int
    job: Job
    ops: OpList
    tasks: Ints  # task t is the ops from tasks[t] to tasks[t + 1]
    phases: Ints  # phase p is the tasks from phases[p] to phases[p + 1]
    phase_count: int
    counters: Ints  # zero at the start of a call
    steps: Ints  # gains one for each batch, unless null. Counted here, so that Ctrl-C cannot come between.
    scratch: Reals  # `scratch_size` reals for each thread
    scratch_size: int


@kernel
def _run_task(schedule: Schedule, task: int, number: int, place: int, thread: int) -> None:
    """For the batch that starts at `place`."""
    job, position, size = schedule.job, place, min(schedule.batch_size, schedule.stop - place)
    if job.epoch_pitch:
        epoch = place // job.epoch_pitch
        position -= epoch * (job.epoch_pitch - job.epoch_rows)
        size = min(size, (epoch + 1) * job.epoch_rows - position)
    batch = new_batch()
    batch.job, batch.number, batch.size = job, number, size
    batch.scratch = schedule.scratch + thread * schedule.scratch_size
    for index in range(schedule.tasks[task], schedule.tasks[task + 1]):
        op = schedule.ops.table + index * OP_SIZE
        rows = min(op[ROW_STOP], size) - op[FIRST_ROW]
        if rows > 0:
            batch.position, batch.first_row, batch.rows = position + op[FIRST_ROW], op[FIRST_ROW], rows
            run_op(op, batch)


@kernel
def _try_task(schedule: Schedule, task: int, number: int, place: int, thread: int) -> bool:
    """Run a task of this batch unless another thread has claimed it."""
    claims = schedule.counters + (task + 1) * COUNTER_SPACING  # of how many batches it has been claimed
    if atomic_load(claims) != number or not atomic_advance(claims, number):
        return False
    _run_task(schedule, task, number, place, thread)
    atomic_add(schedule.counters, 1)
    return True


@kernel
def share_each_batch(schedule: Schedule, thread: int) -> None:
    """All threads work on each batch. A phase starts when every task of the one before has finished."""
    finished, due, patience, number = schedule.counters, 0, _PATIENCE, 0
    for place in range(schedule.start, schedule.stop, schedule.batch_size):
        for phase in range(schedule.phase_count):
            start, stop = schedule.phases[phase], schedule.phases[phase + 1]
            due += stop - start
            if start + thread < stop:
                _try_task(schedule, start + thread, number, place, thread)
            spins = 0
            while atomic_load(finished) < due:
                if spins == patience:
                    patience = _PATIENCE
                    for task in range(start, stop):
                        if _try_task(schedule, task, number, place, thread):
                            patience = 0  # its owner is away, so do not wait for it next time
                elif spins > _SPINS_BEFORE_YIELD:
                    yield_core()
                pause()
                spins += 1
        number += 1
    if thread == 0 and schedule.steps:
        schedule.steps[0] += number


@kernel
def take_whole_batches(schedule: Schedule, thread: int) -> None:
    """Each thread takes whole batches through its own task, which has its own matrices."""
    while True:
        place = schedule.start + atomic_add(schedule.counters, schedule.batch_size)
        if place >= schedule.stop:
            return
        _run_task(schedule, thread, 0, place, thread)
