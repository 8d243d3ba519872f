"""The networks of a table model, each behind an encoding of its own."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._cached import cached_property
from .._ensemble import Ensemble
from .._model.settings import make_settings
from ..network import Network
from ._encoding import Encoding, windows
from .read.schema import Values


class Member(NamedTuple):
    encoding: Encoding  # of any of the schema's used columns
    network: Network

    def outputs(self, values: Values, rows: np.ndarray) -> np.ndarray:
        """(rows, outputs), in float32."""
        outputs = np.empty((len(rows), self.network.sizes[-1]), np.float32)
        for window in windows(len(rows), self.encoding.most_nonzeros):
            outputs[window] = self.network.predict(self.encoding.encode(values, rows[window]))
        return outputs


class Committee:
    """Members that answer together. They must not change once they are in it."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = tuple(members)
        self.width = self.members[0].network.sizes[-1]  # of the outputs

    @cached_property
    def columns(self) -> frozenset[str]:
        """The names of the columns that some member uses."""
        return frozenset(column.name for member in self.members for column in member.encoding.columns)

    def each(self, values: Values, rows: np.ndarray) -> np.ndarray:
        """Each member's outputs for these rows of `values`: (members, rows, outputs), in float32."""
        return np.array([member.outputs(values, rows) for member in self.members])

    def mean(self, values: Values, rows: np.ndarray) -> np.ndarray:
        """The mean of the members' outputs: (rows, outputs), in float32."""
        total = self.members[0].outputs(values, rows)
        for member in self.members[1:]:
            total += member.outputs(values, rows)
        total /= len(self.members)
        return total

    @cached_property
    def ensemble(self) -> Ensemble:
        """The networks. Those with fewer inputs than the widest are copied, and get weights of zero for the rest."""
        inputs = max(member.encoding.width for member in self.members)
        return Ensemble([_widened(member.network, inputs) for member in self.members])


def _widened(network: Network, inputs: int) -> Network:
    if network.sizes[0] == inputs:
        return network
    wide = copy.deepcopy(network)
    wide._model.settings = make_settings(**network._settings.as_dict() | {"sizes": (inputs, *network.sizes[1:])})
    wide.weights[0] = np.pad(network.weights[0], [(0, inputs - network.sizes[0]), (0, 0)])
    return wide
