"""`fastnet predict` on a table file: a table model's answers, or a network's inputs."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from ..._input.columns import are_numbered
from ...table import TableClassifier
from ...table.read.matrix import read_matrix
from ...table.read.sheet import Sheet
from . import Estimator, data


def predictions(estimator: Estimator, options: Namespace) -> dict[str, np.ndarray]:
    """The columns to write."""
    X, name = data.read_for(estimator, options), estimator.target_name_ or "prediction"
    if isinstance(estimator, TableClassifier):
        probabilities, classes = estimator.predict_proba(X), estimator.classes_
        columns = {name: classes[probabilities.argmax(axis=1)]}
        columns |= {f"{name}_probability_{label}": each for label, each in zip(classes, probabilities.T, strict=True)}
    else:
        columns = {name: estimator.predict(X)}
        if options.coverage:
            columns[f"{name}_low"], columns[f"{name}_high"] = estimator.predict_interval(X, options.coverage).T
    data.mention_new_categories(estimator, X)
    _mention_gaps(X)
    return columns


def network_inputs(names: Sequence[str] | None, options: Namespace) -> np.ndarray:
    """The columns that the network names, or else all of them in order."""
    names = () if options.no_header or names is None else names
    is_numbered = are_numbered(names)  # as a frame without names is. Its file may have no header.
    sheet = data.read_all(options, () if is_numbered else names, needs_header=not is_numbered)
    if names and (not is_numbered or sheet.columns.keys() >= set(names)):
        sheet = sheet.select(names)
    _mention_gaps(sheet)
    return read_matrix(sheet)


def _mention_gaps(sheet: Sheet) -> None:
    """Below a row that is left out, predictions that are pasted beside the sheet would be out of line."""
    if (gaps := np.diff(sheet.rows) - 1).any():
        first = sheet.rows[gaps.nonzero()[0][0]] + 1
        print(f"Blank rows of {sheet.source} get no row in the output: {gaps.sum():,} in all, from row {first}")
