"""The text at the top of an Amira file: sizes, nested parameters, and what each block of data holds."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.units import nanometres

log = logging.getLogger(__name__)

_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,99}#[ \t]*(?:AmiraMesh|Avizo|ASCII Spatial Graph)([^\r\n]*)")
_SPACE = re.compile(rb"(?:[\s,]++|#[^\r\n]*+)*+")
_DEFINE = re.compile(rb"define[ \t]+(\w+)((?:[ \t]+\d{1,18}\b){1,9})")
_BLOCK = re.compile(
    rb'(\w++)\s*+\{\s*+(\w++)\s*+(?:\[\s*(\d{1,4})\s*\])?\s*+("[^"\n]*+"|[^{}\r\n]*+)\s*+\}\s*+=?\s*+'
    rb"@(\d{1,9})(?:[ \t]*\([ \t]*(\w+)[ \t]*,[ \t]*(\d{1,18})[ \t]*\))?"
)
_BUNDLE = re.compile(rb"(\w++)\s*+\{")
_TOKEN = re.compile(rb'"((?:[^"\\]++|\\.)*+)"?|([{},\r\n])|#[^\r\n]*+|([^\s{},"]++)', re.DOTALL)

Bundle = dict[str, Any]
"""Parameters by name: each a list of words, or another bundle."""


class Block(NamedTuple):
    """The declaration `location { type[width] name } @number(codec,size)`."""

    location: str
    type: str
    width: int
    name: str
    codec: str
    packed_bytes: int


@dataclass
class Header:
    """`byte_order` is "<", ">", or "" for text. The data start at byte `end`."""

    byte_order: str
    sizes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    parameters: Bundle = field(default_factory=dict)
    blocks: dict[int, Block] = field(default_factory=dict)
    end: int = 0

    def unit_nm(self) -> float | None:
        """Return the length of the coordinates' unit, if the file names one."""
        name = " ".join(words(bundle(self.parameters, "Units"), "Coordinates"))
        unit = nanometres(re.split(r"\s*[\[(]", name)[0])  # Avizo may write "nanometer [nm]"
        if name and unit is None:
            raise InputError(f"its unit {name!r} is not a known length. Set the units in Amira and save it again.")
        return unit

    def warn_of_transform(self, path: Path) -> None:
        matrix = floats(self.parameters, "TransformationMatrix")
        if len(matrix) == 16 and not np.allclose(matrix, np.eye(4).ravel()):
            log.warning(
                "%s is read without its TransformationMatrix. To keep that, apply it in Amira first.", path.name
            )


def bundle(parent: Bundle, name: str) -> Bundle:
    """Return the nested parameters of this name, or none."""
    return found if isinstance(found := parent.get(name), dict) else {}


def words(parent: Bundle, name: str) -> list[str]:
    return found if isinstance(found := parent.get(name), list) else []


def floats(parent: Bundle, name: str) -> list[float]:
    """Return a parameter's numbers, quoted or not, or none if it holds anything else."""
    try:
        values = [float(word) for word in " ".join(words(parent, name)).split()]
    except ValueError:
        return []
    return values if np.isfinite(values).all() else []


def is_amira(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_FIRST_LINE.match(file.read(200)))


def is_lattice(path: Path) -> bool:
    """Return whether a file is an Amira volume. Amira gives lines the same suffix."""
    with path.open("rb") as file:
        return is_amira(path) and bool(re.search(rb"define\s+Lattice", file.read(4096)))


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        text = file.read(limits.AMIRA_HEADER_BYTES.most)
    first = _FIRST_LINE.match(text)
    if not first:
        raise InputError('it is not an Amira file, which starts with "# AmiraMesh" or "# Avizo". Check the file.')
    header = Header("<" if b"LITTLE-ENDIAN" in first[1] else ">" if b"BINARY" in first[1] else "")
    at = first.end()
    while (at := skip_space(text, at)) < len(text) and text[at : at + 1] != b"@":
        if match := _DEFINE.match(text, at):
            header.sizes[match[1].decode()] = tuple(map(int, match[2].split()))
            at = match.end()
        elif match := _BLOCK.match(text, at):
            location, kind, width, name, number, codec, size = (_text(part or b"") for part in match.groups())
            header.blocks[int(number)] = Block(
                location, kind, int(width or 1), name.strip('" \t'), codec, int(size or 0)
            )
            at = match.end()
        elif match := _BUNDLE.match(text, at):
            parameters, at = _bundle(text, match.end())
            if match[1] == b"Parameters":
                header.parameters = parameters
        else:
            raise InputError(f"its header is damaged at {_text(text[at : at + 30])!r}. Save it from Amira again.")
    limits.ATTRIBUTES.check(sum(block.width or 1 for block in header.blocks.values()))
    header.end = at
    return header


def skip_space(text: Any, at: int) -> int:
    """Return the first position from `at` that is neither blank nor in a comment."""
    return match.end() if (match := _SPACE.match(text, at)) else at


def _bundle(text: bytes, start: int) -> tuple[Bundle, int]:
    """Return the parameters up to the matching brace, and the position after it."""
    stack: list[Bundle] = [{}]
    statement: list[str] = []
    name = ""
    for token in _TOKEN.finditer(text, start):
        quoted, mark, word = token.groups()
        if mark is None:
            if word or quoted is not None:
                statement.append(_text(word or quoted))
            continue
        if statement:
            name, *values = statement
            stack[-1][name], statement = values, []
        if mark == b"{":
            stack[-1][name] = child = dict[str, Any]()
            stack.append(child)
        elif mark == b"}":
            closed = stack.pop()
            if not stack:
                return closed, token.end()
    most_mb = limits.AMIRA_HEADER_BYTES.most >> 20
    raise InputError(f"its header is truncated, or longer than the limit of {most_mb} MB. Copy the file again.")


def _text(raw: bytes) -> str:
    """Amira writes Å as one Latin-1 byte, and other programs as UTF-8."""
    return raw.decode("utf-8", "surrogateescape").replace("\udcc5", "Å").encode("utf-8", "replace").decode()
