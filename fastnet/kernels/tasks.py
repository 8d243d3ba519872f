"""How threads share a job.

`prange` does not promise that its iterations run at the same time, so a thread never waits for another
thread, only for tasks. Whatever stays unclaimed it takes itself, and so it can finish alone.
"""

from .compiler import inline, kernel
from .cpu import atomic_add, atomic_advance, atomic_load, pause, yield_core
from .job import COUNTER_SPACING, Job, Rule
from .step import run_op

# Spins, of some 20 ns each, before taking another thread's task. That costs its cached weights.
_PATIENCE = 300
# Spins before giving the core away, in case the thread with the last task is waiting for it.
_SPINS_BEFORE_YIELD = 1500


@kernel
def _run_task(job: Job, task: int, batch: int, first: int, rows: int, thread: int) -> None:
    """`rows` is how many there are from position `first` on, and may be more than a batch."""
    scratch = job.scratch + thread * job.scratch_size
    for index in range(job.tasks[task], job.tasks[task + 1]):
        op = job.ops[index]
        behind = op.lag * job.batch_size
        stop = min(op.row_stop, rows + behind)
        if op.row < stop and op.lag <= batch:
            run_op(job, op, batch - op.lag, first - behind, stop, scratch)


@inline
def _try_task(job: Job, task: int, batch: int, first: int, thread: int) -> bool:
    """Run a task of this batch unless another thread has claimed it."""
    claims = job.counters + (task + 1) * COUNTER_SPACING  # of how many batches it has been claimed
    if atomic_load(claims) != batch or not atomic_advance(claims, batch):
        return False
    _run_task(job, task, batch, first, job.stop - first, thread)
    atomic_add(job.counters, 1)
    return True


@kernel
def train(job: Job, thread: int) -> None:
    """All threads work on each batch. A phase starts when every task of the one before has finished."""
    finished, due, patience = job.counters, 0, _PATIENCE
    batch = 0
    for first in range(job.start, job.stop + job.lag * job.batch_size, job.batch_size):
        for phase in range(job.phase_count):
            start, stop = job.phases[phase], job.phases[phase + 1]
            due += stop - start
            if start + thread < stop:
                _try_task(job, start + thread, batch, first, thread)
            spins = 0
            while atomic_load(finished) < due:
                if spins == patience:
                    patience = _PATIENCE
                    for task in range(start, stop):
                        if _try_task(job, task, batch, first, thread):
                            patience = 0  # its owner is away, so do not wait for it next time
                elif spins > _SPINS_BEFORE_YIELD:
                    yield_core()
                pause()
                spins += 1
        batch += 1
    if thread == 0 and job.optimizer.rule != Rule.KEEP:
        job.optimizer.steps[0] += batch - job.lag


@kernel
def infer(job: Job, thread: int) -> None:
    """Each thread takes whole batches through its own task, in its own rows of the buffers."""
    top = thread * job.batch_size
    while True:
        start = job.start + atomic_add(job.counters, job.batch_size)
        if start >= job.stop:
            return
        _run_task(job, thread, 0, start - top, top + min(job.batch_size, job.stop - start), thread)
