"""A case's network as a careful user would write it in NumPy and in PyTorch. Nothing is checked."""

from itertools import pairwise

import numpy as np
import torch

from fastnet import Network


def softmax(Z: np.ndarray) -> np.ndarray:
    Z -= Z.max(axis=-1, keepdims=True)
    np.exp(Z, out=Z)
    Z /= Z.sum(axis=-1, keepdims=True)
    return Z


class InNumpy:
    """With copies of some networks' parameters. Those of several are stacked, and so are their answers."""

    def __init__(self, *nets: Network) -> None:
        join = np.stack if len(nets) > 1 else lambda arrays: arrays[0].copy()
        self.weights = [join(each) for each in zip(*(net.weights for net in nets), strict=True)]
        self.biases = [join(each)[..., None, :] for each in zip(*(net.biases for net in nets), strict=True)]
        self.classifies = nets[0].output == "softmax"
        *self._hidden, self._last = zip(self.weights, self.biases, strict=True)

    def layers(self, A: np.ndarray) -> list[np.ndarray]:
        """The inputs, the hidden layers' activations, and the logits."""
        layers = [A]
        for W, b in self._hidden:
            A = A @ W
            A += b
            layers.append(np.maximum(A, 0, out=A))
        A = A @ self._last[0]
        A += self._last[1]
        return [*layers, A]

    def feedforward(self, X: np.ndarray) -> list[np.ndarray]:
        layers = self.layers(X)
        if self.classifies:
            softmax(layers[-1])
        return layers

    def predict(self, X: np.ndarray) -> np.ndarray:
        Z = self.layers(X)[-1]
        return softmax(Z) if self.classifies else Z

    def classify(self, X: np.ndarray) -> np.ndarray:
        Z = self.layers(X)[-1]
        return Z.argmax(axis=1) if Z.shape[1] > 1 else Z[:, 0] > 0.5

    def loss(self, X: np.ndarray, y: np.ndarray) -> float:
        A = self.predict(X)
        if self.classifies:
            return -np.log(A[np.arange(len(y)), y]).mean()
        A -= y
        return np.vdot(A, A) / (2 * len(y))

    def backprop(self, X: np.ndarray, Y: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        *below, delta = self.feedforward(X)
        delta -= Y
        nabla_b, nabla_w = [], []
        for layer in reversed(range(len(below))):
            nabla_b.append(delta.sum(axis=0))
            nabla_w.append(np.dot(below[layer].T, delta))  # `@` is slow for one row
            if layer:
                delta = np.dot(delta, self.weights[layer].T)
                delta *= below[layer] > 0
        return nabla_b[::-1], nabla_w[::-1]

    def descend(self, X: np.ndarray, Y: np.ndarray, rate: float) -> None:
        nabla_b, nabla_w = self.backprop(X, Y)
        for parameter, nabla in zip(self.biases + self.weights, nabla_b + nabla_w, strict=True):
            nabla *= rate
            parameter -= nabla

    def jacobian(self, X: np.ndarray) -> np.ndarray:
        """From whichever end is narrower, with one product for all the rows in each layer."""
        _, *hidden, A = self.feedforward(X)
        is_forward = X.shape[1] < A.shape[1]
        first, *others = self.weights if is_forward else [W.T for W in self.weights[::-1]]
        J = first
        for below, W in zip(hidden if is_forward else hidden[::-1], others, strict=True):
            J = J * (below > 0)[:, None]
            J = (J.reshape(-1, len(W)) @ W).reshape(len(X), -1, W.shape[1])
        J = J.transpose(0, 2, 1) if is_forward else J
        return A[:, :, None] * (J - A[:, None] @ J) if self.classifies else J


def torch_layers(sizes: tuple[int, ...]) -> torch.nn.Sequential:
    """Up to the logits."""
    layers = [layer for widths in pairwise(sizes) for layer in (torch.nn.Linear(*widths), torch.nn.ReLU(inplace=True))]
    return torch.nn.Sequential(*layers[:-1])


def in_torch(net: Network) -> torch.nn.Sequential:
    module = torch_layers(net.sizes)
    for linear, W, b in zip(module[::2], net.weights, net.biases, strict=True):
        linear.weight.data, linear.bias.data = torch.tensor(W.T.copy()), torch.tensor(b)
    return module
