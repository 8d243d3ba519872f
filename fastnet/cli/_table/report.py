"""Printing what a model made of a table, in a screenful however many columns or classes it has."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from ...table.read.columns import USED

_MOST_COLUMNS = 20  # that get a line each
_MOST_RECALLS = 10
_WORST_RECALLS = 5
_TOP_COLUMNS = 5
_EXAMPLES = 4
_NAME_WIDTH = 40
_RECALL = "recall of "


def short(name: str, width: int = _NAME_WIDTH) -> str:
    """On one line, and no longer than `width`."""
    name = " ".join(name.split())
    return name if len(name) <= width else f"{name[: width - 3]}..."


def some(names: Sequence[str], most: int = _EXAMPLES) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(short(name, 20) for name in names[:most]) + more


def columns(kinds: Mapping[str, str], descriptions: Mapping[str, str]) -> None:
    """A line for each column or, if they are many, for each kind."""
    if len(kinds) <= _MOST_COLUMNS:
        print("Columns:")
        _aligned(list(descriptions.items()))
        return
    by_kind = defaultdict(list)
    for name, kind in kinds.items():
        by_kind[kind if kind in USED else f"{kind}, left out"].append(name)
    print(f"Columns, {len(kinds):,} in all:")
    _aligned([(f"{kind} ({len(names):,})", some(names)) for kind, names in by_kind.items()])


def scores(title: str, scores: Mapping[str, tuple[float, float]], with_recalls: bool = True) -> None:
    """Each score beside a constant guess's. Of many classes, only those with the lowest recall are shown."""
    recalls = [name for name in scores if name.startswith(_RECALL)]
    names, note = [name for name in scores if not name.startswith(_RECALL)], ""
    if with_recalls and len(recalls) > _MOST_RECALLS:
        recalls.sort(key=lambda name: scores[name][0])
        names += recalls[:_WORST_RECALLS]
        low, high = (_figure(_RECALL, scores[recalls[i]][0]) for i in (_WORST_RECALLS, -1))
        note = f"  The other {len(recalls) - _WORST_RECALLS:,} classes have recalls from {low} to {high}"
    elif with_recalls:
        names += recalls
    print(f"{title}:")
    figures = [(name.replace("²", "2"), *(_figure(name, each) for each in scores[name])) for name in names]
    _aligned([(name, f"{own:<10}  constant guess {constant}") for name, own, constant in figures])
    if note:
        print(note)


def top_columns(names: Sequence[str], importances: np.ndarray) -> None:
    top = [i for i in np.argsort(-importances, kind="stable")[:_TOP_COLUMNS] if importances[i] > 0]
    print("Top columns:", ", ".join(f"{short(names[i])} {importances[i]:.0%}" for i in top))


def _figure(name: str, value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.5g}" if name in ("RMSE", "MAE") else f"{round(value, 4) + 0.0:.4f}"  # never -0.0000


def _aligned(lines: Sequence[tuple[str, str]]) -> None:
    width = max(len(short(name)) for name, _ in lines)
    for name, text in lines:
        print(f"  {short(name):<{width}}  {text}")
