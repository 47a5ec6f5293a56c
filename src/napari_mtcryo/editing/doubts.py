"""Find the places in a set of lines that a person should look at.

Each doubt is weighed by the length of line that is expected to be wrong there: a chance times a length.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from napari_mtcryo.core.geometry import arc_length, at_arc, unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.editing.absorbing import Cover
from napari_mtcryo.editing.edges import at_edge
from napari_mtcryo.editing.evidence import Judge, chance_of_bridges, judged_doubts, middle
from napari_mtcryo.editing.line import HEADING_NM
from napari_mtcryo.editing.review import Doubt

_WORTH_ASKING_NM = 1.0
_BREAK_NM = 100.0
"""A wrong count of lines, by a break or a false join, weighs as much as this length."""
_LONGEST_GAP_NM = 250.0
_KINK_ARM_NM, _KINK_DEG = 40.0, 20.0


class _Ends(NamedTuple):
    """The ends that may be wrong: those that neither the edge of the data nor a person accounts for."""

    rows: NDArray[np.intp]
    sides: NDArray[np.intp]
    tips_nm: NDArray[np.float64]
    headings: NDArray[np.float64]


def find_doubts(
    lines: Lines, candidates: Lines | None = None, judge: Judge | None = None, progress: Progress = silent
) -> list[Doubt]:
    """Return doubts about lines, in no order.

    `candidates` are lines with a `confidence` that may be tubes, such as a tracer's near misses. `judge` looks at the
    tomogram. Without them, only the lines' own shapes and confidence count.
    """
    progress(Step("Looking at the lines' shapes", 0.0))
    ends = _open_ends(lines)
    gaps = _gaps(lines, ends, judge)
    found = [*gaps, *_kinks(lines)]
    cover = Cover(list(lines.paths) if candidates or judge else [])
    if candidates:
        progress(Step("Looking for missed tubes", 0.1))
        found += _missed(lines, ends, cover, candidates, gaps)
    # An end gets one question about what lies beyond it.
    taken = [anchor for doubt in found if doubt.error_nm > 10 and doubt.kind != "kink" for anchor in doubt.anchors_nm]
    free = KDTree(np.reshape(taken, (-1, 3))).query(ends.tips_nm, distance_upper_bound=1e-3)[0] == np.inf
    if judge is None:
        found += _doubtful_lines(lines)
        for row, tip in zip(ends.rows[free], ends.tips_nm[free]):
            found.append(Doubt("end", 2 * _WORTH_ASKING_NM, tip, (int(lines.ids[row]),), (tip,)))
    else:
        unexplained = np.zeros((len(lines), 2), bool)
        unexplained[ends.rows[free], ends.sides[free]] = True
        found += judged_doubts(lines, unexplained, cover, judge, part(progress, 0.2, 1))
    return [doubt for doubt in found if doubt.error_nm >= _WORTH_ASKING_NM]


def _at(lines: Lines, arcs: NDArray[np.float64], distances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the points at distances along all lines, one after the other."""
    return np.stack([np.interp(distances, arcs, axis) for axis in lines.packed.points.T], axis=-1)


def _open_ends(lines: Lines) -> _Ends:
    if not len(lines):
        return _Ends(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros((0, 3)), np.zeros((0, 3)))
    (points, offsets), arcs = lines.packed, arc_length(lines.packed.points)
    index = np.c_[offsets[:-1], offsets[1:] - 1]
    inner = _at(lines, arcs, arcs[index] + np.minimum(lines.lengths_nm, HEADING_NM)[:, None] * (1, -1))
    settled = at_edge(lines.outlines, points[index.ravel()]).reshape(-1, 2) | (lines.lengths_nm == 0)[:, None]
    if len(lines.outlines) <= 1:  # In a stack, an end at a section's face may still have a partner.
        settled |= np.asarray(lines.end_attributes.get("cut", False), bool)
    settled |= np.isin(np.asarray(lines.end_attributes.get("shape", ""), str), ("open", "closed"))
    rows, sides = np.nonzero(~settled)
    tips = points[index[rows, sides]]
    return _Ends(rows, sides, tips, unit(tips - inner[rows, sides]))


def _gaps(lines: Lines, ends: _Ends, judge: Judge | None) -> list[Doubt]:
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
        chance = chance * chance_of_bridges(tips[pairs], headings[pairs], judge)
    errors = chance * (_BREAK_NM + along[kept].clip(min=0))
    return [
        Doubt("gap", error, tips[pair].mean(axis=0), tuple(lines.ids[ends.rows[pair]].tolist()), tuple(tips[pair]))
        for pair, error in zip(pairs, errors)
    ]


def _kinks(lines: Lines) -> Iterator[Doubt]:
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


def _doubtful_lines(lines: Lines) -> Iterator[Doubt]:
    """Judge by confidence. Where there is none, go by length: most false lines are under 100 nm (Weber 2013)."""
    lengths = lines.lengths_nm
    confidence = np.asarray(lines.attributes.get("confidence", np.full(len(lines), np.nan)), float)
    chance = np.where(np.isnan(confidence), 0.5 * np.exp(-lengths / 80), 1 - confidence.clip(0, 1))
    errors = chance * np.maximum(lengths, 50)
    for row in np.flatnonzero(errors >= _WORTH_ASKING_NM):
        point = middle(lines.paths[row])
        yield Doubt("line", errors[row], point, (int(lines.ids[row]),), (point,))


def _missed(lines: Lines, ends: _Ends, cover: Cover, candidates: Lines, gaps: list[Doubt]) -> Iterator[Doubt]:
    """Yield the stretches of candidates that no line covers: as a line's continuation if they start at its end."""
    tree = KDTree(ends.tips_nm)
    asked = {frozenset(gap.ids) for gap in gaps if gap.error_nm > 10}
    for path, confidence in zip(candidates.paths, candidates.attributes["confidence"]):
        for stretch in cover.uncovered(path):
            length = arc_length(stretch)[-1]
            distances, nearest = tree.query(stretch[[0, -1]], distance_upper_bound=25)
            touched = [int(lines.ids[ends.rows[end]]) for end in nearest[distances < np.inf]]
            if length < (10 if touched else 30) or frozenset(touched) in asked:
                continue
            if touched:
                side = int(distances.argmin())
                tip, line_id = ends.tips_nm[nearest[side]], int(lines.ids[ends.rows[nearest[side]]])
                yield Doubt("end", confidence * length, tip, (line_id,), (tip,), stretch[::-1] if side else stretch)
            else:
                yield Doubt("missed", confidence * length, at_arc(stretch, length / 2), proposal_nm=stretch)
