"""Training on with data that has changed, and data whose order could mislead."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import sparse

from fastnet import Ensemble, Network, optim

X, OTHER = np.random.default_rng(0).uniform(-1, 1, (2, 300, 2))
FRAME, TARGETS = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame(X * [1, 2], columns=["lift", "drag"])


def regressor(seed=0):
    return Network([2, 4, 2], seed, activation="tanh", output="identity")


def reloaded(net, folder):
    net.save(folder / "net.npz")
    return pickle.loads(pickle.dumps(Network.load(folder / "net.npz")))


def test_plateau_goes_on_with_the_same_data_and_starts_afresh_with_other(tmp_path):
    net, schedule = regressor(), optim.Plateau(0.5, patience=0, threshold=0.9)
    assert net.fit(X, X, epochs=3, schedule=schedule).lr == [1e-3, 1e-3, 5e-4]
    assert reloaded(net, tmp_path).fit(X, X, epochs=1, schedule=schedule).lr == [2.5e-4]
    for changed in {"X": OTHER}, {"y": OTHER}, {"validation": (OTHER, OTHER)}:
        history = reloaded(net, tmp_path).fit(**{"X": X, "y": X} | changed, epochs=3, schedule=schedule)
        assert history.lr == [1e-3, 1e-3, 5e-4]


@pytest.mark.parametrize(
    ("rows", "fraction"),
    [(np.r_[X, OTHER], 0.2), (X[10:], 0.2), (sparse.csr_matrix(X[::-1]), 0.2), (X, 0.5)],
    ids=["added", "dropped", "reordered", "more held out"],
)
def test_rows_that_were_trained_on_are_never_held_out(rows, fraction, tmp_path):
    net = regressor()
    net.fit(X, X, epochs=1, validation=0.2)
    with pytest.raises(ValueError, match=r"validation=\(X, y\)"):
        reloaded(net, tmp_path).fit(rows, rows, epochs=1, validation=fraction)


@pytest.mark.parametrize("first", [{}, {"validation": (OTHER, OTHER)}, {"optimizer": optim.LBFGS()}])
@pytest.mark.parametrize("fraction", [0.002, 0.3])
def test_nor_are_those_of_a_fit_that_held_none_out(first, fraction, tmp_path):
    net, rows = regressor(), np.random.default_rng(1).uniform(-1, 1, (3000, 2))
    net.fit(OTHER, OTHER, epochs=1)
    net.fit(rows, rows, epochs=2, **first)
    with pytest.raises(ValueError, match=r"earlier fit trained on.*validation=\(X, y\)"):
        reloaded(net, tmp_path).fit(rows, rows, epochs=1, validation=fraction)
    with pytest.raises(ValueError, match="held out"):
        Ensemble([net, regressor(1)]).fit(rows, rows, epochs=1, folds=True)


def test_rows_that_were_given_but_not_trained_on_may_be_held_out():
    net = regressor()
    net.fit(X, X, epochs=0)
    net.fit(np.r_[OTHER, X], np.r_[OTHER, X], epochs=2, sample_weight=np.arange(600) < 300)
    assert np.isfinite(net.fit(X, X, epochs=1, validation=0.2).val_loss).all()


def test_rows_of_few_values_may_match_earlier_ones_by_chance():
    net, (old, new) = regressor(), np.random.default_rng(1).integers(40, size=(2, 1000, 2)) / 40
    net.fit(old, old, epochs=2)
    with pytest.raises(ValueError, match="held out"):
        net.fit(old, old, epochs=1, validation=0.2)
    assert np.isfinite(net.fit(new, new, epochs=1, validation=0.2).val_loss).all()


def test_the_rows_remembered_do_not_grow_with_the_calls():
    net, sizes = regressor(), []
    for rows in np.random.default_rng(1).uniform(-1, 1, (12, 300, 2)):
        net.fit(rows, rows, epochs=2)
        sizes.append(len(pickle.dumps(net)))
    assert sizes[-1] - sizes[5] < sizes[1] - sizes[0]


def test_folds_never_hold_out_rows_that_were_trained_on():
    ensemble = Ensemble(map(regressor, range(3)))
    ensemble.fit(X, X, folds=True, epochs=1)
    with pytest.raises(ValueError, match="held out"):
        ensemble.fit(X[1:], X[1:], folds=True, epochs=1)


def test_the_same_rows_new_rows_and_repeated_rows_may_be_split():
    net = regressor()
    for rows in X, X, OTHER, X, OTHER.round(), OTHER.round():
        net.fit(rows, rows, epochs=1, validation=0.2)
    assert np.isfinite(net.history.val_loss).sum() == 6


def test_a_class_weight_counts_in_a_call_with_one_class():
    weighted, faster = (Network([2, 1], 0, cost="cross_entropy") for _ in range(2))
    weighted.fit(X[:1], [1], epochs=1, optimizer=optim.SGD(0.1), class_weight={1: 5})
    faster.fit(X[:1], [1], epochs=1, optimizer=optim.SGD(0.5))
    assert_allclose(weighted.weights, faster.weights)
    for name, weight in ("class_weight", "balanced"), ("sample_weight", [5]):
        with pytest.raises(ValueError, match=name):
            weighted.fit(X[:1], [1], epochs=1, **{name: weight})


def test_smoothed_labels_are_weighted_by_their_likeliest_class():
    by_class, by_row = (Network([2, 1], 0, cost="cross_entropy") for _ in range(2))
    is_rare = X[:, 0] > 0.8
    by_class.fit(X, 0.9 * is_rare + 0.05, epochs=1, class_weight="balanced")
    by_row.fit(X, 0.9 * is_rare + 0.05, epochs=1, sample_weight=1 / np.bincount(is_rare)[1 * is_rare])
    assert_allclose(by_class.weights, by_row.weights)


def test_targets_are_matched_by_name(tmp_path):
    net, swapped = regressor(), TARGETS[["drag", "lift"]]
    net.fit(FRAME, TARGETS, epochs=1)
    twin = reloaded(net, tmp_path)
    assert twin.loss(FRAME, swapped) == net.loss(FRAME, TARGETS)
    assert twin.score(FRAME, swapped) == net.score(FRAME, TARGETS)
    for each, y in (net, TARGETS), (twin, swapped):
        each.fit(FRAME, y, epochs=1, validation=(FRAME, y))
        each.SGD((FRAME, y), 1, 10, 0.1)
    assert_equal([twin.weights, twin.history.val_loss], [net.weights, net.history.val_loss])
    with pytest.raises(ValueError, match="no column 'drag'"):
        net.fit(FRAME, TARGETS.rename(columns={"drag": "thrust"}), epochs=1)


@pytest.mark.parametrize(
    "use",
    [
        lambda net, y: net.fit(FRAME, y, epochs=1),
        lambda net, y: net.fit(FRAME, TARGETS, epochs=1, validation=(FRAME, y)),
        lambda net, y: net.fit(FRAME, TARGETS, epochs=1, sample_weight=y.lift.abs()),
        lambda net, y: net.score(FRAME, y),
        lambda net, y: net.SGD((FRAME, y), 1, 10, 0.1),
    ],
)
def test_an_index_in_another_order_is_refused(use):
    with pytest.raises(ValueError, match="same index"):
        use(regressor(), TARGETS.sort_values("lift"))
    use(regressor(), TARGETS.set_axis(TARGETS.index + 1000))
