"""Doubts that come from looking at the tomogram along lines, and beyond their ends."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from napari_mtcryo.core.geometry import arc_length, at_arc
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.editing.absorbing import Cover
from napari_mtcryo.editing.line import Line
from napari_mtcryo.editing.review import Doubt

Floats = NDArray[np.float64]
Judge = Callable[[Sequence[Floats]], Sequence[tuple[Floats, Floats]]]
"""For each path: evenly spaced points along it, and the log-odds of a tube at each, or NaN where there are no data."""

_LOOK_AHEAD_NM = 200.0
_SURE = 4.0
"""Neighbouring points share their evidence, so no log-odds count for more than this."""
_LENIENT, _STRICT = -2.0, 1.5
"""The log-odds above which a line may go on, and below which it may be wrong."""
_SLACK_NM = 10.0
"""An end that is off by less than this is right."""
_BATCH = 64


def middle(path_nm: Floats) -> Floats:
    return at_arc(path_nm, arc_length(path_nm)[-1] / 2)


def judged_doubts(
    lines: Lines, open_ends: NDArray[np.bool_], cover: Cover, judge: Judge, progress: Progress
) -> Iterator[Doubt]:
    """Yield lines and stretches that look like no tube, and the (n, 2) open ends where a tube seems to go on."""
    vouched = np.asarray(lines.attributes.get("confidence", np.zeros(len(lines)))) == 1

    def examine(start: int) -> list[Doubt]:
        rows = range(start, min(start + _BATCH, len(lines)))
        batch = [Line(lines.paths[row], int(lines.ids[row])) for row in rows]
        margins = _LOOK_AHEAD_NM * open_ends[start : rows.stop]
        found = []
        for row, line, margin, (points, odds) in zip(rows, batch, margins, judge(list(map(_extended, batch, margins)))):
            length = line.length_nm
            arcs, odds = np.linspace(-margin[0], length + margin[1], len(odds)), odds.clip(-_SURE, _SURE)
            before, after = arcs < 0, arcs > length
            found += _continuation(line, 0, points[before][::-1], odds[before][::-1], cover)
            found += _continuation(line, 1, points[after], odds[after], cover)
            if not vouched[row]:
                found += _weakness(line, arcs[~before & ~after], odds[~before & ~after])
        return found

    starts = range(0, len(lines), _BATCH)
    for start, found in zip(starts, in_threads(examine, starts)):
        progress(Step("Judging lines", start / len(lines)))
        yield from found


def chance_of_bridges(tips_nm: Floats, headings: Floats, judge: Judge) -> Floats:
    """Return how well the tomogram bears out straight bridges between (n, 2, 3) pairs of ends, from 0 to 1."""
    leads = tips_nm - 100 * headings
    paths = np.concatenate([leads[:, :1], tips_nm, leads[:, 1:]], axis=1)
    chances = np.ones(len(paths))
    for start in range(0, len(paths), _BATCH):
        for rank, (_, odds) in enumerate(judge(list(paths[start : start + _BATCH])), start):
            length = arc_length(paths[rank])[-1]
            bridge = odds[abs(np.linspace(-length / 2, length / 2, len(odds))) < length / 2 - 90]
            if np.isfinite(bridge).any():
                chances[rank] = expit(np.nanmean(bridge.clip(-_SURE, _SURE)) + 1)
    return chances


def _extended(line: Line, margins_nm: Floats) -> Floats:
    if line.length_nm == 0:
        return line.path[0] + np.array([[0, 0, -0.5], [0, 0, 0.5]])
    return np.vstack(
        [line.tip(0) + margins_nm[0] * line.heading(0), line.path, line.tip(1) + margins_nm[1] * line.heading(1)]
    )


def _continuation(line: Line, end: int, points: Floats, odds: Floats, cover: Cover) -> list[Doubt]:
    """Return the likeliest way on from an end, up to the next line, given the points beyond it."""
    if len(points) < 2:
        return []
    odds = np.where(cover.covers(points) & (arc_length(points) > 2 * _SLACK_NM), np.nan, odds)
    count = int(np.r_[0, np.cumsum(np.nan_to_num(odds - _LENIENT, nan=-np.inf))].argmax())
    proposal = np.vstack([line.tip(end), points[:count]])
    arcs = arc_length(proposal)
    if arcs[-1] < 2 * _SLACK_NM or line.id is None:
        return []
    error = (expit(odds[:count]) * np.diff(arcs))[arcs[1:] > _SLACK_NM].sum()
    return [Doubt("end", error, line.tip(end), (line.id,), (line.tip(end),), proposal)]


def _weakness(line: Line, arcs: Floats, odds: Floats) -> list[Doubt]:
    """Return the line's weakest stretch, or the line itself if that is most of it."""
    if not np.isfinite(odds).any() or line.id is None:
        return []
    length = line.length_nm
    totals = np.r_[0, np.cumsum(np.nan_to_num(_STRICT - odds, nan=-1))]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: stop + 1].argmin())
    wrong_nm = np.nan_to_num(expit(-odds)) * max(length, 2 * _SLACK_NM) / len(odds)
    found = []
    # A tube that is plain to see for 100 nm is seldom false as a whole.
    clear_nm = np.nan_to_num(odds - _STRICT).clip(min=0).sum() / (_SURE - _STRICT) * length / len(odds)
    chance = min(WHOLE * wrong_nm.sum() / max(length, 1), 1) * np.exp(-clear_nm / CLEAR)
    point = middle(line.path)
    found.append(Doubt("line", chance * max(length, 2 * _SLACK_NM), point, (line.id,), (point,)))
    if stop > start and stop - start < 0.7 * len(odds) and arcs[stop - 1] - arcs[start] >= 2 * _SLACK_NM:
        first = 0.0 if arcs[start] < 2 * _SLACK_NM else arcs[start]
        last = length if arcs[stop - 1] > length - 2 * _SLACK_NM else arcs[stop - 1]
        stretch = line.between(first, last).path
        point = middle(stretch)
        found.append(Doubt("stretch", PART * wrong_nm[start:stop].sum(), point, (line.id,), (point,), stretch))
    return found


WHOLE, CLEAR, PART = 2.0, 100.0, 0.7
