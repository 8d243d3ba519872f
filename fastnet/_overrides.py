"""Refusing overrides that the kernels would ignore."""

from collections.abc import Sequence
from typing import Any

_ACTIVATION = ("sigmoid",)
_FORWARD = ("feedforward", *_ACTIVATION)
_BACKWARD = ("cost_derivative", "sigmoid_prime", *_FORWARD)

# The members that each one calls in the textbook, or would be expected to, and that the kernels stand in for.
_REPLACED = {
    "feedforward": _ACTIVATION,
    "evaluate": _FORWARD,
    "predict": _FORWARD,
    "logits": _FORWARD,
    "jacobian": ("predict", "sigmoid_prime", *_FORWARD),
    "compile": ("predict", *_FORWARD),
    "classify": ("predict", *_FORWARD),
    "loss": ("cost_derivative", *_FORWARD),
    "backprop": _BACKWARD,
    "update_mini_batch": ("backprop", *_BACKWARD),
    "SGD": ("update_mini_batch", "backprop", *_BACKWARD),
    "fit": ("loss", "update_mini_batch", "backprop", *_BACKWARD),
}
_originals: dict[str, Any] = {}


def remember_members(cls: type) -> None:
    """Note the class's own members, so that patching the class itself is noticed too."""
    _originals.update({name: getattr(cls, name) for name in (*_REPLACED, *_BACKWARD)})


def is_overridden(net: object, name: str) -> bool:
    return getattr(type(net), name) is not _originals[name] or name in net.__dict__


def refuse_overrides_in_any(nets: Sequence[object], caller: str) -> None:
    """`refuse_overrides` for each, looking at a class only once."""
    names, seen = frozenset(_REPLACED[caller]), None
    for net in nets:
        if type(net) is not seen or not names.isdisjoint(net.__dict__):
            refuse_overrides(net, caller)
            seen = type(net)


def refuse_overrides(net: object, caller: str) -> None:
    for name in _REPLACED[caller]:
        if getattr(type(net), name) is not _originals[name] or name in net.__dict__:  # `is_overridden`, inlined
            raise TypeError(
                f"{type(net).__name__} overrides {name}, which the compiled {caller} cannot call. Choose among "
                "Network's activation, output and cost options, which also take your own "
                "fastnet.functions.Activation(name, value, slope) and fastnet.functions.Cost(name, value, slope). "
                "Or subclass fastnet.reference.BatchNetwork, which honours every override."
            )
