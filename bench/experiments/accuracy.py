"""Train the published recipes on full MNIST, and score each on the 10,000 test images.

The settings of the Adam networks were chosen by training on the first 50,000 rows and scoring the last 10,000.
"""

import statistics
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
from fastnet.augment import Distort, deslant

PAGE = DOCS / "training.md"
HEADER = ["Recipe", "Training rows", "Right", "Seconds", "Known elsewhere"]
TEXTBOOK_ROWS = 50_000
WARM_UP_ROWS = 256
SHAPE = (28, 28)


class Recipe(NamedTuple):
    name: str
    known: str
    run: Callable[[Pair, Pair, int], int]  # from the training data, the test data and a seed to the right answers
    rows: int = 60_000
    seeds: int = 1
    on_request: bool = False


def unseeded(baseline: Callable[[Pair, Pair], int]) -> Callable[[Pair, Pair, int], int]:
    return lambda train_data, test_data, _: baseline(train_data, test_data)


def textbook(train_data: Pair, test_data: Pair, seed: int) -> int:
    """The best epoch, as the textbook reports it."""
    net = Network([784, 30, 10], seed, cost="cross_entropy", init="standard_normal", threads=1)
    optimizer = optim.SGD(0.5, weight_decay=5 / TEXTBOOK_ROWS)
    history = net.fit(*train_data, epochs=30, batch_size=10, optimizer=optimizer, validation=test_data, progress=False)
    return round(max(history.val_accuracy) * len(test_data[1]))


def modern(
    hidden: list[int], epochs: int, rate: float, train_data: Pair, test_data: Pair, seed: int, **design: object
) -> int:
    net = Network([784, *hidden, 10], seed, activation="relu", output="softmax", dtype=np.float32, threads=1, **design)
    net.fit(*train_data, epochs=epochs, optimizer=optim.Adam(rate), schedule=optim.Cosine(), progress=False)
    return net.evaluate(test_data)


def very_deep(has_norms_and_skips: bool, train_data: Pair, test_data: Pair, seed: int) -> int:
    """30 hidden layers of 100. The first has no skip, since its input is wider than its output."""
    design = {"layer_norm": True, "skips": [(layer, layer) for layer in range(1, 30)]} if has_norms_and_skips else {}
    return modern([100] * 30, 10, 3e-3, train_data, test_data, seed, **design)


def short(precision: str | None, train_data: Pair, test_data: Pair, seed: int) -> int:
    (X, Y), (X_test, y_test) = train_data, test_data
    net = Network([784, 512, 256, 10], seed, activation="relu", output="softmax", dtype=np.float32, threads=1)
    net.fit(
        deslant(X.astype(np.float32), SHAPE),
        Y,
        epochs=40,
        optimizer=optim.AdamW(0.002, weight_decay=0.05),
        schedule=optim.Cosine(),
        augment=Distort(SHAPE),
        progress=False,
        precision=precision,
    )
    return net.evaluate((deslant(X_test, SHAPE), y_test))


RECIPES = {
    "random": Recipe("Random guess", "about 1,000", baselines.random_guess, TEXTBOOK_ROWS),
    "darkness": Recipe("Average darkness", "2,225", unseeded(baselines.average_darkness), TEXTBOOK_ROWS),
    "svm": Recipe("scikit-learn's `SVC`", "9,785", unseeded(baselines.svm), TEXTBOOK_ROWS, on_request=True),
    "textbook": Recipe(
        "784-30-10, sigmoid cross-entropy, SGD 0.5, best of 30 epochs", "9,649 (Nielsen)", textbook, TEXTBOOK_ROWS
    ),
    "shallow": Recipe("784-256-10, 5 epochs, Adam 0.006", "9,826 in PyTorch", partial(modern, [256], 5, 6e-3)),
    "deep": Recipe(
        "Eight hidden layers of 100, 10 epochs, Adam 0.004", "9,787 in PyTorch", partial(modern, [100] * 8, 10, 4e-3)
    ),
    "plain30": Recipe("30 hidden layers of 100, 10 epochs, Adam 0.003", "–", partial(very_deep, False)),
    "skips30": Recipe("The same, with layer norms and skips", "9,832 in PyTorch", partial(very_deep, True)),
    "short": Recipe(
        "Short: deslanted, 784-512-256-10, 40 epochs, AdamW 0.002", "–", partial(short, None), seeds=3, on_request=True
    ),
    "bfloat16": Recipe("The same, in bfloat16", "–", partial(short, "bfloat16"), seeds=3, on_request=True),
}


def add_arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--all", action="store_true", help="add svm, short and bfloat16, as --publish does")
    which.add_argument("--rows", nargs="+", choices=RECIPES, help="run just these recipes")


def measure(recipe: Recipe) -> list[str]:
    """A row of the table: each seed's score, and the median CPU time."""
    (X, Y), test_data = mnist_at_hand()
    recipe.run((X[:WARM_UP_ROWS], Y[:WARM_UP_ROWS]), test_data, SEED)  # so that no recipe pays for compiling
    scores, seconds = [], []
    for seed in range(SEED, SEED + recipe.seeds):
        began = time.process_time()
        scores.append(recipe.run((X[: recipe.rows], Y[: recipe.rows]), test_data, seed))
        seconds.append(time.process_time() - began)
        note(f"{recipe.name}, seed {seed}: {scores[-1]:,} right in {figure(seconds[-1])} s")
    right = " / ".join(f"{score:,}" for score in scores)
    return [recipe.name, f"{recipe.rows:,}", right, figure(statistics.median(seconds)), recipe.known]


def run(options: Namespace) -> list[str]:
    if not full_mnist_at_hand():
        raise UsageError("this needs full MNIST, which fastnet.mnist.load_train_data() and load_test_data() download")
    if options.publish and options.rows:
        raise UsageError("--publish needs every recipe")
    everything = options.all or options.publish
    chosen = options.rows or [key for key, recipe in RECIPES.items() if everything or not recipe.on_request]
    return [markdown_table(HEADER, [measure(RECIPES[key]) for key in chosen])]
