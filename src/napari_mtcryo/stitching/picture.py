"""The geometry that shows an interface to a person."""

from dataclasses import dataclass

import numpy as np

from napari_mtcryo.stitching.decisions import End
from napari_mtcryo.stitching.elastic import Meeting, Registration
from napari_mtcryo.stitching.faces import along_ends
from napari_mtcryo.stitching.plane import Floats, Indices, as_complex, as_yx
from napari_mtcryo.stitching.stack import Stitching

_STUB_NM = 180.0


@dataclass(frozen=True, eq=False)
class Stubs:
    """The last stretch of each line at an interface, tip first."""

    interface: int
    height_nm: float
    section: Indices
    tips: Indices
    paths_nm: Floats
    """(n, 4, 3)."""

    def path(self, end: End) -> Floats | None:
        """Return where an end is shown, if it is."""
        rows = np.flatnonzero((self.section == end.section) & (self.tips == end.tip))
        return self.paths_nm[rows[0]] if len(rows) else None

    def nearest(self, position_nm: Floats, sides: Floats, reach_nm: float) -> End | None:
        """Return the end nearest to a position, as seen in the plane of two unit vectors. Tips count as nearer."""
        if not len(self.tips):
            return None
        seen = as_complex((self.paths_nm - position_nm) @ sides.T)
        starts, steps = seen[:, :-1], np.diff(seen, axis=1)
        shares = np.clip(-(starts * steps.conj()).real / np.maximum(np.abs(steps) ** 2, 1e-9), 0, 1)
        misses = np.minimum(np.abs(starts + shares * steps).min(1) + reach_nm / 3, np.abs(seen[:, 0]))
        row = misses.argmin()
        return End(int(self.section[row]), int(self.tips[row])) if misses[row] <= reach_nm else None


def stubs(stitching: Stitching, number: int, view: Registration | None = None, apart: bool = False) -> Stubs:
    """Return the ends in the common frame; or with the upper ones placed by `view`, or set `apart` from the lower."""
    interface = stitching.interfaces[number]
    best = view or interface.registration
    meeting = best.meeting if best else Meeting(interface.below, interface.above, (1 if interface.top != 0 else 0, 0))
    tips = meeting.lower.end, meeting.upper.end
    own = [
        along_ends(s.lines, np.linspace(0, 1, 4), _STUB_NM)[at]
        for s, at in zip((interface.below, interface.above), tips)
    ]
    lower, upper = (stitching.transforms[number + side](paths) for side, paths in enumerate(own))
    if view:
        placed = as_yx(view.to_lower(as_complex(own[1][..., 1:]).ravel()))
        upper[..., 1:] = stitching.transforms[number](np.c_[np.zeros(len(placed)), placed])[:, 1:].reshape(-1, 4, 2)
    elif apart and len(lower) and len(upper):
        upper[..., 2] += lower[..., 2].max() - upper[..., 2].min() + 0.1 * np.ptp(lower[..., 2]) + 50
    paths = np.concatenate([lower, upper])
    height = float(np.median(paths[:, 0, 0])) if len(paths) else 0.0
    section = np.repeat([number, number + 1], [len(each) for each in tips])
    return Stubs(number, height, section, np.concatenate(tips), paths)


def residual_arrows(stitching: Stitching, number: int) -> tuple[Floats, Floats]:
    """Return the lower end of each link, and the step across the lines from there to its partner's line."""
    links, ends = stitching.links[number], []
    for k, tips in ((number, links.lower), (number + 1, links.upper)):
        section, at = stitching.sections[k], stitching.frame.tips_nm[k][tips]
        ends.append((at, stitching.transforms[k](section.tips_nm[tips] + section.directions[tips]) - at))
    (lower, up), (upper, down) = ends
    axis, step = up - down, upper - lower
    return lower, step - axis * ((step * axis).sum(1) / np.maximum((axis**2).sum(1), 1e-9))[:, None]


def face_grid(stitching: Stitching, section: int, top: bool, centre_nm: Floats, ruler_nm: Floats) -> Floats:
    """Return points in a section's own frame, (3, n, n, 3), that lie just inside its face about a common place."""
    outline = stitching.frame.lines[section].outlines[0]
    depths = np.array([10.0, 14.0, 18.0])
    heights = outline.top_nm - depths if top else outline.bottom_nm + depths
    plane = np.stack(np.meshgrid(heights[1], centre_nm[1] + ruler_nm, centre_nm[2] + ruler_nm, indexing="ij"), axis=-1)
    return stitching.transforms[section].inverse(plane) + np.outer(heights - heights[1], [1, 0, 0])[:, None, None]
