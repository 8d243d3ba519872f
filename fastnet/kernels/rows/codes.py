"""Storing a whole table's nonzeros in four bytes each, if they have few distinct values, as images and counts do."""

from ..jit.cpu import as_ints, atomic_add, atomic_advance, atomic_load, bits_of, lowest_bit, prefetch, yield_core
from ..jit.declare import inline, kernel
from ..jit.target import CACHE_LINE
from ..jit.types import Bytes, Ints, Real, Reals, Struct, struct
from ..job import Batch
from .nonzeros import CODE_BITS, Nonzeros, nonzero_bits
from .read import Items, Table, item_at

CODES = 2**CODE_BITS  # code 0 stands for no value
_SLOT_BITS = 13
SLOTS = 2**_SLOT_BITS
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # spreads any bits of a number into the top ones of the product
_AHEAD = 4096  # bytes of the table

# The items of `Coder.shared`.
ROOM_TAKEN, CODES_TAKEN, LOCK, FAILED = range(4)


@struct
class Coder(Struct):
    room: int  # for nonzeros
    slab: int  # at least a row's worth
    slots: Bytes  # a hash table of codes
    shared: Ints


@inline
def _first_slot(value: Real) -> int:
    return (bits_of(value) * _GOLDEN >> (64 - _SLOT_BITS)) & (SLOTS - 1)


@inline
def _find(slots: Bytes, values: Reals, value: Real) -> int:
    """The slot that has the value's code, or the empty one that should."""
    slot = _first_slot(value)
    while slots[slot] and values[slots[slot]] != value:
        slot = (slot + 1) & (SLOTS - 1)
    return slot


@kernel
def _code_of(coder: Coder, values: Reals, value: Real) -> int:
    """Gives a new value the next code, or fails if none is left or the value is not finite."""
    shared = coder.shared
    slot = _find(coder.slots, values, value)
    code = int(coder.slots[slot])
    if values[code] == value or atomic_load(shared + FAILED):
        return code
    while not atomic_advance(shared + LOCK, 0):
        yield_core()
    slot = _find(coder.slots, values, value)  # another thread may have added it meanwhile
    if not coder.slots[slot]:
        if shared[CODES_TAKEN] + 1 < CODES and value - value == 0:
            shared[CODES_TAKEN] += 1
            values[shared[CODES_TAKEN]], coder.slots[slot] = value, shared[CODES_TAKEN]
        else:
            atomic_add(shared + FAILED, 1)
    code = int(coder.slots[slot])
    atomic_add(shared + LOCK, -1)
    return code


@kernel
def code_rows(batch: Batch, items: Items, table: Table, coder: Coder, nonzeros: Nonzeros) -> None:
    """Each thread takes room a slab at a time, and keeps its place in its scratch."""
    values, entries, slots, slab = nonzeros.values, nonzeros.entries, coder.slots, as_ints(batch.scratch)
    item, end = slab[0], slab[1]
    for example in range(batch.position, batch.position + batch.rows):
        if item + table.width > end:
            item = atomic_add(coder.shared + ROOM_TAKEN, coder.slab)
            end = item + coder.slab
        if end > coder.room or atomic_load(coder.shared + FAILED):
            atomic_add(coder.shared + FAILED, 1)
            return
        x, cuts = table.data + example * table.row_bytes, nonzeros.cuts + example * (nonzeros.slices + 1)
        cuts[0] = item
        for part in range(nonzeros.slices):
            bound = nonzeros.bounds[part + 1]
            for first in range(nonzeros.bounds[part], bound, 64):
                for byte in range(0, 64 * items.size, CACHE_LINE):
                    prefetch(x + (first * items.size + byte + _AHEAD))
                bits = nonzero_bits(items, table, x, first, min(64, bound - first))
                while bits:
                    column = first + lowest_bit(bits)
                    value = item_at(items, x, column, table.shift, table.factor)
                    code = int(slots[_first_slot(value)])
                    if values[code] != value:
                        code = _code_of(coder, values, value)
                    entries[item] = column << CODE_BITS | code
                    item += 1
                    bits &= bits - 1
            cuts[part + 1] = item
    slab[0], slab[1] = item, end
