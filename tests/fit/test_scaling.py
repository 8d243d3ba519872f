"""Data in its own units."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse

from fastnet import Ensemble, Network, functions, onnx, optim

pytestmark = pytest.mark.filterwarnings("error")

UNIT = np.random.default_rng(0).normal(size=(400, 3))
X = UNIT * [10, 1e5, 1e-4] + [300, 3e5, 5e-4]
Y = np.column_stack([5e4 * UNIT[:, 1] + 2e5, 1e-3 * (UNIT[:, 0] + UNIT[:, 2])])
COUNTS = np.rint(5000 * np.exp(UNIT[:, :2] / 2))


def network(outputs=2, seed=0, **settings):
    return Network([3, 8, outputs], seed, **{"activation": "tanh", "output": "identity"} | settings)


def trained(X=X, y=Y, options=None, **settings):
    net = network(**{"outputs": y.shape[1]} | settings)
    net.fit(X, y, **{"epochs": 40, "batch_size": 32, "optimizer": optim.Adam(0.01)} | (options or {}))
    return net


def unexplained(net, X, y):
    return (((net.predict(X) - y) ** 2).mean(axis=0) / y.var(axis=0)).max()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "options", [None, {"optimizer": optim.LBFGS(), "batch_size": 128}, {"augment": lambda X, rng: X}]
)
def test_pascals_metres_and_unix_times(dtype, options):
    times, targets = X + np.array([1.7e9, 0, 0]), np.column_stack([Y, 1.7e9 + 10 * UNIT[:, 0]])
    net = trained(times, targets, options, dtype=dtype)
    assert unexplained(net, times, targets) < 0.02
    assert_allclose(net.predict(times[0]) - targets[0], net.predict(times)[0] - targets[0], rtol=0.01)


@pytest.mark.parametrize(("shift", "factor"), [(0, 1e3), (0, 1e-3), (12, 0.01), (0, 1e200)])
def test_one_odd_column_is_enough(shift, factor):
    odd = UNIT * [1, 1, factor] + [0, 0, shift]
    assert unexplained(trained(odd, UNIT[:, 2:]), odd, UNIT[:, 2:]) < 0.02


def test_data_near_unit_size_trains_as_it_is():
    auto, plain = trained(UNIT, UNIT**2), trained(UNIT, UNIT**2, {"scale": False})
    assert auto.scaling is None
    assert_equal(auto.weights, plain.weights)
    assert_allclose(trained(UNIT, UNIT**2, {"scale": True}).scaling.input_factor, 1 / UNIT.std(axis=0))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("y", "settings", "cost"),
    [
        (Y, {}, lambda a, y: (a - y) ** 2 / 2),
        (Y, {"cost": "absolute"}, lambda a, y: abs(a - y)),
        (
            Y,
            {"cost": functions.Huber(50)},
            lambda a, y: np.where(abs(a - y) < 50, (a - y) ** 2 / 2, 50 * (abs(a - y) - 25)),
        ),
        (
            Y[:, :1],
            {"cost": functions.Quantile([0.1, 0.9]), "outputs": 2},
            lambda a, y: (y - a) * ([0.1, 0.9] - 1.0 * (y < a)),
        ),
        (COUNTS, {"output": "exp", "cost": "poisson"}, lambda a, y: a - y * np.log(a)),
    ],
    ids=["quadratic", "absolute", "huber", "quantile", "poisson"],
)
def test_every_answer_is_in_the_datas_units(y, settings, cost):
    net = trained(X, y, **settings)
    outputs = net.predict(X)
    assert np.corrcoef(outputs[:, 0], y[:, 0])[0, 1] > 0.95
    assert net.loss(X, y) == pytest.approx(cost(outputs, y).sum(axis=1).mean())
    assert_allclose(net.logits(X), np.log(outputs) if net.output == "exp" else outputs)
    assert_equal(net.feedforward(X)[::2], [X, outputs])
    assert_allclose(net.compile()(X[0]), outputs[0])
    step = 1e-5 * X.std(axis=0)
    slopes = (net.predict(X[0] + np.diag(step)) - net.predict(X[0] - np.diag(step))).T / (2 * step)
    assert_allclose(net.jacobian(X[0]), slopes, rtol=1e-4)


def test_hubers_delta_is_in_the_targets_units():
    y = np.where(np.arange(400) % 5, 1000.0, 2000.0)[:, None]
    net = trained(np.zeros((400, 3)), y, {"optimizer": optim.LBFGS(), "batch_size": 128}, cost=functions.Huber(40))
    assert net.predict(np.zeros(3)) == pytest.approx(1010, abs=0.1)  # where 4 errors of 10 balance one clipped at 40


def test_the_history_is_in_scaled_units():
    net = trained(y=Y[:, :1], options={"validation": (X, Y[:, :1])})
    assert net.history.val_loss[-1] == pytest.approx(net.loss(X, Y[:, 0]) / Y[:, 0].var())


def test_a_users_cost_gets_the_targets_as_they_are():
    cost = functions.Cost("square", lambda a, y: (a - y) ** 2, lambda a, y: 2 * (a - y))
    assert not trained(y=50 * UNIT[:, :2], cost=cost, options={"epochs": 0}).scaling.changes_outputs


def test_only_rows_that_are_trained_on_count():
    spoiled = np.vstack([X, np.full(3, -9e9)]), np.vstack([Y, np.full(2, -9e9)])
    net = trained(*spoiled, {"sample_weight": np.arange(401) < 400, "epochs": 0})
    assert_allclose(net.scaling.input_shift, X.mean(axis=0))
    assert_allclose(net.scaling.output_factor, 1 / Y.std(axis=0))
    shift = trained(X[:3], Y[:3], {"validation": 0.3, "epochs": 0}).scaling.input_shift[1]
    assert np.isclose(X[:3, 1].sum() - 2 * shift, X[:3, 1]).sum() == 1


def test_constant_columns():
    flat, y = X * [1, 0, 1] + [0, 101325, 0], Y * [0, 1] + [7e5, 0]
    net = trained(flat, y)
    assert_allclose(net.predict(flat + np.array([0, 25, 0])), net.predict(flat), rtol=1e-6, atol=1e-5)
    assert_allclose(net.predict(flat)[:, 0], 7e5, atol=1)


def test_sparse_rows_are_not_shifted():
    dense = np.where(np.random.default_rng(1).random(X.shape) < 0.2, UNIT * [1e3, 1, 1e-3], 0)
    y = dense @ [[1e-3], [1], [1e3]]
    net = trained(sparse.csr_matrix(dense), y)
    assert not net.scaling.input_shift.any()
    assert net.scaling.equals(trained(dense, y).scaling)
    assert unexplained(net, dense, y) < 0.02


def test_a_refused_fit_learns_nothing():
    net = network()
    with pytest.raises(ValueError, match="NaN in row 400"):
        net.fit(np.vstack([X, [1, np.nan, 1]]), np.vstack([Y, Y[:1]]), epochs=1)
    with pytest.raises(ValueError, match="validation's X must hold finite"):
        net.fit(X, Y, epochs=1, validation=(X * np.inf, Y))
    with pytest.raises(ValueError, match="scale must be 'auto', True or False"):
        net.fit(X, Y, epochs=1, scale="yes")
    assert net.scaling is None


@pytest.mark.parametrize(
    "use",
    [
        lambda net: net.fit(UNIT, UNIT[:, :2], epochs=1, scale=False),
        lambda net: net.SGD((UNIT, UNIT[:, :2]), 1, 10, 0.01),
        lambda net: net.update_mini_batch(UNIT, UNIT[:, :2], 400, 0.01),
        lambda net: net.biases[-1].fill(3),
    ],
)
def test_only_a_fresh_network_learns_one(use):
    net = network()
    use(net)
    with pytest.raises(ValueError, match="needs a fresh network"):
        net.fit(X, Y, epochs=1, scale=True)
    net.fit(X, Y, epochs=1)
    assert net.scaling is None


def test_it_survives_saving_and_more_training(tmp_path):
    network().save(tmp_path / "fresh.npz")
    net = Network.load(tmp_path / "fresh.npz")
    net.fit(X, Y, epochs=1)
    net.save(tmp_path / "net.npz")
    for other in Network.load(tmp_path / "net.npz"), copy.deepcopy(net):
        assert_array_equal(other.predict(X), net.predict(X))
        other.fit(2 * X, Y, epochs=1, scale=True)
        assert other.scaling.equals(net.scaling)


def test_the_textbooks_methods_honour_it():
    net, plain = trained(options={"epochs": 0}), network()
    shift, factor, output_shift, output_factor = net.scaling.vectors
    for each, data in (net, (X, Y)), (plain, ((X - shift) * factor, (Y - output_shift) * output_factor)):
        each.SGD(data, 1, 10, 0.01)
        each.update_mini_batch(*data, 400, 0.01)
    assert_allclose(net.weights[0], plain.weights[0])


def test_it_moves_with_the_weights():
    net, other = trained(), network(seed=1)
    other.weights, other.biases, other.scaling = net.weights, net.biases, net.scaling
    assert_array_equal(other.predict(X), net.predict(X))
    with pytest.raises(ValueError, match="output_shift must be 1 finite"):
        network(1).scaling = net.scaling
    with pytest.raises(ValueError, match="output='identity'"):
        network(output="sigmoid").scaling = net.scaling


@pytest.mark.parametrize("options", [{}, {"validation": 0.2}])
def test_an_ensembles_networks_learn_what_they_would_alone(options):
    ensemble, alone = Ensemble(network(seed=seed) for seed in range(2)), [network(seed=seed) for seed in range(2)]
    ensemble.fit(X, Y, epochs=2, **options)
    for net in alone:
        net.fit(X, Y, epochs=2, **options)
    for rows in X, X[:2], X[0]:
        assert_allclose(ensemble.predict_each(rows), [net.predict(rows) for net in alone])
        assert_allclose(ensemble.predict(rows), np.mean([net.predict(rows) for net in alone], axis=0))
    assert_allclose(ensemble.jacobian(X), np.mean([net.jacobian(X) for net in alone], axis=0))


def test_folds_share_one_scaling():
    ensemble = Ensemble(network(seed=seed) for seed in range(3))
    ensemble.fit(X, Y, folds=True, epochs=1)
    [scaling] = {net.scaling for net in ensemble.networks}
    assert_allclose(scaling.input_shift, X.mean(axis=0))


@pytest.mark.parametrize(("offset", "dtype"), [(0, np.float32), (1.7e9, np.float64)])
def test_onnx_and_compile_centre_before_they_round(offset, dtype, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    inputs, y = (X + np.array([offset, 0, 0])).astype(dtype), offset + 100 * UNIT[:, :1]
    net = trained(inputs, y, dtype=np.float32)
    assert_allclose(net.compile()(inputs[0]), net.predict(inputs[0]), rtol=0, atol=0.01)
    for model in net, Ensemble([net, trained(inputs, y, dtype=np.float32, seed=1)]):
        onnx.export(model, tmp_path / "net.onnx")
        [outputs] = runtime.InferenceSession(tmp_path / "net.onnx").run(None, {"input": inputs})
        assert outputs.dtype == model.predict(inputs).dtype == dtype
        assert_allclose(outputs, model.predict(inputs), rtol=0, atol=0.01)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_years_among_sparse_flags_are_centred_alone(form):
    rng = np.random.default_rng(0)
    years = rng.uniform(1990, 2010, (1000, 1))
    X, y = form(np.c_[years, np.eye(40)[rng.integers(40, size=1000)]]), np.sin((years - 2000) / 5)
    net = Network([41, 16, 1], 0, activation="tanh", output="identity")
    net.fit(X, y, epochs=30, batch_size=16)
    assert np.flatnonzero(net.scaling.input_shift).tolist() == [0]
    assert np.mean((net.predict(X) - y) ** 2) < 0.05 * y.var()


def test_large_targets_for_a_users_cost_are_refused():
    net = Network(
        [1, 1], 0, output="identity", cost=functions.Cost("own", lambda a, y: (a - y) ** 2, lambda a, y: 2 * (a - y))
    )
    with pytest.raises(ValueError, match="scale=False"):
        net.fit([[0.0], [1.0]], [0.0, 1e4], epochs=1)
