"""Each release's files and pickles load, predict what they did, and train on to the release's result."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastnet import Ensemble, Network
from tests.release import subjects

HERE = Path(__file__).parent
RESULTS = {path.parent.name: json.loads(path.read_text(encoding="utf-8")) for path in HERE.glob("*/results.json")}

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::sklearn.exceptions.InconsistentVersionWarning"
)


def each_saved(names):
    """Run a test on each file and pickle that a release left under one of these names."""
    paths = sorted(path for path in HERE.glob("*/*") if path.stem in names)
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}/{path.name}")


def load(path):
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes())
    return (Ensemble if path.stem == "ensemble" else Network).load(path, [subjects.SOFTSIGN])


def released(path):
    return RESULTS[path.parent.name][path.stem]


def assert_within_rounding(path, results, expected):
    tolerance = 1e-5 if path.stem.endswith("float32") else 1e-11
    assert results.keys() == expected.keys()
    for key, values in expected.items():
        assert_allclose(results[key], values, rtol=0, atol=tolerance, err_msg=key)


@each_saved(subjects.MODELS)
def test_a_model_predicts_what_it_did(path):
    assert_within_rounding(path, subjects.predictions(load(path)), released(path)["predictions"])


@each_saved(subjects.MODELS)
@pytest.mark.parametrize("pickled_again", [False, True])
def test_a_model_trains_on_as_it_would_have(path, pickled_again):
    model = pickle.loads(pickle.dumps(load(path))) if pickled_again else load(path)
    _, train_on = subjects.MODELS[path.stem]
    assert_within_rounding(path, train_on(model), released(path)["trained on"])


@each_saved(subjects.MODELS)
def test_a_loaded_model_and_a_new_one_have_the_same_settings_and_attributes(path):
    make, _ = subjects.MODELS[path.stem]
    loaded, new = load(path), make()
    assert repr(loaded) == repr(new)
    for attribute in {*released(path)["attributes"], *subjects.public_attributes(new)}:
        assert type(getattr(loaded, attribute)) is type(getattr(new, attribute)), attribute


@each_saved(["network_float32"])
def test_a_network_keeps_its_optimizer_and_threads(path):
    net = load(path)
    assert (net.optimizer.lr, net.optimizer.momentum, net.threads) == (0.05, 0.9, 2)


@each_saved(["network_own_function"])
def test_a_network_keeps_its_columns_names(path):
    reversed_columns = pd.DataFrame(subjects.X[:6]).add_prefix("x").iloc[:, ::-1]
    assert_within_rounding(path, {"outputs": load(path).predict(reversed_columns)}, released(path)["predictions"])


@each_saved(subjects.COMMANDS)
def test_what_the_command_saved_gives_its_answers_in_python_and_when_saved_again(path, tmp_path):
    net, expected = load(path), released(path)
    outputs = np.column_stack([values for name, values in expected.items() if name != "label"])
    assert_allclose(net.predict(subjects.COMMANDS[path.stem][0][:6].reshape(6, -1)), outputs, rtol=1e-11)
    net.save(tmp_path / "again.npz")
    columns = subjects.predicted_by_command(tmp_path / "again.npz", subjects.write_data(path.stem, tmp_path))
    assert list(columns) == list(expected)
    assert_allclose(list(columns.values()), list(expected.values()), rtol=1e-11)


@each_saved(subjects.SETTINGS.keys() - {"early_stopping"})
def test_a_setting_equals_a_new_one_and_trains_as_it_did(path):
    argument, new = subjects.SETTINGS[path.stem]
    assert load(path) == new
    assert_within_rounding(path, subjects.fit_with(argument, load(path)), released(path))


@each_saved(["early_stopping"])
def test_early_stopping_takes_the_same_steps_and_keeps_the_epoch_that_is_really_best(path):
    """These releases went by `history.loss`, which is taken with dropout and before each step."""
    parameters, training_losses = [], []

    def note(net, history):
        parameters.append(subjects.flat(net.weights, net.biases))
        training_losses.append((4 * net.loss(subjects.X, subjects.LABELS) - history.val_loss[-1]) / 3)  # ¼ is held out

    assert load(path) == subjects.SETTINGS["early_stopping"][1]
    results = subjects.fit_with("early_stopping", load(path), callbacks=[note])
    assert results["parameters"] == parameters[np.argmin(training_losses)]
    assert_within_rounding(path, results | {"parameters": parameters[np.argmin(results["loss"])]}, released(path))


@each_saved(["adam", "adamw"])
def test_an_adam_is_not_lazy_and_can_be_made_so(path):
    assert load(path).lazy is False
    assert replace(load(path), lazy=True).lazy


@each_saved(["history"])
def test_a_history_keeps_its_epochs(path):
    assert load(path) == subjects.HISTORY
