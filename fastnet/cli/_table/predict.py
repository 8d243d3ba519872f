"""`fastnet predict` on a table file: a table model's answers, or a network's inputs."""

from argparse import Namespace
from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..._input.columns import are_numbered
from ...table import TableClassifier
from ...table.read.matrix import read_matrix
from ...table.read.sheet import Sheet
from .._output import Columns, beside
from . import Estimator, data

_SHARES_AT_ONCE = 2**24


def predictions(estimator: Estimator, options: Namespace) -> Columns:
    """The columns to write."""
    X, kept = data.read_for(estimator, options, keep=options.keep or ())
    name, chosen = estimator.target_name_ or "prediction", None
    if isinstance(estimator, TableClassifier):
        probabilities, classes = estimator.predict_proba(X), estimator.classes_
        chosen = probabilities.argmax(axis=1)
        columns = {name: classes[chosen]}
        columns |= {f"{name}_probability_{label}": each for label, each in zip(classes, probabilities.T, strict=True)}
    else:
        columns = {name: estimator.predict(X)}
        if options.coverage:
            columns[f"{name}_low"], columns[f"{name}_high"] = estimator.predict_interval(X, options.coverage).T
    if options.explain:
        shares = _shares(estimator, X, chosen)
        columns[f"{name}_baseline"] = shares[:, -1]
        used = set(estimator._schema.used)
        columns |= {f"{name}_from_{own}": shares[:, i] for i, own in enumerate(estimator.column_kinds_) if own in used}
    data.mention_new_categories(estimator, X)
    return beside(kept, columns)


def _shares(estimator: Estimator, X: Sheet, chosen: np.ndarray | None) -> np.ndarray:
    """(rows, columns + 1), with the baseline last. A classifier's are of each row's `chosen` class."""
    if chosen is None:
        return np.asarray(estimator.explain(X))
    step = 1 + _SHARES_AT_ONCE // (len(estimator.column_kinds_) * len(estimator.classes_))
    batches, parts = np.arange(len(chosen)) // step, []
    for batch in range(batches[-1] + 1):
        shares = np.asarray(estimator.explain(X.take(batches == batch)))
        parts.append(shares[np.arange(len(shares)), :, chosen[batches == batch]])
    return np.concatenate(parts)


def network_inputs(names: Sequence[str] | None, width: int, options: Namespace) -> tuple[np.ndarray, Columns]:
    """The columns that the network names, or else all of them in order, and the columns to keep."""
    names = () if options.no_header or names is None else names
    # A frame without names numbers its columns, and its file may have no header. Years are names.
    is_numbered = are_numbered(names) and set(map(len, names)) != {len("1850")}
    sheet = data.read_all(options, () if is_numbered else names, needs_header=not is_numbered)
    kept = data.kept(sheet, options.keep or ())
    if names and (not is_numbered or sheet.columns.keys() >= set(names)):
        sheet = sheet.select(names)
    elif len(sheet.columns) > width:
        sheet = reduce(Sheet.without, kept, sheet)
    return read_matrix(sheet), kept
