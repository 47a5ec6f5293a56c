"""Write a stitched network, with its links, transforms and decisions beside it."""

import os
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from napari_mtcryo import io, stitching
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.alignment import write_factor_graph, write_transforms, write_xg
from napari_mtcryo.io.backup import keep_if_edited
from napari_mtcryo.io.files import replacing
from napari_mtcryo.io.line_options import Grid, ReadOptions, WriteOptions, on_tomogram, remembered_grid
from napari_mtcryo.io.record import run_record
from napari_mtcryo.stitching import Stitching
from napari_mtcryo.workflows.stitch.decisions import keep_other_decisions, write_decisions
from napari_mtcryo.workflows.stitch.paths import Beside, refuse_sections
from napari_mtcryo.workflows.stitch.volume import registered


def write_stitching(
    output: Path,
    result: Stitching,
    sources: Sequence[Path] = (),
    reading: ReadOptions | None = None,
    tomograms: Sequence[Volume | None] = (),
) -> None:
    """Write the network and the files beside it. With each section's file in `sources`, it can be opened again."""
    beside, reading = Beside.of(output), reading or ReadOptions()
    refuse_sections(output, sources)
    grids = [_grid(result, k, tomograms[k] if tomograms else None) for k in range(len(result.sections))]
    estimated = {"interfaces": stitching.summary(result), "xg_pixel_nm": grids[0].voxel_size_nm[-1]}
    record = run_record("stitch", sources, result.parameters, estimated, result.warnings)
    record["reading"] = reading.model_dump(mode="json")
    record["sections"] = [
        {"name": section.name, "file": _relative(source, output), "missing": section.missing}
        for section, source in zip(result.sections, sources)
    ]
    lines, options = result.lines, WriteOptions(**reading.model_dump())
    check_placeable(output, [section.lines for section in result.sections], reading, tomograms)
    if output.suffix.lower() in (".mod", ".star") and (whole := registered(result, _blanks(result, tomograms))):
        lines, options = on_tomogram(lines, whole, output.stem), WriteOptions(tomogram_name=reading.tomogram_name)
    for path in (output, *(() if beside.transforms.exists() else (beside.xg, beside.links))):  # IMOD's may be so named
        keep_if_edited(path)
    io.write_lines(output, lines, record, options)
    if result.decisions or beside.decisions.exists():
        keep_other_decisions(beside.decisions, result.decisions)
        write_decisions(beside.decisions, result.decisions)
    with replacing(beside.links) as temporary:
        table = pd.DataFrame(result.link_table())
        table.round({"probability": 4} | dict.fromkeys(table.columns[-4:], 2)).to_csv(
            temporary, index=False, lineterminator="\n"
        )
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


def _blanks(result: Stitching, tomograms: Sequence[Volume | None]) -> list[Volume | None]:
    """Return a blank volume in place of each tomogram that is given, or whose grid the lines remember."""
    found: list[Volume | None] = []
    for section, tomogram in zip_longest(result.sections, tomograms):
        grid = tomogram or remembered_grid(section.lines.metadata)
        found.append(
            Volume(np.broadcast_to(0.0, grid.shape or ()), grid.voxel_size_nm, grid.origin_nm) if grid else None
        )
    return found


def check_placeable(
    output: Path, sections: Sequence[Lines | None], reading: ReadOptions | None, tomograms: Sequence[Volume | None]
) -> None:
    remembered = any(remembered_grid(lines.metadata) for lines in sections if lines)
    if output.suffix.lower() == ".star" and not (remembered or any(tomograms) or (reading and reading.tomogram)):
        raise InputError(
            f"{output}: RELION counts from the centre of the registered tomograms, so their size is needed. "
            "Give each section's tomogram (--tomograms), or choose another format."
        )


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
