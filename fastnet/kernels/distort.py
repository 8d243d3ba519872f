"""Resampling images through a random affine map and a smooth random displacement."""

from typing import Any

from llvmlite import ir

from .jit import emit
from .jit.cpu import as_int32s, prefetch, prefetch_to_write
from .jit.declare import inline, kernel, primitive
from .jit.emit import INT32, INT64, shuffle, vector_type
from .jit.simd import copy_reals, fma, if_less, lane_numbers, lanes, load, splat, store
from .jit.types import Int32s, Reals, Struct, Vector, struct
from .job import Batch

FRAME = 3  # rows, and columns, of zeros around an image: one before it and two after, so that reading needs no tests
LONGEST_SIDE, MOST_PIXELS = 2**22, 2**30  # coordinates may be float32, and places in the frame are int32


@struct
class Warp(Struct):
    """Along each axis, pixel (i, j) is read at a₀ + a₁ y + a₂ x + (R B C)[i, j].

    y and x are i and j counted from the centre. Each image has its own a and B for each axis.
    """

    height: int
    width: int
    stride: int  # width, padded
    images: Reals  # (images, height, width)
    results: Reals
    maps: Reals  # a, (images, 2, 3)
    bumps: int
    row_bumps: Reals  # R, (height, bumps)
    column_bumps: Reals  # C, (bumps, stride)
    bends: Reals  # B, (images, 2, bumps, bumps)


@primitive
def _truncated(builder: Any, x: Vector) -> Vector:
    """The whole part of numbers that fit an int32."""
    return builder.sitofp(builder.fptosi(x, vector_type(INT32)), vector_type())


@primitive
def _store_places(builder: Any, places: Int32s, rows: Vector, columns: Vector, pitch: int) -> None:
    """Store row · pitch + column, of their whole parts."""
    row, column = (builder.fptosi(x, vector_type(INT32)) for x in (rows, columns))
    emit.store(builder, places, builder.add(builder.mul(row, emit.splat(builder, builder.trunc(pitch, INT32))), column))


@primitive
def _between(builder: Any, pixels: Reals, places: Int32s, fractions: Vector) -> Vector:
    """In each lane, the value a fraction of the way from the pixel at its place to the next.

    One load fetches both pixels, which is quicker than two gather instructions, and needs none.
    """
    kind = vector_type()
    pair = ir.VectorType(kind.element, 2)
    starts = (builder.zext(builder.load(builder.gep(places, [INT64(lane)])), INT64) for lane in range(kind.count))
    parts = [emit.load(builder, builder.gep(pixels, [start]), pair) for start in starts]
    while len(parts) > 2:
        parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    left, right = (shuffle(builder, parts[0], parts[1], range(side, 2 * kind.count, 2)) for side in (0, 1))
    return emit.fma(builder, fractions, builder.fsub(right, left), left)


@inline
def _clamped(x: Vector, last: int) -> Vector:
    """Within 0 to `last`, even if it is NaN."""
    x = if_less(0.0, x, x, 0.0)
    return if_less(x, last, x, last)


@inline
def _note_sources(job: Warp, sources: Reals, room: int, at: int, rows: Vector, columns: Vector) -> None:
    """Store at pixel `at` of three planes: the places in the frame, and the fractions down and right from there."""
    rows, columns = _clamped(rows, job.height + 1), _clamped(columns, job.width + 1)
    _store_places(as_int32s(sources) + at, rows, columns, job.width + FRAME)
    store(sources + (room + at), rows - _truncated(rows))
    store(sources + (2 * room + at), columns - _truncated(columns))


@inline
def _interpolated(job: Warp, framed: Reals, sources: Reals, room: int, at: int) -> Vector:
    """The pixels whose sources `_note_sources` stored."""
    places, downs, rights = as_int32s(sources) + at, load(sources + (room + at)), load(sources + (2 * room + at))
    upper, lower = _between(framed, places, rights), _between(framed + (job.width + FRAME), places, rights)
    return fma(downs, lower - upper, upper)


@inline
def _bend_strip(job: Warp, image: int, left: int, strip: Reals) -> None:
    """One vector of columns of B C, as (bumps, 2 axes, lanes)."""
    bumps = job.bumps
    for k in range(bumps):
        bends = job.bends + (2 * image * bumps + k) * bumps
        rows, columns = splat(0.0), splat(0.0)
        for m in range(bumps):
            bump = load(job.column_bumps + (m * job.stride + left))
            rows, columns = fma(bends[m], bump, rows), fma(bends[bumps * bumps + m], bump, columns)
        store(strip + 2 * k * lanes(), rows)
        store(strip + (2 * k + 1) * lanes(), columns)


@inline
def _find_sources(job: Warp, image: int, left: int, strip: Reals, sources: Reals, room: int) -> None:
    """For one vector of columns, two rows at a time. It also starts to fetch the result and the next image."""
    height, width, bumps, a = job.height, job.width, job.bumps, job.maps + 6 * image
    x, y = lane_numbers() + (left - (width - 1) / 2), splat((1 - height) / 2)
    row_start, column_start = fma(a[2], x, a[0]) + 1.0, fma(a[5], x, a[3]) + 1.0  # in the frame
    for i in range(0, height, 2):
        below = min(i + 1, height - 1)
        rows, columns = fma(a[1], y, row_start), fma(a[4], y, column_start)
        rows_below, columns_below = rows + a[1], columns + a[4]
        for k in range(bumps):
            down, right = load(strip + 2 * k * lanes()), load(strip + (2 * k + 1) * lanes())
            bump, bump_below = job.row_bumps[i * bumps + k], job.row_bumps[below * bumps + k]
            rows, columns = fma(bump, down, rows), fma(bump, right, columns)
            rows_below, columns_below = fma(bump_below, down, rows_below), fma(bump_below, right, columns_below)
        at = i * width + left
        _note_sources(job, sources, room, at, rows, columns)
        if below > i:
            _note_sources(job, sources, room, at + width, rows_below, columns_below)
        ahead = image * height * width + left * height + i * lanes()
        prefetch_to_write(job.results + ahead)
        prefetch(job.images + (ahead + height * width))
        y = y + 2.0


@inline
def _warp_image(job: Warp, image: int, scratch: Reals) -> None:
    height, width = job.height, job.width
    pixels, room = height * width, height * job.stride
    sources, strip = scratch, scratch + 3 * room
    framed = strip + 2 * job.bumps * lanes()
    for i in range(height):
        copy_reals(job.images + (image * pixels + i * width), framed + ((i + 1) * (width + FRAME) + 1), width)

    # Sources have no padding between rows. So go from the right, and overwrite what a row's last vector spills.
    for left in range((width - 1) // lanes() * lanes(), -1, -lanes()):
        _bend_strip(job, image, left, strip)
        _find_sources(job, image, left, strip, sources, room)

    result, whole = job.results + image * pixels, pixels - pixels % lanes()
    for at in range(0, whole, lanes()):
        store(result + at, _interpolated(job, framed, sources, room, at))
    if whole < pixels:
        store(strip, _interpolated(job, framed, sources, room, whole))
        copy_reals(strip, result + whole, pixels - whole)


@kernel
def warp(batch: Batch, job: Warp) -> None:
    """The scratch is zero at first. It holds three padded images, two vectors for each bump, and a framed image."""
    for image in range(batch.position, batch.position + batch.rows):
        _warp_image(job, image, batch.scratch)
