"""What the tomogram says along lines, across gaps and beyond ends.

The offsets that turn log-odds into chances were set on simulated tomograms, so that the expected lengths match what
a reviewer who knows the truth gains.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from napari_mtcryo.core.geometry import arc_length, at_arc
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step, part
from napari_mtcryo.editing.absorbing import Cover
from napari_mtcryo.editing.line import Line

Floats = NDArray[np.float64]
Judge = Callable[[Sequence[Floats]], Sequence[tuple[Floats, Floats]]]
"""For each path: evenly spaced points along it, and the log-odds of a tube at each, or NaN where there are no data."""

SLACK_NM = 10.0
"""An end that is off by less than this is right."""
_LEAD_NM, _LEG_NM, _MOST_LEGS = 120.0, 150.0, 6
_SURE = 4.0
"""Neighbouring points share their evidence, so no log-odds count for more than this."""
_LENIENT, _STRICT = -3.5, 1.5
"""The log-odds above which a line may go on, and below which it may be wrong."""
_BATCH = 64


class Stretch(NamedTuple):
    """A path, and how much of its length is expected to be other than the lines have it."""

    path_nm: Floats
    wrong_nm: float


def judged(paths: Sequence[Floats], judge: Judge, stage: str, progress: Progress) -> Iterator[tuple[Floats, Floats]]:
    """Yield the judge's points and bounded log-odds for each path."""
    starts = range(0, len(paths), _BATCH)
    for start, batch in zip(starts, in_threads(lambda start: judge(paths[start : start + _BATCH]), starts)):
        progress(Step(stage, start / len(paths)))
        yield from ((points, odds.clip(-_SURE, _SURE)) for points, odds in batch)


def continuations(paths: Sequence[Floats], judge: Judge, cover: Cover, progress: Progress) -> list[Stretch]:
    """Return the likeliest way on from each path's last point, up to the next line. It may be that point alone."""
    found = [Stretch(path[-1:], 0.0) for path in paths]
    growing = list(range(len(paths)))
    for leg in range(_MOST_LEGS):
        probes = [_probe(np.vstack([paths[rank], found[rank].path_nm[1:]])) for rank in growing]
        results = judged(probes, judge, "Looking beyond ends", part(progress, 1 - 0.3**leg, 1 - 0.3 ** (leg + 1)))
        still = []
        for rank, probe, (points, odds) in zip(growing, probes, results):
            ahead = np.linspace(_LEG_NM - arc_length(probe)[-1], _LEG_NM, len(odds))
            taken = cover.covers(points) & (ahead > 2 * SLACK_NM)
            points, odds = points[ahead > 0], np.where(taken, np.nan, odds)[ahead > 0]
            count = int(np.r_[0, np.cumsum(np.nan_to_num(odds - _LENIENT, nan=-np.inf))].argmax())
            if count > 0.8 * len(odds):  # The far part is judged again, once it has been aimed better.
                count = round(0.6 * len(odds))
                still.append(rank)
            path, wrong = found[rank]
            wrong += expit(odds[:count]).sum() * _LEG_NM / len(odds)
            found[rank] = Stretch(np.vstack([path, points[:count]]), wrong)
        growing = still
    return found


def chance_of_bridges(tips_nm: Floats, headings: Floats, judge: Judge, progress: Progress) -> Floats:
    """Return how well the tomogram bears out straight bridges between (n, 2, 3) pairs of ends, from 0 to 1."""
    leads = tips_nm - _LEAD_NM * headings
    paths = list(np.concatenate([leads[:, :1], tips_nm, leads[:, 1:]], axis=1))
    chances = []
    for path, (_, odds) in zip(paths, judged(paths, judge, "Looking across gaps", progress)):
        half = arc_length(path)[-1] / 2
        bridge = odds[abs(np.linspace(-half, half, len(odds))) < half - _LEAD_NM + SLACK_NM]
        chances.append(expit(np.nanmean(bridge) + 1.5) if np.isfinite(bridge).any() else 1.0)
    return np.array(chances)


def chance_false(odds: Floats, length_nm: float) -> float:
    """Return the chance that a whole line is no tube, given the log-odds along it."""
    if not np.isfinite(odds).any():
        return 0.0
    return float(expit(-np.nanmean(odds) * (0.5 + length_nm / 400)))


def weakest_stretch(line: Line, odds: Floats) -> Stretch | None:
    """Return the part of a line that looks least like a tube, unless that is none or most of it."""
    length = line.length_nm
    totals = np.r_[0, np.cumsum(np.nan_to_num(_STRICT - odds, nan=-1))]
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: stop + 1].argmin())
    first, last = np.array([start, stop]) * length / len(odds)
    if not 2 * SLACK_NM <= last - first <= 0.7 * length:
        return None
    stretch = line.between(0 if first < 2 * SLACK_NM else first, length if last > length - 2 * SLACK_NM else last)
    return Stretch(stretch.path, np.nansum(expit(-odds[start:stop] - 2.5)) * length / len(odds))


def _probe(path: Floats) -> Floats:
    """Return the last part of a path, carried straight on."""
    line = Line(path)
    length = line.length_nm
    lead = at_arc(path, np.linspace(max(length - _LEAD_NM, 0), length, 13))
    return np.vstack([lead, line.tip(1) + _LEG_NM * line.heading(1)])
