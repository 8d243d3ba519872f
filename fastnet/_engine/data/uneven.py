"""Sparse rows of very different lengths. The time of a call on them follows its own nonzeros, not their mean."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._model.settings import Settings
from .. import heuristics, layout

_UNEVEN = 8  # times the mean, in the fullest row
_WINDOW_ROWS = 2**18  # counted at a time


class Uneven:
    def __init__(self, settings: Settings, counts: np.ndarray) -> None:
        self._counts, self._most = counts, heuristics.nonzeros_per_call(settings)
        # Summing a batch in pieces costs a pass over the weights, which is like a nonzero for each input.
        self._heavy = max(self._most, settings.sizes[0])

    @staticmethod
    def of(settings: Settings, counts: np.ndarray) -> Uneven | None:
        """From each row's number of nonzeros. None if they are even enough, or few."""
        total = counts.sum()
        is_uneven = total > heuristics.nonzeros_per_call(settings) and counts.max() > _UNEVEN * total / len(counts)
        return Uneven(settings, counts) if is_uneven else None

    def spans(self, order: np.ndarray | None, start: int, stop: int, unit: int) -> Iterator[tuple[int, int, bool]]:
        """Cut positions into runs of whole units that are short enough for a call. Says if one unit is too heavy."""
        window = layout.round_up(_WINDOW_ROWS, unit)
        for first in range(start, stop, window):
            part = slice(first, min(first + window, stop))
            counts = self._counts[part if order is None else order[part]]
            totals = np.cumsum(np.add.reduceat(counts, np.arange(0, len(counts), unit), dtype=np.int64))
            done = before = 0
            while done < len(totals):
                end = max(done + 1, int(np.searchsorted(totals, before + self._most, side="right")))
                yield first + done * unit, min(first + end * unit, stop), totals[end - 1] - before > self._heavy
                done, before = end, totals[end - 1]


def short_spans(uneven: Uneven | None, order: np.ndarray | None, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Cut positions into runs that are short enough for one call, for work that may be cut at any row."""
    return (span[:2] for span in uneven.spans(order, start, stop, 1)) if uneven else iter([(start, stop)])
