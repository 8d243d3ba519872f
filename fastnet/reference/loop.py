"""The equations on one example at a time."""

import numpy as np

from fastnet.reference._base import BaseNetwork

__all__ = ["LoopNetwork"]


class LoopNetwork(BaseNetwork):
    """The network in vector form: a Python loop visits each example and adds up the gradients.

    `sigmoid`, `sigmoid_prime` and `cost_derivative` are called on one example's vector, of shape (width,).
    """

    @np.errstate(all="ignore")  # Apple's Accelerate reports false errors in matrix products
    def feedforward(self, X: np.ndarray) -> list[np.ndarray]:
        """Return every layer's activations, each (rows, width), the input first."""
        activations = [X]
        for W, b in zip(self.weights, self.biases, strict=True):
            activations.append(np.array([self.sigmoid(W.T @ a + b) for a in activations[-1]]))
        return activations

    @np.errstate(all="ignore")
    def backprop(self, X_train: np.ndarray, Y_train: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the cost's gradients `(nabla_b, nabla_w)`, summed over the rows."""
        nabla_b = [np.zeros(b.shape) for b in self.biases]
        nabla_w = [np.zeros(W.shape) for W in self.weights]
        # weights[layer] leads from the vector a[layer] to a[layer + 1]
        for y, *a in zip(Y_train, *self.feedforward(X_train), strict=True):
            delta = self.cost_derivative(a[-1], y) * self.sigmoid_prime(a[-1])  # MBP1
            for layer in reversed(range(len(self.weights))):
                nabla_b[layer] += delta  # MBP3
                # The outer product, which np.dot computes faster than np.outer does.
                nabla_w[layer] += np.dot(a[layer][:, None], delta[None, :])  # MBP4
                if layer > 0:
                    delta = (self.weights[layer] @ delta) * self.sigmoid_prime(a[layer])  # MBP2
        return nabla_b, nabla_w
