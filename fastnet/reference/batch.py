"""The equations on a whole mini-batch at once."""

import numpy as np

from fastnet.reference._base import BaseNetwork

__all__ = ["BatchNetwork"]


class BatchNetwork(BaseNetwork):
    """The network in matrix form: each equation is one NumPy expression over all the rows."""

    @np.errstate(all="ignore")  # Apple's Accelerate reports false errors in matrix products
    def feedforward(self, X: np.ndarray) -> list[np.ndarray]:
        """Return every layer's activations, each (rows, width), the input first."""
        activations = [X]
        for W, b in zip(self.weights, self.biases, strict=True):
            activations.append(self.sigmoid(activations[-1] @ W + b))
        return activations

    @np.errstate(all="ignore")
    def backprop(self, X_train: np.ndarray, Y_train: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the cost's gradients `(nabla_b, nabla_w)`, summed over the rows."""
        nabla_b, nabla_w = [], []
        A = self.feedforward(X_train)  # weights[layer] leads from A[layer] to A[layer + 1]
        delta = self.cost_derivative(A[-1], Y_train) * self.sigmoid_prime(A[-1])  # MBP1
        for layer in reversed(range(len(self.weights))):
            nabla_b.append(delta.sum(axis=0))  # MBP3
            nabla_w.append(A[layer].T @ delta)  # MBP4
            if layer > 0:
                delta = (delta @ self.weights[layer].T) * self.sigmoid_prime(A[layer])  # MBP2
        return nabla_b[::-1], nabla_w[::-1]
