"""A small table with a column of every kind."""

import numpy as np
import pandas as pd

KINDS = {
    "area": "number",
    "town": "category",
    "floor": "category",
    "garden": "boolean",
    "sold": "date",
    "country": "constant",
    "notes": "empty",
    "code": "identifier",
    "house_id": "identifier",
}


def houses(rows, seed=0):
    """The columns, and prices that follow the first four."""
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(20, 200, rows), rng.integers(3, size=rows)
    floor, garden = rng.integers(1, 4, rows), rng.random(rows) < 0.5
    X = pd.DataFrame(
        {
            "area": np.where(np.arange(rows) % 17 == 5, np.nan, area),
            "town": np.array(["Århus", "NA", None], object)[town],
            "floor": pd.Categorical(floor),
            "garden": garden,
            "sold": pd.Timestamp("1968-01-01") + pd.to_timedelta(rng.integers(40_000, size=rows), unit="h"),
            "country": "DK",
            "notes": np.nan,
            "code": [f"house {i}" for i in range(rows)],
            "house_id": rng.permutation(rows),
        }
    )
    return X, pd.Series(1000 + area + 60 * town + 40 * (floor == 2) + 50 * garden, name="price")


def zigzag():
    """Forty amounts, whose targets alternate."""
    X = pd.DataFrame({"x": np.arange(2000.0) % 40})
    return X, X.x % 2


def noisy(rows, seed, columns=6):
    """A target that is mostly noise, which a network can only learn by heart."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return X, (0.5 * X.x0 + rng.normal(size=rows)).to_numpy()


def covered(model, X, y):
    """The share of the targets that lie within their 90% intervals."""
    low, high = model.predict_interval(X, coverage=0.9).T
    return np.mean((low <= y) & (y <= high))
