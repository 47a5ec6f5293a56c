"""The review queue: questions about lines that a person answers with yes or no, worst first.

What has been answered is kept in the lines' metadata, by place. So it is undone with the edit, saved with the file,
and still holds when ids change.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from napari_mtcryo.core.geometry import arc_at, at_arc
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.editing import edits
from napari_mtcryo.editing.absorbing import absorb
from napari_mtcryo.editing.joining import connect_ends
from napari_mtcryo.editing.line import Line, put

Kind = Literal["line", "stretch", "gap", "kink", "end", "missed"]

QUESTIONS: dict[Kind, tuple[str, str, str]] = {
    "line": ("Is this line a microtubule?", "keep it", "delete it"),
    "stretch": ("Does the tube run through this stretch?", "keep it", "cut it out of the line"),
    "gap": ("Do these two ends belong together?", "connect them", "leave them"),
    "kink": ("Does one tube run through this bend?", "keep it", "split the line"),
    "end": ("Does the tube go on beyond this end?", "lengthen the line", "leave it"),
    "missed": ("Is this an untraced microtubule?", "add it", "leave it out"),
}
"""For each kind of doubt: the question, what accepting does, and what rejecting does."""

_SAME_PLACE_NM = 3.0


@dataclass(frozen=True, eq=False)
class Doubt:
    """One question of the review. `QUESTIONS` words each kind."""

    kind: Kind
    error_nm: float
    """The length of line that is expected to be wrong here. The queue is ordered by it."""
    position_nm: NDArray[np.float64]
    ids: tuple[int, ...] = ()
    """The lines in question."""
    anchors_nm: tuple[NDArray[np.float64], ...] = ()
    """For each of those lines, its point in question."""
    proposal_nm: NDArray[np.float64] | None = None
    """The path that accepting would add, or the stretch that rejecting would cut out."""


class Review:
    """Doubts, worst first. It holds no answers, so one queue serves the lines through every edit and undo."""

    def __init__(self, doubts: Iterable[Doubt]) -> None:
        self._doubts = sorted(doubts, key=lambda doubt: -doubt.error_nm)
        self._places = _places([(doubt.kind, *doubt.position_nm) for doubt in self._doubts])

    def count_open(self, lines: Lines) -> int:
        """Return how many doubts have no answer. Some of them may have been settled by other edits."""
        return int(self._unanswered(lines).sum())

    def pending(self, lines: Lines) -> Iterator[Doubt]:
        """Yield the unanswered doubts that still apply, with the ids that their lines have now."""
        for rank in np.flatnonzero(self._unanswered(lines)):
            doubt = self._doubts[rank]
            found = [_owner(lines, doubt.kind, *each) for each in zip(doubt.ids, doubt.anchors_nm)]
            ids = tuple(line_id for line_id in found if line_id is not None)
            if len(set(ids)) == len(found):
                yield replace(doubt, ids=ids)

    def skip(self, doubt: Doubt) -> None:
        """Put a doubt last."""
        order = np.argsort([each.position_nm is doubt.position_nm for each in self._doubts], kind="stable")
        self._doubts, self._places = [self._doubts[rank] for rank in order], self._places[order]

    def _unanswered(self, lines: Lines) -> NDArray[np.bool_]:
        answered = _places([(each["kind"], *each["xyz_nm"][::-1]) for each in lines.metadata.get("review", ())])
        return KDTree(answered).query(self._places, distance_upper_bound=_SAME_PLACE_NM)[0] == np.inf


def answer(lines: Lines, doubt: Doubt, accept: bool) -> Lines:
    """Do what `QUESTIONS` says for a pending doubt, and remember that it was checked."""
    if doubt.kind == "line" and accept:
        line = Line.of(lines, doubt.ids[0])
        lines = put(lines, [replace(line, attributes={**line.attributes, "confidence": 1.0})])
    elif doubt.kind == "line":
        lines = edits.delete(lines, doubt.ids)
    elif doubt.kind == "stretch" and doubt.proposal_nm is not None:
        lines = lines if accept else edits.cut_out(lines, doubt.ids[0], *doubt.proposal_nm[[0, -1]])
    elif doubt.kind == "gap" and accept:
        first, second = (Line.of(lines, each).nearer_end(at) for each, at in zip(doubt.ids, doubt.anchors_nm))
        lines = connect_ends(lines, doubt.ids[0], first, doubt.ids[1], second)
    elif doubt.kind == "kink" and not accept:
        lines = edits.split(lines, doubt.ids[0], doubt.position_nm)
    elif accept and doubt.proposal_nm is not None:
        lines = absorb(lines, doubt.proposal_nm).lines
    entry = {"kind": doubt.kind, "xyz_nm": doubt.position_nm[::-1].round(2).tolist(), "accepted": bool(accept)}
    return replace(lines, metadata={**lines.metadata, "review": [*lines.metadata.get("review", ()), entry]})


def checked(lines: Lines) -> Counter[str]:
    """Return how many doubts were "accepted" and "rejected"."""
    return Counter("accepted" if each["accepted"] else "rejected" for each in lines.metadata.get("review", ()))


def _places(entries: list[tuple]) -> NDArray[np.float64]:
    """Return positions with a fourth coordinate that keeps the kinds apart."""
    apart = {kind: 100.0 * rank for rank, kind in enumerate(QUESTIONS)}
    return np.array([(apart.get(kind, -100.0), *position) for kind, *position in entries]).reshape(-1, 4)


def _owner(lines: Lines, kind: Kind, line_id: int, anchor_nm: NDArray[np.float64]) -> int | None:
    """Return the line that still has this end or inner point, which after a join or a split has another id."""

    def holds(path: NDArray[np.float64]) -> bool:
        at_end = bool(np.linalg.norm(path[[0, -1]] - anchor_nm, axis=1).min() <= _SAME_PLACE_NM)
        if kind in ("gap", "end"):
            return at_end
        on_line = bool(np.linalg.norm(at_arc(path, arc_at(path, anchor_nm)) - anchor_nm) <= _SAME_PLACE_NM)
        return on_line and not (kind == "kink" and at_end)

    if line_id in lines.ids and holds(lines.paths[lines.row(line_id)]):
        return line_id
    if kind in ("line", "stretch"):  # It was deleted, or a person made it part of another.
        return None
    points, offsets = lines.packed
    near = np.flatnonzero(abs(points[:, 2] - anchor_nm[2]) <= 50)
    near = near[np.linalg.norm(points[near] - anchor_nm, axis=1) <= 50]
    rows = np.unique(np.searchsorted(offsets, near, side="right") - 1)
    return next((int(lines.ids[row]) for row in rows if holds(lines.paths[row])), None)
