"""Fit public test functions by Levenberg–Marquardt, by Adam then L-BFGS, and by a Gaussian process, in equal CPU time.

The Gaussian process sets each function's time, since it cannot be stopped part of the way. Every method's settings were
chosen on other draws of the rows than those here.
"""

import time
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from bench.harness.isolation import fresh_process
from bench.harness.pages import DOCS
from bench.harness.report import UsageError, figure, markdown_table, note
from bench.harness.smooth import PUBLIC, WAVES, Function
from fastnet import Network, optim

PAGE = DOCS / "surrogates.md"
SEED, ROWS, WAVES_ROWS, TEST_ROWS = 22, 2000, 1000, 5000
WAVES_SECONDS = 4.0
EARLY = 0.1  # the share of the time at which Levenberg–Marquardt is also scored
TUNING_SHARE = 0.25  # of the rows, on which the Gaussian process's kernel is tuned
ADAM_SHARE = 0.25  # of the time, before L-BFGS
QUICK_DIVISOR = 10


class Data:
    def __init__(self, function: Function, rows: int) -> None:
        rng = np.random.default_rng(SEED)
        (self.X, self.y), self._test = function.sample(rows, rng), function.sample(TEST_ROWS, rng)

    def error(self, predict: Callable[[np.ndarray], np.ndarray]) -> float:
        X, y = self._test
        return float(np.sqrt(np.mean((predict(X).ravel() - y) ** 2)) / y.std())


class Result(NamedTuple):
    error: float
    seconds: float


def until(deadline: float) -> list[Callable[..., bool]]:
    return [lambda *_: time.process_time() >= deadline]


def marquardt(data: Data, seconds: float) -> Result:
    began = time.process_time()
    net = Network([data.X.shape[1], 16, 16, 1], SEED, activation="gelu", output="identity", init="glorot")
    options = {"optimizer": optim.LevenbergMarquardt(), "scale": True, "progress": False}
    net.fit(data.X, data.y, epochs=10**6, callbacks=until(began + seconds), **options)
    seconds = time.process_time() - began
    return Result(data.error(net.predict), seconds)


def adam(data: Data, epochs: int) -> Network:
    net = Network([data.X.shape[1], 32, 32, 1], SEED, activation="gelu", output="identity", dtype=np.float32)
    optimizer = optim.AdamW(7e-3, betas=(0.9, 0.99), weight_decay=0.004)
    options = {"optimizer": optimizer, "schedule": optim.Cosine(), "progress": False}
    net.fit(data.X, data.y, epochs=epochs, batch_size=64, scale=True, **options)
    return net


def adam_then_lbfgs(data: Data, seconds: float) -> Result:
    """Adam works in float32, where it is quicker. A short run outside the time says how many epochs it can afford."""
    began = time.process_time()
    adam(data, 100)
    epochs = max(1, int(100 * ADAM_SHARE * seconds / (time.process_time() - began)))
    began = time.process_time()
    rough = adam(data, epochs)
    net = Network(rough.sizes, activation=rough.activation, output="identity")
    net.weights, net.biases, net.scaling = rough.weights, rough.biases, rough.scaling
    options = {"optimizer": optim.LBFGS(history=50), "progress": False}
    net.fit(data.X, data.y, epochs=10**6, callbacks=until(began + seconds), **options)
    seconds = time.process_time() - began
    return Result(data.error(net.predict), seconds)


def gaussian_process(data: Data, learns_noise: bool) -> Result:
    """With a length scale for each input. The last fit, on all the rows, has the least jitter that factorises."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    began, mean, deviation = time.process_time(), data.X.mean(axis=0), data.X.std(axis=0)
    X, few = (data.X - mean) / deviation, int(TUNING_SHARE * len(data.X))
    kernel = kernels.ConstantKernel(1, (1e-3, 1e6)) * kernels.RBF(np.full(X.shape[1], 2.0), (1e-2, 1e4))
    kernel, jitter = (kernel + kernels.WhiteKernel(1e-4, (1e-12, 1)), 1e-12) if learns_noise else (kernel, 1e-8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # exact data drives the noise to its bound
        kernel = GaussianProcessRegressor(kernel, alpha=jitter, normalize_y=True).fit(X[:few], data.y[:few]).kernel_
    kernel = kernel.k1 if learns_noise else kernel
    alpha = 1e-13 * kernel.k1.constant_value
    while True:
        try:
            model = GaussianProcessRegressor(kernel, alpha=alpha, optimizer=None, normalize_y=True).fit(X, data.y)
        except np.linalg.LinAlgError:
            alpha *= 10
        else:
            break
    seconds = time.process_time() - began
    return Result(data.error(lambda rows: model.predict((rows - mean) / deviation)), seconds)


def contest(name: str, rows: int) -> list[Result]:
    """Levenberg–Marquardt early and at the end, Adam then L-BFGS, and the better of two Gaussian processes."""
    data = Data(PUBLIC[name], rows)
    process = min(gaussian_process(data, learns_noise) for learns_noise in (False, True))
    seconds = process.seconds
    return [marquardt(data, EARLY * seconds), marquardt(data, seconds), adam_then_lbfgs(data, seconds), process]


def warm_up() -> None:
    """Compile or load the kernels, and import scikit-learn."""
    marquardt(Data(WAVES, ROWS), 0)
    adam_then_lbfgs(Data(WAVES, ROWS), 0)
    gaussian_process(Data(WAVES, 40), learns_noise=True)


def on_waves(seconds: float) -> list[Result]:
    return [method(Data(WAVES, WAVES_ROWS), seconds) for method in (marquardt, adam_then_lbfgs)]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help=f"1/{QUICK_DIVISOR} of the rows, to see that it runs")


def run(options: Namespace) -> list[str]:
    if options.quick and options.publish:
        raise UsageError("--publish needs the whole run, not --quick")
    divisor, results = QUICK_DIVISOR if options.quick else 1, {}
    with fresh_process(threads=1) as process:
        process.submit(warm_up).result()
        waves = process.submit(on_waves, WAVES_SECONDS / divisor).result()
        for name in PUBLIC:
            note(name)
            results[name] = process.submit(contest, name, ROWS // divisor).result()

    means = [geometric_mean(each.error for each in column) for column in zip(*results.values(), strict=True)]
    header = ["Function", "Inputs", "Seconds", f"LM in {EARLY:.0%} of them", "LM", "Adam, L-BFGS", "Gaussian process"]
    rows = [
        [name, str(len(PUBLIC[name].ranges)), figure(row[-1].seconds), *(f"{each.error:.1e}" for each in row)]
        for name, row in results.items()
    ]
    return [
        markdown_table(header, [*rows, ["Geometric mean", "", "", *(f"{mean:.1e}" for mean in means)]]),
        f"In the geometric mean, the error of Adam then L-BFGS is {figure(means[2] / means[1])} times "
        f"Levenberg–Marquardt's (LM), and the Gaussian process's is {figure(means[3] / means[1])} times. "
        f"Each is one run on {ROWS // divisor:,} rows and one thread, in CPU time without compiling.",
        f"On the example's function and {WAVES_ROWS:,} rows, 2-16-16-1 reaches {waves[0].error:.1e} in "
        f"{figure(waves[0].seconds)} s. Adam then L-BFGS reach {waves[1].error:.1e} in {figure(waves[1].seconds)} s.",
    ]
