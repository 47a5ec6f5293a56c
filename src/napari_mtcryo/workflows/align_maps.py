"""Align one map's file to another's."""

from pathlib import Path

from napari_mtcryo import abinitio, io
from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.files import refuse_overwriting
from napari_mtcryo.io.record import record_path, run_record, write_json


def read_map(
    path: Path, voxel_size_angstrom: float | None = None, remedy: str = "Set it in the file's header."
) -> Volume:
    try:
        return io.read_volume(path, None if voxel_size_angstrom is None else voxel_size_angstrom / 10)
    except MissingVoxelSize:
        raise MissingVoxelSize(f"{path} states no voxel size that can be meant. {remedy}") from None


def align_files(
    moving: Path,
    reference: Path,
    output: Path | None = None,
    resolution_angstrom: float | None = None,
    voxel_sizes_angstrom: tuple[float | None, float | None] = (None, None),
    progress: Progress = silent,
) -> "abinitio.Alignment":
    """With `output`, write the moved map on the reference's grid, and the pose and curve in its run record."""
    inputs = [moving, reference]
    if output:
        if output.suffix.lower() != ".mrc":
            raise InputError(f"{output}: the aligned map is written as MRC, so its name must end in .mrc.")
        for path in (output, record_path(output)):
            refuse_overwriting(path, inputs)
    flags = "Give --voxel-size-angstrom.", "Give --reference-voxel-size-angstrom."
    first, second = map(read_map, inputs, voxel_sizes_angstrom, flags)
    result = abinitio.align_maps(first, second, resolution_angstrom, progress, (str(moving), str(reference)))
    if output:
        estimated = {
            "correlation": result.correlation,
            "correlation_resolution_angstrom": resolution_angstrom,
            "mirrored": result.mirrored,
            "matrix_xyz": result.matrix[::-1, ::-1],
            "shift_xyz_angstrom": 10 * result.shift_nm[::-1],
            "frequencies_per_angstrom": result.frequencies_per_angstrom,
            "shell_correlation": result.shell_correlation,
        }
        io.write_volume(output, result.aligned)
        write_json(record_path(output), run_record("align-maps", inputs, estimated=estimated))
    return result
