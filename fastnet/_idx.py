"""The IDX file format, for unsigned bytes.

A file holds two zero bytes, a type code, the number of dimensions, each dimension as a big-endian 32-bit
integer, and then the values in C order.
"""

import gzip
import math
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path

import numpy as np

_GZIP_MAGIC = b"\x1f\x8b"
_UNSIGNED_BYTE_MAGIC = b"\x00\x00\x08"
# Reading in pieces makes memory follow what the file holds, not what its header claims.
_PIECE_BYTES = 1 << 18


def read_idx(path: Path, ndim: int) -> np.ndarray:
    """Return the uint8 array of `ndim` dimensions in a file, or raise a ValueError that names the file.

    The content says whether it is gzipped, not the name: some browsers unpack a download and keep its name.
    """
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
        try:
            return _read_values(stream, _read_shape(stream, ndim))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is a truncated or damaged gzip file: {error}") from error
        except ValueError as error:
            raise ValueError(f"{path} {error}") from None


def _read_shape(stream: BufferedIOBase, ndim: int) -> tuple[int, ...]:
    header = stream.read(4 + 4 * ndim)
    if len(header) >= 4:
        if not header.startswith(_UNSIGNED_BYTE_MAGIC):
            raise ValueError(f"is not an IDX file of unsigned bytes: it starts with {header!r}")
        if header[3] != ndim:
            raise ValueError(
                f"holds a {header[3]}-dimensional array, expected a {ndim}-dimensional one: "
                "are the images and labels swapped?"
            )
    if len(header) < 4 + 4 * ndim:
        raise ValueError(f"is truncated: it ends inside the header, after {len(header)} bytes")
    shape = struct.unpack(f">{ndim}I", header[4:])
    if 0 in shape:
        raise ValueError(f"holds no values: its header gives the shape {shape}")
    return shape


def _read_values(stream: BufferedIOBase, shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape)
    values = bytearray()
    # Reading on to the end of the file is what makes gzip verify its checksum.
    while len(values) <= size and (piece := stream.read(_PIECE_BYTES)):
        values += piece
    claim = f"its header gives the shape {shape}, or {size:,} bytes"
    if len(values) < size:
        raise ValueError(f"is truncated or has a damaged header: {claim}, but {len(values):,} follow")
    if len(values) > size:
        raise ValueError(f"is too long: {claim}, but more follow")
    return np.frombuffer(values, np.uint8).reshape(shape)
