"""What an exported file says of its model, for someone who has only that file."""

from __future__ import annotations

from importlib import import_module
from typing import NamedTuple

from .._input import pixels
from ..kernels.nodes import Branch, LayerNorm
from .graph import Chain, Features, Graph, Table


class Spread(NamedTuple):
    """A network sees an input as `(input - centre) / spread`."""

    centre: float
    spread: float


class Summary(NamedTuple):
    """One network's layers, and the inputs that it expects."""

    sizes: tuple[int, ...]
    layer_norm: tuple[int, ...]  # the layers that have one
    skips: tuple[tuple[int, int], ...]  # the first and the last layer of each
    pixel_range: tuple[int, int] | None
    spreads: tuple[Spread | None, ...] | None  # in the order of `input_names`. None where nothing is scaled.


def version() -> str:
    return import_module("fastnet").__version__


def input_names(graph: Graph) -> tuple[str, ...] | None:
    """A network's columns, or those fields of a table that are in use."""
    return tuple(graph.fields[i].name for i in graph.used_fields) if isinstance(graph, Table) else graph.column_names


def summaries(graph: Graph) -> list[Summary]:
    """One for each network."""
    if isinstance(graph, Table):
        pairs = zip(graph.chains, graph.encodings, strict=True)
        return [_summary(chain, None, _field_spreads(graph, encoding)) for chain, encoding in pairs]
    return [_summary(chain, _pixel_range(chain), _input_spreads(chain)) for chain in graph.chains]


def _summary(chain: Chain, pixel_range: tuple[int, int] | None, spreads: tuple[Spread | None, ...] | None) -> Summary:
    normed = tuple(node.layer for node, _ in chain.steps if isinstance(node, LayerNorm))
    skips = tuple(node.skip for node, _ in chain.steps if isinstance(node, Branch))
    return Summary(chain.sizes, normed, skips, pixel_range, spreads)


def _pixel_range(chain: Chain) -> tuple[int, int] | None:
    return (0, chain.pixel_range) if chain.pixel_range in (pixels.UNIT, pixels.RAW) else None


def _input_spreads(chain: Chain) -> tuple[Spread | None, ...] | None:
    if not (chain.scaling and chain.scaling.changes_inputs):
        return None
    pairs = zip(chain.scaling.input_shift.tolist(), chain.scaling.input_factor.tolist(), strict=True)
    return tuple(Spread(shift, 1 / factor) if factor else None for shift, factor in pairs)


def _field_spreads(graph: Table, encoding: list[Features]) -> tuple[Spread | None, ...]:
    spreads = {
        features.field: Spread(float(number.median), float(number.scale))
        for features in encoding
        for number in features.numbers
        if not number.period
    }
    return tuple(map(spreads.get, graph.used_fields))
