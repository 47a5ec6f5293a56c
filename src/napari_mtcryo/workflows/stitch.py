"""Stitch files of lines into one, with its links, transforms and decisions beside it, and open such a result again."""

import json
import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from napari_mtcryo import io, stitching
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.core.transform import Transform
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.alignment import read_transforms, write_factor_graph, write_transforms, write_xg
from napari_mtcryo.io.files import natural_key, refuse_overwriting, replacing
from napari_mtcryo.io.line_options import Grid, ReadOptions, WriteOptions, on_tomogram, remembered_grid
from napari_mtcryo.io.problems import naming, parsing
from napari_mtcryo.io.record import FORMAT_VERSION, record_path, run_record
from napari_mtcryo.stitching import Decision, Stitching, StitchParameters

log = logging.getLogger(__name__)


class Beside(NamedTuple):
    """The files that go with a stitched network."""

    record: Path
    links: Path
    transforms: Path
    xg: Path
    decisions: Path

    @classmethod
    def of(cls, output: Path) -> "Beside":
        suffixes = ".links.csv", ".transforms.npz", ".xg", ".decisions.json"
        return cls(record_path(output), *map(output.with_suffix, suffixes))


class _DecisionsFile(BaseModel):
    format_version: Literal[1] = 1
    decisions: tuple[Decision, ...]


def read_decisions(path: Path) -> tuple[Decision, ...]:
    try:
        return _DecisionsFile.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace")).decisions
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path} is not a file of stitching decisions, or it is damaged "
            f"({'.'.join(map(str, first['loc'])) or 'at the top'}: {first['msg']}). "
            "Mend it, or move it away to start afresh."
        ) from error


def write_decisions(path: Path, decisions: Sequence[Decision]) -> None:
    with replacing(path) as temporary:
        temporary.write_text(_DecisionsFile(decisions=tuple(decisions)).model_dump_json() + "\n", encoding="utf-8")


def sections_in(folder: Path) -> list[Path]:
    """Return the files of lines in a folder, in the order of their numbers, without earlier results of stitching.

    A copy such as `s2_edited.csv` takes the place of `s2`.
    """
    files = [path for path in folder.iterdir() if path.suffix.lower() in io.LINE_SUFFIXES and path.name[0] != "."]
    results = [path for path in files if _is_network(path)]
    found = set(files) - {*results, *(Beside.of(path).links for path in results)}
    edited = {path.stem: path for path in found if path.stem.endswith("_edited")}
    found = {path for path in found if f"{path.stem}_edited" not in edited}
    if not found or len({path.suffix.lower() for path in found - set(edited.values())}) > 1:
        held = "files of lines in several formats" if found else f"no files of lines ({', '.join(io.LINE_SUFFIXES)})"
        raise InputError(f"{folder} holds {held}. Name the sections' files, bottom first.")
    return sorted(found, key=lambda path: natural_key(path.stem.removesuffix("_edited")))


def _is_network(path: Path) -> bool:
    """Say whether a file is a result of stitching, or an edited or converted copy of one."""
    return Beside.of(path.with_stem(path.stem.removesuffix("_edited") or path.stem)).transforms.exists()


def _refuse_sections(output: Path, sections: Sequence[Path]) -> None:
    """Raise if the result would replace a section, or make it pass for a network."""
    for path in (output, *Beside.of(output)):
        refuse_overwriting(path, sections)
    for section in sections:
        if section.resolve().with_suffix("") == output.resolve().with_suffix(""):
            raise InputError(f"{output} is named like the section {section.name}. Choose another name.")


def section_names(paths: Sequence[Path]) -> list[str]:
    """Return the names by which decisions know the sections: the files' stems, with their folders if those differ."""
    for depth in range(4):
        names = ["/".join(path.absolute().with_suffix("").parts[-1 - depth :]) for path in paths]
        names = [name.removesuffix("_edited") for name in names]
        if len(set(names)) == len({path.absolute().with_suffix("") for path in paths}):
            break
    return names


def stitch_files(
    sections: Sequence[Path],
    output: Path,
    parameters: StitchParameters | None = None,
    *,
    names: Sequence[str] | None = None,
    decisions: Path | None = None,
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
    io.check_lines_path(output)
    _refuse_sections(output, sections)
    stored = Beside.of(output).decisions
    earlier, given = (
        (read_decisions(stored) if stored.exists() else ()),
        (read_decisions(decisions) if decisions else ()),
    )
    replayed = (*(each for each in earlier if each not in set(given)), *given) if given else earlier
    if replayed:
        log.info("Replaying %s.", counted(len(replayed), "decision"))
    lines = _read(sections, missing, reading, part(progress, 0, 0.15))
    _check_placeable(output, lines, reading, tomograms)
    names = names or section_names(sections)
    result = stitching.stitch(lines, parameters, names=names, decisions=replayed, progress=part(progress, 0.15, 0.85))
    for warning in result.warnings:
        log.warning("%s", warning)
    progress(Step("Writing the network", 0.85))
    write_stitching(output, result, sections, reading, tomograms)
    return result


def write_stitching(
    output: Path,
    result: Stitching,
    sources: Sequence[Path] = (),
    reading: ReadOptions | None = None,
    tomograms: Sequence[Volume | None] = (),
) -> None:
    """Write the network and the files beside it. With each section's file in `sources`, it can be opened again."""
    beside, reading = Beside.of(output), reading or ReadOptions()
    _refuse_sections(output, sources)
    grids = [_grid(result, k, tomograms[k] if tomograms else None) for k in range(len(result.sections))]
    estimated = {"interfaces": stitching.summary(result), "xg_pixel_nm": grids[0].voxel_size_nm[-1]}
    record = run_record("stitch", sources, result.parameters, estimated, result.warnings)
    record["reading"] = reading.model_dump(mode="json")
    record["sections"] = [
        {"name": section.name, "file": _relative(source, output), "missing": section.missing}
        for section, source in zip(result.sections, sources)
    ]
    lines, options = result.lines, WriteOptions(**reading.model_dump())
    _check_placeable(output, [section.lines for section in result.sections], reading, tomograms)
    if output.suffix.lower() in (".mod", ".star") and (whole := _registered(result, _blanks(result, tomograms))):
        lines, options = on_tomogram(lines, whole, output.stem), WriteOptions(tomogram_name=reading.tomogram_name)
    io.write_lines(output, lines, record, options)
    if result.decisions or beside.decisions.exists():
        write_decisions(beside.decisions, result.decisions)
    with replacing(beside.links) as temporary:
        table = pd.DataFrame(result.link_table())
        table.round({"probability": 4} | dict.fromkeys(table.columns[-4:], 2)).to_csv(temporary, index=False)
    write_transforms(beside.transforms, result.transforms)
    write_xg(beside.xg, result.transforms, grids)


def write_factor_graphs(folder: Path, result: Stitching) -> None:
    """Write each trusted interface's random field, with the decisions as evidence, for libDAI."""
    for k, interface in enumerate(result.interfaces):
        if matching := interface.matching:
            graph, below, above = matching.field.graph, interface.below.lines.ids, interface.above.lines.ids
            partners = above[matching.meeting.upper.end[graph.partner] // 2]
            remarks = ["State 0 is no partner. Each variable: its line, then the upper line of each further state."]
            remarks += [
                f"{v}: {below[tip // 2]} -> {' '.join(map(str, partners[graph.states(v)][1:]))}"
                for v, tip in enumerate(matching.tips)
            ]
            write_factor_graph(folder / f"interface_{k}.fg", graph.factors(matching.unary), "\n".join(remarks))


def check_registered_path(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Raise unless the registered tomograms can be written under this name. Call it before long work."""
    refuse_overwriting(path, inputs)
    if path.suffix.lower() == ".zarr":
        from napari_mtcryo.io.ome_zarr_writer import check_ome_zarr_path

        check_ome_zarr_path(path)
    elif path.suffix.lower() not in (".mrc", ".rec") or path.is_dir():
        raise InputError(f"{path}: the registered tomograms need a name that ends with .mrc or .zarr.")


def write_registered(
    path: Path, result: Stitching, tomograms: Sequence[Volume | None], progress: Progress = silent
) -> None:
    """Write the tomograms as one MRC or OME-Zarr volume that overlays the network."""
    check_registered_path(path)
    if (volume := _registered(result, tomograms, progress)) is None:
        raise InputError(f"{path} cannot be written, because no section has both lines and a tomogram.")
    if path.suffix.lower() == ".zarr":
        from napari_mtcryo.io.ome_zarr_writer import write_ome_zarr

        write_ome_zarr(path, volume)
    else:
        io.write_volume(path, volume)


def _registered(result: Stitching, tomograms: Sequence[Volume | None], progress: Progress = silent) -> Volume | None:
    placed = [k for k, lines in enumerate(result.frame.lines) if lines.outlines]
    if not any(tomograms[k] for k in placed):
        return None
    return stitching.registered_volume(
        [tomograms[k] for k in placed],
        [result.transforms[k] for k in placed],
        [result.frame.lines[k].outlines[0] for k in placed],
        progress=progress,
    )


def _blanks(result: Stitching, tomograms: Sequence[Volume | None]) -> list[Volume | None]:
    """Return a blank volume in place of each tomogram that is given, or whose grid the lines remember."""
    found: list[Volume | None] = []
    for section, tomogram in zip_longest(result.sections, tomograms):
        grid = tomogram or remembered_grid(section.lines.metadata)
        found.append(
            Volume(np.broadcast_to(0.0, grid.shape or ()), grid.voxel_size_nm, grid.origin_nm) if grid else None
        )
    return found


def _check_placeable(
    output: Path, sections: Sequence[Lines | None], reading: ReadOptions | None, tomograms: Sequence[Volume | None]
) -> None:
    remembered = any(remembered_grid(lines.metadata) for lines in sections if lines)
    if output.suffix.lower() == ".star" and not (remembered or any(tomograms) or (reading and reading.tomogram)):
        raise InputError(
            f"{output}: RELION counts from the centre of the registered tomograms, so their size is needed. "
            "Give each section's tomogram (--tomograms), or choose another format."
        )


@dataclass(frozen=True)
class Stored:
    """A result on disk, without its lines."""

    output: Path
    sections: tuple[Path, ...]
    names: tuple[str, ...]
    missing: tuple[Path, ...]
    parameters: StitchParameters
    reading: ReadOptions
    interfaces: tuple[dict[str, Any], ...]
    """As `stitching.summary` gives them: `trusted`, `doubt`, `links`, `to_review` and more."""

    @classmethod
    def read(cls, output: Path) -> "Stored":
        path = record_path(output)
        if not path.exists():
            raise InputError(f"{output} has no record {path.name} beside it. Choose a network that was stitched here.")
        with naming(path), parsing("the record of a stitched network"):
            record = json.loads(path.read_text(encoding="utf-8-sig"))
            if (record["format_version"], record["command"]) != (FORMAT_VERSION, "stitch") or not record["sections"]:
                raise InputError("it does not name the files of stitched sections. Stitch them again from their files.")
            files = [Path(os.path.normpath(output.absolute().parent / each["file"])) for each in record["sections"]]
            return cls(
                output,
                tuple(files),
                tuple(each["name"] for each in record["sections"]),
                tuple(file for file, each in zip(files, record["sections"]) if each["missing"]),
                StitchParameters(**record["parameters"]),
                ReadOptions(**record["reading"]),
                tuple(record["estimated"]["interfaces"]),
            )

    def transforms(self) -> tuple[Transform, ...]:
        return read_transforms(Beside.of(self.output).transforms)

    def solve(self, progress: Progress = silent, held: Mapping[Path, Lines] | None = None) -> Stitching:
        """Stitch again, with the decisions and the sections' files as they are now, or with lines `held` instead."""
        held = held or {}
        read = _read(self.sections, (*self.missing, *held), self.reading, part(progress, 0, 0.15))
        path = Beside.of(self.output).decisions
        return stitching.stitch(
            [held.get(path, lines) for path, lines in zip(self.sections, read)],
            self.parameters,
            names=self.names,
            decisions=read_decisions(path) if path.exists() else (),
            progress=part(progress, 0.15, 1),
        )


def _read(
    sections: Sequence[Path], missing: Collection[Path], reading: ReadOptions | None, progress: Progress
) -> list[Lines | None]:
    lines: list[Lines | None] = []
    for k, path in enumerate(sections):
        progress(Step(f"Reading {path.name}", k / len(sections)))
        lines.append(None if path in missing else io.read_lines(path, reading))
    return lines


def _relative(source: Path, output: Path) -> str:
    """Return a path that still holds when a folder with both files is moved."""
    source, folder = source.absolute(), output.absolute().parent
    return Path(os.path.relpath(source, folder) if source.drive == folder.drive else source).as_posix()


def _grid(result: Stitching, number: int, tomogram: Volume | None) -> Grid:
    """Return a section's pixels. Where its tomogram is unknown, they are 1 nm, about the middle of its outline."""
    section = result.sections[number]
    if tomogram is not None:
        return Grid(tomogram.voxel_size_nm, tomogram.origin_nm, tomogram.shape)
    if known := remembered_grid(section.lines.metadata):
        return known
    corners = section.outline.polygon_nm if section.outline else np.zeros((1, 2))
    return Grid(np.ones(3), np.r_[0, (corners.min(0) + corners.max(0)) / 2], (1, 1, 1))
