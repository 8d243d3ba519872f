"""Why a table's model answers as it does, and how well."""

from __future__ import annotations

from collections import Counter
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from .._extras import require
from ._canvas import PLAIN_TEXT, checked_count, new_figure, shortened
from ._confusion import draw_confusion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Model = Any  # a table estimator, which this layer may not import

_RAISES, _LOWERS, _NEUTRAL = "tab:red", "tab:blue", "0.6"
_MOST_CATEGORIES = 20  # in an effect; the rarer ones share a line
_MOST_VECTOR_DOTS = 5000  # more are drawn as an image, so that an SVG or a PDF stays small


def importances(model: Model, *, count: int = 15, ax: Axes | None = None) -> Axes:
    """A bar for each of the most important columns, by `model.feature_importances_`.

    Args:
        count: show at most this many columns.
    """
    names, count = _column_names(model), checked_count(count)
    values = model.feature_importances_
    top = np.argsort(-values, kind="stable")[:count]
    ax = _bars(ax, [(shortened(names[i]), values[i], _LOWERS) for i in top], "{:.1%}")
    if len(top) < len(names):
        ax.set_title(f"The top {len(top)} of {len(names):,} columns: {values[top].sum():.0%} in all")
    ax.xaxis.set_major_formatter(require("matplotlib.ticker", "matplotlib").PercentFormatter(1))
    ax.set_xlabel("Importance")
    return ax


def shares(model: Model, X: Any, row: int = 0, *, label: Any = None, count: int = 12, ax: Axes | None = None) -> Axes:
    """How far each column moves one row's answer from the baseline: red for up, blue for down.

    Args:
        row: its position in X.
        label: the class whose probability is explained. By default, the row's likeliest.
        count: name at most this many columns. The others share one bar.
    """
    names, count, rows = _column_names(model), checked_count(count), model._count_rows(X)
    if not isinstance(row, Integral) or not -rows <= row < rows:
        raise ValueError(f"row must be a position among X's {rows:,} rows, got {row!r}")
    [parts], shown = model._explain_rows(X, np.array([row % rows]), names)
    chosen = _class_position(model, label, default=int(parts.sum(axis=0).argmax()))
    parts = parts if chosen is None else parts[:, chosen]
    labels = [shortened(name) + (f" = {_cell(shown[name][0])}" if name in shown else "") for name in names]
    decimals = _decimals(abs(parts[:-1]).max())
    top, others = np.split(np.argsort(-abs(parts[:-1]), kind="stable"), [count])
    bars = [(labels[i], parts[i], _RAISES if parts[i] > 0 else _LOWERS) for i in top]
    if len(others):
        bars.append((f"{len(others):,} other column{'s' * (len(others) > 1)}", parts[others].sum(), _NEUTRAL))
    ax = _bars(ax, bars, f"{{:+,.{decimals}f}}")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_title(f"Row {row}: {parts.sum():,.{decimals}f}, from a baseline of {parts[-1]:,.{decimals}f}")
    ax.set_xlabel(_share_of(model, chosen), **PLAIN_TEXT)
    return ax


def effect(
    model: Model, X: Any, column: str | int, *, label: Any = None, count: int = 500, ax: Axes | None = None
) -> Axes:
    """One column's share of each row's answer, against that column's value.

    Dots that spread out at one value show that the effect depends on other columns.

    Args:
        column: its name, or its position among the training columns.
        label: the class whose probability is explained. By default, the last of `classes_`.
        count: show at most this many rows, evenly spaced through X.
    """
    names, rows = _column_names(model), model._count_rows(X)
    name, chosen = _column_name(names, column), _class_position(model, label, default=-1)
    taken = np.linspace(0, rows - 1, min(rows, checked_count(count))).round().astype(np.intp)
    parts, shown = model._explain_rows(X, taken, [name])
    if name not in shown:
        raise ValueError(f"column {name!r} has no effect: the model does not use it")
    parts = parts[:, names.index(name)] if chosen is None else parts[:, names.index(name), chosen]
    draw = _effect_of_categories if all(isinstance(cell, str) for cell in shown[name]) else _effect_of_numbers
    return draw(ax, shortened(name, 48), shown[name], parts, _share_of(model, chosen))


def predicted_against_true(model: Model, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """A dot for each row, which lies on the diagonal if it is right. For a classifier, the confusion matrix.

    Give it rows that the model did not train on.
    """
    _column_names(model)
    truth, is_classifier = model._read_target(y), hasattr(model, "classes_")
    predicted = model.predict_proba(X).argmax(axis=1) if is_classifier else model.predict(X)
    if len(truth) != len(predicted):
        raise ValueError(f"y must have a value for each of X's {len(predicted)} rows, got {len(truth)}")
    if is_classifier:
        names = [shortened(name, 20) for name in model.classes_] + ["(another)"] * bool((truth < 0).any())
        return draw_confusion(np.where(truth < 0, len(names) - 1, truth), predicted, names, ax)
    ax = _axes(ax, 4.8, 4.8)
    _dots(ax, truth, predicted)
    limits = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    ax.plot(limits, limits, color="black", linewidth=0.8)
    error = np.sqrt(np.mean((predicted - truth) ** 2))
    ax.set(xlim=limits, ylim=limits, aspect="equal", title=f"RMSE {_cell(error)} on {len(truth):,} rows")
    ax.locator_params(nbins=5)
    ax.set_xlabel(f"True {_target(model)}", **PLAIN_TEXT)
    ax.set_ylabel(f"Predicted {_target(model)}", **PLAIN_TEXT)
    return ax


def _column_names(model: Model) -> list[str]:
    if not hasattr(model, "_explain_rows"):
        raise TypeError(f"model must be a TableRegressor or a TableClassifier, got a {type(model).__name__}")
    require("sklearn.utils.validation", "scikit-learn").check_is_fitted(model)
    return list(model.column_kinds_)


def _column_name(names: list[str], column: str | int) -> str:
    if str(column) in names:
        return str(column)
    if isinstance(column, Integral) and -len(names) <= column < len(names):
        return names[column]
    raise ValueError(f"column must be the name or the position of one of {names!r:.300}, got {column!r}")


def _class_position(model: Model, label: Any, default: int) -> int | None:
    """Where the label is in `classes_`, or None for a regressor."""
    if not hasattr(model, "classes_"):
        if label is not None:
            raise ValueError(f"label is for a classifier, got {label!r} for a {type(model).__name__}")
        return None
    if label is None:
        return default
    [position] = model._read_target([label])
    if position < 0:
        raise ValueError(f"label must be one of {model.classes_.tolist()!r:.300}, got {label!r}")
    return int(position)


def _target(model: Model) -> str:
    return shortened(model.target_name_ or "value")


def _share_of(model: Model, chosen: int | None) -> str:
    if chosen is None:
        return f"Share of the predicted {_target(model)}"
    return f"Share of the probability of {shortened(model.classes_[chosen], 20)}"


def _decimals(size: float) -> int:
    """How many show three digits of a number of this size."""
    return max(0, 2 - int(np.floor(np.log10(size)))) if size else 0


def _cell(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto")).replace("T", " ")
    if isinstance(value, str):
        return shortened(value, 20)
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    return new_figure(width, height).subplots() if ax is None else ax


def _lines(ax: Axes | None, labels: list[str]) -> Axes:
    """Axes with a line for each label, from the top down. A new figure has room for them."""
    ax = _axes(ax, 5 + 0.075 * max(map(len, labels)), 1.2 + 0.28 * len(labels))
    ax.set_yticks(range(len(labels)), labels, **PLAIN_TEXT)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    return ax


def _bars(ax: Axes | None, bars: list[tuple[str, float, str]], form: str) -> Axes:
    """Each bar has a label, a length and a colour. `form` formats the lengths."""
    labels, lengths, colours = map(list, zip(*bars, strict=True))
    ax = _lines(ax, labels)
    drawn = ax.barh(range(len(bars)), lengths, color=colours)
    ax.bar_label(drawn, [form.format(length) for length in lengths], padding=3, fontsize="small")
    low, high = min(0, *lengths), max(0, *lengths)
    room = 0.22 * (high - low) or 1  # for the numbers
    ax.set_xlim(low - room * (low < 0), high + room)
    return ax


def _dots(ax: Axes, x: Any, y: Any) -> None:
    opacity = float(np.clip(15 / np.sqrt(len(y)), 0.1, 0.8))
    ax.scatter(x, y, s=12, color=_LOWERS, alpha=opacity, linewidths=0, rasterized=len(y) > _MOST_VECTOR_DOTS)
    ax.grid(alpha=0.3)


def _effect_of_numbers(ax: Axes | None, name: str, cells: list[Any], parts: np.ndarray, share_of: str) -> Axes:
    """Cells that hold a word or nothing have no place on the axis, so each kind gets a line at its mean share."""
    ax, words = _axes(ax, 6, 4), np.array([cell if isinstance(cell, str) else "" for cell in cells])
    known = np.array([cell for cell in cells if not isinstance(cell, str)])
    _dots(ax, known, parts[words == ""])
    if known.dtype.kind == "M":
        dates = require("matplotlib.dates", "matplotlib")
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.locator_params(axis="x", nbins=6)
    if others := [str(word) for word in np.unique(words) if word]:
        lines = [ax.axhline(parts[words == w].mean(), color=f"C{i}", linestyle="--") for i, w in enumerate(others, 1)]
        for text, word in zip(ax.legend(lines, [""] * len(lines), fontsize="small").texts, others, strict=True):
            text.set(text=f"{shortened(word)}, on average", **PLAIN_TEXT)
    ax.set_xlabel(name, **PLAIN_TEXT)
    ax.set_ylabel(share_of, **PLAIN_TEXT)
    return ax


def _effect_of_categories(ax: Axes | None, name: str, cells: list[str], parts: np.ndarray, share_of: str) -> Axes:
    """A line of dots for each of the commonest categories, the highest mean share first."""
    counts, words = Counter(cells), np.array(cells, object)
    common = sorted(dict(counts.most_common(_MOST_CATEGORIES)), key=lambda word: -parts[words == word].mean())
    lines, others = {word: line for line, word in enumerate(common)}, len(counts) - len(common)
    ax = _lines(ax, [shortened(word) for word in common] + [f"{others:,} more"] * bool(others))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(cells))
    _dots(ax, parts, [lines.get(cell, len(common)) for cell in cells] + jitter)
    ax.set_xlabel(share_of, **PLAIN_TEXT)
    ax.set_title(name, **PLAIN_TEXT)
    return ax
