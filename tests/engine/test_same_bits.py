"""The same bits however a run is cut: into tasks for any number of threads, or into calls of any length."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastnet import Network, optim
from tests.support.inside.calls import planned_for
from tests.support.networks import parameters, random_data

dtypes = st.sampled_from([np.float64, np.float32])


@settings(max_examples=60)
@given(
    inputs=st.sampled_from([33, 300, 784]),
    upper=st.lists(st.sampled_from([3, 17, 32, 64, 100, 260]), min_size=1, max_size=3),
    batch_size=st.sampled_from([1, 10, 32, 128, 300]),
    density=st.sampled_from([0.03, 0.19, 1.0]),
    threads=st.sampled_from([2, 3, 4, 16, 64]),
    dtype=dtypes,
    optimizer=st.sampled_from([optim.SGD(0.1), optim.Adam()]),
)
@example(784, [32, 10], 32, 0.03, 2, np.float64, optim.SGD(0.1))  # one sparse strip, or two narrow ones
@example(33, [64, 3], 300, 1.0, 2, np.float64, optim.Adam())  # a large batch on a small network
@example(33, [17, 3], 300, 1.0, 5, np.float32, optim.Adam())
def test_plans_for_any_number_of_threads(inputs, upper, batch_size, density, threads, dtype, optimizer):
    """One thread takes all of a plan's tasks, so this needs no more cores."""
    X, Y = random_data([inputs, *upper], 2 * batch_size + 1, density)

    def train(count):
        net = Network([inputs, *upper], 0, activation="tanh", dtype=dtype)
        with planned_for(count):
            history = net.fit(X, Y, epochs=1, batch_size=batch_size, optimizer=optimizer, dropout=0.1)
        return [*parameters(net), *history.loss]

    assert_array_equal(train(threads), train(1))


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [10, 128, 300])
@pytest.mark.parametrize("width", [4, 16, 30])
def test_six_calls_of_one_epoch_equal_one_of_six_at_any_density(width, batch_size):
    for density in np.arange(0.02, 0.45, 0.04):
        X, Y = random_data([200, 3], 300, density)
        whole, in_calls = Network([200, width, 3], 0), Network([200, width, 3], 0)
        whole.fit(X, Y, epochs=6, batch_size=batch_size)
        for _ in range(6):
            in_calls.fit(X, Y, epochs=1, batch_size=batch_size)
        assert_array_equal(parameters(in_calls), parameters(whole))
