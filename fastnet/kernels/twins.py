"""What twins pass to each other, and to the network. fastnet/_engine/twins.py says what they are."""

from .compiler import inline, kernel
from .cpu import keep_loops_rolled, prefetch_to_write
from .direct import copy_matrix
from .job import Action, Job, Op
from .narrow import weight_block
from .simd import lanes, load, store
from .values import Reals

_AHEAD = 16  # vectors


@kernel
def move_parameters(job: Job, op: Op) -> None:
    """Copy a block of every plane from the network to a twin, or back. The block at input 0 takes its biases along."""
    twin = job.layers[op.layer]
    network = job.layers[twin.number]
    source, target = (network, twin) if op.action == Action.BORROW else (twin, network)
    offset, rows, width, stride = weight_block(job, op)
    for plane in range(job.plane_count):
        at = plane * job.plane + offset
        copy_matrix(source.weights + at, stride, target.weights + at, stride, rows, width)
        if op.input == 0:
            at = plane * job.plane + op.column
            copy_matrix(source.biases + at, 0, target.biases + at, 0, 1, op.column_stop - op.column)


@inline
def _mailbox(job: Job, op: Op, batch: int) -> Reals:
    """A twin sends through the box that it last received from. It owns those lines, so its stores need not wait."""
    turn = batch + (op.input != 0) + (op.action == Action.RECEIVE)
    return job.odd_mailbox if turn & 1 else job.even_mailbox


@kernel
def exchange(job: Job, op: Op, batch: int, stop: int) -> None:
    """SEND hands over this twin's part of Z. RECEIVE adds the other's, which leaves both with the same Z."""
    keep_loops_rolled()
    layer, mailbox = job.layers[op.layer], _mailbox(job, op, batch)
    z, size = layer.weighted, stop * layer.stride
    own = layer.deltas if op.input else z
    if op.action == Action.SEND:
        for at in range(0, size, lanes()):
            store(mailbox + at, load(own + at))
        return
    for at in range(0, min(size, _AHEAD * lanes()), lanes()):
        prefetch_to_write(mailbox + at)
    for at in range(0, size, lanes()):
        prefetch_to_write(mailbox + min(at + _AHEAD * lanes(), size - 1))
        store(z + at, load(own + at) + load(mailbox + at))
