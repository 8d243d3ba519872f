"""Public test functions for surrogate models, each on its usual ranges and in its own units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Function(NamedTuple):
    formula: Callable[..., np.ndarray]  # of a vector for each input
    ranges: list[tuple[float, float]]

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Uniform inputs, and their exact values."""
        X = rng.uniform(*np.transpose(self.ranges), (rows, len(self.ranges)))
        return X, self.formula(*X.T)


def franke(*inputs: np.ndarray) -> np.ndarray:
    x, y = (9 * each for each in inputs)
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def otl_circuit(*inputs: np.ndarray) -> np.ndarray:
    """A push-pull circuit's midpoint voltage, from five resistances in kΩ and a current gain."""
    base_1, base_2, feedback, collector_1, collector_2, gain = inputs
    voltage, load = 12 * base_2 / (base_1 + base_2), gain * (collector_2 + 9)
    return ((voltage + 0.74) * load + 11.35 * feedback + 0.74 * feedback * load / collector_1) / (load + feedback)


def piston(*inputs: np.ndarray) -> np.ndarray:
    """Seconds for a cycle."""
    mass, area, first_volume, spring, pressure, ambient, gas_temperature = inputs
    force = pressure * area + 19.62 * mass - spring * first_volume / area
    energy = pressure * first_volume * ambient / gas_temperature
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / volume**2))


def borehole(*inputs: np.ndarray) -> np.ndarray:
    """The flow of water between two aquifers, in m³ a year."""
    radius, reach, upper_transmissivity, upper_head, lower_transmissivity, lower_head, length, conductivity = inputs
    resistance = np.log(reach / radius) * (1 / upper_transmissivity + 1 / lower_transmissivity)
    return 2 * np.pi * (upper_head - lower_head) / (resistance + 2 * length / (radius**2 * conductivity))


def wing_weight(*inputs: np.ndarray) -> np.ndarray:
    """Of a light aircraft, in pounds."""
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = inputs
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * shape * (load * gross) ** 0.49 + area * paint


WAVES = Function(lambda a, b: np.sin(3 * a) * np.cos(2 * b) + a * b**2, [(-1, 1)] * 2)

PUBLIC = {
    "Franke": Function(franke, [(0, 1)] * 2),
    "Ishigami": Function(lambda a, b, c: np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2, [(-np.pi, np.pi)] * 3),
    "Friedman": Function(
        lambda a, b, c, d, e: 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e, [(0, 1)] * 5
    ),
    "OTL circuit": Function(otl_circuit, [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)]),
    "Piston": Function(
        piston, [(30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (90_000, 110_000), (290, 296), (340, 360)]
    ),
    "Borehole": Function(
        borehole,
        [(0.05, 0.15), (100, 50_000), (63_070, 115_600), (990, 1110),
         (63.1, 116), (700, 820), (1120, 1680), (9855, 12_045)],
    ),
    "Wing weight": Function(
        wing_weight,
        [(150, 200), (220, 300), (6, 10), (-10, 10), (16, 45),
         (0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500), (0.025, 0.08)],
    ),
}  # fmt: skip
