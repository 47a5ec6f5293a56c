"""From tomograms to a stitched, measured network.

Each step notes a hash of what it was made from, once its files are whole, and is skipped while that hash holds. The
steps' modules are imported only when they run, so that a run with nothing to do is quick.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from napari_mtcryo.analysis import MeasureParameters
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parameters import Parameters
from napari_mtcryo.core.progress import Progress, part, silent
from napari_mtcryo.io.files import sha256
from napari_mtcryo.io.record import record_path
from napari_mtcryo.stitching import StitchParameters
from napari_mtcryo.tracing import TraceParameters
from napari_mtcryo.workflows.project import notices, sections
from napari_mtcryo.workflows.project.dispatch import trace_sections
from napari_mtcryo.workflows.project.folder import (
    MOST_SECTIONS,
    Manifest,
    Project,
    corrected_or,
    digest,
    with_record,
)

log = logging.getLogger(__name__)
P = TypeVar("P", bound=Parameters)
_STEPS = "trace", "stitch", "measure"


@dataclass(frozen=True)
class Outcome:
    project: Project
    notices: tuple[str, ...]
    """What the report opens with."""
    complete: bool
    """False if a tomogram could not be read, an interface is unlinked, or a corrected network is out of date."""
    done: tuple[str, ...]
    """The steps that had to run: the names of traced sections, "stitch" and "measure"."""


def _made_by_stitching(network: Path) -> bool:
    """Say whether the network is as a run or the Stitch dock wrote it, and so can be made again from its decisions."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(record_path(network).read_bytes())
        return (
            record["command"] == "stitch" and not record.get("edited") and record["lines"]["sha256"] == sha256(network)
        )
    return False


def _stitch(
    project: Project, files: dict[str, Path], missing: list[Path], parameters: StitchParameters, progress: Progress
) -> tuple[dict[str, Any], bool]:
    """Return the step's stamp, which is `stale` if corrections stood in its way, and whether it ran."""
    network, stamp = project.stitched, project.stamp("stitch")
    decisions = network.with_suffix(".decisions.json")
    inputs = [(name, path.name, path not in missing and with_record(path)) for name, path in files.items()]
    key = digest(inputs, parameters.model_dump(), decisions)

    beside = [network.with_suffix(suffix) for suffix in (".csv", ".csv.json", ".links.csv", ".transforms.npz", ".xg")]
    if stamp.get("key") == key and all(path.exists() for path in beside):
        return stamp, False
    # A run that was killed between a file and its record has left the two at odds. Its stamp tells that from an edit.
    if network.exists() and stamp.get("replacing") != sha256(network) and not _made_by_stitching(network):
        return stamp | {"stale": True}, False

    from napari_mtcryo import stitching
    from napari_mtcryo.workflows.stitch import stitch_files

    project.set_stamp("stitch", replacing=sha256(network))
    result = stitch_files(
        list(files.values()), network, parameters, names=list(files), missing=missing, progress=progress
    )
    facts = {"interfaces": stitching.summary(result), "warnings": result.warnings}
    project.set_stamp("stitch", key=key, **facts)
    return facts, True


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
    if stamp.get("key") == key and all((project.folder / name).exists() for name in stamp["files"]):
        return False
    from napari_mtcryo.workflows.measure import measure_file

    project.set_stamp("measure")
    measure_file(network, project.folder, parameters, notices=remarks, progress=progress)
    project.set_stamp("measure", key=key, files=json.loads(record_path(project.folder).read_bytes())["report_files"])
    return True


def _over(earlier: Manifest, step: str, given: P) -> P:
    try:
        return type(given)(**earlier.settings.get(step, {}) | given.model_dump(exclude_unset=True))
    except ValidationError as error:
        raise InputError(f"The project's settings for {step} cannot be used: {error.errors()[0]['msg']}.") from error


def run(
    tomograms: Sequence[Path],
    folder: Path,
    trace: TraceParameters | None = None,
    stitch: StitchParameters | None = None,
    measure: MeasureParameters | None = None,
    *,
    voxel_size_nm: float | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Outcome:
    """Trace, stitch and measure the tomograms, bottom first, into a project's folder.

    Without tomograms, repeat the folder's last run, with any parameters that were set here in place of its own.
    """
    project, given = (
        Project(folder),
        (trace or TraceParameters(), stitch or StitchParameters(), measure or MeasureParameters()),
    )
    earlier = project.read() if project.exists else None
    if earlier and not tomograms:
        tomograms, names = (
            [project.tomogram_of(each) for each in earlier.sections],
            [each.name for each in earlier.sections],
        )
        voxel_size_nm = voxel_size_nm or earlier.voxel_size_nm
        given = (
            _over(earlier, "trace", given[0]),
            _over(earlier, "stitch", given[1]),
            _over(earlier, "measure", given[2]),
        )
    elif 0 < len(tomograms) <= MOST_SECTIONS:
        names = sections.names_of(tomograms)
    else:
        raise InputError(f"A stack needs 1 to {MOST_SECTIONS} tomograms. Name their files, bottom first.")
    if not earlier and not any(path.exists() for path in tomograms):
        raise InputError(f"{tomograms[0]}: no such file, and none of the other tomograms exists either.")
    log.info("Bottom to top: %s", ", ".join(names))
    trace, stitch, measure = given
    settings = {
        step: each.model_dump(exclude_defaults=True, exclude=sections.ONLY_SPEED) for step, each in zip(_STEPS, given)
    }
    for change in notices.changed_settings(earlier.settings if earlier else settings, settings):
        log.warning("%s", change)

    with project.locked():
        tasks = [sections.task_for(project, *each, trace, voxel_size_nm) for each in zip(names, tomograms)]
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
        listed = [project.section(task.name, task.tomogram, failed.get(task.name, "")) for task in tasks]
        project.write(Manifest(voxel_size_nm=voxel_size_nm, settings=settings, sections=listed))

        files = {name: corrected_or(project.lines_of(name)) for name in names}
        stamp, stitched = _stitch(project, files, [files[name] for name in failed], stitch, part(progress, 0.85, 0.95))
        interfaces, outdated = stamp.get("interfaces", []), _outdated(project, "stale" in stamp)
        remarks = [
            f"{name} could not be traced, and nothing is linked across it. {why}" for name, why in failed.items()
        ]
        remarks += [f"The tomogram of {name} is not there, so its earlier lines are used." for name in away]
        remarks += outdated + stamp.get("warnings", []) + notices.out_of_order(tomograms)
        remarks += notices.odd_sections({name: path for name, path in files.items() if name not in failed})
        remarks += notices.corrections(project, [task for task in tasks if task.name not in away])
        remarks += notices.links_to_review(interfaces)
        measured = _measure(project, measure, remarks, part(progress, 0.95, 1))
    complete = not (failed or away or outdated) and all(interface["trusted"] for interface in interfaces)
    return Outcome(project, tuple(remarks), complete, (*problems, *["stitch"] * stitched, *["measure"] * measured))
