"""exp and log on vectors, since Numba has none, and the activations built on them. NaN stays NaN."""

from math import factorial, log, sqrt

from .declare import inline
from .simd import by_dtype, exponent, exponent_offset, fma, if_less, polynomial, power_of_two, with_sign_of
from .types import Lanes, Vector

_LN2, _SQRT2 = log(2), sqrt(2)
# ln 2 in two parts. The first has few bits, so its product with an exponent is exact in either dtype.
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06

# (eʳ − 1 − r) / r² for |r| ≤ ln 2 / 2, and ln((1 + s) / (1 − s)) / s in s² for |s| ≤ 0.172, to half an ulp.
_exp_series = polynomial(*([1 / factorial(n) for n in range(2, degree + 1)] for degree in (13, 7)))
_log_series = polynomial(*([2 / (2 * n + 1) for n in range(terms)] for terms in (11, 5)))


@inline
def rounded(x: Vector) -> Vector:
    """The nearest whole number, for |x| below four million."""
    large = by_dtype(1.5 * 2.0**52, 1.5 * 2.0**23)  # a sum this large has no room for a fraction
    return x + large - large


@inline
def largest_exponent() -> float:
    """The x at which `exp_plus` stops growing."""
    return by_dtype(709.0, 88.0)


@inline
def _bounded_exp_plus(x: Vector, offset: Lanes) -> Vector:
    """eˣ + offset for x up to `largest_exponent()`."""
    lowest = -largest_exponent()
    x = if_less(x, lowest, lowest, x)
    offset_n = fma(x, 1 / _LN2, exponent_offset())
    n, scale = offset_n - exponent_offset(), power_of_two(offset_n)
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    return fma(scale, fma(r * r, _exp_series(r), r), scale + offset)


@inline
def exp_plus(x: Vector, offset: Lanes) -> Vector:
    """eˣ + offset, with no cancellation at an offset of −1.

    eˣ is 0 below the normal range, and stops growing where its reciprocal has left that range.
    """
    return _bounded_exp_plus(if_less(largest_exponent(), x, largest_exponent(), x), offset)


@inline
def exp(x: Vector) -> Vector:
    """eˣ, which overflows to infinity. The second factor is exactly 1 until `exp_plus` stops growing."""
    excess = x - largest_exponent()
    return exp_plus(x, 0.0) * exp_plus(if_less(0.0, excess, excess, 0.0), 0.0)


@inline
def logarithm(x: Vector) -> Vector:
    """ln x for positive, normal x."""
    n = exponent(x * _SQRT2)
    mantissa = x * power_of_two(exponent_offset() - n)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return fma(n, _LN2, s * _log_series(s * s))


@inline
def log_one_plus(x: Vector) -> Vector:
    """ln(1 + x) for x above −1. The second term is what the sum has rounded away."""
    total = 1.0 + x
    return logarithm(total) + (x - (total - 1.0)) / total


@inline
def sigmoid(z: Vector) -> Vector:
    """Exactly 0 far to the left, because kernels flush denormals."""
    return 1.0 / exp_plus(0.0 - z, 1.0)


@inline
def tanh(z: Vector) -> Vector:
    t = _bounded_exp_plus(with_sign_of(z + z, -1.0), -1.0)
    return with_sign_of(t / (t + 2.0), z)
