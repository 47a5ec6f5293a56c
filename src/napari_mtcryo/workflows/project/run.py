"""From tomograms to a stitched, measured network.

Each step notes a hash of what it was made from, once its files are whole, and is skipped while that hash holds. The
steps' modules are imported only when they run, so that a run with nothing to do is quick.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from napari_mtcryo import stitching, workflows
from napari_mtcryo.analysis import MeasureParameters
from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, part, silent
from napari_mtcryo.io.backup import is_as_written
from napari_mtcryo.io.files import AnyPath, sha256
from napari_mtcryo.io.problems import naming
from napari_mtcryo.io.record import check_folder
from napari_mtcryo.io.settings import merged
from napari_mtcryo.stitching import StitchParameters
from napari_mtcryo.tracing import TraceParameters
from napari_mtcryo.workflows.project import notices, sections
from napari_mtcryo.workflows.project.dispatch import trace_sections
from napari_mtcryo.workflows.project.folder import (
    MANIFEST,
    Manifest,
    Project,
    Section,
    Stamp,
    corrected_or,
    digest,
    with_record,
)
from napari_mtcryo.workflows.stitch import Beside

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    project: Project
    notices: tuple[str, ...]
    """What the report opens with."""
    complete: bool
    """False if a tomogram could not be read, an interface is unlinked, or a corrected network is out of date."""
    done: tuple[str, ...]
    """The steps that had to run: the names of traced sections, "stitch" and "measure"."""


def _stitch(
    project: Project, files: dict[str, Path], missing: list[Path], parameters: StitchParameters, progress: Progress
) -> tuple[Stamp, Literal["ran", "skipped", "blocked"]]:
    """Return the step's stamp and what became of it. Corrections that were saved over the network block it."""
    network, beside, stamp = project.stitched, Beside.of(project.stitched), project.stamp("stitch")
    inputs = [(name, path.name, path not in missing and with_record(path)) for name, path in files.items()]
    key = digest(inputs, parameters.model_dump(), beside.decisions)
    if stamp.key == key and all(path.exists() for path in {network, *beside} - {beside.decisions}):
        return stamp, "skipped"
    # A run that was killed between a file and its record has left the two at odds. Its stamp tells that from an edit.
    if network.exists() and stamp.replacing != sha256(network) and not is_as_written(network, ["stitch"]):
        return stamp, "blocked"

    project.set_stamp("stitch", Stamp(replacing=sha256(network)))
    result = workflows.stitch_files(
        list(files.values()), network, parameters, names=list(files), missing=missing, progress=progress
    )
    stamp = Stamp(key=key, interfaces=stitching.summary(result), warnings=result.warnings)
    project.set_stamp("stitch", stamp)
    return stamp, "ran"


def _outdated(project: Project, kept_in_place: bool) -> list[str]:
    """Say so if the network that is measured holds corrections, but not the latest sections and decisions."""
    network = corrected_or(project.stitched)
    if not kept_in_place and network.stat().st_mtime_ns >= project.stitched.stat().st_mtime_ns:
        return []
    name = project.stitched.name if kept_in_place else network.name
    return [
        f"{name} holds corrections, so it is kept and measured, but sections, decisions or settings have changed "
        "since. To use those instead, move it out of the folder and run again."
    ]


def _measure(project: Project, parameters: MeasureParameters, remarks: list[str], progress: Progress) -> bool:
    network = corrected_or(project.stitched)
    key, stamp = digest(network.name, with_record(network), parameters.model_dump(), remarks), project.stamp("measure")
    if stamp.key == key and all((project.folder / name).exists() for name in stamp.files):
        return False
    project.set_stamp("measure", Stamp())
    workflows.measure_file(network, project.folder, parameters, notices=remarks, progress=progress)
    project.set_stamp("measure", Stamp(key=key, files=check_folder(project.folder, "measure")["report_files"]))
    return True


def _sources(
    project: Project, earlier: Manifest | None, tomograms: Sequence[Path], masks: Sequence[Path]
) -> dict[str, tuple[Path, Path | None]]:
    """Return each section's tomogram and mask by its name: those that were given, or else the project's."""
    kept: list[Path | None] = [None] * len(tomograms)
    if earlier and not tomograms:
        names, tomograms = (
            [each.name for each in earlier.sections],
            [project.find(each.tomogram) for each in earlier.sections],
        )
        kept = [project.find(each.mask) if each.mask else None for each in earlier.sections]
    elif tomograms:
        limits.SECTIONS.check(len(tomograms))
        names = sections.names_of(tomograms)
    else:
        raise InputError("A stack needs at least one tomogram. Name their files, bottom first.")
    if not earlier and not any(path.exists() for path in tomograms):
        raise InputError(f"{tomograms[0]}: no such file, and none of the other tomograms exists either.")
    if masks and len(masks) != len(names):
        raise InputError(
            f"--masks needs one for each of the {len(names)} sections, in their order, but has {len(masks)}."
        )
    for mask in masks:
        mask.stat()
    return dict(zip(names, zip(tomograms, masks or kept)))


def run(
    tomograms: Sequence[AnyPath],
    folder: AnyPath,
    trace: TraceParameters | None = None,
    stitch: StitchParameters | None = None,
    measure: MeasureParameters | None = None,
    *,
    masks: Sequence[AnyPath] = (),
    voxel_size_nm: float | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Trace, stitch and measure the tomograms, bottom first, into a project's folder.

    `masks` has one volume for each section, which is above zero where to look.
    Without tomograms, repeat the folder's last run, with any parameters that were set here in place of its own.
    """
    project = Project(Path(folder))
    trace, stitch, measure = trace or TraceParameters(), stitch or StitchParameters(), measure or MeasureParameters()
    earlier = project.read() if project.exists else None
    sources = _sources(project, earlier, [*map(Path, tomograms)], [*map(Path, masks)])
    names = list(sources)
    if earlier and not tomograms:
        voxel_size_nm = voxel_size_nm or earlier.voxel_size_nm
        with naming(project.folder / MANIFEST):
            trace = merged(trace, earlier.settings, "trace")
            stitch = merged(stitch, earlier.settings, "stitch")
            measure = merged(measure, earlier.settings, "measure")
    log.info("Bottom to top: %s", ", ".join(names))
    settings = {
        step: each.model_dump(exclude_defaults=True, exclude=sections.ONLY_SPEED)
        for step, each in (("trace", trace), ("stitch", stitch), ("measure", measure))
    }
    for change in notices.changed_settings(earlier.settings if earlier else settings, settings):
        log.warning("%s", change)
    if earlier and tomograms and not masks and any(each.mask for each in earlier.sections):
        log.warning("The last run had --masks, and this one has none.")

    with project.locked():
        tasks = [sections.task_for(project, name, *sources[name], trace, voxel_size_nm) for name in names]
        away = [
            task.name
            for task in tasks
            if not task.tomogram.exists() and corrected_or(project.lines_of(task.name)).exists()
        ]
        problems = trace_sections(
            project, [task for task in tasks if task.name not in away], scheduler, part(progress, 0, 0.85)
        )
        failed = {name: problem for name, problem in problems.items() if problem}
        if len(failed) == len(tasks):
            raise InputError(f"No tomogram could be traced. {failed[names[0]]}")
        listed = [
            Section(
                name=task.name,
                tomogram=project.place_of(task.tomogram),
                mask=project.place_of(task.mask) if task.mask else None,
                problem=failed.get(task.name, ""),
            )
            for task in tasks
        ]
        project.write(Manifest(voxel_size_nm=voxel_size_nm, settings=settings, sections=listed))

        files = {name: corrected_or(project.lines_of(name)) for name in names}
        stamp, stitched = _stitch(project, files, [files[name] for name in failed], stitch, part(progress, 0.85, 0.95))
        outdated = _outdated(project, stitched == "blocked")
        remarks = [
            f"{name} could not be traced, and nothing is linked across it. {why}" for name, why in failed.items()
        ]
        remarks += [f"The tomogram of {name} is not there, so its earlier lines are used." for name in away]
        remarks += outdated + stamp.warnings + notices.out_of_order([task.tomogram for task in tasks])
        remarks += notices.odd_sections({name: path for name, path in files.items() if name not in failed})
        remarks += notices.corrections(project, [task for task in tasks if task.name not in away])
        remarks += notices.links_to_review(stamp.interfaces)
        measured = _measure(project, measure, remarks, part(progress, 0.95, 1))
    complete = not (failed or away or outdated) and all(interface.trusted for interface in stamp.interfaces)
    done = *problems, *["stitch"] * (stitched == "ran"), *["measure"] * measured
    return Outcome(project, tuple(remarks), complete, done)
