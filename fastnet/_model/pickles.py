"""A model's entries in the pickled state of a `Network`. They name no private class, so files are free to move."""

from dataclasses import fields
from typing import Any

from ..kernels.nodes import PARAMETER_LISTS
from . import migrations
from .model import Model, OptimizerState
from .scaling import Scaling
from .settings import make_settings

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
    if model.optimizer_state:
        model.optimizer_state = OptimizerState(*model.optimizer_state)
    if model.scaling:
        model.scaling = Scaling(**vars(model)["scaling"])
    migrations.upgrade_unpickled(model, state)
    return model
