"""Centrosomes as ellipsoids through the minus ends of their lines (Weber 2013, chapter 5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_mtcryo.analysis.asters import FEWEST_LINES, Rays, aster_of_each, find_asters
from napari_mtcryo.analysis.ellipsoid import Ellipsoid, Fit, fit_ellipsoid, sphere_points
from napari_mtcryo.analysis.network import Network
from napari_mtcryo.analysis.track import Floats, Rows
from napari_mtcryo.core.progress import Progress, Step


@dataclass(frozen=True, eq=False)
class Centrosome:
    """Only `fit` is in the space that a z scale has stretched. Other positions are in the lines' own frame."""

    fit: Fit
    stretch: Floats
    rows: Rows
    """The lines whose minus ends lie on the surface, within three times their scatter."""
    minus_ends_nm: Floats
    covered: float
    """The share of the surface that lies in the data."""

    @property
    def ellipsoid(self) -> Ellipsoid:
        return self.fit.ellipsoid

    @property
    def centre_nm(self) -> Floats:
        return self.ellipsoid.centre_nm / self.stretch

    def surface_nm(self, rays: Floats, growth_nm: float = 0.0) -> Floats:
        """Return a point of the grown surface for each point of the unit sphere."""
        return self.ellipsoid.surface(rays, growth_nm) / self.stretch

    def summary(self) -> dict[str, Any]:
        return {
            "centre_xyz_nm": self.centre_nm[::-1],
            "semi_axes_nm": self.ellipsoid.semi_axes_nm,
            "axes_xyz": self.ellipsoid.directions[:, ::-1],
            "centre_error_xyz_nm": (self.fit.centre_error_nm / self.stretch)[::-1],
            "semi_axes_error_nm": self.fit.semi_axes_error_nm,
            "volume_um3": self.ellipsoid.volume_nm3() / 1e9,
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
    rng, rays, region = np.random.default_rng(network.parameters.seed), Rays.of(network.track), network.region
    origins = find_asters(rays, [point * network.stretch for point in near_nm], rng)
    if not origins or region is None:
        return [], ["The lines radiate from a point but lie in one plane, so no ellipsoid fits."] * bool(origins)
    found, statements, owner = [], [], aster_of_each(rays, origins)
    for number, origin in enumerate(origins):
        progress(Step("Fitting ellipsoids", 0.5 + 0.5 * number / len(origins)))
        distances = np.linalg.norm(network.ends - origin, axis=2)
        minus = np.arange(len(network)), network.minus_end_towards(distances)
        rows = np.flatnonzero((owner == number) & ~network.cut[minus] & (minus[1] == distances.argmin(axis=1)))
        ends = network.ends[minus][rows]
        if len(rows) >= FEWEST_LINES:
            fit = fit_ellipsoid(ends, origin, region, rng)
            covered = float(region.contains(fit.ellipsoid.surface(sphere_points(2000))).mean())
            if fit.on_surface.sum() >= FEWEST_LINES and _surrounded(fit.ellipsoid, ends[fit.on_surface]):
                used = ends[fit.on_surface] / network.stretch
                found.append(Centrosome(fit, network.stretch, rows[fit.on_surface], used, covered))
                continue
        place = xyz_text(origin / network.stretch)
        statements.append(f"Lines radiate from near {place}, but too few minus ends surround it for a fit.")
    return sorted(found, key=lambda each: -float(each.ellipsoid.volume_nm3())), statements


def _surrounded(ellipsoid: Ellipsoid, ends: Floats) -> bool:
    """Say whether the ends cover more than a small cap, which would leave the rest of the surface to guesswork."""
    offsets = ends - ellipsoid.centre_nm
    return bool(np.linalg.norm(offsets.mean(axis=0)) < max(0.85 * np.linalg.norm(offsets, axis=1).mean(), 10))
