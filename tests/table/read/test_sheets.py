"""How a file becomes a sheet of text, or an error that names the row."""

import csv
import datetime
import gzip
import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastnet.table.read.files import read_sheet
from fastnet.table.read.matrix import read_matrix

CLEAN = "town,area,price\nNone,71.5,1250\nNA,,900\nÅre,102.25,3100\n"
COLUMNS = {"town": ["None", "NA", "Åre"], "area": ["71.5", "", "102.25"], "price": ["1250", "900", "3100"]}
MANY = "x,y\n" + "1,a\n" * 300  # past the rows in which the header is looked for

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sheet_of(content, names=("x",), file="t.csv", **options):
    Path(file).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_sheet(Path(file), names, **options)


def read(*arguments, **options):
    columns = sheet_of(*arguments, **options).columns
    return {name: [c.strip() if isinstance(c, str) else c for c in each.to_pylist()] for name, each in columns.items()}


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("names", [["price"], list(COLUMNS), []])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        CLEAN + "\n" * 5000,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        *(CLEAN.replace(",", separator) for separator in "\t;|"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Houses sold\n\n" + CLEAN,
        "price,,\nExported,3 March 2024,page 1\n,,\n" + CLEAN,
        "Details,Values,\n" + CLEAN,
        f"\n```csv\n{CLEAN}```\n",
        "".join(f"| {line} |\n" for line in CLEAN.replace("\n", "\n---,--:,---\n", 1).replace(",", " | ").splitlines()),
        CLEAN.replace("\nNA", "\n\n  \nNA") + ",,\n",
        CLEAN.replace(",", " , ").replace("\n", ",\n"),
        CLEAN.replace("0\n", "0,\n"),
        CLEAN.replace("71.5", ' "71.5" '),
        ",town,area,price\n0,None,71.5,1250\n1,NA,,900\n2,Åre,102.25,3100\n",
    ],
)
def test_untidy_files_give_the_clean_result(content, names):
    assert read(content, names) == COLUMNS


def test_gzip_and_encodings():
    assert read(gzip.compress(CLEAN.encode()), ["price"], "t.CSV.GZ") == COLUMNS
    for encoding in ("windows-1252", "utf-16"):
        assert read(CLEAN.encode(encoding), ["price"], encoding=encoding) == COLUMNS
    with pytest.raises(ValueError, match="cut off"):
        read(gzip.compress(CLEAN.encode())[:-9], file="t.csv.gz")


@pytest.mark.parametrize("end", ["", " \n"], ids=["regular", "irregular"])
def test_rows_are_numbered_as_in_a_spreadsheet(end):
    assert sheet_of('Title\n\nx,y\n1,"a\nb"\n\n2,b\n,\n3,c\n' + end).rows.tolist() == [4, 6, 7, 8]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_empty_lines_and_cells_of_several_lines_need_no_slow_reader(end, monkeypatch):
    monkeypatch.delattr("fastnet.table.read.files.text._read_rows")
    sheet = sheet_of('x,y\n\n1,"a\n\nb"\n\n\n,\n2,12" pipe\n\n3,c\n'.replace("\n", end))
    assert sheet.rows.tolist() == [3, 6, 7, 9]
    assert sheet.columns["y"].to_pylist() == [f"a{end}{end}b", "", '12" pipe', "c"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.text('a ,;|\t"\r\né', max_size=6).map("a{}a".format), min_size=1, max_size=4), st.sampled_from(",;\t")
)
def test_any_text_survives_quoting(cells, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("x", "y"), *((cell, 1) for cell in cells)])
    assert read(file.getvalue(), ["x", "y"])["x"] == read(file.getvalue() + " \n", ["x", "y"])["x"] == cells


def test_a_very_long_cell():
    cell = "long\n" * 40_000 + "text"
    assert read(f'x,y\n"{cell}",1\nb,2\n')["x"] == [cell, "b"]


def test_an_address_is_not_taken_for_rows():
    assert read('x,y\n"1 High St,\nBath",5\n')["x"] == ["1 High St,\nBath"]


def test_one_column():
    assert read('x\n1.5\n""\n2\n\n') == {"x": ["1.5", "", "2"]}


@pytest.mark.parametrize("has_header", [False, None])
def test_no_header(has_header):
    assert read("# made by hand\n1,5;2\n3;4,5\n", [], has_header=has_header) == {"1": ["1,5", "3"], "2": ["2", "4,5"]}


@pytest.mark.parametrize("header", ["land,2019,2024", "0,1,2", "land,401.5,403.1"])
def test_numbers_may_be_names(header):
    names = header.split(",")
    assert list(read(f"{header}\nPeru,5,7\nChad,6,9\n", ["land" if "." in header else names[-1]])) == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,a\n1,5,b\n2,c\n", "row 3 of t.csv has more cells"),
        ("x,y\n1,5,b\n", "row 2 of t.csv has more cells"),
        ("x,y\n1,a,\n1,5,b\n", "row 3 of t.csv has more cells"),
        (MANY + "1,5,\n", "row 302 of t.csv has more cells"),
        (MANY + "1", "row 302 of t.csv has fewer cells"),
        ("x,y\n1,a\n\n2\n3,c\n", "row 4 of t.csv has fewer cells"),
        (MANY + '1,"cut', "row 302 of t.csv has a stray quote"),
        ('x,y\n1,"a\n2,b\n3,a 12" pipe\n4,d\n', "row 2 of t.csv has a stray quote"),
        ('x\ty\n1\t"big\n2\tb\n3\t12"\n4\td\n', "row 2 of t.csv has a stray quote"),
        ('x,y\n0,a\n1,"big, red\n2,12"\n', "row 3 of t.csv has a stray quote"),
        ('x,y\n"big, red,1\n12",2', "row 2 of t.csv has a stray quote"),
        ('x,y\n"a,1\nb",2', "row 2 of t.csv has a stray quote"),
        ("1.5,2\n3,4\n", "give --no-header"),
        ("1,a\nx,y\n2,b\n", "row 1 of t.csv looks like data"),
        ("x,y\n", "no rows"),
        ("x,y\n,\n", "no rows"),
        ("\n", "is empty"),
        ("", "is empty"),
        ("x\nÅ\n".encode("cp1252"), "in line 2. Save it as CSV UTF-8, or name its encoding, as in --encoding"),
    ],
    ids=lambda each: repr(each)[-30:],
)
def test_refusals(content, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(content)


@pytest.mark.parametrize("content", ["Ayr,2,3\nAyr,5,7\n", "2,1,0.5\n3,4,0.1\n", "Ann,3,900\nBob,4,800\n"])
def test_data_that_happens_to_hold_a_columns_number_is_no_header(content):
    with pytest.raises(ValueError, match="--no-header"):
        read(content, ["2", "3"])


def test_no_row_of_a_networks_inputs_is_taken_for_a_header_or_a_title():
    assert len(sheet_of("true,false\ntrue,true\n", [], has_header=None).rows) == 2
    with pytest.raises(ValueError, match=r"row 1 of t\.csv looks like data"):
        read("1,2\n\nx,y\n3,4\n", [], has_header=None)


def test_a_first_row_that_may_be_data_or_numbering_is_refused():
    with pytest.raises(ValueError, match="--no-header"):
        read("0,1\n1,0\n", [], has_header=None)


@pytest.mark.parametrize("index", [[2001, 2002, 2003], [2001, 2002, 2009]])
def test_parquet_keeps_its_types_and_a_named_index(index):
    frame = pd.DataFrame({"x": [1.5, None, 2]}, pd.RangeIndex(2001, 2004) if index[-1] == 2003 else index)
    assert read(frame.to_parquet(), file="t.parquet") == {"x": [1.5, None, 2]}
    assert read(frame.rename_axis("year").to_parquet(), file="t.parquet") == {"x": [1.5, None, 2], "year": index}


def test_a_workbook():
    day = datetime.datetime(2024, 1, 31)
    rows = [["Sales"], [], ["x", "day", "note"], [2.0, day, "007"], [], ["n/a", day.replace(hour=9)]]
    content = workbook(notes=[["Read me"]], data=rows)
    expected = {"x": ["2", "", "n/a"], "day": ["2024-01-31", "", "2024-01-31 09:00:00"], "note": ["007", "", ""]}
    assert read(content, file="t.xlsx") == expected
    assert sheet_of(content, file="t.xlsx").rows.tolist() == [4, 5, 6]


def test_a_merged_cell_stands_in_each_of_its_rows():
    frame = pd.DataFrame({"town": ["Ayr", "Ayr", "Bath"], "year": ["2023", "2024", "2024"], "x": ["1", "2", "3"]})
    frame.set_index(["town", "year"]).to_excel("t.xlsx")
    assert read(Path("t.xlsx").read_bytes(), file="t.xlsx") == frame.to_dict("list")


def edited(content, *changes):
    """A workbook with each pattern in its XML replaced."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode()
            for pattern, replacement in changes:
                xml = re.sub(pattern, replacement, xml)
            new.writestr(name, xml)
    return file.getvalue()


FORMULAS = workbook(data=[["y", "x"], [1, 2], [3, "=A3*2"]])
NO_RESULT, CALCULATED = "<v ?/>|<v></v>", (' fullCalcOnLoad="1"', "")


@pytest.mark.parametrize("changes", [[], [CALCULATED], [(NO_RESULT, "")], [(NO_RESULT, "<v>0</v>")]])
def test_a_formula_without_a_result_is_refused_if_its_column_is_used(changes):
    sheet = sheet_of(edited(FORMULAS, *changes), file="t.xlsx")
    assert read_matrix(sheet.without("x")).tolist() == [[1], [3]]
    with pytest.raises(TypeError, match=r"'x' of t\.xlsx has formulas that were never calculated"):
        read_matrix(sheet)


@pytest.mark.parametrize(
    ("changes", "result"),
    [
        ([(NO_RESULT, "<v>6</v>")], "6"),
        ([(NO_RESULT, "<v>0</v>"), CALCULATED], "0"),
        ([('<c r="B3"', '<c r="B3" t="str"'), CALCULATED], ""),
    ],
)
def test_a_formula_gives_its_result(changes, result):
    assert sheet_of(edited(FORMULAS, *changes), file="t.xlsx").columns["x"].to_pylist() == ["2", result]


@pytest.mark.parametrize(
    ("value", "style", "shown", "stored"),
    [
        (0.07, "0%", "7%", 0.07),
        (1, "0.0%;[Red]-0.0%", "100%", 1),
        (7, '0"%"', "7", 7),
        (datetime.timedelta(hours=30), "[h]:mm:ss", "1 day, 6:00:00", 108_000),
    ],
)
def test_a_workbooks_percentages_and_durations(value, style, shown, stored):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["x"])
    book.active.cell(2, 1, value).number_format = style
    book.save(file)
    sheet = sheet_of(file.getvalue(), file="t.xlsx")
    assert sheet.columns["x"].to_pylist() == [shown]
    assert read_matrix(sheet).tolist() == [[stored]]


def test_two_sheets_of_the_same_columns_are_refused():
    rows, legend = [["x", "y"], [1, 2]], [["x", "the width"], ["y", "the height"]]
    assert read(workbook(data=rows, legend=legend), file="t.xlsx") == {"x": ["1"], "y": ["2"]}
    with pytest.raises(ValueError, match="'May' and 'June'"):
        read(workbook(May=rows, June=rows), file="t.xlsx")


def test_a_note_beside_the_table_is_left_out():
    expected = {"x": ["1", "3"], "y": ["2", "4"]}
    assert read(workbook(data=[["x", "y"], [1, 2], [3, 4, None, "checked"]]), file="t.xlsx") == expected
    assert read("x,y,,\n1,2,,\n3,4,,checked\n") == expected


def test_two_columns_of_one_name_are_refused_if_it_is_used():
    sheet = sheet_of("x,y,y\n1,2,3\n")
    assert read_matrix(sheet.select(["x"])).tolist() == [[1]]
    with pytest.raises(TypeError, match="more than one column named 'y'"):
        read_matrix(sheet)


@pytest.mark.parametrize("change", [("<v>2</v>", "<v>two</v>"), ('t="n"><v>3', 't="s"><v>77'), ('state="', 'stat="')])
def test_a_workbook_with_damaged_xml(change):
    with pytest.raises(ValueError, match=r"t\.xlsx is damaged"):
        read(edited(FORMULAS, change), file="t.xlsx")


def test_parquets_checksums_are_verified():
    content = pd.DataFrame({"x": ["abc", "def"]}).to_parquet(write_page_checksum=True, compression=None)
    with pytest.raises(ValueError, match=r"t\.parquet is damaged.*checksum"):
        read(content.replace(b"def", b"deg", 1), file="t.parquet")


def test_a_parquet_folder_is_refused():
    pd.DataFrame({"x": [1, 2], "town": ["Ayr", "Bath"]}).to_parquet("t.parquet", partition_cols=["town"])
    with pytest.raises(ValueError, match=r"t\.parquet is a folder"):
        read_sheet(Path("t.parquet"))


@pytest.mark.parametrize("title", ["", "Census\n\n"])
def test_a_header_of_years(title):
    assert read(title + "1790,1800\n\n1800,7\n5,6\n", ["1800"]) == {"1790": ["1800", "5"], "1800": ["7", "6"]}


def test_a_workbooks_numbers_are_never_in_doubt():
    assert read_matrix(sheet_of(workbook(data=[["x"], [2.125], [900]]), file="t.xlsx")).tolist() == [[2.125], [900]]


@pytest.mark.parametrize("file", ["t.xlsx", "t.parquet"])
def test_a_damaged_file(file):
    with pytest.raises(ValueError, match=f"{file} is damaged"):
        read(CLEAN, file=file)
