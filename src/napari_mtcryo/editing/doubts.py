"""Find the places in a set of lines that a person should look at.

Each doubt is weighed by the length of line that is expected to be wrong there: a chance times a length.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from napari_mtcryo.core.geometry import arc_length, at_arc
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.editing.absorbing import Cover
from napari_mtcryo.editing.evidence import (
    SLACK_NM,
    Floats,
    Judge,
    Stretch,
    chance_false,
    continuations,
    judged,
    weakest_stretch,
)
from napari_mtcryo.editing.line import Line
from napari_mtcryo.editing.review import Doubt, Kind
from napari_mtcryo.editing.shape_doubts import Ends, facing_ends, kinks, open_ends

_WORTH_ASKING_NM, _LIKELY_NM = 1.0, 10.0
_SHORT_NM = 50.0
"""A false line spoils the count however short it is, so none weighs less than this."""


def find_doubts(
    lines: Lines, candidates: Lines | None = None, judge: Judge | None = None, progress: Progress = silent
) -> list[Doubt]:
    """Return doubts about lines, in no order.

    `candidates` are lines with a `confidence` that may be tubes, such as a tracer's near misses. `judge` looks at the
    tomogram. Without them, only the lines' own shapes and confidence count.
    """
    progress(Step("Looking at the lines' shapes", 0.0))
    ends, cover = open_ends(lines), Cover(list(lines.paths) if candidates or judge else [])
    gaps = facing_ends(lines, ends, judge, part(progress, 0.05, 0.1))
    found = [*gaps, *kinks(lines)]
    if candidates:
        found += _missed(lines, ends, cover, candidates, gaps, judge, part(progress, 0.1, 0.2))
    # An end gets one question about what lies beyond it.
    taken = [at for doubt in found if doubt.error_nm > _LIKELY_NM and doubt.kind != "kink" for at in doubt.anchors_nm]
    free = KDTree(np.reshape(taken, (-1, 3))).query(ends.tips_nm, distance_upper_bound=1e-3)[0] == np.inf
    found += _early_ends(lines, Ends(*(field[free] for field in ends)), cover, judge, part(progress, 0.2, 0.6))
    found += _judged_lines(lines, judge, part(progress, 0.6, 1)) if judge else _doubtful_lines(lines)
    return [doubt for doubt in found if doubt.error_nm >= _WORTH_ASKING_NM]


def _about_line(lines: Lines, row: int, kind: Kind, error_nm: float, stretch_nm: Floats | None = None) -> Doubt:
    point = _middle(lines.paths[row] if stretch_nm is None else stretch_nm)
    return Doubt(kind, error_nm, point, (int(lines.ids[row]),), (point,), stretch_nm)


def _about_end(lines: Lines, ends: Ends, end: int, error_nm: float, proposal_nm: Floats | None = None) -> Doubt:
    tip = ends.tips_nm[end]
    return Doubt("end", error_nm, tip, (int(lines.ids[ends.rows[end]]),), (tip,), proposal_nm)


def _middle(path_nm: Floats) -> Floats:
    return at_arc(path_nm, arc_length(path_nm)[-1] / 2)


def _confidence(lines: Lines) -> Floats:
    return np.asarray(lines.attributes.get("confidence", np.full(len(lines), np.nan)), float)


def _doubtful_lines(lines: Lines) -> Iterator[Doubt]:
    """Go by confidence. Where there is none, go by length: most false lines are under 100 nm (Weber 2013)."""
    lengths, confidence = lines.lengths_nm, _confidence(lines)
    chance = np.where(np.isnan(confidence), 0.5 * np.exp(-lengths / 80), 1 - confidence.clip(0, 1))
    errors = chance * np.maximum(lengths, _SHORT_NM)
    for row in np.flatnonzero(errors >= _WORTH_ASKING_NM).tolist():
        yield _about_line(lines, row, "line", errors[row])


def _judged_lines(lines: Lines, judge: Judge, progress: Progress) -> Iterator[Doubt]:
    """Yield lines and stretches that look like no tube. A person has vouched for those of confidence 1."""
    lengths, confidence = lines.lengths_nm, _confidence(lines)
    unvouched = confidence != 1
    for row in np.flatnonzero(unvouched & (lengths < SLACK_NM)).tolist():
        yield _about_line(lines, row, "line", _SHORT_NM / 2)
    rows = np.flatnonzero(unvouched & (lengths >= SLACK_NM)).tolist()
    for row, (_, odds) in zip(rows, judged([lines.paths[row] for row in rows], judge, "Judging lines", progress)):
        chance = chance_false(odds, lengths[row])
        if 0 <= confidence[row] < 1:  # Two opinions must agree.
            chance *= np.sqrt(1 - confidence[row])
        yield _about_line(lines, row, "line", chance * max(lengths[row], _SHORT_NM))
        if stretch := weakest_stretch(Line(lines.paths[row]), odds):
            yield _about_line(lines, row, "stretch", stretch.wrong_nm, stretch.path_nm)


def _early_ends(lines: Lines, ends: Ends, cover: Cover, judge: Judge | None, progress: Progress) -> Iterator[Doubt]:
    """Without a judge, every end is worth a look, after everything else."""
    if judge is None:
        yield from (_about_end(lines, ends, end, _WORTH_ASKING_NM) for end in range(len(ends.rows)))
        return
    leads = [lines.paths[row][:: 1 if side else -1] for row, side in zip(ends.rows, ends.sides)]
    for end, (path, wrong_nm) in enumerate(continuations(leads, judge, cover, progress)):
        if (length := arc_length(path)[-1]) >= 2 * SLACK_NM:
            yield _about_end(lines, ends, end, wrong_nm * (1 - SLACK_NM / length), path)


def _missed(
    lines: Lines,
    ends: Ends,
    cover: Cover,
    candidates: Lines,
    gaps: list[Doubt],
    judge: Judge | None,
    progress: Progress,
) -> Iterator[Doubt]:
    """Yield the stretches of candidates that no line covers: as a line's continuation if they start at its end."""
    # A tracer keeps its doubts low. On simulated tomograms, a near miss of confidence 0.1 is a tube one time in three.
    stretches = [
        Stretch(path, np.sqrt(confidence) * length)
        for candidate, confidence in zip(candidates.paths, np.nan_to_num(_confidence(candidates), nan=0.1))
        for path in cover.uncovered(candidate)
        if (length := arc_length(path)[-1]) >= 2 * SLACK_NM
    ]
    if judge:
        more = continuations([path[::step] for path, _ in stretches for step in (-1, 1)], judge, cover, progress)
        stretches = [
            Stretch(np.vstack([back.path_nm[:0:-1], path, on.path_nm[1:]]), wrong + (back.wrong_nm + on.wrong_nm) / 2)
            for (path, wrong), back, on in zip(stretches, more[::2], more[1::2])
        ]
    tree, asked = KDTree(ends.tips_nm), {frozenset(gap.ids) for gap in gaps if gap.error_nm > _LIKELY_NM}
    for path, wrong_nm in stretches:
        distances, nearest = tree.query(path[[0, -1]], distance_upper_bound=30)
        touched, side = lines.ids[ends.rows[nearest[distances < np.inf]]].tolist(), int(distances.argmin())
        if not touched:
            yield Doubt("missed", wrong_nm, _middle(path), proposal_nm=path)
        elif frozenset(touched) not in asked:
            yield _about_end(lines, ends, nearest[side], wrong_nm, path[::-1] if side else path)
