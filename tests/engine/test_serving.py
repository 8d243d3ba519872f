"""What `predict` promises a server, though it keeps its buffers between calls."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import Ensemble, Network
from fastnet._engine.threads import machine
from fastnet._model.scaling import Scaling
from tests.support.inside.calls import around_calls, batches_per_call
from tests.support.inside.margins import poisoned_margins

SIZES = [503, 83, 17, 3]  # several blocks of inputs, and a ragged last strip in each layer
each_count = pytest.mark.parametrize("rows", [1, 4, 5, 33, 149, 450])
each_density = pytest.mark.parametrize("density", [0.05, 1.0])


def network(seed=0, dtype=np.float32):
    return Network(SIZES, seed, activation="tanh", output="identity", dtype=dtype)


def inputs(rows, density=1.0, dtype=np.float32):
    rng = np.random.default_rng(rows)
    return (rng.standard_normal((rows, SIZES[0])) * (rng.random((rows, SIZES[0])) < density)).astype(dtype)


def by_numpy(net, X):
    for W, b in zip(net.weights, net.biases, strict=True):
        X = np.tanh(Z := X.astype(float) @ W + b)
    return Z


@each_count
@each_density
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_outputs_are_numpys_and_nothing_is_read_past_an_array(rows, density, dtype):
    net, X = network(dtype=dtype), inputs(rows, density, dtype)
    outputs = net.predict(X)
    with poisoned_margins() as arena:
        net.weights, net.biases = list(map(arena.copy, net.weights)), list(map(arena.copy, net.biases))
        assert_array_equal(net.predict(arena.copy(X)), outputs)
    assert_allclose(outputs, by_numpy(net, X), rtol=0, atol=100 * np.finfo(dtype).eps)


@each_density
def test_a_row_has_the_same_bits_alone_among_others_and_in_any_form(density):
    net, X = network(), inputs(149, density)
    alone = [net.predict(x) for x in X]
    for form in (np.asarray, np.float64, np.asfortranarray, scipy.sparse.csr_matrix):
        assert_array_equal(net.predict(form(X)), alone)
    assert_array_equal(net.predict(X[::-2]), alone[::-2])


@each_count
def test_edits_are_seen_and_earlier_outputs_stay(rows):
    net, X = network(), inputs(rows)
    first = net.predict(X)
    kept = first.copy()
    for array in (*net.weights, *net.biases):
        array[-1] += 0.5
        assert_allclose(net.predict(X), by_numpy(net, X), atol=2e-5)
    net.weights[1] = -net.weights[1].astype(float)
    assert_allclose(net.predict(X), by_numpy(net, X), atol=2e-5)
    assert_array_equal(first, kept)


@pytest.mark.parametrize("layers", [slice(2), [0, 1, 2, 2]])
def test_a_wrong_number_of_layers_is_refused(layers):
    net, X = network(), inputs(1)
    net.predict(X)
    net.weights, net.biases = ([each[i] for i in np.arange(3)[layers]] for each in (net.weights, net.biases))
    with pytest.raises(ValueError, match="weights must be a list of 3 arrays"):
        net.predict(X)


@each_count
@each_density
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_bad_input_is_refused_and_leaves_no_trace(rows, density, value):
    net, X = network(), inputs(rows, density)
    expected = net.predict(X)
    for row, column in ((0, 0), (rows // 2, 250), (rows - 1, 502)):
        bad = X.copy()
        bad[row, column] = value
        with pytest.raises(ValueError, match=f"X must hold finite float32 numbers, got .* row {row}, column {column}"):
            net.predict(bad)
    assert_array_equal(net.predict(X), expected)


@pytest.mark.parametrize("rows", [5, 33, 450])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_a_bad_parameter_is_refused_even_where_it_meets_only_zeros(rows, form):
    net, X = network(), inputs(rows, 0.05)
    X[:, -1] = 0
    for array, parameter in zip((*net.weights, *net.biases), ["weights"] * 3 + ["biases"] * 3, strict=True):
        net.predict(form(X))
        array.flat[-1] = np.inf
        with pytest.raises(ValueError, match=rf"{parameter}\[\d\] must hold finite numbers, got inf"):
            net.predict(form(X))
        array.flat[-1] = 0


@pytest.mark.parametrize("rows", [1, 33])
def test_networks_of_one_shape_keep_their_own_scalings(rows):
    rng, X, nets, expected = np.random.default_rng(0), inputs(rows), [network(seed) for seed in range(3)], []
    for net in nets[:2]:
        net.scaling = scaling = Scaling(*(rng.uniform(0.5, 1, width) for width in (503, 503, 3, 3)))
        Z = by_numpy(net, (X - scaling.input_shift) * scaling.input_factor)
        expected.append(Z / scaling.output_factor + scaling.output_shift)
    expected.append(by_numpy(nets[2], X))
    each = [net.predict(X) for net in nets]
    assert_allclose(each, expected, atol=2e-5)
    assert_array_equal(Ensemble(nets).predict_each(X), each)
    assert_array_equal([net.predict(X.tolist()) for net in nets], each)
    assert_array_equal(nets[0].classify(X), each[0].argmax(axis=1))


def test_python_threads_get_their_own_answers():
    jobs = [(network(seed), inputs(rows)) for seed in range(2) for rows in (1, 7, 300, 301)]
    expected = [net.predict(X) for net, X in jobs]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda job: job[0].predict(job[1]), jobs * 20))
    for result, own in zip(results, expected * 20, strict=True):
        assert_array_equal(result, own)


@each_density
def test_any_number_of_threads_gives_the_same_bits(density):
    net, X, results = network(), inputs(397, density), []
    for threads in (1, 2, 3):
        with patch.object(machine, "allowed_threads", return_value=threads):
            results.append(net.predict(X))
    assert_array_equal(results[1:], [results[0]] * 2)


def test_a_long_call_can_be_interrupted_between_its_parts_and_the_next_is_right():
    net, X, parts = network(), inputs(600), []
    net.threads, expected = 1, net.predict(X)

    def interrupt_the_second(call, rows):
        parts.append(rows)
        if len(parts) == 2:
            raise KeyboardInterrupt
        call()

    with batches_per_call(1), around_calls("infer", interrupt_the_second), pytest.raises(KeyboardInterrupt):
        net.predict(X)
    assert sum(parts) < len(X)
    assert_array_equal(net.predict(X), expected)
