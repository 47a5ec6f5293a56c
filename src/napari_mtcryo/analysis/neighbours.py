"""How near lines lie to one another: spacings against a randomised control, and contacts."""

from functools import partial

import numpy as np
import pandas as pd

from napari_mtcryo.analysis.distributions import edges_for, histogram
from napari_mtcryo.analysis.network import Network, Topic
from napari_mtcryo.analysis.proximity import SegmentIndex, TooCrowded
from napari_mtcryo.analysis.track import Floats, Pieces, Track
from napari_mtcryo.core.findings import Chapter, Plot, Spans
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Packed
from napari_mtcryo.core.progress import Progress, Step, part


def spacings(index: SegmentIndex, progress: Progress) -> tuple[Pieces, Floats]:
    """Return short pieces of all lines, and the distance from the middle of each to the nearest other line."""
    samples = index.track.samples(20.0, most=120_000)
    return samples, index.nearest(index.track.at(samples.middle), samples.rows, progress)


def shuffled(track: Track, reach_nm: float, seed: int) -> Track:
    """Return the lines each moved at random. That keeps directions and the broad density, and undoes fine order.

    What leaves the box round the lines is mirrored back in, so that a thin section is not diluted.
    """
    rng = np.random.default_rng(seed)
    moves = unit(rng.normal(size=(len(track), 3))) * reach_nm * rng.random((len(track), 1)) ** (1 / 3)
    low, size = track.points.min(axis=0), np.maximum(np.ptp(track.points, axis=0), 1e-9)
    points, offsets = track.resampled(75.0)
    points += np.repeat(moves - low, np.diff(offsets), axis=0)
    return Track(Packed(low + size - np.abs(points % (2 * size) - size), offsets))


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights + 1e-12, method="inverted_cdf"))


def _spacing(network: Network, index: SegmentIndex, progress: Progress) -> Topic:
    parameters = network.parameters
    samples, measured = spacings(index, part(progress, 0, 0.4))
    control_index = SegmentIndex(shuffled(network.track, parameters.shuffle_nm, parameters.seed))
    control_samples, control = spacings(control_index, part(progress, 0.7, 1))
    sets = {"measured": (measured, samples.length_nm), "control": (control, control_samples.length_nm)}
    edges = edges_for(np.r_[measured, control], start=0, tail_percent=4)
    shares = {name: np.histogram(d, edges, weights=w)[0] / max(w.sum(), 1e-9) for name, (d, w) in sets.items()}
    medians = {name: _median(*pair) for name, pair in sets.items()}
    per_line = pd.Series(measured).groupby(samples.rows).median().to_numpy()
    plot = Plot(
        "spacing",
        "Spacing",
        "Distance to the nearest other line (nm)",
        "Share of the length (%)",
        edges,
        {"Measured": 100 * shares["measured"], "Randomised control": 100 * shares["control"]},
        f"In the control each line is moved by up to {parameters.shuffle_nm:g} nm in a random direction.",
        spans=Spans(per_line, per_line),
    )
    table = pd.DataFrame({"from_nm": edges[:-1], "to_nm": edges[1:], **{f"{k}_share": v for k, v in shares.items()}})
    statement = (
        f"The median distance to the nearest other line is {medians['measured']:,.1f} nm, "
        f"against {medians['control']:,.1f} nm in the randomised control."
    )
    summary = {"median_spacing_nm": medians["measured"], "control_median_spacing_nm": medians["control"]}
    return Chapter("", [statement], summary, [plot], {"spacings": table}), {"spacing_nm": per_line}


def _contacts(network: Network, index: SegmentIndex, progress: Progress) -> Topic:
    reach, track = network.parameters.contact_nm, network.track
    try:
        pieces, others, cosine = index.overlaps(index, reach, progress)
    except TooCrowded as error:
        return Chapter("", [f"Contacts were not measured. {error}"]), {}
    touching = pieces.united()
    columns = {
        "contacts": np.bincount(pieces.rows, minlength=len(track)).astype(float),
        "contact_length_nm": track.per_line(touching.rows, touching.length_nm),
    }
    once = pieces.rows < others
    pieces, others, angles = pieces.take(once), others[once], np.degrees(np.arccos(np.abs(cosine[once]).clip(max=1)))
    x, y, z = network.placed(track.at(pieces.middle)).T
    ids, lengths = network.lines.ids, pieces.length_nm
    table = pd.DataFrame(
        {"line": ids[pieces.rows], "other_line": ids[others], "length_nm": lengths, "angle_deg": angles}
        | {"x_nm": x, "y_nm": y, "z_nm": z}
    )
    share = touching.length_nm.sum() / track.length_nm
    summary = {"contact_nm": reach, "contacts": len(table), "share_of_length_in_contact": share}
    if not len(table):
        return Chapter("", [f"No two lines come within {reach:g} nm."], summary, [], {"contacts": table}), columns
    statement = (
        f"{counted(len(table), 'contact')} within {reach:g} nm, with a median length of {np.median(lengths):,.0f} nm "
        f"and a median angle of {np.median(angles):.0f}°. {share:.1%} of all length is in contact."
    )
    plot = partial(histogram, noun="contact", rows=np.c_[pieces.rows, others])
    plots = [
        *plot("contact_length", "Length of contacts", "Length (nm)", lengths, start=0, tail_percent=0.5),
        *plot("contact_angle", "Angle of contacts", "Angle (°)", angles, edges=np.linspace(0, 90, 19)),
    ]
    return Chapter("", [statement], summary, plots, {"contacts": table}), columns


def neighbours_chapter(network: Network, progress: Progress) -> Topic:
    if len(network) < 2 or not network.track.length_nm:
        return Chapter("Neighbours", ["Spacings and contacts need at least two lines."], {"neighbours": None}), {}
    progress(Step("Measuring neighbours", 0))
    index = SegmentIndex(network.track)
    spacing, spacing_columns = _spacing(network, index, part(progress, 0.1, 0.45))
    contacts, contact_columns = _contacts(network, index, part(progress, 0.45, 1))
    chapter = Chapter(
        "Neighbours",
        [*spacing.statements, *contacts.statements],
        {"neighbours": {**spacing.summary, **contacts.summary}},
        [*spacing.plots, *contacts.plots],
        {**spacing.tables, **contacts.tables},
    )
    return chapter, spacing_columns | contact_columns
