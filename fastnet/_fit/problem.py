"""The data and options of one `fit`, checked and made ready to train on."""

from __future__ import annotations

from functools import partial
from typing import Any

from .. import optim
from .._engine import ALONE, Examples, Ranks
from .._input import arrays, columns, targets
from .._model.model import Model, is_lazy
from .aside import aside
from .inputs import TrainingInputs
from .options import Options
from .validation import Validation
from .weights import RowWeights


class Problem:
    """Making one checks all the arguments, and changes nothing."""

    def __init__(self, model: Model, X: Any, y: Any, options: Options, ranks: Ranks = ALONE) -> None:
        self.model, self.options, self.ranks = model, options, ranks
        outputs, state = model.settings.outputs, model.optimizer_state
        inputs = X if isinstance(X, TrainingInputs) else TrainingInputs(model.settings, X)
        columns.warn_of_other_names("X", inputs.names, model.column_names)
        X, self.names = inputs.matrix, columns.to_remember(model.column_names, inputs.names)
        self.y = targets.targets(outputs, "y", y, X.shape[0], "X", labels_too=True)

        self.validation = (
            None if options.validation is None else Validation(model, options.validation, self.y, self.names)
        )
        self.rows = self.validation.training_rows if self.validation else None
        self.count = len(self.y if self.rows is None else self.rows)
        self.optimizer = options.optimizer or (state.optimizer if state else optim.Adam())
        self.batch_size = min(options.batch_size, self.count)
        if isinstance(self.optimizer, optim.LBFGS):
            options.refuse_for_lbfgs(self.count)
            self.batch_size = self.count
        self.weights: RowWeights | None = None
        if options.sample_weight is not None or options.class_weight is not None:
            weigh = partial(RowWeights, outputs, self.y, options.sample_weight, options.class_weight, self.rows)
            self.weights = aside(self.count, weigh)
        self.lazy = is_lazy(self.optimizer)

        self.examples: Examples | None = None  # with `augment`, they are made afresh
        if options.augment is None:
            self.examples = inputs.examples(model, self.y, self.batch_size, options.epochs, self.lazy)
        self.X = self.examples.X if self.examples else inputs.checked(model)
        arrays.warn_of_raw_pixels("X", X, stacklevel=4, floats_too=True)

    def adopt(self) -> None:
        """Give the model what it keeps of the data. Training calls this once nothing else can be refused."""
        self.model.column_names = self.names
