"""How predictions are written."""

import csv

import numpy as np
import pytest

from fastnet.cli._output import write


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
@pytest.mark.parametrize(
    ("label", "written"),
    [
        *((label, label) for label in ["one\rtwo", "one\ntwo", 'a,"b"', "a;b\tc", "-1.5", "-", "a-b"]),
        *((label, f"'{label}") for label in ["=1+1", " @a", "-1+1", "＝1", "＋a", '"=1']),
        ("low;=1+1", "low;'=1+1"),
        ("a\r=1", "a\r'=1"),
        ("\t+a", "\t'+a"),
    ],
)
def test_a_label_or_a_name_is_one_cell_and_no_formula(tmp_path, name, separator, label, written):
    write({label: np.array([label], object), "p": np.array([0.1], np.float32)}, tmp_path / name)
    with (tmp_path / name).open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file, delimiter=separator)) == [[written, "p"], [written, "0.1"]]
