"""Place all sections in one frame, sharing out the distortion so that the stack neither drifts nor shrinks.

Chaining each interface's map would force the first section's distortion, and the sum of all errors, on the last.
Instead each section is held weakly to its own measured shape, and strongly to its neighbours.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage

from napari_mtcryo.core.transform import Transform
from napari_mtcryo.stitching.elastic import Registration
from napari_mtcryo.stitching.faces import USUAL_GAP_NM, Section
from napari_mtcryo.stitching.plane import MIRROR, Affine, Floats, Points, as_complex, as_yx
from napari_mtcryo.stitching.warp import moving_least_squares, unfolded

_HOLD = 0.004  # of a section to its own shape, relative to a joint: errors fade over 1 / sqrt(_HOLD) sections
_FINEST_NM = 120.0
_MOST_NODES = 128  # along a side of the grid
_USUAL_THICKNESS_NM = 250.0

Joints = Sequence[Registration | None]


def lay_out(sections: Sequence[Section], joints: Joints, thickness_nm: float | None = None) -> tuple[Transform, ...]:
    """Return each section's transform. A joint that is None ties nothing. `thickness_nm` is as they were cut."""
    flipped = _flipped(joints)
    affines = _affines(sections, joints, flipped)
    corners = [affine(as_complex(s.outline.polygon_nm)) for s, affine in zip(sections, affines) if s.outline]
    bounds = as_yx(np.concatenate(corners or [np.zeros(1, complex)]))
    spacing = max(_FINEST_NM, np.ptp(bounds, axis=0).max() / _MOST_NODES)
    origin = bounds.min(0) - spacing
    ny, nx = (np.ptp(bounds, axis=0) // spacing).astype(int) + 4
    nodes = as_complex(origin) + spacing * (np.arange(ny)[:, None] + 1j * np.arange(nx))
    shifts = _shifts(affines, joints, nodes, spacing)

    transforms = []
    for section, affine, shift, flip, (floor, height) in zip(
        sections, affines, shifts, flipped, _heights(sections, joints, thickness_nm)
    ):
        if section.surfaces:
            bottom, top = section.surfaces(affine.inverse(nodes.ravel())).reshape(2, ny, nx)
            local = np.clip(top - bottom, section.thickness_nm / 2, section.thickness_nm * 2)
            middle, scale = (bottom + top) / 2, height / local * (-1 if flip else 1)
        else:
            middle = np.full(
                (ny, nx), (section.outline.bottom_nm + section.outline.top_nm) / 2 if section.outline else 0
            )
            scale = np.full((ny, nx), min(height / max(section.thickness_nm, 1e-9), 1.0))
        grid = np.stack([shift.real, shift.imag, scale, floor + height / 2 - scale * middle])
        transforms.append(Transform(affine.matrix, grid, origin, spacing))
    return tuple(transforms)


def _flipped(joints: Joints) -> list[bool]:
    above = [joint is not None and joint.meeting.sides[0] == 0 for joint in joints] + [False]
    return [above[0]] + [joint.meeting.sides[1] == 1 if joint else other for joint, other in zip(joints, above[1:])]


def _heights(sections: Sequence[Section], joints: Joints, cut_nm: float | None) -> list[tuple[float, float]]:
    """Return the z of each section's lower face, and its thickness."""
    measured = [section.thickness_nm for section in sections if section.surfaces]
    usual = float(np.median(measured)) if measured else _USUAL_THICKNESS_NM
    gaps = [joint.model.gap_nm if joint else USUAL_GAP_NM for joint in joints]
    gaps.append(gaps[-1] if gaps else USUAL_GAP_NM)
    first = sections[0]
    floor = float(np.median(first.surfaces(first.faces[0].point)[0])) if first.surfaces and len(first.faces[0]) else 0.0
    heights = []
    for section, gap in zip(sections, gaps):
        thickness = section.thickness_nm if section.surfaces else usual
        stretch = cut_nm / (thickness + gap) if cut_nm else section.lines.metadata.get("z_scale", 1.0)
        heights.append((floor, thickness * stretch))
        floor += (thickness + gap) * stretch
    return heights


def _affines(sections: Sequence[Section], joints: Joints, flipped: Sequence[bool]) -> list[Affine]:
    """Chain the affine maps, then take out the stretch that neighbouring sections would have in common."""
    centres = np.array([as_complex(each.outline.polygon_nm).mean() if each.outline else 0j for each in sections])
    affines: list[Affine] = []
    for run in np.split(np.arange(len(sections)), [k + 1 for k, joint in enumerate(joints) if joint is None]):
        chain = [Affine()]
        for joint in joints[run[0] : run[-1]]:
            assert joint is not None
            chain.append(chain[-1].after(joint.affine))
        if 2 * sum(affine.mirrors != flipped[k] for affine, k in zip(chain, run)) > len(run):
            chain = [MIRROR.after(affine) for affine in chain]  # most sections keep their hand
        centre = complex(np.mean([affine(centres[k]) for affine, k in zip(chain, run)]))
        for _ in range(3):
            linear = np.array([affine.matrix[:2, :2] for affine in chain])
            squares, axes = np.linalg.eigh(linear @ linear.mT)
            stretches = (axes * np.log(squares)[:, None] / 2) @ axes.mT
            common = _shared_out(np.zeros((len(run) - 1, 2, 2)), np.ones(len(run) - 1), stretches)
            undo = [Affine.from_matrix(linalg.block_diag(linalg.expm(-each), 1)) for each in common]
            chain = [each.through(centre, centre).after(affine) for each, affine in zip(undo, chain)]
        known = [affine(centres[k]) for k, affine in enumerate(affines) if sections[k].outline]
        move = Affine(shift=complex((known[-1] if known else centres[run[0]]) - chain[0](centres[run[0]])))
        affines += [move.after(affine) for affine in chain]
    return affines


def _shifts(affines: Sequence[Affine], joints: Joints, nodes: Points, spacing_nm: float) -> list[Points]:
    """Return each section's shift at the nodes."""
    landmarks = {}
    for k, joint in enumerate(joints):
        if joint:
            upper = joint.meeting.upper.crossing[joint.upper]
            landmarks[k] = affines[k](joint.to_lower(upper)), affines[k + 1](upper)

    def moved(points: Points, grid: Points) -> Points:
        index = as_yx(points - nodes[0, 0]).T / spacing_nm
        return points + ndimage.map_coordinates(grid, index, order=1, mode="nearest")

    shifts, tied = np.zeros((len(affines), *nodes.shape), complex), np.array([each is not None for each in joints])
    for _ in range(2):
        steps = np.diff(shifts, axis=0)
        for k, (lower, upper) in landmarks.items():
            misses = moved(lower, shifts[k]) - moved(upper, shifts[k + 1])
            steps[k] += moving_least_squares((lower + upper) / 2, misses, nodes.ravel()).reshape(nodes.shape)
        shifts = _shared_out(steps, tied * 1.0, np.zeros_like(shifts))
    return [unfolded(grid, spacing_nm) for grid in shifts]


def _shared_out(steps: NDArray, ties: Floats, own: NDArray) -> NDArray:
    """Return values, one for each section, that differ by about `steps` where tied, and stay near `own`."""
    difference = np.diff(np.eye(len(own)), axis=0) * ties[:, None]
    inverse = np.linalg.inv(difference.T @ difference + _HOLD * np.eye(len(own)))
    return np.tensordot(inverse @ difference.T, steps, 1) + np.tensordot(_HOLD * inverse, own, 1)
