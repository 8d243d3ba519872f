"""Two estimates of the interventional Shapley values of a committee's answers: walks, and for wide tables, paths.

A first layer is a sum with a term for each column. Both estimates move those sums from a reference row's to the
explained row's and run only the later layers, so their time is linear in the columns.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from ..network import Network
from ._background import Background
from ._committee import Committee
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
        """`names` are the training columns, in the order of their shares."""
        self._committee, self._answer, self._names = committee, answer, names
        self._used = [i for i, name in enumerate(names) if name in committee.columns]
        self._places = {names[i]: place for place, i in enumerate(self._used)}
        self._rests = [_after_first_sums(member.network) for member in committee.members]
        self._biases = np.array([member.network.biases[0] for member in committee.members])
        self._references = np.arange(background.references)
        features, self._reference_answers = self._encoded(background.values, self._references)
        self._reference_terms = self._terms(features)
        self._reference_sums = self._biases[:, None] + self._reference_terms.sum(axis=0)
        self._baseline = self._reference_answers.mean(axis=0)

    def shares(self, values: Values, rows: np.ndarray) -> np.ndarray:
        """(rows, names + 1) or (rows, names + 1, classes), with the baseline last."""
        columns, neurons = len(self._used), self._biases.size
        is_wide = columns > max(_MOST_WALKED_COLUMNS, _COLUMNS_FOR_AN_OUTPUT * self._committee.width)
        estimate = self._by_paths if is_wide else self._by_walks
        items = max(columns * neurons, self._baseline.size * max(columns, len(self._references) * neurons))
        shares = np.zeros((len(rows), len(self._names) + 1, *self._baseline.shape))
        shares[:, -1] = self._baseline
        # Encoding has a high cost for each call, so it takes longer runs of rows than the estimates do.
        for run in gen_batches(
            len(rows), 1 + _MOST_ITEMS // sum(each.encoding.width for each in self._committee.members)
        ):
            features, answers = self._encoded(values, rows[run])
            for part in gen_batches(len(answers), min(1 + _MOST_ITEMS // items, _MOST_ROWS)):
                terms = self._terms([own[part] for own in features])
                shares[run][part, self._used] = estimate(terms, answers[part]).swapaxes(0, 1)
        return shares

    def _encoded(self, values: Values, rows: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Each member's features, and the committee's answers."""
        features = [member.encoding.encode(values, rows) for member in self._committee.members]
        return features, self._answer(self._committee.mean(values, rows))

    def _terms(self, features: list[Any]) -> np.ndarray:
        """What each column adds to the first layers' sums: (columns, members, rows, neurons)."""
        terms = np.zeros((len(self._used), len(features), features[0].shape[0], self._biases.shape[1]), np.float32)
        for i, (encoding, network) in enumerate(self._committee.members):
            own = features[i].tocsc() if sparse.issparse(features[i]) else features[i]
            for column, span in encoding.spans:
                terms[self._places[column.name], i] += own[:, span] @ network.weights[0][span]
        return terms

    def _by_walks(self, terms: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Take the row's cells one column at a time, and credit each column with the change in the answer.

        Each reference row is walked in a random order and in its reverse, which is exact where columns interact
        at most in pairs. The result is (columns, *answers.shape).
        """
        rng, starts = np.random.default_rng(0), np.tile(self._references, 2)
        orders = np.array([rng.permutation(len(terms)) for _ in self._references])
        *steps, last_step = np.concatenate([orders, orders[:, ::-1]]).T  # each has a column for each walk
        sums = self._reference_sums[:, starts, None].repeat(len(answers), axis=2)  # (members, walks, rows, neurons)
        credits, before = np.zeros((len(terms), *answers.shape)), self._reference_answers[starts, None]
        for taken in steps:
            outputs = []
            for i, rest in enumerate(self._rests):
                sums[i] += terms[taken, i] - self._reference_terms[taken, i, starts, None]
                outputs.append(rest.predict(sums[i].reshape(-1, sums.shape[-1])))
            after = self._answer(self._committee.combine(outputs)).reshape(len(starts), *answers.shape)
            np.add.at(credits, taken, after - before)
            before = after
        np.add.at(credits, last_step, answers - before)
        return credits / len(starts)

    def _by_paths(self, terms: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Integrate the answer's slopes along a path from each reference row's sums to the row's.

        This approaches the Shapley values as each column's part gets smaller. What the integration misses is
        divided among the columns by the size of their shares. The result is (columns, *answers.shape).
        """
        slopes = reduce(np.add, (self._slopes(terms, parts) for parts in self._points())) / (_POINTS * len(self._rests))
        credits = np.einsum("jmrn,mrcn->jrc", terms, slopes.sum(axis=1))
        credits -= np.tensordot(self._reference_terms, slopes, axes=([1, 2, 3], [0, 1, 4]))
        shares = credits.reshape(len(terms), *answers.shape).astype(np.float64) / len(self._references)
        sizes = abs(shares) + np.finfo(float).tiny
        return shares + (answers - self._baseline - shares.sum(axis=0)) * (sizes / sizes.sum(axis=0))

    def _points(self) -> np.ndarray:
        """How much of each column's change has been made, at each point of each path: (points, references, columns)."""
        offsets = (self._references[:, None] + 0.5) / len(self._references)  # so that no steep stretch is missed by all
        ways = (np.arange(_POINTS)[:, None, None] + offsets) / _POINTS
        taken = np.random.default_rng(0).random((_POINTS, len(self._references), len(self._used))) < ways
        return (ways + _SCATTER * (taken - ways)).astype(np.float32)

    def _slopes(self, terms: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """The answer's slope by the sums at one point of each path: (members, references, rows, classes, neurons)."""
        starts = self._reference_sums - np.einsum("bj,jmbn->mbn", parts, self._reference_terms)
        sums = starts[:, :, None] + np.tensordot(parts, terms, axes=1).swapaxes(0, 1)
        pairs = [(rest, own.reshape(-1, sums.shape[-1])) for rest, own in zip(self._rests, sums, strict=True)]
        by_outputs = self._answer_slopes(self._committee.combine([rest.predict(own) for rest, own in pairs]))
        slopes = np.array([by_outputs @ rest.jacobian(own) for rest, own in pairs])
        return slopes.reshape(*sums.shape[:-1], -1, sums.shape[-1])

    def _answer_slopes(self, outputs: np.ndarray) -> np.ndarray:
        """The slope of each answer by each output: (rows, classes, outputs)."""
        outputs = outputs.astype(np.float64)
        changes = [self._answer(outputs + nudge) - self._answer(outputs) for nudge in _NUDGE * np.eye(outputs.shape[1])]
        return (np.stack(changes, axis=-1) / _NUDGE).reshape(len(outputs), -1, outputs.shape[1]).astype(np.float32)


def _after_first_sums(net: Network) -> Network:
    """The network from its first layer's sums on. Its own first layer only passes them to their activation."""
    neurons = net.sizes[1]
    rest = Network(
        [neurons, *net.sizes[1:]], 0, activation=net.activation, output=net.output, cost=net.cost, dtype=net.dtype
    )
    rest.weights = [np.eye(neurons, dtype=net.dtype), *net.weights[1:]]
    rest.biases = [np.zeros(neurons, net.dtype), *net.biases[1:]]
    return rest
