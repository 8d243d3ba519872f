import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastnet import Network, plots
from fastnet.table import TableClassifier, TableRegressor

pyplot = pytest.importorskip("matplotlib.pyplot")

LONG = "$_$ " + "a long name " * 20 + "end"  # which is bad mathematics
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        LONG: np.where(np.arange(60) % 6 == 5, np.nan, RNG.normal(size=60)),
        "band": RNG.choice(["$_$", "high"], 60),
        "day": pd.date_range("2020", periods=60, freq="9D")[RNG.permutation(60)],
        "same": 1,
    }
)
Y = pd.Series(X[LONG].fillna(0) + 4 * (X.band == "high"), name="$_$")
LABELS = np.where(Y > 2, "$_$", "low")


@pytest.fixture(autouse=True)
def _no_display():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def regressor():
    return TableRegressor(random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def classifier():
    return TableClassifier(random_state=0).fit(X, LABELS)


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), format="svg")
    return ax


def bars(ax):
    return {label.get_text(): bar.get_width() for label, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)}


def test_importances_show_the_top_columns_with_short_names(regressor):
    shown = bars(drawn(plots.importances(regressor, count=2)))
    assert list(shown) == ["band", "$_$ a long name …a long name end"]
    assert_allclose(list(shown.values()), regressor.feature_importances_[[1, 0]])


def test_shares_show_a_row_and_sum_the_other_columns(regressor):
    shown, shares = bars(drawn(plots.shares(regressor, X, 5, count=1))), regressor.explain(X)[5]
    assert list(shown) == [f"band = {X.band[5]}", "3 other columns"]
    assert_allclose(list(shown.values()), [shares[1], shares[[0, 2]].sum()], atol=1e-5)


@pytest.mark.parametrize(("label", "position"), [(None, 0), ("low", 1)])
def test_shares_of_a_class(classifier, label, position):
    row = int(Y.argmax())
    shown = bars(drawn(plots.shares(classifier, X, row, label=label)))
    assert shown["band = high"] == pytest.approx(classifier.explain(X)[row, 1, position], abs=1e-5)


def test_the_effect_of_a_number_has_a_line_for_gaps(regressor):
    ax, shares, known = drawn(plots.effect(regressor, X, 0)), regressor.explain(X)[:, 0], X[LONG].notna()
    assert_allclose(ax.collections[0].get_offsets(), np.column_stack([X[LONG], shares])[known])
    assert ax.lines[0].get_ydata()[0] == pytest.approx(shares[~known].mean())


def test_the_effects_of_categories_and_dates(classifier):
    ax = drawn(plots.effect(classifier, X, "band"))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$_$", "high"]
    assert_allclose(ax.collections[0].get_offsets()[:, 0], classifier.explain(X)[:, 1, 1])
    days = plots.effect(classifier, X, "day", count=2).collections[0].get_offsets()[:, 0]
    assert days.tolist() == (X.day.iloc[[0, -1]] - pd.Timestamp("1970")).dt.days.tolist()


def test_predicted_against_true(regressor, classifier):
    ax = pyplot.figure().subplots()
    assert drawn(plots.predicted_against_true(regressor, X, Y, ax=ax)) is ax
    assert_allclose(ax.collections[0].get_offsets(), np.column_stack([Y, regressor.predict(X)]))
    counts = plots.predicted_against_true(classifier, X, ["other", *LABELS[1:]]).images[0].get_array()
    assert (counts.trace(), counts[2].sum()) == ((classifier.predict(X) == LABELS)[1:].sum(), 1)


def test_bad_arguments(regressor, classifier):
    for draw, message in [
        (lambda: plots.importances(Network([1, 1])), "must be a TableRegressor"),
        (lambda: plots.importances(TableRegressor()), "not fitted"),
        (lambda: plots.shares(regressor, X, 60), "among X's 60 rows"),
        (lambda: plots.shares(regressor, X, label="low"), "for a classifier"),
        (lambda: plots.shares(classifier, X, label="other"), "label must be one of"),
        (lambda: plots.effect(regressor, X, "other"), "column must be"),
        (lambda: plots.effect(regressor, X, "same"), "does not use it"),
        (lambda: plots.predicted_against_true(regressor, X, Y[1:]), "each of X's 60 rows"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            draw()
    assert not pyplot.get_fignums()
