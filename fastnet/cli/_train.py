"""`fastnet train`."""

import math
import secrets
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .. import EarlyStopping, History, Network, optim, plots
from .._extras import require
from .._files import write_atomically
from ..augment import Distort
from . import _data, _paths
from ._console import UsageError
from ._data import Data

HIDDEN_WIDTH = 15
# The textbook's rate makes up for the small gradients of its sigmoids, and wrecks other networks.
TEXTBOOK_RATE, CAUTIOUS_RATE, ADAM_RATE = 3.0, 0.03, optim.Adam.lr

_SCHEDULES = {"cosine": optim.Cosine(), "plateau": optim.Plateau(), None: None}
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def train(options: Namespace) -> None:
    _refuse_idle_options(options)
    save_path, plot_path = _destinations(options)
    data = _data.load(options.data, ("train", "test"), np.dtype(options.dtype))
    print(data)
    seed = secrets.randbelow(10**6) if options.seed is None else options.seed
    net = _network(options, data, seed)
    print(f"Network: {net!r}, seed {seed}")

    fit_flags = [action.option_strings[0] for action in options.fit_only if getattr(options, action.dest) is not None]
    try:
        if fit_flags:
            _train_with_fit(net, data, options, fit_flags)
        else:
            _train_with_sgd(net, data, options)
    except FloatingPointError as error:
        cause = str(error).partition(". ")[0]  # the rest is for callers who still hold the network
        raise FloatingPointError(f"{cause}. Lower --eta, or scale the data.") from error

    if save_path:
        net.save(save_path)
        print(f"Saved the network in {save_path}")
    if plot_path:
        figure = plots.learning_curves(net.history, figure=_blank_figure())
        with write_atomically(plot_path) as file:
            figure.savefig(file, format=plot_path.suffix[1:].lower())
        print(f"Drew the learning curves in {plot_path}")


def _refuse_idle_options(options: Namespace) -> None:
    """Refuse an option that the others would leave without effect, or that would let the test rows steer training."""
    has_hidden_layer = options.sizes is None or len(options.sizes) > 2
    for flag, is_given, need, is_met in (
        ("--activation", options.activation, "a hidden layer in --sizes", has_hidden_layer),
        ("--dropout", options.dropout, "a hidden layer in --sizes", has_hidden_layer),
        ("--momentum", options.momentum is not None, "--optimizer sgd", options.optimizer in (None, "sgd")),
        ("--nesterov", options.nesterov, "a --momentum above 0", options.momentum),
        ("--early-stopping", options.early_stopping, "--validation", options.validation),
        ("--schedule plateau", options.schedule == "plateau", "--validation", options.validation),
    ):
        if is_given and not is_met:
            raise UsageError(f"{flag} needs {need}")


def _destinations(options: Namespace) -> tuple[Path | None, Path | None]:
    """Where the network and the plot will go, now known to be possible."""
    others = {"--data": None if options.data in ("sample", "mnist") else options.data}
    save_path = None if options.save is None else _paths.writable(options.save, others)
    if options.plot is None:
        return save_path, None
    if Path(options.plot).suffix.lower() not in _PLOT_SUFFIXES:
        raise UsageError(f"--plot must end in one of {', '.join(_PLOT_SUFFIXES)}, got {options.plot!r}")
    plot_path = _paths.writable(options.plot, {**others, "--save": options.save})
    _blank_figure()
    return save_path, plot_path


def _blank_figure() -> Any:
    """Made without pyplot, it needs no display."""
    return require("matplotlib.figure", "matplotlib").Figure(figsize=(9, 3.6), dpi=150, layout="constrained")


def _network(options: Namespace, data: Data, seed: int) -> Network:
    sizes = options.sizes or [data.width, HIDDEN_WIDTH, data.classes]
    data.require_match("--sizes", sizes)
    names = options.activation or ["sigmoid"]
    settings = {name: getattr(options, name) for name in ("output", "cost", "init", "dtype", "threads")}
    return Network(sizes, seed, activation=names[0] if len(names) == 1 else names, **settings)


def _sgd_rate(net: Network, options: Namespace) -> float:
    is_textbook = {*net.activation, net.output, net.cost} == {"sigmoid", "quadratic"}
    usual = TEXTBOOK_RATE if is_textbook else CAUTIOUS_RATE
    # Momentum lengthens the steps by 1 / (1 − momentum). The rounding makes the printed rate the one used.
    return options.eta or float(f"{usual * (1 - (options.momentum or 0)):.6g}")


def _optimizer(net: Network, options: Namespace) -> optim.SGD | optim.Adam:
    decay = {} if options.weight_decay is None else {"weight_decay": options.weight_decay}
    if options.optimizer in (None, "sgd"):
        return optim.SGD(_sgd_rate(net, options), options.momentum or 0.0, bool(options.nesterov), **decay)
    return (optim.Adam if options.optimizer == "adam" else optim.AdamW)(options.eta or ADAM_RATE, **decay)


def _distortion(data: Data) -> Distort:
    side = math.isqrt(data.width)
    shape = (side, side) if data.shape == (side * side,) else data.shape
    if len(shape) != 2:
        raise ValueError(f"--augment needs greyscale images, square if flattened, got examples of shape {data.shape}")
    return Distort((shape[0], shape[1]))


def _start_clock(net: Network) -> float:
    """The time, once a throwaway network has had the kernels compiled or loaded."""
    Network([1, 1], 0, dtype=net.dtype, threads=net.threads).update_mini_batch([[0.0]], [[0.0]], 1, 1.0)
    return time.perf_counter()


def _print_speed(rows: float, seconds: float) -> None:
    print(f"Trained in {seconds:.3f} s, {rows / seconds:,.0f} rows per second")


def _train_with_sgd(net: Network, data: Data, options: Namespace) -> None:
    (X, labels), eta = data.splits["train"], _sgd_rate(net, options)
    outputs = np.arange(net.sizes[-1]) if net.sizes[-1] > 1 else [1]  # a lone output stands for class 1
    Y = (labels[:, None] == outputs).astype(net.dtype)
    print(f"Training with SGD: epochs {options.epochs}, batch size {options.batch_size}, eta {eta}")
    began = _start_clock(net)
    net.SGD((X, Y), options.epochs, options.batch_size, eta, data.splits["test"])
    _print_speed(options.epochs * len(X), time.perf_counter() - began)


def _train_with_fit(net: Network, data: Data, options: Namespace, flags: list[str]) -> None:
    (X, labels), test = data.splits["train"], data.splits["test"]
    optimizer, augment = _optimizer(net, options), _distortion(data) if options.augment else None
    validation = f"{options.validation} of the training rows" if options.validation else "the test rows"
    print(
        f"Training with fit, because of {', '.join(flags)}: epochs {options.epochs}, "
        f"batch size {options.batch_size}, {optimizer}, validating on {validation}"
    )

    def score() -> str:
        return f"{net.evaluate(test)} / {len(test[1])}"

    def print_epoch(net: Network, history: History) -> None:
        losses = f"loss {history.loss[-1]:.4f}, validation loss {history.val_loss[-1]:.4f}"
        print(f"Epoch {len(history) - 1} : {score()}, {losses}")

    began = _start_clock(net)
    history = net.fit(
        X,
        labels,
        epochs=options.epochs,
        batch_size=options.batch_size,
        optimizer=optimizer,
        schedule=_SCHEDULES[options.schedule],
        dropout=options.dropout or 0.0,
        class_weight=options.class_weight,
        validation=options.validation or test,
        early_stopping=EarlyStopping(options.early_stopping) if options.early_stopping else None,
        augment=augment,
        callbacks=[print_epoch],
        progress=False,
    )
    _print_speed(len(history) * len(X) * (1 - (options.validation or 0)), time.perf_counter() - began)
    if options.early_stopping:
        print(f"Kept epoch {np.nanargmin(history.val_loss)} : {score()}")
