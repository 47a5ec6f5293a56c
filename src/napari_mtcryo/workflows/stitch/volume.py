"""Write the registered tomograms as one volume."""

from collections.abc import Sequence
from pathlib import Path

from napari_mtcryo import io, stitching
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.files import refuse_overwriting
from napari_mtcryo.io.volumes import MRC_SUFFIXES, check_volume_path
from napari_mtcryo.stitching import Stitching


def check_registered_path(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Raise unless the registered tomograms can be written under this name. Call it before long work."""
    refuse_overwriting(path, inputs)
    if path.suffix.lower() == ".zarr":
        from napari_mtcryo.io.ome_zarr_writer import check_ome_zarr_path

        check_ome_zarr_path(path)
    elif path.suffix.lower() in MRC_SUFFIXES:
        check_volume_path(path)
    else:
        raise InputError(f"{path}: the registered tomograms need a name that ends with .mrc or .zarr.")


def write_registered(
    path: Path, result: Stitching, tomograms: Sequence[Volume | None], progress: Progress = silent
) -> None:
    """Write the tomograms as one MRC or OME-Zarr volume that overlays the network."""
    check_registered_path(path)
    if (volume := registered(result, tomograms, progress)) is None:
        raise InputError(f"{path} cannot be written, because no section has both lines and a tomogram.")
    if path.suffix.lower() == ".zarr":
        from napari_mtcryo.io.ome_zarr_writer import write_ome_zarr

        write_ome_zarr(path, volume)
    else:
        io.write_volume(path, volume)


def registered(result: Stitching, tomograms: Sequence[Volume | None], progress: Progress = silent) -> Volume | None:
    placed = [k for k, lines in enumerate(result.frame.lines) if lines.outlines]
    if not any(tomograms[k] for k in placed):
        return None
    return stitching.registered_volume(
        [tomograms[k] for k in placed],
        [result.transforms[k] for k in placed],
        [result.frame.lines[k].outlines[0] for k in placed],
        progress=progress,
    )
