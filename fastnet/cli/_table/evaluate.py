"""`fastnet evaluate` for a table's model."""

from argparse import Namespace

from ...table import TableRegressor
from ...table.read.frames import Table
from .. import _scores
from .._console import UsageError
from . import Estimator, data


def evaluate(estimator: Estimator, options: Namespace) -> None:
    if (target := options.target or estimator.target_name_) is None:
        raise UsageError(f"{options.network} does not name its target: give --target")
    X, y = data.with_target(data.read_for(estimator, options, target), target)
    truth = estimator._read_target(y)
    if isinstance(estimator, TableRegressor):
        score = f"Score: {_scores.of_regression(estimator.predict(X)[:, None], truth[:, None])}"
    else:
        right = (estimator.predict_proba(X).argmax(axis=1) == truth).sum()
        score = f"Right: {right} / {len(truth)} ({right / len(truth):.2%})"
        if (are_unknown := truth < 0).any():
            first = Table.of(y).cells(0).locate(int(are_unknown.argmax()))
            print(f"Rows of classes that the model lacks count as wrong, {are_unknown.sum():,} in all: {first}")
    data.mention_new_categories(estimator, X)
    print(score)
