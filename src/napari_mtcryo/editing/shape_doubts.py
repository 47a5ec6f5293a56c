"""Doubts that the lines' own shapes raise: ends that face each other, and kinks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from napari_mtcryo.core.geometry import arc_length, unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.core.stack_edges import at_edge, within
from napari_mtcryo.editing.evidence import Judge, chance_of_bridges
from napari_mtcryo.editing.line import HEADING_NM
from napari_mtcryo.editing.review import Doubt

_BREAK_NM = 100.0
"""A wrong count of lines, by a break or a false join, weighs as much as this length."""
_LONGEST_GAP_NM = 250.0
_ROOM_NM = 25.0
"""An end with less room than this before the edge of the data cannot be early."""
_KINK_ARM_NM, _KINK_DEG = 40.0, 20.0


class Ends(NamedTuple):
    """The ends that may be wrong: those that neither the edge of the data nor a person accounts for."""

    rows: NDArray[np.intp]
    sides: NDArray[np.intp]
    tips_nm: NDArray[np.float64]
    headings: NDArray[np.float64]


def _at(lines: Lines, arcs: NDArray[np.float64], distances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the points at distances along all lines, one after the other."""
    return np.stack([np.interp(distances, arcs, axis) for axis in lines.packed.points.T], axis=-1)


def open_ends(lines: Lines) -> Ends:
    if not len(lines):
        return Ends(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros((0, 3)), np.zeros((0, 3)))
    (points, offsets), arcs = lines.packed, arc_length(lines.packed.points)
    index = np.c_[offsets[:-1], offsets[1:] - 1]
    inner = _at(lines, arcs, arcs[index] + np.minimum(lines.lengths_nm, HEADING_NM)[:, None] * (1, -1))
    tips, headings = points[index], unit(points[index] - inner)
    settled = ~within(lines.outlines, (tips + _ROOM_NM * headings).reshape(-1, 3)).reshape(-1, 2) & bool(lines.outlines)
    settled |= (lines.lengths_nm == 0)[:, None]
    # An end that is cut inside a single section has met a mask. One that grazes a face may well go on, and in a stack
    # one at a section's face may have a partner.
    if len(lines.outlines) <= 1:
        grazing = at_edge(lines.outlines, tips.reshape(-1, 3)).reshape(-1, 2)
        settled |= np.asarray(lines.end_attributes.get("cut", False), bool) & ~grazing
    settled |= np.isin(np.asarray(lines.end_attributes.get("shape", ""), str), ("open", "closed"))
    rows, sides = np.nonzero(~settled)
    return Ends(rows, sides, tips[rows, sides], headings[rows, sides])


def facing_ends(lines: Lines, ends: Ends, judge: Judge | None, progress: Progress) -> list[Doubt]:
    """Return pairs of ends that face each other, each end's best two at most."""
    tips, headings = ends.tips_nm, ends.headings
    if len(tips) < 2:
        return []
    # Look around several points ahead of each end, among ends of the opposite heading.
    tree = KDTree(np.c_[tips, 60 * headings])
    ahead = tips[:, None] + np.arange(0, _LONGEST_GAP_NM, 50)[:, None] * headings[:, None]
    wanted = np.concatenate([ahead, np.broadcast_to(-60 * headings[:, None], ahead.shape)], axis=2)
    others = tree.query(wanted, k=3, distance_upper_bound=60)[1].reshape(len(tips), -1)
    first, column = np.nonzero(others < len(tips))
    first, second = np.unique(np.sort(np.c_[first, others[first, column]], axis=1), axis=0).T

    step, axis = tips[second] - tips[first], unit(headings[first] - headings[second])
    along, aside = (step * axis).sum(axis=1), np.linalg.norm(np.cross(step, axis), axis=1)
    turn = np.degrees(np.arccos((-headings[first] * headings[second]).sum(axis=1).clip(-1, 1)))
    misfit = (aside / (6 + 0.06 * abs(along))) ** 2 + (turn / (12 + 0.04 * abs(along))) ** 2
    chance = 0.9 * np.exp(-misfit / 2 - abs(along) / np.where(along > 0, 200, 60))
    kept, uses = [], np.zeros(len(tips), int)
    for pair in np.argsort(-chance)[: np.count_nonzero(chance > 0.02)]:
        both = [first[pair], second[pair]]
        if uses[both].max() < 2 and ends.rows[both[0]] != ends.rows[both[1]]:
            chance[pair] *= 0.3 ** uses[both].sum()
            uses[both] += 1
            kept.append(pair)
    pairs, chance = np.c_[first[kept], second[kept]], chance[kept]
    if judge:
        chance = chance * chance_of_bridges(tips[pairs], headings[pairs], judge, progress)
    errors = chance * (_BREAK_NM + along[kept].clip(min=0))
    return [
        Doubt("gap", error, tips[pair].mean(axis=0), tuple(lines.ids[ends.rows[pair]].tolist()), tuple(tips[pair]))
        for pair, error in zip(pairs, errors)
    ]


def kinks(lines: Lines) -> Iterator[Doubt]:
    """Yield the sharpest point of each bend that a microtubule would hardly make."""
    if not len(lines):
        return
    (points, offsets), arcs = lines.packed, arc_length(lines.packed.points)
    rows = np.repeat(np.arange(len(lines)), np.diff(offsets))
    room = np.minimum(arcs - arcs[offsets[:-1]][rows], arcs[offsets[1:] - 1][rows] - arcs)
    inner = np.flatnonzero(room >= _KINK_ARM_NM / 2)
    arm = np.minimum(room[inner], _KINK_ARM_NM)
    before, after = (unit(_at(lines, arcs, arcs[inner] + side * arm) - points[inner]) for side in (-1, 1))
    turn = np.degrees(np.arccos(-(before * after).sum(axis=1).clip(-1, 1)))
    sharp = np.flatnonzero(turn > _KINK_DEG)
    for bend in np.split(sharp, np.flatnonzero(np.diff(arcs[inner[sharp]]) > _KINK_ARM_NM) + 1) if len(sharp) else ():
        sharpest = bend[turn[bend].argmax()]
        point, line_id = points[inner[sharpest]], int(lines.ids[rows[inner[sharpest]]])
        yield Doubt("kink", _BREAK_NM * min((turn[sharpest] - 15) / 60, 0.9), point, (line_id,), (point,))
