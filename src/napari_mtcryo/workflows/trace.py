"""Trace a tomogram's file into a file of lines."""

import logging
from pathlib import Path

from napari_mtcryo import io, tracing
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.backup import keep_if_edited
from napari_mtcryo.io.files import AnyPath, refuse_overwriting
from napari_mtcryo.io.problems import naming
from napari_mtcryo.io.record import run_record
from napari_mtcryo.io.volumes import check_volume_path, stem_of
from napari_mtcryo.tracing import TraceParameters, Tracing
from napari_mtcryo.tracing.tracer import Matcher


def read_mask(path: Path, tomogram: Volume) -> Volume:
    """Return a mask. One of the tomogram's shape lies on its voxels; any other is placed by its own header."""
    voxels = io.open_voxels(path)
    if tuple(voxels.data.shape) == tomogram.shape:
        return Volume(voxels.data, tomogram.voxel_size_nm, tomogram.origin_nm)
    if voxels.voxel_size_nm is None:
        raise InputError(
            f"{path} has the shape {tuple(voxels.data.shape)}, not the tomogram's {tomogram.shape}, and no voxel size "
            "of its own. Save the mask on the tomogram's grid."
        )
    return io.read_volume(path)


def trace_file(
    tomogram: AnyPath,
    output: AnyPath,
    parameters: TraceParameters | None = None,
    voxel_size_nm: float | None = None,
    mask: AnyPath | None = None,
    score: AnyPath | None = None,
    progress: Progress = silent,
    matcher: Matcher | None = None,
) -> Tracing:
    """Trace a tomogram, and write the lines, their run record and, if `score` names an MRC file, the score field."""
    tomogram, output, parameters = Path(tomogram), Path(output), parameters or TraceParameters()
    inputs = [tomogram, *([Path(mask)] if mask else [])]
    refuse_overwriting(output, inputs)
    io.check_lines_path(output)
    if score:
        check_volume_path(Path(score), inputs)
    volume = io.read_volume(tomogram, voxel_size_nm)
    where = read_mask(Path(mask), volume) if mask else None
    with naming(tomogram):
        result = tracing.trace(volume, parameters, where, progress, matcher)

    warnings = result.warnings
    for warning in warnings:
        logging.getLogger(__name__).warning("%s: %s", tomogram, warning)
    estimated = result.estimates | {
        "device": result.field.device,
        "voxel_size_nm": volume.voxel_size_nm,
        "working_voxel_size_nm": result.field.scene.image.voxel_size_nm,
    }
    if score:
        io.write_volume(score, result.field.score)
    record = run_record("trace", inputs, parameters, estimated, warnings)
    keep_if_edited(output)
    io.write_lines(output, io.on_tomogram(result.lines, volume, stem_of(tomogram)), record)
    return result
