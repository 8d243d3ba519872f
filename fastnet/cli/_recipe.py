"""The network, optimizer and distortion that the flags of `fastnet train` ask for, and their defaults."""

import math
from argparse import Namespace

from .. import Network, optim
from ..augment import Distort
from ._data import Data

HIDDEN_WIDTH = 15
# The textbook's rate makes up for the small gradients of its sigmoids, and wrecks other networks.
TEXTBOOK_RATE, CAUTIOUS_RATE, ADAM_RATE = 3.0, 0.03, optim.Adam.lr
REGRESSION_ADAM_RATE = 0.01
BETTER_FLAGS = "--sizes 784 100 10 --activation relu --output softmax --optimizer adam --augment"  # for the sample


def network(options: Namespace, data: Data) -> Network:
    sizes = options.sizes or [data.width, HIDDEN_WIDTH, data.outputs]
    data.require_match("--sizes", sizes)
    names = options.activation or ["sigmoid"]
    settings = {name: getattr(options, name) for name in ("output", "cost", "init", "dtype", "threads")}
    net = Network(sizes, options.seed, activation=names[0] if len(names) == 1 else names, **settings)
    net._model.task = "regression" if data.is_regression else "classification"
    return net


def _regression_rate(net: Network, usual: float) -> float:
    """Nothing bounds an identity output, and a step moves a layer's sums in proportion to its number of inputs."""
    return min(usual, float(f"{1 / max(net.sizes[:-1]):.2g}"))


def sgd_rate(net: Network, data: Data, options: Namespace) -> float:
    is_textbook = {*net.activation, net.output, net.cost} == {"sigmoid", "quadratic"}
    usual = TEXTBOOK_RATE if is_textbook else CAUTIOUS_RATE
    if data.is_regression:
        usual = _regression_rate(net, usual)
    # Momentum lengthens the steps by 1 / (1 − momentum). The rounding makes the printed rate the one used.
    return options.eta or float(f"{usual * (1 - (options.momentum or 0)):.6g}")


def optimizer(net: Network, data: Data, options: Namespace) -> optim.SGD | optim.Adam | optim.LevenbergMarquardt:
    name = options.optimizer or ("adam" if data.is_regression and options.momentum is None else "sgd")
    decay = {} if options.weight_decay is None else {"weight_decay": options.weight_decay}
    if name == "lm":
        return optim.LevenbergMarquardt(**decay)
    if name == "sgd":
        return optim.SGD(sgd_rate(net, data, options), options.momentum or 0.0, bool(options.nesterov), **decay)
    usual = _regression_rate(net, REGRESSION_ADAM_RATE) if data.is_regression else ADAM_RATE
    return (optim.Adam if name == "adam" else optim.AdamW)(options.eta or usual, **decay)


def distortion(data: Data) -> Distort:
    side = math.isqrt(data.width)
    shape = (side, side) if data.shape == (side * side,) else data.shape
    if len(shape) != 2:
        raise ValueError(f"--augment needs greyscale images, square if flattened, got examples of shape {data.shape}")
    return Distort((shape[0], shape[1]))
