"""What the loop and batch versions share: everything but the forward and backward passes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import numpy as np


class BaseNetwork(ABC):
    """Sigmoid layers trained on the quadratic cost, in float64, with one example per row."""

    def __init__(self, sizes: Sequence[int], seed: int | None = None) -> None:
        """Draw standard normal biases (outputs,), then weights (inputs, outputs), first layer to last."""
        self.rng = np.random.default_rng(seed)
        self.num_layers = len(sizes)
        self.biases = [self.rng.standard_normal(outputs) for outputs in sizes[1:]]
        self.weights = [self.rng.standard_normal(shape) for shape in pairwise(sizes)]

    @abstractmethod
    def feedforward(self, X: np.ndarray) -> list[np.ndarray]:
        """Return every layer's activations, each (rows, width), the input first."""

    @abstractmethod
    def backprop(self, X_train: np.ndarray, Y_train: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the cost's gradients `(nabla_b, nabla_w)`, summed over the rows."""

    def update_mini_batch(self, X_train: np.ndarray, Y_train: np.ndarray, mini_batch_size: int, eta: float) -> None:
        """Take one step, into new arrays. Divides by `mini_batch_size`, however many rows there are."""
        nabla_b, nabla_w = self.backprop(X_train, Y_train)
        rate = eta / mini_batch_size
        self.biases = [b - rate * nabla for b, nabla in zip(self.biases, nabla_b, strict=True)]
        self.weights = [W - rate * nabla for W, nabla in zip(self.weights, nabla_w, strict=True)]

    def SGD(
        self,
        train_data: tuple[np.ndarray, np.ndarray],
        epochs: int,
        mini_batch_size: int,
        eta: float,
        test_data: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Train on `(X, Y)` and print a line per epoch, with the score on `(X, labels)` if given."""
        X, Y = train_data
        mask = np.arange(len(X))
        order = np.arange(len(X))
        for epoch in range(epochs):
            # The shuffles compound: the mask is reshuffled, then applied to the previous epoch's order.
            self.rng.shuffle(mask)
            order = order[mask]
            for start in range(0, len(X), mini_batch_size):
                rows = order[start : start + mini_batch_size]
                self.update_mini_batch(X[rows], Y[rows], mini_batch_size, eta)
            if test_data is None:
                print(f"Epoch {epoch} complete")
            else:
                print(f"Epoch {epoch} : {self.evaluate(test_data)} / {len(test_data[1])}")

    def evaluate(self, test_data: tuple[np.ndarray, np.ndarray]) -> int:
        """Count the rows of `(X, labels)` whose largest output (the first, on a tie) is at the label."""
        X, labels = test_data
        return int(np.count_nonzero(self.feedforward(X)[-1].argmax(axis=1) == labels))

    @staticmethod
    def cost_derivative(output_Activations: np.ndarray, Y_train: np.ndarray) -> np.ndarray:
        """Return ∂C/∂A for C = ½ Σ (Y − A)²."""
        return output_Activations - Y_train

    @staticmethod
    def sigmoid(Z: np.ndarray) -> np.ndarray:
        """Return σ(Z) = 1 / (1 + exp(−Z))."""
        with np.errstate(over="ignore"):  # 1 / (1 + inf) is the right limit, 0
            return 1.0 / (1.0 + np.exp(-Z))

    @staticmethod
    def sigmoid_prime(A: np.ndarray) -> np.ndarray:
        """Return σ′(Z), given the activations A = σ(Z)."""
        return A * (1.0 - A)
