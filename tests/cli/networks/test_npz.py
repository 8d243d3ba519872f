""".npz files as users save them, sound or not."""

from pathlib import Path

import numpy as np
import pytest

from tests.cli.networks.small_data import LABELS, PIXELS, RAW, SMALL, UNIT, X, assert_saved, trained_by_sgd, write_data

ROUNDING = 1e-12  # a scaling multiplies by 1 / 255, where the expected network's data was divided


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (RAW, LABELS.astype(np.uint8)),
        (RAW[..., None], LABELS[:, None]),
        (RAW[:, None].astype(np.float32), np.eye(3, dtype=np.float32)[LABELS]),
        (RAW.reshape(120, 64).astype(">i8"), LABELS.astype(float)),
        (np.asfortranarray(RAW), np.eye(3, dtype=bool)[LABELS][..., None]),
        (UNIT, LABELS),
        (UNIT.reshape(120, 8, 8, 1), LABELS),
    ],
)
def test_data_as_users_save_it_trains_the_same_network(run, x, y):
    write_data(x, y)
    run(f"{SMALL} --save net.npz")
    assert_saved(trained_by_sgd(UNIT), ROUNDING)


def test_capital_keys_and_other_entries_do_no_harm(run):
    write_data(RAW, x_train=None, X_train=RAW[:90].reshape(90, 64), notes=np.array([{}]))
    run(f"{SMALL} --save net.npz")
    assert_saved(trained_by_sgd(UNIT), ROUNDING)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y_test": None}, "data.npz lacks y_test: it holds x_train, y_train, x_test"),
        ({"y_train": LABELS[:90].astype(object)}, "Python objects"),
        ({"y": LABELS.astype(str)}, "y_train in data.npz must hold real numbers, got text"),
        ({"y_train": LABELS[:89]}, "has 90 rows, but y_train has 89"),
        ({"y": LABELS - 1}, "must number the classes 0, 1, 2 and so on, got -1"),
        ({"y": LABELS + 0.5}, "must number the classes"),
        ({"y": LABELS * 10**9}, "must number the classes"),
        ({"y": np.ones((120, 3))}, "row 0 is not one-hot"),
        ({"y": PIXELS}, "labels or one-hot rows, got the shape (90, 4, 4)"),
        (
            {"x": np.where(np.arange(120)[:, None] == 97, np.nan, X)},
            "x_test in data.npz must hold finite numbers, got nan in row 7",
        ),
        ({"x_test": PIXELS[:0]}, "got the shape (0, 4, 4)"),
        ({"x_test": PIXELS[90:].reshape(30, 2, 8)}, "but the test examples (2, 8)"),
    ],
)
def test_bad_data_is_refused(refuse, changes, cause):
    write_data(**changes)
    assert cause in refuse(SMALL)


def test_bad_files_are_refused(refuse):
    Path("table.txt").write_text("1,2,3\n")
    Path("half.npz").write_bytes(Path("data.npz").read_bytes()[:900])
    assert "table.txt is not an .npz file" in refuse("train --data table.txt")
    assert "half.npz is damaged" in refuse("train --data half.npz")
    assert "'absent', which is not there" in refuse("train --data absent")
    assert "root holds none of train-images" in refuse("train --data root")
    assert "absent.npz: No such file" in refuse("evaluate absent.npz")
    assert "data.npz is not a saved fastnet network" in refuse("export data.npz net.onnx")
