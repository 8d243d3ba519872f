"""The parts of Levenberg–Marquardt that are tested alone."""

from fastnet._engine import LayerSlopes
from fastnet._fit.gram import FromPairs, FromRows, quicker_way

__all__ = ["FromPairs", "FromRows", "LayerSlopes", "quicker_way"]
