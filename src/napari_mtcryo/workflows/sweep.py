"""Find the tracing parameters that best reproduce a corrected region (Weber 2013, section 3.5.3)."""

import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo import analysis, io, tracing
from napari_mtcryo.analysis import CompareParameters
from napari_mtcryo.analysis.track import Track
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.findings import Chapter, Plot
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.core.progress import Progress, part, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.backup import keep_if_edited
from napari_mtcryo.io.files import AnyPath, refuse_overwriting, replacing
from napari_mtcryo.io.record import check_folder
from napari_mtcryo.tracing import Field, TraceParameters
from napari_mtcryo.workflows.compare import DEFAULTS, save_evaluation

SWEPT = ("seed_threshold", "sensitivity", "shortest_nm")
_THRESHOLDS = (3.8, 4.4, 5.0, 6.0, 7.5)
_SENSITIVITIES = np.arange(1, 20) / 20
_SHORTEST_NM = (30.0, 50.0, 75.0, 100.0, 150.0)
_MARGIN_NM = 200.0
_NOISE = 0.002  # a gain in error below this does not justify leaving the settings that the sweep began with


@dataclass(frozen=True, eq=False)
class Sweep:
    best: TraceParameters
    trials: pd.DataFrame
    """One row for each combination, with its missed and false shares and their sum, `error`."""
    chapter: Chapter

    def save(self, path: Path) -> None:
        """Write the settings file that `mtcryo trace --settings` reads. It leaves out what depends on the computer."""
        values = self.best.model_dump(exclude_none=True, exclude={"device", "memory_gb"})
        rows = ["[trace]", *(f"{name} = {json.dumps(value)}" for name, value in values.items())]
        with replacing(path) as temporary:
            temporary.write_text("\n".join(rows) + "\n", encoding="utf-8")


def _region(data: Outline, reference: Lines, box_nm: ArrayLike | None, radius_nm: float) -> NDArray[np.float64]:
    """Return the corners of the part of the corrected region that lies in the data."""
    corners = reference.packed.points if box_nm is None else np.asarray(box_nm, float)
    if len(reference):
        margin, yx = radius_nm * (box_nm is None), data.polygon_nm
        low = np.maximum(corners.min(axis=0) - margin, [data.bottom_nm, *yx.min(axis=0)])
        high = np.minimum(corners.max(axis=0) + margin, [data.top_nm, *yx.max(axis=0)])
        if Track(reference.packed).within(np.array([low, high])).length_nm.any():
            return np.array([low, high])
    raise InputError(
        "no line of the reference lies in both the region and the tomogram, so there is nothing to tune against. "
        "Check the region, and that the lines belong to this tomogram."
    )


def sweep(
    source: Volume | Field,
    reference: Lines,
    box_nm: ArrayLike | None = None,
    parameters: TraceParameters | None = None,
    radius_nm: float = DEFAULTS.radius_nm,
    progress: Progress = silent,
) -> Sweep:
    """Try thresholds, sensitivities and shortest lengths on one score field. A volume is matched once.

    Errors count between the zyx corners `box_nm`, by default in the box round the reference.
    """
    start, box = parameters or TraceParameters(), _region(source.outline, reference, box_nm, radius_nm)
    if isinstance(source, Volume):
        source = tracing.match(source.crop(box[0] - _MARGIN_NM, box[1] + _MARGIN_NM), start, part(progress, 0, 0.4))
    thresholds = list(dict.fromkeys([start.seed_threshold, *_THRESHOLDS]))
    cuts = list(product(np.union1d(_SENSITIVITIES, [start.sensitivity]), np.union1d(_SHORTEST_NM, [start.shortest_nm])))
    rows, shares = [], np.linspace(0.4, 1, len(thresholds) + 1)
    for k, threshold in enumerate(thresholds):
        trying = start.model_copy(update={"seed_threshold": threshold, "shortest_nm": cuts[0][1]})
        traced = tracing.trace_field(source, trying, None, part(progress, shares[k], shares[k + 1], f"Trial {k + 1}: "))
        lines = traced.candidates
        confident = {sensitivity: np.isin(lines.ids, traced.select(sensitivity).ids) for sensitivity in dict(cuts)}
        choices = (confident[sensitivity] & (lines.lengths_nm >= shortest) for sensitivity, shortest in cuts)
        errors = analysis.compare(lines, reference, radius_nm).errors_within(box, choices)
        rows += [(threshold or np.nan, *cut, *error, sum(error)) for cut, error in zip(cuts, errors)]
    return _concluded(pd.DataFrame(rows, columns=[*SWEPT, "missed", "false", "error"]), start, box)


def _concluded(trials: pd.DataFrame, start: TraceParameters, box: NDArray[np.float64]) -> Sweep:
    """Choose, among the trials that are as good as the best, the one that changes least."""
    change = (
        (trials.seed_threshold.fillna(0) != (start.seed_threshold or 0))
        + (trials.sensitivity - start.sensitivity).abs()
        + (trials.shortest_nm - start.shortest_nm).abs() / 200
    )
    first, chosen = (
        trials.loc[change.idxmin()],
        trials.loc[change[trials.error <= trials.error.min() + _NOISE].idxmin()],
    )
    values = {name: None if np.isnan(chosen[name]) else float(chosen[name]) for name in SWEPT}
    best = TraceParameters(**start.model_dump() | values)
    statements = [
        f"At the start: {first.missed:.1%} missed and {first.false:.1%} false.",
        f"Best of {len(trials)} trials: {chosen.missed:.1%} missed and {chosen.false:.1%} false, with sensitivity "
        f"{best.sensitivity:g}, seed threshold {best.seed_threshold or 'as estimated'} and shortest line "
        f"{best.shortest_nm:g} nm. Expect more error in other sections than in the region tuned on.",
    ]
    same = trials[list(SWEPT)].fillna(0) == chosen[list(SWEPT)].fillna(0)
    labels = "Seed threshold (noise levels)", "Sensitivity (0 to 1)", "Shortest line (nm)"
    plots = []
    for name, label in zip(SWEPT, labels):
        curve = trials[same.drop(columns=name).all(axis=1)].dropna(subset=name).sort_values(name)
        series = {"Missed": curve.missed, "False": curve.false, "Both": curve.error}
        plots.append(
            Plot(
                f"sweep_{name}",
                f"Error against {label.partition(' (')[0].lower()}",
                label,
                "Share of the length (%)",
                curve[name].to_numpy(),
                {kind: 100 * shares.to_numpy() for kind, shares in series.items()},
                "The other two settings are at their best.",
                {} if np.isnan(chosen[name]) else {"Best": chosen[name]},
            )
        )
    summary = {"region_xyz_nm": box[:, ::-1], "start": first.to_dict(), "best": chosen.to_dict()}
    return Sweep(best, trials, Chapter("Sweep", statements, {"sweep": summary}, plots, {"sweep": trials}))


def sweep_file(
    tomogram: AnyPath,
    reference: AnyPath,
    settings: AnyPath,
    folder: AnyPath | None = None,
    box_nm: ArrayLike | None = None,
    parameters: TraceParameters | None = None,
    comparing: CompareParameters = DEFAULTS,
    reading: io.ReadOptions | None = None,
    progress: Progress = silent,
) -> Sweep:
    """Find the tracing settings that best match a reference, and write them as TOML. A folder also gets a report."""
    tomogram, reference, settings = Path(tomogram), Path(reference), Path(settings)
    if settings.suffix.lower() != ".toml":
        raise InputError(f"{settings}: settings are written as TOML, so the name must end in .toml.")
    refuse_overwriting(settings, [tomogram, reference])
    if folder:
        check_folder(Path(folder), "compare")
    reading = (reading or io.ReadOptions()).model_copy(update={"tomogram": tomogram})
    volume, lines = io.read_volume(tomogram, reading.voxel_size_nm), io.read_lines(reference, reading)
    try:
        result = sweep(volume, lines, box_nm, parameters, comparing.radius_nm, progress)
    except InputError as error:
        raise InputError(f"{tomogram} and {reference}: {error}") from error
    keep_if_edited(settings)
    result.save(settings)
    if folder:
        title = f"Tracing {tomogram.name} to match {reference.name}"
        save_evaluation([result.chapter], Path(folder), title, [tomogram, reference], comparing)
    return result
