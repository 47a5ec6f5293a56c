"""Lines with what every measure needs to know of them, worked out once."""

from functools import cached_property
from typing import Any

import numpy as np

from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.parameters import MeasureParameters
from napari_mtcryo.analysis.region import Region, region_of
from napari_mtcryo.analysis.track import Floats, Rows, Track
from napari_mtcryo.core.findings import Chapter
from napari_mtcryo.core.lines import Lines, Packed
from napari_mtcryo.core.outline import Outline

Topic = tuple[Chapter, dict[str, Any]]
"""A chapter, and its columns for the table of lines."""


class Network:
    """Arrays are in the order of `lines`, and those of shape (n, 2) are for the first and last point."""

    def __init__(self, lines: Lines, parameters: MeasureParameters) -> None:
        self.lines, self.parameters = lines, parameters
        self.stretch = np.array([float(lines.metadata.get("z_scale", 1)), 1, 1])
        """Undoes the section's thinning, as an IMOD model states it. All geometry here has been stretched by it."""
        points, offsets = lines.packed
        every_point = Track(Packed(points if self.stretch[0] == 1 else points * self.stretch, offsets))
        self.lengths_nm = every_point.whole.length_nm
        self.track = every_point.thinned()
        """The lines without points that lie needlessly close. Lengths are taken from all points instead."""
        self.ends = self.track.ends

    def __len__(self) -> int:
        return len(self.lines)

    def placed(self, points: Floats) -> Floats:
        """Return zyx points as they are reported: as xyz, in the frame that the lines came in."""
        return (points / self.stretch)[..., ::-1]

    @cached_property
    def region(self) -> Region | None:
        z = self.stretch[0]
        outlines = [Outline(each.polygon_nm, z * each.bottom_nm, z * each.top_nm) for each in self.lines.outlines]
        return region_of(outlines, self.track)

    @cached_property
    def cut(self) -> Mask:
        """Which ends the edge of the data cut: as the lines say, or else by their distance from it."""
        if "cut" in self.lines.end_attributes:
            return np.isin(self.lines.end_attributes["cut"].astype(str), ["True", "1", "1.0"])
        if self.region is None:
            return np.zeros((len(self), 2), bool)
        return self.region.cuts(self.ends.reshape(-1, 3), self.parameters.edge_nm).reshape(-1, 2)

    @cached_property
    def stated_minus_end(self) -> Rows:
        """Which end a person has marked as the minus end, or as opposite the plus end: 0, 1, or -1 for neither."""
        marks = np.char.lower(self.lines.end_attributes.get("polarity", np.full((len(self), 2), "")).astype(str))
        signs = np.isin(marks, ["plus", "+"]).astype(int) - np.isin(marks, ["minus", "-"])
        return np.select([signs[:, 0] < signs[:, 1], signs[:, 0] > signs[:, 1]], [0, 1], -1)

    def minus_end_towards(self, distances: Floats) -> Rows:
        """Return each line's stated minus end, or else the end with the smaller of these (n, 2) distances."""
        return np.where(self.stated_minus_end >= 0, self.stated_minus_end, distances.argmin(axis=1))

    @cached_property
    def length_classes(self) -> dict[str, Mask]:
        short, long = self.lengths_nm < self.parameters.short_nm, self.lengths_nm > self.parameters.long_nm
        return {"short": short, "medium": ~short & ~long, "long": long}
