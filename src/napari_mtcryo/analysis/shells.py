"""Counts and length density round centrosomes, as their ellipsoids grow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from napari_mtcryo.analysis.centrosome import Centrosome, xyz_text
from napari_mtcryo.analysis.distributions import below_and_above, spread
from napari_mtcryo.analysis.ellipsoid import Ellipsoid, sphere_points
from napari_mtcryo.analysis.network import Network, Topic
from napari_mtcryo.analysis.region import Region
from napari_mtcryo.analysis.track import Floats, Track
from napari_mtcryo.core.findings import Chapter, Plot, Spans
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.progress import Progress, Step

LEAST_COVERED = 0.02
"""A shell of which the data hold a smaller share than this gets no density."""
_MOST_SHELLS = 400
_PROBES = 8000


def _covered(ellipsoid: Ellipsoid, others: Sequence[Ellipsoid], levels: Floats, region: Region) -> Floats:
    """Return the share of each shell's volume that lies in the data, and nearer to this ellipsoid than to others."""
    rays = sphere_points(max(_PROBES * 40 // max(len(levels), 40), 2000))
    depth = (np.arange(len(rays)) * np.sqrt(2) % 1)[:, None]
    shares = []
    for inner, thickness in zip(levels, np.diff(levels)):
        growth = np.maximum(inner + thickness * depth, 1e-3 - ellipsoid.semi_axes_nm[-1])
        axes = ellipsoid.semi_axes_nm + growth
        points = ellipsoid.centre_nm + (rays * axes) @ ellipsoid.directions
        volumes = axes.prod(axis=1) * (rays**2 / axes).sum(axis=1)  # the Jacobian of (ray, growth) to position
        mine = region.contains(points)
        for other in others:
            mine &= other.growth_to(points) > growth[:, 0]
        shares.append(volumes[mine].sum() / volumes.sum())
    return np.array(shares)


def shell_tables(network: Network, ellipsoids: Sequence[Ellipsoid]) -> tuple[pd.DataFrame, pd.DataFrame, Floats]:
    """Return the counts, the densities, and each line's least and greatest growth for each ellipsoid, (k, 2, n).

    With several ellipsoids, each line and each place belongs to the nearest.
    """
    region, step = network.region, network.parameters.shell_nm
    assert region is not None
    track = Track(network.track.resampled(50.0, most=500_000))
    growths = np.array([ellipsoid.growth_to(track.points) for ellipsoid in ellipsoids])
    spans = np.array([track.spans(growth) for growth in growths])
    first = np.delete(np.arange(len(track.points)), track.offsets[1:] - 1)
    segments = track.segments()
    rows = segments.rows
    lengths = segments.length_nm * (network.lengths_nm / np.maximum(track.whole.length_nm, 1e-9))[rows]
    if network.lines.outlines:
        lengths *= region.contains((track.points[first] + track.points[first + 1]) / 2)
    nearest = (growths[:, first] + growths[:, first + 1]).argmin(axis=0)
    classes = {"all": np.ones(len(network), bool), **network.length_classes}
    counts, densities = [], []
    for k, ellipsoid in enumerate(ellipsoids):
        own = spans[:, 0].argmin(axis=0) == k
        ends = growths[k, first], growths[k, first + 1]
        low, high = np.minimum(*ends), np.maximum(*ends)
        inmost, outmost = -np.ceil(ellipsoid.semi_axes_nm[-1] / step), np.ceil(high[nearest == k].max() / step)
        levels = step * np.arange(inmost, max(outmost, 1) + 1)[: _MOST_SHELLS + 1]
        covered = _covered(ellipsoid, [other for other in ellipsoids if other is not ellipsoid], levels, region)
        volumes = np.diff(ellipsoid.volume_nm3(levels)) * covered / 1e9
        for name, members in classes.items():
            which = {"centrosome": k + 1, "length_class": name}
            inside, outside = below_and_above(levels[1:], *spans[k][:, own & members])
            crossing = np.count_nonzero(own & members) - inside - outside
            numbers = {"inside": inside, "crossing": crossing, "outside": outside}
            counts.append(pd.DataFrame(which | {"growth_nm": levels[1:], **numbers, "share_in_data": covered}))
            chosen = members[rows] & (nearest == k)
            held = spread(levels, low[chosen], high[chosen], lengths[chosen])
            density = held / 1000 / np.where(covered >= LEAST_COVERED, volumes, np.nan)
            shell = {"from_nm": levels[:-1], "to_nm": levels[1:], "length_nm": held, "volume_um3": volumes}
            densities.append(pd.DataFrame(which | shell | {"share_in_data": covered, "density_per_um2": density}))
    return pd.concat(counts, ignore_index=True), pd.concat(densities, ignore_index=True), spans


def _plots(number: int, counts: pd.DataFrame, shells: pd.DataFrame, spans: Spans, classes: str) -> list[Plot]:
    counts, shells = (
        dict(list(t[t.centrosome == number].groupby("length_class", sort=False))) for t in (counts, shells)
    )
    levels, everything = counts["all"].growth_nm.to_numpy(), counts["all"]
    edges = np.r_[shells["all"].from_nm.iloc[0], levels]
    leaves = levels[(everything.share_in_data < 0.99).to_numpy() & (levels > 0)]
    marks = {"Surface": 0.0} | ({"Leaves the data": float(leaves[0])} if len(leaves) else {})

    def plot(name: str, title: str, y_label: str, x: Floats, series: dict[str, Any], caption: str) -> Plot:
        values = {label.capitalize(): column.to_numpy() for label, column in series.items()}
        titles = f"centrosome_{number}_{name}", f"Centrosome {number}: {title}"
        return Plot(*titles, "Growth of the semi-axes (nm)", y_label, x, values, caption, marks, spans)

    present = [name for name, table in shells.items() if table.length_nm.any()]
    density = {name: shells[name].density_per_um2 for name in present}
    where = {name: everything[name] for name in ("inside", "crossing", "outside")}
    crossing = {name: counts[name].crossing for name in present}
    partial = "Once the ellipsoid leaves the data, lines that cross it there are not counted."
    return [
        plot("density", "length density", "Length per volume (µm/µm³)", edges, density, classes),
        plot("counts", "lines and the ellipsoid", "Lines (count)", levels, where, partial),
        plot("crossing", "crossing lines by length", "Lines (count)", levels, crossing, classes),
    ]


def _statements(number: int, centrosome: Centrosome) -> list[str]:
    ellipsoid, fit = centrosome.ellipsoid, centrosome.fit
    axes = ", ".join(
        f"{axis:,.0f} ± {error:,.0f}" if determined else f"undetermined (roughly {round(axis, -1):,.0f} ± {error:,.0f})"
        for axis, error, determined in zip(ellipsoid.semi_axes_nm, fit.semi_axes_error_nm, fit.determined)
    )
    place = f"{'at' if fit.centre_determined else 'roughly at'} {xyz_text(centrosome.centre_nm)}"
    statements = [
        f"Centrosome {number} lies {place}, ± {np.linalg.norm(fit.centre_error_nm):,.0f} nm. "
        f"It has semi-axes of {axes} nm. {counted(len(centrosome.rows), 'minus end')} scatter by "
        f"{fit.scatter_nm:,.0f} nm about its surface, of which the data hold {centrosome.covered:.0%}."
    ]
    if not (fit.determined.all() and fit.centre_determined):
        statements.append(
            f"The data do not fix the whole shape of centrosome {number}. What is undetermined rests on the assumption "
            "that it is roughly round, and so do its shells. More sections or more lines would settle it."
        )
    return statements


def centrosome_chapter(
    network: Network, centrosomes: Sequence[Centrosome], remarks: Sequence[str], progress: Progress
) -> Topic:
    """Describe the centrosomes, or say that there are none. `remarks` are as `find_centrosomes` gives them."""
    fits = [centrosome.summary() for centrosome in centrosomes]
    summary: dict[str, Any] = {"centrosome": fits[0] if fits else None, "centrosomes": fits}
    if not centrosomes:
        why = remarks or ["There is no point from which clearly more lines radiate than chance would have."]
        return Chapter("Centrosome", ["No centrosome was found, so none was fitted.", *why], summary), {}
    progress(Step("Measuring shells", 0))
    counts, shells, spans = shell_tables(network, [centrosome.ellipsoid for centrosome in centrosomes])
    statements = [text for k, each in enumerate(centrosomes, 1) for text in _statements(k, each)] + list(remarks)
    if len(centrosomes) > 1:
        statements.append("Each line and each place is counted for the centrosome that it is nearest to.")
    statements.append(
        "Densities are corrected for the part of each shell that lies outside the sections' outlines."
        if network.lines.outlines
        else "The lines came without an outline of their data, so densities are corrected by their convex hull. "
        "Where lines are sparse the hull is smaller than the data were, and densities near it come out too high."
    )
    summary["shells_corrected_by"] = network.region and network.region.source
    short, long = network.parameters.short_nm, network.parameters.long_nm
    classes = f"Short lines are under {short:g} nm and long ones over {long:g} nm."
    nearest, plots = spans[:, 0].argmin(axis=0), []
    starts_on = np.zeros(len(network), np.int64)
    for k, centrosome in enumerate(centrosomes):
        plots += _plots(k + 1, counts, shells, Spans(*np.where(nearest == k, spans[k], np.nan)), classes)
        starts_on[centrosome.rows] = k + 1
    columns = {"starts_on_centrosome": starts_on, "distance_from_centrosome_nm": spans[:, 0].min(axis=0)}
    tables = {"centrosome_counts": counts, "centrosome_shells": shells}
    return Chapter("Centrosome", statements, summary, plots, tables), columns
