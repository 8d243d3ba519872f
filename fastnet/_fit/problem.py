"""The data and options of one `fit`, checked and made ready to train on."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from .. import optim
from .._engine import ALONE, Examples, Ranks
from .._history import data_of
from .._input import columns, targets
from .._input.arrays import Matrix
from .._model.initial import scaled_down
from .._model.model import Model, is_lazy
from .._model.scaling import Scaling, scaled_targets
from .._model.settings import Settings
from .convergence import most_epochs
from .hashes import checksum
from .inputs import TrainingInputs
from .interruptible import interruptible
from .options import Options, allows_bfloat16, checked_frozen
from .scaling import learn_scaling, require_known_units
from .slope_check import check_slope
from .validation import Fold, Validation, trained_rows
from .weights import RowWeights

_MOST_UNKNOWNS = 6000  # for Levenberg–Marquardt. Their matrix takes 288 MB, and seconds to factorise.
_FEW_STEPS = 100  # in a call of a stream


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
        outputs = model.settings.outputs
        inputs = X if isinstance(X, TrainingInputs) else TrainingInputs(model.expected, X)
        y = inputs.expected.targets("y", y, inputs.given)
        self.expected = inputs.expected.with_targets(y, outputs.target_width)
        self.y = targets.reachable(outputs, "y", y, inputs.matrix.shape[0], "X")
        columns.refuse_target(self.expected.names, inputs.matrix, y)
        columns.require_same_order("sample_weight", options.sample_weight, inputs.given)

        self.validation = (
            None if options.validation is None else Validation(model, options.validation, self.y, self.expected)
        )
        self.rows = self.validation.training_rows if self.validation else None
        self.count = len(self.y if self.rows is None else self.rows)
        self.optimizer = options.optimizer_for(model)
        self.batch_size = min(options.batch_size, self.count)
        if isinstance(self.optimizer, optim.LBFGS | optim.LevenbergMarquardt):
            options.refuse_for_full_batch(self.optimizer, self.count)
            self.batch_size = self.count
        if isinstance(self.optimizer, optim.LevenbergMarquardt):
            _require_least_squares(model.settings, self.count)
        self.batches = math.ceil(self.count / self.batch_size)
        self.epochs = most_epochs(self.optimizer, self.batches) if options.epochs is None else options.epochs
        self.weights: RowWeights | None = None
        if options.sample_weight is not None or options.class_weight is not None:
            weigh = partial(RowWeights, outputs, self.y, options.sample_weight, options.class_weight, self.rows)
            self.weights = interruptible(self.count, weigh)
        self.frozen = checked_frozen(options.frozen, model.settings)
        self.bfloat16 = allows_bfloat16(options.precision, model.settings)
        self.lazy = is_lazy(self.optimizer)

        self.scaling = self._choose_scaling(inputs, is_shared=inputs is X)
        self.y = scaled_targets(self.scaling, self.y, outputs.dtype)
        if self.validation:
            self.validation.prepare(self.y, self.scaling, self.weights)

        self.examples: Examples | None = None  # with `augment`, they are made afresh
        if options.augment is None:
            self.examples = inputs.examples(model, self.y, self.batch_size, self.epochs, self.lazy, self.scaling)
        self.X = self.examples.X if self.examples else inputs.checked(model, self.scaling)
        check_slope(model, self.X, self.y, self.scaling, again=not model.history)
        self._trained_rows = self._rows_to_remember(inputs.matrix)

    def _rows_to_remember(self, X: Matrix) -> tuple[int, ...]:
        """The later calls of a stream add none, since that would take longer than their steps."""
        model, validation = self.model, self.options.validation
        held = self.validation.rows if self.validation else None
        is_short = self.epochs * self.batches < _FEW_STEPS
        is_stream = is_short and held is None and (self.epochs == 1 or self.count <= self.options.batch_size)
        if (is_stream and model.history) or not self.epochs or (isinstance(validation, Fold) and validation.is_final):
            return model.trained_rows
        return trained_rows(model, X, self.weights.counted(self.rows) if self.weights else self.rows, held)

    def _choose_scaling(self, inputs: TrainingInputs, is_shared: bool) -> Scaling | None:
        """The model's, or one learned from the rows that count. The folds of an ensemble learn one from all rows."""
        model, options = self.model, self.options
        if options.scale is False:
            return model.scaling
        rows = None if isinstance(options.validation, Fold) else self.rows
        split = None if rows is None else model.split_seed
        if self.weights:
            rows = self.weights.counted(rows)
        if options.scale == "auto" and model.checks_units and model.history:
            require_known_units(model, inputs.matrix, self.y, rows)
        is_augmented, is_whole = options.augment is not None, options.epochs is None
        learn = partial(
            learn_scaling, model, inputs.matrix, self.y, rows, options.scale, self.lazy, is_augmented, is_whole
        )
        if not is_shared or model.scaling is not None or not model.is_fresh():
            return learn()
        return inputs.learned((model.settings.outputs, split, self.lazy), learn)

    def rows_to_augment(self, rows: np.ndarray) -> Any:
        """A copy of some rows of X. They are rounded to the network's dtype only if they need no centring first."""
        is_centred = self.scaling is not None and not self.scaling.keeps_zeros
        return self.X[rows].astype(np.float64 if is_centred else self.model.settings.dtype, copy=False)

    def adopt(self) -> None:
        """Give the model what it keeps of the data, and its starting weights if it is fresh."""
        model = self.model
        if not model.history and model.is_fresh():
            model.checks_units |= self.options.scale is not False and model.scaling is None
            if model.has_textbook_weights:  # which saturate the sigmoids
                scaled = enumerate(scaled_down(model.weights))
                model.weights = [model.weights[i] if i in self.frozen else new for i, new in scaled]
                model.has_textbook_weights, model.initial_checksum = False, model.checksum()
        model.expected, model.scaling, model.trained_rows = self.expected, self.scaling, self._trained_rows
        model.history._data = self._data_since()

    def _data_since(self) -> tuple[int, int]:
        """Only a schedule can ask, so other calls save the time that a checksum takes."""
        history, validation = self.model.history, self.validation
        if self.options.schedule is None:
            return 0, len(history)
        held_out = (validation.X, validation.y, validation.rows) if validation else ()
        now = checksum(self.X, self.y, self.weights.of_rows() if self.weights else None, *held_out)
        before = data_of(history) or (now, 0)
        return before if before[0] == now else (now, len(history))
