"""Cutting layers out of a model, and joining models end to end. Both give new models, which share no arrays."""

from __future__ import annotations

import copy
import operator
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._history import History
from .model import Model
from .scaling import Scaling
from .settings import Settings, make_settings

Layer = dict[str, np.ndarray]  # its parameters, by the names of their lists


def sliced(model: Model, key: Any) -> Model:
    """The layers that a slice names. The inputs' scaling and names go with layer 0, the targets' with the last."""
    settings = model.settings
    start, stop = _bounds(key, settings.depth)
    has_inputs, has_outputs = start == 0, stop == settings.depth
    *hidden, output = (*settings.activation, settings.output)[start:stop]
    own = make_settings(
        settings.sizes[start : stop + 1],
        hidden,
        output,
        settings.cost if has_outputs else None,
        settings.dtype,
        [layer - start for layer in settings.layer_norm if start <= layer < stop],
        _skips_within(settings, start, stop),
    )
    return _assembled(own, _layers(model)[start:stop], [model], has_inputs, has_outputs)


def chained(models: Sequence[Model]) -> Model:
    """One model that gives each model's outputs to the next."""
    layers = _layers(models[0])
    for number, (before, after) in enumerate(pairwise(models), 1):
        _require_joinable(before, after, number)
        layers += _layers_taking_outputs_of(before, after, number)
    parts = [model.settings for model in models]
    placed = list(zip(parts, accumulate((part.depth for part in parts), initial=0), strict=False))
    *hidden, output = (function for part in parts for function in (*part.activation, part.output))
    settings = make_settings(
        [parts[0].sizes[0], *(width for part in parts for width in part.sizes[1:])],
        hidden,
        output,
        parts[-1].cost,
        parts[0].dtype,
        [start + layer for part, start in placed for layer in part.layer_norm],
        [(start + first, start + last) for part, start in placed for first, last in part.skips],
    )
    return _assembled(settings, layers, models)


def has_fresh_head(model: Model) -> bool:
    """Whether the last layer is still as it was drawn, after layers that are not. `fit` may yet scale its targets."""
    return model.initial_checksum is not None and not model.history and model.initial_checksum == _head_checksum(model)


def _head_checksum(model: Model) -> int:
    """What a model with a fresh head has as its `initial_checksum`."""
    arrays, depth = model.checked_arrays(), model.settings.depth
    return zlib.crc32(arrays[depth - 1].tobytes() + arrays[2 * depth - 1].tobytes())


def _bounds(key: Any, depth: int) -> tuple[int, int]:
    if not isinstance(key, slice):
        raise TypeError(f"a Network takes a slice of its layers, such as net[:2] or net[1:2], got {key!r:.200}")
    if key.step is not None and operator.index(key.step) != 1:
        raise ValueError(f"a slice of a Network takes consecutive layers, so its step must be 1, got {key.step}")
    start, stop, _ = key.indices(depth)
    if start >= stop:
        raise ValueError(f"{key!r} has none of this network's layers, which are numbered from 0 to {depth - 1}")
    return start, stop


def _skips_within(settings: Settings, start: int, stop: int) -> list[tuple[int, int]]:
    """Those of the layers from `start` up to `stop`, numbered from `start`."""
    for first, last in settings.skips:
        if first < start <= last or first < stop <= last:
            raise ValueError(
                f"the slice [{start}:{stop}] cuts through the skip {(first, last)}: "
                f"take all of layers {first} to {last}, or none of them"
            )
    return [(first - start, last - start) for first, last in settings.skips if start <= first < stop]


def _require_joinable(before: Model, after: Model, number: int) -> None:
    """`number` is the position of `after` in the chain."""
    giver, taker = before.settings, after.settings
    if giver.sizes[-1] != taker.sizes[0]:
        raise ValueError(
            f"networks[{number - 1}] gives {giver.sizes[-1]} outputs, "
            f"but networks[{number}] takes {taker.sizes[0]} inputs"
        )
    if giver.dtype != taker.dtype:
        raise ValueError(f"networks[{number}] must have the dtype of networks[0], {giver.dtype}, got {taker.dtype}")
    if not giver.functions[-1].can_be_hidden:
        raise ValueError(
            f"networks[{number - 1}] has output={giver.output!r}, which only the last network of a chain can have. "
            "To leave out its last layer, pass net[:-1]."
        )
    given, taken = before.target_names, after.column_names
    if given and taken and given != taken and set(given) == set(taken):
        raise ValueError(
            f"networks[{number - 1}] gives the columns {given!r:.200}, "
            f"but networks[{number}] takes them in another order, {taken!r:.200}"
        )


def _layers(model: Model) -> list[Layer]:
    layers: list[Layer] = [{} for _ in range(model.settings.depth)]
    for parameter, array in zip(model.settings.parameters, model.checked_arrays(), strict=True):
        layers[parameter.position][parameter.attribute] = array
    return layers


def _layers_taking_outputs_of(before: Model, after: Model, number: int) -> list[Layer]:
    """The layers of `after`. The two models' scalings where they meet are folded into the first."""
    layers, giver, taker = _layers(after), _scaling(before), _scaling(after)
    factor = taker.input_factor / giver.output_factor
    offset = (giver.output_shift - taker.input_shift) * taker.input_factor
    if (factor == 1).all() and not offset.any():
        return layers
    if any(first == 0 for first, _ in after.settings.skips):
        raise ValueError(
            f"the scaling between networks[{number - 1}] and networks[{number}] cannot be folded into the weights, "
            f"since networks[{number}] has a skip from its inputs. Call one's predict on the other's outputs instead."
        )
    W, b = layers[0]["weights"], layers[0]["biases"]
    layers[0].update(weights=factor[:, None] * W, biases=b + np.einsum("i,ij->j", offset, W))
    return layers


def _scaling(model: Model) -> Scaling:
    return model.scaling or Scaling.neutral(model.settings.sizes)


def _assembled(
    settings: Settings, layers: list[Layer], sources: Sequence[Model], has_inputs: bool = True, has_outputs: bool = True
) -> Model:
    """A model with no history. The flags say whether it has the first source's inputs, and the last one's outputs."""
    model, first, last = Model(), sources[0], sources[-1]
    model.settings, model.history = settings, History()
    model.set_arrays([layers[each.position][each.attribute].astype(settings.dtype) for each in settings.parameters])
    model.threads, model.rng, model.split_seed = first.threads, copy.deepcopy(first.rng), first.split_seed

    inputs = outputs = Scaling.neutral(settings.sizes)
    if has_inputs:
        inputs, model.column_names, model.pixel_range = _scaling(first), first.column_names, first.pixel_range
    if has_outputs:
        outputs, model.target_names, model.task = _scaling(last), last.target_names, last.task
    if inputs.changes_inputs or outputs.changes_outputs:
        model.scaling = Scaling(inputs.input_shift, inputs.input_factor, outputs.output_shift, outputs.output_factor)

    if all(source.is_fresh() for source in sources):
        model.initial_checksum = model.checksum()
        model.has_textbook_weights = all(source.has_textbook_weights for source in sources)
    elif has_outputs and (last.is_fresh() or has_fresh_head(last)):
        model.initial_checksum = _head_checksum(model)
    return model
