"""Stitch files of lines into one."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from napari_mtcryo import io, stitching
from napari_mtcryo.core import limits
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.files import AnyPath
from napari_mtcryo.io.line_options import ReadOptions
from napari_mtcryo.stitching import Stitching, StitchParameters
from napari_mtcryo.workflows.stitch.decisions import read_decisions
from napari_mtcryo.workflows.stitch.paths import Beside, refuse_sections, section_names
from napari_mtcryo.workflows.stitch.writing import check_placeable, write_stitching

log = logging.getLogger(__name__)


def stitch_files(
    sections: Sequence[AnyPath],
    output: AnyPath,
    parameters: StitchParameters | None = None,
    *,
    names: Sequence[str] | None = None,
    decisions: AnyPath | None = None,
    missing: Collection[Path] = (),
    reading: ReadOptions | None = None,
    tomograms: Sequence[Volume | None] = (),
    progress: Progress = silent,
) -> Stitching:
    """Stitch files of lines, bottom first, and write the result.

    The decisions that lie beside `output` are replayed, and then those in `decisions`. Sections that are also
    in `missing` are not read: they keep their place in the stack, and nothing is linked across them.
    Decisions know the sections by `names`, which are by default the files' stems.
    """
    limits.SECTIONS.check(len(sections))
    files, output = [Path(each) for each in sections], Path(output)
    io.check_lines_path(output)
    refuse_sections(output, files)
    stored = Beside.of(output).decisions
    earlier, given = (
        (read_decisions(stored) if stored.exists() else ()),
        (read_decisions(Path(decisions)) if decisions else ()),
    )
    replayed = (*(each for each in earlier if each not in set(given)), *given) if given else earlier
    if replayed:
        log.info("Replaying %s.", counted(len(replayed), "decision"))
    lines = read_sections(files, missing, reading, part(progress, 0, 0.15))
    check_placeable(output, lines, reading, tomograms)
    names = names or section_names(files)
    result = stitching.stitch(lines, parameters, names=names, decisions=replayed, progress=part(progress, 0.15, 0.85))
    for warning in result.warnings:
        log.warning("%s", warning)
    progress(Step("Writing the network", 0.85))
    write_stitching(output, result, files, reading, tomograms)
    return result


def read_sections(
    sections: Sequence[Path], missing: Collection[Path], reading: ReadOptions | None, progress: Progress
) -> list[Lines | None]:
    lines: list[Lines | None] = []
    for k, path in enumerate(sections):
        progress(Step(f"Reading {path.name}", k / len(sections)))
        lines.append(None if path in missing else io.read_lines(path, reading))
    return lines
