"""`fit`: its batches, optimizers, row weights and dropout."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnet import Network, optim
from tests.support.inside.model import moments_of_first_weights, set_optimizer_steps
from tests.support.networks import OPTIMIZERS, blobs, classifier, parameters, random_data

X, LABELS = blobs()
Y = np.eye(3)[LABELS]


def step_by_formula(optimizer, step, p, gradient, state, decays):
    """The parameter after one step. `state` holds its moments."""
    decay = optimizer.weight_decay * decays
    if isinstance(optimizer, optim.AdamW):
        p, decay = p * (1 - optimizer.lr * decay), 0
    gradient = gradient + decay * p
    if isinstance(optimizer, optim.SGD):
        state[0] = optimizer.momentum * state[0] + gradient
        return p - optimizer.lr * (gradient + optimizer.momentum * state[0] if optimizer.nesterov else state[0])
    beta1, beta2 = optimizer.betas
    state[:] = beta1 * state[0] + (1 - beta1) * gradient, beta2 * state[1] + (1 - beta2) * gradient**2
    return p - optimizer.lr * state[0] / (1 - beta1**step) / (np.sqrt(state[1] / (1 - beta2**step)) + optimizer.eps)


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
@pytest.mark.parametrize(
    ("sizes", "rows", "batch_size", "density"),
    [
        ([5, 9, 3], 25, 7, 1.0),
        ([300, 130, 3], 100, 33, 0.05),
        ([40, 9, 3], 2300, 1100, 0.2),
        ([5, 9, 3], 700, 301, 1.0),  # large batches, and a last one of under half the size
        ([5, 9, 3], 530, 301, 1.0),  # or of over half
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-3)])
def test_optimizers_follow_their_formulas_on_each_batchs_mean(
    optimizer, sizes, rows, batch_size, density, dtype, tolerance
):
    X, Y = random_data(sizes, rows, density)
    net, by_hand = (Network(sizes, 0, activation="tanh", init="scaled", dtype=each) for each in (dtype, np.float64))
    history = net.fit(X, Y, epochs=3, batch_size=batch_size, optimizer=optimizer)

    states, step, losses = [[0, 0] for _ in range(4)], 0, np.zeros(3)
    for epoch in range(3):
        for batch in np.split(by_hand.rng.permutation(rows), range(batch_size, rows, batch_size)):
            step += 1
            losses[epoch] += by_hand.loss(X[batch], Y[batch]) * len(batch) / rows
            nabla_b, nabla_w = by_hand.backprop(X[batch], Y[batch])
            triples = zip(by_hand.biases + by_hand.weights, nabla_b + nabla_w, states, strict=True)
            for p, gradient, state in triples:
                p[...] = step_by_formula(optimizer, step, p, gradient / len(batch), state, decays=p.ndim == 2)
    assert_allclose(parameters(net), parameters(by_hand), rtol=0, atol=tolerance)
    assert_allclose(history.loss, losses, rtol=tolerance)


@pytest.mark.parametrize("betas", [(0.9, 0.999), (0.0, 0.0), (0.5, 0.999999)])
@pytest.mark.parametrize("step", [2, 1024, 4999, 3_000_001, 2**40])
def test_adam_follows_its_formula_late_in_a_run(betas, step):
    net, optimizer = classifier(), optim.Adam(0.01, betas)
    net.fit(X, Y, epochs=1, optimizer=optimizer)
    set_optimizer_steps(net, step - 1)
    moments = moments_of_first_weights(net)
    expected = step_by_formula(optimizer, step, net.weights[0], net.backprop(X, Y)[1][0] / len(X), moments, decays=True)
    net.fit(X, Y, epochs=1)
    assert_allclose(net.weights[0], expected, rtol=0, atol=1e-12)


def test_the_defaults_are_adam_on_batches_of_128():
    net, twin, data = classifier(), classifier(), blobs(300)
    net.fit(*data, epochs=2)
    twin.fit(*data, epochs=2, batch_size=128, optimizer=optim.Adam(1e-3, (0.9, 0.999), 1e-8, 0))
    assert_array_equal(parameters(net), parameters(twin))


def test_without_shuffling_rows_come_in_order_and_nothing_is_drawn():
    net, twin = classifier(), classifier()
    net.fit(X, LABELS, epochs=1, batch_size=50, optimizer=optim.SGD(0.1), shuffle=False)
    twin.update_mini_batch(X[:50], Y[:50], 50, 0.1)
    twin.update_mini_batch(X[50:], Y[50:], 10, 0.1)
    assert_allclose(parameters(net), parameters(twin), rtol=0, atol=1e-15)
    assert net.rng.random() == twin.rng.random()


def test_history_has_this_calls_epochs_and_the_network_keeps_them_all():
    net = classifier()
    first, none, second = (net.fit(X, LABELS, epochs=epochs) for epochs in (2, 0, 3))
    assert (len(first), len(none), len(second)) == (2, 0, 3)
    assert net.history.loss == first.loss + second.loss
    assert second.lr == [1e-3] * 3
    assert np.isnan([second.val_loss, second.val_accuracy]).tolist() == [[True] * 3] * 2
    assert len(second.seconds) == 3


@pytest.mark.parametrize(
    ("first", "second", "carries_over"),
    [
        (optim.Adam(), optim.AdamW(0.1), True),
        (optim.SGD(0.1, 0.9), optim.SGD(0.01, 0.5), True),
        (optim.Adam(), optim.SGD(0.1, 0.9), False),
        (optim.SGD(0.1, 0.9), optim.Adam(), False),
    ],
)
def test_optimizer_state_carries_over_within_a_kind(first, second, carries_over):
    net, fresh = classifier(), classifier()
    net.fit(X, LABELS, epochs=2, optimizer=first)
    fresh.weights, fresh.biases = net.weights, net.biases
    for each in net, fresh:
        each.fit(X, LABELS, epochs=2, optimizer=second, shuffle=False)
    assert net.optimizer == second
    assert np.array_equal(parameters(net), parameters(fresh)) != carries_over


def test_it_learns_digits(sample):
    (X, Y), test_data = sample
    net = Network([784, 64, 10], 0, activation="relu", output="softmax", dtype=np.float32)
    net.fit(X, Y.argmax(axis=1), epochs=8, optimizer=optim.Adam(5e-3), schedule=optim.Cosine(), dropout=0.1)
    assert net.evaluate(test_data) > 910


def test_it_learns_several_labels_at_once():
    net = Network([5, 3], 0, cost="cross_entropy")
    history = net.fit(X, X[:, :3] > 0, epochs=300, optimizer=optim.Adam(0.3), validation=(X, X[:, :3] > 0))
    assert history.val_accuracy[0] < 0.5 < 0.95 < history.val_accuracy[-1]


def test_it_finds_the_least_squares_fit_of_several_outputs():
    net, targets = Network([5, 3], 0, output="identity"), 10 * Y - 3
    net.fit(X, targets, epochs=400, optimizer=optim.SGD(0.1, 0.8))
    solution = np.linalg.lstsq(np.column_stack([np.ones(60), X]), targets, rcond=None)[0]
    assert_allclose(parameters(net), solution.ravel(), atol=1e-9)


def trained(X, y, **options):
    net = classifier()
    history = net.fit(X, y, **{"epochs": 3, "batch_size": len(X), "optimizer": optim.SGD(0.5), **options})
    return np.append(parameters(net), history.loss)


@pytest.mark.parametrize("rows", [60, 1500])
def test_a_sample_weight_is_that_many_copies_of_its_row(rows):
    (X, labels), counts = blobs(rows), np.arange(rows) % 4
    expected = trained(X.repeat(counts, axis=0), labels.repeat(counts))
    for scale in 1, 1e-200, 1e300:
        assert_allclose(trained(X, labels, sample_weight=scale * counts), expected, rtol=0, atol=1e-13)


def test_sample_weights_count_across_batches_and_a_weightless_one_has_no_gradient():
    net, weights = classifier(), np.repeat([5, 0, 0.1], 20)
    for part in slice(20), slice(40, 60):
        net.update_mini_batch(X[part], Y[part], 20, 0.5 * weights[part][0] / weights.mean())
    result = trained(X, LABELS, epochs=1, batch_size=20, shuffle=False, sample_weight=weights)
    assert_allclose(result[:-1], parameters(net), rtol=0, atol=1e-14)


@pytest.mark.parametrize("batch_size", [1, 2, 7, 100])
def test_sample_weights_count_at_any_batch_size(batch_size):
    net, labels = Network([1, 1], 0, cost="cross_entropy"), np.arange(100) % 2
    options = {"batch_size": batch_size, "optimizer": optim.SGD(0.01 * batch_size), "sample_weight": 1 + 8 * labels}
    net.fit(np.zeros(100), labels, epochs=200, **options)
    assert net.predict([0.0]) == pytest.approx([0.9], abs=0.01)


@pytest.mark.parametrize("one_hot", [False, True])
def test_in_one_batch_class_weights_are_sample_weights_by_class(one_hot):
    labels, weights = np.repeat([0, 1, 2], [40, 15, 5]), np.linspace(1, 2, 60)
    y = np.eye(3)[labels] if one_hot else labels
    for options, expected in [
        ({"class_weight": {0: 0.5, 2: 3}}, np.array([0.5, 1, 3])[labels]),
        ({"class_weight": {2: 3}, "sample_weight": weights}, np.array([1, 1, 3])[labels] * weights),
        ({"class_weight": "balanced"}, 1 / np.bincount(labels)[labels]),
        ({"class_weight": "balanced", "sample_weight": weights}, weights / np.bincount(labels, weights)[labels]),
    ]:
        # A dict's weights count as they are, and sample weights relative to their mean.
        mean = (
            1 if options["class_weight"] == "balanced" else expected.mean() / np.mean(options.get("sample_weight", 1))
        )
        by_class = trained(X, y, batch_size=60, optimizer=optim.SGD(0.1), **options)
        assert_allclose(by_class, trained(X, y, batch_size=60, optimizer=optim.SGD(0.1 * mean), sample_weight=expected))


@pytest.mark.parametrize("batch_size", [1, 2, 7, 100])
@pytest.mark.parametrize("sample_weight", [None, np.full(100, 3.0)], ids=["alone", "with sample weights"])
def test_class_weights_count_at_any_batch_size(batch_size, sample_weight):
    net, options = Network([1, 1], 0, cost="cross_entropy"), {"batch_size": batch_size, "sample_weight": sample_weight}
    optimizer, labels = optim.SGD(0.01 * batch_size), np.arange(100) % 2
    net.fit(np.zeros(100), labels, epochs=200, optimizer=optimizer, class_weight={0: 1, 1: 9}, **options)
    assert net.predict([0.0]) == pytest.approx([0.9], abs=0.01)


def test_balanced_weights_even_out_a_single_output():
    net, labels = Network([1, 1], 0, cost="cross_entropy"), np.arange(50) < 5
    net.fit(np.zeros(50), labels, epochs=200, optimizer=optim.SGD(1.0), class_weight="balanced")
    assert net.predict([0.0]) == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("output", "targets", "kind"), [("identity", X[:, :3], "regression"), ("sigmoid", 1 - Y, "multi")]
)
def test_class_weights_need_classes(output, targets, kind):
    with pytest.raises(ValueError, match=f"class_weight needs one class for each row, got {kind}"):
        Network([5, 3], output=output).fit(X, targets, epochs=1, class_weight="balanced")


def dropout_factors(net, rate, **options):
    """(rows, hidden): what each hidden neuron was multiplied by in one epoch, read from the step that it took.

    Row i alone has input i, so it alone moves row i of the first weights, by its factors over the batch size.
    """
    rows, hidden, _ = net.sizes
    net.weights, net.biases = [np.zeros((rows, hidden)), np.ones((hidden, 1))], [np.zeros(hidden), np.zeros(1)]
    net.fit(np.eye(rows), np.ones(rows), epochs=1, batch_size=rows, optimizer=optim.SGD(rows), dropout=rate, **options)
    return net.weights[0]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("rate", [0.05, 0.5, 0.9])
def test_dropout_drops_its_rate_independently_and_scales_up_the_rest(dtype, rate):
    net = Network([1100, 90, 1], 0, activation="identity", output="identity", dtype=dtype)
    factors, next_factors = (dropout_factors(net, rate, shuffle=False) for _ in range(2))
    dropped = factors == 0
    assert_allclose(factors[~dropped], 1 / (1 - rate), rtol=1e-6)
    deviation = np.sqrt(rate * (1 - rate))
    assert abs(dropped.mean() - rate) < 4 * deviation / np.sqrt(dropped.size)
    assert np.abs(dropped.mean(axis=0) - rate).max() < 5 * deviation / np.sqrt(1100)
    others = [np.roll(dropped, 1, 0), np.roll(dropped, 550, 0), np.roll(dropped, 1, 1), next_factors == 0]
    for other in others:
        assert abs(np.corrcoef(dropped.ravel(), other.ravel())[0, 1]) < 0.02


def test_validation_and_prediction_drop_nothing():
    net = classifier()
    history = net.fit(X, LABELS, epochs=1, dropout=0.5, validation=(X, LABELS))
    assert_allclose(net.feedforward(X)[1], np.tanh(X @ net.weights[0] + net.biases[0]), atol=1e-14)
    assert history.val_loss == [pytest.approx(net.loss(X, LABELS), rel=1e-14)]


def test_dropout_is_seeded_and_the_same_on_any_number_of_threads():
    X, Y = random_data([200, 10], 600)
    net = Network([200, 300, 150, 10], 0, activation="relu", threads=1)
    many, reseeded = copy.deepcopy(net), copy.deepcopy(net)
    many.threads, reseeded.rng = None, np.random.default_rng(1)
    for each in net, many, reseeded:
        each.fit(X, Y, epochs=2, dropout=0.3, shuffle=False)
    assert_array_equal(parameters(net), parameters(many))
    assert not np.allclose(parameters(net), parameters(reseeded))
