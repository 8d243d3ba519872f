"""The order in which Numba tries its threading layers while fastnet starts the pool."""

import sys

import numba
import pytest

from fastnet.kernels.jit import linker

DEFAULT, CHOSEN = ["tbb", "omp", "workqueue"], ["omp", "tbb", "workqueue"]


@pytest.mark.parametrize(
    ("platform", "order", "tried"),
    [("darwin", DEFAULT, ["tbb", "workqueue", "omp"]), ("darwin", CHOSEN, CHOSEN), ("linux", DEFAULT, DEFAULT)],
)
def test_macos_keeps_off_openmp_unless_it_is_chosen(monkeypatch, platform, order, tried):
    monkeypatch.setattr(numba.config, "THREADING_LAYER_PRIORITY", order)
    monkeypatch.setattr(sys, "platform", platform)
    with linker.avoiding_second_openmp():
        during = numba.config.THREADING_LAYER_PRIORITY
    assert (during, numba.config.THREADING_LAYER_PRIORITY) == (tried, order)
