"""What training and prediction allocate beside their input."""

import tracemalloc

import numpy as np
import pytest

from fastnet import Network
from fastnet.augment import Distort

ROWS, WIDTH = 40_000, 400


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def network(dtype=np.float64):
    net = Network([WIDTH, 12, 3], 0, activation="relu", output="softmax", dtype=dtype)
    net.predict(np.ones(WIDTH))  # loads the kernels
    return net


def examples(density, dtype, rows=ROWS):
    rng = np.random.default_rng(0)
    return (rng.random((rows, WIDTH), np.float32) < density).astype(dtype), rng.integers(0, 3, rows)


@pytest.mark.slow
@pytest.mark.parametrize("density", [0.1, 0.9])
@pytest.mark.parametrize("stored", [np.float64, np.float32, np.uint8])
def test_a_mapped_file_is_not_copied_and_gives_the_same_bits(stored, density, tmp_path):
    X, y = examples(density, stored)
    np.save(tmp_path / "X.npy", X)
    mapped, net, in_memory = np.load(tmp_path / "X.npy", mmap_mode="r"), network(), network()
    network().fit(mapped[:2000], y[:2000], epochs=3)  # loads the kernels for this number type and density
    network().predict(mapped[:2000])
    assert peak_bytes(lambda: net.fit(mapped, y, epochs=3)) < X.size / 3  # a third of a byte for each value
    assert peak_bytes(lambda: net.predict(mapped)) < X.size / 3
    in_memory.fit(X.astype(np.float64), y, epochs=3)
    np.testing.assert_array_equal(net.predict(mapped), in_memory.predict(X))


@pytest.mark.slow
def test_validation_and_augmentation_work_in_bounded_memory():
    def peak(rows):
        X, y = examples(0.2, np.float32, rows)
        net = network(np.float32)
        return peak_bytes(lambda: net.fit(X, y, epochs=1, validation=0.5, augment=Distort((20, 20))))

    peak(ROWS // 10)  # loads the kernels
    assert peak(3 * ROWS // 2) - peak(ROWS // 2) < 100 * ROWS  # indices, where a row has 1,600 bytes


@pytest.mark.slow
@pytest.mark.parametrize("density", [0.05, 0.3, 0.6, 1.0])
@pytest.mark.parametrize("stored", [np.float64, np.float32, np.uint8])
def test_extra_memory_stays_below_the_input(stored, density):
    X, y = examples(density, stored)
    net, Y = network(), np.eye(3)[y]
    assert peak_bytes(lambda: net.SGD((X, Y), 3, 4, 0.001)) < X.nbytes


def test_a_jacobian_needs_little_beside_its_result():
    net, X = network(), examples(0.1, np.uint8, rows=10_000)[0]
    net.jacobian(X[:1])  # loads the kernels
    assert peak_bytes(lambda: net.jacobian(X)) < 1.1 * 8 * 3 * X.size
