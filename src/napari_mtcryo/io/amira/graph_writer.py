"""Write lines as an Amira spatial graph in ångströms: an edge for each line, and a lone vertex for each mark."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io import text_rows
from napari_mtcryo.io.amira.graph_reader import GEOMETRY, ID_NAME, MARK_NAME, OUR_NOTES
from napari_mtcryo.io.amira.labels import group_text, original_entry, word_for

_RESERVED = {*GEOMETRY, OUR_NOTES, "Units", "ContentType", "TransformationMatrix", "Version"}
_POLE = re.compile(r"Pole\d")

Column = tuple[str, str, NDArray[Any]]
"""Location, name and values."""


def write_graph(path: Path, lines: Lines, as_text: bool) -> None:
    points, offsets = lines.packed
    ends = np.c_[offsets[:-1], offsets[1:] - 1].ravel()
    vertices = np.vstack([points[ends], *(mark.position_nm for mark in lines.marks)])
    geometry = vertices[:, ::-1] * 10, np.arange(len(ends)).reshape(-1, 2), np.diff(offsets), points[:, ::-1] * 10
    columns = [(location, name, values) for (name, (location, _)), values in zip(GEOMETRY.items(), geometry)]
    attributes, parameters = _encoded(list(_attributes(lines)), lines.metadata.get("colours", {}))
    columns = sorted(columns + attributes, key=lambda column: ("VERTEX", "EDGE", "POINT").index(column[0]))

    header = [
        "# AmiraMesh 3D ASCII 2.0\n" if as_text else "# AmiraMesh BINARY-LITTLE-ENDIAN 2.1\n",
        f"define VERTEX {len(vertices)}\ndefine EDGE {len(lines)}\ndefine POINT {len(points)}\n",
        "Parameters {",
        *parameters,
        '    Units {\n        Coordinates "Å"\n    }\n    ContentType "HxSpatialGraph"\n}\n',
    ]
    for number, (location, name, values) in enumerate(columns, 1):
        kind = ("float" if values.dtype.kind == "f" else "int") + (f"[{values.shape[1]}]" if values.ndim > 1 else "")
        header.append(f"{location} {{ {kind} {name} }} @{number}")
    with path.open("wb") as file:
        file.write("\n".join([*header, "\n# Data section follows"]).encode("latin-1"))
        for number, (_, name, values) in enumerate(columns, 1):
            file.write(b"\n@%d\n" % number)
            binary = "<f4" if values.dtype.kind == "f" else "<i4"
            file.writelines(_as_text(values, name in GEOMETRY) if as_text else [values.astype(binary).tobytes()])
        file.write(b"\n")


def _attributes(lines: Lines) -> Iterator[Column]:
    for name, values in lines.end_attributes.items():
        text = values.dtype.kind not in "biuf"
        blank = np.full(len(lines.marks), "") if text else np.zeros(len(lines.marks), values.dtype)
        yield "VERTEX", name, np.r_[values.ravel(), blank]
    labels = np.array([""] * (2 * len(lines)) + [mark.label for mark in lines.marks], str)
    for pole in sorted({mark.label for mark in lines.marks if _POLE.fullmatch(mark.label)}):  # as ASGA expects them
        yield "VERTEX", pole, np.where(labels == pole, "Label0", "")
        labels[labels == pole] = ""
    if (labels != "").any():
        yield "VERTEX", MARK_NAME, labels
    yield "EDGE", ID_NAME, lines.ids
    for name, values in lines.attributes.items():
        yield "EDGE", name, values
    for name, rows in lines.point_attributes.items():
        yield "POINT", name, np.concatenate(rows) if rows else np.zeros(0, int)


def _encoded(columns: list[Column], colours: dict[str, Any]) -> tuple[list[Column], list[str]]:
    """Return the attributes as numbers under single words, and the parameters that explain them.

    Text of one name shares its label group across locations, as a fibre does between its edges and vertices.
    """
    shared: dict[tuple[str, str], list[tuple[str, NDArray[Any]]]] = {}
    for location, name, values in columns:
        kind = {"b": "boolean", "i": "number", "u": "number", "f": "number"}.get(values.dtype.kind, "text")
        places = shared.setdefault((name, kind), [])
        if location in dict(places):
            raise InputError(f"the attribute name {name!r} is needed for ids or marks in an Amira file. Rename it.")
        if values.dtype.kind in "iu" and (values.astype(np.int32) != values).any():
            raise InputError(f"{name} has numbers beyond ±2,147,483,647, which Amira cannot hold. Write CSV instead.")
        places.append((location, values))

    taken, encoded, groups, notes = set(_RESERVED), [], [], ["        Version 1"]
    for (name, kind), places in shared.items():
        word = word_for(name, taken)
        if kind == "text":
            labels = np.unique(np.concatenate([[""], *(values.astype(str) for _, values in places)]))
            groups.append(group_text(word, labels[1:].tolist(), colours.get(name, {})))
            places = [(location, np.searchsorted(labels, values.astype(str))) for location, values in places]
        if entries := [original_entry(name)] * (word != name) + ['Kind "boolean"'] * (kind == "boolean"):
            notes.append(f"        {word} {{\n            {', '.join(entries)}\n        }}")
        encoded += [(location, word, values) for location, values in places]
    return encoded, [*groups, f"    {OUR_NOTES} {{", *notes, "    }"]


def _as_text(values: NDArray[Any], geometry: bool) -> Iterator[bytes]:
    """Coordinates get three decimals of an ångström, and other floats all their digits."""
    for batch in text_rows.batches(len(values)):
        piece = values[batch]
        if geometry or piece.dtype.kind != "f":
            yield text_rows.rows([text_rows.numbers(column) for column in piece.reshape(len(piece), -1).T], " ")
        else:
            yield b"%.9g\n" * len(piece) % tuple(piece.tolist())
