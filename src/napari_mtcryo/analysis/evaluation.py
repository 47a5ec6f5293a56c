"""Where a tracing goes wrong: against the search radius, against direction, and line by line."""

from typing import Any

import numpy as np
import pandas as pd

from napari_mtcryo.analysis.comparison import Comparison, Coverage
from napari_mtcryo.analysis.links import is_stitched, links_chapter
from napari_mtcryo.analysis.proximity import SegmentIndex
from napari_mtcryo.analysis.track import Floats, Rows, azimuth_and_elevation
from napari_mtcryo.core.findings import Chapter, Plot, Spans
from napari_mtcryo.core.progress import Progress, part, silent

_SHARE = "Share of the length (%)"


def _share_within(radii: Floats, these: SegmentIndex, those: SegmentIndex, progress: Progress) -> Floats:
    """Return the share of these lines' length within each radius of one of those. A line is not near itself."""
    if not these.track.length_nm:
        return np.full(len(radii), np.nan)
    samples = these.track.samples(2.0, most=100_000)
    distances = those.nearest(these.track.at(samples.middle), samples.rows if those is these else None, progress)
    within = np.bincount(np.searchsorted(radii, distances), samples.length_nm, len(radii) + 1)
    return np.cumsum(within)[:-1] / within.sum()


def _by_radius(comparison: Comparison, progress: Progress) -> Chapter:
    found, reference, radius = comparison.found.index, comparison.reference.index, comparison.found.radius_nm
    radii = np.arange(1, 61) * max(radius, 10) / 20
    missed = 1 - _share_within(radii, reference, found, part(progress, 0, 0.3))
    false = 1 - _share_within(radii, found, reference, part(progress, 0.3, 0.6))
    crowded = _share_within(radii, reference, reference, part(progress, 0.6, 1))
    plot = Plot(
        "error_by_radius",
        "Error against the search radius",
        "Search radius (nm)",
        _SHARE,
        radii,
        {"Missed": 100 * missed, "False": 100 * false, "Neighbours in the reference": 100 * crowded},
        "A sound radius lies where the errors have levelled off and neighbouring lines are not yet confused.",
        {"Radius used": radius},
    )
    table = pd.DataFrame({"radius_nm": radii, "missed": missed, "false": false, "reference_near_itself": crowded})
    return Chapter("Search radius", [], plots=[plot], tables={plot.name: table})


def _by_direction(comparison: Comparison) -> Chapter:
    angles = {"azimuth": np.arange(0.0, 181, 15), "elevation": np.arange(0.0, 91, 10)}
    columns: dict[str, dict[str, Any]] = {
        angle: {"from_deg": edges[:-1], "to_deg": edges[1:]} for angle, edges in angles.items()
    }
    for error, side, coverage in (("missed", "reference", comparison.reference), ("false", "found", comparison.found)):
        track, unmatched = coverage.index.track, coverage.unmatched
        samples = track.samples(40.0)
        wrong = unmatched.length_in(samples)
        for angle, values in zip(angles, azimuth_and_elevation(track.at(samples.stop) - track.at(samples.start))):
            bins, size = np.digitize(np.nan_to_num(values, nan=-1), angles[angle][:-1]), len(angles[angle])
            total, lost = (np.bincount(bins, weights, size)[1:] for weights in (samples.length_nm, wrong))
            columns[angle] |= {f"{side}_length_nm": total, error: lost / np.where(total > 0, total, np.nan)}
    chords = np.diff(comparison.found.index.track.ends, axis=1)[:, 0]
    words = {
        "azimuth": ("in the plane", "from x towards y", "In a single-axis tomogram, lines across the tilt axis fade."),
        "elevation": ("out of the plane", "to the xy plane", "A gap means that no line runs in that direction."),
    }
    plots = [
        Plot(
            f"error_by_{angle}",
            f"Error against direction {where}",
            f"Angle {measured} (°)",
            _SHARE,
            angles[angle],
            {"Missed": 100 * columns[angle]["missed"], "False": 100 * columns[angle]["false"]},
            caption,
            spans=Spans(of_lines, of_lines),
        )
        for (angle, (where, measured, caption)), of_lines in zip(words.items(), azimuth_and_elevation(chords))
    ]
    table = pd.concat([pd.DataFrame({"angle": angle, **each}) for angle, each in columns.items()], ignore_index=True)
    return Chapter("Direction", [], plots=plots, tables={"error_by_direction": table})


def _line_table(coverage: Coverage, partners: Rows, error: str, others: str) -> pd.DataFrame:
    lines, wrong = coverage.lines, coverage.unmatched_nm
    return pd.DataFrame(
        {"line": lines.ids, "length_nm": lines.lengths_nm, f"{error}_nm": wrong, f"{others}_lines": partners}
    )


def overview(comparison: Comparison) -> list[str]:
    """Return the main figures in words."""
    found, reference = len(comparison.found.lines), len(comparison.reference.lines)
    return [
        f"Missed: {comparison.missed:.1%} of the reference's length, at a radius of {comparison.found.radius_nm:g} nm."
        if reference
        else "Missed: nothing, because the reference has no lines.",
        f"False: {comparison.false:.1%} of the found length."
        if found
        else "False: nothing, because no lines were found.",
        f"Splits: {comparison.splits:,}. Merges: {comparison.merges:,}.",
        f"Ratio of line counts: {comparison.count_ratio:.2f} ({found:,} found, {reference:,} in the reference)."
        if reference
        else f"Lines: {found:,} found, none in the reference.",
    ]


def evaluate(comparison: Comparison, plots: bool = True, progress: Progress = silent) -> list[Chapter]:
    """Return the main figures, the scores of any links between sections, and with `plots` the errors in detail."""
    found, reference = comparison.found, comparison.reference
    tables = {
        "found_line_errors": _line_table(found, comparison.partners[0], "false", "reference"),
        "reference_line_errors": _line_table(reference, comparison.partners[1], "missed", "found"),
    }
    plots &= len(found.lines) + len(reference.lines) > 0
    details = [_by_radius(comparison, progress), _by_direction(comparison)] if plots else []
    tables |= {name: table for each in details for name, table in each.tables.items()}
    drawn = [plot for each in details for plot in each.plots]
    chapters = [Chapter("Comparison", overview(comparison), comparison.summary(), drawn, tables)]
    if is_stitched(found.lines) or is_stitched(reference.lines):
        chapters.append(links_chapter(found.lines, reference.lines))
    return chapters
