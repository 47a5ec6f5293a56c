"""OME-Zarr images, versions 0.4 and 0.5. Chunks are read only when they are sliced."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.problems import naming, parsing
from napari_mtcryo.io.units import nanometres
from napari_mtcryo.io.voxels import Voxels


class ZyxView:
    """The z, y and x axes of a stored array whose other axes have length one. Takes integers and slices."""

    ndim = 3

    def __init__(self, path: Path, array: Any, zyx: list[int]) -> None:
        self._path, self._array, self._zyx = path, array, zyx
        self.shape, self.dtype, self.size = tuple(array.shape[axis] for axis in zyx), array.dtype, array.size

    def __getitem__(self, key: Any) -> NDArray[Any]:
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = next((k for k, part in enumerate(parts) if part is Ellipsis), len(parts))
        parts[gap : gap + 1] = [slice(None)] * (3 - len(parts) + (gap < len(parts)))
        index = dict(zip(self._zyx, parts, strict=True))
        with naming(self._path), parsing("an OME-Zarr image"):
            values = np.asarray(self._array[tuple(index.get(axis, 0) for axis in range(self._array.ndim))])
        kept = [axis for axis in self._zyx if isinstance(index[axis], slice)]
        return values.transpose([sorted(kept).index(axis) for axis in kept])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)


def _check_chunks(array: Any) -> None:
    limits.ZARR_CHUNK_BYTES.check(math.prod(array.chunks) * array.dtype.itemsize)
    if any(getattr(codec, "codec_id", None) == "pickle" for codec in (*array.filters, *array.compressors)):
        raise InputError("its chunks are pickles, which can run any code. Ask for it with an ordinary compressor.")


def open_ome_zarr(path: Path) -> Voxels:
    """Open the finest level of an image, with the others as its coarser copies."""
    if not any((path / name).is_file() for name in ("zarr.json", ".zgroup")):
        raise InputError("this folder is not an OME-Zarr image. Give a tomogram's file or its .zarr folder.")
    with parsing("an OME-Zarr image"):
        group = zarr.open_group(zarr.storage.LocalStore(path, read_only=True), mode="r")
        attributes: Any = group.attrs.asdict()
        image = attributes.get("ome", attributes)["multiscales"][0]
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in image["axes"]]
        names = [axis["name"].lower() for axis in axes]
        arrays: list[Any] = [group[level["path"]] for level in image["datasets"]]
        for array in arrays:
            _check_chunks(array)
        others = [size for name, size in zip(names, arrays[0].shape, strict=True) if name not in ("z", "y", "x")]
        if not {"z", "y", "x"} <= set(names) or max(others, default=1) > 1:
            raise InputError(f"it is not one grey volume (axes {names}, shape {arrays[0].shape}). Export one.")
        zyx = [names.index(name) for name in "zyx"]

        scale, shift = np.ones(len(axes)), np.zeros(len(axes))
        for owner in (image["datasets"][0], image):
            for step in owner.get("coordinateTransformations", ()):
                factor = np.array(step.get("scale", 1), float)
                scale, shift = scale * factor, shift * factor + step.get("translation", 0)
        units = np.array([nanometres(axes[axis].get("unit")) or np.nan for axis in zyx])
        voxel_nm = scale[zyx] * units
        stated = (voxel_nm > 0).all() and voxel_nm[2] != 0.1  # 1 Å means that nobody set it
        finest, *coarser = (ZyxView(path, array, zyx) for array in arrays)
        origin = shift[zyx] / np.where(scale[zyx] > 0, scale[zyx], 1)
        return Voxels(finest, voxel_nm if stated else None, origin, tuple(coarser))
