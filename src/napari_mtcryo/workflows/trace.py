"""Trace a tomogram's file into a file of lines."""

import logging
from pathlib import Path

from napari_mtcryo import io, tracing
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.files import refuse_overwriting
from napari_mtcryo.io.record import record_path, run_record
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
    tomogram: Path,
    output: Path,
    parameters: TraceParameters | None = None,
    voxel_size_nm: float | None = None,
    mask: Path | None = None,
    score: Path | None = None,
    progress: Progress = silent,
    matcher: Matcher | None = None,
) -> Tracing:
    """Write the lines and their run record and, if `score` names an MRC file, the score field."""
    inputs, parameters = [tomogram, *([mask] if mask else [])], parameters or TraceParameters()
    for path in filter(None, [output, record_path(output), score]):
        refuse_overwriting(path, inputs)
    io.check_lines_path(output)
    if score and score.suffix.lower() != ".mrc":
        raise InputError(f"{score}: the score is written as MRC, so its name must end in .mrc.")
    volume = io.read_volume(tomogram, voxel_size_nm)
    where = read_mask(mask, volume) if mask else None
    try:
        result = tracing.trace(volume, parameters, where, progress, matcher)
    except InputError as error:
        raise InputError(f"{tomogram}: {error}") from error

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
    io.write_lines(output, io.on_tomogram(result.lines, volume, tomogram.stem), record)
    return result
