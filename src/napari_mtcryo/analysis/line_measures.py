"""Each line's length, curvature, tortuosity, direction and ends."""

import numpy as np
import pandas as pd

from napari_mtcryo.analysis.distributions import described, histogram
from napari_mtcryo.analysis.network import Network
from napari_mtcryo.analysis.track import Floats, Track, azimuth_and_elevation
from napari_mtcryo.core.findings import Chapter, Plot
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.headings import counted


def curvature_per_um(track: Track, step_nm: float) -> Floats:
    """Return each line's mean turning between successive chords, in radians for each µm. Short lines give NaN."""
    lengths = track.whole.length_nm
    counts = np.maximum(np.rint(lengths / track.step_nm(step_nm, 5_000_000)).astype(np.int64), 1)
    chords = track.whole.divided(counts)
    headings = unit(track.at(chords.stop) - track.at(chords.start))
    turns = 2 * np.arcsin(np.minimum(np.linalg.norm(np.diff(headings, axis=0), axis=1) / 2, 1))
    total = track.per_line(chords.rows[1:], turns * (np.diff(chords.rows) == 0))
    return 1000 * total / np.where(counts > 1, lengths * (counts - 1) / counts, np.nan)


def line_columns(network: Network) -> pd.DataFrame:
    """Return one row for each line."""
    lines, chords = network.lines, network.ends[:, 1] - network.ends[:, 0]
    reach = np.linalg.norm(chords, axis=1)
    azimuth, elevation = azimuth_and_elevation(chords)
    classes = network.length_classes
    columns = {
        "line": lines.ids,
        **{name: lines.attributes[name] for name in ("label", "confidence") if name in lines.attributes},
        "length_nm": network.lengths_nm,
        "length_class": np.select(list(classes.values()), list(classes), ""),
        "cut_ends": network.cut.sum(axis=1),
        "curvature_per_um": curvature_per_um(network.track, network.parameters.curvature_step_nm),
        "tortuosity": np.maximum(network.lengths_nm / np.where(reach > 0, reach, np.nan), 1),
        "azimuth_deg": azimuth,
        "elevation_deg": elevation,
    }
    return pd.DataFrame(columns)


def _end_tables(network: Network) -> dict[str, pd.DataFrame]:
    """Return one row for each end, and the count of each type of end."""
    attributes = network.lines.end_attributes
    types = {"edge": np.where(network.cut, "cut", "free").ravel()}
    types |= {
        name: values.astype(str).ravel()
        for name, values in attributes.items()
        if name in ("shape", "polarity") or name.lower().startswith("endtype")
    }
    x, y, z = network.placed(network.ends).reshape(-1, 3).T
    where = {"line": np.repeat(network.lines.ids, 2), "end": np.tile(["first", "last"], len(network))}
    counts = [
        (name, value or "unmarked", count, count / len(values))
        for name, values in types.items()
        for value, count in zip(*np.unique(values, return_counts=True))
    ]
    return {
        "ends": pd.DataFrame({**where, "x_nm": x, "y_nm": y, "z_nm": z, **types}),
        "end_types": pd.DataFrame(counts, columns=["attribute", "type", "ends", "share"]),
    }


def _edge_statement(network: Network) -> str:
    if "cut" in network.lines.end_attributes:
        return "The lines themselves say which ends are cut."
    if network.region is None:
        return "The lines have no outline and span no volume, so no end can be told to be cut."
    near = f"An end counts as cut within {network.parameters.edge_nm:g} nm of"
    if network.lines.outlines:
        return f"{near} the stack's edge, or of a section's face on which ends pile up."
    return f"The lines have no outline. {near} a face of their convex hull on which ends pile up."


def _plots(table: pd.DataFrame, step_nm: float) -> list[Plot]:
    names = ["length_nm", "cut_ends", "curvature_per_um", "tortuosity", "azimuth_deg", "elevation_deg"]
    length, cut_ends, curvature, tortuosity, azimuth, elevation = table[names].to_numpy(float).T
    groups = {"Whole": cut_ends == 0, "Cut by the edge": cut_ends > 0}
    bends = f"The mean turning between chords of {step_nm:g} nm. Lines under {1.5 * step_nm:g} nm have none."
    ratio, angles = "Length / distance between ends (ratio)", np.linspace(0, 90, 19)
    return [
        *histogram("length", "Length", "Length (nm)", length, groups=groups, start=0),
        *histogram("curvature", "Curvature", "Curvature (1/µm)", curvature, start=0, tail_percent=0.5, caption=bends),
        *histogram("tortuosity", "Tortuosity", ratio, tortuosity, start=1, tail_percent=1),
        *histogram("azimuth", "Direction in the plane", "Angle from x towards y (°)", azimuth, edges=2 * angles),
        *histogram("elevation", "Direction out of the plane", "Angle to the xy plane (°)", elevation, edges=angles),
    ]


def lines_chapter(network: Network, table: pd.DataFrame) -> Chapter:
    """Describe the lines. `table` is `line_columns`, with whatever other measures have added."""
    lengths, cut = network.lengths_nm, network.cut.any(axis=1)
    total, free_ends = float(lengths.sum()), int((~network.cut).sum())
    whole, from_ends = described(lengths[~cut]), 2 * total / free_ends if free_ends else np.nan
    summary = {
        "lines": len(network),
        "total_length_nm": total,
        "whole_lines_length_nm": whole,
        "cut_lines_length_nm": described(lengths[cut]),
        "mean_length_from_free_ends_nm": from_ends,
        "curvature_per_um": described(table["curvature_per_um"].to_numpy()),
        "tortuosity": described(table["tortuosity"].to_numpy()),
    }
    tables = {"line_measures": table, **_end_tables(network)}
    if not len(network):
        return Chapter("Lines", ["There are no lines, so there is nothing to measure."], summary, tables=tables)
    statements = [f"{counted(len(network), 'line')}, {total / 1000:,.2f} µm long in all."]
    if network.stretch[0] != 1:
        summary["z_scale"] = network.stretch[0]
        statements.append(
            f"Lengths and angles are taken with z stretched by the file's z scale of {network.stretch[0]:g}."
        )
    if whole["count"]:
        statements.append(
            f"Whole: {counted(whole['count'], 'line')}, with a mean length of {whole['mean']:,.0f} nm "
            f"and a median of {whole['median']:,.0f} nm."
        )
    statements.append(f"Cut by the edge of the data: {counted(int(cut.sum()), 'line')}. {_edge_statement(network)}")
    if cut.any() and free_ends >= 10:
        statements.append(
            f"Long lines are cut more often than short ones. Twice the total length over the number of free ends, "
            f"{from_ends:,.0f} nm, estimates the mean length without that bias if the data are a fair sample."
        )
    plots = _plots(table, network.parameters.curvature_step_nm)
    return Chapter("Lines", statements, summary, plots, tables, ["end_types"])
