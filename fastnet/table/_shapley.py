"""Two estimates of the interventional Shapley values of a committee's answers: walks, and for wide tables, paths.

A first layer is a sum with a term for each column. Both estimates move those sums from a reference row's to the
explained row's and run only the later layers, so their time is linear in the columns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..network import Network
from ._background import Background
from ._committee import Committee, Member
from .read.schema import Values

Answer = Callable[[np.ndarray], np.ndarray]  # from a committee's outputs to (rows,) or (rows, classes)

_MOST_ROWS = 32  # in a window: enough to hide the cost of a call, and few enough for the cache
_MOST_ITEMS = 2**23  # in a window's largest array
# A walk's time grows with the columns, and a path's with the outputs. Walks are the more exact.
_MOST_WALKED_COLUMNS, _COLUMNS_FOR_AN_OUTPUT = 64, 8
_POINTS = 6  # on each path
# How far a point is moved from the straight line towards a random subset of the columns. The line exaggerates shares
# where many columns push a steep answer, and whole subsets step over the steep part of one strong column.
_SCATTER = 0.7
_NUDGE = 1e-6  # to the outputs, for the answer's slope


class Shapley:
    """Explains any number of rows. All are treated alike, so a row's shares do not depend on the other rows."""

    def __init__(self, committee: Committee, background: Background, names: list[str], answer: Answer) -> None:
        """`names` are the committee's columns, in the order of their shares."""
        self._committee, self._answer, self._columns = committee, answer, len(names)
        self._references = np.arange(background.references)
        self._networks = [_SplitNetwork(member, names) for member in committee.members]
        self._reference_terms = [
            network.terms(member.encoding.encode(background.values, self._references))
            for network, member in zip(self._networks, committee.members, strict=True)
        ]
        self._reference_sums = [  # each is (references, neurons)
            network.bias + terms.sum(axis=0)
            for network, terms in zip(self._networks, self._reference_terms, strict=True)
        ]
        self._reference_answers = answer(committee.mean(background.values, self._references))
        self.baseline = self._reference_answers.mean(axis=0)

    def shares(self, values: Values, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Windows of `rows` and their shares: (rows, columns) or (rows, columns, classes), without the baseline."""
        is_wide = self._columns > max(_MOST_WALKED_COLUMNS, _COLUMNS_FOR_AN_OUTPUT * self._committee.width)
        estimate, members = self._by_paths if is_wide else self._by_walks, self._committee.members
        neurons = sum(len(network.bias) for network in self._networks)
        items = max(self._columns * neurons, self.baseline.size * max(self._columns, len(self._references) * neurons))
        # Encoding has a high cost for each call, so it takes longer runs of rows than the estimates do.
        for run in _runs(len(rows), _MOST_ITEMS // sum(member.encoding.width for member in members)):
            features = [member.encoding.encode(values, rows[run]) for member in members]
            answers = self._answer(self._committee.mean(values, rows[run]))
            for part in _runs(len(answers), min(_MOST_ITEMS // items, _MOST_ROWS)):
                terms = [network.terms(own[part]) for network, own in zip(self._networks, features, strict=True)]
                yield (
                    slice(run.start + part.start, run.start + part.stop),
                    estimate(terms, answers[part]).swapaxes(0, 1),
                )

    def _by_walks(self, terms: list[np.ndarray], answers: np.ndarray) -> np.ndarray:
        """Take the row's cells one column at a time, and credit each column with the change in the answer.

        Each reference row is walked in a random order and in its reverse, which is exact where columns interact
        at most in pairs. The result is (columns, *answers.shape).
        """
        rng, starts = np.random.default_rng(0), np.tile(self._references, 2)
        orders = np.array([rng.permutation(self._columns) for _ in self._references])
        *steps, last_step = np.concatenate([orders, orders[:, ::-1]]).T  # each has a column for each walk
        sums = [each[starts, None].repeat(len(answers), axis=1) for each in self._reference_sums]
        credits, before = np.zeros((self._columns, *answers.shape)), self._reference_answers[starts, None]
        for taken in steps:
            outputs = []
            for network, total, own, reference in zip(self._networks, sums, terms, self._reference_terms, strict=True):
                total += own[taken] - reference[taken, starts, None]
                outputs.append(network.rest.predict(total.reshape(-1, len(network.bias))))
            after = self._answer(self._committee.combine(outputs)).reshape(len(starts), *answers.shape)
            np.add.at(credits, taken, after - before)
            before = after
        np.add.at(credits, last_step, answers - before)
        return credits / len(starts)

    def _by_paths(self, terms: list[np.ndarray], answers: np.ndarray) -> np.ndarray:
        """Integrate the answer's slopes along a path from each reference row's sums to the row's.

        This approaches the Shapley values as each column's part gets smaller. What the integration misses is
        divided among the columns by the size of their shares. The result is (columns, *answers.shape).
        """
        rows, classes = len(answers), self.baseline.size
        credits = np.zeros((self._columns, rows, classes))
        for slopes, own, reference in zip(self._mean_slopes(terms), terms, self._reference_terms, strict=True):
            credits += np.einsum("jrn,rcn->jrc", own, slopes.sum(axis=0))
            credits -= np.tensordot(reference, slopes, axes=([1, 2], [0, 3]))
        shares = credits.reshape(self._columns, *answers.shape) / len(self._references)
        sizes = abs(shares) + np.finfo(float).tiny
        return shares + (answers - self.baseline - shares.sum(axis=0)) * (sizes / sizes.sum(axis=0))

    def _mean_slopes(self, terms: list[np.ndarray]) -> list[np.ndarray]:
        """For each network, the answer's mean slope by its sums on each path: (references, rows, classes, neurons)."""
        references, rows = len(self._references), terms[0].shape[1]
        rng, shapes = np.random.default_rng(0), [(self.baseline.size, len(each.bias)) for each in self._networks]
        totals = [np.zeros((references * rows, *shape), np.float32) for shape in shapes]
        offsets = (self._references[:, None] + 0.5) / references  # so that no steep stretch is missed by all
        for point in range(_POINTS):
            way = (point + offsets) / _POINTS
            taken = rng.random((references, self._columns)) < way
            parts = (way + _SCATTER * (taken - way)).astype(np.float32)  # of each column's change
            places = [
                (start - np.einsum("bj,jbn->bn", parts, reference))[:, None] + np.tensordot(parts, own, axes=1)
                for start, reference, own in zip(self._reference_sums, self._reference_terms, terms, strict=True)
            ]
            rests = [
                (each.rest, sums.reshape(references * rows, -1))
                for each, sums in zip(self._networks, places, strict=True)
            ]
            by_outputs = self._answer_slopes(self._committee.combine([rest.predict(sums) for rest, sums in rests]))
            for total, (rest, sums) in zip(totals, rests, strict=True):
                total += by_outputs @ rest.jacobian(sums)
        return [total.reshape(references, rows, *total.shape[1:]) / (_POINTS * len(totals)) for total in totals]

    def _answer_slopes(self, outputs: np.ndarray) -> np.ndarray:
        """The slope of each answer by each output: (rows, classes, outputs)."""
        outputs = outputs.astype(np.float64)
        changes = [self._answer(outputs + nudge) - self._answer(outputs) for nudge in _NUDGE * np.eye(outputs.shape[1])]
        return (np.stack(changes, axis=-1) / _NUDGE).reshape(len(outputs), -1, outputs.shape[1]).astype(np.float32)


def _runs(rows: int, most: int) -> Iterator[slice]:
    size = max(most, 1)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


class _SplitNetwork:
    """A member, cut after the sum in its first layer."""

    def __init__(self, member: Member, names: list[str]) -> None:
        net, places = member.network, {name: place for place, name in enumerate(names)}
        self._columns = len(names)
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

    def terms(self, features: Any) -> np.ndarray:
        """What each column adds to the first layer's sums: (columns, rows, neurons)."""
        features = features.tocsc() if sparse.issparse(features) else features
        terms = np.zeros((self._columns, features.shape[0], len(self.bias)), self.bias.dtype)
        for place, own in self._features:
            terms[place] += features[:, own] @ self._weights[own]
        return terms
