"""Resampling images through a random affine map and a smooth random displacement."""

from typing import Any

from llvmlite import ir

from .jit import emit
from .jit.cpu import as_int32s, prefetch, prefetch_to_write
from .jit.declare import inline, kernel, primitive
from .jit.emit import INT32, INT64, shuffle, vector_type
from .jit.simd import fma, if_less, lanes, load, real_bytes, store
from .jit.types import Int32s, Reals, Struct, Vector, struct
from .job import Batch
from .products.dense import SCRATCH_BYTES, multiply

FRAME = 3  # rows, and columns, of zeros around an image: one before it and two after, so that reading needs no tests
LONGEST_SIDE, MOST_PIXELS = 2**22, 2**30  # coordinates may be float32, and places in the frame are int32


@struct
class Warp(Struct):
    """Pixel (i, j) is read at row (R F₀ C)[i, j] and column (R F₁ C)[i, j], where each image has its own F."""

    height: int
    width: int
    stride: int  # width, padded
    images: Reals  # (images, height, width)
    results: Reals
    terms: int
    row_basis: Reals  # R, (height, terms)
    column_basis: Reals  # C, (terms, stride)
    fields: Reals  # F, (images, 2, terms, terms)
    zeros: Reals  # one padded row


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
def _in_frame(coordinates: Vector, size: int) -> Vector:
    """Coordinates counted from the frame's edge. Those outside the image, and NaN, land on the frame."""
    x, last = coordinates + 1.0, size + 1
    x = if_less(0.0, x, x, 0.0)
    return if_less(x, last, x, last)


@inline
def _copy(source: Reals, target: Reals, count: int) -> None:
    """Touches nothing past the end of either."""
    if count < lanes():
        for j in range(count):
            target[j] = source[j]
    else:
        for j in range(0, count, lanes()):
            start = min(j, count - lanes())
            store(target + start, load(source + start))


@inline
def _interpolated(framed: Reals, pitch: int, places: Int32s, downs: Reals, rights: Reals) -> Vector:
    upper, lower = _between(framed, places, load(rights)), _between(framed + pitch, places, load(rights))
    return fma(load(downs), lower - upper, upper)


@inline
def _warp_image(job: Warp, image: int, spare: Reals, scratch: Reals) -> None:
    height, width, stride, terms = job.height, job.width, job.stride, job.terms
    area, pixels, pitch = height * stride, height * width, width + FRAME
    rows, columns, downs, rights = scratch, scratch + area, scratch + 2 * area, scratch + 3 * area
    places, partial = as_int32s(scratch + 4 * area), scratch + 5 * area
    framed = partial + terms * stride

    source, result = job.images + image * pixels, job.results + image * pixels
    for i in range(height):
        _copy(source + i * width, framed + ((i + 1) * pitch + 1), width)

    for axis in range(2):
        field, coordinates = job.fields + (2 * image + axis) * terms * terms, scratch + axis * area
        multiply(terms, width, terms, 1.0, field, terms, 1, job.column_basis, job.zeros, 0, partial, stride, spare)
        multiply(height, width, terms, 1.0, job.row_basis, terms, 1, partial, job.zeros, 0, coordinates, stride, spare)

    # These rows are stored without padding: each overwrites what the one before it spilled.
    for i in range(height):
        for j in range(0, width, lanes()):
            padded, at = i * stride + j, i * width + j
            row, column = _in_frame(load(rows + padded), height), _in_frame(load(columns + padded), width)
            prefetch(source + (pixels + at))  # the next image
            prefetch_to_write(result + at)
            _store_places(places + at, row, column, pitch)
            store(downs + at, row - _truncated(row))
            store(rights + at, column - _truncated(column))

    whole = pixels - pixels % lanes()
    for at in range(0, whole, lanes()):
        store(result + at, _interpolated(framed, pitch, places + at, downs + at, rights + at))
    if whole < pixels:
        store(partial, _interpolated(framed, pitch, places + whole, downs + whole, rights + whole))
        _copy(partial, result + whole, pixels - whole)


@kernel
def warp(batch: Batch, job: Warp) -> None:
    """The scratch is zero at first, and has `dense.SCRATCH_BYTES` before the room for an image."""
    for image in range(batch.position, batch.position + batch.rows):
        _warp_image(job, image, batch.scratch, batch.scratch + SCRATCH_BYTES // real_bytes())
