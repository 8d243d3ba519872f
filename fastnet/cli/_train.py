"""`fastnet train`."""

import re
import secrets
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .. import EarlyStopping, History, Network, _engine, optim, plots
from .._extras import require
from .._files import write_atomically
from .._fit.scaling import learn_scaling
from .._input.targets import OneHot
from . import _data, _paths, _recipe, _scores, _targets
from ._console import UsageError
from ._data import Data

_SCHEDULES = {"cosine": optim.Cosine(), "plateau": optim.Plateau(), None: None}
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def train(options: Namespace) -> None:
    if options.seed is None:
        options.seed = secrets.randbelow(10**6)
    if options.target is not None or _paths.is_table(options.data):
        if flags := [*options.network_flags, *_fit_flags(options)]:
            raise UsageError(f"{flags[0]} is for a network, and a table's model chooses its own settings")
        from ._table.train import train as train_table

        train_table(options)
        return
    try:
        _train_network(options)
    except FloatingPointError as error:
        cause = str(error).partition(". ")[0]  # the rest is for callers who still hold the network
        advice = "Scale the data" if options.optimizer == "lm" else "Lower --eta"
        raise FloatingPointError(f"{cause}. {advice}.") from error
    except ValueError as error:  # the library's output='identity' is the command's --output identity
        raise ValueError(re.sub(r"""\b(output|cost)=['"](\w+)['"]""", r"--\1 \2", str(error))) from error


def _fit_flags(options: Namespace) -> list[str]:
    return [action.option_strings[0] for action in options.fit_only if getattr(options, action.dest) is not None]


def _train_network(options: Namespace) -> None:
    _refuse_idle_options(options)
    save_path, plot_path = _destinations(options)
    if "--output" not in options.network_flags:
        usual = "identity" if options.task == "regression" else options.output
        options.output = _targets.USUAL_OUTPUTS.get(options.cost, usual)
    data = _load(options)
    print(data.describe())
    net = _recipe.network(options, data)
    print(f"Network: {net!r}, seed {options.seed}")
    (_train_with_fit if data.is_regression or _fit_flags(options) else _train_with_sgd)(net, data, options)

    if net.scaling:
        print("The network has learned a scaling, so it takes and gives the data's own units.")
    if save_path:
        net.save(save_path)
        print(f"Saved the network in {save_path}")
    if plot_path:
        figure = plots.learning_curves(net.history, figure=_blank_figure())
        with write_atomically(plot_path) as file:
            figure.savefig(file, format=plot_path.suffix[1:].lower())
        print(f"Drew the learning curves in {plot_path}")
    if options.data == "sample" and not (options.network_flags or _fit_flags(options)):
        print(f"That is the textbook's recipe. For 95% or more, run: fastnet train {_recipe.BETTER_FLAGS}")


def _load(options: Namespace) -> Data:
    task, cause = options.task, "--task regression" if options.task else "--output identity"
    if _targets.is_only_for_amounts(options.output, options.cost):
        cause = f"--cost {options.cost}" if options.cost in _targets.USUAL_OUTPUTS else f"--output {options.output}"
        if task == "classification":
            raise UsageError(f"{cause} is for a regression, not for --task classification")
        task = "regression"
    outputs = options.sizes[-1] if options.sizes else None
    data = _data.for_training(options.data, task, options.output, outputs, np.dtype(options.dtype))
    if task == "regression" and not data.is_regression:
        raise ValueError(f"{cause} is for a regression, but --data {options.data} holds classes: give an .npz file")
    if data.is_regression and options.class_weight:
        raise ValueError(f"--class-weight needs classes, but {cause} makes {data.name} a regression")
    return data


def _refuse_idle_options(options: Namespace) -> None:
    """Refuse an option that the others would leave without effect, or that would let the test rows steer training."""
    _data.refuse_table_flags(options)
    has_hidden_layer = options.sizes is None or len(options.sizes) > 2
    takes_batches = options.optimizer != "lm"
    batches = "an optimizer that steps on batches, and --optimizer lm sizes its own steps on all the rows"
    for flag, is_given, need, is_met in (
        ("--eta", options.eta, batches, takes_batches),
        ("--batch-size", "--batch-size" in options.network_flags, batches, takes_batches),
        ("--schedule", options.schedule, batches, takes_batches),
        ("--dropout", options.dropout, batches, takes_batches),
        ("--augment", options.augment, batches, takes_batches),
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


def _print_speed(rows: float, seconds: float) -> None:
    print(f"Trained in {seconds:.3f} s, {rows / seconds:,.0f} rows per second")


def _train_with_sgd(net: Network, data: Data, options: Namespace) -> None:
    (X, labels), eta = data.splits["train"], _recipe.sgd_rate(net, data, options)
    print(f"Training with SGD: epochs {options.epochs}, batch size {options.batch_size}, eta {eta}")
    began = _engine.clock()
    net.scaling = learn_scaling(net._model, X, labels)  # SGD honours one, but never learns one
    Y: Any = OneHot(labels)
    net.SGD((X, Y), options.epochs, options.batch_size, eta, data.splits["test"])
    _print_speed(options.epochs * len(X), _engine.clock() - began)


def _train_with_fit(net: Network, data: Data, options: Namespace) -> None:
    (X, y), test = data.splits["train"], data.splits["test"]
    optimizer, augment = _recipe.optimizer(net, data, options), _recipe.distortion(data) if options.augment else None
    cause = "the regression" if data.is_regression else ", ".join(_fit_flags(options))
    validation = f"{options.validation} of the training rows" if options.validation else "the test rows"
    is_lm = options.optimizer == "lm"
    batch_size = len(X) if is_lm else options.batch_size
    digits = ".4g" if is_lm else ".4f"  # its losses go far below 0.0001
    print(
        f"Training with fit, because of {cause}: epochs {options.epochs}, "
        f"batch size {batch_size}, {optimizer}, validating on {validation}"
    )

    def print_epoch(net: Network, history: History) -> None:
        losses = f"loss {history.loss[-1]:{digits}}, validation loss {history.val_loss[-1]:{digits}}"
        print(f"Epoch {len(history) - 1} : {_scores.of_network(net, *test)}, {losses}")

    began = _engine.clock()
    history = net.fit(
        X,
        y,
        epochs=options.epochs,
        batch_size=batch_size,
        optimizer=optimizer,
        schedule=_SCHEDULES[options.schedule],
        dropout=options.dropout or 0.0,
        class_weight=options.class_weight,
        validation=options.validation or test,
        early_stopping=EarlyStopping(options.early_stopping) if options.early_stopping else None,
        augment=augment,
        scale=True if data.is_regression else "auto",  # the default rates are for standardized targets
        callbacks=[print_epoch],
        progress=False,
    )
    _print_speed(len(history) * len(X) * (1 - (options.validation or 0)), _engine.clock() - began)
    if options.early_stopping and history:
        print(f"Kept epoch {np.nanargmin(history.val_loss)} : {_scores.of_network(net, *test)}")
    if data.is_regression and data.outputs > 1:
        print(_scores.of_regression(net.predict(test[0]), test[1]))
