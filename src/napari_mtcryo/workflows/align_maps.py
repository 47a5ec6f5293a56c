"""Align one map's file to another's."""

from pathlib import Path

from napari_mtcryo import abinitio, io
from napari_mtcryo.core.errors import MissingVoxelSize
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.files import AnyPath
from napari_mtcryo.io.record import record_path, run_record, write_json
from napari_mtcryo.io.volumes import check_volume_path


def read_map(
    path: Path, voxel_size_angstrom: float | None = None, remedy: str = "Set it in the file's header."
) -> Volume:
    try:
        return io.read_volume(path, None if voxel_size_angstrom is None else voxel_size_angstrom / 10)
    except MissingVoxelSize:
        raise MissingVoxelSize(f"{path} states no voxel size that can be meant. {remedy}") from None


def align_files(
    moving: AnyPath,
    reference: AnyPath,
    output: AnyPath | None = None,
    resolution_angstrom: float | None = None,
    voxel_sizes_angstrom: tuple[float | None, float | None] = (None, None),
    progress: Progress = silent,
) -> "abinitio.Alignment":
    """Align two maps. With `output`, write the moved one on the reference's grid, with the pose in its run record."""
    inputs = [Path(moving), Path(reference)]
    if output:
        check_volume_path(Path(output), inputs)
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
        write_json(record_path(Path(output)), run_record("align-maps", inputs, estimated=estimated))
    return result
