"""A table as people hold it gives the clean table's result, or an error that names the cause."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastnet.table import TableClassifier, TableRegressor
from fastnet.table.read.frames import Table
from fastnet.table.read.margins import ends_in_totals
from fastnet.table.read.sheet import Sheet
from fastnet.table.read.targets import answered, choose_task
from tests.support.inside.tables import features

pytestmark = [pytest.mark.usefixtures("briefly"), pytest.mark.filterwarnings("error::UserWarning")]

ROWS = np.arange(60)
SHOPS = pd.DataFrame({"town": np.resize(["Ayr", "New Ross", "Cork"], 60), "area": 500 + ROWS * 37 % 61 * 40})
SALES = (3.0 * SHOPS.area + ROWS).rename("sales")
LONG = 9_300_000_000_000_001


def fitted(X, y=SALES, kind=TableRegressor):
    return kind(random_state=0, n_jobs=1).fit(X, y)


def sheet(frame, **options):
    columns = {name: pa.chunked_array([list(map(str, cells))]) for name, cells in dict(frame).items()}
    return Sheet(columns, 2 + np.arange(len(next(iter(columns.values())))), "shops.csv", **options)


@pytest.fixture(scope="module")
def model():
    return fitted(SHOPS)


@pytest.mark.parametrize("form", ["${:,}.00", "{} m²", "{}%", "{},0"])
def test_amounts_in_columns_and_targets_are_numbers(form):
    X, y = SHOPS.assign(area=SHOPS.area.map(form.format)), SALES.astype(int).map(form.format)
    dressed, clean = pickle.loads(pickle.dumps(fitted(X, y))), fitted(SHOPS)
    assert_array_equal(dressed.predict(X), clean.predict(SHOPS))
    assert dressed.score(X, y) == clean.score(SHOPS, SALES)


def test_the_decimal_mark_and_the_order_of_a_date_are_saved(tmp_path):
    days = pd.date_range("2024-01-01", periods=60)
    fitted(
        pd.DataFrame(
            {"x": [f"{area:,}".replace(",", ".") + ",5" for area in SHOPS.area], "day": days.strftime("%d/%m/%Y")}
        )
    ).save(tmp_path / "model")
    model = TableRegressor.load(tmp_path / "model")
    plain = pd.DataFrame({"x": [1200], "day": [pd.Timestamp("2024-02-01")]})
    for X in (written := pd.DataFrame({"x": ["1.200"], "day": ["01/02/2024"]})), sheet(written):
        assert_array_equal(model.predict(X), model.predict(plain))


def test_a_sheet_and_a_frame_give_one_model(model):
    assert_array_equal(fitted(sheet(SHOPS), sheet({"sales": SALES})).predict(SHOPS), fitted(SHOPS).predict(SHOPS))
    with pytest.raises(ValueError, match=r"column 'area' of shops\.csv has 'ask' in row 3"):
        model.predict(sheet({"town": ["Ayr", "Cork"], "area": ["700", "ask"]}))


def test_a_long_table_of_text_reads_as_a_short_one(model):
    X = SHOPS.astype(str).iloc[np.tile(ROWS, 2000)]
    assert_array_equal(features(model, X)[-60:], features(model, SHOPS))
    with pytest.raises(ValueError, match="'ask' in row 120000"):
        model.predict(pd.concat([X, X[:1].assign(area="ask")]))


def test_numbers_keep_their_order_beside_recurring_words():
    X = SHOPS.astype({"area": object})
    X.loc[::5, "area"], X.loc[1::10, "area"] = "unmeasured", "vast"
    model = fitted(X)
    assert model.column_kinds_["area"] == "number"
    rows = features(model, pd.DataFrame({"town": "Ayr", "area": [700, 701, "unmeasured", "vast", " VAST"]}))
    assert 0 < abs(rows[0] - rows[1]).max() < 0.02 < abs(rows[2] - rows[3]).max()
    assert_array_equal(rows[3], rows[4])
    with pytest.raises(ValueError, match="'tiny' in row 0, which is not a number"):
        model.predict(SHOPS.assign(area="tiny"))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"PC {i}" if i % 5 == 0 else str(4000 + i) for i in ROWS], "identifier"),
        ([f"A/5. {i // 4}" if i < 16 else str(4000 + i // 4) for i in ROWS], "category"),
        ([f"{'BCD'[i % 3]}{i // 6}" if i % 2 else None for i in ROWS], "category"),
        ([f"{i // 12}{'ABC'[i % 3]}" for i in ROWS], "category"),
        ([f"{i} High Street" if i % 2 else f"{i} Mill Lane" for i in ROWS], "identifier"),
        ([f"{i} {'long ' * 30 * int(i == 9)}note" for i in ROWS], "identifier"),
        ([f"{i} min" for i in ROWS], "number"),
        (np.resize(["007", "012"], 60), "category"),
        ([f"{7 * i:05}" for i in ROWS], "number"),
        (LONG + ROWS % 3, "category"),
        (LONG * 100 + ROWS, "identifier"),
        (LONG * 100 + ROWS * 10**9, "number"),
        (np.resize(["2", "3", "4", "5more"], 60), "number"),
        ([f"2024-01-{1 + i % 28:02}" if i % 4 else "never" for i in ROWS], "date"),
    ],
)
def test_kinds_of_mixtures_and_codes(values, kind):
    assert fitted(SHOPS.assign(x=values)).column_kinds_["x"] == kind


@pytest.mark.parametrize("units", [["kg", "kg", "lb"], ["kg", "lb", "oz"]])
def test_amounts_in_several_units_are_refused(units):
    with pytest.raises(ValueError, match=r"column 'x' has .* not a number in"):
        fitted(SHOPS.assign(x=[f"{i} {units[i % 3]}" for i in ROWS]))


def test_codes_match_as_numbers_unless_digits_were_lost():
    X = pd.DataFrame({"short": np.resize(["007", "012"], 60), "long": LONG + ROWS % 3})
    model = fitted(X)
    assert len(np.unique(features(model, X), axis=0)) == 6
    assert_array_equal(model.predict(X.astype({"short": int, "long": str})), model.predict(X))
    with pytest.raises(ValueError, match=r"column 'long' .* lost a code's last digits"):
        model.predict(X.astype({"long": float}))


@pytest.mark.parametrize("town", ["NEW ROSS", " new\u00a0 ross ", "Ｎｅｗ Ｒｏｓｓ"])
def test_a_category_matches_in_another_spelling(model, town):
    assert_array_equal(model.predict(SHOPS.replace("New Ross", town)), model.predict(SHOPS))


def test_spellings_that_training_had_both_of_stay_apart():
    X = pd.DataFrame({"unit": np.resize(["mW", "MW", "kW"], 60)})
    assert len(np.unique(features(fitted(X), X), axis=0)) == 3


def test_a_few_new_categories_are_answered_but_a_column_of_them_is_refused(model):
    assert np.isfinite(model.predict(SHOPS[:3].assign(town="Derry"))).all()
    assert np.isfinite(model.predict(SHOPS.assign(town=None))).all()
    for X in SHOPS.assign(town=SHOPS.town.str[0]), SHOPS[:1].assign(town=2):
        with pytest.raises(ValueError, match=r"column 'town' has .* none of the categories .* 'Ayr'"):
            model.predict(X)


def test_new_categories_are_no_error_where_many_were_rare():
    model = fitted(SHOPS.assign(buyer=[f"buyer {max(i, 30)}" for i in ROWS]))
    assert np.isfinite(model.predict(SHOPS.assign(buyer=[f"other {i}" for i in ROWS]))).all()


@pytest.mark.parametrize("copy", [SALES, SALES.astype(np.float32), SALES.astype(str), SALES.mask(ROWS == 3)])
def test_a_copy_of_the_target_is_left_out(copy):
    model = fitted(SHOPS.assign(takings=copy), SALES.to_numpy())
    assert model.column_kinds_["takings"] == "target"
    assert_array_equal(model.predict(SHOPS), fitted(SHOPS).predict(SHOPS))


def test_a_copy_of_the_labels_is_left_out():
    assert fitted(SHOPS, SHOPS.town.str.upper().tolist(), TableClassifier).column_kinds_["town"] == "target"
    with pytest.raises(ValueError, match=r"no column to learn from: {'town': 'target'}"):
        fitted(SHOPS[["town"]], SHOPS.town, TableClassifier)


@pytest.mark.parametrize(
    ("row", "position", "what"),
    [
        (["Total", SHOPS.area.sum(), SALES.sum()], 60, "totals"),
        (["Grand total:", None, SALES.sum()], 60, "totals"),
    ],
)
def test_totals_are_found(row, position, what):
    rows = SHOPS.assign(sales=SALES).to_numpy().tolist()
    X = pd.DataFrame([*rows[:position], row, *rows[position:]], columns=["town", "area", "sales"])
    assert ends_in_totals(Table.of(sheet(X)))
    with pytest.raises(ValueError, match=f"row {position} of X is a row of {what}"):
        fitted(X[["town", "area"]], X.sales)


def test_a_few_rows_may_add_up_by_chance():
    assert not ends_in_totals(Table.of(sheet(pd.DataFrame({"rooms": [1, 1, 1, 3]}))))


def test_a_firm_called_total_is_data():
    assert not ends_in_totals(Table.of(sheet(SHOPS.assign(town=[*SHOPS.town[:-1], "Total"]))))


@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_a_masked_target_is_refused(kind):
    with pytest.raises(ValueError, match="in row 2, but every row needs"):
        fitted(SHOPS, np.ma.masked_array(ROWS % 2, ROWS == 2), kind)


@pytest.mark.parametrize("labels", [["b", "a"], [7, 3], [True, False]])
def test_labels_may_be_an_arrow_dictionary(labels):
    y = pa.chunked_array([pa.array(labels * 15).dictionary_encode(), pa.array(labels[::-1] * 15).dictionary_encode()])
    model = fitted(SHOPS, y, TableClassifier)
    assert repr(model.classes_.tolist()) == repr(labels[::-1])
    assert model.score(SHOPS, y) == np.mean(model.predict(SHOPS) == y.to_pylist())


def test_a_stream_of_arrow_batches(model):
    assert_array_equal(model.predict(pa.Table.from_pandas(SHOPS).to_reader(7)), model.predict(SHOPS))


def test_polars_integers_of_128_bits(model):
    pl = pytest.importorskip("polars")
    X = pl.DataFrame({"town": list(SHOPS.town), "area": pl.Series(SHOPS.area.tolist(), dtype=pl.Int128)})
    assert_array_equal(model.predict(X), model.predict(SHOPS))
    assert fitted(SHOPS, pl.Series([0, 1] * 30, dtype=pl.Int128), TableClassifier).classes_.tolist() == [0, 1]


def test_labels_are_scored_in_any_spelling():
    y = pd.Series(np.where(SALES > 5000, "busy", "quiet"))
    model = fitted(SHOPS, y, TableClassifier)
    assert model.score(SHOPS, " " + y.str.upper()) == np.mean(model.predict(SHOPS) == y)
    with pytest.raises(ValueError, match="'yes' in row 0, and none of the model's classes"):
        model.score(SHOPS, ["yes"] * 60)


@pytest.mark.parametrize(
    ("cells", "task", "unanswered"),
    [
        (["a", "NA", " "], "classification", 1),
        (["1", "1.0", "0", "NA"], "classification", 1),
        (["007", "012", "340"], "classification", 0),
        (["$1.50", "$2", "$3", "n/a"], "regression", 1),
    ],
)
def test_a_files_target_decides_the_task(cells, task, unanswered):
    y = sheet({"y": cells * 10})
    assert (choose_task(y)[0], np.count_nonzero(~answered(y))) == (task, 10 * unanswered)
