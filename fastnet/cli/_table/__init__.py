"""The commands on table files. Import them only when needed: their packages are optional, and slow to load."""

from ...table import TableClassifier, TableRegressor

Estimator = TableClassifier | TableRegressor
