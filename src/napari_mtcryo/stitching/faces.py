"""The ends of a section's lines, each given to the nearer face, with its direction and its depth below that face."""

from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, cKDTree
from scipy.special import expit

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import arc_length, unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.stitching.plane import Floats, Indices, Points, as_complex, as_yx, squared
from napari_mtcryo.stitching.surfaces import Surfaces, fit_surfaces

DIRECTION_NM = 220.0
"""The length over which an end's direction is taken."""
LONGEST_GAP_NM = 450.0
USUAL_GAP_NM = 15.0
_WALL_NM = 120.0  # a line that ends this far short of the side has left the tomogram there
PARTNER_WEIGHTS = np.array([2.6, -0.5, -2.0, -1.5, -1.0, -2.0, -1.5, -2.0, 2.0, -1.0, -2.0])
"""The log-odds that each of `Face.traits` adds to an end's having a partner, before any are seen."""


@dataclass(frozen=True, eq=False)
class Face:
    """The ends nearer to one face. All arrays have one row for each end."""

    end: Indices
    """Twice the line's row, plus one for its last point."""
    point: Points
    depth_nm: Floats
    slope: Floats
    """The part of the unit outward direction that heads for the face."""
    heading: Points
    """The part that lies in the plane."""
    length_nm: Floats
    traits: Floats
    """What tells whether the end's tube goes on in the next section."""

    def __len__(self) -> int:
        return len(self.end)

    def take(self, rows: NDArray) -> "Face":
        return Face(*(getattr(self, each.name)[rows] for each in fields(self)))

    def mirrored(self) -> "Face":
        return replace(self, point=self.point.conj(), heading=self.heading.conj())

    @cached_property
    def chance(self) -> Floats:
        """The probability of having a partner, judged from the end alone."""
        return expit(self.traits @ PARTNER_WEIGHTS)

    @cached_property
    def crossing(self) -> Points:
        """Where each line, continued, would cross the middle of a gap of the usual width."""
        reach = (self.depth_nm + USUAL_GAP_NM / 2) / np.maximum(self.slope, 0.07)
        return self.point + self.heading * np.clip(reach, 0, LONGEST_GAP_NM - 50)

    @cached_property
    def crowding(self) -> Floats:
        """The density of crossing ends about each one, for each nm² and steradian."""
        return self.density(130.0, 0.2, 0.3)

    def density(self, width_nm: float, angle: float, added: float = 0.0) -> Floats:
        """Return that density, smoothed over this width and this angle in radians, with so many ends added."""
        place = np.c_[as_yx(self.crossing) / width_nm, as_yx(self.heading) / angle, self.slope / angle]
        distance, near = cKDTree(place).query(place, range(2, 26), distance_upper_bound=4)
        others = (np.exp(-0.5 * distance**2) * np.r_[self.chance, 0][near]).sum(1)
        return (others + added) / (2 * np.pi * width_nm * angle) ** 2


@dataclass(frozen=True, eq=False)
class Section:
    """One section's lines, with what stitching needs to know of them."""

    name: str
    lines: Lines
    surfaces: Surfaces | None
    """None for a section that has too few lines to show its faces."""
    thickness_nm: float
    outline: Outline | None
    faces: tuple[Face, Face]
    """At the lowest z and at the highest."""
    tips_nm: Floats
    """(2n, 3): the first and the last point of each line."""
    directions: Floats
    """(2n, 3): the outward direction at each."""
    missing: bool = False
    """Whether it could not be read."""
    found: dict[Hashable, int | None] = field(default_factory=dict)
    """The tip that each place named by a decision turned out to be."""

    @cached_property
    def _walls(self) -> Floats:
        assert self.outline is not None
        return _walls(self.outline)

    def covers(self, points: Points, margin_nm: float = 0.0) -> NDArray[np.bool_]:
        """Return which points lie at least this far inside the area that the section shows."""
        return _inset(self._walls, points) >= margin_nm


def prepare(lines: Lines | None, name: str) -> Section:
    """Find a section's faces and the ends at each."""
    if lines is None:
        return replace(prepare(Lines(), name), missing=True)
    points, offsets = lines.packed
    tips = points[np.c_[offsets[:-1], offsets[1:] - 1].ravel()]
    outline = _outline(lines)
    if outline is not None:
        _refuse_on_its_side(outline, name)
    usable = np.flatnonzero(np.repeat(lines.lengths_nm > 0, 2))
    if len(usable) < 4 or outline is None:
        none: np.ndarray = np.zeros(0)
        empty = Face(
            usable[:0],
            none.astype(complex),
            none,
            none,
            none.astype(complex),
            none,
            np.zeros((0, len(PARTNER_WEIGHTS))),
        )
        thickness = outline.top_nm - outline.bottom_nm if outline else 0.0
        return Section(name, lines, None, thickness, outline, (empty, empty), tips, np.zeros_like(tips))

    positions, directions = fit_ends(lines)
    point, heading = as_complex(positions[:, 1:]), as_complex(directions[:, 1:])
    surfaces = fit_surfaces(point[usable], positions[usable, 0], directions[usable, 0], heading[usable])
    heights = surfaces(point)
    depths = (positions[:, 0] - heights) * [[1], [-1]]
    slopes = (directions[:, 0] - (surfaces(point + heading) - heights)) * [[-1], [1]]
    top = (depths[1] - 20 * slopes[1] < depths[0] - 20 * slopes[0]).astype(int)
    at_wall = _inset(_walls(outline), point + _WALL_NM * heading) < 0
    top = np.where(at_wall & (depths.min(0) > 20), slopes[1] > slopes[0], top)  # its tube goes on, unseen
    depth, slope = np.choose(top, depths), np.choose(top, slopes)
    norm = np.maximum(np.sqrt(slope**2 + squared(heading)), 1e-9)
    slope, heading, length = slope / norm, heading / norm, np.repeat(lines.lengths_nm, 2)
    every = Face(np.arange(len(tips)), point, depth, slope, heading, length, _traits(depth, slope, length, at_wall))
    bottom_face, top_face = (every.take(usable[top[usable] == side]) for side in (0, 1))
    thickness = max(float(np.median(heights[1] - heights[0])), 1.0)
    return Section(name, lines, surfaces, thickness, outline, (bottom_face, top_face), tips, directions)


def along_ends(lines: Lines, steps: Floats, length_nm: float) -> Floats:
    """Return (2n, steps, 3) points inwards from each tip, at these shares of a length, or of a shorter line's own."""
    points, offsets = lines.packed
    if not len(points):
        return np.zeros((0, len(steps), 3))
    arc = arc_length(points)
    span = np.minimum(lines.lengths_nm, length_nm)[:, None] * steps
    at = np.stack([arc[offsets[:-1], None] + span, arc[offsets[1:] - 1, None] - span], axis=1).reshape(-1, len(steps))
    return np.stack([np.interp(at, arc, axis) for axis in points.T], axis=-1)


def fit_ends(lines: Lines, length_nm: float = DIRECTION_NM) -> tuple[Floats, Floats]:
    """Return each end's position and outward direction, from a straight fit that trusts the last points most."""
    steps = np.linspace(0, 1, 11)
    samples = along_ends(lines, steps, length_nm)
    design, root = np.c_[np.ones_like(steps), -steps], np.sqrt(1 - 0.6 * steps)
    position, direction = np.einsum("ks,nsd->knd", np.linalg.pinv(design * root[:, None]) * root, samples)
    return (2 * position + samples[:, 0]) / 3, unit(direction)


def _traits(depth: Floats, slope: Floats, length: Floats, at_wall: NDArray[np.bool_]) -> Floats:
    def ramp(values: Floats, start: float, stop: float) -> Floats:
        return np.clip((values - start) / (stop - start), 0, 1)

    reach = np.maximum(depth - 3, 0) / np.maximum(slope, 0.03)
    short = ramp(length, 260, 160)
    other_end_inside = ramp(depth.reshape(-1, 2)[:, ::-1].ravel(), 10, 40)
    return np.stack(
        [
            np.ones_like(depth),
            *(ramp(reach, *limits) for limits in ((0, 50), (50, 150), (150, 400))),
            *(ramp(depth, *limits) * ~at_wall for limits in ((10, 40), (40, 100))),
            short * other_end_inside,
            ramp(slope, 0.06, -0.06),
            at_wall * ramp(reach, 30, 150),
            short * ramp(depth, 5, 25),
            ramp(reach, 400, 600),
        ],
        axis=1,
    )


def _outline(lines: Lines) -> Outline | None:
    """Return where there was data, or else the hull of the lines."""
    if len(lines.outlines) == 1:
        return lines.outlines[0]
    points = lines.packed.points
    if not len(points):
        return None
    angles = np.linspace(0, np.pi, 16, endpoint=False)
    along = [points[:, 1:] @ (np.cos(angle), np.sin(angle)) for angle in angles]
    outermost = points[[pick(each) for each in along for pick in (np.argmin, np.argmax)], 1:]
    corners = (outermost[:, None] + [(-1, -1), (-1, 1), (1, 1), (1, -1)]).reshape(-1, 2)
    return Outline(corners[ConvexHull(corners).vertices], float(points[:, 0].min()), float(points[:, 0].max()))


def _walls(outline: Outline) -> Floats:
    return ConvexHull(outline.polygon_nm, qhull_options="QJ").equations


def _inset(walls: Floats, points: Points) -> Floats:
    return -(as_yx(points) @ walls[:, :2].T + walls[:, 2]).max(axis=1)


def _refuse_on_its_side(outline: Outline, name: str) -> None:
    height, widths = outline.top_nm - outline.bottom_nm, np.ptp(outline.polygon_nm, axis=0)
    if height > max(1.5 * widths.min(), 500) and widths.max() > 1.5 * widths.min():
        thin, other = ("y", "x") if widths[0] < widths[1] else ("x", "y")
        raise InputError(
            f"{name} lies on its side: it is {widths.min():.0f} nm thick in {thin} and {height:.0f} nm long in z. "
            f"Rotate its tomogram by 90° about {other} (for x, IMOD's `clip rotx`) and trace it again. "
            "Swapping two axes instead would invert its hand."
        )
