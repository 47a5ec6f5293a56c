"""Read Amira spatial graphs: edges become lines, and vertices on no edge become marks."""

import logging
import re
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.io.amira.blocks import read_blocks
from napari_mtcryo.io.amira.chains import chain_edges
from napari_mtcryo.io.amira.header import Block, Header, bundle, read_header, words
from napari_mtcryo.io.amira.labels import original, read_group
from napari_mtcryo.io.line_options import ReadOptions, to_nm

log = logging.getLogger(__name__)

Table = dict[str, NDArray[Any]]
GEOMETRY = {
    "VertexCoordinates": ("VERTEX", 3),
    "EdgeConnectivity": ("EDGE", 2),
    "NumEdgePoints": ("EDGE", 1),
    "EdgePointCoordinates": ("POINT", 3),
}
OUR_NOTES, ID_NAME, MARK_NAME = "mtcryo", "line_id", "mark"
_NAMELESS = re.compile(r"(Label)?-?\d+")


def read_graph(path: Path, options: ReadOptions) -> Lines:
    header = read_header(path)
    if "Lattice" in header.sizes:
        raise InputError("it holds a volume, not lines. Trace it first, or give a spatial graph.")
    if any(len(header.sizes.get(location, ())) != 1 for location in ("VERTEX", "EDGE", "POINT")):
        raise InputError("it is not a spatial graph. Convert it to one in Amira.")
    limits.POINTS.check(max(header.sizes[location][0] for location in ("VERTEX", "EDGE", "POINT")))
    geometry, tables, colours = _read_tables(path, header)
    vertices, points = (_in_nm(geometry[name], header, options) for name in GEOMETRY if name.endswith("Coordinates"))
    if header.unit_nm() is None and not options.unit:
        log.warning("%s names no unit. Ångströms are assumed; if that is wrong, give --unit.", path.name)
    header.warn_of_transform(path)

    edges, counts = geometry["EdgeConnectivity"].astype(np.int64), geometry["NumEdgePoints"][:, 0].astype(np.int64)
    if ((edges < 0) | (edges >= len(vertices))).any() or (counts < 0).any() or counts.sum() != len(points):
        raise InputError("its edges do not fit its vertices and points. The file is damaged: save it from Amira again.")
    if not counts.all():
        log.warning("%s: %d edges without points are left out.", path.name, (counts == 0).sum())
        tables["EDGE"] = {name: values[counts > 0] for name, values in tables["EDGE"].items()}
        edges, counts = edges[counts > 0], counts[counts > 0]
    if not (np.abs(tables["POINT"].get("thickness", np.zeros(0)).astype(float, copy=False)) < 1e9).all():
        log.info("%s: the thicknesses are left out, since they are not real values.", path.name)
        del tables["POINT"]["thickness"]

    marks = _marks(vertices, edges, tables["VERTEX"])
    lines = _lines(points, edges, counts, tables, marks=marks, metadata={"colours": colours} if colours else {})
    if len(lines) < len(edges):
        log.info("%s: %d edges that meet in pairs were joined into %d lines.", path.name, len(edges), len(lines))
    if branches := int((np.bincount(edges.ravel()) > 2).sum()):
        log.warning("%s branches at %d vertices. Lines cannot branch, so they end there.", path.name, branches)
    return lines


def _read_tables(path: Path, header: Header) -> tuple[Table, dict[str, Table], dict[str, Any]]:
    """Return the four blocks of geometry, the attributes at each location, and the colours of labels."""
    geometry: Table = {}
    tables: dict[str, Table] = {"VERTEX": {}, "EDGE": {}, "POINT": {}}
    colours = {}
    # All are loaded first: an error would keep the file mapped, and Windows then lets nobody mend it.
    for block, values in list(starmap(_loaded, read_blocks(path, header))):
        note = bundle(bundle(header.parameters, OUR_NOTES), block.name)
        name = original(block.name, note)
        if GEOMETRY.get(block.name) == (block.location, block.width):
            geometry[block.name] = values
        elif block.location not in tables:
            log.warning("%s: the data %s are left out.", path.name, block.name)
        elif block.width > 1:
            tables[block.location] |= {f"{name}_{k}": column for k, column in enumerate(values.T)}
        elif words(note, "Kind") == ["boolean"]:
            tables[block.location][name] = values[:, 0] != 0
        elif values.dtype.kind == "i" and (group := bundle(header.parameters, block.name)):
            tables[block.location][name], colours[name] = read_group(values[:, 0], group)
            if (name, block.location) == ("TransformInfo", "EDGE"):  # a stitched stack's sections, from 1
                tables["EDGE"].setdefault("section", np.maximum(values[:, 0] - 1, 0))
        else:
            tables[block.location][name] = values[:, 0]
    for name, (location, width) in GEOMETRY.items():
        if name not in geometry and header.sizes[location][0]:
            raise InputError(f"it has no {name}. The file is truncated or damaged: save it from Amira again.")
        geometry.setdefault(name, np.zeros((0, width)))
    return geometry, tables, {name: group for name, group in colours.items() if group}


def _loaded(block: Block, stored: NDArray[Any]) -> tuple[Block, NDArray[Any]]:
    return block, np.array(stored, np.int64 if stored.dtype.kind in "iu" else stored.dtype.newbyteorder("="))


def _in_nm(xyz: NDArray[Any], header: Header, options: ReadOptions) -> NDArray[np.float64]:
    if not np.isfinite(xyz).all():
        raise InputError("some of its coordinates are not numbers. Delete those points in Amira.")
    zyx, unit_nm = xyz[:, ::-1].astype(float), header.unit_nm()
    return zyx * unit_nm if unit_nm else to_nm(zyx, [options.unit or "angstrom"] * 3, options)


def _marks(vertices: NDArray[np.float64], edges: NDArray[np.int64], table: Table) -> tuple[Mark, ...]:
    """Return the lone vertices, and take the attributes that only label them out of the table.

    Spindle poles are a group each, such as Pole1, whose one label has Amira's default name.
    """
    lone = np.ones(len(vertices), bool)
    lone[edges] = False
    labels = np.full(len(vertices), "", object)
    given = {name: values != ("" if values.dtype.kind == "U" else 0) for name, values in table.items()}
    # Groups that ends lack have the last word.
    for name in sorted(table, key=lambda name: not given[name][~lone].any()):
        values, here = table[name], given[name] & lone
        if values.dtype.kind in "Ui" and here.any():
            labels[here] = [
                name if name != MARK_NAME and _NAMELESS.fullmatch(str(value)) else str(value) for value in values[here]
            ]
            if not given[name][~lone].any():
                del table[name]
    return tuple(Mark(label, (z, y, x)) for label, (z, y, x) in zip(labels[lone], vertices[lone].tolist()))


def _lines(
    points: NDArray[np.float64],
    edges: NDArray[np.int64],
    counts: NDArray[np.int64],
    tables: dict[str, Table],
    **others: Any,
) -> Lines:
    """Chain the edges. An attribute of edges that changes along a chain goes to the points."""
    order, backwards, starts = chain_edges(edges)
    repeated = (~starts).astype(int)  # a joint is a point of both its edges
    kept = counts[order] - repeated
    before = np.r_[0, np.cumsum(kept)]
    place = np.repeat(np.arange(len(order)), kept)
    along = np.arange(len(place)) - (before[:-1] - repeated)[place]
    rows = (np.cumsum(counts) - counts)[order][place] + np.where(
        backwards[place], counts[order][place] - 1 - along, along
    )

    first = np.flatnonzero(starts)
    last = np.r_[first[1:], len(order)][: len(first)] - 1
    ends = np.c_[edges[order[first], backwards[first] * 1], edges[order[last], 1 - backwards[last]]]
    attributes, point_attributes = {}, {name: values[rows] for name, values in tables["POINT"].items()}
    for name, values in tables["EDGE"].items():
        ordered, each = values[order], values[order[first]]
        same = np.array_equal(ordered, each[np.cumsum(starts) - 1], equal_nan=values.dtype.kind == "f")
        if name == ID_NAME or (same and name != "section"):
            attributes[name] = each
        else:
            point_attributes.setdefault(name, ordered[place])
    ids = attributes.pop(ID_NAME, None)
    if ids is not None and (ids.dtype.kind != "i" or len(np.unique(ids)) < len(ids)):
        attributes["earlier_id"], ids = ids, None  # lines were split or added in Amira
    return Lines.from_packed(
        points[rows],
        before[np.r_[first, len(order)]],
        ids,
        point_attributes,
        attributes=attributes,
        end_attributes={name: values[ends] for name, values in tables["VERTEX"].items()},
        **others,
    )
