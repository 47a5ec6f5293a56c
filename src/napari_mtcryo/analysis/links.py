"""Precision and recall of the links between sections (Weber 2013, section 4.5)."""

from typing import Any

import numpy as np
import pandas as pd

from napari_mtcryo.core.findings import Chapter
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines

_COLUMNS = ["lower_section", "lower_line", "upper_section", "upper_line"]


def is_stitched(lines: Lines) -> bool:
    return {"section", "source_line"} <= set(lines.point_attributes)


def links_of(lines: Lines) -> pd.DataFrame:
    """Return each place where a line passes from a line of one section to a line of another."""
    if not len(lines):
        return pd.DataFrame(np.zeros((0, 4), np.int64), columns=_COLUMNS)
    section, source = (np.concatenate(lines.point_attributes[name]) for name in ("section", "source_line"))
    rows = np.repeat(np.arange(len(lines)), np.diff(lines.packed.offsets))
    known = (section >= 0) & (source >= 0)  # points added by hand belong to no section's line
    origins, rows = np.c_[section, source][known].astype(np.int64), rows[known]
    steps = np.flatnonzero((np.diff(origins[:, 0]) != 0) & (np.diff(rows) == 0))
    before, after = origins[steps], origins[steps + 1]
    links = np.where(before[:, :1] < after[:, :1], np.c_[before, after], np.c_[after, before])
    return pd.DataFrame(links, columns=_COLUMNS).drop_duplicates()


def _scores(verdicts: pd.Series) -> dict[str, Any]:
    right, false, missed = (int((verdicts == verdict).sum()) for verdict in ("right", "false", "missed"))
    return {
        "right": right,
        "false": false,
        "missed": missed,
        "precision": right / (right + false) if right + false else np.nan,
        "recall": right / (right + missed) if right + missed else np.nan,
    }


def links_chapter(found: Lines, reference: Lines) -> Chapter:
    """Score the links of two stitchings of the same sections' files. Where the sections were placed plays no part."""
    if not (is_stitched(found) and is_stitched(reference)):
        why = "Links were not scored: that needs `section` and `source_line` in both sets of lines."
        return Chapter("Links", [why], {"links": None})
    links = links_of(found).merge(links_of(reference), how="outer", indicator="verdict")
    links["verdict"] = links.verdict.astype(str).map({"both": "right", "left_only": "false", "right_only": "missed"})
    scores = _scores(links.verdict)
    rows = [{"lower_section": section, **_scores(part.verdict)} for section, part in links.groupby("lower_section")]
    made, wanted = scores["right"] + scores["false"], scores["right"] + scores["missed"]
    statements = [
        f"Precision of links: {scores['precision']:.3f} ({scores['right']:,} of {counted(made, 'link')} are right)."
        if made
        else "No links were made.",
        f"Recall of links: {scores['recall']:.3f} ({scores['right']:,} of the reference's {wanted:,} were made)."
        if wanted
        else "The reference has no links.",
        "Unlike missed and false lengths, these scores do not depend on where the sections were placed.",
    ]
    tables = {"links": links, "links_by_interface": pd.DataFrame(rows, columns=["lower_section", *scores])}
    return Chapter("Links", statements, {"links": scores}, tables=tables, shown_tables=["links_by_interface"])
