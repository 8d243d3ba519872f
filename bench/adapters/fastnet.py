"""fastnet, through its public calls: construction, validation and conversion are all timed."""

from functools import partial

from bench.adapters import _mirrored
from bench.adapters._common import repeated
from bench.harness.contenders import Run
from bench.harness.data import Examples
from bench.harness.workloads import ADAM_RATE, SEED, Workload
from fastnet import Network, optim


def build(workload: Workload, threads: int) -> Network:
    functions = {"activation": "relu", "output": "softmax"} if workload.task == "fit" else {}
    return Network(workload.sizes, seed=SEED, dtype=workload.dtype, threads=threads, **functions)


def sgd(workload: Workload, examples: Examples, threads: int) -> Run:
    return _mirrored.sgd(partial(build, workload, threads), workload, examples)


def fit(workload: Workload, examples: Examples, threads: int) -> Run:
    """Unlike the other runs, this one returns the `History`, which has each epoch's time."""
    # `release` also times commits whose `fit` has no such option.
    options = {"precision": workload.precision} if workload.precision else {}
    return lambda epochs: build(workload, threads).fit(
        examples.X,
        examples.labels,
        epochs=epochs,
        batch_size=workload.batch_size,
        optimizer=optim.Adam(ADAM_RATE),
        progress=False,
        **options,
    )


def predict(workload: Workload, examples: Examples, threads: int) -> Run:
    network = build(workload, threads)
    return repeated(lambda: network.predict(examples.X))


def update_mini_batch(workload: Workload, examples: Examples, threads: int) -> Run:
    return _mirrored.update_mini_batch(partial(build, workload, threads), workload, examples)
