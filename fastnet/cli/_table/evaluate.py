"""`fastnet evaluate` for a table's model."""

from argparse import Namespace

from ...table import TableClassifier, TableRegressor
from ...table._outliers import find_outliers
from ...table.read.frames import Table
from .._console import UsageError
from . import Estimator, data, report


def evaluate(estimator: Estimator, options: Namespace) -> None:
    if (target := options.target or estimator.target_name_) is None:
        raise UsageError(f"{options.network} does not name its target: give --target")
    X, y = data.with_target(data.read_for(estimator, options, target)[0], target)
    scores = estimator.scores(X, y)
    data.mention_new_categories(estimator, X)
    if isinstance(estimator, TableClassifier):
        truth = estimator._read_target(y)
        if (are_unknown := truth < 0).any():
            first = Table.of(y).cells(0).locate(int(are_unknown.argmax()))
            print(f"Rows of classes that the model lacks count as wrong, {are_unknown.sum():,} in all: {first}")
        right = round(scores["accuracy"].model * len(truth))
        print(f"Right: {right} / {len(truth)} ({right / len(truth):.2%})")
    report.scores("Scores", scores)
    if isinstance(estimator, TableRegressor) and (are_far := find_outliers(estimator._read_target(y))).any():
        first = Table.of(y).cells(0).locate(int(are_far.argmax()))
        print(f"Rows whose target is far from the others, {are_far.sum():,} in all: {first}")
        report.scores("Without those rows", estimator.scores(X.take(~are_far), y.take(~are_far)))
