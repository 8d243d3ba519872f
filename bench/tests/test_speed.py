"""`pytest --benchmark-only`: the installed contenders side by side, on whole calls."""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache

import pytest

from bench.harness.contenders import BATCH, FASTNET, JAX, LOOP, TORCH, Entrant
from bench.harness.data import row_count
from bench.harness.isolation import CORES, fresh_process
from bench.harness.timing import run_workload, turn, warm_up
from bench.harness.workloads import WORKLOADS

# scikit-learn, like the other workloads, is left to `python -m bench compare`, to keep this under three minutes.
NAMES = "SGD/784-15-10/10", "fit/784-100-10/200/float32", "predict/784-100-10/10000", "predict/784-100-10/1"
LOOP_ROWS = 2_000  # the loop version takes the same time for every row and epoch
FRAMEWORK_EPOCHS = 3  # JAX and PyTorch have their data ready, and so no set-up to spread over more
TRIAL_ROWS = 6_000  # on which a peer's thread count is chosen
ROUNDS = 3  # but one for a peer's training, which is long enough to even out the noise


def call_of(contender, workload):
    if contender == LOOP and workload.rows > LOOP_ROWS:
        return replace(workload, rows=LOOP_ROWS, epochs=1)
    if contender in (JAX, TORCH) and workload.task != "predict":
        return replace(workload, epochs=FRAMEWORK_EPOCHS)
    return workload


def case(contender, workload):
    """Its clock runs faster by as much as the contender's call is shorter than the workload's."""
    call = call_of(contender, workload)

    def clock():
        return time.perf_counter() * (workload.epochs * row_count(workload)) / (call.epochs * row_count(call))

    unit = "calls" if workload.task == "predict" else "epochs"
    group = f"{NAMES.index(workload.name) + 1}. {workload.name}, {workload.epochs:,} {unit}"
    mark = pytest.mark.benchmark(group=group, timer=clock)
    return pytest.param(contender, workload, id=f"{contender.name}-{workload.name}", marks=mark)


CASES = [
    case(contender, WORKLOADS[name])
    for contender in (LOOP, BATCH, JAX, TORCH, FASTNET)
    if contender.installed
    for name in NAMES
    if WORKLOADS[name].task in contender.tasks
]


@pytest.fixture(scope="module")
def processes_of():
    """Keep only the processes of the contender last asked for. fastnet has all cores, as by default."""
    with ExitStack() as running:

        @lru_cache(maxsize=1)
        def start(contender):
            running.close()
            counts = [CORES] if contender == FASTNET else sorted({1, CORES})
            return {Entrant(contender, threads): running.enter_context(fresh_process(threads)) for threads in counts}

        yield start


def fastest(processes, call):
    if len(processes) == 1:
        return next(iter(processes))
    trial = replace(call, epochs=1, rows=min(call.rows, TRIAL_ROWS))
    return min(processes, key=lambda entrant: turn(processes[entrant], entrant, trial))


@pytest.mark.parametrize(("contender", "workload"), CASES)
def test_speed(benchmark, request, processes_of, contender, workload):
    """A round is one training call or a series of `predict` calls, plus a message to the process and back."""
    processes, call = processes_of(contender), call_of(contender, workload)
    entrant = fastest(processes, call)
    process = processes[entrant]
    benchmark.name = f"{contender.label}, threads={entrant.threads}{'' if call == workload else ', scaled up'}"
    warm_up(process, entrant, call)
    rounds = ROUNDS if contender == FASTNET or workload.task == "predict" else 1
    benchmark.pedantic(lambda: process.submit(run_workload, entrant, call).result(), rounds=rounds)
    timing = {"workload": workload.name, "contender": contender.name, "seconds": benchmark.stats["median"]}
    request.node.user_properties += timing.items()
