"""`fit(augment=...)`, `Distort` and `deslant`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_matrix

from fastnet import Network
from fastnet.augment import Distort, deslant
from tests.support.inside.calls import in_lanes
from tests.support.networks import blobs, classifier, parameters, random_data

STILL = {"rotation": 0, "scale": 0, "shift": 0, "elastic": 0}


def test_augment_gets_fresh_copies_and_the_networks_generator_and_skips_validation():
    (X, labels), net, twin, given = blobs(), classifier(), classifier(), []

    def jitter(rows, rng):
        given.append(rows.copy())
        rows += rng.standard_normal(rows.shape)
        return rows

    history = net.fit(X, labels, epochs=2, batch_size=7, augment=jitter, shuffle=False, validation=(X, labels))
    assert_array_equal([*given, X], [blobs()[0]] * 3)
    with in_lanes(False):  # as with augmentation. Some CPUs would take them for so few rows, and round otherwise.
        for _ in range(2):
            twin.fit(X + twin.rng.standard_normal(X.shape), labels, epochs=1, batch_size=7, shuffle=False)
    assert_array_equal(parameters(net), parameters(twin))
    assert history.val_loss[-1] == pytest.approx(net.loss(X, labels), rel=1e-14)


def test_rows_come_in_bounded_runs_that_keep_their_targets_weights_and_dropout():
    X, Y = random_data([1000, 3], 2500)
    net, twin, counts = Network([1000, 9, 4, 3], 0), Network([1000, 9, 4, 3], 0), []
    options = {"epochs": 1, "batch_size": 70, "dropout": 0.3, "sample_weight": Y[:, 0], "validation": 0.1}
    net.fit(X, Y, augment=lambda rows, rng: counts.append(len(rows)) or rows, **options)
    twin.fit(X, Y, **options)
    assert counts == [980, 980, 290]
    assert_array_equal(parameters(net), parameters(twin))
    assert net.history.loss == twin.history.loss


@pytest.mark.slow
@pytest.mark.parametrize("hold", [np.asarray, csr_matrix])
@pytest.mark.parametrize("first_density", [0.02, 1])
def test_runs_of_rows_may_differ_from_the_first_in_their_zeros(hold, first_density):
    X, Y = random_data([1000, 3], 2500)
    densities = np.repeat([first_density, 1, 0.02], [980, 980, 540])[:, None]
    X = X * (np.random.default_rng(0).random(X.shape) < densities)
    net, twin = Network([1000, 40, 3], 0), Network([1000, 40, 3], 0)
    options = {"epochs": 2, "batch_size": 70, "shuffle": False, "scale": False}
    net.fit(X, Y, augment=lambda rows, _: hold(rows), **options)
    twin.fit(X, Y, **options)
    assert_allclose(parameters(net), parameters(twin), atol=1e-10)
    with pytest.raises(ValueError, match="augment's result must hold finite"):
        net.fit(X, Y, augment=lambda rows, _: hold(rows if len(rows) == 980 else rows * np.nan), **options)


@pytest.mark.parametrize("augment", [lambda X, _: None, lambda X, _: X[1:], lambda X, _: X.T, lambda X, _: X * np.nan])
def test_a_bad_result_is_refused(augment):
    net = classifier()
    with pytest.raises((ValueError, TypeError), match="augment's result must"):
        net.fit(*blobs(), epochs=1, augment=augment)
    assert_array_equal(parameters(net), parameters(classifier()))


def sources(distort, count):
    """Where each pixel is read from, (count, 2, height, width), and whether that is inside the image.

    Bilinear interpolation is exact on ramps, so distorted ramps give the coordinates.
    """
    ramps = [*np.indices(distort.shape), np.ones(distort.shape)]
    rows, columns, ones = (distort(np.tile(ramp, (count, 1, 1)), np.random.default_rng(0)) for ramp in ramps)
    return np.stack([rows, columns], axis=1), ones > 1 - 1e-12


@pytest.mark.parametrize("shape", [(28, 28), (9, 17), (33, 7)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_distort_interpolates_like_scipy(shape, dtype, tolerance):
    distort, images = Distort(shape), np.random.default_rng(1).random((70, *shape)).astype(dtype)
    results, (coordinates, inside) = distort(images, np.random.default_rng(0)), sources(distort, 70)
    expected = np.array(
        [map_coordinates(*pair, order=1, mode="nearest") for pair in zip(images, coordinates, strict=True)]
    )
    assert results.dtype == dtype
    assert inside.mean() > 0.5
    assert_allclose(results[inside], expected[inside], rtol=0, atol=tolerance)


def test_pixels_outside_the_image_are_zero():
    distort, images = Distort((12, 15), **{**STILL, "shift": 5}), np.random.default_rng(1).random((40, 12, 15))
    shifts = sources(distort, 40)[0][:, :, 6, 7] - (6, 7)
    for image, result, shift in zip(images, distort(images, np.random.default_rng(0)), shifts, strict=True):
        coordinates = np.indices((12, 15)) + shift[:, None, None]
        assert_allclose(result, map_coordinates(image, coordinates, order=1, mode="grid-constant"), atol=1e-12)
    assert not Distort((12, 15), shift=1e9)(images, np.random.default_rng(0)).any()


def test_each_setting_has_its_stated_size():
    def moves(**setting):  # of the centre and of its neighbours below and to the right, each (images, 2)
        coordinates = sources(Distort((21, 21), **{**STILL, **setting}), 1000)[0] - 10
        return coordinates[:, :, 10, 10], coordinates[:, :, 11, 10], coordinates[:, :, 10, 11]

    def extremes(values):
        return np.ravel([values.min(axis=0), values.max(axis=0)])

    assert_allclose(extremes(moves(shift=3)[0]), [-3, -3, 3, 3], atol=0.03)
    centre, below, right = moves(rotation=20)
    assert_allclose(extremes(np.degrees(np.arctan2(below[:, 1], below[:, 0]))), [-20, 20], atol=0.2)
    assert_allclose([np.hypot(*below.T) - 1, (below * right).sum(axis=1), np.hypot(*centre.T)], 0, atol=1e-6)
    _, below, right = moves(scale=0.3)
    assert_allclose(extremes(1 / np.column_stack([below[:, 0], right[:, 1]])), [0.7, 0.7, 1.3, 1.3], atol=0.005)
    for smoothness in 2, 5:
        centre, below, _ = moves(elastic=1.5, smoothness=smoothness)
        assert_allclose(centre.std(axis=0), 1.5, rtol=0.07)
        # The slope of noise smoothed by a Gaussian has deviation 1 / (σ √2) of the noise's own.
        assert_allclose((below - centre).std(axis=0), 1.5 / (smoothness * 2**0.5), rtol=0.25)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (8, 1), (28, 28)])
@pytest.mark.parametrize("count", [0, 1, 33])
def test_no_distortion_returns_the_images_flat_or_not(shape, count):
    images = np.random.default_rng(1).integers(0, 256, (count, *shape), np.uint8)
    for held in images, np.asfortranarray(images.reshape(count, shape[0] * shape[1])):
        assert_array_equal(Distort(shape, **STILL)(held, np.random.default_rng(0)), held.astype(float), strict=True)


def test_training_with_distort_is_the_same_on_any_number_of_threads(sample):
    (X, Y), _ = sample
    nets = [Network([784, 10], 0, threads=threads) for threads in (1, None, None)]
    for net, augment in zip(nets, [Distort((28, 28)), Distort((28, 28)), None], strict=True):
        net.fit(X[:2000], Y[:2000], epochs=1, augment=augment)
    assert_array_equal(parameters(nets[0]), parameters(nets[1]))
    assert not np.allclose(parameters(nets[0]), parameters(nets[2]))


@pytest.mark.parametrize(
    "settings",
    [{"shape": 28}, {"shape": (28, 0)}, {"rotation": -1}, {"scale": 1}, {"elastic": np.nan}, {"smoothness": 0}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises((ValueError, TypeError), match=f"{next(iter(settings))} must be"):
        Distort(**{"shape": (28, 28), **settings})


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match=r"X must have shape \(rows, 12\) or \(rows, 3, 4\), got \(2, 4, 3\)"):
        Distort((3, 4))(np.ones((2, 4, 3)), np.random.default_rng(0))
    with pytest.raises(TypeError, match="rng must be a NumPy Generator"):
        Distort((3, 4))(np.ones((2, 12)), 0)


def leaning_bars(slants, shape=(21, 31)):
    rows, columns = np.indices(shape) - np.array([8, 14])[:, None, None]
    return np.array([np.exp(-((columns - slant * rows) ** 2) / 4) * (abs(rows) < 7) for slant in slants])


def test_deslant_stands_bars_upright_about_their_centres():
    bars = leaning_bars([-1, -0.3, 0, 0.55, 1])
    upright = deslant(bars, (21, 31))
    assert_allclose(upright[[0, 2, 4]], leaning_bars([0] * 3), atol=1e-6)  # whole pixels need no interpolation
    assert_allclose(upright, leaning_bars([0] * 5), atol=0.07)
    assert_allclose(upright.sum(axis=2), bars.sum(axis=2), atol=1e-6)


def test_deslant_shears_each_digit_like_scipy(sample):
    images = sample[0][0][:200].reshape(-1, 28, 28)
    rows, columns = np.indices((28, 28))
    for image, result in zip(images, deslant(images, (28, 28)), strict=True):
        (variance, covariance), _ = np.cov(rows.ravel(), columns.ravel(), aweights=image.ravel())
        read = rows, columns + covariance / variance * (rows - np.average(rows, weights=image))
        assert_allclose(result, map_coordinates(image, read, order=1, mode="grid-constant"), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float16, np.float32, np.float64, ">f4"])
def test_deslant_keeps_the_scale_and_layout_of_any_dtype(dtype):
    pixels = np.round(255 * leaning_bars([0.4, -0.7]))
    held = np.asfortranarray(pixels.reshape(2, -1).astype(dtype))
    upright = deslant(held, (21, 31))
    assert upright.dtype == (np.float32 if held.dtype.name == "float32" else np.float64)
    assert_allclose(upright, 255 * deslant(pixels / 255, (21, 31)).reshape(2, -1), atol=1e-4)
    assert_array_equal(held, pixels.reshape(2, -1))


@pytest.mark.parametrize("factor", [1e-300, 1e307])
def test_deslant_does_not_depend_on_the_scale(factor):
    bars = leaning_bars([0.4])
    assert_allclose(deslant(bars * factor, (21, 31)) / factor, deslant(bars, (21, 31)), atol=1e-12)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (8, 1), (28, 28)])
def test_blank_images_and_single_rows_of_ink_have_no_slant(shape):
    images = np.zeros((shape[0] + 1, *shape))
    for row in range(shape[0]):
        images[row, row] = np.random.default_rng(row).random(shape[1])
    assert_array_equal(deslant(images, shape), images)
    assert deslant(images[:0], shape).shape == (0, *shape)


@pytest.mark.parametrize("pixel", [np.nan, np.inf, -0.5])
def test_deslant_refuses_pixels_that_are_not_ink(pixel):
    images = np.zeros((100, 784))
    images[95, 30] = pixel
    with pytest.raises(ValueError, match=f"finite pixels from 0, the background, got {pixel} in row 95, column 30"):
        deslant(images, (28, 28))


def test_deslant_checks_shapes():
    with pytest.raises(ValueError, match=r"X must have shape \(rows, 12\) or \(rows, 3, 4\), got \(2, 4, 3\)"):
        deslant(np.ones((2, 4, 3)), (3, 4))
    with pytest.raises(TypeError, match=r"shape must be \(height, width\)"):
        deslant(np.ones((2, 9)), 3)
