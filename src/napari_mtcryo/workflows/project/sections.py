"""Trace the sections that need it, and put their lines in place without touching a person's.

Every tracing is kept in the private folder, under a hash of its inputs' sizes and times and of the settings. So a
section's file that equals none of those kept has been corrected.
"""

import errno
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.io.files import AnyPath, natural_key, replacing, sha256
from napari_mtcryo.io.recognise import content_of
from napari_mtcryo.io.record import record_path
from napari_mtcryo.io.volumes import is_mrc, stem_of
from napari_mtcryo.tracing import TraceParameters
from napari_mtcryo.workflows.project.folder import Project, corrected_or, digest, with_record

if TYPE_CHECKING:
    from napari_mtcryo.tracing.tracer import Matcher

ONLY_SPEED = {"device", "memory_gb", "threads"}
_UNPORTABLE = re.compile(r'[\\<>:"|?*\x00-\x1f\ud800-\udfff]')  # a project may be copied to Windows


@dataclass(frozen=True)
class Task:
    """One section's tracing, as paths and parameters."""

    name: str
    tomogram: Path
    mask: Path | None
    output: Path
    parameters: TraceParameters
    voxel_size_nm: float | None

    def run(self, progress: Progress = silent, matcher: "Matcher | None" = None) -> str:
        """Return what is wrong with the tomogram, or nothing when done. What is wrong with the folder is raised."""
        from napari_mtcryo.workflows.trace import trace_file

        try:
            trace_file(
                self.tomogram, self.output, self.parameters, self.voxel_size_nm, self.mask, None, progress, matcher
            )
        except InputError as error:
            return str(error)
        except MemoryError:
            return f"{self.tomogram}: memory ran out. Give a lower --memory-gb."
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT) or Path(error.filename or "").parent == self.output.parent:
                raise
            return f"{self.tomogram}: {error.strerror or error}."
        return ""


def tomograms_in(folder: AnyPath) -> list[Path]:
    """Return the volumes in a folder, in the order of their numbers."""
    found = [path for path in Path(folder).iterdir() if path.name[0] != "." and content_of(path) == "volume"]
    kinds = {".mrc" if is_mrc(path) else path.suffix.lower()[:4]: path.name for path in found}
    if len(kinds) != 1:
        held = f"volumes in several formats ({', '.join(kinds.values())})" if found else "no tomograms"
        raise InputError(f"{folder} holds {held}. Name the tomograms' files, bottom first.")
    return sorted(found, key=lambda path: natural_key(path.name))


def names_of(tomograms: Sequence[Path]) -> list[str]:
    """Return a name for each section: its file's stem, after its folders' names where that is not enough."""
    stems = [path.parent / stem_of(path) for path in map(Path.absolute, tomograms)]
    for depth in range(1, 5):
        names = [_UNPORTABLE.sub("_", "_".join(stem.parts[1:][-depth:])) for stem in stems]
        taken = Counter(name.lower().removesuffix("_edited") for name in names)
        if max(taken.values()) == 1:
            return names
    twice = [str(path) for path, name in zip(tomograms, names) if taken[name.lower().removesuffix("_edited")] > 1]
    raise InputError(
        f"{twice[0]} and {twice[1]} would be the same section. Give each once, under a name of its own "
        "that does not end in _edited, which marks corrections."
    )


def _states(volume: Path) -> list[tuple[int, int]]:
    files = sorted(path for path in volume.rglob("*") if path.is_file()) if volume.is_dir() else [volume]
    return [(status.st_size, status.st_mtime_ns) for path in files if path.exists() for status in [path.stat()]]


def task_for(
    project: Project,
    name: str,
    tomogram: Path,
    mask: Path | None,
    parameters: TraceParameters,
    voxel_size_nm: float | None,
) -> Task:
    key = digest(_states(tomogram), mask and _states(mask), parameters.model_dump(exclude=ONLY_SPEED), voxel_size_nm)
    output = project.private.absolute() / "traced" / name / f"{key}.csv"
    return Task(name, tomogram.absolute(), mask and mask.absolute(), output, parameters, voxel_size_nm)


def is_corrected(project: Project, task: Task) -> bool:
    """Say whether a person's lines stand for this section, beside its file or in it."""
    lines = project.lines_of(task.name)
    if corrected_or(lines) != lines:
        return True
    kept = {sha256(path) for path in task.output.parent.glob("*.csv*")}
    return lines.exists() and any(path.exists() and sha256(path) not in kept for path in with_record(lines))


def publish(project: Project, task: Task) -> None:
    """Copy a finished tracing to the section's place, unless that has been corrected."""
    if not is_corrected(project, task):
        lines = project.lines_of(task.name)
        for source, target in ((record_path(task.output), record_path(lines)), (task.output, lines)):
            if sha256(source) != sha256(target):
                with replacing(target) as temporary:
                    shutil.copyfile(source, temporary)
