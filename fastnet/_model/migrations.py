"""What the files and pickles of earlier releases need, to be read as today's."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from .. import _user_functions
from .._input import pixels
from .._input.values import finite_number
from ..kernels.nodes import PARAMETER_LISTS
from .model import Model
from .scaling import Scaling

# The keys that the first format lacked, each with the value that its absence stands for.
_ADDED_TO_HEADER = {
    **dict.fromkeys(("column_names", "target_names", "pixel_range", "initial_checksum", "task", "data"), None),
    **dict.fromkeys(("has_textbook_weights", "checks_units"), False),
    **dict.fromkeys(("trained_rows", "layer_norm", "skips"), ()),
}
_ADDED_TO_OPTIMIZER = {"missed_steps": ()}


def completed_header(header: dict[str, Any]) -> dict[str, Any]:
    """A network's header in any format, with every key of today's."""
    optimizer = header["optimizer"]
    return _ADDED_TO_HEADER | header | {"optimizer": optimizer and _ADDED_TO_OPTIMIZER | optimizer}


def upgrade_loaded(model: Model, header: dict[str, Any]) -> None:
    """Give a model from a file what only an earlier format's header has."""
    if model.scaling is None and "input_divisor" in header:
        _take_divisor(model, header["input_divisor"])


def upgrade_unpickled(model: Model, state: dict[str, Any]) -> None:
    """Give a model what older pickles lack, and what only they have. `state` loses the latter."""
    if hasattr(model, "settings"):
        for name in PARAMETER_LISTS:
            vars(model).setdefault(name, [None] * model.settings.depth)
    if divisor := state.pop("_input_divisor", None):
        _take_divisor(model, divisor)


def _take_divisor(model: Model, divisor: Any) -> None:
    """Make a scaling of an `input_divisor`, which is what `fastnet train` divided its data by in format 2."""
    if finite_number("input_divisor", divisor) <= 0:
        raise ValueError(f"input_divisor must be above 0, got {divisor}")
    inputs, outputs = model.settings.sizes[0], model.settings.sizes[-1]
    if divisor != 1:
        model.scaling = Scaling(np.zeros(inputs), np.full(inputs, 1 / divisor), np.zeros(outputs), np.ones(outputs))
    if divisor == pixels.RAW:
        model.pixel_range = pixels.RAW
    elif divisor == 1 and inputs >= pixels.FEWEST:  # raw pixels would have been divided
        model.pixel_range = pixels.DIM


class _Fields(tuple[Any, ...]):
    """Stands in for a named tuple."""

    def __new__(cls, *items: Any) -> Any:
        return items


# Pickles from the first release name these two classes.
for _module, _name in (("fastnet._spec", "Spec"), ("fastnet._training", "OptimizerState")):
    setattr(sys.modules.setdefault(_module, ModuleType(_module)), _name, _Fields)

sys.modules["fastnet._users"] = _user_functions  # its name in earlier pickles
