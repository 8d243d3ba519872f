import io
import math

import numpy as np
import pytest

from fastnet import History, Network, plots, reference

matplotlib = pytest.importorskip("matplotlib")
pyplot = pytest.importorskip("matplotlib.pyplot")
pandas = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")

# The network's outputs are the first three inputs.
X = np.array([[0.9, 0, 0, 1], [0, 0.6, 0, 1], [0, 0.8, 0.1, 1], [0, 0, 0.7, 1], [0.2, 0, 0.5, 1]])
LABELS = np.array([0, 0, 2, 1, 2])
COUNTS = [[1, 1, 0], [0, 0, 1], [0, 1, 1]]
FIRST, SECOND = History([4, 3], [math.nan] * 2, [math.nan] * 2), History([9, 8, 7], [6, 5, 4], [0.1, 0.2, 0.3])


@pytest.fixture(autouse=True)
def _no_display():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def net():
    net = Network([4, 3], output="identity")
    net.weights, net.biases = [np.eye(4, 3)], [np.zeros(3)]
    return net


def svg(figure):
    with matplotlib.rc_context({"svg.fonttype": "none"}), io.StringIO() as file:
        figure.savefig(file, format="svg")
        return file.getvalue()


def curves(figure):
    return [[line.get_ydata().tolist() for line in ax.lines] for ax in figure.axes]


def test_learning_curves_show_what_was_measured():
    nothing = [math.nan] * 2
    assert curves(plots.learning_curves(History([4, 3], [5, 6], [0.1, 0.2]))) == [[[4, 3], [5, 6]], [[0.1, 0.2]]]
    assert curves(plots.learning_curves(History([4, 3], [5, 6], nothing))) == [[[4, 3], [5, 6]]]
    assert curves(plots.learning_curves(History([4, 3], nothing, nothing))) == [[[4, 3]]]


def legends(figure):
    return [[text.get_text() for text in ax.get_legend().texts] for ax in figure.axes if ax.get_legend()]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plots.learning_curves([FIRST, SECOND]),
        lambda: plots.learning_curves(SECOND, figure=plots.learning_curves(FIRST)),
    ],
)
def test_runs_are_overlaid_each_in_its_own_colour(draw):
    figure = draw()
    assert curves(figure) == [[[4, 3], [9, 8, 7], [6, 5, 4]], [[0.1, 0.2, 0.3]]]
    assert legends(figure) == [["run 1, training", "run 2, training", "run 2, validation"], ["run 2"]]
    loss, accuracy = figure.axes
    styles = [(line.get_color(), line.get_linestyle()) for line in (*loss.lines, *accuracy.lines)]
    assert styles == [("C0", "-"), ("C1", "-"), ("C1", "--"), ("C1", "--")]
    assert loss.get_position().x1 < accuracy.get_position().x0


def test_runs_keep_their_names_and_a_lone_one_needs_none():
    assert legends(plots.learning_curves(SECOND)) == [["training", "validation"]]
    figure = plots.learning_curves(FIRST, figure=plots.learning_curves({"_child $^$": SECOND, 0.1: FIRST}))
    names = ["_child $^$, training", "_child $^$, validation", "0.1, training", "run 3, training"]
    assert legends(figure) == [names, ["_child $^$"]]
    assert ">_child $^$</text>" in svg(figure)


def test_more_runs_than_colours_still_differ():
    lines = plots.learning_curves([FIRST] * 12).axes[0].lines
    assert len({(matplotlib.colors.to_hex(line.get_color()), line.get_marker()) for line in lines}) == 12


def test_other_drawings_are_not_drawn_over(net):
    ax = plots.confusion_matrix(net, X, LABELS)
    for draw in (
        lambda: plots.learning_curves(FIRST, figure=ax.figure),
        lambda: plots.weights(net, figure=ax.figure),
        lambda: plots.mistakes(net, X, LABELS, figure=ax.figure),
        lambda: plots.confusion_matrix(net, X, LABELS, ax=ax),
    ):
        with pytest.raises(ValueError, match="must be empty"):
            draw()


@pytest.mark.parametrize(("kind", "form"), [(reference.BatchNetwork, sparse.coo_matrix), (reference.LoopNetwork, list)])
def test_a_reference_network_is_drawn_like_its_twin(kind, form):
    def drawn(net):
        figures = plots.mistakes(net, form(X), LABELS), plots.weights(net)
        axes = plots.confusion_matrix(net, form(X), LABELS), *figures[0].axes, *figures[1].axes
        return [(ax.get_title(), ax.images[0].get_array().tolist()) for ax in axes]

    assert drawn(kind([4, 2, 3], 0)) == drawn(Network([4, 2, 3], 0))


@pytest.mark.parametrize(
    ("inputs", "y"),
    [
        (X, LABELS),
        (X.tolist(), LABELS[:, None].astype(np.uint8)),
        (sparse.coo_matrix(X), np.eye(3)[LABELS]),
        (pandas.DataFrame(X, index=[4, 3, 2, 1, 0]), pandas.Series(LABELS, index=[4, 3, 2, 1, 0], dtype="Int64")),
        (X, pandas.get_dummies(LABELS)),
    ],
)
def test_confusion_and_mistakes_from_any_form_of_data(net, inputs, y):
    ax = plots.confusion_matrix(net, inputs, y)
    assert ax.images[0].get_array().tolist() == COUNTS
    assert {text.get_position() for text in ax.texts} == {(0, 0), (1, 0), (2, 1), (1, 2), (2, 2)}
    assert ax.get_title() == "2 of 5 right"

    axes = plots.mistakes(net, inputs, y, count=2).axes
    assert [(ax.get_title(), ax.get_ylabel()) for ax in axes] == [
        ("1 (0.80)\ntruly 2", "row 2"),
        ("2 (0.70)\ntruly 1", "row 3"),
    ]
    np.testing.assert_array_equal(axes[0].images[0].get_array(), X[2].reshape(2, 2))


def test_one_output_is_two_classes():
    net = Network([4, 1], output="identity")
    net.weights, net.biases = [np.eye(4, 1)], [np.zeros(1)]
    y = [False, False, False, False, True]
    assert plots.confusion_matrix(net, X, y).images[0].get_array().tolist() == [[3, 1], [1, 0]]
    assert [ax.get_title() for ax in plots.mistakes(net, X, y).axes] == ["1 (0.90)\ntruly 0", "0 (0.80)\ntruly 1"]


def test_no_mistakes_says_so(net):
    assert "No mistakes" in svg(plots.mistakes(net, X, net.classify(X)))


def test_class_names_stay_text(net):
    names = ["$5 to $10", r"$\nonsense^$", "_x"]
    matrix = svg(plots.confusion_matrix(net, X, LABELS, class_names=names).figure)
    gallery = svg(plots.mistakes(net, X, LABELS, class_names=names))
    for name in names:
        assert matrix.count(f">{name}</text>") == 2
        assert f">truly {name}</text>" in gallery


def test_many_classes_thin_the_names_and_keep_them_in_place():
    net = Network([4, 100], 0)
    ax = plots.confusion_matrix(net, X, LABELS)
    assert [label.get_text() for label in ax.get_yticklabels()] == [str(tick) for tick in ax.get_yticks()]
    assert 10 < len(ax.get_yticks()) <= 30
    assert not ax.texts


@pytest.mark.parametrize("shape", [(2, 3), (1, 2, 3)])
def test_weights_put_zero_in_the_middle_of_the_scale(shape):
    net = Network([6, 3, 2], 0)
    net.weights[0][:, 0], net.weights[0][:, 1] = [-4, -2, 0, 0, 1, 2], 0
    first, second = (ax.images[0].get_array() for ax in plots.weights(net, count=2, shape=shape).axes)
    np.testing.assert_array_equal(first, np.reshape([0, 0.25, 0.5, 0.5, 0.625, 0.75], shape))
    np.testing.assert_array_equal(second, np.full(shape, 0.5))


def test_plots_of_a_scaled_network_are_in_the_units_of_the_inputs():
    rows = np.random.default_rng(0).normal(size=(60, 4)) * [1, 1000, 0.01, 5] + [0, 5000, 3, 0]
    labels = (rows[:, 1] > 5000).astype(int)
    scaled, plain = (Network([4, 3, 2], 0, output="softmax") for _ in range(2))
    scaled.fit(rows, labels, epochs=2, scale=True)
    first = scaled.weights[0] * scaled.scaling.input_factor[:, None]
    plain.weights = [first, scaled.weights[1]]
    plain.biases = [scaled.biases[0] - scaled.scaling.input_shift @ first, scaled.biases[1]]

    def images(net):
        axes = *plots.weights(net).axes, plots.confusion_matrix(net, rows, labels)
        axes += (*plots.mistakes(net, rows, 1 - labels, count=2).axes,)
        return [ax.images[0].get_array() for ax in axes]

    assert len(images(scaled)) == 6
    np.testing.assert_allclose(images(scaled), images(plain), atol=1e-9)


def test_given_figures_and_axes_are_drawn_on_without_pyplot(net):
    parts = matplotlib.figure.Figure().subfigures(4)
    ax = parts[3].subplots()
    assert plots.learning_curves(net.fit(X, LABELS, epochs=2), figure=parts[0]) is parts[0]
    assert plots.mistakes(net, X, LABELS, figure=parts[1]) is parts[1]
    assert plots.weights(net, figure=parts[2]) is parts[2]
    assert plots.confusion_matrix(net, X, LABELS, ax=ax) is ax
    assert [len(part.axes) for part in parts] == [1, 3, 3, 1]
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda net: plots.learning_curves(net.history), "at least one epoch"),
        (lambda net: plots.learning_curves(None), "history must be what fit returns"),
        (lambda net: plots.confusion_matrix(net, X, LABELS[:4]), r"y must have shape \(5,\)"),
        (lambda net: plots.confusion_matrix(net, X, LABELS + 1), r"from 0 to 2 .* got \[3\] in row 2"),
        (lambda net: plots.confusion_matrix(net, X, LABELS / 2), r"got \[0.5\] in row 3"),
        (lambda net: plots.confusion_matrix(net, X, list("abcab")), "got text such as 'a'"),
        (lambda net: plots.confusion_matrix(net, X, np.ma.masked_equal(LABELS, 1)), r"got \[nan\] in row 3"),
        (lambda net: plots.learning_curves({}), "at least one run"),
        (lambda net: plots.learning_curves([FIRST, None]), "got a NoneType"),
        (lambda net: plots.weights(None), "net must be a Network"),
        (lambda net: plots.mistakes(reference.BatchNetwork([4, 3]), X * np.nan, LABELS), "got NaN in row 0"),
        (lambda net: plots.confusion_matrix(reference.BatchNetwork([5, 3]), X, LABELS), r"shape \(rows, 5\)"),
        (lambda net: plots.confusion_matrix(net, X, np.ones((5, 3))), "one-hot rows, got"),
        (lambda net: plots.confusion_matrix(net, X, LABELS, class_names=["a"]), "each of 3 classes, got 1"),
        (lambda net: plots.mistakes(net, X, LABELS, count=0), "count must be"),
        (lambda net: plots.mistakes(net, X, LABELS, shape=(3, 3)), "the network's 4 inputs"),
        (lambda net: plots.weights(Network([5, 2])), "do not make a square"),
    ],
)
def test_bad_input_is_refused_before_a_figure_is_made(net, draw, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        draw(net)
    assert not pyplot.get_fignums()
