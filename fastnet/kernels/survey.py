"""Passes over a whole table, made once before training."""

from .compiler import kernel
from .cpu import atomic_add
from .job import Format, Nonzeros, Table
from .tables import compress_row, count_nonzeros, cut_row, view_row
from .values import Ints, Reals, Struct, struct

_CHUNK = 128  # rows that a thread takes at a time


@struct
class Survey(Struct):
    start: int  # rows
    stop: int
    table: Table
    counts: Ints  # by row: how many nonzeros, or −1 for NaN or infinity. If null, fill in `nonzeros`.
    nonzeros: Nonzeros
    counters: Ints  # zero at the start of a call
    scratch: Reals  # one row for each thread


@kernel
def survey(job: Survey, thread: int) -> None:
    table = job.table
    scratch = job.scratch + thread * table.width
    while True:
        start = job.start + atomic_add(job.counters, _CHUNK)
        if start >= job.stop:
            return
        for row in range(start, min(start + _CHUNK, job.stop)):
            if table.format == Format.CSR:
                cut_row(table, job.nonzeros, row)
                continue
            x = view_row(table, row, scratch)
            if job.counts:
                job.counts[row] = count_nonzeros(x, table.width)
            else:
                compress_row(x, job.nonzeros, row)
