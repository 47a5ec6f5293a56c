"""The blocks of numbers below an Amira header: text, raw, zipped or run-length encoded."""

import csv
import io
import math
import mmap
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.io.amira.header import Block, Header, skip_space
from napari_mtcryo.io.problems import parsing
from napari_mtcryo.io.voxels import PIECE_BYTES, mapped, unpacked

_TYPES = {"byte": "u1", "sbyte": "i1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"int64": "i8", "uint64": "u8", "float": "f4", "double": "f8"}
_MARKER = re.compile(rb"@(\d{1,9})[ \t]*\r?\n?")
_LINE_END = re.compile(rb"[\r\n]")
_WINDOWS_NAN = re.compile(rb"1\.#\S*|nan\(\w*\)")
_ONE_WORD_A_ROW = bytes.maketrans(b" \t\r\0", b"\n\n\n?")
_COMMENT = re.compile(rb"#[^\r\n]*")


def read_blocks(path: Path, header: Header, progress: Progress = silent) -> Iterator[tuple[Block, NDArray[Any]]]:
    """Yield each block with its array, shaped as its location with the last axis fastest, then its width.

    Binary blocks are stepped over by their computed size, since their data can look like a marker.
    """
    waiting = dict(header.blocks)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at = header.end
        while waiting and (marker := _MARKER.match(content, skip_space(content, at))) and int(marker[1]) in waiting:
            block, start = waiting.pop(int(marker[1])), marker.end()
            dtype, shape = _layout(block, header)
            if not header.byte_order:
                at = found if (found := content.find(b"@", start)) >= 0 else len(content)
            else:
                at = start + (block.packed_bytes if block.codec else math.prod(shape) * dtype.itemsize)
            if 0 in shape:
                yield block, np.zeros(shape, dtype)
            elif not header.byte_order:
                yield (
                    block,
                    unpacked(_from_text(content, start, at, dtype, math.prod(shape), block), dtype, shape, progress),
                )
            elif block.codec:
                with parsing("an Amira file"):
                    pieces = _decoded(content, start, min(at, len(content)), block.codec)
                    values = unpacked(pieces, dtype, shape, progress)
                yield block, values
            else:
                yield block, mapped(path, dtype, shape, start)
            at = min(at, len(content))
    for block in waiting.values():
        dtype, shape = _layout(block, header)
        if 0 not in shape:
            raise InputError(f"the data of {block.name} are missing. The file is truncated or damaged: copy it again.")
        yield block, np.zeros(shape, dtype)


def _layout(block: Block, header: Header) -> tuple[np.dtype[Any], tuple[int, ...]]:
    if block.type not in _TYPES:
        raise InputError(f"{block.name} is of the type {block.type}, which cannot be read. Remove it in Amira.")
    if block.location not in header.sizes or not block.width:
        raise InputError(f"its header gives no size for {block.name}. Save it from Amira again.")
    return np.dtype(header.byte_order + _TYPES[block.type]), (*header.sizes[block.location][::-1], block.width)


def _from_text(
    content: mmap.mmap, at: int, stop: int, dtype: np.dtype[Any], size: int, block: Block
) -> Iterator[bytes]:
    count = 0
    while at < stop:
        end = found.end() if (found := _LINE_END.search(content, min(at + PIECE_BYTES, stop), stop)) else stop
        values = _numbers(content[at:end], block)
        at, count = end, count + len(values)
        if count > size:
            break
        with np.errstate(all="ignore"):
            typed = values.astype(dtype)
        if dtype.kind != "f" and (typed != values).any():
            raise InputError(f"{block.name} holds a number that is no {block.type}. Save it from Amira again.")
        yield typed.tobytes()
    if count != size:
        raise InputError(
            f"{block.name} has {count:,} numbers where the header claims {size:,}. "
            "The file is truncated or damaged: copy it again."
        )


def _numbers(text: bytes, block: Block) -> NDArray[np.float64]:
    import pandas as pd

    if b"#" in text or b"(" in text:
        text = _COMMENT.sub(b"", _WINDOWS_NAN.sub(b"nan", text))
    if not text.strip():
        return np.zeros(0)
    column = io.BytesIO(text.translate(_ONE_WORD_A_ROW))
    try:  # pandas parses several times faster than numpy
        return pd.read_csv(column, sep="\t", header=None, dtype=float, quoting=csv.QUOTE_NONE)[0].to_numpy()
    except ValueError as error:
        raise InputError(f"{block.name} holds text that is no number. Save it from Amira again.") from error


def _decoded(content: mmap.mmap, start: int, stop: int, codec: str) -> Iterator[bytes]:
    if codec == "HxByteRLE":
        from napari_mtcryo.io.amira.run_lengths import expand

        out = np.empty(PIECE_BYTES, np.uint8)
        while True:
            used, filled = expand(np.frombuffer(content[start : min(start + (1 << 20), stop)], np.uint8), out)
            if not used:
                return
            start += used
            yield out[:filled].tobytes()
    if codec != "HxZip":
        raise InputError(f"it is compressed as {codec}, which cannot be read. Save it from Amira as binary.")
    stream = zlib.decompressobj()
    for at in range(start, stop, 1 << 14):  # deflate expands at most a thousandfold
        if piece := stream.decompress(content[at : min(at + (1 << 14), stop)]):
            yield piece
        if stream.eof:
            return
