"""Named columns are matched by name."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fastnet import Ensemble, Network
from fastnet._input.columns import positions
from tests.support.networks import blobs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, LABELS = blobs()
Y = np.eye(3)[LABELS]
FRAME = pd.DataFrame(X, columns=list("abcde"))
UNTIDY = FRAME[list("ebdca")].rename(columns={"b": " B"}).assign(note="text")
TRAINERS = {
    "fit": lambda net, X: net.fit(X, Y, epochs=1, validation=(X, Y)).val_loss,
    "SGD": lambda net, X: net.SGD((X, Y), 1, 10, 0.01, (X, LABELS)),
    "update_mini_batch": lambda net, X: net.update_mini_batch(X, Y, len(X), 0.01),
}
USES = {
    **TRAINERS,
    **{
        name: lambda net, X, name=name: getattr(net, name)(X)
        for name in ("predict", "classify", "logits", "jacobian", "feedforward")
    },
    "one row": lambda net, X: net.predict(X.iloc[0]),
    "backprop": lambda net, X: net.backprop(X, Y),
    "loss": lambda net, X: net.loss(X, Y),
    "evaluate": lambda net, X: net.evaluate((X, Y)),
}


def trained(frame=FRAME, train="fit", seed=0):
    net = Network([5, 4, 3], seed, activation="tanh", output="softmax")
    TRAINERS[train](net, frame)
    return net


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("train", TRAINERS)
def test_every_method_finds_its_columns(train, use):
    tidy, untidy = trained(train=train), trained(train=train)
    assert_equal(USES[use](untidy, UNTIDY), USES[use](tidy, FRAME))
    assert_equal(untidy.weights, tidy.weights)
    with pytest.raises(ValueError, match="no column 'c'"):
        USES[use](untidy, FRAME.rename(columns={"c": "z"}))


@pytest.mark.parametrize(("library", "maker"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_libraries(library, maker):
    table = getattr(pytest.importorskip(library), maker)({name: UNTIDY[name].tolist() for name in UNTIDY})
    assert_array_equal(trained().predict(table), trained().predict(X))


def test_the_names_are_saved_and_pickled(tmp_path):
    net = trained()
    net.save(tmp_path / "net.npz")
    for restored in (Network.load(tmp_path / "net.npz"), pickle.loads(pickle.dumps(net))):
        assert_array_equal(restored.predict(UNTIDY), net.predict(X))


def test_held_out_columns_are_matched_in_the_first_call():
    losses = [Network([5, 3], 0).fit(FRAME, Y, epochs=1, validation=(each, Y)).val_loss for each in (FRAME, UNTIDY)]
    assert losses[0] == losses[1]
    with pytest.raises(ValueError, match="test_data's X has no column 'e'"):
        Network([5, 3], 0).SGD((FRAME, Y), 1, 10, 0.1, (FRAME.rename(columns={"e": "f"}), LABELS))


def test_the_index_of_a_single_input_names_no_columns():
    net, x = Network([1, 1], 0), pd.Series([0.0, 1.0], ["first", "second"])
    net.fit(x, [0, 1], epochs=1)
    assert_array_equal(net.predict(x[::-1]), net.predict(x)[::-1])


def test_numbered_columns_are_matched_only_with_the_same_numbers():
    named, numbered = trained(), trained(pd.DataFrame(X))
    assert_array_equal(named.predict(pd.DataFrame(X)), numbered.predict(FRAME))
    assert_array_equal(numbered.predict(pd.DataFrame(X)[[1, 0, 2, 3, 4]]), numbered.predict(X))
    numbered.fit(FRAME, Y, epochs=1)
    assert_array_equal(numbered.predict(UNTIDY), numbered.predict(X))


def test_each_member_of_an_ensemble_gets_its_own_columns():
    reverse = FRAME[list("edcba")]
    first, second = trained(), trained(reverse, seed=1)
    ensemble = Ensemble([trained(), trained(reverse, seed=1)])
    ensemble.fit(UNTIDY, Y, epochs=1)
    first.fit(FRAME, Y, epochs=1)
    second.fit(reverse, Y, epochs=1)
    assert_allclose(ensemble.predict(UNTIDY), (first.predict(FRAME) + second.predict(reverse)) / 2)
    assert_allclose(ensemble.jacobian(UNTIDY), (first.jacobian(FRAME) + second.jacobian(reverse)[:, :, ::-1]) / 2)
    for unnamed in X, X[0]:
        with pytest.raises(ValueError, match="table with named columns"):
            ensemble.predict(unnamed)


def test_the_target_among_the_columns_is_refused():
    net = Network([5, 1], 0, output="identity")
    with pytest.raises(ValueError, match="the target 'c' among its columns"):
        net.fit(FRAME, FRAME.c, epochs=1)
    assert len(net.fit(FRAME, FRAME.c**2, epochs=1)) == 1


def test_exact_names_come_first():
    assert positions(["a", "A", "b c"], ["B  C", "A", "a"], "X") == [2, 1, 0]


@pytest.mark.parametrize(
    ("wanted", "given", "message"),
    [
        (["a"], ["a", "a"], "more than one column that could be 'a'"),
        (["ab"], ["AB", "a b"], "more than one column that could be 'ab'"),
        (["a", "A"], ["A", "b"], "no column 'a'"),
        (["ab", "Ab"], ["AB"], "no column 'ab', 'Ab'"),
        (["a", "a", "b"], ["b", "a"], "named 'a' in training"),
    ],
)
def test_ambiguous_names_are_refused(wanted, given, message):
    with pytest.raises(ValueError, match=message):
        positions(wanted, given, "X")
