"""Each member gets what it would get alone, and the ensemble answers with their mean."""

import copy
import pickle
import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix

from fastnet import EarlyStopping, Ensemble, Network, onnx, optim
from tests.support.child import run
from tests.support.inside.calls import around_calls
from tests.support.networks import blobs, parameters, random_data

X, LABELS = blobs()


def members(inputs=5):
    return [
        Network([inputs, *hidden, 3], seed, activation="tanh", output="softmax")
        for seed, hidden in enumerate([(8,), (40, 6), (), (8,)])
    ]


def assert_same(networks, others):
    for net, other in zip(networks, others, strict=True):
        assert_array_equal(parameters(net), parameters(other))
        assert_array_equal(net.history.loss, other.history.loss)


@pytest.mark.parametrize("threads", [1, None])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dropout": 0.2, "schedule": optim.Cosine(), "validation": 0.25, "early_stopping": EarlyStopping(1)},
        {"optimizer": optim.LBFGS(), "sample_weight": np.arange(60)},
    ],
)
def test_members_get_the_bits_that_they_would_alone(options, threads):
    ensemble, alone = Ensemble(members(), threads=threads), members()
    histories = ensemble.fit(X, LABELS, epochs=4, **options)
    assert [history.loss for history in histories] == [net.fit(X, LABELS, epochs=4, **options).loss for net in alone]
    assert_same(ensemble.networks, alone)


@pytest.mark.parametrize("container", [np.asarray, csr_matrix])
def test_likewise_where_zeros_are_skipped(container):
    sparse, Y = random_data([900, 3], 300, density=0.1)
    ensemble, alone = Ensemble(members(900)), members(900)
    for each in (ensemble, *alone):
        each.fit(container(sparse), Y.argmax(axis=1), epochs=3)
    assert_same(ensemble.networks, alone)


def test_the_inputs_are_checked_once():
    ensemble, surveyed = Ensemble(members(), threads=1), []
    with around_calls("survey", lambda call, rows: (call(), surveyed.append(rows))):
        ensemble.fit(X, LABELS, epochs=1)
    assert surveyed == [60]


def test_each_member_validates_on_a_stratified_fold_that_it_does_not_train_on():
    ensemble, seen = Ensemble(members(), threads=1), []

    def note(rows, _):
        seen.append({X.tolist().index(row) for row in rows.tolist()})
        return rows

    order = []
    ensemble.fit(X, LABELS, folds=True, epochs=1, augment=note, callbacks=[lambda net, _: order.append(net)])
    folds = [sorted(set(range(60)) - rows) for rows in seen]
    assert sorted(np.concatenate(folds)) == list(range(60))
    for net, fold in zip(order, folds, strict=True):
        assert np.bincount(LABELS[fold]).tolist() == [5, 5, 5]
        assert net.history.val_loss == [pytest.approx(net.loss(X[fold], LABELS[fold]))]


@pytest.mark.parametrize("rows", [X[0], X[:1], X[:3], X, X[:3].tolist(), X[:3].astype(int), csr_matrix(X[:3])])
def test_it_answers_with_the_mean(rows):
    ensemble = Ensemble(members())
    each = np.stack([net.predict(rows) for net in ensemble.networks])
    assert_array_equal(ensemble.predict_each(rows), each)
    assert_allclose(ensemble.predict(rows), each.mean(axis=0), rtol=1e-15)
    assert_array_equal(ensemble.classify(rows), each.mean(axis=0).argmax(axis=-1))
    slopes = np.mean([net.jacobian(rows) for net in ensemble.networks], axis=0)
    assert_allclose(ensemble.jacobian(rows), slopes, rtol=0, atol=1e-16)


def test_it_follows_edits_of_its_members():
    ensemble = Ensemble(members())
    ensemble.predict(X[0])
    ensemble.networks[1].weights[0] = np.zeros((5, 40)).tolist()
    del ensemble.networks[0]
    assert_array_equal(ensemble.predict_each(X[0]), [net.predict(X[0]) for net in ensemble.networks])
    with pytest.raises(ValueError, match="finite"):
        ensemble.predict(X[0] * np.nan)


def test_a_saved_or_pickled_one_trains_on_exactly(tmp_path):
    ensemble, path = Ensemble([*members(), *members(), *members()], threads=2), tmp_path / "ensemble.npz"
    ensemble.fit(X, LABELS, folds=True, epochs=1)
    ensemble.save(path)
    others = [Ensemble.load(path), pickle.loads(pickle.dumps(ensemble)), copy.deepcopy(ensemble)]
    for each in (ensemble, *others):
        each.fit(X, LABELS, folds=True, epochs=1)
    for other in others:
        assert other.threads == 2
        assert_same(other.networks, ensemble.networks)


def test_a_file_of_the_other_kind_names_its_loader(tmp_path):
    Ensemble(members()).save(tmp_path / "ensemble")
    members()[0].save(tmp_path / "network")
    with pytest.raises(ValueError, match=r"read it with fastnet\.Ensemble\.load"):
        Network.load(tmp_path / "ensemble")
    with pytest.raises(ValueError, match=r"read it with fastnet\.Network\.load"):
        Ensemble.load(tmp_path / "network")


def test_onnx_gives_the_mean(tmp_path):
    pytest.importorskip("onnx")
    runtime, ensemble = pytest.importorskip("onnxruntime"), Ensemble(members())
    onnx.export(ensemble, tmp_path / "ensemble.onnx")
    [outputs] = runtime.InferenceSession(str(tmp_path / "ensemble.onnx")).run(None, {"input": X})
    assert_allclose(outputs, ensemble.predict(X), rtol=0, atol=1e-14)


def test_one_bar_counts_every_members_epochs(capsys):
    Ensemble(members()).fit(X, LABELS, epochs=5, progress=True, callbacks=[lambda net, history: len(history) == 2])
    shown = capsys.readouterr().err
    assert "20/20" in shown
    assert shown.count("\n") == 1


@pytest.mark.parametrize(
    ("networks", "error", "message"),
    [
        ([], ValueError, "at least one"),
        (Network([2, 2]), TypeError, "a list of Networks"),
        ([Network([2, 2]), "net"], TypeError, r"networks\[1\] must be a fastnet.Network"),
        ([Network([2, 2]), Network([3, 2])], ValueError, r"networks\[1\] must have the inputs of networks\[0\], 2"),
        ([Network([2, 2]), Network([2, 2], dtype="float32")], ValueError, "dtype"),
        ([Network([2, 2]), Network([2, 2], output="softmax")], ValueError, "the output of"),
        ([type("Mine", (Network,), {"predict": abs})([2, 2])], TypeError, "Mine overrides predict"),
    ],
)
def test_members_that_do_not_fit_together_are_refused(networks, error, message):
    with pytest.raises(error, match=message):
        Ensemble(networks)


def test_an_override_on_a_later_member_is_refused():
    ensemble = Ensemble([Network([2, 2]) for _ in range(3)])
    ensemble.networks[2].feedforward = abs
    with pytest.raises(TypeError, match="overrides feedforward"):
        ensemble.predict(np.ones(2))


@pytest.mark.parametrize(
    ("pick", "rows", "options", "message"),
    [
        ([0, 0], 60, {}, "the same Network twice"),
        ([0], 60, {"folds": True}, "at least 2 networks"),
        ([0, 1, 2], 2, {"folds": True}, "3 networks and 2 rows"),
        ([0, 1], 60, {"folds": True, "validation": 0.2}, "takes no validation"),
        ([0, 1], 60, {"early_stopping": EarlyStopping()}, "needs validation"),
    ],
)
def test_a_refused_fit_trains_nothing(pick, rows, options, message):
    networks = members()
    with pytest.raises(ValueError, match=message):
        Ensemble([networks[i] for i in pick]).fit(X[:rows], LABELS[:rows], epochs=1, **options)
    assert_same(networks, members())


def test_a_member_that_diverges_is_named_and_stops_the_others():
    networks = [Network([5, width, 5], 0, activation="identity", output="identity") for width in (2, 3)]
    networks[1].weights[0] *= 1e200
    with pytest.raises(FloatingPointError, match=r"networks\[1\]: training diverged in epoch 0"):
        Ensemble(networks).fit(X, X, epochs=10**9)


def interrupted():
    rows, Y = random_data([6, 3], 200_000)
    ensemble, threads = Ensemble(Network([6, 64, 3], seed) for seed in range(3)), set()
    ensemble.fit(rows[:256], Y[:256], epochs=1)
    before = [parameters(net) for net in ensemble.networks]

    def interrupt_once_two_run(*_):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            if len(threads) == 2:
                signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        ensemble.fit(rows, Y, epochs=10**6, callbacks=[interrupt_once_two_run])
    after = [parameters(net) for net in ensemble.networks]
    time.sleep(0.2)
    assert_array_equal([parameters(net) for net in ensemble.networks], after)
    ensemble.fit(rows[:256], Y[:256], epochs=1)
    return [bool((old != new).any()) for old, new in zip(before, after, strict=True)], threading.active_count()


@pytest.mark.slow
def test_ctrl_c_stops_every_thread_and_keeps_what_was_learned():
    assert run(interrupted) == [[True, True, False], 1]
