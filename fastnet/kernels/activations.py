"""Every activation function, each defined once. To add one, add an entry to the list."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from math import inf, pi, sqrt
from typing import Any

from .jit.declare import formula, inline
from .jit.simd import fma, if_less, splat
from .jit.types import Constant, Lanes, Vector
from .jit.vmath import exp, exp_plus, largest_exponent, log_one_plus, sigmoid, tanh


@dataclass(frozen=True, eq=False)
class Activation(Constant):
    name: str
    _: KW_ONLY
    value: Callable[[Vector], Vector]  # of z
    slope: Callable[[Vector, Vector], Vector]  # of z and of a, its value
    onnx: Callable[[Any, str], str] | None = None  # of a graph and z. `graph(operator, *inputs)` adds a node.
    slope_uses_z: bool = False  # if not, a hidden layer's A overwrites its Z
    init: str = "glorot"  # the default for a network that has it
    can_be_hidden: bool = True
    reach: tuple[float, float] = (-inf, inf)  # the least and the most that it gives, as an output
    is_built_in: bool = True

    def __post_init__(self) -> None:
        formula(f"{self.key}_value", self.value)
        formula(f"{self.key}_slope", self.slope)

    @property
    def key(self) -> str:
        return self.name


_LEAK = 0.01
# GELU's tanh form is z σ(z (linear + cubic · z²)).
_LINEAR = 2 * sqrt(2 / pi)
_CUBIC = 0.044715 * _LINEAR
_FLAT_SQUARE = 1e4  # a z² beyond which that σ is exactly 0 or 1


@inline
def _gated(z: Vector, minus_inner: Vector) -> Vector:
    """z σ(g(z)), given −g(z). It is 0 where σ has underflowed, however large z is."""
    return if_less(largest_exponent(), minus_inner, 0.0, z) / exp_plus(minus_inner, 1.0)


@inline
def _gelu_inner_slope(z: Vector) -> Vector:
    """g′(z), kept finite. Past the cap it is multiplied by exactly 0."""
    return fma(if_less(_FLAT_SQUARE, z * z, _FLAT_SQUARE, z * z), 3 * _CUBIC, _LINEAR)


@inline
def _gated_slope(z: Vector, a: Vector, inner_slope: Lanes) -> Vector:
    """Of a = z σ(g(z)), given g′. Dividing by z gets σ back sooner than an exponential would."""
    gate = if_less(z * z, 1e-34, 0.5, a / z)
    return fma(a * (1.0 - gate), inner_slope, gate)


def _onnx_gated(graph: Any, z: str, minus_inner: str) -> str:
    """ONNX Runtime would fuse z · Sigmoid into an operator that it lacks in float64."""
    return graph("Div", z, graph("Add", graph("Exp", minus_inner), 1))


_DEFINITIONS = [
    Activation(
        "sigmoid",
        value=sigmoid,
        slope=lambda z, a: a * (1.0 - a),
        # ONNX Runtime's Sigmoid rounds small outputs to zero, and loses which of them is the largest.
        onnx=lambda graph, z: (
            graph("Reciprocal", graph("Add", graph("Exp", graph("Neg", z)), 1))
            if graph.is_last
            else graph("Sigmoid", z)
        ),
        reach=(0, 1),
    ),
    Activation(
        "tanh", value=tanh, slope=lambda z, a: 1.0 - a * a, onnx=lambda graph, z: graph("Tanh", z), reach=(-1, 1)
    ),
    Activation(
        "relu",
        value=lambda z: if_less(0.0, z, z, fma(z, 0.0, 0.0)),  # NaN stays NaN, and −0 becomes 0
        slope=lambda z, a: if_less(0.0, a, 1.0, 0.0),
        onnx=lambda graph, z: graph("Relu", z),
        reach=(0, inf),
        init="he",
    ),
    Activation(
        "leaky_relu",
        value=lambda z: if_less(0.0, z, z, fma(z, _LEAK, 0.0)),
        slope=lambda z, a: if_less(0.0, a, 1.0, _LEAK),
        # LeakyRelu's slope is a float32 attribute, which would leave float64 with eight digits.
        onnx=lambda graph, z: graph("Max", z, graph("Mul", z, _LEAK)),
        init="he",
    ),
    Activation(
        "gelu",
        value=lambda z: _gated(z, z * fma(z * z, -_CUBIC, -_LINEAR)),
        slope=lambda z, a: _gated_slope(z, a, _gelu_inner_slope(z)),
        onnx=lambda graph, z: _onnx_gated(
            graph, z, graph("Mul", z, graph("Sub", graph("Mul", graph("Mul", z, z), -_CUBIC), _LINEAR))
        ),
        slope_uses_z=True,
        reach=(-0.17, inf),
        init="he",
    ),
    Activation(
        "silu",
        value=lambda z: _gated(z, 0.0 - z),
        slope=lambda z, a: _gated_slope(z, a, 1.0),
        onnx=lambda graph, z: _onnx_gated(graph, z, graph("Neg", z)),
        slope_uses_z=True,
        reach=(-0.278, inf),
        init="he",
    ),
    Activation(
        "softplus",
        value=lambda z: if_less(z, 0.0, 0.0, z) + log_one_plus(exp_plus(if_less(z, 0.0, z, 0.0 - z), 0.0)),
        slope=lambda z, a: 0.0 - exp_plus(0.0 - a, -1.0),
        # ONNX Runtime has no Softplus in float64.
        onnx=lambda graph, z: graph(
            "Add", graph("Max", z, 0), graph("Log", graph("Add", graph("Exp", graph("Neg", graph("Abs", z))), 1))
        ),
        reach=(0, inf),
        init="he",
    ),
    Activation(
        "exp",
        value=exp,
        slope=lambda z, a: a,
        onnx=lambda graph, z: graph("Exp", z),
        can_be_hidden=False,
        reach=(0, inf),
    ),
    # What is left of softmax for each item alone, once softmax.py has made a row of Z into ln A.
    Activation(
        "softmax",
        value=lambda z: exp_plus(z, 0.0),
        slope=lambda z, a: a,
        onnx=lambda graph, z: graph("Softmax", z),
        can_be_hidden=False,
        reach=(0, 1),
    ),
    Activation(
        "identity",
        value=lambda z: z,
        slope=lambda z, a: splat(1.0),
        onnx=lambda graph, z: graph("Identity", z),
    ),
]

ACTIVATIONS = {activation.name: activation for activation in _DEFINITIONS}
IDENTITY, SOFTMAX = ACTIVATIONS["identity"], ACTIVATIONS["softmax"]
