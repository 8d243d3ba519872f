"""`skl2onnx.to_onnx` takes the estimators with no registering."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, neural_network
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastnet import functions
from fastnet.sklearn import MLPClassifier, MLPRegressor

skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = load_iris(return_X_y=True)
NAMES = np.array(["1", "bé", "c"])[y]
SETTINGS = {"hidden_layer_sizes": (6, 5), "max_iter": 20, "learning_rate_init": 0.02, "random_state": 0}


def run(model, dtype=np.float32, **options):
    converted = skl2onnx.to_onnx(model, X[:1].astype(dtype), **options)
    session = onnxruntime.InferenceSession(converted.SerializeToString())
    outputs = session.run(None, {"X": X.astype(dtype)})
    return {output.name: value for output, value in zip(session.get_outputs(), outputs, strict=True)}


def fitted(estimator, targets):
    return make_pipeline(StandardScaler(), estimator).fit(X, targets)


@pytest.mark.parametrize(
    "labels", [NAMES, NAMES.astype(object)[::-1], y * 7 - 7, y == 1, y + 1.0], ids=lambda y: y.dtype
)
def test_a_pipeline_gives_labels_and_their_probabilities(labels):
    pipeline = fitted(MLPClassifier(**SETTINGS), labels)
    outputs = run(pipeline)
    assert_array_equal(outputs["output_label"], pipeline.predict(X))
    probabilities = [[row[label] for label in pipeline.classes_.tolist()] for row in outputs["output_probability"]]
    assert_allclose(probabilities, pipeline.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("labels", [NAMES, y == 1, np.eye(3, dtype=int)[y]], ids=["text", "binary", "multi-label"])
def test_without_zipmap_in_float64(labels):
    pipeline = fitted(MLPClassifier(activation=["gelu", "leaky_relu"], **SETTINGS), labels)
    outputs = run(pipeline, np.float64, options={"zipmap": False})
    assert_array_equal(outputs["label"], pipeline.predict(X))
    assert_allclose(outputs["probabilities"], pipeline.predict_proba(X), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("loss", "targets"),
    [("squared_error", X), ("poisson", y), (functions.Quantile([0.1, 0.9]), y)],
    ids=["4", "exp", "2"],
)
def test_a_regressor_gives_a_column_for_each_output(loss, targets):
    pipeline = fitted(MLPRegressor(loss, **SETTINGS), targets)
    assert_allclose(run(pipeline)["variable"], pipeline.predict(X).reshape(len(X), -1), rtol=1e-5, atol=1e-5)


def test_a_search_converts_its_best_estimator():
    search = GridSearchCV(MLPClassifier(**SETTINGS), {"alpha": [0, 1]}, cv=2).fit(X, NAMES)
    assert_array_equal(run(search)["output_label"], search.predict(X))


def test_the_outputs_are_declared_as_scikit_learns_are():
    ours, theirs = (
        skl2onnx.to_onnx(fitted(kind(**SETTINGS), NAMES), X[:1]).graph.output
        for kind in (MLPClassifier, neural_network.MLPClassifier)
    )
    assert list(ours) == list(theirs)


def test_a_subclass_converts_alike_the_first_time_and_later():
    class Own(MLPClassifier):
        pass

    model = Own(**SETTINGS).fit(X, NAMES)
    for _ in range(2):
        outputs = run(model)
        assert list(outputs) == ["output_label", "output_probability"]
        assert_array_equal(outputs["output_label"], model.predict(X))


def test_a_classifier_takes_the_options_of_scikit_learns():
    model = MLPClassifier(**SETTINGS).fit(X, NAMES)
    assert_array_equal(
        run(model, options={"zipmap": False, "output_class_labels": True})["class_labels"], model.classes_
    )
    assert_array_equal(model.classes_[run(model, options={"nocl": True})["output_label"]], model.predict(X))
    assert_allclose(run(model, options={"zipmap": "columns"})["sc"], model.predict_proba(X)[:, 2], atol=1e-5)


@pytest.mark.parametrize(
    "around",
    [
        lambda mlp: ensemble.StackingClassifier([("mlp", mlp)], mlp, cv=2),
        lambda mlp: ensemble.VotingClassifier([("a", mlp), ("b", mlp)], voting="soft", flatten_transform=False),
        lambda mlp: ensemble.BaggingClassifier(mlp, 2, max_features=3, random_state=0),
        lambda mlp: CalibratedClassifierCV(make_pipeline(StandardScaler(), mlp), cv=2),
        OneVsRestClassifier,
        MultiOutputClassifier,
    ],
    ids=["stacking", "voting", "bagging", "calibration", "one-vs-rest", "multi-output"],
)
def test_a_classifier_converts_inside_a_meta_estimator(around):
    model = around(MLPClassifier(**SETTINGS))
    model.fit(X, np.column_stack([NAMES, NAMES[::-1]]) if around is MultiOutputClassifier else NAMES)
    labels, probabilities = run(model, options={"zipmap": False}).values()
    assert_array_equal(labels, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    "around",
    [
        lambda mlp: ensemble.StackingRegressor([("mlp", mlp)], mlp, cv=2),
        lambda mlp: ensemble.VotingRegressor([("a", mlp), ("b", mlp)]),
        lambda mlp: ensemble.BaggingRegressor(mlp, 2, max_features=3, random_state=0),
        MultiOutputRegressor,
    ],
    ids=["stacking", "voting", "bagging", "multi-output"],
)
def test_a_regressor_converts_inside_a_meta_estimator(around):
    model = around(MLPRegressor(**SETTINGS)).fit(X, X[:, :2] if around is MultiOutputRegressor else y)
    assert_allclose(run(model)["variable"], model.predict(X).reshape(len(X), -1), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports",
    ["import skl2onnx, fastnet.sklearn", "import fastnet.sklearn; assert 'skl2onnx' not in sys.modules"],
    ids=["skl2onnx first", "fastnet first"],
)
def test_the_first_conversion_needs_no_order_of_imports(imports):
    script = f"""if True:
        import importlib.util, sys, numpy as np
        {imports}
        from sklearn.multiclass import OneVsRestClassifier
        model = OneVsRestClassifier(fastnet.sklearn.MLPClassifier(max_iter=1)).fit(np.eye(3), [*"abc"])
        assert importlib.util.find_spec("skl2onnx")  # which is no import yet
        from skl2onnx import to_onnx
        print(*[each.name for each in to_onnx(model, np.eye(3, dtype="f")).graph.output])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=240)
    assert done.stdout == "output_label output_probability\n", done.stderr
