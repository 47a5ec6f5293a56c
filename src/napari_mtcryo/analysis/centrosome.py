"""Centrosomes as ellipsoids through the minus ends of their lines (Weber 2013, chapter 5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_mtcryo.analysis.asters import FEWEST_LINES, Rays, aster_of_each, find_asters
from napari_mtcryo.analysis.distributions import Mask
from napari_mtcryo.analysis.ellipsoid import Ellipsoid, sphere_points
from napari_mtcryo.analysis.ellipsoid_fit import Fit, fit_ellipsoid
from napari_mtcryo.analysis.network import Network
from napari_mtcryo.analysis.track import Floats, Rows
from napari_mtcryo.core.progress import Progress, Step


@dataclass(frozen=True, eq=False)
class Centrosome:
    """One fitted centrosome. `fit` and `ellipsoid` are stretched by the lines' z scale, and the rest is not."""

    fit: Fit
    """The ellipsoid with its standard errors, and which of its semi-axes are `determined`."""
    stretch: Floats
    """The zyx factors from the lines' own frame to that of the fit."""
    rows: Rows
    """The lines whose minus ends lie on the surface, within three times their scatter."""
    minus_ends_nm: Floats
    """Those ends, as (n, 3) zyx."""
    covered: float
    """The share of the surface that lies in the data."""

    @property
    def ellipsoid(self) -> Ellipsoid:
        """Its `semi_axes_nm`, the longest first, and their zyx `directions`."""
        return self.fit.ellipsoid

    @property
    def centre_nm(self) -> Floats:
        """As zyx."""
        return self.ellipsoid.centre_nm / self.stretch

    def surface_nm(self, rays: Floats, growth_nm: float = 0.0) -> Floats:
        """Return a point of the grown surface for each point of the unit sphere."""
        return self.ellipsoid.surface(rays, growth_nm) / self.stretch

    def summary(self) -> dict[str, Any]:
        """Return its entry in `summary.json`."""
        return {
            "centre_xyz_nm": self.centre_nm[::-1],
            "semi_axes_nm": self.ellipsoid.semi_axes_nm,
            "axes_xyz": self.ellipsoid.directions[:, ::-1],
            "centre_error_xyz_nm": (self.fit.centre_error_nm / self.stretch)[::-1],
            "semi_axes_error_nm": self.fit.semi_axes_error_nm,
            "centre_determined": self.fit.centre_determined,
            "semi_axes_determined": self.fit.determined,
            "volume_um3": self.ellipsoid.volume_nm3() / 1e9 if self.fit.determined.all() else None,
            "minus_ends": len(self.rows),
            "scatter_of_ends_nm": self.fit.scatter_nm,
            "share_of_surface_in_data": self.covered,
        }


def xyz_text(position_nm: Floats) -> str:
    z, y, x = np.rint(position_nm).astype(int)
    return f"x {x}, y {y}, z {z} nm"


def find_centrosomes(
    network: Network, near_nm: Sequence[Floats], progress: Progress
) -> tuple[list[Centrosome], list[str]]:
    """Return the centrosomes, the largest first, and statements on any place that looked like one but was not."""
    progress(Step("Looking for centrosomes", 0))
    rng, rays = np.random.default_rng(network.parameters.seed), Rays.of(network.track)
    origins = find_asters(rays, [point * network.stretch for point in near_nm], rng)
    if origins and network.region is None:
        return [], ["The lines radiate from a point but lie in one plane, so no ellipsoid fits."]
    found: list[Centrosome] = []
    statements, number = [], 0
    if lacking := max(len(near_nm) - len(origins), 0):
        which = "the point" if len(near_nm) == 1 else f"{lacking} of the {len(near_nm)} points"
        statements.append(f"Near {which} given, no more lines radiate than chance would have.")
    while number < len(origins):
        progress(Step("Fitting ellipsoids", 0.5 + 0.5 * number / len(origins)))
        centrosome = _fitted(network, rays, aster_of_each(rays, origins) == number, origins[number], rng)
        later = np.array(origins[number + 1 :]).reshape(-1, 3)
        if centrosome is None:
            place = xyz_text(origins[number] / network.stretch)
            statements.append(f"Lines radiate from near {place}, but too few minus ends surround it for a fit.")
        elif (inside := centrosome.ellipsoid.growth_to(later) < 0).any():
            origins[number + 1 :] = later[~inside]  # lines that leave a long ellipsoid squarely have several foci
            continue
        elif all(each.ellipsoid.growth_to(centrosome.ellipsoid.centre_nm[None])[0] > 0 for each in found):
            found.append(centrosome)
        number += 1
    return sorted(found, key=lambda each: -float(each.ellipsoid.volume_nm3())), statements


def _fitted(
    network: Network, rays: Rays, radiating: Mask, origin_nm: Floats, rng: np.random.Generator
) -> Centrosome | None:
    """Fit the minus ends of the lines that radiate from a point, leaving out those that the edge of the data cut."""
    distances = np.linalg.norm(network.ends - origin_nm, axis=2)
    minus = np.arange(len(network)), network.minus_end_towards(distances)
    rows = np.flatnonzero(radiating & ~network.cut[minus] & (minus[1] == distances.argmin(axis=1)))
    if len(rows) < FEWEST_LINES:
        return None
    ends, region = network.ends[minus][rows], network.region
    assert region is not None
    fit = fit_ellipsoid(ends, rays.headings[minus][rows], origin_nm, region, rng)
    if not _sound(fit, ends[fit.on_surface], origin_nm, int(radiating.sum())):
        return None
    covered = float(region.contains(fit.ellipsoid.surface(sphere_points(2000))).mean())
    return Centrosome(fit, network.stretch, rows[fit.on_surface], ends[fit.on_surface] / network.stretch, covered)


def _sound(fit: Fit, ends: Floats, origin_nm: Floats, radiating: int) -> bool:
    """Say whether the ends on the surface bear the fit out.

    They must be a fair share of the lines that radiate, cover more than a small cap, fix at least one axis, and
    lie round the point that the lines radiate from.
    """
    if len(ends) < max(FEWEST_LINES, 0.1 * radiating):
        return False
    ellipsoid, offsets = fit.ellipsoid, ends - fit.ellipsoid.centre_nm
    radius = max(np.linalg.norm(offsets, axis=1).mean(), 25)
    return bool(
        np.linalg.norm(offsets.mean(axis=0)) < 0.9 * radius
        and (fit.semi_axes_error_nm < 0.15 * ellipsoid.semi_axes_nm + 5).any()
        and np.linalg.norm(ellipsoid.centre_nm - origin_nm) < radius
    )
