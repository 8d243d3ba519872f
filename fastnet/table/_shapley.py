"""Interventional Shapley values of a committee's answers, from paired permutations.

A walk starts at a reference row, and takes the explained row's cells one column at a time. Each column is credited
with the change in the answer at its step, so the shares add up whatever the link. Every reference row is walked in a
random order and in its reverse, which is exact where columns interact at most in pairs. A first layer is a sum over
the columns, so a step only adds to that sum and runs the later layers: its cost does not grow with the columns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from ..network import Network
from ._background import Background
from ._committee import Committee, Member
from .read.schema import Values

_STEP_ROWS = 2048  # that a network takes at once: enough to hide a call's cost, and few enough for the cache
_MOST_ITEMS = 2**23  # in the columns' terms or the shares of one window of rows


class Shapley:
    """Explains any number of rows. All take the same walks, so a row's shares do not depend on the other rows."""

    def __init__(
        self,
        committee: Committee,
        background: Background,
        names: list[str],
        answer: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """`names` are the committee's columns. `answer` turns its outputs into (rows,) or (rows, classes)."""
        self._committee, self._answer = committee, answer
        references, rng = np.arange(background.references), np.random.default_rng(0)
        orders = np.array([rng.permutation(len(names)) for _ in references])
        self._orders = np.concatenate([orders, orders[:, ::-1]]).T  # (steps, walks)
        self._starts = np.tile(references, 2)  # each walk's reference row
        self._networks = [_SplitNetwork(member, names) for member in committee.members]
        self._reference_terms = [network.terms(background.values, references) for network in self._networks]
        self._reference_answers = answer(committee.mean(background.values, references))
        self.baseline = self._reference_answers.mean(axis=0)

    def windows(self, rows: int) -> Iterator[slice]:
        """Runs of rows that are short enough for `shares`."""
        columns, walks = self._orders.shape
        items = columns * max(sum(len(network.bias) for network in self._networks), self.baseline.size)
        size = max(min(_STEP_ROWS // walks, _MOST_ITEMS // items), 1)
        return (slice(start, start + size) for start in range(0, rows, size))

    def shares(self, values: Values, rows: np.ndarray) -> np.ndarray:
        """(rows, columns) or (rows, columns, classes). With `baseline`, they add up to each row's answer."""
        (columns, walks), shape = self._orders.shape, (len(rows), *self.baseline.shape)
        terms = [network.terms(values, rows) for network in self._networks]
        sums = [  # each is (walks, rows, neurons)
            (network.bias + reference.sum(axis=0))[self._starts, None].repeat(len(rows), axis=1)
            for network, reference in zip(self._networks, self._reference_terms, strict=True)
        ]
        credits, before = np.zeros((columns, *shape)), self._reference_answers[self._starts, None]
        for taken in self._orders[:-1]:
            outputs = []
            for network, total, own, reference in zip(self._networks, sums, terms, self._reference_terms, strict=True):
                total += own[taken] - reference[taken, self._starts, None]
                outputs.append(network.rest.predict(total.reshape(walks * len(rows), -1)))
            after = self._answer(np.mean(outputs, axis=0)).reshape(walks, *shape)
            np.add.at(credits, taken, after - before)
            before = after
        np.add.at(credits, self._orders[-1], self._answer(self._committee.mean(values, rows)) - before)
        return credits.swapaxes(0, 1) / walks


class _SplitNetwork:
    """A member, cut after the sum in its first layer."""

    def __init__(self, member: Member, names: list[str]) -> None:
        net, places = member.network, {name: place for place, name in enumerate(names)}
        self._encoding, self._columns = member.encoding, len(names)
        self._weights, self.bias = net.weights[0], net.biases[0]
        ends = np.cumsum([column.width for column in member.encoding.columns])
        self._features = [
            (places[column.name], slice(end - column.width, end))
            for column, end in zip(member.encoding.columns, ends, strict=True)
        ]
        neurons = len(self.bias)
        self.rest = Network(  # its first layer passes the sums on to their activation
            [neurons, *net.sizes[1:]], 0, activation=net.activation, output=net.output, cost=net.cost, dtype=net.dtype
        )
        self.rest.weights = [np.eye(neurons, dtype=net.dtype), *net.weights[1:]]
        self.rest.biases = [np.zeros_like(self.bias), *net.biases[1:]]

    def terms(self, values: Values, rows: np.ndarray) -> np.ndarray:
        """What each column adds to the first layer's sums: (columns, rows, neurons)."""
        features = self._encoding.encode(values, rows)
        features = features.tocsc() if sparse.issparse(features) else features
        terms = np.zeros((self._columns, len(rows), len(self.bias)), self.bias.dtype)
        for place, own in self._features:
            terms[place] += features[:, own] @ self._weights[own]
        return terms
