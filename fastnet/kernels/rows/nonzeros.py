"""Checking the caller's rows, and finding their nonzeros."""

from dataclasses import dataclass

from ..jit.cpu import lowest_bit
from ..jit.declare import inline, kernel
from ..jit.simd import fma, if_less, lane_sum, lanes, nonzero_lanes, splat
from ..jit.types import Bytes, Constant, Int32s, Ints, Reals, Struct, struct
from ..job import Batch
from .read import Items, Table, example_at, item_at, vector_at

CODE_BITS = 8


@dataclass(frozen=True)
class Encoding(Constant):
    """A plain entry is a column, with its value at the same index. A coded one is column · 256 + its value's index."""

    is_coded: bool

    @property
    def key(self) -> str:
        return "coded" if self.is_coded else "plain"

    @property
    def column_shift(self) -> int:
        return CODE_BITS * self.is_coded


PLAIN, CODED = Encoding(False), Encoding(True)


@struct
class Nonzeros(Struct):
    """Rows of inputs without their zeros, each cut into slices of neighbouring columns."""

    values: Reals
    entries: Int32s  # one for each nonzero: see `Encoding`
    slices: int
    bounds: Ints  # (slices + 1,): the first column of each slice, then the width
    cuts: Ints  # (rows, slices + 1): where each slice begins in `entries`, then where the row ends
    is_whole: int  # 1 if it holds the whole table's rows, 0 if only the batch's


@struct
class Counts(Struct):
    by_position: Ints  # how many nonzeros, or −1 for NaN or infinity. May be null.


@kernel
def check_rows(batch: Batch, items: Items, table: Table, counts: Counts) -> None:
    whole = table.width - table.width % lanes()
    for row in range(batch.rows):
        x = table.data + example_at(batch, row) * table.row_bytes
        nonzeros = poison = splat(0.0)
        for j in range(0, whole, lanes()):
            vector = vector_at(items, x, j, table.shift, table.factor)
            nonzeros += if_less(0.0, vector, 1.0, if_less(vector, 0.0, 1.0, 0.0))
            poison += vector - vector
        count = int(lane_sum(nonzeros))
        for j in range(whole, table.width):
            count += item_at(items, x, j, table.shift, table.factor) != 0
            poison = fma(item_at(items, x, j, table.shift, table.factor), 0.0, poison)
        if nonzero_lanes(poison):
            count, batch.job.fault[0] = -1, 1
        if counts.by_position:
            counts.by_position[batch.position + row] = count


@inline
def nonzero_bits(items: Items, table: Table, x: Bytes, first: int, size: int) -> int:
    """A bit for each of up to 64 columns. A loop over them mispredicts once, not once for each run of zeros."""
    whole, bits = size - size % lanes(), 0
    for i in range(0, whole, lanes()):
        bits |= nonzero_lanes(vector_at(items, x, first + i, table.shift, table.factor)) << i
    for i in range(whole, size):
        bits |= (item_at(items, x, first + i, table.shift, table.factor) != 0) << i
    return bits


@kernel
def compress_rows(batch: Batch, items: Items, table: Table, nonzeros: Nonzeros) -> None:
    """Store each row's nonzeros from its first cut on, and fill in its other cuts."""
    values, columns = nonzeros.values, nonzeros.entries
    for row in range(batch.rows):
        example = example_at(batch, row)
        x = table.data + example * table.row_bytes
        cuts = nonzeros.cuts + (example if nonzeros.is_whole else batch.first_row + row) * (nonzeros.slices + 1)
        item = cuts[0]
        for part in range(nonzeros.slices):
            bound = nonzeros.bounds[part + 1]
            for first in range(nonzeros.bounds[part], bound, 64):
                bits = nonzero_bits(items, table, x, first, min(64, bound - first))
                while bits:
                    column = first + lowest_bit(bits)
                    values[item], columns[item] = item_at(items, x, column, table.shift, table.factor), column
                    item += 1
                    bits &= bits - 1
            cuts[part + 1] = item


@kernel
def cut_rows(batch: Batch, table: Table, nonzeros: Nonzeros) -> None:
    """Fill in the cuts of rows that are already CSR, with sorted columns."""
    for example in range(batch.position, batch.position + batch.rows):
        cuts, item = nonzeros.cuts + example * (nonzeros.slices + 1), table.starts[example]
        for part in range(nonzeros.slices + 1):
            while item < table.starts[example + 1] and table.columns[item] < nonzeros.bounds[part]:
                item += 1
            cuts[part] = item
