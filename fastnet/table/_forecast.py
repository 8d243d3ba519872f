"""A backtest for dates to come: a small fit to a table's earlier rows predicts its latest ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ._folds import Split, deal
from ._summaries import summarise
from ._training import Task, Training

_EARLIER_SHARE = 0.8
_DAY = 86400
_LEAST_EARLIER, _LEAST_LATEST = 20, 5  # rows
_MOST_EARLIER = 50_000  # rows, so that a long table pays little
_FOLDS = 5  # of the earlier rows, of which only the first few get a network
_NETWORKS = (2, 1, 1)  # for each date column in turn. Further columns are not backtested.


class Forecast(NamedTuple):
    column: str
    earlier: Training
    rows: np.ndarray  # the latest
    outputs: np.ndarray  # for each of them
    distances: np.ndarray  # of each of them, in seconds after the last of the earlier rows

    @property
    def start(self) -> str:
        """When the latest rows begin, with the time unless that is midnight. It is a mean of the dates around it."""
        dates = self.earlier.task.values.numbers[self.column]
        ordered = np.sort(dates[~np.isnan(dates)])
        [seconds] = summarise(ordered, [dates[self.rows].min()])
        if not (ordered % _DAY).any():
            seconds = np.ceil(seconds / _DAY) * _DAY
        return str(np.datetime64(round(seconds), "s")).removesuffix("T00:00:00")


def backtest(task: Task, units: np.ndarray, labels: np.ndarray | None) -> Iterator[Forecast]:
    """A forecast for each date column. The most recent comes first, as an order's date does before a birth's."""
    schema, values, rng = task.schema, task.values, task.rng
    names = [name for name in schema.used if schema.columns[name].kind == "date"]
    names.sort(key=lambda name: -np.nanmedian(values.numbers[name]))
    cuts = ((name, cut) for name in names if (cut := _cut(values.numbers[name], units)))
    for networks, (name, (earlier, latest)) in zip(_NETWORKS, cuts, strict=False):
        dates = values.numbers[name]
        distances = dates[latest] - dates[earlier].max()
        if len(earlier) > _MOST_EARLIER:
            earlier = np.sort(rng.choice(earlier, _MOST_EARLIER, replace=False))
        splits = deal(units[earlier], None if labels is None else labels[earlier], _FOLDS, rng)[:networks]
        if len(splits[0][0]):  # or else all the earlier rows are one group
            fitted = task.train([(earlier[train], earlier[held]) for train, held in splits])
            yield Forecast(name, fitted, latest, fitted.committee.mean(values, latest), distances)


def _cut(dates: np.ndarray, units: np.ndarray) -> Split | None:
    """The earlier rows and the latest, if there are enough of each. Rows of one date stay together."""
    known = dates[~np.isnan(dates)]
    last = min(np.quantile(known, _EARLIER_SHARE, method="lower"), np.nextafter(known.max(), -np.inf))
    earlier, latest = np.flatnonzero(dates <= last), np.flatnonzero(dates > last)
    if len(earlier) < _LEAST_EARLIER or len(latest) < _LEAST_LATEST:
        return None
    strangers = latest[~np.isin(units[latest], units[earlier])]
    # Where the same groups run through all the dates, as shops do, their future is what there is to test.
    return earlier, strangers if len(strangers) >= max(_LEAST_LATEST, len(latest) / 10) else latest
