"""Connect lines end to end."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import arc_at, arc_length, at_arc
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.editing.annotations import OPPOSITE
from napari_mtcryo.editing.line import Line, checked_end, put

_TURN_COST_NM = 40.0
"""Two ends that meet at a right angle count as this much further apart."""
_OVERLAP_NM = 25.0


def connect(lines: Lines, ids: Iterable[int]) -> Lines:
    """Make one line of several, each time joining the two ends that fit best. It has the first one's id."""
    wanted = list(dict.fromkeys(ids))
    limits.CONNECTED_LINES.check(len(wanted))
    if len(wanted) < 2:
        raise InputError("Connecting needs two lines or more.")
    parts = [Line.of(lines, line_id) for line_id in wanted]
    tips, headings = (np.array([[at(line, 0), at(line, 1)] for line in parts]) for at in (Line.tip, Line.heading))
    while len(parts) > 1:
        costs = np.linalg.norm(tips[:, :, None, None] - tips, axis=-1)
        costs += _TURN_COST_NM * (1 + np.einsum("aei,bfi->aebf", headings, headings))
        costs = np.where(np.tri(len(parts), dtype=bool)[:, None, :, None], np.inf, costs)
        first, first_end, second, second_end = map(int, np.unravel_index(costs.argmin(), costs.shape))
        line = parts[first] = _joined(parts[first], first_end, parts.pop(second), second_end)
        tips[first], headings[first] = line.path[[0, -1]], [line.heading(0), line.heading(1)]
        tips, headings = np.delete(tips, second, axis=0), np.delete(headings, second, axis=0)
    return put(lines, parts, wanted[1:])


def connect_ends(lines: Lines, first: int, first_end: int, second: int, second_end: int) -> Lines:
    """Join a given end of one line to a given end of another. The result has the first one's id and direction."""
    if first == second:
        raise InputError("A line cannot be connected to itself.")
    return put(lines, [_joined(Line.of(lines, first), first_end, Line.of(lines, second), second_end)], [second])


def _joined(first: Line, first_end: int, second: Line, second_end: int) -> Line:
    head = first if checked_end(first_end) else first.reversed()
    tail = second.reversed() if checked_end(second_end) else second
    # Where the two run side by side, the overlap is left out, so that the line does not double back.
    along = arc_at(tail.path, head.tip(1))
    beside = np.linalg.norm(at_arc(tail.path, along) - head.tip(1)) < _OVERLAP_NM
    overlaps = beside and along > 0 and head.heading(1) @ tail.heading(0) < -0.7
    kept = arc_length(tail.path) > along + 1 if overlaps else (tail.path != head.tip(1)).any(axis=1)
    weights = (head.length_nm + 1e-9, tail.length_nm + 1e-9)
    line = Line(
        np.vstack([head.path, tail.path[kept]]),
        first.id,
        {name: _merged(name, value, tail.attributes[name], weights) for name, value in head.attributes.items()},
        {name: _outer(name, pair, tail.end_attributes[name]) for name, pair in head.end_attributes.items()},
        {name: np.r_[values, tail.point_attributes[name][kept]] for name, values in head.point_attributes.items()},
    )
    return line if first_end else line.reversed()


def _merged(name: str, first: Any, second: Any, weights: tuple[float, float]) -> Any:
    """Average confidence by length. Otherwise take the longer line's value, unless that is blank."""
    longer, shorter = (first, second) if weights[0] >= weights[1] else (second, first)
    if name == "confidence" and np.isfinite([first, second]).all():
        return type(first)(np.average([first, second], weights=weights))
    return longer if longer and longer == longer else shorter


def _outer(name: str, head: tuple[Any, Any], tail: tuple[Any, Any]) -> tuple[Any, Any]:
    """Keep the outer ends' values. A polarity that only one line has holds for both; ones that clash are dropped."""
    if name == "polarity":
        known = {pair for pair in (head, tail) if pair in OPPOSITE.items()}
        if known:
            return known.pop() if len(known) == 1 else ("", "")
    return head[0], tail[1]
