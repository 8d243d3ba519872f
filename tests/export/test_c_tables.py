"""Tables' models in C: compiled, run and compared with `predict`."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import c
from fastnet.table import TableClassifier, TableRegressor
from tests.support.c import C99, CORTEX_M4, compile_in, fields_in, in_c, output_of, run_table
from tests.support.inside.tables import change_recipe
from tests.support.tables import houses, zigzag

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[1] / "table" / "released"
AWKWARD = ['a"b\\', "*/ /* ??/", "line\nbreak", "nul\0one", "nul\0two", "价格", "$real net_x", "x" * 5000, "x" * 5001]


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    change_recipe(monkeypatch, epochs=2, networks=2)


def seconds(dates):
    return (pd.to_datetime(dates, format="mixed", utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


@pytest.mark.parametrize("compiler", [None, [*C99, "-Ofast"]], ids=["sanitized", "fast-math"])
def test_a_regressor_with_every_kind_of_column(tmp_path, compiler):
    model, X = TableRegressor(random_state=0).fit(*houses(300)), houses(40, seed=1)[0].astype({"floor": float})
    X.loc[0, ["town", "area", "sold", "floor"]] = "Paris", 1e200, pd.NaT, np.nan
    columns = {
        "area": [*X.area, np.inf, 50],
        "town": [*X.town.fillna(""), None, None],
        "floor": [None if np.isnan(floor) else str(floor) for floor in X.floor] + [None] * 2,
        "garden": [*X.garden, 1, 2],
        "sold": [*seconds(X.sold), 0, 0],
    }
    statuses, outputs = run_table(tmp_path, model, columns, *filter(None, [compiler]))
    assert_allclose(outputs[:-2, 0], model.predict(X), rtol=1e-6)
    assert statuses.tolist() == [0] * len(X) + [-1, -4]
    assert np.isnan(outputs[-2:]).all()


def test_steps_limits_and_an_empty_row(tmp_path):
    X, y = zigzag()
    model = TableRegressor(loss="poisson", random_state=0).fit(X.assign(other=X.x**2), y)
    x = np.append(np.arange(-1, 41, 0.5), [np.nan, -1e300])  # the halves lie exactly on the steps
    expected = model.predict(pd.DataFrame({"x": x, "other": np.nan}))
    assert_allclose(run_table(tmp_path, model, {"x": x})[1][:, 0], expected, rtol=1e-5)


def test_words_among_numbers(tmp_path):
    X = pd.DataFrame({"area": [*range(17), None, *["big", "small"] * 5]})
    model = TableRegressor(random_state=0).fit(X, np.arange(28) % 5)
    columns = {"area": [*range(17), np.nan, *[0, np.nan] * 5, 3], "area_word": [None, ""] * 9 + ["BIG", "small "] * 5}
    columns["area_word"].append("tiny")
    statuses, outputs = run_table(tmp_path, model, columns)
    assert_allclose(outputs[:-1, 0], model.predict(X), rtol=1e-5)
    assert statuses.tolist() == [0] * 28 + [-2]


def test_spellings_match_as_in_predict(tmp_path):
    known = [
        "New Ayr",
        "new ayr",
        "Århus",
        "Straße",
        "ΟΔΟΣ",
        "서울",
        "ガス",
        "ｱ",
        "007",
        "-1.5",
        "0",
        "True",
        "NA",
        "1e3",
    ]
    known += ["(0.0, 5.0]", "a1", "9" * 30, "9" * 29 + "8", "1" * 101, "1e1000", "½", *AWKWARD[:6]]
    X = pd.DataFrame({"town": known * 5})
    model = TableRegressor(random_state=0).fit(X, np.arange(len(X)) % len(known) * 1.5)
    forms = [lambda text, form=form: unicodedata.normalize(form, text) for form in ("NFD", "NFKC")]
    forms += [str, str.upper, str.lower, " ".join, "\u3000{}\t".format, "\ufeff {}\u200b".format, "{},00".format]
    texts = [form(text) for text in known for form in forms] + [text[:-1] for text in known]
    texts += ["", "null", " N/A ", "FALSE", "(0,5]", "７", "10e999", "0" + "1" * 101, "-0.0", "a\u200b1", "𝐀𝟏", "⑦"]
    texts += ["ｶﾞｽ"]
    rng = np.random.default_rng(0)
    texts += ["".join(rng.choice(list("000117.,e-+53 "), rng.integers(1, 6))) for _ in range(3000)]
    expected = model.predict(pd.DataFrame({"town": [*texts, *["new"] * 3]}))
    assert len(np.unique(expected.round(4))) > len(known)
    _, outputs = run_table(tmp_path, model, {"town": [*texts, b"\xf0\x9f", b"\x80\xff", b"\xc3"]})
    assert [texts[i] for i in np.flatnonzero(abs(outputs[:, 0] - expected) > 2e-5)] == []
    compile_in(tmp_path, C99, "-O2", "-c", "table.c")  # some warnings need the optimiser


def test_names_categories_and_labels_stay_text(tmp_path):
    names = [*AWKWARD, "A b", "a_b", "a-b", "a_b_2", "int", "class", "NULL", "errno", "linux", "", "7", "table_row"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(45, len(names))), columns=names)
    X[names[0]] = AWKWARD * 5
    model = TableClassifier(random_state=0).fit(X, pd.Series(AWKWARD).repeat(5).to_numpy())
    c.export(model, tmp_path / "table.c")
    fields = list(fields_in(tmp_path / "table.h"))
    assert fields[9:] == [
        *("a_b_4", "a_b", "a_b_5", "a_b_2", "int_", "class_", "null", "errno_", "linux_"),
        *("column_2", "column_7", "table_row"),
    ]
    classes, chances = run_table(tmp_path, model, dict(zip(fields, (X[name] for name in names), strict=True)))
    assert_allclose(chances, model.predict_proba(X), atol=1e-6)
    assert_array_equal(model.classes_[classes], model.predict(X))
    main = """#include <errno.h>\n#include <stdio.h>\n#include "table.h"
        int main(void) {
            for (int i = 0; table_column(i); i++) printf("%s%c", table_column(i), 0);
            for (int i = 0; table_label(i); i++) printf("%s%c", table_label(i), 0);
            return table_label(-1) || table_column(-1);
        }\n"""
    printed = output_of(tmp_path, main, ["table.c"], ["g++", "-std=gnu++20"])
    assert printed.split(b"\0")[:-1] == list(map(in_c, [*names, *model.classes_]))


@pytest.mark.parametrize(("kind", "name"), [(TableRegressor, "regressor"), (TableClassifier, "classifier")])
def test_released_files(tmp_path, kind, name):
    model, X = kind.load(RELEASED / f"{name}.npz"), pd.read_csv(RELEASED / "new.csv")
    c.export(model, tmp_path / "table.c")
    given = X.assign(sold=seconds(X.sold))
    columns = {
        field: given[field].fillna("").astype(str) if is_text else given[field]
        for field, is_text in fields_in(tmp_path / "table.h").items()
    }
    expected = model.predict(X)[:, None] if kind is TableRegressor else model.predict_proba(X)
    assert_allclose(run_table(tmp_path, model, columns, [*C99, "-O2"])[1], expected, rtol=1e-6, atol=1e-6)


def test_dates_and_a_cortex_m(tmp_path):
    c.export(TableRegressor.load(RELEASED / "regressor.npz"), tmp_path / "table.c")
    compile_in(tmp_path, CORTEX_M4, "-Os", "-c", "table.c")
    days = ["0001-01-01", "1900-03-01", "1969-12-31", "2000-02-29", "2024-03-01", "9999-12-31"]
    impossible = ["1900-02-29", "2024-04-31", "2024-13-01", "2024-01-00", "0000-01-01"]
    calls = "".join(f'printf("%f ", table_date{tuple(map(int, day.split("-")))});' for day in days + impossible)
    main = f'#include <stdio.h>\n#include "table.h"\nint main(void) {{ {calls} return 0; }}\n'
    printed = list(map(float, output_of(tmp_path, main, ["table.c"]).split()))
    assert printed == [*np.array(days, "M8[s]").astype(np.int64), *[np.inf] * len(impossible)]
