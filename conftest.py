"""Data and settings shared by tests/ and bench/."""

import sys

import pytest
from hypothesis import settings

from fastnet import mnist
from tests.support.inside.datasets import default_folder

# The same examples on every run, and no deadline, since a first call may compile.
settings.register_profile("fastnet", derandomize=True, deadline=None, database=None)
settings.load_profile("fastnet")


def pytest_configure(config):
    if sys.platform == "darwin":  # Accelerate reports false floating-point errors in the tests' own matrix products
        config.addinivalue_line("filterwarnings", "ignore:.* encountered in (matmul|dot):RuntimeWarning")


def pytest_collection_modifyitems(config, items):
    """`--benchmark-only` selects the benchmarks, and any other run the tests."""
    wants_benchmarks, selected, deselected = config.getoption("benchmark_only", False), [], []
    for item in items:
        is_benchmark = "benchmark" in item.fixturenames
        (selected if is_benchmark == wants_benchmarks else deselected).append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = selected


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    """A file of tests that lacks an optional package is no news to someone who asked for the benchmarks."""
    report = (yield).get_result()
    if report.skipped and collector.config.getoption("benchmark_only", False):
        report.outcome, report.longrepr = "passed", None


@pytest.fixture(scope="session")
def sample():
    """`mnist.load_sample()`. Every test gets the same arrays, so copy one before changing it."""
    return mnist.load_sample()


@pytest.fixture(scope="session")
def full_mnist():
    """`mnist.load_matrix_data()`, shared by every test, if the files are on this machine; otherwise skip."""
    try:
        return mnist.load_matrix_data(default_folder())  # a named folder is never downloaded into
    except FileNotFoundError as error:
        pytest.skip(f"needs full MNIST: {error}")
