"""Scoring the validation rows after each epoch."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from .. import _engine
from .._input import arrays, targets
from ._early_stopping import Measures
from ._rows import Rows


class Validation:
    def __init__(self, model: Any, rows: Rows) -> None:
        self.model, self.rows, settings = model, rows, model.network_._settings
        self.X, _ = arrays.inputs(settings.sizes[0], "X_val", rows.X)
        self.y = targets.targets(settings.outputs, "y_val", rows.targets, rows.size, "X_val", labels_too=True)
        self.reported_loss = model._loss_report(rows)
        self.scorer = None if model.scoring in (None, "loss") else get_scorer(model.scoring)

    def measure(self) -> Measures:
        """Score the network as it stands. The kernels take the loss from the logits, so it is never clipped."""
        model, net = self.model, self.model.network_
        outputs, costs = _engine.predict(net._model, "X_val", self.X, y=self.y, as_in_training=True)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports divergence
            loss = self.reported_loss(float(self.rows.mean(costs)))
            if model.scoring == "loss" or not math.isfinite(loss):
                return Measures(-loss, loss, outputs)
            score = model._default_score(outputs, self.rows) if self.scorer is None else self._ask(self.scorer)
        return Measures(score, loss, outputs)

    def _ask(self, scorer: Any) -> float:
        model, rows = copy.copy(self.model), self.rows
        vars(model).pop("feature_names_in_", None)  # the rows have lost their names
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        score = float(scorer(model, rows.X, model._as_given(rows.targets), **weights))
        if math.isnan(score):
            raise ValueError(
                f"scoring={model.scoring!r} gave NaN on the {rows.size} validation rows: "
                "give it more rows, or use scoring='loss'"
            )
        return score
