"""Join the sections' lines into one network."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.geometry import arc_length, resample, unit
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.core.transform import Transform
from napari_mtcryo.stitching.faces import Section, fit_ends
from napari_mtcryo.stitching.graph import offsets
from napari_mtcryo.stitching.plane import Floats, Indices, as_complex

_BLEND_NM = 200.0  # the least length over which a line bends to meet its partner
_SHORTEST_JOINT_NM = 5.0
_OF_ONE_TOMOGRAM = ("tomogram", "z_scale")


def moved(section: Section, transform: Transform) -> Lines:
    """Return a section's lines, marks and outline in the common frame."""
    lines = section.lines
    placed = Lines.from_packed(transform(lines.packed.points), lines.packed.offsets, lines.ids)
    result = replace(
        lines,
        paths=placed.paths,
        marks=tuple(Mark(mark.label, tuple(transform(mark.position_nm).tolist())) for mark in lines.marks),
        outlines=(_outline(section, transform),) if section.outline else (),
        metadata={name: value for name, value in lines.metadata.items() if name not in _OF_ONE_TOMOGRAM},
    )
    result.__dict__["packed"] = placed.packed
    return result


def _outline(section: Section, transform: Transform) -> Outline:
    """Return the area that the section shows, between its faces."""
    assert section.outline is not None
    corners = section.outline.polygon_nm
    step = np.ptp(corners, axis=0).max() / 12 + 1e-9
    edge = np.concatenate([resample(np.array(side), step)[:-1] for side in zip(corners, np.roll(corners, -1, axis=0))])
    limits = np.outer([section.outline.bottom_nm, section.outline.top_nm], np.ones(len(edge)))
    heights = section.surfaces(as_complex(edge)) if section.surfaces else limits
    faces = transform([np.c_[height, edge] for height in heights])
    return Outline(faces[0, :, 1:], *sorted(np.median(faces[..., 0], axis=1).tolist()))


def join(placed: Sequence[Lines], links: Indices, probability: Floats) -> Lines:
    """Chain lines into one network. `links` is (n, 2), of tips numbered through all sections, and closes no loop."""
    sizes = np.concatenate([np.diff(lines.packed.offsets) for lines in placed])
    pieces = Lines.from_packed(np.concatenate([lines.packed.points for lines in placed]), offsets(sizes))
    entries, firsts = _chains(links, len(sizes))
    rows, backwards = np.divmod(entries, 2)
    starts = offsets(sizes[rows])
    piece = np.repeat(np.arange(len(rows)), sizes[rows])
    step = np.arange(starts[-1]) - starts[piece]
    order = pieces.packed.offsets[rows][piece] + np.where(backwards[piece], sizes[rows][piece] - 1 - step, step)

    counts, point_counts = [len(lines) for lines in placed], [len(lines.packed.points) for lines in placed]
    flat = [{name: np.concatenate(each) for name, each in s.point_attributes.items() if each} for s in placed]
    at_points = {name: values[order] for name, values in _columns(flat, point_counts).items()}
    at_points["section"] = np.repeat(np.arange(len(placed)), counts)[rows][piece]
    at_points["source_line"] = np.concatenate([lines.ids for lines in placed])[rows][piece]
    outer = np.c_[entries[firsts[:-1]], entries[firsts[1:] - 1] ^ 1]
    at_ends = {
        name: values.ravel()[outer] for name, values in _columns([s.end_attributes for s in placed], counts).items()
    }

    chain = np.empty(len(rows), np.int64)
    chain[rows] = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    of_pieces = _columns([lines.attributes for lines in placed], counts)
    attributes = {name: _of_longest(values, chain, pieces.lengths_nm) for name, values in of_pieces.items()}
    attributes["weakest_link"] = np.ones(len(firsts) - 1)
    np.minimum.at(attributes["weakest_link"], chain[links[:, 0] // 2], probability)
    return Lines.from_packed(
        _blended(pieces, links)[order],
        starts[firsts],
        point_attributes=at_points,
        attributes=attributes,
        end_attributes=at_ends,
        marks=tuple(mark for lines in placed for mark in lines.marks),
        outlines=tuple(outline for lines in placed for outline in lines.outlines),
        metadata={name: value for lines in reversed(placed) for name, value in lines.metadata.items()},
    )


def _chains(links: Indices, count: int) -> tuple[Indices, Indices]:
    """Return the tip by which each piece is entered, chain after chain, and where each chain starts in that list."""
    across = np.full(2 * count, -1)
    across[links[:, 0]], across[links[:, 1]] = links[:, 1], links[:, 0]
    partner, seen, entries, firsts = across.tolist(), [False] * count, [], [0]
    for tip in np.flatnonzero(across < 0).tolist():
        if not seen[tip // 2]:
            while tip >= 0:
                seen[tip // 2] = True
                entries.append(tip)
                tip = partner[tip ^ 1]
            firsts.append(len(entries))
    return np.array(entries, np.int64), np.array(firsts)


def _blended(pieces: Lines, links: Indices) -> Floats:
    """Return all points, with each linked line bent smoothly so that the joint runs along both lines."""
    points, starts = pieces.packed
    if not len(links):
        return points
    tips, directions = points[np.c_[starts[:-1], starts[1:] - 1].ravel()], fit_ends(pieces, 80.0)[1]
    axis, step = unit(directions[links[:, 0]] - directions[links[:, 1]]), tips[links[:, 1]] - tips[links[:, 0]]
    miss = step - axis * np.maximum((step * axis).sum(1), _SHORTEST_JOINT_NM)[:, None]
    lengths = np.maximum(np.repeat(pieces.lengths_nm, 2), 1e-9)
    reach = np.minimum(lengths[links], np.maximum(_BLEND_NM, 8 * np.linalg.norm(miss, axis=1))[:, None])
    pull, blend = np.zeros_like(tips), lengths.copy()
    pull[links], blend[links] = miss[:, None] * (reach / reach.sum(1, keepdims=True) * [1, -1])[..., None], reach
    line = np.repeat(np.arange(len(pieces)), np.diff(starts))
    arc = arc_length(points)
    points = points.copy()
    for side, tip_rows in enumerate((starts[:-1], starts[1:] - 1)):
        nearness = 1 - np.abs(arc - arc[tip_rows][line]) / blend[side::2][line]
        near = np.flatnonzero(nearness > 0)
        points[near] += pull[side::2][line[near]] * (nearness[near] ** 2 * (3 - 2 * nearness[near]))[:, None]
    return points


def _columns(tables: Sequence[Mapping[str, NDArray[Any]]], counts: Sequence[int]) -> dict[str, NDArray[Any]]:
    """Put the sections' attributes end to end. A section that lacks one gets NaN, zero or empty text."""
    columns = {}
    for name, like in {name: values for table in tables for name, values in table.items()}.items():
        blank = {"f": np.nan, "U": "", "T": "", "O": ""}.get(like.dtype.kind, 0)
        filled = [
            t[name] if name in t else np.full((n, *like.shape[1:]), blank, like.dtype) for t, n in zip(tables, counts)
        ]
        columns[name] = np.concatenate(filled)
    return columns


def _of_longest(values: NDArray[Any], chain: Indices, lengths: Floats) -> NDArray[Any]:
    """Return for each chain the value of its longest piece that has one."""
    blank = np.isnan(values) if values.dtype.kind == "f" else ~values.astype(bool)
    order = np.lexsort((-lengths, blank, chain))
    return values[order[np.unique(chain[order], return_index=True)[1]]]
