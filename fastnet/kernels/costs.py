"""Every cost, each defined once, for one output.

z, a and y are its weighted input, activation and target. p is the cost's own number for it, such as Huber's δ.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from math import inf

from .jit.declare import formula, inline
from .jit.simd import if_less
from .jit.types import Constant, Vector
from .jit.vmath import exp, logarithm


@dataclass(frozen=True, eq=False)
class Cost(Constant):
    name: str
    _: KW_ONLY
    value: Callable[[Vector, Vector, Vector, Vector], Vector]  # of z, a, y and p
    slope: Callable[[Vector, Vector, Vector], Vector]  # of a, y and p: ∂C/∂a, or ∂C/∂z if it has an `output`
    output: str | None = None  # the one activation that it is made for, whose slope cancels
    targets: tuple[float, float] = (-inf, inf)  # the least and the most that y may be
    shares_target: bool = False  # whether a vector y is the target of every output
    degree: float = 1  # multiplying a, y and δ by k multiplies the cost by k to this power, if Poisson's p gains ln k
    is_built_in: bool = True

    def __post_init__(self) -> None:
        formula(f"{self.key}_value", self.value)
        formula(f"{self.key}_slope", self.slope)

    @property
    def key(self) -> str:
        return f"{self.output}_{self.name}" if self.output else self.name


@inline
def _sign(x: Vector) -> Vector:
    """0 and NaN stay."""
    return if_less(x, 0.0, -1.0, if_less(0.0, x, 1.0, x))


@inline
def _clip(x: Vector, most: Vector) -> Vector:
    return if_less(x, 0.0 - most, 0.0 - most, if_less(most, x, most, x))


@inline
def _inverse_root(x: Vector) -> Vector:
    """1/√x, which stays finite where x has underflowed."""
    return exp(-0.5 * logarithm(if_less(x, 1e-30, 1e-30, x)))


COSTS = [
    Cost("quadratic", value=lambda z, a, y, p: 0.5 * (a - y) * (a - y), slope=lambda a, y, p: a - y, degree=2),
    Cost(
        "cross_entropy",
        output="sigmoid",
        # From z, so that it stays exact where a has rounded to 0 or 1.
        value=lambda z, a, y, p: if_less(z, 0.0, 0.0 - y, 1.0 - y) * z - logarithm(if_less(z, 0.0, 1.0 - a, a)),
        slope=lambda a, y, p: a - y,
        targets=(0, 1),
    ),
    Cost(
        "cross_entropy",
        output="softmax",
        value=lambda z, a, y, p: 0.0 - y * z,  # softmax has made z into ln a
        slope=lambda a, y, p: 0.0 - y,
        targets=(0, 1),
    ),
    Cost("absolute", value=lambda z, a, y, p: (a - y) * _sign(a - y), slope=lambda a, y, p: _sign(a - y)),
    Cost(
        "huber",
        value=lambda z, a, y, p: _clip(a - y, p) * (a - y - 0.5 * _clip(a - y, p)),
        slope=lambda a, y, p: _clip(a - y, p),
        degree=2,
    ),
    Cost(
        "quantile",
        value=lambda z, a, y, p: (a - y) * if_less(a, y, 0.0 - p, 1.0 - p),
        slope=lambda a, y, p: 0.5 * _sign(a - y) + 0.5 - p,
        shares_target=True,
    ),
    Cost(
        "poisson", output="exp", value=lambda z, a, y, p: a - y * (z - p), slope=lambda a, y, p: a - y, targets=(0, inf)
    ),
    Cost(
        "tweedie",  # of power 1.5
        output="exp",
        value=lambda z, a, y, p: 2.0 * (a + y) * _inverse_root(a),
        slope=lambda a, y, p: (a - y) * _inverse_root(a),
        degree=0.5,
        targets=(0, inf),
    ),
]
