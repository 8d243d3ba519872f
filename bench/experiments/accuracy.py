"""Train the published recipes on full MNIST, and score each on the 10,000 test images.

The rates and the distortion were chosen by training on the first 50,000 rows and scoring the last 10,000.
"""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bench.harness.data import Pair, full_mnist_at_hand, mnist_at_hand
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, note
from bench.harness.workloads import SEED
from fastnet import Network, baselines, optim
from fastnet.augment import Distort

PAGE = DOCS / "training.md"
TEXTBOOK_ROWS = 50_000
WARM_UP_ROWS = 256


class Recipe(NamedTuple):
    name: str
    known: str
    run: Callable[[Pair, Pair], int]
    rows: int = 60_000
    on_request: bool = False


def textbook(train_data: Pair, test_data: Pair) -> int:
    """The best epoch, as the textbook reports it."""
    net = Network([784, 30, 10], SEED, cost="cross_entropy", init="standard_normal")
    optimizer = optim.SGD(0.5, weight_decay=5 / TEXTBOOK_ROWS)
    history = net.fit(*train_data, epochs=30, batch_size=10, optimizer=optimizer, validation=test_data, progress=False)
    return round(max(history.val_accuracy) * len(test_data[1]))


def modern(
    hidden: list[int], epochs: int, optimizer: optim.Adam, augment: Distort | None, train_data: Pair, test_data: Pair
) -> int:
    net = Network([784, *hidden, 10], SEED, activation="relu", output="softmax", dtype=np.float32)
    net.fit(*train_data, epochs=epochs, optimizer=optimizer, schedule=optim.Cosine(), augment=augment, progress=False)
    return net.evaluate(test_data)


RECIPES = [
    Recipe("Random guess", "about 1,000", partial(baselines.random_guess, seed=SEED), TEXTBOOK_ROWS),
    Recipe("Average darkness", "2,225", baselines.average_darkness, TEXTBOOK_ROWS),
    Recipe("scikit-learn's `SVC`", "9,785", baselines.svm, TEXTBOOK_ROWS, on_request=True),
    Recipe("784-30-10, sigmoid cross-entropy, SGD 0.5, best of 30 epochs", "9,649 (Nielsen)", textbook, TEXTBOOK_ROWS),
    Recipe("784-256-10, 5 epochs, Adam 0.006", "9,826 in PyTorch", partial(modern, [256], 5, optim.Adam(6e-3), None)),
    Recipe(
        "Eight hidden layers of 100, 10 epochs, Adam 0.004",
        "9,787 in PyTorch",
        partial(modern, [100] * 8, 10, optim.Adam(4e-3), None),
    ),
    Recipe(
        "784-512-512-10, `Distort`, 40 epochs, AdamW 0.002, decay 0.05",
        "9,942 in PyTorch",
        partial(modern, [512, 512], 40, optim.AdamW(2e-3, weight_decay=0.05), Distort((28, 28))),
    ),
    Recipe(
        "784-1024-512-256-10, `Distort`, 120 epochs, AdamW 0.001, decay 0.05",
        "9,965 (Cireşan and others)",
        partial(modern, [1024, 512, 256], 120, optim.AdamW(1e-3, weight_decay=0.05), Distort((28, 28))),
        on_request=True,
    ),
]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="add the SVM and the long run, as --publish does")


def run(options: Namespace) -> list[str]:
    everything = options.all or options.publish
    if not full_mnist_at_hand():
        raise UsageError("this needs full MNIST, which fastnet.mnist.load_train_data() and load_test_data() download")
    (X, Y), test_data = mnist_at_hand()

    rows = []
    for recipe in RECIPES:
        if everything or not recipe.on_request:
            recipe.run((X[:WARM_UP_ROWS], Y[:WARM_UP_ROWS]), test_data)  # so that no recipe pays for compiling
            began = time.perf_counter()
            score = recipe.run((X[: recipe.rows], Y[: recipe.rows]), test_data)
            seconds = time.perf_counter() - began
            rows.append([recipe.name, f"{recipe.rows:,}", f"{score:,}", figure(seconds), recipe.known])
            note(" | ".join(rows[-1]))
    return [markdown_table(["Recipe", "Training rows", "Right", "Seconds", "Known elsewhere"], rows)]
