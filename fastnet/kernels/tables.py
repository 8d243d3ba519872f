"""Reading the caller's rows: converting, checking and dropping zeros."""

from .compiler import inline, kernel
from .cpu import as_float32s, as_float64s, as_ints, as_reals, keep_loops_rolled, lowest_bit, prefetch
from .job import Format, Nonzeros, Table
from .simd import fma, if_less, lane_numbers, lane_sum, lanes, load, nonzero_lanes, real_bytes, splat, store
from .target import CACHE_LINE
from .values import Bytes, Reals

# Shuffled rows come from memory, so each is asked for this many positions early.
LOOKAHEAD = 10
# How much of a dense row to ask for. The hardware follows on from there.
_PREFETCH_BYTES = 8 * CACHE_LINE


@inline
def row_at(table: Table, position: int) -> int:
    """The table's row at a position. Past the end, as when looking ahead, the last one."""
    position = position if position < table.positions else table.positions - 1
    return table.order[position] if table.order else position


@inline
def _prefetch_bytes(data: Bytes, size: int) -> None:
    for byte in range(0, size - 1, CACHE_LINE):
        prefetch(data + byte)
    prefetch(data + (size - 1))


@kernel
def _convert_row(table: Table, row: int, start: int, stop: int, out: Reals) -> None:
    data = table.data + row * table.row_bytes
    if table.format == Format.FLOAT64:
        for column in range(start, stop):
            out[column] = as_float64s(data)[column]
    elif table.format == Format.FLOAT32:
        for column in range(start, stop):
            out[column] = as_float32s(data)[column]
    elif table.format == Format.UINT8:
        for column in range(start, stop):
            out[column] = data[column]
    else:
        for column in range(start, stop):
            out[column] = 0.0
        for item in range(table.starts[row], table.starts[row + 1]):
            if start <= table.columns[item] < stop:
                out[table.columns[item]] = as_reals(table.data)[item]


@inline
def _holds_reals(table: Table) -> bool:
    return table.format == (Format.FLOAT64 if real_bytes() == 8 else Format.FLOAT32)


@kernel
def read_rows(
    table: Table, position: int, rows: int, batch_size: int, start: int, stop: int, out: Reals, stride: int
) -> None:
    """out[:rows, start:stop] = those columns of the rows from this position on. Labels fill whole vectors."""
    keep_loops_rolled()
    # Narrow rows are read too quickly to ask for them any later, and in the next batch they are this thread's again.
    ahead = batch_size if table.row_bytes <= _PREFETCH_BYTES and batch_size > LOOKAHEAD else LOOKAHEAD
    is_labels, is_copy = table.format == Format.LABELS, _holds_reals(table) and stop - start >= lanes()
    item_bytes = 4 if table.format == Format.FLOAT32 else 1 if table.format == Format.UINT8 else 8
    first_byte, size = start * item_bytes, min((stop - start) * item_bytes, table.row_bytes, _PREFETCH_BYTES)
    for at in range(position, position + rows):
        _prefetch_bytes(table.data + (row_at(table, at + ahead) * table.row_bytes + first_byte), size)
        row = row_at(table, at)
        data = table.data + row * table.row_bytes
        if is_labels:
            label = as_ints(data)[0]
            for j in range(0, stop, lanes()):
                distance = lane_numbers() - (label - j)
                store(out + j, if_less(distance * distance, 1.0, 1.0, 0.0))
        elif is_copy:
            for j in range(start, stop, lanes()):
                column = min(j, stop - lanes())  # the last vector overlaps the one before
                store(out + column, load(as_reals(data) + column))
        else:
            _convert_row(table, row, start, stop, out)
        out += stride


@inline
def view_row(table: Table, position: int, scratch: Reals) -> Reals:
    """The whole row, where it lies if it has the network's dtype. Nothing may be read past its end."""
    if _holds_reals(table):
        return as_reals(table.data + row_at(table, position) * table.row_bytes)
    read_rows(table, position, 1, 1, 0, table.width, scratch, 0)
    return scratch


@kernel
def count_nonzeros(x: Reals, size: int) -> int:
    """How many of x[:size] are not zero, or −1 if one is NaN or infinite."""
    counts = poison = splat(0.0)
    whole = size - size % lanes()
    for i in range(0, whole, lanes()):
        vector = load(x + i)
        counts += if_less(0.0, vector, 1.0, if_less(vector, 0.0, 1.0, 0.0))
        poison += vector - vector
    count = int(lane_sum(counts))
    for i in range(whole, size):
        count += x[i] != 0
        poison = fma(x[i], 0.0, poison)
    return -1 if nonzero_lanes(poison) else count


@kernel
def compress_row(x: Reals, nonzeros: Nonzeros, row: int) -> None:
    """Store the nonzeros of x from the row's first cut on, and fill in its other cuts."""
    values, columns, cuts = nonzeros.values, nonzeros.columns, nonzeros.cuts + row * (nonzeros.slices + 1)
    item = cuts[0]
    for part in range(nonzeros.slices):
        bound = nonzeros.bounds[part + 1]
        # One mispredicted branch for 64 columns, rather than one for each run of zeros.
        for first in range(nonzeros.bounds[part], bound, 64):
            size = min(64, bound - first)
            whole = size - size % lanes()
            bits = 0
            for i in range(0, whole, lanes()):
                bits |= nonzero_lanes(load(x + (first + i))) << i
            for i in range(whole, size):
                bits |= (x[first + i] != 0) << i
            while bits:
                offset = lowest_bit(bits)
                values[item], columns[item] = x[first + offset], first + offset
                item += 1
                bits ^= 1 << offset
        cuts[part + 1] = item


@kernel
def cut_row(table: Table, nonzeros: Nonzeros, row: int) -> None:
    """Fill in the cuts of a row that is already CSR, with sorted columns."""
    cuts = nonzeros.cuts + row * (nonzeros.slices + 1)
    item = table.starts[row]
    for part in range(nonzeros.slices + 1):
        while item < table.starts[row + 1] and table.columns[item] < nonzeros.bounds[part]:
            item += 1
        cuts[part] = item
