"""`fit` against PyTorch, in float64."""

import copy
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from fastnet import Network, functions, optim
from tests.support.functions import ROBUST, SMOOTH
from tests.support.networks import (
    ACTIVATIONS,
    OPTIMIZERS,
    OUTPUTS_AND_COSTS,
    blobs,
    classifier,
    flat_gradient,
    parameters,
    random_data,
)

torch = pytest.importorskip("torch")
functional = torch.nn.functional
FUNCTIONS = {
    "identity": lambda Z: Z,
    "softmax": lambda Z: Z.softmax(1),
    "exp": torch.exp,
    "gelu": partial(functional.gelu, approximate="tanh"),
}


def reachable_data(net, rows):
    X, Y = random_data(net.sizes, rows)
    return X, Y / Y.sum(axis=1, keepdims=True) if net.output == "softmax" else Y


def settings_of(optimizer):
    """PyTorch has a class of its own in place of `lazy=True`."""
    return {name: value for name, value in asdict(optimizer).items() if (name, value) != ("lazy", False)}


class Twin:
    """A network's copy in PyTorch, with an optimizer that does not decay its biases."""

    def __init__(self, net, optimizer):
        self.net = net
        self.weights = [torch.tensor(W, requires_grad=True) for W in net.weights]
        self.biases = [torch.tensor(b, requires_grad=True) for b in net.biases]
        groups = [{"params": self.weights}, {"params": self.biases, "weight_decay": 0}]
        self.optimizer = getattr(torch.optim, type(optimizer).__name__)(groups, **settings_of(optimizer))

    def forward(self, A):
        for name, W, b in zip([*self.net.activation, self.net.output], self.weights, self.biases, strict=True):
            Z = A @ W + b
            A = (FUNCTIONS.get(name) or getattr(functional, name))(Z)
        return Z, A

    def loss(self, X, y, class_weight=None):
        (Z, A), y, cost = self.forward(torch.tensor(X)), torch.tensor(y), self.net.cost
        if cost == "absolute":
            return functional.l1_loss(A, y, reduction="sum") / len(y)
        if cost == "tweedie":
            return (2 * (A + y) / A.sqrt()).sum() / len(y)
        if cost == "poisson":
            return functional.poisson_nll_loss(Z, y, reduction="sum") / len(y)
        if isinstance(cost, functions.Huber):
            return functional.huber_loss(A, y, reduction="sum", delta=cost.delta) / len(y)
        if isinstance(cost, functions.Quantile):
            levels = torch.tensor(cost.levels, dtype=torch.float64)
            return torch.maximum(levels * (y - A), (levels - 1) * (y - A)).sum() / len(y)
        if cost == "quadratic":
            return functional.mse_loss(A, y, reduction="sum") / (2 * len(y))
        if self.net.output == "softmax":
            return functional.cross_entropy(Z, y, class_weight)
        return functional.binary_cross_entropy_with_logits(Z, y, reduction="sum") / len(y)

    def step(self, X):
        self.optimizer.step()
        self.optimizer.zero_grad()

    def epoch(self, X, y, batch_size, class_weight=None):
        """Train on the rows in order, and return their mean cost."""
        total = 0.0
        for start in range(0, len(X), batch_size):
            batch = slice(start, start + batch_size)
            loss = self.loss(X[batch], y[batch], class_weight)
            loss.backward()
            self.step(X[batch])
            total += loss.item() * len(X[batch])
        return total / len(X)

    def assert_matches(self):
        theirs = torch.cat([tensor.detach().ravel() for tensor in self.biases + self.weights])
        assert_allclose(parameters(self.net), theirs.numpy(), rtol=0, atol=1e-8)


class LazyTwin(Twin):
    """SparseAdam for the first layer's weights, and Adam for the rest."""

    def __init__(self, net, **settings):
        super().__init__(net, optim.Adam(**settings))
        self.sparse_optimizer = torch.optim.SparseAdam(self.weights[:1], **settings)

    def step(self, X):
        first, rows = self.weights[0], torch.tensor(np.flatnonzero(X.any(axis=0)))
        first.grad = torch.sparse_coo_tensor(rows[None], first.grad[rows], first.shape, check_invariants=True)
        self.sparse_optimizer.step()
        first.grad = None  # so that Adam passes it over
        super().step(X)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("output", "cost"), OUTPUTS_AND_COSTS)
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_ten_steps(activation, output, cost, optimizer):
    net = Network([7, 17, 9, 3], 0, activation=activation, output=output, cost=cost, init="scaled")
    twin, (X, Y) = Twin(net, optimizer), reachable_data(net, 41)
    history = net.fit(X, Y, epochs=2, batch_size=9, optimizer=optimizer, shuffle=False)
    assert_allclose(history.loss, [twin.epoch(X, Y, 9) for _ in range(2)], rtol=0, atol=1e-8)
    twin.assert_matches()


@pytest.mark.parametrize("activation", SMOOTH)
@pytest.mark.parametrize(
    ("output", "cost"),
    [*(each[:2] for each in ROBUST.values()), ("exp", "quadratic"), ("sigmoid", "absolute"), ("softmax", "absolute")],
    ids=str,
)
def test_smooth_activations_and_robust_costs(activation, output, cost):
    net = Network([7, 17, 9, 3], 0, activation=activation, output=output, cost=cost, init="scaled")
    X, Y = reachable_data(net, 45)
    close = partial(assert_allclose, rtol=0, atol=1e-8)

    twin = Twin(net, optim.Adam())
    Z, A = twin.forward(torch.tensor(X))
    close([net.logits(X), net.predict(X)], [Z.detach().numpy(), A.detach().numpy()])
    slopes = torch.autograd.functional.jacobian(lambda X: twin.forward(X)[1].sum(0), torch.tensor(X))
    close(net.jacobian(X), slopes.transpose(0, 1).numpy())
    gradients = torch.autograd.grad(45 * twin.loss(X, Y), twin.biases + twin.weights)
    close(flat_gradient(net, X, Y), torch.cat([each.ravel() for each in gradients]).numpy())

    history = net.fit(X, Y, epochs=2, batch_size=9, shuffle=False)
    close(history.loss, [twin.epoch(X, Y, 9) for _ in range(2)])
    twin.assert_matches()

    twin, order = Twin(net, optim.SGD(0.02)), copy.deepcopy(net.rng).permutation(45)
    net.SGD((X, Y), 1, 9, 0.02)
    twin.epoch(X[order], Y[order], 9)
    twin.assert_matches()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("settings", [{}, {"lr": 0.01, "betas": (0.8, 0.9), "eps": 1e-3}], ids=str)
@pytest.mark.parametrize(("rows", "batch_size", "density"), [(41, 9, 0.05), (2300, 1100, 0.001)])
def test_lazy_adam(form, settings, rows, batch_size, density):
    net = Network([200, 17, 9, 3], 0, activation="relu", init="scaled")
    twin, (X, Y) = LazyTwin(net, **settings), random_data(net.sizes, rows, density)
    optimizer = optim.Adam(**settings, lazy=True)
    history = net.fit(form(X), Y, epochs=2, batch_size=batch_size, optimizer=optimizer, shuffle=False)
    assert_allclose(history.loss, [twin.epoch(X, Y, batch_size) for _ in range(2)], rtol=0, atol=1e-8)
    twin.assert_matches()


def test_labels_with_class_weights():
    net, (X, labels), weights = classifier(), blobs(), [0.5, 1.0, 4.0]
    twin = Twin(net, optim.SGD(0.1))
    net.fit(
        X,
        labels,
        epochs=2,
        batch_size=len(X),
        optimizer=optim.SGD(0.1),
        class_weight=dict(enumerate(weights / np.take(weights, labels).mean())),  # PyTorch divides by that mean
        shuffle=False,
    )
    for _ in range(2):
        twin.epoch(X, labels, len(X), torch.tensor(weights, dtype=torch.float64))
    twin.assert_matches()


@pytest.mark.parametrize("optimizer", [optim.SGD(0.3, 0.9), optim.AdamW(0.3)], ids=repr)
@pytest.mark.parametrize(
    ("schedule", "name", "settings"),
    [
        (optim.Cosine(), "CosineAnnealingLR", {"T_max": 20}),
        (optim.Step(6), "StepLR", {"step_size": 6}),
        (optim.Plateau(0.5, 2, 0.01), "ReduceLROnPlateau", {"factor": 0.5, "patience": 2, "threshold": 0.01}),
    ],
)
def test_schedules(optimizer, schedule, name, settings):
    net, (X, labels), rates = classifier(), blobs(), []
    twin, training, held_out = Twin(net, optimizer), (X[:40], labels[:40]), (X[40:], labels[40:])
    scheduler = getattr(torch.optim.lr_scheduler, name)(twin.optimizer, **settings)
    history = net.fit(*training, epochs=20, optimizer=optimizer, schedule=schedule, validation=held_out, shuffle=False)
    for _ in range(20):
        rates.append(twin.optimizer.param_groups[0]["lr"])
        twin.epoch(*training, 128)
        scheduler.step(*[twin.loss(*held_out).item()] * isinstance(schedule, optim.Plateau))
    assert len(np.unique(rates)) > 2
    assert_allclose(history.lr, rates, rtol=1e-12)
    twin.assert_matches()


@pytest.mark.parametrize("optimizer", [optim.Adam(), optim.AdamW(), optim.SGD(0.1)], ids=repr)
def test_default_settings(optimizer):
    settings = {"lr": 0.1} if isinstance(optimizer, optim.SGD) else {}
    defaults = getattr(torch.optim, type(optimizer).__name__)([torch.zeros(1)], **settings).defaults
    assert settings_of(optimizer).items() <= defaults.items()
