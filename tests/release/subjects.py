"""The objects that are saved and pickled, and what is asked of them afterwards."""

import numpy as np
import pandas as pd

from fastnet import EarlyStopping, Ensemble, History, Network, functions, optim
from fastnet.augment import Distort
from fastnet.cli import main
from fastnet.sklearn import MLPClassifier, MLPRegressor

_random = np.random.RandomState(0)  # whose stream NumPy never changes
X = _random.rand(48, 16)
LABELS = X[:, :3].argmax(axis=1)
NAMES = np.array(["ant", "bee", "cat"])[LABELS]
VALUES = X[:, 0] - 2 * X[:, 1]
PIXELS = np.rint(255 * X).astype(np.uint8)

# Training on with these needs the generator, the held-out rows, the history and the optimizer's state.
FIT_OPTIONS = {"epochs": 3, "batch_size": 8, "dropout": 0.2, "validation": 0.25, "schedule": optim.Cosine()}
ESTIMATOR_OPTIONS = {"max_iter": 3, "batch_size": 8, "random_state": 0, "warm_start": True}

# Each under the argument of `fit` that takes it.
SETTINGS = {
    "early_stopping": ("early_stopping", EarlyStopping(2, "loss", 10.0)),
    "sgd": ("optimizer", optim.SGD(0.05, 0.8, True, 0.01)),
    "adam": ("optimizer", optim.Adam(0.02, (0.8, 0.9), 1e-3, 0.01)),
    "adamw": ("optimizer", optim.AdamW(0.02, weight_decay=0.3)),
    "cosine": ("schedule", optim.Cosine()),
    "step": ("schedule", optim.Step(2, 0.5)),
    "plateau": ("schedule", optim.Plateau(0.5, 0, 0.9)),
    "distort": ("augment", Distort((4, 4), rotation=20, scale=0.2, shift=0.5, elastic=0.3, smoothness=2)),
}
HISTORY = History([0.9, 0.7], [1.0, 0.8], [0.25, 0.5], [0.1, 0.05], [0.002, 0.001])


def _network(dtype="float64"):
    return Network([16, 6, 5, 3], 0, activation=["tanh", "leaky_relu"], output="softmax", dtype=dtype, threads=2)


def _fitted_network(dtype, optimizer):
    net = _network(dtype)
    net.fit(X, LABELS, optimizer=optimizer, **FIT_OPTIONS)
    return net


def _textbook_network():
    net = Network([16, 5, 3], 0)
    net.SGD((X, np.eye(3)[LABELS]), 2, 8, 3.0)
    return net


def _quantile_network():
    net = Network([16, 3, 2], 0, activation="gelu", output="identity", cost=functions.Quantile([0.25, 0.75]))
    net.fit(X, VALUES, epochs=3, optimizer=optim.LBFGS(4, 0.01))
    return net


def _softsign(z):
    return z / (1 + abs(z))


def _softsign_slope(z):
    return 1 / (1 + abs(z)) ** 2


SOFTSIGN = functions.Activation("softsign", _softsign, _softsign_slope)


def _network_with_own_function():
    net = Network([16, 3, 3], 0, activation=SOFTSIGN, output="softmax")
    net.fit(pd.DataFrame(X).add_prefix("x"), LABELS, optimizer=optim.SGD(0.1), **FIT_OPTIONS)
    return net


def _ensemble():
    ensemble = Ensemble([Network([16, width, 3], width, output="softmax") for width in (2, 3)], threads=2)
    ensemble.fit(X, LABELS, **FIT_OPTIONS)
    return ensemble


def flat(weights, biases):
    return np.concatenate([np.ravel(array) for array in (*weights, *biases)]).tolist()


def _fit_on(net, **options):
    net.fit(X, LABELS, **FIT_OPTIONS | options)
    curves = {name: getattr(net.history, name) for name in ("loss", "val_loss", "val_accuracy", "lr")}
    return {"parameters": flat(net.weights, net.biases), **curves}


def _fit_members_on(ensemble):
    ensemble.fit(X, LABELS, **FIT_OPTIONS)
    return {str(i): flat(net.weights, net.biases) for i, net in enumerate(ensemble.networks)}


def _refine_on(net):
    net.fit(X, VALUES, epochs=2)
    return {"parameters": flat(net.weights, net.biases), "loss": net.history.loss}


def _descend_on(net):
    net.SGD((X, np.eye(3)[LABELS]), 2, 8, 3.0)
    return {"parameters": flat(net.weights, net.biases)}


def _estimate_on(model, y):
    model.fit(X, y)
    model.partial_fit(X, y)
    return {"parameters": flat(model.coefs_, model.intercepts_), "loss": model.loss_curve_, "rows seen": model.t_}


# How each model is made, and how it trains on.
MODELS = {
    "network": (lambda: _fitted_network("float64", optim.AdamW(0.01)), _fit_on),
    "network_float32": (lambda: _fitted_network("float32", optim.SGD(0.05, 0.9)), _fit_on),
    "network_textbook": (_textbook_network, _descend_on),
    "network_lazy": (lambda: _fitted_network("float64", optim.Adam(0.01, lazy=True)), _fit_on),
    "network_lbfgs": (_quantile_network, _refine_on),
    "network_own_function": (_network_with_own_function, _fit_on),
    "ensemble": (_ensemble, _fit_members_on),
    "classifier": (
        lambda: MLPClassifier((6,), dropout=0.1, **ESTIMATOR_OPTIONS).fit(X, NAMES),
        lambda model: _estimate_on(model, NAMES),
    ),
    "regressor": (
        lambda: MLPRegressor(hidden_layer_sizes=(6,), solver="sgd", **ESTIMATOR_OPTIONS).fit(X, VALUES),
        lambda model: _estimate_on(model, VALUES),
    ),
}


# What `fastnet train` is given: inputs, targets and flags.
COMMANDS = {
    "command_pixels": (PIXELS.reshape(48, 4, 4), LABELS, "--sizes 16 4 3 --epochs 5"),
    "command_fractions": (X, LABELS, "--sizes 16 4 3 --epochs 5 --optimizer adam"),
    "command_regression": (1e4 + 500 * X[:, :2], 3e5 * VALUES, "--sizes 2 4 1 --epochs 5 --output identity"),
    "command_pixel_counts": (PIXELS, PIXELS[:, 0], "--sizes 16 2 1 --epochs 5 --cost poisson"),
}


def write_data(name, folder):
    """An .npz file for one of `COMMANDS`, whose test rows are its first six."""
    x, y, _ = COMMANDS[name]
    np.savez(folder / "data.npz", x_train=x[6:], y_train=y[6:], x_test=x[:6], y_test=y[:6])
    return folder / "data.npz"


def predicted_by_command(saved, data):
    output = data.with_name("out.csv")
    assert main(["predict", str(saved), "--data", str(data), "--output", str(output)]) == 0
    return pd.read_csv(output).to_dict("list")


def predictions(model):
    if isinstance(model, MLPClassifier):
        return {"outputs": model.predict_proba(X[:6]).tolist(), "right": int((model.predict(X) == NAMES).sum())}
    return {"outputs": model.predict(X[:6]).tolist()}


def public_attributes(model):
    return sorted(name for name in vars(model) if not name.startswith("_"))


def fit_with(argument, setting, **options):
    return _fit_on(_network(), **{"epochs": 5, argument: setting}, **options)
