"""Regressions, and how the task is chosen."""

import re

import numpy as np
import pytest

from fastnet import Network, functions, optim
from tests.cli.networks.small_data import LABELS, SMALL, TABLE, TEST, TRAIN, X, assert_saved, epoch_lines, write_data


@pytest.mark.parametrize(
    ("y", "flags", "task"),
    [
        (LABELS, "--output identity --task classification", "3 classes"),
        (LABELS, "--output identity --sizes 16 1", "1 regression target"),
        (LABELS % 2, "--task regression", "1 regression target"),
        (LABELS * 2, "--output identity", "1 regression target"),
        (np.arange(120) % 21, "--output identity", "1 regression target"),
    ],
)
def test_the_task_of_an_identity_output(run, y, flags, task):
    write_data(y=y)
    first, second, *_ = run(f"{SMALL} {flags}").splitlines()
    assert task in first
    assert "output='identity'" in second


def test_targets_that_suit_either_task_are_refused(refuse):
    assert "add --task classification or --task regression" in refuse(f"{SMALL} --output identity")


def test_a_saved_regression_stays_one_on_targets_of_0_and_1(run):
    run(f"{SMALL} --output identity --sizes 16 1 --save net.npz")
    write_data(y=LABELS % 2, x_train=None, y_train=None)
    assert "RMSE" in run("evaluate net.npz --data data.npz")


@pytest.mark.parametrize(
    ("y", "flags"),
    [
        (TABLE[:, 0] // 2 + TABLE[:, 1] // 9, ""),
        (TABLE @ [900.5, -2000, 0, 10], "--activation relu --dtype float32 --momentum 0.9"),
        (TABLE[:, :3] * [1e-4, 1, 1e4], "--sizes 4 3"),
        (TABLE[:, 0], "--sizes 4 400 1 --validation 0.2 --early-stopping 30"),
    ],
)
def test_an_identity_output_trains_a_regression_in_the_datas_units(run, y, flags):
    write_data(TABLE, y)
    out = run(f"train --data data.npz --seed 1 --output identity --save net.npz {flags}")
    Y = y[90:].reshape(30, -1)
    errors = (Network.load("net.npz").predict(TABLE[90:]) - Y) ** 2
    expected = np.column_stack([np.sqrt(errors.mean(axis=0)), 1 - errors.mean(axis=0) / Y.var(axis=0)])
    assert expected[:, 1].mean() > 0.9
    write_data(TABLE, y, x_train=None, y_train=None)
    for text in out, run("evaluate net.npz --data data.npz"):
        scores = re.findall(r"RMSE (\S+), R2 ([-.\d]+)", text)[-len(expected) :]
        np.testing.assert_allclose(np.array(scores, float), expected, rtol=1e-3)
        assert not re.search("classes| / 30", text)


@pytest.mark.parametrize("outputs", [2, 6])
def test_each_output_is_scored_in_its_own_units(run, outputs):
    Y = TABLE[:, np.arange(outputs) % 4] * 100.0 ** np.arange(outputs)
    Y[:, 0] = 0.5
    write_data(TABLE, Y)
    out = run(f"{SMALL} --output identity --save net.npz")
    squares = np.mean((Network.load("net.npz").predict(TABLE[90:]) - Y[90:]) ** 2, axis=0)
    explained = 1 - squares[1:] / Y[90:, 1:].var(axis=0)
    words = ["undefined", *(f"{each:.4f}" for each in explained)]
    scores = [f"RMSE {np.sqrt(square):.5g}, R2 {word}" for square, word in zip(squares, words, strict=True)]
    for text in out, run("evaluate net.npz --data data.npz"):
        assert re.findall(r"Score of output (\d): (.*)", text) == [(str(j), each) for j, each in enumerate(scores)]
    ends = f"R2 from {explained.min():.4f} for output {explained.argmin() + 1} to {explained.max():.4f}"
    assert (f"output 0 {scores[0]}; output 1 {scores[1]}" if outputs == 2 else ends) in epoch_lines(out)[-1]


def test_a_regression_learns_constant_targets(run):
    write_data(TABLE, np.full(120, 7e5))
    assert "R2 undefined" in run(f"{SMALL} --output identity --save net.npz")
    np.testing.assert_allclose(Network.load("net.npz").predict(TABLE), 7e5, rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "flags", "cause"),
    [
        ({"y": X[:, 0]}, "--class-weight balanced", "--class-weight needs classes"),
        ({"y": X[:, :2]}, "--sizes 16 3", "each of its 2 regression targets"),
        ({"y_test": X[90:, :2]}, "", "but y_test has 2"),
    ],
)
def test_what_does_not_suit_a_regression_is_refused(refuse, changes, flags, cause):
    write_data(**changes)
    assert cause in refuse(f"{SMALL} --output identity {flags}")


@pytest.mark.parametrize(
    ("y", "flags", "Y"),
    [
        (np.eye(3)[LABELS], "", np.eye(3)[LABELS]),
        (LABELS, "--task classification", np.eye(3)[LABELS]),
        (LABELS, "--sizes 16 15 3", np.eye(3)[LABELS]),
        (LABELS % 2, "", np.eye(2)[LABELS % 2]),
        (LABELS % 2, "--sizes 16 15 1", LABELS[:, None] % 2),
    ],
)
def test_an_identity_output_still_classifies_what_can_only_be_classes(run, y, flags, Y):
    write_data(y=y)
    run(f"{SMALL} --output identity --save net.npz {flags}")
    net = Network([16, 15, Y.shape[1]], 1, output="identity")
    net.SGD((TRAIN[0], Y[:90]), 3, 10, 0.03)
    assert_saved(net)
    net.save("net.npz")
    assert f"Right: {net.evaluate((TEST[0], y[90:]))} / 30" in run("evaluate net.npz --data data.npz")


@pytest.mark.parametrize(
    ("flags", "output"),
    [
        ("--cost absolute", "identity"),
        ("--cost huber --activation gelu", "identity"),
        ("--cost huber --output sigmoid", "sigmoid"),
        ("--cost poisson", "exp"),
        ("--output exp", "exp"),
    ],
)
def test_costs_and_outputs_for_amounts_never_classify(run, flags, output):
    write_data(y=LABELS % 2)
    out = run(f"{SMALL} {flags} --save net.npz")
    net = Network.load("net.npz")
    assert (net.output, net.sizes[-1]) == (output, 1)
    rmse = np.sqrt(np.mean((net.predict(TEST[0])[:, 0] - TEST[1] % 2) ** 2))
    for text in epoch_lines(out)[-1], run("evaluate net.npz --data data.npz"):
        assert float(re.search(r"RMSE (\S+),", text)[1]) == pytest.approx(rmse, rel=1e-4)
    assert "class" not in out


def test_an_exp_output_learns_large_counts_in_their_own_units(run):
    counts = np.round(np.exp(4 + TABLE[:, :2] / 40))
    write_data(TABLE, counts)
    run("train --data data.npz --seed 1 --cost poisson --sizes 4 2 --epochs 150 --save net.npz")
    np.testing.assert_allclose(Network.load("net.npz").predict(TABLE), counts, rtol=0.1)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cost poisson", "must be at least 0 for poisson, got -5.0 in row 29"),
        ("--cost poisson --output identity", "needs --output exp"),
        ("--cost huber --class-weight balanced", "--cost huber makes data.npz a regression"),
        ("--output exp --data sample", "--output exp is for a regression, but --data sample holds classes"),
    ],
)
def test_what_does_not_suit_a_cost_for_amounts_is_refused(refuse, flags, cause):
    write_data(y=np.append(LABELS[:-1], -5))
    assert cause in refuse(f"{SMALL} {flags}")


def test_a_huber_network_from_lbfgs_is_scored_as_a_regression(run):
    pytest.importorskip("threadpoolctl")
    net = Network([16, 1], 0, output="identity", cost=functions.Huber(0.5))
    net.fit(TRAIN[0], TRAIN[1] % 2, epochs=2, optimizer=optim.LBFGS())
    net.save("net.npz")
    write_data(X, LABELS % 2)
    rmse = np.sqrt(np.mean((net.predict(TEST[0])[:, 0] - TEST[1] % 2) ** 2))
    assert f"RMSE {rmse:.5g}" in run("evaluate net.npz --data data.npz")


def test_quantiles_are_scored_by_their_loss_and_coverage(run):
    net = Network([16, 2], 0, output="identity", cost=functions.Quantile([0.25, 0.75]))
    net.weights[0][:], net.biases[0][:] = 0, [0.5, 1.5]
    net.save("net.npz")
    write_data(X, np.arange(120) % 3)
    assert run("evaluate net.npz --data data.npz").splitlines()[-3:] == [
        "Score: quantile loss 0.58333",
        "Level 0.25: 33.3% of the targets are at or below its output",
        "Level 0.75: 66.7% of the targets are at or below its output",
    ]


@pytest.mark.parametrize(
    ("y", "flags", "advice"),
    [
        (LABELS + 0.5, "", "--task regression"),
        (LABELS * 40, "--sizes 16 8 1", "--task regression"),
        (LABELS + 0.5, "--task regression --output sigmoid", "--output identity"),
        (LABELS * 40, "--cost huber --output sigmoid", "--output identity"),
    ],
)
def test_amounts_for_a_classifiers_output_get_an_error_that_names_the_flag(refuse, y, flags, advice):
    write_data(y=y)
    assert advice in refuse(f"{SMALL} {flags}")
