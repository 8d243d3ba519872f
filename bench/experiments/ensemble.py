"""Time an `Ensemble` against a loop over its networks, JAX's `vmap` and stacked NumPy."""

import statistics
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import numpy as np

from bench.harness.isolation import CORES, fresh_process, run_isolated
from bench.harness.pages import DOCS
from bench.harness.report import figure, markdown_table, times
from bench.harness.timing import median_seconds, run_and_settle, seconds
from bench.harness.turns import median_ratio, take_turns
from bench.harness.workloads import SEED
from fastnet import Ensemble, Network, optim

PAGE = DOCS / "performance.md"
SIZES, MEMBERS = [6, 64, 64, 3], 20
ROWS, BATCH, EPOCHS, ROUNDS = 5120, 128, 4, 5
ADAM = optim.Adam()


def networks(threads: int | None = None) -> list[Network]:
    return [Network(SIZES, seed, activation="tanh", output="identity", threads=threads) for seed in range(MEMBERS)]


def data() -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(SEED).standard_normal((ROWS, SIZES[0]))
    return X, np.sin(X[:, :3] * X[:, 3:])


def stacked(nets: list[Network]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each layer's (members, inputs, outputs) weights and (members, 1, outputs) biases."""
    layers = range(len(SIZES) - 1)
    return [(np.stack([n.weights[i] for n in nets]), np.stack([n.biases[i][None] for n in nets])) for i in layers]


def loop(threads: int | None) -> Callable[[], object]:
    X, Y = data()
    return lambda: [net.fit(X, Y, epochs=EPOCHS, batch_size=BATCH, progress=False) for net in networks(threads)]


def ensemble() -> Callable[[], object]:
    X, Y = data()
    return lambda: Ensemble(networks()).fit(X, Y, epochs=EPOCHS, batch_size=BATCH, progress=False)


def vmap() -> Callable[[], object]:
    """One compiled call: a scan over each member's own batches, mapped over the members."""
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp, (beta1, beta2) = jax.numpy, ADAM.betas
    X, Y = map(jnp.asarray, data())

    def cost(layers: Any, rows: Any) -> Any:
        A = X[rows]
        for W, b in layers[:-1]:
            A = jnp.tanh(A @ W + b)
        return 0.5 * jnp.sum((A @ layers[-1][0] + layers[-1][1] - Y[rows]) ** 2) / BATCH

    def step(state: Any, rows: Any) -> Any:
        layers, means, squares, count = state
        gradient = jax.grad(cost)(layers, rows)
        means = jax.tree.map(lambda m, g: beta1 * m + (1 - beta1) * g, means, gradient)
        squares = jax.tree.map(lambda v, g: beta2 * v + (1 - beta2) * g * g, squares, gradient)
        rate, scale = ADAM.lr / (1 - beta1**count), 1 / (1 - beta2**count)
        layers = jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v * scale) + ADAM.eps), layers, means, squares)
        return (layers, means, squares, count + 1), None

    @jax.jit
    @jax.vmap
    def train(layers: Any, batches: Any) -> Any:
        zeros = jax.tree.map(jnp.zeros_like, layers)
        return jax.lax.scan(step, (layers, zeros, zeros, 1.0), batches)[0][0]

    def call() -> object:
        orders = np.random.default_rng(SEED).permuted(np.tile(np.arange(ROWS), (MEMBERS, EPOCHS, 1)), axis=2)
        return jax.block_until_ready(train(stacked(networks()), orders.reshape(MEMBERS, -1, BATCH)))

    return call


TRAINERS = {
    "A loop over the networks, `threads=1`": partial(loop, 1),
    "A loop, with all threads": partial(loop, None),
    "`Ensemble.fit`": ensemble,
    "JAX's `vmap`": vmap,
}


@cache
def warmed_up(name: str) -> Callable[[], object]:
    call = TRAINERS[name]()
    call()
    return call


def training_seconds(name: str) -> float:
    return seconds(warmed_up(name))


def one_row_seconds() -> dict[str, list[float]]:
    members, x = Ensemble(networks()), data()[0][:1]
    (W1, b1), (W2, b2), (W3, b3) = stacked(members.networks)
    calls = {
        "Stacked NumPy": lambda: np.tanh(np.tanh(x @ W1 + b1) @ W2 + b2) @ W3 + b3,
        "`Ensemble.predict_each`": lambda: members.predict_each(x),
    }
    np.testing.assert_allclose(*(call() for call in calls.values()), rtol=0, atol=1e-13)
    return take_turns({name: partial(median_seconds, call) for name, call in calls.items()}, 2 * ROUNDS)


def table(header: list[str], results: dict[str, list[float]], unit: float) -> str:
    first = next(iter(results.values()))
    rows = [
        [name, figure(statistics.median(own) / unit), times(median_ratio(first, own))] for name, own in results.items()
    ]
    return markdown_table([*header, "Speed-up"], rows)


def run(options: Namespace) -> list[str]:
    with ExitStack() as stack:
        calls = {
            name: partial(run_and_settle, stack.enter_context(fresh_process()), training_seconds, name)
            for name in TRAINERS
        }
        training = take_turns(calls, ROUNDS)
    one_row = run_isolated(one_row_seconds, threads=1)
    return [
        table(["Training", "Seconds"], training, 1),
        table(["One row through all of them", "µs"], one_row, 1e-6),
        f"{MEMBERS} networks of {'-'.join(map(str, SIZES))}, tanh, float64. Training is {EPOCHS} epochs of Adam on "
        f"{ROWS:,} rows in batches of {BATCH}, on {CORES} cores, without compiling. Each speed-up is over the first "
        "row, as the median of ratios taken in turns.",
    ]
