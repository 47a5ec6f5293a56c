"""Read and write volumes. The suffix chooses the format, whose library is imported only then."""

from collections.abc import Iterable
from pathlib import Path

from numpy.typing import ArrayLike

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.files import AnyPath, check_replaceable, refuse_overwriting, replacing
from napari_mtcryo.io.mrc import is_ours, open_mrc, write_mrc
from napari_mtcryo.io.problems import naming
from napari_mtcryo.io.voxels import Voxels

MRC_SUFFIXES = (".mrc", ".rec", ".st", ".ali", ".map", ".ccp4", ".mrcs", ".join")
TIFF_SUFFIXES = (".tif", ".tiff")


def is_mrc(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(MRC_SUFFIXES)


def stem_of(path: Path) -> str:
    """Return "cell" for cell.mrc, cell.mrc.gz and cell.ome.zarr."""
    return Path(path.name.removesuffix(".gz")).stem.removesuffix(".ome")


def open_voxels(path: AnyPath, progress: Progress = silent) -> Voxels:
    """Open a volume without loading it, whether or not it states a voxel size. Only unpacking takes time."""
    path = Path(path)
    path.stat()  # a missing file is reported as that, whatever its suffix
    with naming(path):
        if path.is_dir():
            from napari_mtcryo.io.ome_zarr import open_ome_zarr

            return open_ome_zarr(path)
        if is_mrc(path):
            return open_mrc(path, progress)
        if path.suffix.lower() in TIFF_SUFFIXES:
            from napari_mtcryo.io.tiff import open_tiff

            return open_tiff(path, progress)
        if path.suffix.lower() == ".am":
            from napari_mtcryo.io.amira.lattice import open_lattice

            return open_lattice(path, progress)
        raise InputError(
            f"this is not a kind of volume that can be read. Give MRC ({' '.join(MRC_SUFFIXES)}, also with .gz), "
            "TIFF (.tif), an Amira lattice (.am) or an OME-Zarr folder."
        )


def read_volume(path: AnyPath, voxel_size_nm: ArrayLike | None = None) -> Volume:
    """Open an MRC, TIFF, Amira or OME-Zarr volume without loading it.

    `voxel_size_nm` replaces the file's own. Where there is neither, MissingVoxelSize is raised.
    """
    return open_voxels(path).placed(path, voxel_size_nm)


def _check_suffix(path: Path) -> None:
    if path.suffix.lower() not in MRC_SUFFIXES or path.is_dir():
        raise InputError(f"{path}: volumes are written as MRC. End the name with .mrc.")


def check_volume_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise unless a command may write MRC here: it replaces only what mtcryo wrote. Call it before long work."""
    _check_suffix(path)
    refuse_overwriting(path, inputs)
    if path.is_file() and not is_ours(path):
        raise InputError(f"{path} exists and is not a volume that mtcryo wrote. Choose another name.")
    check_replaceable(path)


def write_volume(path: AnyPath, volume: Volume) -> None:
    """Write a volume as MRC, with its voxel size and origin."""
    path = Path(path)
    _check_suffix(path)
    with replacing(path) as temporary:
        write_mrc(temporary, volume)
