"""The plan that shares a small dense network between two cores, which meet once a batch.

The usual plan passes weights and activations from core to core, and for a small network that takes as long as the
arithmetic. Here each core has a *twin*: a private copy of the layers, with half of the first hidden layer's units.
That is half of W¹'s columns and half of W²'s rows. The twins swap their parts of the sum for Z², and nothing else:
from there up both do all the work, and get the same bits.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import product

from .._spec import Spec
from ..kernels.job import Action
from . import layout
from .plan import Op, Plan, Range, pack, split

FEWEST_BATCHES = 4  # in a call, that repay copying the parameters to the twins and back


def _task(spec: Spec, rows: int, optimizing: bool, twin: int, units: Range) -> list[Op]:
    """The rest of the batch before, then this batch as far as the swap. Twin 1 has the first `units`."""
    sizes, depth = spec.sizes, len(spec.sizes) - 1
    layers = range(1, depth + 1)

    def ops(lag: int, actions: Iterable[Action], numbers: Iterable[int]) -> list[Op]:
        result = []
        for number, action in product(numbers, actions):
            inputs = units if number == 2 else (0, sizes[number - 1] if number else 0)
            columns = units if number == 1 else (0, sizes[number])
            if action != Action.MBP3 or inputs[0] == 0:
                result.append(Op(action, twin * len(sizes) + number, (0, rows), inputs, columns, lag=lag))
        return result

    forward, update = [Action.FORWARD, Action.ACTIVATE], [Action.MBP3, Action.MBP4, *[Action.STEP] * optimizing]
    return [
        *ops(1, [Action.RECEIVE, Action.ACTIVATE], [2]),
        *ops(1, forward, layers[2:]),
        *ops(1, [Action.MBP1] if twin == 1 else [Action.MBP1, Action.COSTS], [depth]),
        *ops(1, [Action.MBP2], reversed(layers[1:])),
        *ops(1, update, layers),
        *ops(1, [Action.RETURN], layers if twin == 1 else layers[:2]),
        *ops(0, [Action.BORROW], layers),
        *ops(0, [Action.LOAD], [0]),
        *ops(0, forward, [1]),
        *ops(0, [Action.FORWARD, Action.SEND], [2]),
    ]


@lru_cache(maxsize=64)
def training(spec: Spec, rows: int, optimizing: bool) -> Plan:
    halves = split(spec.sizes[1], 2, layout.line(spec.dtype))
    tasks = [_task(spec, rows, optimizing, twin, units) for twin, units in enumerate(halves, 1)]
    return pack([tasks])._replace(has_twins=True)
