"""Layer norms, skips, clipping and frozen layers, against a twin in NumPy."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from fastnet import EarlyStopping, Ensemble, Network, optim
from tests.support.inside.calls import planned_for
from tests.support.networks import OPTIMIZERS, random_data

# Each also works on complex numbers, for `slopes`.
FUNCTIONS = {
    "tanh": np.tanh,
    "relu": lambda z: z * (z.real > 0),
    "silu": lambda z: z / (1 + np.exp(-z)),
    "identity": lambda z: z,
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True),
}
DESIGNS = {
    "norms": {"sizes": [3, 9, 5, 2], "activation": "relu", "output": "tanh", "layer_norm": True},
    "skips": {"sizes": [4, 4, 3, 4, 4], "activation": "silu", "skips": [(0, 0), (0, 3), (1, 2), (3, 3)]},
    "both": {"sizes": [2, 5, 3, 5, 5, 4], "layer_norm": [0, 2], "skips": [(1, 2), (3, 3)]},
    "last norm": {"sizes": [5, 4, 3], "layer_norm": [1]},
    "softmax": {"sizes": [3, 4, 4, 3], "output": "softmax", "cost": "quadratic", "layer_norm": [2], "skips": [(1, 1)]},
}
WIDE_INPUT = {"sizes": [70, 3, 70, 2], "layer_norm": [0], "skips": [(0, 1)]}
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}

each_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
each_dtype = pytest.mark.parametrize("dtype", TOLERANCES)


def network(design, seed=0, **changes):
    """Its biases and gains are random too, so that none can go missing unnoticed."""
    net = Network(**{"seed": seed, "activation": "tanh", "output": "identity"} | design | changes)
    for layer in layers(net):
        for vector in layer[1:]:
            vector += net.rng.uniform(-0.3, 0.3, vector.shape)
    return net


def layers(net):
    lists = zip(net.weights, net.biases, net.norm_gains, net.norm_biases, strict=True)
    return [[array for array in layer if array is not None] for layer in lists]


def flat(net):
    return np.concatenate([array.ravel() for layer in layers(net) for array in layer])


def slopes(function, point):
    """The slopes in each item of a vector, along the last axis. A complex step has no cancellation."""
    return np.stack([function(point + 1e-30j * unit).imag * 1e30 for unit in np.eye(len(point))], axis=-1)


class Twin:
    """A network's formulas in float64, on one vector of parameters, with PyTorch's optimizers."""

    def __init__(self, net):
        self.skips, self.functions = net.skips, [FUNCTIONS[name] for name in (*net.activation, net.output)]
        self.shapes = [[array.shape for array in layer] for layer in layers(net)]
        self.parameters = flat(net).astype(np.float64)
        items = [(i, a.ndim == 2) for i, layer in enumerate(layers(net)) for a in layer for _ in range(a.size)]
        self.layer, self.is_weight = np.transpose(items)
        self.mean, self.square, self.steps = np.zeros((3, len(items)))

    def feedforward(self, X, parameters=None):
        """Each layer's outputs, and the last one's z."""
        rest, outputs = self.parameters if parameters is None else parameters, [X]
        for number, shapes in enumerate(self.shapes):
            *pieces, rest = np.split(rest, np.cumsum([np.prod(shape) for shape in shapes]))
            W, b, *norm = map(np.reshape, pieces, shapes)
            z = outputs[-1] @ W + b
            if norm:
                z = z - z.mean(axis=1, keepdims=True)
                z = norm[0] * z / np.sqrt((z * z).mean(axis=1, keepdims=True) + 1e-5) + norm[1]
            skipped = sum(outputs[first] for first, last in self.skips if last == number)
            outputs.append(self.functions[number](z) + skipped)
        return outputs, z

    def predict(self, X, parameters=None):
        return self.feedforward(X, parameters)[0][-1]

    def loss(self, X, Y, parameters=None):
        return ((self.predict(X, parameters) - Y) ** 2).sum() / (2 * len(X))

    def gradient(self, X, Y):
        return slopes(lambda parameters: self.loss(X, Y, parameters), self.parameters)

    def step(self, X, Y, optimizer, clip_norm=None, frozen=()):
        moves = ~np.isin(self.layer, frozen)
        g = self.gradient(X, Y) * moves
        if clip_norm:
            g *= min(1, clip_norm / (np.linalg.norm(g) + 1e-6))
        self.steps += moves
        is_lazy = (self.layer == 0) & (self.is_weight == 1) & getattr(optimizer, "lazy", False)
        if is_lazy.any():
            moves[is_lazy] &= X.any(axis=0).repeat(self.shapes[0][0][1])
        decay = optimizer.weight_decay * self.is_weight * self.parameters
        g, decay = (g, decay) if isinstance(optimizer, optim.AdamW) else (g + decay, 0)
        if isinstance(optimizer, optim.Adam):
            (one, two), steps = optimizer.betas, np.maximum(self.steps, 1)
            mean, square = one * self.mean + (1 - one) * g, two * self.square + (1 - two) * g * g
            eps = optimizer.eps / np.where(is_lazy, np.sqrt(1 - two**steps), 1)  # as in PyTorch's SparseAdam
            change = decay + mean / (1 - one**steps) / (np.sqrt(square / (1 - two**steps)) + eps)
        else:
            mean, square = optimizer.momentum * self.mean + g, self.square
            change = g + optimizer.momentum * mean if optimizer.nesterov else mean
        self.mean, self.square = np.where(moves, (mean, square), (self.mean, self.square))
        self.parameters -= optimizer.lr * change * moves


def assert_trains_alike(net, *calls, rows=11, batch_size=6, density=1.0, form=np.asarray, atol=1e-9):
    """Each call is the options of one epoch, on rows in their order."""
    (X, Y), twin = random_data(net.sizes, rows, density), Twin(net)
    if net.output == "softmax":
        Y /= Y.sum(axis=1, keepdims=True)
    for options in calls:
        net.fit(form(X), Y, epochs=1, batch_size=batch_size, shuffle=False, scale=False, **options)
        for start in range(0, rows, batch_size):
            twin.step(X[start : start + batch_size], Y[start : start + batch_size], **options)
    assert_allclose(flat(net), twin.parameters, rtol=0, atol=atol)


@each_dtype
@each_design
def test_answers(design, dtype):
    net = network(design, dtype=dtype)
    (X, Y), twin, close = random_data(net.sizes, 70), Twin(net), {"rtol": 0, "atol": TOLERANCES[dtype]}
    outputs, z = twin.feedforward(X)
    for ours, expected in zip(net.feedforward(X), outputs, strict=True):
        assert_allclose(ours, expected, **close)
    for rows in 0, slice(3), slice(None):
        assert_allclose(net.predict(X[rows]), outputs[-1][rows], **close)
    assert_allclose(net.logits(X), z, **close)
    assert_allclose(net.loss(X, Y), twin.loss(X, Y), **close)
    assert_array_equal(net.classify(X), outputs[-1].argmax(axis=1))


@each_design
def test_slopes_and_compiled_answers(design):
    net = network(design)
    (X, _), twin = random_data(net.sizes, 40), Twin(net)
    expected = [slopes(lambda x: twin.predict(x[None])[0], x) for x in X]
    assert_allclose(net.jacobian(X), expected, atol=1e-10)
    assert_allclose(net.jacobian(X[0]), expected[0], atol=1e-10)
    outputs, matrix = net.compile(jacobian=True)(X[0])
    assert_allclose(matrix, expected[0], atol=1e-10)
    assert_allclose([outputs, net.compile()(X[0])], twin.predict(X[[0, 0]]), atol=1e-10)


@pytest.mark.parametrize("name", ["both", "skips", "last norm"])
def test_answers_in_the_datas_own_units(name):
    net = network(DESIGNS[name])
    fresh, (X, Y) = Network(**{"seed": 0, "output": "identity"} | DESIGNS[name]), random_data(net.sizes, 40)
    X, Y = 1e4 + 300 * X, 5e3 + 800 * Y
    fresh.fit(X, Y, epochs=1)
    net.scaling, twin = fresh.scaling, Twin(net)
    x_shift, x_factor, y_shift, y_factor = net.scaling.vectors

    def predict(X):
        return twin.predict((X - x_shift) * x_factor) / y_factor + y_shift

    assert_allclose(net.predict(X), predict(X))
    assert_allclose(net.loss(X, Y), ((predict(X) - Y) ** 2).sum() / (2 * len(X)))
    outputs, matrix = net.compile(jacobian=True)(X[0])
    assert_allclose(outputs, predict(X)[0])
    for ours in matrix, net.jacobian(X)[0]:
        assert_allclose(ours, slopes(lambda x: predict(x[None])[0], X[0]), atol=1e-10)


@each_dtype
@each_design
@pytest.mark.parametrize("rows", [11, 700])
def test_training(design, dtype, rows):
    options = {"optimizer": optim.SGD(0.05)}
    assert_trains_alike(network(design, dtype=dtype), options, rows=rows, batch_size=rows - 5, atol=TOLERANCES[dtype])


def test_the_textbooks_methods():
    net = network(DESIGNS["both"])
    (X, Y), twin = random_data(net.sizes, 6), Twin(net)
    nabla_w = np.concatenate([array.ravel() for array in net.backprop(X, Y)[1]])
    assert_allclose(nabla_w, 6 * twin.gradient(X, Y)[twin.is_weight == 1], atol=1e-10)
    for _ in range(2):
        net.update_mini_batch(X, Y, 6, 0.1)
    net.SGD((X, Y), 1, 6, 0.1)
    for _ in range(3):
        twin.step(X, Y, optim.SGD(0.1))
    assert_allclose(flat(net), twin.parameters, atol=1e-10)


@pytest.mark.parametrize(
    "options", [{}, {"clip_norm": 0.1}, {"frozen": [0, 3]}, {"clip_norm": 0.1, "frozen": [2]}], ids=str
)
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
def test_every_stepwise_optimizer(optimizer, options):
    assert_trains_alike(network(DESIGNS["both"]), options | {"optimizer": optimizer}, atol=1e-6)


@pytest.mark.parametrize("clip_norm", [0.1, 1e3])
@pytest.mark.parametrize("rows", [11, 700])
@each_dtype
def test_a_plain_network_is_clipped_and_frozen_too(dtype, rows, clip_norm):
    options = {"optimizer": optim.SGD(0.1), "clip_norm": clip_norm, "frozen": [1]}
    net = network({"sizes": [3, 5, 4, 2]}, dtype=dtype)
    assert_trains_alike(net, options, rows=rows, batch_size=rows - 5, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": optim.SGD(0.05)},
        {"optimizer": optim.SGD(0.05), "clip_norm": 0.1},
        {"optimizer": optim.AdamW(0.01, eps=1e-3, lazy=True)},
        {"optimizer": optim.AdamW(0.01, eps=1e-3, lazy=True), "clip_norm": 0.1},
        {"optimizer": optim.AdamW(0.01, eps=1e-3, lazy=True), "frozen": [0]},
    ],
    ids=["sgd", "clipped", "lazy", "lazy and clipped", "lazy and frozen"],
)
def test_mostly_zero_inputs_with_a_skip_from_them(form, options):
    net = network(WIDE_INPUT)
    assert_trains_alike(net, options, density=0.05, form=form, atol=1e-6)
    X, _ = random_data(net.sizes, 50, 0.05)
    for rows in 1, 50:
        assert_allclose(net.predict(form(X[:rows])), Twin(net).predict(X[:rows]), atol=1e-10)


@pytest.mark.parametrize("optimizer", [optim.AdamW(0.01, weight_decay=0.5), optim.SGD(0.02, 0.9)], ids=repr)
def test_a_thawed_layer_counts_only_its_own_steps(optimizer):
    calls = [{"optimizer": optimizer, "frozen": frozen} for frozen in ([0, 1], [1, 4], [])]
    assert_trains_alike(network(DESIGNS["both"]), *calls)


def test_dropout_spares_the_skip_and_masks_the_slopes():
    """A step on one row shows its mask: a dropped unit's weights do not move."""
    net = network({"sizes": [12, 12, 2], "layer_norm": [0], "skips": [(0, 0)]})
    (X, Y), twin, before = random_data(net.sizes, 1), Twin(net), net.norm_biases[0].copy()
    net.fit(X, Y, epochs=1, optimizer=optim.SGD(0.1), dropout=0.5, scale=False)
    is_kept = net.norm_biases[0] != before
    assert 0 < is_kept.sum() < 12
    twin.functions[0] = lambda z: 2 * is_kept * np.tanh(z)
    twin.step(X, Y, optim.SGD(0.1))
    assert_allclose(flat(net), twin.parameters, atol=1e-10)


FULL_BATCH = [optim.LBFGS(weight_decay=0.05), optim.LevenbergMarquardt(weight_decay=0.05)]


@pytest.mark.parametrize("frozen", [[], [0, 2]], ids=str)
@pytest.mark.parametrize("rows", [8, 60], ids=["few residuals", "many residuals"])
@pytest.mark.parametrize(("optimizer", "share"), [(optim.LBFGS(), 1e-3), (optim.LevenbergMarquardt(), 1e-6)], ids=repr)
def test_full_batch_optimizers_find_a_nearby_network(optimizer, share, rows, frozen):
    net = network({"sizes": [2, 4, 4, 4, 2], "layer_norm": [1], "skips": [(1, 2)]})
    (X, _), twin = random_data(net.sizes, rows), Twin(net)
    change = np.random.default_rng(3).normal(0, 0.05, len(twin.layer)) * ~np.isin(twin.layer, frozen)
    Y = twin.predict(X, twin.parameters + change)
    net.fit(X, Y, epochs=200, optimizer=optimizer, frozen=frozen)
    assert Twin(net).loss(X, Y) < share * twin.loss(X, Y)


@pytest.mark.parametrize("optimizer", FULL_BATCH, ids=repr)
def test_full_batch_optimizers_refuse_clipping(optimizer):
    net = network(DESIGNS["both"])
    with pytest.raises(ValueError, match="clip_norm"):
        net.fit(*random_data(net.sizes, 9), epochs=1, optimizer=optimizer, clip_norm=1.0)


@pytest.mark.parametrize("optimizer", [optim.SGD(0.02, weight_decay=0.5), optim.AdamW(), *FULL_BATCH], ids=repr)
@pytest.mark.parametrize("frozen", [[0, 1], [2], [-1]], ids=str)
def test_frozen_layers_keep_their_bits_under_weight_decay(frozen, optimizer):
    net = network(DESIGNS["both"])
    before = Twin(net)
    net.fit(*random_data(net.sizes, 30), epochs=3, optimizer=optimizer, frozen=frozen)
    assert set(before.layer[flat(net) != before.parameters]) == set(range(5)) - {layer % 5 for layer in frozen}


def test_a_frozen_layer_of_a_fresh_sigmoid_network_keeps_its_weights():
    net = Network([3, 4, 2], 0)
    before = net.weights[0].copy()
    net.fit(*random_data(net.sizes, 30), epochs=1, frozen=[0])
    assert_array_equal(net.weights[0], before)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("clip_norm", value) for value in (0, -1.0, np.nan, "1")),
        *(("frozen", value) for value in ([5], [0.5], "0", range(5))),
    ],
)
def test_bad_options(name, value):
    net = network(DESIGNS["both"])
    with pytest.raises((TypeError, ValueError), match=name):
        net.fit(*random_data(net.sizes, 9), epochs=1, **{name: value})
    assert not net.history


RECIPE = {"epochs": 2, "batch_size": 16, "dropout": 0.1, "clip_norm": 0.2}


def test_an_ensemble_trains_and_answers_as_its_members_do():
    alone = [network(DESIGNS["both"], seed) for seed in range(2)] + [network({"sizes": [2, 3, 3, 4]})]
    ensemble, (X, Y) = Ensemble(copy.deepcopy(alone)), random_data(alone[0].sizes, 40)
    ensemble.fit(X, Y, frozen=[1], **RECIPE)
    for net, member in zip(alone, ensemble.networks, strict=True):
        net.fit(X, Y, frozen=[1], **RECIPE)
        assert_array_equal(flat(member), flat(net))
    for rows in X[:1], X:
        assert_allclose(ensemble.predict_each(rows), [Twin(net).predict(rows) for net in alone], atol=1e-10)


@each_dtype
def test_a_saved_run_resumes_exactly_with_a_layer_thawed(dtype, tmp_path):
    net = network(DESIGNS["both"], dtype=dtype)
    X, Y = random_data(net.sizes, 40)
    net.fit(X, Y, frozen=[2], **RECIPE)
    net.save(tmp_path / "net.npz")
    copies = Network.load(tmp_path / "net.npz"), pickle.loads(pickle.dumps(net))
    for each in net, *copies:
        each.fit(X, Y, **RECIPE)
    assert_array_equal([flat(each) for each in copies], [flat(net)] * 2)


def test_early_stopping_restores_the_norms_too():
    net, seen = network(DESIGNS["both"]), []
    X, Y = random_data(net.sizes, 40)
    options = {"early_stopping": EarlyStopping(2), "callbacks": [lambda net, _: seen.append(flat(net))]}
    history = net.fit(X, Y, epochs=50, optimizer=optim.Adam(0.02), validation=(X, -Y), **options)
    assert np.argmin(history.val_loss) < len(history) - 1
    assert_array_equal(flat(net), seen[np.argmin(history.val_loss)])


@pytest.mark.parametrize("options", [{}, {"clip_norm": 0.1, "dropout": 0.1, "frozen": [2]}], ids=["alone", "with all"])
@pytest.mark.parametrize(("batch_size", "density"), [(8, 1.0), (300, 1.0), (64, 0.05)])
@pytest.mark.parametrize("optimizer", [optim.SGD(0.01), optim.Adam()], ids=["sgd", "adam"])
def test_every_thread_plan_gives_the_same_bits(optimizer, batch_size, density, options):
    design = {"sizes": [200, 200, 150, 200, 9], "layer_norm": [0, 1, 3], "skips": [(0, 0), (1, 2)]}
    (X, Y), results = random_data(design["sizes"], 2 * batch_size + 3, density), []
    for threads in 1, 2, 3, 8:
        net = network(design)
        with planned_for(threads):
            net.fit(X, Y, epochs=1, batch_size=batch_size, optimizer=optimizer, **options)
        results.append(flat(net))
    assert (results[0] != flat(network(design))).mean() > 0.3
    assert_array_equal(results[1:], results[:-1])


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize(("name", "layer", "value"), [("norm_gains", 0, np.inf), ("norm_biases", 1, np.nan)])
def test_predict_names_a_norms_parameter_that_is_not_finite(name, layer, value, rows):
    net = network({"sizes": [5, 4, 3], "layer_norm": [0, 1]})
    getattr(net, name)[layer][2] = value
    with pytest.raises(ValueError, match=rf"{name}\[{layer}\] must hold finite numbers"):
        net.predict(np.ones((rows, 5)))
