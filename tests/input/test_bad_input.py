"""Bad input is refused by name, before anything about the network changes."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastnet import EarlyStopping, Network, optim
from tests.support.networks import blobs, parameters

SIZES = [5, 4, 3]
X, LABELS = blobs(12)
Y = np.eye(3)[LABELS]

# Each way in for inputs, for targets shaped like the output, and for labels, under the name that errors give it.
TAKES_X = [
    ("X", lambda net, X: net.feedforward(X)),
    ("X", lambda net, X: net.predict(X)),
    ("X", lambda net, X: net.classify(X)),
    ("X", lambda net, X: net.loss(X, Y)),
    ("X", lambda net, X: net.fit(X, Y, epochs=1)),
    ("X_train", lambda net, X: net.backprop(X, Y)),
    ("X_train", lambda net, X: net.update_mini_batch(X, Y, 4, 1.0)),
    ("train_data's X", lambda net, X: net.SGD((X, Y), 1, 4, 1.0)),
    ("test_data's X", lambda net, X: net.evaluate((X, LABELS))),
    ("test_data's X", lambda net, bad: net.SGD((X, Y), 1, 4, 1.0, (bad, LABELS))),
    ("validation's X", lambda net, bad: net.fit(X, Y, epochs=1, validation=(bad, Y))),
]
TAKES_Y = [
    ("Y_train", lambda net, Y: net.backprop(X, Y)),
    ("Y_train", lambda net, Y: net.update_mini_batch(X, Y, 4, 1.0)),
    ("train_data's Y", lambda net, Y: net.SGD((X, Y), 1, 4, 1.0)),
]
TAKES_EITHER = [
    ("y", lambda net, y: net.loss(X, y)),
    ("y", lambda net, y: net.fit(X, y, epochs=1)),
    ("validation's y", lambda net, y: net.fit(X, np.zeros(12), epochs=1, validation=(X, y))),
]
TAKES_LABELS = [
    ("test_data's labels", lambda net, labels: net.evaluate((X, labels))),
    ("test_data's labels", lambda net, labels: net.SGD((X, Y), 1, 4, 1.0, (X, labels))),
]


def with_value(array, index, value):
    changed = array.astype(np.result_type(array, value))
    changed[index] = value
    return changed


def assert_refused(call, message, net=None):
    net = net or Network(SIZES, 0)
    before, generator = parameters(net), net.rng.bit_generator.state
    with pytest.raises((ValueError, TypeError), match=message):
        call(net)
    assert_array_equal(parameters(net), before)
    assert (net.rng.bit_generator.state, len(net.history), net.optimizer) == (generator, 0, None)


@pytest.mark.parametrize(("name", "call"), TAKES_X)
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (with_value(X, (7, 2), np.nan), "finite float64 numbers, got NaN in row 7, column 2"),
        (np.asfortranarray(with_value(X, (11, 4), -np.inf)), "got infinity in row 11, column 4"),
        (with_value(0 * X, (3, 0), np.nan), "got NaN in row 3"),
        (np.ma.masked_equal(with_value(X, (2, 1), -1), -1), "got NaN in row 2"),
        (pd.DataFrame(with_value(X, (5, 1), np.nan)).convert_dtypes(), "got NaN in row 5"),
        ([*X[:11].tolist(), [1, 2, None, 4, 5]], "got NaN in row 11"),
        (X[:, :4], r"shape \(rows, 5\), got \(12, 4\)$"),
        (X[:, 0], r"shape \(rows, 5\), got \(12,\)$"),
        (X.reshape(12, 5, 1), r"got \(12, 5, 1\). Flatten it with .reshape\(-1, 5\)"),
        (3.0, r"shape \(rows, 5\), got \(\)"),
        (X[:0], "at least one row"),
        ([*X[:11].tolist(), [1, 2]], "rows of different lengths"),
        (X + 0j, "real numbers, got dtype complex128"),
        (X.astype(str), "real numbers, got text"),
        (pd.DataFrame(X[:, :4]).assign(name="seven"), "got text such as 'seven'"),
        (pd.DataFrame(X[:, :4]).assign(day=pd.Timestamp(0)), "real numbers, got dtype datetime64.* in column 'day'"),
        (None, "got a NoneType"),
        (iter(X), "array of numbers, got a .*iterator"),
    ],
)
def test_bad_inputs(name, call, bad, cause):
    assert_refused(lambda net: call(net, bad), f"^{name} must .*{cause}")


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["sigmoid", "relu"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e39])
@pytest.mark.parametrize("rows", [1, 4, 5, 60_000])
def test_a_value_that_float32_cannot_hold_is_found_among_any_number_of_rows(activation, value, rows):
    net = Network(SIZES, 0, activation=activation, dtype=np.float32)
    net.weights[0][4] = -np.sign(value) if value == value else 0  # ReLU would hide the result
    bad = with_value(np.ones((rows, 5)), (-1, 4), value)
    for call in Network.predict, lambda net, X: net.fit(X, np.zeros(rows), epochs=1):
        assert_refused(lambda net, call=call: call(net, bad), f"float32 numbers, got .* row {rows - 1}, column 4", net)


@pytest.mark.parametrize(("name", "call"), TAKES_Y + TAKES_EITHER)
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (with_value(Y, (9, 1), np.nan), "got NaN in row 9"),
        (Y[:11], "as many rows as .*, 12, got 11"),
        (Y.T, "as many rows as .*, 12, got 3"),
        (Y[:, :2], r"shape \(12, 3\).*got \(12, 2\)"),
        (None, "got a NoneType"),
        (2 * Y, "from 0 to 1 for cross-entropy, got 2.0 in row 0"),
    ],
)
def test_bad_targets(name, call, bad, cause):
    assert_refused(lambda net: call(net, bad), f"^{name} must .*{cause}", Network(SIZES, 0, output="softmax"))


@pytest.mark.parametrize(("name", "call"), TAKES_Y)
@pytest.mark.parametrize("labels", [LABELS, LABELS[:, None]])
def test_the_textbooks_members_refuse_labels_as_targets(name, call, labels):
    assert_refused(lambda net: call(net, labels), rf"^{name} must have shape \(12, 3\), got .* one-hot")


@pytest.mark.parametrize(("name", "call"), TAKES_LABELS + TAKES_EITHER)
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (LABELS + 1, "labels from 0 to 2, got 3 in row 2"),
        (LABELS - 1, "got -1 in row 0"),
        (with_value(LABELS, 4, 0.5), "got 0.5 in row 4"),
        (with_value(LABELS, 4, np.nan), "got nan in row 4"),
        (LABELS[:5], "12, got 5"),
        (["cat"] * 12, "got text such as 'cat'"),
    ],
)
def test_bad_labels(name, call, bad, cause):
    assert_refused(lambda net: call(net, bad), f"^{name} must .*{cause}")


@pytest.mark.parametrize(("name", "call"), TAKES_EITHER)
@pytest.mark.parametrize("labels", [LABELS % 2 + 1, LABELS % 2 * 2.0 - 1])
def test_labels_for_a_single_sigmoid_are_0_and_1(name, call, labels):
    assert_refused(lambda net: call(net, labels), f"^{name} must .*labels from 0 to 1", Network([5, 1], 0))


@pytest.mark.parametrize(("name", "call"), TAKES_LABELS)
def test_test_labels_that_are_not_one_hot(name, call):
    assert_refused(lambda net: call(net, with_value(Y, (6, 1), 1)), f"^{name} must be labels or one-hot.* row 6")


@pytest.mark.parametrize("bad", [X, (X,), (X, Y, Y), {"X": X, "Y": Y}, "data", 5])
def test_data_that_is_not_a_pair(bad):
    assert_refused(lambda net: net.SGD(bad, 1, 4, 1.0), "train_data must be a pair")
    assert_refused(lambda net: net.SGD((X, Y), 1, 4, 1.0, bad), "test_data must be a pair")


@pytest.mark.parametrize("rows", [1, 2, 12])
@pytest.mark.parametrize("holder", [list, iter])
def test_a_list_of_pairs_gets_a_conversion_that_works(rows, holder):
    net, pairs = Network(SIZES, 0), list(zip(X[:rows, :, None], Y[:rows, :, None], strict=True))
    with pytest.raises(TypeError, match="train_data must be a pair") as refusal:
        net.SGD(holder(pairs), 1, 4, 1.0)
    names = {"np": np, "pairs": pairs}
    exec(str(refusal.value).partition("with: ")[2], names)
    assert_array_equal(np.hstack(names["data"]), np.hstack([X, Y])[:rows])


@pytest.mark.parametrize("bad", [0, -1, 2.5, np.nan, np.inf, None, "4", True, [4], np.array([4])])
def test_bad_batch_sizes(bad):
    message = "batch_size must be a whole number, at least 1, got"
    assert_refused(lambda net: net.SGD((X, Y), 1, bad, 1.0), f"^mini_{message}")
    assert_refused(lambda net: net.update_mini_batch(X, Y, bad, 1.0), f"^mini_{message}")
    assert_refused(lambda net: net.fit(X, Y, epochs=1, batch_size=bad), f"^{message}")


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, None, "3", 1j])
def test_bad_rates_and_epochs(bad):
    assert_refused(lambda net: net.SGD((X, Y), 1, 4, bad), "^eta must be a")
    assert_refused(lambda net: net.update_mini_batch(X, Y, 4, bad), "^eta must be a")
    assert_refused(lambda net: net.SGD((X, Y), bad, 4, 1.0), "^epochs must be a whole number")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"sizes": bad}, "sizes") for bad in (5, [], [5], [5, 0], [5, -1], [5, 2.5], "53", None, {5, 3}, [[5], [3]])),
        ({"sizes": [10**7, 10**7]}, "sizes must fit in the"),
        ({"sizes": [10**30, 2]}, "sizes must fit in the"),
        ({"seed": -1}, "seed must be"),
        ({"seed": "one"}, "seed must be"),
        ({"activation": "softmax"}, "activation must be one of 'sigmoid', "),
        ({"activation": np.tanh}, "activation must be a name or functions.Activation"),
        ({"activation": ["relu", "relu"]}, "one name for each of 1 hidden"),
        ({"output": "swish"}, "output must be one of"),
        ({"cost": "mse"}, "cost must be one of"),
        ({"init": "xavier"}, "init must be one of"),
        ({"output": "identity", "cost": "cross_entropy"}, "needs output='sigmoid' or 'softmax'"),
        ({"sizes": [5, 1], "output": "softmax"}, "at least 2 outputs"),
        ({"dtype": np.float16}, "dtype must be float64 or float32, got float16"),
        ({"dtype": "real"}, "dtype must be"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        Network(**{"sizes": SIZES, **settings})


@pytest.mark.parametrize("call", [*(call for _, call in TAKES_X), lambda net, X: net.predict(X[0])])
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("weights", lambda W: [W[0].T, W[1]], r"weights\[0\] must have shape \(5, 4\), got \(4, 5\)"),
        ("biases", lambda b: [b[0], b[1][:, None]], r"biases\[1\] must have shape \(3,\), got \(3, 1\)"),
        ("weights", lambda W: W[:1], "weights must be a list of 2 arrays .* got 1"),
        ("weights", lambda W: [with_value(W[0], (2, 3), np.nan), W[1]], r"weights\[0\] .* got nan at \[2, 3\]"),
        ("biases", lambda b: [b[0], with_value(b[1], 2, -np.inf)], r"biases\[1\] .* got -inf at \[2\]"),
    ],
)
def test_bad_hand_assigned_parameters(call, name, change, message):
    net = Network(SIZES, 0)
    setattr(net, name, change(getattr(net, name)))
    assert_refused(lambda net: call(net, X), message, net)


@pytest.mark.parametrize(
    ("option", "bad"),
    [
        (option, bad)
        for option, values in {
            "epochs": [-1, 1.5],
            "optimizer": ["adam", optim.Adam],
            "schedule": ["cosine", optim.Cosine, lambda *_: None, lambda *_: -1],
            "dropout": [1, -0.1, [0.5]],
            "sample_weight": [np.ones(11), -np.ones(12), np.zeros(12), np.full(12, np.nan), 2.0],
            "class_weight": ["auto", [1, 2, 3], {3: 1}, {"cat": 1}, {0: -1}, dict.fromkeys(range(3), 0)],
            "validation": [0, 1, 1e-3, True, np.nan, X, (X, Y, Y)],
            "early_stopping": [True, 3, EarlyStopping()],
            "augment": [True],
            "shuffle": ["no"],
            "callbacks": [print, [None]],
            "progress": ["yes"],
        }.items()
        for bad in values
    ],
)
def test_bad_options_of_fit(option, bad):
    assert_refused(lambda net: net.fit(X, Y, **{"epochs": 1, option: bad}), option)


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (optim.SGD, {"lr": -1}),
        (optim.SGD, {"momentum": 1.5, "lr": 1}),
        (optim.SGD, {"nesterov": True, "lr": 1}),
        (optim.Adam, {"lr": np.nan}),
        (optim.Adam, {"betas": 0.9}),
        (optim.Adam, {"betas": (0.9, 1)}),
        (optim.Adam, {"eps": 0}),
        (optim.AdamW, {"weight_decay": -1}),
        (optim.Step, {"step_size": 0}),
        (optim.Plateau, {"factor": 1}),
        (EarlyStopping, {"patience": 0}),
        (EarlyStopping, {"monitor": "accuracy"}),
        (EarlyStopping, {"min_delta": -1}),
    ],
)
def test_bad_settings_of_optimizers_schedules_and_stopping(make, settings):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(settings))}"):
        make(**settings)
