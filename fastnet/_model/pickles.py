"""A model's entries in the pickled state of a `Network`. They name no private class, so files are free to move."""

import sys
from dataclasses import fields
from types import ModuleType
from typing import Any

from .. import _user_functions
from ..kernels.nodes import PARAMETER_LISTS
from .model import Model, OptimizerState
from .scaling import Scaling
from .settings import make_settings
from .storage import take_divisor

# From each entry's key to the model's attribute.
_ATTRIBUTES = {
    "_spec": "settings",
    "_optimizer_state": "optimizer_state",
    "_threads": "threads",
    "_split_seed": "split_seed",
    "_column_names": "column_names",
    "_scaling": "scaling",
    "_pixel_range": "pixel_range",
    "_initial_checksum": "initial_checksum",
    "_task": "task",
    "_target_names": "target_names",
    "_has_textbook_weights": "has_textbook_weights",
    "_checks_units": "checks_units",
    "_trained_rows": "trained_rows",
    **{name: name for name in (*PARAMETER_LISTS, "rng", "history")},
}


def entries_of(model: Model) -> dict[str, Any]:
    entries = {key: getattr(model, name) for key, name in _ATTRIBUTES.items() if hasattr(model, name)}
    if "_spec" in entries:
        entries["_spec"] = tuple(model.settings.as_dict().values())
    if model.optimizer_state:
        entries["_optimizer_state"] = tuple(model.optimizer_state)
    if model.scaling:
        entries["_scaling"] = {field.name: getattr(model.scaling, field.name) for field in fields(Scaling)}
    return entries


def take_model(state: dict[str, Any]) -> Model:
    """A model made of whichever of its entries are in `state`, which loses them."""
    model = Model()
    vars(model).update({name: state.pop(key) for key, name in _ATTRIBUTES.items() if key in state})
    if "settings" in vars(model):
        model.settings = make_settings(*vars(model)["settings"])
        for name in PARAMETER_LISTS:  # older pickles have only weights and biases
            vars(model).setdefault(name, [None] * model.settings.depth)
    if model.optimizer_state:
        model.optimizer_state = OptimizerState(*model.optimizer_state)
    if model.scaling:
        model.scaling = Scaling(**vars(model)["scaling"])
    if divisor := state.pop("_input_divisor", None):  # in pickles from before there was a scaling
        take_divisor(model, divisor)
    return model


class _Fields(tuple[Any, ...]):
    """Stands in for a named tuple."""

    def __new__(cls, *items: Any) -> Any:
        return items


# Pickles from the first release name these two classes.
for _module, _name in (("fastnet._spec", "Spec"), ("fastnet._training", "OptimizerState")):
    setattr(sys.modules.setdefault(_module, ModuleType(_module)), _name, _Fields)

sys.modules["fastnet._users"] = _user_functions  # its name in earlier pickles
