"""The networks of a table model, each behind an encoding of its own."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._cached import cached_property
from .._engine import CodedNetworks
from .._ensemble import Ensemble
from .._model.settings import make_settings
from ..network import Network
from ._encoding import Encoding, Source, source_of, windows
from .read.schema import Values


class Member(NamedTuple):
    encoding: Encoding  # of any of the schema's used columns
    network: Network


class Committee:
    """Members that answer together. They must not change once they are in it, since their copies are kept."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = tuple(members)
        self.width = self.members[0].network.sizes[-1]  # of the outputs

    @cached_property
    def columns(self) -> frozenset[str]:
        """The names of the columns that some member uses."""
        return frozenset(name for name, _ in self.sources)

    @cached_property
    def sources(self) -> dict[Source, int]:
        """The numbers and the codes that some member reads, each with a position of its own."""
        sources = dict.fromkeys(source_of(column) for member in self.members for column in member.encoding.columns)
        return {source: i for i, source in enumerate(sources)}

    def mean(self, values: Values, rows: np.ndarray) -> np.ndarray:
        """The committee's outputs for these rows of `values`: (rows, outputs), in float32."""
        outputs = np.empty((len(rows), self.width), np.float32)
        for window in windows(len(rows), len(self.sources) + len(self.members) * self.width):
            taken = rows[window]
            cells = np.empty((len(self.sources), len(taken)))
            for (name, are_codes), position in self.sources.items():
                cells[position] = (values.codes if are_codes else values.numbers)[name][taken]
            outputs[window] = self.combine(self._networks.predict_each(cells))
        return outputs

    def combine(self, each: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
        """The committee's outputs, from each member's. They are added in order, whatever their shape."""
        return reduce(np.add, each) / len(self.members)

    @cached_property
    def _networks(self) -> CodedNetworks:
        lookups = [list(encoding.lookups(network.weights[0], self.sources)) for encoding, network in self.members]
        return CodedNetworks([member.network._model for member in self.members], lookups)

    @property
    def ensemble(self) -> Ensemble:
        """Copies of the networks. Those with fewer inputs than the widest get weights of zero for the rest."""
        inputs = max(member.encoding.width for member in self.members)
        return Ensemble([_widened(member.network, inputs) for member in self.members])


def _widened(network: Network, inputs: int) -> Network:
    wide = copy.deepcopy(network)
    wide._model.settings = make_settings(**network._settings.as_dict() | {"sizes": (inputs, *network.sizes[1:])})
    wide.weights[0] = np.pad(network.weights[0], [(0, inputs - network.sizes[0]), (0, 0)])
    return wide
