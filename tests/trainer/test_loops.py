"""Whole loops: compiled, on threads, and long."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

from fastnet import optim
from tests.support.child import run
from tests.support.networks import random_data
from tests.support.spies import compilations
from tests.support.trainers import X, Y, assert_same_bits, network, state

PR_SET_THP_DISABLE = 41  # from <linux/prctl.h>


def loop(trainer, target, X, Y, count):
    """Makes every call of a trainer. Its own arithmetic rounds alike in NumPy and in Numba."""
    for _ in range(count):
        slopes = (trainer.forward(X) - Y) * 0.03125
        trainer.backward(slopes)
        in_inputs = trainer.input_gradient(slopes)
        trainer.update()
        loss = trainer.step(X, Y)
        trainer.lr *= 0.999
        target.follow(trainer, 0.1)
    return loss, in_inputs, target.predict(X)


compiled_loop = numba.njit(loop, nogil=True)


def steps(trainer, X, Y, count):
    for _ in range(count):
        trainer.step(X, Y)


compiled_steps = numba.njit(steps, nogil=True)


def outcome(call, sizes=(5, 9, 3), rows=40, count=5, seed=0, **settings):
    net, target = network(sizes, seed, **settings), network(sizes, seed + 1, **settings)
    results = call(net.trainer(optim.Adam(0.01), clip_norm=1.0), target.trainer(), *random_data(sizes, rows), count)
    return results, state(net), state(target)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compiled_code_gives_pythons_bits_and_is_compiled_once(dtype):
    designs = [{}, {"sizes": [3, 40, 40, 2], "layer_norm": True, "skips": [(1, 1)]}, {"sizes": [1, 1], "rows": 1}]
    expected = [outcome(loop, dtype=dtype, **design) for design in designs]
    outcome(compiled_loop, dtype=dtype)
    with compilations() as names:
        np.testing.assert_equal([outcome(compiled_loop, dtype=dtype, **design) for design in designs], expected)
    assert names == []


def wide_outcomes():
    wide = {"sizes": [17, 256, 256, 2], "rows": 300, "count": 2, "dtype": np.float32, "layer_norm": True}
    return [outcome(call, threads=threads, **wide) for call in (loop, compiled_loop) for threads in (1, 2)]


def test_the_thread_count_changes_no_bit():
    first, *others = wide_outcomes()
    np.testing.assert_equal(others, [first] * 3)


@pytest.mark.parametrize("call", [loop, compiled_loop], ids=["python", "njit"])
@pytest.mark.parametrize("design", [{"count": 200}, {"sizes": [17, 256, 256, 2], "rows": 300}], ids=["small", "wide"])
def test_trainers_run_side_by_side_in_threads(call, design):
    def outcome_of(seed):
        return outcome(call, seed=seed, **design)

    expected = list(map(outcome_of, range(4)))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(outcome_of, range(4))), expected)


@pytest.mark.parametrize("call", [steps, compiled_steps], ids=["python", "njit"])
@pytest.mark.parametrize("is_one_trainer", [True, False], ids=["one trainer", "two trainers"])
def test_threads_that_share_a_network_take_turns(call, is_one_trainer):
    net, alone = network(), network()
    call(alone.trainer(), X, Y, 1000)
    trainers = [net.trainer()] * 2 if is_one_trainer else [net.trainer(), net.trainer()]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda trainer: call(trainer, X, Y, 500), trainers))
    assert_same_bits(net, alone)


@pytest.mark.parametrize("call", [steps, compiled_steps], ids=["python", "njit"])
def test_reading_a_network_from_another_thread_loses_no_step(call):
    net, alone = network(), network()
    call(alone.trainer(), X, Y, 3000)
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(call, net.trainer(), X, Y, 3000)
        while not training.done():
            assert np.isfinite(net.predict(X)).all()
        training.result()
    assert_same_bits(net, alone)


def test_threads_that_share_a_trainer_get_their_own_answers():
    net, (inputs, _) = network(), random_data([5, 3], 3000)
    trainer, expected = net.trainer(), net.predict(inputs)
    with ThreadPoolExecutor(2) as pool:
        for outputs in pool.map(lambda rows: trainer.forward(inputs[:rows]), range(1, 3000, 13)):
            np.testing.assert_allclose(outputs, expected[: len(outputs)], atol=1e-12)


def in_prange(sizes, rows):
    @numba.njit(parallel=True)
    def side_by_side(trainers, X, Y):
        for index in numba.prange(len(trainers)):
            compiled_steps(trainers[np.int64(index)], X, Y, 20)

    data, (nets, alone) = random_data(sizes, rows), ([network(sizes, seed) for seed in range(4)] for _ in range(2))
    side_by_side(numba.typed.List(net.trainer() for net in nets), *data)
    for net in alone:
        steps(net.trainer(), *data, 20)
    return [np.array_equal(state(net), state(other)) for net, other in zip(nets, alone, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize(("sizes", "rows"), [([5, 9, 3], 40), ([17, 256, 256, 2], 300)], ids=["small", "wide"])
def test_trainers_run_side_by_side_in_prange(layer, sizes, rows):
    assert run(in_prange, sizes, rows, NUMBA_THREADING_LAYER=layer) == [True] * 4


def resident_pages():
    return int(Path("/proc/self/statm").read_text().split()[1])


def pages_gained(is_compiled, count):
    """Each round of the loop takes two steps."""
    # Linux fills partly used huge pages in the background, which makes even a sleeping process grow.
    assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    call = compiled_loop if is_compiled else loop
    arguments = network([2, 4, 1]).trainer(), network([2, 4, 1]).trainer(), *random_data([2, 1], 2)
    call(*arguments, 1000)
    before = resident_pages()
    call(*arguments, count)
    return resident_pages() - before


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
@pytest.mark.parametrize(("is_compiled", "count"), [(False, 100_000), (True, 5_000_000)], ids=["python", "njit"])
def test_memory_stays_flat(is_compiled, count):
    """In a new process, since memory that other tests have freed could hide a leak."""
    assert run(pages_gained, is_compiled, count) < 100
