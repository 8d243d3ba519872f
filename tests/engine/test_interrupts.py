"""Ctrl-C: the work between two chances to notice it is bounded."""

import inspect
import itertools
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import fastnet
from fastnet import Network, augment
from tests.support import work
from tests.support.child import TIME_LIMIT, run, run_script
from tests.support.inside.calls import around_calls, batches_per_call
from tests.support.inside.model import optimizer_moments, optimizer_steps
from tests.support.inside.teams import largest_teams

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")]

BATCH, ROWS = 32, 1600
WIDE = [784, 2048, 2048, 10]
MOST_MULTIPLICATIONS = 10**10  # in one compiled call: half a second at 40 GFLOP/s


@contextmanager
def interrupted_in(purpose, call_number):
    """Send SIGINT during a compiled call, and expect KeyboardInterrupt. Gives the rows of each such call."""
    rows, due = [], threading.Event()

    def send():
        due.wait()
        os.kill(os.getpid(), signal.SIGINT)

    def watch(call, row_count):
        rows.append(row_count)
        if len(rows) == call_number:
            due.set()  # the sender gets the GIL when the kernel drops it
        call()
        if due.is_set():
            time.sleep(TIME_LIMIT)  # a sender that is late must not let the work go on

    threading.Thread(target=send, daemon=True).start()
    with around_calls(purpose, watch), pytest.raises(KeyboardInterrupt):
        yield rows


def interrupting_sgd():
    net, replay, (X, Y) = work.modern_network(), work.modern_network(), work.examples(ROWS)
    with batches_per_call(7), largest_teams() as teams, interrupted_in("train", 3):
        net.SGD((X, Y), 1, BATCH, 0.1)
    states = [work.parameters(replay)]
    for rows in replay.rng.permutation(ROWS).reshape(-1, BATCH):
        replay.update_mini_batch(X[rows], Y[rows], BATCH, 0.1)
        states.append(work.parameters(replay))
    return states.index(work.parameters(net)), teams["train"], work.bits()


def test_sgd_keeps_the_last_whole_batch_and_the_process_goes_on(plain):
    batches, team, bits_afterwards = run(interrupting_sgd)
    assert batches in (14, 21)  # the signal came just before the third call, or in it
    assert (team, bits_afterwards) == (2, plain["float64"])


def distort_whatever_the_length(X, rng):
    """A row's distortion does not depend on how many rows follow it."""
    return augment.Distort((work.SIDE, work.SIDE))(np.resize(X, (ROWS, X.shape[1])), rng)[: len(X)]


def state(net):
    optimizer = [optimizer_steps(net), work.digest(optimizer_moments(net))] if net.optimizer else []
    return [work.parameters(net), *optimizer]


def interrupting_fit():
    net, replay, (X, Y) = work.modern_network(), work.modern_network(), work.examples(ROWS)
    options = {"epochs": 1, "batch_size": BATCH, "shuffle": False, "augment": distort_whatever_the_length}
    with batches_per_call(7), interrupted_in("train", 3):
        work.fit(net, X, Y, **options)
    steps = optimizer_steps(net)
    work.fit(replay, X[: steps * BATCH], Y[: steps * BATCH], **options)
    return steps, state(net), state(replay)


def test_fit_keeps_the_last_whole_batch_with_its_optimizer_state():
    steps, interrupted, replayed = run(interrupting_fit)
    assert steps in (14, 21)
    assert interrupted == replayed


def interrupting_wide_calls():
    net, (X, Y) = Network(WIDE, seed=0), work.examples(1)
    X, Y = np.broadcast_to(X, (20_000, 784)), np.repeat(Y, 20_000, axis=0)
    before, weight_count = work.parameters(net), sum(weights.size for weights in net.weights)
    with interrupted_in("train", 2) as sgd_rows:
        net.SGD((X, Y), 1, len(X), 1.0)
    with interrupted_in("train", 2) as fit_rows:
        net.fit(X, Y, epochs=1, batch_size=len(X), dropout=0.2)
    with interrupted_in("infer", 2) as predict_rows:
        net.predict(X)
    most = weight_count * max(3 * max(sgd_rows + fit_rows), *predict_rows)
    return most, work.parameters(net) == before


def test_a_full_batch_step_and_a_long_prediction_stop_in_the_middle():
    most_multiplications, unchanged = run(interrupting_wide_calls)
    assert most_multiplications <= MOST_MULTIPLICATIONS
    assert unchanged


def interrupt_at(call_number, function):
    """Python handles signals as a function starts. Returns the KeyboardInterrupt, or None if there are fewer calls."""
    package, calls = str(Path(fastnet.__file__).parent), itertools.count(1)

    def trace(frame, *_):
        code = frame.f_code
        is_function = code.co_filename.startswith(package) and not code.co_flags & inspect.CO_GENERATOR
        if is_function and next(calls) == call_number:
            raise KeyboardInterrupt

    sys.settrace(trace)
    try:
        function()
    except KeyboardInterrupt as interrupt:
        return interrupt
    finally:
        sys.settrace(None)
    return None


def interrupting_everywhere():
    X = np.eye(4)

    def fit(net, epochs):
        net.fit(X, X, epochs=epochs, dropout=0.2)
        return net

    whole = [state(fit(Network([4, 5, 4], seed=0, init="scaled"), epochs)) for epochs in range(3)]
    whole_steps = []
    for call_number in itertools.count(1):
        net = Network([4, 5, 4], seed=0, init="scaled")
        kept = interrupt_at(call_number, lambda net=net: fit(net, 2))  # as a notebook keeps the traceback
        if kept is None:
            return whole_steps
        whole_steps.append(whole.index(state(net)))
        fit(net, 1)


def test_wherever_the_interrupt_strikes_the_network_is_whole_and_can_train_again():
    steps = run(interrupting_everywhere)
    assert steps == sorted(steps)
    assert set(steps) == {0, 1, 2}


@pytest.mark.parametrize("width", [4096, 5000])
@pytest.mark.parametrize("batch_size", [32, 100_000, None], ids=["small batches", "one batch", "predict"])
def test_full_rows_among_many_empty_ones_are_spread_over_calls(width, batch_size):
    X = scipy.sparse.vstack([scipy.sparse.csr_matrix(np.ones((1500, width))), scipy.sparse.csr_matrix((10**6, width))])
    net, calls = Network([width, 2048, 1], 0), []

    def stop(call, rows):
        calls.append(rows)
        raise InterruptedError

    with around_calls("train" if batch_size else "infer", stop), pytest.raises(InterruptedError):
        net.fit(X, np.zeros(X.shape[0]), epochs=1, batch_size=batch_size, shuffle=False) if batch_size else net.predict(
            X
        )
    assert calls[0] * width * 2048 < MOST_MULTIPLICATIONS / 100  # a nonzero may cost a trip to memory


def shuffling_many_rows(method):
    """Whether the shuffle was still under way when KeyboardInterrupt came."""
    may_end, ended = threading.Event(), threading.Event()

    class Slow:
        def shuffle(self, order):
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # as deaf as NumPy's
            os.kill(os.getpid(), signal.SIGINT)
            may_end.wait(5)
            ended.set()

    net, X = Network([1, 1], 0), np.zeros((2_000_000, 1))
    net.rng = Slow()
    with pytest.raises(KeyboardInterrupt):
        net.fit(X, X, epochs=1) if method == "fit" else net.SGD((X, X), 1, 100, 0.1)
    was_under_way = not ended.is_set()
    may_end.set()
    return was_under_way


@pytest.mark.parametrize("method", ["fit", "SGD"])
def test_ctrl_c_does_not_wait_for_a_long_shuffle(method):
    assert run(shuffling_many_rows, method)


@pytest.mark.parametrize("start", ["threading.Timer(0.5, train).start()", "atexit.register(train)"])
def test_many_rows_train_after_the_main_script_has_ended(start):
    script = """
import atexit, threading, numpy, fastnet
net, X = fastnet.Network([1, 1], 0, threads=1), numpy.zeros((10**6, 1))
def train():
    print(len(net.fit(X, X, epochs=1)))
train()
"""
    assert run_script(script + start).split() == ["1", "1"]
