"""A model's statistics are means of several rows."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastnet.table import TableRegressor
from fastnet.table._summaries import ends, smoothed
from tests.support.inside.tables import encoding_of


def numbers_in(value):
    if isinstance(value, dict | list):
        return [n for each in (value.values() if isinstance(value, dict) else value) for n in numbers_in(each)]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize("rows", [7, 13, 101])
def test_no_cell_is_among_a_files_statistics(briefly, rows, tmp_path):
    rng = np.random.default_rng(0)
    x, seconds, y = rng.lognormal(size=rows), rng.integers(10**9, 2 * 10**9, rows), rng.lognormal(size=rows)
    X = pd.DataFrame({"x": x, "when": pd.to_datetime(seconds, unit="s")})
    TableRegressor(random_state=0, loss="tweedie").fit(X, y).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as saved:
        header = str(saved["fastnet"])
    stored = np.array(numbers_in(json.loads(header)))
    assert len(stored) > 20
    assert not np.isclose(stored[:, None], np.r_[x, seconds, y, 10 * y], rtol=1e-9, atol=0).any()
    assert not any(when.isoformat() in header for when in X.when)


def test_a_small_table_has_too_few_edges_to_solve_for_its_cells():
    x = np.random.default_rng(0).normal(size=(12, 1))
    assert len(encoding_of(x, x[:, 0] > 0).columns[0].parts[0].edges) <= 4


def test_a_heavy_row_gets_no_level_of_its_own():
    x = np.arange(2000.0)
    y = x // 50 % 2 + 2 * (x == 777)
    steps = encoding_of(x[:, None], y, np.where(x == 777, 10, 1)).columns[0].parts[0].steps
    assert len(steps) > 30
    assert np.diff(steps).min() >= 4


def test_ends_and_smoothing_by_hand():
    assert ends(np.array([9, 1, np.nan, 2, 3, 6])) == (3, 5)
    assert_allclose(smoothed(np.array([0, 0, 0, 4, 4, 4, 4, 8])), np.arange(8) - 0.5)
