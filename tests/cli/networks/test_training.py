"""`fastnet train` on classes: each flag reaches the library."""

import logging
import re
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from fastnet import EarlyStopping, Network, mnist, optim
from fastnet.augment import Distort
from tests.cli.networks.small_data import LABELS, SMALL, TEST, TRAIN, X, assert_saved, epoch_lines, write_data
from tests.support.inside import loading


def test_the_default_is_the_reference_on_the_sample(run, capsys):
    train_data, test_data = mnist.load_sample()
    out = run("train --save net.npz")
    net = Network([784, 15, 10], int(re.search(r"seed (\d+)", out)[1]))
    net.SGD(train_data, 30, 10, 3.0, test_data)
    assert epoch_lines(out) == capsys.readouterr().out.splitlines()
    assert "the sample of MNIST" in out
    assert_saved(net)


def test_a_folder_and_mnist_are_read_like_the_sample(run):
    sources = ("sample", "mnist", "root/mnist")
    sample, *others = (epoch_lines(run(f"train --epochs 2 --seed 0 --data {source}")) for source in sources)
    assert len(sample) == 2
    assert others == [sample, sample]


def test_every_option_of_sgd_reaches_the_network(run):
    out = run(
        f"{SMALL} --sizes 16 7 5 4 --activation relu tanh --output softmax --cost quadratic --init scaled "
        "--dtype float32 --batch-size 7 --eta 0.5 --threads 1 --save net.npz"
    )
    settings = {"output": "softmax", "cost": "quadratic", "init": "scaled", "dtype": "float32"}
    net = Network([16, 7, 5, 4], 1, activation=["relu", "tanh"], **settings)
    net.SGD((TRAIN[0], np.eye(4)[TRAIN[1]]), 3, 7, 0.5)
    assert "Training with SGD" in out
    assert Network.load("net.npz").threads == 1
    assert_saved(net)


def test_one_output_serves_two_classes(run):
    write_data(y=LABELS == 0)
    run(f"{SMALL} --sizes 16 1 --cost cross_entropy --save net.npz")
    net = Network([16, 1], 1, cost="cross_entropy")
    net.SGD((TRAIN[0], TRAIN[1] == 0), 3, 10, 0.03)
    assert_saved(net)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ("--optimizer sgd", {}),
        ("--optimizer adam", {"optimizer": optim.Adam()}),
        ("--optimizer adamw --lr 0.02", {"optimizer": optim.AdamW(0.02)}),
        ("--optimizer adamw --weight-decay 0", {"optimizer": optim.AdamW(weight_decay=0)}),
        ("--weight-decay 0.01", {"optimizer": optim.SGD(3, weight_decay=0.01)}),
        ("--momentum 0.9 --nesterov", {"optimizer": optim.SGD(0.3, 0.9, nesterov=True)}),
        ("--schedule cosine --batch-size 32", {"schedule": optim.Cosine(), "batch_size": 32}),
        (
            "--schedule plateau --validation 0.3 --epochs 40",
            {"schedule": optim.Plateau(), "validation": 0.3, "epochs": 40},
        ),
        ("--dropout 0.25", {"dropout": 0.25}),
        ("--dropout 0", {}),
        ("--class-weight balanced", {"class_weight": "balanced"}),
        ("--augment", {"augment": Distort((4, 4))}),
        ("--validation 0.2", {"validation": 0.2}),
    ],
)
def test_an_option_of_fit_switches_to_fit_and_reaches_it(run, flags, arguments):
    out = run(f"{SMALL} {flags} --save net.npz")
    net = Network([16, 15, 3], 1)
    history = net.fit(*TRAIN, **{"epochs": 3, "batch_size": 10, "optimizer": optim.SGD(3), **arguments})
    assert f"Training with fit, because of {flags.split()[0]}" in out
    assert epoch_lines(out)[-1].startswith(f"Epoch {len(history) - 1} : {net.evaluate(TEST)} / 30, loss ")
    assert Network.load("net.npz").history.lr == history.lr
    assert_saved(net)


def test_early_stopping_names_the_epoch_that_it_keeps(run):
    out = run(f"{SMALL} --epochs 200 --validation 0.3 --early-stopping 4 --save net.npz")
    net = Network([16, 15, 3], 1)
    history = net.fit(
        *TRAIN, epochs=200, batch_size=10, optimizer=optim.SGD(3), validation=0.3, early_stopping=EarlyStopping(4)
    )
    assert len(epoch_lines(out)) == len(history) < 200
    assert f"Kept epoch {len(history) - 5} : {net.evaluate(TEST)} / 30" in out
    assert_saved(net)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_plot_writes_the_format_of_its_suffix(run, name, start):
    assert "because of --plot" in run(f"{SMALL} --plot {name}")
    assert Path(name).read_bytes().startswith(start)


def test_compiling_is_announced_and_not_timed(run, monkeypatch):
    clock, delay = time.perf_counter, []

    def compile_slowly_once():
        if not delay:
            logging.getLogger("fastnet").info("Compiling the kernels")
            loading.as_if_compiling(lambda: delay.append(1000))

    monkeypatch.setattr(time, "perf_counter", lambda: clock() + sum(delay))
    with loading.before_each_load(compile_slowly_once):
        out = run("train --epochs 3 --sizes 784 37 10")  # a shape for which no other test has left a plan
    seconds, rate = re.search(r"Trained in (\S+) s, (\S+) rows per second", out).groups()
    assert out.index("Compiling the kernels") < out.index("Epoch 0")
    assert float(seconds) < 1000
    assert 3 * 6000 / int(rate.replace(",", "")) == pytest.approx(float(seconds), abs=1e-3)


def test_many_classes_need_no_one_hot_matrix(run):
    rows = 3000
    write_data(x_train=np.resize(X, (rows, 16)), y_train=np.arange(rows), x_test=TEST[0])
    command = "train --data data.npz --epochs 1 --sizes 16 2 3000"
    run(command)  # compiling takes memory too
    tracemalloc.start()
    try:
        run(command)
        assert tracemalloc.get_traced_memory()[1] < rows * rows
    finally:
        tracemalloc.stop()


def test_the_textbooks_recipe_ends_by_naming_flags_that_get_95_percent(run):
    command = run("train --seed 0 --save net.npz").splitlines()[-1].partition("run: fastnet ")[2]
    out = run(f"{command} --seed 0")
    assert int(re.search(r"(\d+) / 1000", epoch_lines(out)[-1])[1]) >= 950
    assert "textbook" not in out
