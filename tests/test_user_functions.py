"""Users' own activations and costs. Their kernels are never cached, so these tests are slow."""

import copy
import math
import pickle
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import Network, onnx, optim
from fastnet.functions import Activation, Cost
from tests.support.child import run
from tests.support.functions import own_huber, own_silu, silu, silu_slope
from tests.support.inside.calls import planned_for
from tests.support.networks import finite_differences, flat_gradient, parameters, random_data

pytestmark = pytest.mark.slow

SIZES = [40, 67, 1, 5, 3]  # the second layer is narrow
X, Y = random_data(SIZES, 41)


def own_network(dtype=np.float64):
    return Network(SIZES, 0, activation=own_silu(), output="identity", cost=own_huber(), init="scaled", dtype=dtype)


def alone(function):
    """A network that only applies it."""
    net = Network([1, 1], output=function)
    net.weights, net.biases = [np.ones((1, 1))], [np.zeros(1)]
    return net


def train(net):
    return net.fit(X, 3 * Y, epochs=2, batch_size=9, dropout=0.2).loss


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_they_train_like_the_built_in_ones(dtype):
    own = own_network(dtype)
    built_in = Network(SIZES, 0, activation="silu", output="identity", cost="huber", init="scaled", dtype=dtype)
    tolerance = 100 * np.finfo(dtype).eps
    assert_allclose(train(own), train(built_in), rtol=tolerance)
    assert_allclose(parameters(own), parameters(built_in), rtol=0, atol=tolerance)
    assert_allclose(own.predict(X[0]), built_in.predict(X[0]), rtol=0, atol=tolerance)


def test_plans_for_more_threads_give_the_same_bits():
    def trained(threads):
        net = Network([300, 100, 3], 0, activation=own_silu(), output="identity", cost=own_huber())
        with planned_for(threads):
            net.fit(*random_data(net.sizes, 200), epochs=1)
        return parameters(net)

    assert_array_equal(trained(4), trained(1))


def test_as_the_output_and_in_jacobians_and_compiled_networks():
    net = Network([3, 5, 2], 0, activation=own_silu(), output=own_silu(), cost=own_huber())
    X, Y = random_data(net.sizes, 6)
    assert_allclose(flat_gradient(net, X, Y), finite_differences(net, lambda: 6 * net.loss(X, Y)), rtol=0, atol=1e-8)
    differences = [(net.predict(X + step) - net.predict(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(net.jacobian(X), np.stack(differences, axis=2), rtol=0, atol=1e-8)
    assert_allclose(net.compile()(X[0]), [silu(z) for z in net.logits(X[0])], rtol=1e-13)


def test_numpys_where_and_clip_work_on_numbers():
    hard_tanh = Activation("hard tanh", lambda z: np.clip(z, -1, 1), lambda z: np.where(abs(z) < 1, 1, 0))
    net, Z = Network([1, 1], output=hard_tanh), np.array([[-3.0], [0.5], [2.0]])
    net.weights, net.biases = [np.ones((1, 1))], [np.zeros(1)]
    assert net.predict(Z).ravel().tolist() == [-1, 0.5, 1]
    assert net.jacobian(Z).ravel().tolist() == [0, 1, 0]


def test_copies_share_the_compiled_functions():
    net = own_network()
    for other in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert (other.activation, other.cost) == (net.activation, net.cost)
    with pytest.raises(AttributeError, match="its value cannot change"):
        own_silu().value = abs


def predict_from_pickle(path):
    return pickle.loads(Path(path).read_bytes()).predict(X).tolist()


def test_a_pickle_opens_in_another_process(tmp_path):
    (tmp_path / "net").write_bytes(pickle.dumps(own_network()))
    assert_array_equal(run(predict_from_pickle, str(tmp_path / "net")), own_network().predict(X))


def test_a_saved_file_names_them_and_resumes_exactly(tmp_path):
    net, path = own_network(), tmp_path / "net.npz"
    train(net)
    net.save(path)
    with pytest.raises(ValueError, match=r"cannot load .* needs its own activation 'own silu'"):
        Network.load(path)
    with pytest.raises(ValueError, match="needs its own cost 'own huber'"):
        Network.load(path, [own_silu()])
    with pytest.raises(TypeError, match="functions must be a list"):
        Network.load(path, own_silu())
    assert train(Network.load(path, [own_huber(), own_silu()])) == train(net)


def test_two_of_one_name_are_not_saved(tmp_path):
    net = Network([2, 2, 2], activation=own_silu(), output=Activation("own silu", lambda z: z, lambda z: 1))
    with pytest.raises(ValueError, match="2 are named 'own silu'"):
        net.save(tmp_path / "net.npz")
    assert not list(tmp_path.iterdir())


def test_onnx_refuses_an_activation_and_needs_no_cost(tmp_path):
    pytest.importorskip("onnx")
    with pytest.raises(TypeError, match=r"Activation\('own silu'\) is Python code"):
        onnx.export(own_network(), tmp_path / "net.onnx")
    onnx.export(Network([2, 2], cost=own_huber()), tmp_path / "net.onnx")
    assert (tmp_path / "net.onnx").exists()


def test_the_error_for_an_override_points_to_them():
    class Mine(Network):
        sigmoid = staticmethod(np.tanh)

    with pytest.raises(TypeError, match=r"functions\.Activation\(name, value, slope\)"):
        Mine([2, 2]).predict([0, 1])


def elu(alpha):
    def below(z):
        return alpha * np.expm1(z)

    return (lambda z: z if z > 0 else below(z)), (lambda z: 1 if z > 0 else below(z) + alpha)


@pytest.mark.parametrize(
    ("value", "slope"),
    [
        pytest.param(*elu(0.5), id="closures"),
        pytest.param(np.tanh, lambda z, one=1.0: one - math.tanh(z) ** 2, id="a ufunc and a default"),
        pytest.param(numba.njit(lambda z: math.sin(30 * z)), lambda z: 30 * np.cos(30 * z), id="njit"),
        pytest.param(lambda z: np.maximum(z, 0) * math.log(2), lambda z: (z > 0) * np.log(2), id="integers"),
    ],
)
def test_ways_to_write_one(value, slope):
    z, net = np.linspace(-3, 3, 20), alone(Activation("mine", value, slope))
    assert_allclose(net.predict(z[:, None]).ravel(), [value(each) for each in z], rtol=1e-14)


def test_a_right_slope_is_taken_though_the_value_loses_digits():
    function = Activation("mine", lambda z: math.log(1 - math.tanh(z) ** 2), lambda z: -2 * math.tanh(z))
    assert function.name == "mine"


def test_the_swapped_functions_at_their_edges():
    """One cost stands for them all, chosen by y. The slope's check never uses these values of y."""

    def value(a, y):
        if y < 10:
            return a
        x = a * a * a if y % 1 else a  # reaches infinity
        if y < 13:
            return math.exp(x) if y < 11 else np.expm1(x) if y < 12 else math.tanh(x)
        return np.log(x) if y < 14 else math.log1p(x)

    net = Network([1, 1], output="identity", cost=Cost("edges", value, lambda a, y: 1))
    net.weights, net.biases = [np.ones((1, 1))], [np.zeros(1)]
    sizes = [0, 1e-300, 1e-17, 1e-8, 0.3, 1 - 1e-16, 1, 2, 40, 700, 708, 710, 1e4, 1e307]
    for y, function in enumerate([np.exp, np.expm1, np.tanh, np.log, np.log1p], 10):
        points = [*sizes, *np.negative(sizes)]
        results = [net.loss([x], [y]) for x in points] + [net.loss([x], [y + 0.5]) for x in (1e200, -1e200)]
        with np.errstate(all="ignore"):
            expected = function([*points, np.inf, -np.inf])
        assert_allclose(results, expected, rtol=1e-15, atol=np.finfo(float).tiny, err_msg=function.__name__)


def test_an_exception_ends_training_and_keeps_the_weights():
    def picky(z):
        if z > 50:
            raise ValueError("too large")
        return z

    net = alone(Activation("picky", picky, lambda z: 1))
    assert_array_equal(net.predict([[1.0], [60.0], [2.0]]).ravel(), [1, np.nan, 2])
    with pytest.raises(FloatingPointError):
        net.fit([[60.0]], [0.0], epochs=1, optimizer=optim.SGD(0.1))
    assert_array_equal(parameters(net), [0, 1])


def endless(z):
    return endless(z - 1)


@pytest.mark.parametrize(
    ("kind", "value", "slope", "error", "message"),
    [
        (Activation, silu, lambda z: 1.001 * silu_slope(z), ValueError, r"slope of Activation\('mine'\) is not the"),
        (Activation, lambda z: min(z, 6), lambda z: 1, ValueError, r"at z=7\.\d+ it is 1, but finite differences"),
        (Activation, lambda z: abs(z) ** 0.5, lambda z: 0.5 / z, ValueError, "must be finite at z=0"),
        (Activation, lambda z: Path(z), abs, TypeError, r"cannot compile the value of Activation\('mine'\)"),
        (Activation, abs, lambda z, a: a, TypeError, r"cannot compile the slope .* a function of \(z\)"),
        (Activation, lambda z: endless(z), abs, TypeError, "cannot compile the value"),
        (Activation, "tanh", abs, TypeError, "must be a function of .*, got 'tanh'"),
        (Cost, lambda a, y: (a - y) ** 2, lambda a, y: a - y, ValueError, r"slope of Cost\('mine'\) .* at a=.*, y="),
        (Cost, lambda a, y: math.nan, lambda a, y: 0, ValueError, "not finite anywhere"),
    ],
)
def test_faults_are_refused_by_name(kind, value, slope, error, message):
    with pytest.raises(error, match=message):
        kind("mine", value, slope)
