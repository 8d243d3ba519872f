"""The data and options of one `fit`, checked and made ready to train on."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from .. import optim
from .._engine import ALONE, Examples, Ranks
from .._input import columns, targets
from .._model.model import Model, is_lazy
from .._model.scaling import Scaling, scaled_targets
from .._model.settings import Settings
from .inputs import TrainingInputs
from .interruptible import interruptible
from .options import Options
from .scaling import learn_scaling
from .slope_check import check_slope
from .validation import Fold, Validation
from .weights import RowWeights

_MOST_UNKNOWNS = 6000  # for Levenberg–Marquardt. Their matrix takes 288 MB, and seconds to factorise.


def _require_least_squares(settings: Settings, rows: int) -> None:
    if settings.cost != "quadratic":
        raise ValueError(
            f"optim.LevenbergMarquardt needs the quadratic cost, got {settings.cost!r}. "
            "For other costs use Adam or L-BFGS (optim.Adam(), optim.LBFGS())."
        )
    parameters, residuals = settings.parameter_count, rows * settings.sizes[-1]
    if min(parameters, residuals) > _MOST_UNKNOWNS:
        raise ValueError(
            f"this network is too large for optim.LevenbergMarquardt, which needs at most {_MOST_UNKNOWNS:,} "
            f"parameters or else that many residuals (rows times outputs), got {parameters:,} and {residuals:,}. "
            "Use a smaller network, or Adam or L-BFGS (optim.Adam(), optim.LBFGS())."
        )


class Problem:
    """Making one checks all the arguments, and changes nothing. X is in the user's units, and y in the scaled ones."""

    def __init__(self, model: Model, X: Any, y: Any, options: Options, ranks: Ranks = ALONE) -> None:
        self.model, self.options, self.ranks = model, options, ranks
        outputs, state = model.settings.outputs, model.optimizer_state
        inputs = X if isinstance(X, TrainingInputs) else TrainingInputs(model.expected, X)
        self.expected = inputs.expected
        self.y = targets.reachable(outputs, "y", y, inputs.matrix.shape[0], "X")
        columns.refuse_target(self.expected.names, inputs.matrix, y)

        self.validation = (
            None if options.validation is None else Validation(model, options.validation, self.y, self.expected)
        )
        self.rows = self.validation.training_rows if self.validation else None
        self.count = len(self.y if self.rows is None else self.rows)
        self.optimizer = options.optimizer or (state.optimizer if state else optim.Adam())
        self.batch_size = min(options.batch_size, self.count)
        if isinstance(self.optimizer, optim.LBFGS | optim.LevenbergMarquardt):
            options.refuse_for_full_batch(self.optimizer, self.count)
            self.batch_size = self.count
        if isinstance(self.optimizer, optim.LevenbergMarquardt):
            _require_least_squares(model.settings, self.count)
        self.weights: RowWeights | None = None
        if options.sample_weight is not None or options.class_weight is not None:
            weigh = partial(RowWeights, outputs, self.y, options.sample_weight, options.class_weight, self.rows)
            self.weights = interruptible(self.count, weigh)
        self.lazy = is_lazy(self.optimizer)

        self.scaling = self._choose_scaling(inputs, is_shared=inputs is X)
        self.y = scaled_targets(self.scaling, self.y, outputs.dtype)
        if self.validation:
            self.validation.prepare(self.y, self.scaling, self.weights)

        self.examples: Examples | None = None  # with `augment`, they are made afresh
        if options.augment is None:
            self.examples = inputs.examples(model, self.y, self.batch_size, options.epochs, self.lazy, self.scaling)
        self.X = self.examples.X if self.examples else inputs.checked(model, self.scaling)
        check_slope(model, self.X, self.y, self.scaling, again=not model.history)

    def _choose_scaling(self, inputs: TrainingInputs, is_shared: bool) -> Scaling | None:
        """The model's, or one learned from the rows that count. The folds of an ensemble learn one from all rows."""
        model, options = self.model, self.options
        if options.scale is False or model.scaling is not None:
            return model.scaling
        rows = None if isinstance(options.validation, Fold) else self.rows
        split = None if rows is None else model.split_seed
        if self.weights:
            rows = self.weights.counted(rows)
        is_augmented = options.augment is not None
        learn = partial(learn_scaling, model, inputs.matrix, self.y, rows, options.scale, self.lazy, is_augmented)
        if not is_shared or not model.is_fresh():
            return learn()
        return inputs.learned((model.settings.outputs, split, self.lazy), learn)

    def rows_to_augment(self, rows: np.ndarray) -> Any:
        """A copy of some rows of X. They are rounded to the network's dtype only if they need no centring first."""
        is_centred = self.scaling is not None and not self.scaling.keeps_zeros
        return self.X[rows].astype(np.float64 if is_centred else self.model.settings.dtype, copy=False)

    def adopt(self) -> None:
        """Give the model what it keeps of the data. Training calls this once nothing else can be refused."""
        self.model.expected, self.model.scaling = self.expected, self.scaling
