"""The network in plain NumPy, twice: the tests' oracle and the benchmarks' baselines.

Both classes have the members that `fastnet.Network` mirrors, and draw the same weights and shuffles from
the same seed. They are the bare equations, and do not check their input.
"""

from fastnet.reference.batch import BatchNetwork
from fastnet.reference.loop import LoopNetwork

__all__ = ["BatchNetwork", "LoopNetwork"]
