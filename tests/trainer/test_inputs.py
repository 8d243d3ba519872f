"""A trainer takes rows as users hold them, and refuses bad ones without changing anything."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from fastnet import optim
from tests.support.networks import flat_gradient, parameters, random_data
from tests.support.trainers import (
    LABELS,
    SIZES,
    Compiled,
    X,
    Y,
    assert_close,
    assert_same_bits,
    both_ways,
    fit_once,
    network,
    state,
)


def read_only(M):
    return np.broadcast_to(M, M.shape)


def misaligned(M):
    records = np.zeros(len(M), [("flag", "u1"), ("row", "f8", M.shape[1])])
    records["row"] = M
    return records["row"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda M: np.repeat(np.repeat(M, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda M: M[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "float32": lambda M: M.astype(np.float32),
    "int64": lambda M: M.astype(np.int64),
    "uint8": lambda M: M.astype(np.uint8),
}
CONTAINERS = {
    "list": np.ndarray.tolist,
    "big-endian": lambda M: M.astype(">f8"),
    "float16": lambda M: M.astype(np.float16),
    "objects": lambda M: M.astype(object),
    "misaligned": misaligned,
    "masked": np.ma.masked_array,
    "frame": lambda M: pytest.importorskip("pandas").DataFrame(M),
}
WHOLE_X, WHOLE_Y = np.round(abs(X) * 2), np.round(Y * 3)  # which every dtype holds exactly


def answers(trainer, inputs, targets):
    """What each call returns, on the way through two updates."""
    results = [trainer.predict(inputs), trainer.forward(inputs), trainer.input_gradient(targets)]
    trainer.backward(targets)
    trainer.update()
    return [*results, trainer.step(inputs, targets), trainer.predict(inputs)]


def assert_as_plain(trainer, held):
    expected = answers(network().trainer(), WHOLE_X, WHOLE_Y)
    np.testing.assert_equal(answers(trainer, held(WHOLE_X), held(WHOLE_Y)), expected)


@pytest.mark.parametrize("held", (LAYOUTS | CONTAINERS).values(), ids=LAYOUTS | CONTAINERS)
def test_any_layout_or_container_gives_the_same_bits(held):
    assert_as_plain(network().trainer(), held)


@pytest.mark.slow
@pytest.mark.parametrize("held", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_bits_in_compiled_code(held):
    assert_as_plain(Compiled(network().trainer()), held)


@pytest.mark.parametrize("held", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_rows_are_as_dense_ones(held):
    expected = answers(network().trainer(), WHOLE_X, Y)
    np.testing.assert_equal(answers(network().trainer(), held(WHOLE_X), Y), expected)


def test_named_columns_are_read_as_predict_reads_them():
    net, frame = network(), pytest.importorskip("pandas").DataFrame(X, columns=list("abcde"))
    trainer = net.trainer()
    fit_once(net, frame, Y)
    assert_close(trainer.forward(frame), net.predict(X))
    for predict in net.predict, trainer.predict, trainer.forward, lambda X: trainer.step(X, Y):
        with pytest.raises(ValueError, match="column"):
            predict(frame.rename(columns={"a": "z"}))


def test_step_remembers_the_names_of_columns():
    pandas = pytest.importorskip("pandas")
    inputs, targets = pandas.DataFrame(X, columns=list("abcde")), pandas.DataFrame(Y, columns=list("xyz"))
    net, plain = network(), network()
    trainer, other = net.trainer(), plain.trainer()
    for order in slice(None), slice(None, None, -1):
        assert trainer.step(inputs.iloc[:, order], targets.iloc[:, order]) == other.step(X, Y)
    assert_close(net.predict(inputs.iloc[:, ::-1]), plain.predict(X))


@both_ways
@pytest.mark.parametrize("sizes", [SIZES, [1, 4, 3], [5, 4, 1], [1, 1]], ids=str)
def test_a_lone_row_is_a_vector(trainer_of, sizes):
    inputs, targets = random_data(sizes, 1)
    as_matrices = answers(trainer_of(network(sizes)), inputs, targets)
    for vector, matrix in zip(answers(trainer_of(network(sizes)), inputs[0], targets[0]), as_matrices, strict=True):
        assert np.shape(vector) == np.shape(matrix)[1:]
        assert np.array_equal(np.ravel(vector), np.ravel(matrix))


@both_ways
def test_the_number_of_rows_may_change_in_each_call(trainer_of):
    net, (inputs, targets) = network(), random_data(SIZES, 30_000)
    trainer = trainer_of(net, optim.SGD(0.01))
    for rows in 1, 2, 33, 7, 30_000, 64, 1, 1025:
        some, wanted = inputs[-rows:], targets[-rows:]
        expected = parameters(net) - 0.01 * flat_gradient(net, some, wanted) / rows
        trainer.backward((trainer.forward(some) - wanted) / rows)
        trainer.update()
        assert_close(parameters(net), expected)
        expected, loss = expected - 0.01 * flat_gradient(net, some, wanted) / rows, net.loss(some, wanted)
        assert_close(trainer.step(some, wanted), loss)
        assert_close(parameters(net), expected)
        assert_close(trainer.predict(some), net.predict(some))


@both_ways
def test_labels_stand_for_one_hot_rows(trainer_of):
    net, other = network(output="softmax"), network(output="softmax")
    trainer, one_hot = trainer_of(net), other.trainer()
    for rows in slice(None), slice(3), slice(1), 5:
        assert trainer.step(X[rows], LABELS[rows]) == one_hot.step(X[rows], np.eye(3)[LABELS[rows]])
    assert_same_bits(net, other)


@pytest.mark.parametrize(
    "held", [list, np.int32, np.float64, lambda y: y[:, None]], ids=["list", "int32", "float", "column"]
)
def test_labels_may_be_held_in_any_way(held):
    net = network(output="softmax")
    expected = net.loss(X, LABELS)
    assert_close(net.trainer().step(X, held(LABELS)), expected)


def test_a_lone_row_of_lists_takes_its_targets_or_its_label():
    for y in [0, 0, 1], 2:
        net = network(output="softmax")
        expected = net.loss(X[:1], [2])
        assert_close(net.trainer().step(X[0].tolist(), y, 0.5), expected / 2)


def spoiled(array, value):
    array = array.astype(float)
    array.flat[-1] = value
    return array


def backward(trainer, slopes):
    trainer.forward(X)
    trainer.backward(slopes)


def overflow(trainer):
    backward(trainer, np.full_like(Y, 1e308))
    trainer.update()


def set_rate(trainer, rate):
    trainer.lr = rate


SLIPS = {
    "narrow X": (ValueError, "X", lambda t: t.forward(X[:, :4].copy())),
    "long row": (ValueError, "X", lambda t: t.predict(np.ones(10))),
    "nan in X": (ValueError, "X", lambda t: t.step(spoiled(X, np.nan), Y)),
    "infinite X": (ValueError, "X", lambda t: t.forward(spoiled(X, np.inf))),
    "step on no rows": (ValueError, "X", lambda t: t.step(X[:0], Y[:0])),
    "no forward": (ValueError, "forward", lambda t: t.backward(Y)),
    "no forward for inputs": (ValueError, "forward", lambda t: t.input_gradient(Y)),
    "only a predict": (ValueError, "forward", lambda t: t.backward(t.predict(X))),
    "few slopes": (ValueError, "slopes", lambda t: backward(t, Y[:39])),
    "transposed slopes": (ValueError, "slopes", lambda t: backward(t, Y.T.copy())),
    "one row of slopes": (ValueError, "slopes", lambda t: backward(t, Y[0])),
    "nan in slopes": (FloatingPointError, "slopes", lambda t: backward(t, spoiled(Y, np.nan))),
    "overflow": (FloatingPointError, "gradient", overflow),
    "few targets": (ValueError, "y", lambda t: t.step(X, Y[:39])),
    "narrow targets": (ValueError, "y", lambda t: t.step(X, Y[:, :2].copy())),
    "nan in y": (ValueError, "y", lambda t: t.step(X, spoiled(Y, np.nan))),
    "large label": (ValueError, "y", lambda t: t.step(X, spoiled(LABELS, 3))),
    "negative label": (ValueError, "y", lambda t: t.step(X, spoiled(LABELS, -1))),
    "half a label": (ValueError, "y", lambda t: t.step(X, spoiled(LABELS, 0.5))),
    "few weights": (ValueError, "sample_weight", lambda t: t.step(X, Y, np.ones(39))),
    "nan in weights": (ValueError, "sample_weight", lambda t: t.step(X, Y, spoiled(LABELS, np.nan))),
    "other sizes": (ValueError, "follow", lambda t: t.follow(network([5, 7, 9, 3]).trainer())),
    "nan as tau": (ValueError, "tau", lambda t: t.follow(network().trainer(), np.nan)),
    "negative rate": (ValueError, "lr", lambda t: set_rate(t, -1.0)),
    "nan as rate": (ValueError, "lr", lambda t: set_rate(t, np.nan)),
}


@both_ways
@pytest.mark.parametrize(("error", "cause", "slip"), SLIPS.values(), ids=SLIPS)
def test_a_slip_names_its_cause_and_changes_nothing(trainer_of, error, cause, slip):
    net, spared = network(), network()
    trainer, other = trainer_of(net), spared.trainer()
    for _ in range(2):
        with pytest.raises(error, match=rf"\b{cause}\b"):
            slip(trainer)
        assert trainer.step(X, Y) == other.step(X, Y)
    assert_same_bits(net, spared)


@both_ways
def test_a_bad_row_at_the_end_of_a_long_step_changes_nothing(trainer_of):
    net, spared, (inputs, targets) = network(), network(), random_data(SIZES, 100_000)
    trainer, other = trainer_of(net), spared.trainer()
    with pytest.raises(ValueError, match="finite"):
        trainer.step(inputs, spoiled(targets, np.nan))
    assert trainer.step(X, Y) == other.step(X, Y)
    assert_same_bits(net, spared)


@both_ways
def test_an_update_ends_the_forward_pass(trainer_of):
    net = network()
    trainer = trainer_of(net)
    for update in trainer.update, lambda: trainer.step(X, Y):
        trainer.forward(X)
        update()
        with pytest.raises(ValueError, match="forward"):
            trainer.backward(Y)


@both_ways
def test_a_run_that_diverges_raises_and_keeps_finite_weights(trainer_of):
    net = network(activation="relu")
    trainer = trainer_of(net, optim.SGD(1e3))
    with pytest.raises(FloatingPointError):
        [trainer.step(X, Y) for _ in range(100)]
    assert np.isfinite(state(net)).all()


@both_ways
def test_weights_of_the_wrong_shape_are_refused_until_they_are_mended(trainer_of):
    net = network()
    trainer, good = trainer_of(net), net.weights[0]
    net.weights[0] = good[:, :4]
    with pytest.raises(ValueError, match="weights"):
        trainer.step(X, Y)
    net.weights[0] = good
    assert_close(trainer.predict(X), network().predict(X))


@pytest.mark.parametrize(
    "bad", [X[None], X + 1j, X.astype(str), None, np.array(1.0)], ids=["3d", "complex", "text", "none", "0d"]
)
def test_what_is_no_matrix_of_numbers_is_refused(bad):
    with pytest.raises((TypeError, ValueError), match="X"):
        network().trainer().forward(bad)


@pytest.mark.parametrize(
    "options", [{"optimizer": optim.LBFGS()}, {"optimizer": "adam"}, {"clip_norm": -1}, {"frozen": [3]}], ids=str
)
def test_bad_options_are_refused(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        network().trainer(**options)


def test_a_trainer_is_not_pickled():
    with pytest.raises(TypeError, match="Save its network"):
        pickle.dumps(network().trainer())
