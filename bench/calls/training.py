"""The calls that train, and scikit-learn's estimators."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.neural_network
import torch
from scipy.optimize import least_squares

import fastnet.sklearn
from bench.calls.by_hand import InNumpy, in_torch
from bench.calls.case import Call, Case, Race, Races
from bench.harness.workloads import SEED
from fastnet import Network, optim

RATE = 1e-6  # so that thousands of steps leave the work the same
ITERATIONS = 3
SOLVED_SIZES = {1: (6, 12, 12, 1), 10: (40, 8, 10), 784: (4, 2, 60)}  # by the outputs of the case that they stand for
FEWER_OUTPUTS, MORE_OUTPUTS = (4, 9, 100), (4, 6, 140)  # each has about 1,000 parameters


def update_mini_batch(case: Case) -> Race:
    net, X, Y = case.network(), case.X, case.Y
    peers = {"NumPy": partial(InNumpy(net).descend, X, Y, RATE / len(X))}
    return Race(partial(net.update_mini_batch, X, Y, len(X), RATE), peers, agree=False)


def step(case: Case) -> Race:
    net, X, y = case.network(), torch.from_numpy(case.X), torch.from_numpy(case.y)
    module, cost = in_torch(net), torch.nn.CrossEntropyLoss() if case.classifies else torch.nn.MSELoss()
    optimizer = torch.optim.Adam(module.parameters(), RATE, fused=True)

    def in_pytorch() -> None:
        optimizer.zero_grad()
        cost(module(X), y).backward()
        optimizer.step()

    return Race(partial(net.trainer(optim.Adam(RATE)).step, case.X, case.y), {"PyTorch": in_pytorch}, agree=False)


def input_gradient(case: Case) -> Race:
    net, X, slopes = case.network(), torch.from_numpy(case.X).requires_grad_(), torch.from_numpy(case.Y)
    trainer, module, arrays = net.trainer(), in_torch(net).requires_grad_(False), (case.X, case.Y)

    def ours() -> np.ndarray:
        trainer.forward(arrays[0])
        return trainer.input_gradient(arrays[1])

    def in_pytorch() -> torch.Tensor:
        return torch.autograd.grad(module(X).softmax(1) if case.classifies else module(X), X, slopes)[0]

    return Race(ours, {"PyTorch": in_pytorch})


def follow(case: Case) -> Race | None:
    nets = case.network(), case.network(SEED + 1)
    (target, online), parameters = (
        (net.trainer() for net in nets),
        [in_torch(net).state_dict().values() for net in nets],
    )
    online.step(case.X, case.y)  # as in an agent's loop
    peers = {"PyTorch": partial(torch._foreach_lerp_, *map(list, parameters), RATE)}
    return Race(partial(target.follow, online, RATE), peers, agree=False) if case.rows == 1 else None


def _least_squares_problem(sizes: tuple[int, ...], case: Case) -> tuple[Callable[[], Network], np.ndarray, np.ndarray]:
    data = Case(sizes, "identity", case.rows, case.folder)
    network = partial(Network, sizes, SEED, activation="tanh", output="identity", threads=1)
    return network, data.X.astype(float), data.Y.astype(float)


def _marquardt(sizes: tuple[int, ...], case: Case) -> Call:
    network, X, Y = _least_squares_problem(sizes, case)
    return lambda: network().fit(X, Y, epochs=ITERATIONS, optimizer=optim.LevenbergMarquardt(), progress=False)


def _residuals_and_slopes(net: Network, X: np.ndarray, Y: np.ndarray) -> tuple[Callable[..., np.ndarray], ...]:
    """For tanh layers, whose parameters are flat, with each layer's biases after its weights."""
    ends = np.cumsum([W.size + b.size for W, b in zip(net.weights, net.biases, strict=True)])[:-1]

    def forward(flat: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
        blocks = [each.reshape(-1, units) for each, units in zip(np.split(flat, ends), net.sizes[1:], strict=True)]
        below = [X]
        for block in blocks[:-1]:
            below.append(np.tanh(below[-1] @ block[:-1] + block[-1]))
        return blocks, below, below[-1] @ blocks[-1][:-1] + blocks[-1][-1]

    def slopes(flat: np.ndarray) -> np.ndarray:
        (blocks, below, _), delta, parts = forward(flat), np.eye(Y.shape[1])[None], []
        for block, A in zip(blocks[::-1], below[::-1], strict=True):
            parts.append((np.c_[A, np.ones(len(A))][:, None, :, None] * delta[:, :, None]).reshape(Y.size, -1))
            delta = delta @ block[:-1].T * (1 - A[:, None] ** 2)
        return np.hstack(parts[::-1])

    return lambda flat: (forward(flat)[2] - Y).ravel(), slopes


def marquardt(case: Case) -> Race | None:
    if case.rows == 1:
        return None
    sizes = SOLVED_SIZES[case.sizes[-1]]
    network, X, Y = _least_squares_problem(sizes, case)
    net = network()
    start = np.concatenate([np.vstack(pair).ravel() for pair in zip(net.weights, net.biases, strict=True)])
    residuals, slopes = _residuals_and_slopes(net, X, Y)
    solve = partial(least_squares, residuals, start, slopes, max_nfev=ITERATIONS + 1)
    return Race(_marquardt(sizes, case), {"SciPy": solve}, agree=False)


def marquardt_by_outputs(case: Case) -> Race | None:
    if case.rows == 1 or case.sizes[-1] < case.sizes[0] * 2:
        return None
    return Race(_marquardt(MORE_OUTPUTS, case), {"itself, with 100": _marquardt(FEWER_OUTPUTS, case)}, agree=False)


def _estimators(case: Case, **settings: Any) -> tuple[list[Any], np.ndarray]:
    """fastnet's and scikit-learn's, and their targets."""
    name, y = "MLPClassifier" if case.classifies else "MLPRegressor", case.y
    kinds = (getattr(module, name) for module in (fastnet.sklearn, sklearn.neural_network))
    models = [
        kind(hidden_layer_sizes=case.sizes[1:-1], max_iter=ITERATIONS, random_state=SEED, **settings) for kind in kinds
    ]
    return models, y.ravel() if y.size == len(y) else y


def estimator_fit(solver: str, case: Case) -> Race | None:
    models, y = _estimators(case, solver=solver)
    ours, theirs = (partial(model.fit, case.X, y) for model in models)
    return Race(ours, {"scikit-learn": theirs}, agree=False) if case.rows > 1 else None


def estimator_predict(case: Case) -> Race:
    training = Case(case.sizes, case.output, 2 * case.sizes[-1] if case.classifies else 20, case.folder)
    models, y = _estimators(training)
    ours, theirs = (partial(model.fit(training.X, y).predict, case.X) for model in models)
    return Race(ours, {"scikit-learn": theirs}, agree=False)


RACES: Races = {
    "`update_mini_batch`": update_mini_batch,
    "`Trainer.step`": step,
    "`Trainer.input_gradient`": input_gradient,
    "`Trainer.follow`": follow,
    "Levenberg–Marquardt": marquardt,
    "The same, 140 outputs": marquardt_by_outputs,
    "`MLP….fit`, Adam": partial(estimator_fit, "adam"),
    "`MLP….fit`, L-BFGS": partial(estimator_fit, "lbfgs"),
    "`MLP….predict`": estimator_predict,
}
