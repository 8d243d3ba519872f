"""The damped normal equations of least squares, (JᵀJ + D) step = −(Jᵀr + decay · w), in whichever form is smaller.

J and the residuals r are weighted by the square roots of the rows' scales, and w is the parameters with zeros for the
biases. D is diagonal: the damping, plus the decay for a weight.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial

import numpy as np

from .. import _engine
from .._engine import Linearised
from .._extras import require
from .._input.arrays import is_dense
from . import gram
from .full_batch import Objective

_THREAD_FLOPS = 2e8  # the least in a block that pays for a thread
_MOST_ITEMS = 2**27  # in the products that threads hold at one time


class NormalEquations(ABC):
    """`linearise` forms them at a point, and `factorise` then damps them, as often as need be.

    The unknowns solve `imbalance(unknowns, r) == 0`, where r is what the residuals are after their step.
    """

    trace: float  # of JᵀJ

    def __init__(self, objective: Objective, network: Linearised, size: int) -> None:
        self._lapack = require("scipy.linalg.lapack", "scipy")
        self._problem, self._network, self.size = objective.problem, network, size
        self._is_weight, self._roots = objective.is_weight, np.sqrt(objective.row_scales)[:, None]
        self._factor = np.empty((size, size))  # symmetric until it is factorised, so LAPACK can take its transpose

    def linearise(self, flat: np.ndarray, outputs: np.ndarray) -> None:
        self._network.move_to(flat, outputs)
        self._weights = flat * self._is_weight
        self._form()

    def factorise(self, damping: float, decay: float) -> bool:
        """False if rounding has left the matrix short of positive definite."""
        self._damping, self._decay, self._diagonal = damping, decay, damping + decay * self._is_weight
        self._fill_factor()
        return not self._lapack.dpotrf(self._factor.T, lower=True, clean=False, overwrite_a=True)[1]

    def solve(self, imbalance: np.ndarray) -> np.ndarray:
        half = self._lapack.dtrtrs(self._factor.T, imbalance, lower=True)[0]
        return self._lapack.dtrtrs(self._factor.T, half, lower=True, trans=1)[0]

    def _inverse_diagonal(self) -> np.ndarray:
        """Of the matrix that was factorised. The factor is used up."""
        inverse = self._lapack.dtrtri(self._factor.T, lower=True, overwrite_c=True)[0]
        return np.array([column[i:] @ column[i:] for i, column in enumerate(inverse.T)])

    def _transpose_times(self, residuals: np.ndarray) -> np.ndarray:
        return self._network.transpose_times(residuals * self._roots)

    @abstractmethod
    def _form(self) -> None:
        """Work out `trace`, and the products of J."""

    @abstractmethod
    def _fill_factor(self) -> None:
        """Write the damped matrix into `_factor`."""

    @abstractmethod
    def first_solution(self, residuals: np.ndarray) -> tuple[np.ndarray, float]:
        """The unknowns if the network were linear, and the fall in the objective that they would then bring."""

    @abstractmethod
    def imbalance(self, unknowns: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """The equations' left side less their right, given the residuals after the unknowns' step."""

    @abstractmethod
    def step(self, unknowns: np.ndarray) -> np.ndarray:
        """The change in the parameters."""

    @abstractmethod
    def effective_parameters(self) -> float:
        """How many directions the data decides rather than D: the trace of (JᵀJ + D)⁻¹JᵀJ. The factor is used up."""


class ByParameters(NormalEquations):
    """The unknowns are the step itself. JᵀJ is summed over blocks of rows."""

    def __init__(self, objective: Objective, network: Linearised, size: int) -> None:
        super().__init__(objective, network, size)
        self._way = gram.quicker_way(network.slopes(slice(0, 0)), network.settings.sizes[-1])

    def _form(self) -> None:
        problem, network = self._problem, self._network
        way, (start, stop) = self._way, problem.ranks.share(0, problem.count)
        blocks = [slice(first, min(first + way.block_rows, stop)) for first in range(start, stop, way.block_rows)]
        threads = min(_engine.allowed_threads(problem.model.threads), max(1, _MOST_ITEMS // way.items))
        threads = threads if way.row_flops * way.block_rows > _THREAD_FLOPS else 1
        total = np.zeros(way.items)

        def product(part: slice, layers: list[_engine.LayerSlopes]) -> np.ndarray:
            with np.errstate(all="ignore"):  # each thread has its own
                return way.product(layers, self._roots[part, 0])

        for first in range(0, len(blocks), threads):
            runs = [partial(product, part, network.slopes(part)) for part in blocks[first : first + threads]]
            for each in _engine.run_each(runs, threads):  # in order, so the threads change no bit
                total += each
        problem.ranks.add_up(total)
        self._gram = way.matrix(total)
        self.trace = float(self._gram.trace())

    def _fill_factor(self) -> None:
        self._factor[:] = self._gram
        self._factor.flat[:: self.size + 1] += self._diagonal

    def first_solution(self, residuals: np.ndarray) -> tuple[np.ndarray, float]:
        gradient = self.imbalance(np.zeros(self.size), residuals)
        step = -self.solve(gradient)
        return step, float(step @ (self._damping * step - gradient)) / 2

    def imbalance(self, unknowns: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        return self._transpose_times(residuals) + self._decay * self._weights + self._diagonal * unknowns

    def step(self, unknowns: np.ndarray) -> np.ndarray:
        return unknowns

    def effective_parameters(self) -> float:
        return self.size - float(self._diagonal @ self._inverse_diagonal())


class ByResiduals(NormalEquations):
    """The unknowns are the residuals after the step, and the matrix is I + J D⁻¹ Jᵀ.

    J is never formed: a layer adds (A Aᵀ) ∘ (Δ Δᵀ) to J Jᵀ for its weights, and Δ Δᵀ for its biases.
    """

    def _form(self) -> None:
        settings, rows = self._network.settings, self._problem.count
        outputs, layers = settings.sizes[-1], self._network.slopes(slice(0, rows))
        self._of_weights, self._of_biases = np.zeros((2, self.size, self.size))
        self._times_weights = np.zeros((rows, outputs))  # J w
        shapes = [layer.shape for layer in layers]
        blocks = np.split(self._weights, np.cumsum([inputs * units for inputs, units in shapes])[:-1])
        for layer, shape, block in zip(layers, shapes, blocks, strict=True):
            below, deltas = layer.below, layer.by_output()
            weighted = np.ascontiguousarray((deltas * self._roots).transpose(1, 0, 2))  # (rows, outputs, units)
            self._times_weights += np.einsum("rou,ru->ro", weighted, below @ block.reshape(shape)[:-1])
            matrix, inner = weighted.reshape(self.size, -1), below @ below.T
            product = np.matmul(matrix, matrix.T, out=self._factor)
            self._of_biases += product
            by_row = product.reshape(rows, outputs, rows, outputs)
            by_row *= (inner if is_dense(inner) else inner.toarray())[:, None, :, None]
            self._of_weights += product
        self.trace = float(self._of_weights.trace() + self._of_biases.trace())

    def _fill_factor(self) -> None:
        np.multiply(self._of_weights, self._damping / (self._damping + self._decay), out=self._factor)
        self._factor += self._of_biases
        self._factor *= 1 / self._damping
        self._factor.flat[:: self.size + 1] += 1

    def first_solution(self, residuals: np.ndarray) -> tuple[np.ndarray, float]:
        before, weights = residuals.ravel(), self._weights
        after = self.solve(before - self._decay / (self._damping + self._decay) * self._times_weights.ravel())
        change = self.step(after) * self._is_weight
        return after, float((before - after) @ (before + after) - self._decay * change @ (2 * weights + change)) / 2

    def imbalance(self, unknowns: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        return unknowns - residuals.ravel()

    def step(self, unknowns: np.ndarray) -> np.ndarray:
        pull = self._transpose_times(unknowns.reshape(self._problem.count, -1))
        return -(pull + self._decay * self._weights) / self._diagonal

    def effective_parameters(self) -> float:
        return self.size - float(self._inverse_diagonal().sum())


def smaller_form(objective: Objective, network: Linearised) -> NormalEquations:
    parameters, residuals = network.settings.parameter_count, network.count * network.settings.sizes[-1]
    form = ByParameters if parameters <= residuals else ByResiduals
    return form(objective, network, min(parameters, residuals))
