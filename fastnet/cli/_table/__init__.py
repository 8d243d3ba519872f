"""The commands on table files. Import them only when needed: their packages are optional, and slow to load."""

from pathlib import Path

from ...table import TableClassifier, TableRegressor

Estimator = TableClassifier | TableRegressor


def load(path: Path, kind: str, threads: int | None) -> Estimator:
    estimator = (TableClassifier if kind == "table_classifier" else TableRegressor).load(path)
    return estimator.set_params(n_jobs=threads)
