"""Lines and fibres between two poles."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from napari_mtcryo.analysis.distributions import below_and_above, described, edges_for, histogram
from napari_mtcryo.analysis.fibres import FIBRE_NAME, fibre_profile, fibres_of, right_handed_angle
from napari_mtcryo.analysis.network import Network, Topic
from napari_mtcryo.analysis.track import Floats, Rows, Track
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.findings import Chapter, Plot, Spans
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step

_AXIS = "Position along the axis, from pole 1 (nm)"


def marked_poles(lines: Lines) -> list[Floats]:
    """Return the marks labelled Pole1 and Pole2, or nothing unless there is one of each."""
    marks = [[m.position_nm for m in lines.marks if m.label.lower().replace(" ", "") == f"pole{k}"] for k in (1, 2)]
    return [np.array(each[0]) for each in marks] if all(len(set(each)) == 1 for each in marks) else []


class Spindle:
    """Each line's pole (0 or 1) and minus end (0 or 1), and where it lies along the axis from the first pole."""

    def __init__(self, network: Network, poles_nm: Sequence[Floats]) -> None:
        self.network, self.poles = network, np.array(poles_nm) * network.stretch
        self.length_nm = float(np.linalg.norm(self.poles[1] - self.poles[0]))
        if self.length_nm < 1:
            raise InputError("The two poles lie at the same place. Give each its own.")
        self.axis = (self.poles[1] - self.poles[0]) / self.length_nm
        self.fibres = fibres_of(network.lines)
        everyone = np.arange(len(network))
        distances = np.linalg.norm(network.ends[:, None] - self.poles[:, None], axis=3)
        self.pole = self._poles_of_lines(distances)
        self.minus = network.minus_end_towards(distances[everyone, self.pole])
        self.minus_to_pole_nm = distances[everyone, self.pole, self.minus]
        self.minus_cut = network.cut[everyone, self.minus]
        self.reaches = self.minus_to_pole_nm <= network.parameters.pole_reach_nm
        self.may_reach = self.minus_cut & ~self.reaches
        """The lines that leave the data before they come within reach of their pole."""
        along = (network.ends - self.poles[0]) @ self.axis
        self.minus_along_nm, self.plus_along_nm = along[everyone, self.minus], along[everyone, 1 - self.minus]
        self.spans = Spans(*network.track.spans((network.track.points - self.poles[0]) @ self.axis))

    def _poles_of_lines(self, distances: Floats) -> Rows:
        """Go by a fibre's name, a marked polarity, or the end nearest a pole. Distances are (n, pole, end)."""
        pole, stated = distances.min(axis=2).argmin(axis=1), self.network.stated_minus_end
        leads_away = (distances[..., 0] < distances[..., 1]) == (stated == 0)[:, None]
        pole = np.where((stated >= 0) & (leads_away.sum(axis=1) == 1), leads_away.argmax(axis=1), pole)
        for name, rows in self.fibres.items():
            if named := FIBRE_NAME.fullmatch(name):
                pole[rows] = int(named[1]) - 1
        return pole

    def turning(self) -> tuple[Floats, Floats]:
        """Return each line's right-handed turn about the axis in degrees, and how far along it the line gets, in nm."""
        track = self.network.track
        across = np.linalg.svd(self.axis[None])[2][1:]
        across[1] *= np.sign(right_handed_angle(self.axis, *across)[0])
        steps = np.diff(np.arctan2(*((track.points - self.poles[0]) @ across[::-1].T).T))
        turns = np.r_[0, np.cumsum(steps - 2 * np.pi * np.rint(steps / (2 * np.pi)))]
        first, last = track.offsets[:-1], track.offsets[1:] - 1
        rise = (track.ends[:, 1] - track.ends[:, 0]) @ self.axis
        return np.degrees(turns[last] - turns[first]) * np.sign(rise), np.abs(rise)


def _per_um(amounts: Any, lengths_nm: Any, shortest_nm: float) -> Any:
    return 1000 * amounts / np.where(lengths_nm >= shortest_nm, lengths_nm, np.nan)


def _fibre_tables(spindle: Spindle, turns: Floats, rises: Floats, progress: Progress) -> dict[str, pd.DataFrame]:
    network, even = spindle.network, Track(spindle.network.track.resampled(50.0))
    fibres, profiles = [], []
    for done, (name, rows) in enumerate(spindle.fibres.items()):
        progress(Step("Measuring fibres", done / len(spindle.fibres)))
        lengths, shape = network.lengths_nm[rows], {}
        if len(rows) > 1:
            profile = fibre_profile(even, rows, from_last=bool(spindle.minus[rows[lengths.argmax()]] == 0))
            profiles.append({"fibre": np.full(len(profile["lines"]), name), **profile})
            twisted = np.isfinite(profile["twist_deg"])
            twist = profile["twist_deg"][twisted].sum() if twisted.any() else np.nan
            shape = {
                "cross_section_nm2": described(profile["cross_section_nm2"])["median"],
                "twist_deg": twist,
                "twist_deg_per_um": float(_per_um(twist, profile["step_nm"][twisted].sum(), 1)),
            }
        fibres.append(
            {
                "fibre": name,
                "pole": 1 + round(spindle.pole[rows].mean()),
                "lines": len(rows),
                "mean_length_nm": lengths.mean(),
                "shortest_nm": lengths.min(),
                "longest_nm": lengths.max(),
                "share_reaching_pole": spindle.reaches[rows].mean(),
                "share_cut_before_pole": spindle.may_reach[rows].mean(),
                **dict.fromkeys(["cross_section_nm2", "twist_deg", "twist_deg_per_um"], np.nan),
                **shape,
                "helicity_deg_per_um": float(_per_um(turns[rows].sum(), rises[rows].sum(), 200)),
            }
        )
    tables = {"fibres": pd.DataFrame(fibres)}
    if profiles:
        tables["fibre_profiles"] = pd.DataFrame(
            {key: np.concatenate([p[key] for p in profiles]) for key in profiles[0]}
        )
    return tables


def _axis_results(spindle: Spindle) -> tuple[list[Plot], pd.DataFrame]:
    low, high, _ = spindle.spans
    edges = edges_for(np.linspace(min(low.min(), 0), max(high.max(), spindle.length_nm), 1000))
    levels, groups = (edges[:-1] + edges[1:]) / 2, {f"From pole {k + 1}": spindle.pole == k for k in (0, 1)}
    passing = {name: own.sum() - sum(below_and_above(levels, low[own], high[own])) for name, own in groups.items()}
    cut = np.take_along_axis(spindle.network.cut, np.c_[spindle.minus, 1 - spindle.minus], axis=1).T
    ends = dict(zip(("minus", "plus"), np.where(cut, np.nan, [spindle.minus_along_nm, spindle.plus_along_nm])))
    marks, reach = {"Pole 1": 0.0, "Pole 2": spindle.length_nm}, {"Reach": spindle.network.parameters.pole_reach_nm}
    plots = [Plot("axis", "Lines along the axis", _AXIS, "Lines (count)", levels, passing, "", marks, spindle.spans)]
    for kind, along in ends.items():
        title = f"{kind.capitalize()} ends" + ", without cut ones" * bool(cut.any())
        plots += histogram(f"{kind}_ends", title, _AXIS, along, groups=groups, edges=edges, marks=marks, noun="end")
    title, label = "Minus ends and their pole", "Distance from the pole (nm)"
    title += ", without cut ones" * bool(spindle.minus_cut.any())
    distances = np.where(spindle.minus_cut, np.nan, spindle.minus_to_pole_nm)
    plots += histogram("pole_distance", title, label, distances, groups=groups, start=0, marks=reach)
    tables = [
        pd.DataFrame(
            {"pole": k, "along_nm": levels, "relative_position": levels / spindle.length_nm, "lines": passing[name]}
            | {f"{kind}_ends": np.histogram(along[own], edges)[0] for kind, along in ends.items()}
        )
        for k, (name, own) in enumerate(groups.items(), 1)
    ]
    return plots, pd.concat(tables, ignore_index=True)


def _fibre_plots(fibres: Mapping[str, Rows], table: pd.DataFrame) -> list[Plot]:
    """Return histograms over fibres, on which picking a range selects the fibres' lines."""
    members = np.concatenate(list(fibres.values()))
    owner = np.repeat(np.arange(len(fibres)), [len(rows) for rows in fibres.values()])
    plots = []
    for column, title, label in (
        ("cross_section_nm2", "Cross-section of fibres", "Area (nm²)"),
        ("twist_deg_per_um", "Twist of fibres", "Right-handed twist (°/µm)"),
    ):
        values = table[column].to_numpy()
        spans = Spans(values[owner], values[owner], members)
        plots += [replace(p, spans=spans) for p in histogram(f"fibre_{column}", title, label, values, noun="fibre")]
    return plots


def spindle_chapter(network: Network, poles_nm: Sequence[Floats], source: str, progress: Progress) -> Topic:
    """Measure the spindle, or say why not. `source` says where the poles came from."""
    if not len(poles_nm) or not len(network):
        why = "There are no lines." if len(poles_nm) else "No two poles were given or marked as Pole1 and Pole2."
        return Chapter("Spindle", [f"{why} The spindle was not measured."], {"spindle": None}), {}
    spindle, reach = Spindle(network, poles_nm), network.parameters.pole_reach_nm
    reaching, (turns, rises) = spindle.reaches, spindle.turning()
    from_poles = np.bincount(spindle.pole, minlength=2)
    statements = [
        f"The poles, {source}, lie {spindle.length_nm:,.0f} nm apart. Pole 1 has {counted(from_poles[0], 'line')} and "
        f"pole 2 has {from_poles[1]:,}; {reaching.mean():.0%} of all come within {reach:g} nm of their pole.",
        "Where no polarity is marked, the minus end is taken to be the one nearer the pole.",
    ]
    if unknown := int(spindle.may_reach.sum()):
        statements.insert(
            1, f"The data's edge cuts {counted(unknown, 'line')} short of that, so more may come as near."
        )
    summary = {
        "poles_xyz_nm": network.placed(spindle.poles),
        "pole_distance_nm": spindle.length_nm,
        "lines_from_poles": from_poles,
        "share_reaching_pole": reaching.mean(),
        "share_cut_before_pole": spindle.may_reach.mean(),
        "fibres": len(spindle.fibres),
    }
    fibre = np.full(len(network), "", object)
    plots, axis_table = _axis_results(spindle)
    tables = {"spindle_axis": axis_table}
    if spindle.fibres:
        tables |= _fibre_tables(spindle, turns, rises, progress)
        plots += _fibre_plots(spindle.fibres, tables["fibres"])
        for name, rows in spindle.fibres.items():
            fibre[rows] = name
        statements.append(
            f"Labelled: {counted(len(spindle.fibres), 'fibre')} with {counted(int((fibre != '').sum()), 'line')}. "
            "Twist is about a fibre's own middle, and helicity about the spindle's axis. Right-handed is positive."
        )
    else:
        statements.append("No fibres are labelled.")
    columns = {
        "fibre": fibre,
        "pole": spindle.pole + 1,
        "minus_end": np.where(spindle.minus == 0, "first", "last"),
        "minus_end_along_nm": spindle.minus_along_nm,
        "plus_end_along_nm": spindle.plus_along_nm,
        "minus_end_to_pole_nm": spindle.minus_to_pole_nm,
        "reaches_pole": reaching,
        "helicity_deg_per_um": _per_um(turns, rises, 200),
    }
    shown = ["fibres"] * bool(spindle.fibres)
    return Chapter("Spindle", statements, {"spindle": summary}, plots, tables, shown), columns
