"""Fit a smooth function of 6 inputs and 3 outputs from 5,000 rows, on one thread, and give each recipe's error.

The settings were chosen for GELU, by the error on other rows than the test rows here.
"""

import time
from argparse import ArgumentParser, Namespace

import numpy as np

from bench.harness.isolation import run_isolated
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table
from bench.harness.workloads import SEED
from fastnet import Network, optim

PAGE = DOCS / "surrogates.md"
SIZES, ROWS = [6, 64, 64, 3], 5000
RECIPES = [("tanh", 2500, 0), ("gelu", 2500, 0), ("gelu", 1250, 500)]  # activation, AdamW's epochs, L-BFGS's iterations
QUICK_DIVISOR = 100


def simulate(X: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = X.T
    return np.column_stack(
        [np.sin(np.pi * a * b) + c * d, np.exp(e / 2) * np.cos(2 * c + f), np.sin(a + 2 * e) / (1 + d**2) + b * c * f]
    )


def trained(X: np.ndarray, Y: np.ndarray, activation: str, epochs: int, iterations: int) -> Network:
    net = Network(SIZES, SEED, activation=activation, output="identity", dtype=np.float32, threads=1)
    optimizer = optim.AdamW(7e-3, betas=(0.9, 0.99), weight_decay=0.004)
    net.fit(X, Y, epochs=epochs, batch_size=32, optimizer=optimizer, schedule=optim.Cosine(), progress=False)
    if not iterations:
        return net
    fine = Network(SIZES, activation=activation, output="identity", threads=1)
    fine.weights, fine.biases = ([array.astype(np.float64) for array in group] for group in (net.weights, net.biases))
    fine.fit(X, Y, epochs=iterations, optimizer=optim.LBFGS(history=20), progress=False)
    return fine


def error_and_seconds(activation: str, epochs: int, iterations: int) -> tuple[float, float]:
    X, X_test = np.random.default_rng(SEED).uniform(-1, 1, (2, ROWS, SIZES[0]))
    Y, Y_test = simulate(X), simulate(X_test)
    trained(X, Y, activation, 2, min(iterations, 2))  # compiles
    began = time.process_time()
    net = trained(X, Y, activation, epochs, iterations)
    seconds = time.process_time() - began
    return float(np.sqrt(np.mean(((net.predict(X_test) - Y_test) / Y_test.std(axis=0)) ** 2))), seconds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help=f"1/{QUICK_DIVISOR} of the epochs, to see that it runs")


def run(options: Namespace) -> list[str]:
    if options.quick and options.publish:
        raise UsageError("--publish needs the whole run, not --quick")
    rows = []
    for activation, *lengths in RECIPES:
        epochs, iterations = (length // (QUICK_DIVISOR if options.quick else 1) for length in lengths)
        error, seconds = run_isolated(error_and_seconds, activation, epochs, iterations, threads=1)
        rows.append([activation, f"{epochs:,}", f"{iterations or '–'}", f"{error:.5f}", figure(seconds)])
    header = ["Activation", "AdamW epochs, float32", "L-BFGS iterations, float64", "Relative error", "CPU seconds"]
    return [markdown_table(header, rows), f"One run each from seed {SEED}, on one thread, without compiling."]
