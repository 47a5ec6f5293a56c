"""What the readers of volumes share: their result, and ways to reach voxels without loading them."""

import math
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.core.volume import Volume

PIECE_BYTES = 1 << 24
PLAUSIBLE_VOXEL_NM = (0.01, 1e5)


class Voxels(NamedTuple):
    """A volume as its file describes it, in zyx order. The voxel size may be missing or absurd."""

    data: Any
    voxel_size_nm: ArrayLike | None = None
    origin_voxels: ArrayLike = 0.0
    """The first voxel's centre, counted in voxels so that it follows a corrected voxel size."""
    coarser: tuple[Any, ...] = ()
    """Smaller copies of `data`, for display."""
    imod_agrees: bool = False
    """Whether IMOD is sure to take the same origin from this file."""

    def placed(self, name: object, voxel_size_nm: ArrayLike | None = None) -> Volume:
        """Return the volume, with the given voxel size or else the stated one."""
        if voxel_size_nm is None:
            remedy = "Give it with --voxel-size-nm, or in napari in the voxel size field."
            if self.voxel_size_nm is None:
                raise MissingVoxelSize(f"{name} does not state its voxel size. {remedy}")
            voxel_size_nm = self.voxel_size_nm
            for size in np.ravel(voxel_size_nm).tolist():
                if not PLAUSIBLE_VOXEL_NM[0] <= size <= PLAUSIBLE_VOXEL_NM[1]:
                    raise MissingVoxelSize(f"{name} has a voxel size of {size * 10:.3g} Å, which cannot be. {remedy}")
        return Volume(self.data, voxel_size_nm, np.multiply(self.origin_voxels, voxel_size_nm))


def mapped(path: Path, dtype: np.dtype[Any], shape: tuple[int, ...], offset: int) -> NDArray[Any]:
    """Map the array that starts at byte `offset`, read-only."""
    _check_size(path.stat().st_size - offset, dtype, shape)
    return np.memmap(path, dtype, "r", offset, shape)


def unpacked(pieces: Iterable[bytes], dtype: np.dtype[Any], shape: tuple[int, ...], progress: Progress) -> NDArray[Any]:
    """Map decompressed bytes from a temporary file, which goes when the array does."""
    needed = math.prod(shape) * dtype.itemsize
    _check_room(needed)
    with tempfile.TemporaryFile() as file:
        for piece in pieces:
            if file.tell() >= needed:
                break  # asking for this piece has let the decoder check its end
            progress(Step("Unpacking", file.tell() / needed))
            file.write(piece)
        _check_size(file.tell(), dtype, shape)
        file.flush()
        return np.memmap(file, dtype, "r", 0, shape)


def _check_room(needed_bytes: int) -> None:
    folder = tempfile.gettempdir()
    if needed_bytes > shutil.disk_usage(folder).free:
        raise InputError(
            f"its header claims {needed_bytes / 1e9:,.1f} GB of data, more than {folder} has room to unpack. "
            "If that size is right, set TMPDIR to a larger disk."
        )


def _check_size(found_bytes: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    needed = math.prod(shape) * dtype.itemsize
    if found_bytes < needed:
        sizes = " × ".join(str(size) for size in shape[::-1] if size != 1) or 1
        raise InputError(
            f"its header claims {sizes} values ({needed:,} bytes), but only "
            f"{max(found_bytes, 0):,} bytes follow. The file is truncated or its header is damaged: copy it again."
        )
