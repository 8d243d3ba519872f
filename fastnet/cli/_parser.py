"""The commands and their options."""

import argparse
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from .._model.functions import ACTIVATIONS, COSTS, OUTPUTS
from .._model.initial import INITS
from . import _evaluate, _export, _info, _predict, _recipe, _train
from ._console import UsageError


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when an option is added.
        super().__init__(allow_abbrev=False, **settings)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """A command refuses unknown arguments itself, so that the error points to its own help."""
        options, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return options, unknown

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _StoreAndNote(argparse.Action):
    """Adds the flag to `network_flags`, since its value may equal the default."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, value)
        namespace.network_flags = (*namespace.network_flags, option_string)


def _number(kind: type, expected: str, is_valid: Callable[[float], bool]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if is_valid(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")

    return parse


_count = _number(int, "a whole number, at least 1", lambda value: value >= 1)
_seed = _number(int, "a whole number, at least 0", lambda value: value >= 0)
_rate = _number(float, "a finite number above 0", lambda value: 0 < value < math.inf)
_decay = _number(float, "a finite number, at least 0", lambda value: 0 <= value < math.inf)
_fraction = _number(float, "a number, at least 0 and below 1", lambda value: 0 <= value < 1)
_share = _number(float, "a number above 0 and below 1", lambda value: 0 < value < 1)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"expected a text encoding, such as windows-1252, got {name!r}") from None
    return name


def _name_and_kind(text: str) -> tuple[str, str]:
    name, equals, kind = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=KIND, such as zip=category, got {text!r}")
    return name, kind


def build() -> argparse.ArgumentParser:
    """The parser. Its result's `run` is the command to call with that result."""
    parser = _Parser(prog="fastnet", description="Train fully connected neural networks on a CPU.")
    parser.add_argument("--version", action="version", version=f"fastnet {_info.version('fastnet')}")
    commands = parser.add_subparsers(title="commands", required=True)

    def command(name: str, run: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        subparser.set_defaults(run=run)
        return subparser

    train = command(
        "train", _train.train, "train on a table, or train a network: by default the textbook's, on a sample of MNIST"
    )
    _add_data_and_threads(train)
    train.add_argument("--save", metavar="FILE", help="write the trained model here")
    train.add_argument(
        "--seed", type=_seed, metavar="N", help="makes the run repeatable (default: drawn afresh, and printed)"
    )
    _add_table(train.add_argument_group("table", "A table takes none of the later groups' options.").add_argument)
    train.set_defaults(network_flags=())
    _add_network(partial(train.add_argument_group("network").add_argument, action=_StoreAndNote))
    _add_training(partial(train.add_argument_group("training").add_argument, action=_StoreAndNote))
    fit_only = train.add_argument_group("fit", "Any of these trains with Network.fit in place of Network.SGD.")
    train.set_defaults(fit_only=_add_fit_only(fit_only.add_argument))

    evaluate = command("evaluate", _evaluate.evaluate, "score a saved model on a table, or on the test rows")
    _add_model(evaluate)
    _add_data_and_threads(evaluate)
    evaluate.add_argument("--target", metavar="COLUMN", help="a table's true answers (default: as in training)")
    _add_file_format(evaluate.add_argument)

    predict = command("predict", _predict.predict, "write a saved model's answer for each row")
    _add_model(predict)
    predict.add_argument(
        "--data", required=True, help="a CSV, TSV, Parquet or .xlsx file; for a network, also what `evaluate` takes"
    )
    predict.add_argument("--output", required=True, metavar="FILE", help="a .csv, .tsv or .parquet file to write")
    predict.add_argument(
        "--coverage",
        type=_share,
        metavar="FRACTION",
        help="for a table's regression, add an interval that should hold this share of the true values, such as 0.9",
    )
    predict.add_argument(
        "--keep", nargs="+", action="extend", metavar="COLUMN", help="copy these, such as an ID, into the output"
    )
    predict.add_argument(
        "--explain", action="store_true", help="for a table's model, add each column's share of each answer"
    )
    _add_file_format(predict.add_argument)
    _add_threads(predict)

    export = command("export", _export.export, "convert a saved model to ONNX or C")
    _add_model(export)
    export.add_argument(
        "file", metavar="FILE", help="the .onnx file to write, or the .c file, which gets a .h beside it"
    )
    export.add_argument("--name", help="what the names in C start with (default: the file's stem)")

    command("info", _info.info, "show versions, CPU, threads and cache folder, for a bug report")
    return parser


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("network", metavar="MODEL", help="a file from `train --save`, or from `save` in Python")


def _add_data_and_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        default="sample",
        help="sample (a tenth of MNIST, the default), mnist (downloaded once), a folder of IDX files, "
        "an .npz file with x_train, y_train, x_test and y_test, or a table: CSV, TSV, their .gz, Parquet or .xlsx",
    )
    _add_threads(parser)


def _add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=_count, metavar="N", help="use at most N (default: what the machine allows)")


def _add_table(add: Callable[..., argparse.Action]) -> None:
    add("--target", metavar="COLUMN", help="the column to predict from the others")
    add(
        "--task", choices=("classification", "regression"), help="for a table or an .npz (default: to suit the targets)"
    )
    add_columns = partial(add, nargs="+", action="extend")
    add_columns(
        "--column",
        type=_name_and_kind,
        metavar="NAME=KIND",
        help="how to read a column: number, category, drop, or a date's format such as %%d/%%m/%%Y",
    )
    add_columns("--categories", metavar="COLUMN", help="short for --column COLUMN=category")
    add_columns("--drop", metavar="COLUMN", help="short for --column COLUMN=drop")
    add(
        "--outliers",
        choices=("error", "keep", "drop"),
        help="makes a regression, and says what to do with a target far from all the others (default: error)",
    )
    add("--weights", metavar="COLUMN", help="how much each row counts; for a rate, its exposure")
    add("--groups", metavar="COLUMN", help="rows that share its value, such as a patient's, are held out together")
    add(
        "--loss",
        choices=("auto", "squared", "absolute", "poisson", "tweedie"),
        help="makes a regression: absolute learns the median, poisson counts, and tweedie amounts that are often 0 "
        "(default: auto, to suit the target)",
    )
    _add_file_format(add)


def _add_file_format(add: Callable[..., argparse.Action]) -> None:
    add("--decimal", choices=("point", "comma"), help="a table's decimal mark (default: as its numbers show)")
    add(
        "--encoding", type=_encoding, metavar="NAME", help="of a CSV or TSV file, such as windows-1252 (default: utf-8)"
    )
    add("--no-header", action="store_true", help="the table's first row is data, and its columns are 1, 2 and so on")


def _add_network(add: Callable[..., argparse.Action]) -> None:
    add(
        "--sizes",
        type=_count,
        nargs="+",
        metavar="N",
        help="each layer's width, such as 784 30 10 "
        f"(default: the data's width, {_recipe.HIDDEN_WIDTH}, its classes or targets)",
    )
    add(
        "--activation",
        choices=ACTIVATIONS,
        nargs="+",
        metavar="NAME",
        help="one for all hidden layers, or one for each: %(choices)s (default: sigmoid)",
    )
    add(
        "--output",
        choices=OUTPUTS,
        default="sigmoid",
        help="the last layer's activation; identity for a regression, or exp for one of counts "
        "(default: identity for --cost absolute or huber, exp for poisson or tweedie, else %(default)s)",
    )
    add(
        "--cost",
        choices=COSTS,
        help="absolute, huber, poisson and tweedie make a regression "
        "(default: cross_entropy for softmax, else quadratic)",
    )
    add("--init", choices=INITS, help="how the starting weights are drawn (default: to suit the activations)")
    add("--dtype", choices=("float64", "float32"), default="float64", help="default: %(default)s")


def _add_training(add: Callable[..., argparse.Action]) -> None:
    add("--epochs", type=_count, default=30, metavar="N", help="default: %(default)s")
    add("--batch-size", type=_count, default=10, metavar="N", help="default: %(default)s")
    add(
        "--eta",
        "--lr",
        type=_rate,
        metavar="RATE",
        help=f"the learning rate (default: {_recipe.TEXTBOOK_RATE:g} for sigmoids with the quadratic cost, else "
        f"{_recipe.CAUTIOUS_RATE:g}, times 1 - momentum; {_recipe.ADAM_RATE:g} for adam and adamw, "
        f"or {_recipe.REGRESSION_ADAM_RATE:g} in a regression; less for a regression with wide layers)",
    )


def _add_fit_only(add: Callable[..., argparse.Action]) -> list[argparse.Action]:
    """Each is None unless it is given."""
    switch = {"action": "store_true", "default": None}
    return [
        add(
            "--optimizer",
            choices=("sgd", "adam", "adamw", "lm"),
            help="lm is Levenberg-Marquardt, for a small network with the quadratic cost; "
            "default: sgd, or adam for a regression without --momentum",
        ),
        add("--momentum", type=_fraction, metavar="FRACTION", help="for sgd (default: 0)"),
        add("--nesterov", **switch, help="use Nesterov's form of --momentum"),
        add("--weight-decay", type=_decay, metavar="RATE", help="default: 0.01 for adamw, else 0"),
        add("--schedule", choices=("cosine", "plateau"), help="lower the rate over time; plateau needs --validation"),
        add("--dropout", type=_fraction, metavar="FRACTION", help="drop this much of each hidden layer"),
        add("--class-weight", choices=("balanced",), help="give each class the same total weight"),
        add("--augment", **switch, help="distort greyscale images afresh in each epoch"),
        add("--validation", type=_share, metavar="FRACTION", help="hold out this much of the training rows"),
        add(
            "--early-stopping",
            type=_count,
            metavar="PATIENCE",
            help="stop after this many epochs without a lower loss on --validation, and keep the best epoch",
        ),
        add("--plot", metavar="FILE", help="draw the learning curves in a .png, .svg or .pdf file"),
    ]
