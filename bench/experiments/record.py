"""Train the long recipe for MNIST, an `Ensemble` of three, and score it on the 10,000 test images."""

import time
from argparse import Namespace

import numpy as np

from bench.harness.data import full_mnist_at_hand, mnist_at_hand
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table
from fastnet import Ensemble, Network, optim
from fastnet.augment import Distort

PAGE = DOCS / "training.md"
SIZES, SEEDS, EPOCHS = [784, 768, 512, 256, 10], range(3), 400


def trained(X: np.ndarray, Y: np.ndarray) -> Ensemble:
    ensemble = Ensemble(Network(SIZES, seed, activation="relu", output="softmax", dtype=np.float32) for seed in SEEDS)
    ensemble.fit(
        X,
        Y,
        epochs=EPOCHS,
        batch_size=256,
        optimizer=optim.AdamW(0.001, weight_decay=0.05),
        schedule=optim.Cosine(),
        augment=Distort((28, 28), rotation=13, scale=0.17, elastic=1.3),
        precision="bfloat16",
    )
    return ensemble


def run(options: Namespace) -> list[str]:
    if not full_mnist_at_hand():
        raise UsageError("this needs full MNIST, which fastnet.mnist.load_train_data() and load_test_data() download")
    (X, Y), (X_test, y_test) = mnist_at_hand()
    began = time.process_time()
    ensemble = trained(X.astype(np.float32), Y)
    seconds = time.process_time() - began
    alone = " / ".join(f"{net.evaluate((X_test, y_test)):,}" for net in ensemble.networks)
    together = round(ensemble.score(X_test, y_test) * len(y_test))
    header = ["Right, each network", "Right, the ensemble", "CPU seconds in all", "Known elsewhere"]
    return [markdown_table(header, [[alone, f"{together:,}", figure(seconds), "9,965 (Cireşan and others)"]])]
