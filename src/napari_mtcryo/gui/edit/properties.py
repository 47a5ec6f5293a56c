"""The properties by which lines are coloured, filtered and sorted."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.gui.lines import Document


class Property(NamedTuple):
    name: str
    unit: str
    of: Callable[[Document], NDArray[Any]]
    digits: int = 0


def _confidence(document: Document) -> NDArray[np.float64]:
    return np.asarray(document.lines.attributes.get("confidence", np.full(len(document.lines), np.nan)), float)


def _direction(document: Document) -> NDArray[np.float64]:
    """Return the angle from the x axis to the line, seen along z, from 0 to 180."""
    chords = document.index.chords_nm
    return np.degrees(np.arctan2(chords[:, 1], chords[:, 2])) % 180


def _section(document: Document) -> NDArray[np.int64]:
    """Return the section in which each line has its middle point."""
    sections = document.lines.point_attributes.get("section")
    if sections is None:
        return np.zeros(len(document.lines), np.int64)
    return np.array([values[len(values) // 2] for values in sections], np.int64)


def _label(document: Document) -> NDArray[np.str_]:
    """Return each line's label, or else the first of Amira's label groups that it is in, such as its fibre."""
    lines = document.lines
    labels = np.asarray(lines.attributes.get("label", np.full(len(lines), "")), str)
    colours = lines.metadata.get("colours", {})
    groups = [group for group in colours if group in lines.attributes and group not in ("label", "object")]
    if not groups:
        return labels
    shown, blank = labels.astype(object), np.flatnonzero(labels == "")
    for group in groups:
        values = lines.attributes[group][blank]
        named = values.astype(str) != ""
        shown[blank[named]] = [f"{group}: {value}" for value in values[named]] if len(colours[group]) > 1 else group
        blank = blank[~named]
    return shown.astype(str)


PROPERTIES = (
    Property("line", "", lambda document: document.lines.ids),
    Property("confidence", "", _confidence, 2),
    Property("length", "nm", lambda document: document.index.lengths_nm),
    Property("direction", "°", _direction),
    Property("section", "", _section),
    Property("label", "", _label),
)


def colour(document: Document, by: Property) -> None:
    if by.name == "direction":  # red along x, green along y, blue along z
        document.colour_by(lambda each: 0.2 + 0.8 * abs(unit(each.index.chords_nm))[:, ::-1])
    else:
        document.colour_by(by.of, (0.0, 1.0) if by.name == "confidence" else None)
