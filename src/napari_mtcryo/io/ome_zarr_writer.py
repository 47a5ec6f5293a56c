"""Write a volume as OME-Zarr 0.4, in pieces, with levels that halve its size."""

import shutil
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.volume import Volume

_CHUNK = 64, 256, 256
_PIECE = 64, 512, 1024
_SMALLEST_LEVEL = 512


def check_ome_zarr_path(path: Path) -> None:
    """Raise if writing here would replace anything but an earlier volume of ours."""
    attributes = path / ".zattrs"
    if path.exists() and not (attributes.is_file() and '"mtcryo"' in attributes.read_text(encoding="latin-1")):
        raise InputError(f"{path} exists and is not a volume that mtcryo wrote. Choose another name.")


def write_ome_zarr(path: Path, volume: Volume) -> None:
    """An earlier volume is replaced only once the new one is whole."""
    check_ome_zarr_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".", suffix=".part", dir=path.parent))
    try:
        _write(scratch / "new", volume)
        if path.exists():
            path.rename(scratch / "old")
        (scratch / "new").rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write(path: Path, volume: Volume) -> None:
    group, dtype = zarr.create_group(path, zarr_format=2), np.dtype(volume.data.dtype).newbyteorder("=")
    source, factor, datasets = volume.data, 1, list[dict[str, Any]]()
    while not datasets or (max(source.shape) > _SMALLEST_LEVEL and min(source.shape) > 1):
        shape = tuple(size // factor for size in source.shape)
        level = group.create_array(
            str(len(datasets)),
            shape=shape,
            dtype=dtype,
            chunks=_CHUNK,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        for corner in product(*(range(0, size, step) for size, step in zip(shape, _PIECE))):
            box = tuple(slice(at, min(at + step, size)) for at, step, size in zip(corner, _PIECE, shape))
            piece: Any = np.asarray(source[tuple(slice(each.start * factor, each.stop * factor) for each in box)])
            if factor == 2:
                piece = sum(piece[z::2, y::2, x::2].astype(np.float32) for z, y, x in np.ndindex(2, 2, 2)) / 8
            level[box] = (piece.round() if dtype.kind in "iu" else piece).astype(dtype)
        scale = volume.voxel_size_nm * 2 ** len(datasets)
        origin = volume.origin_nm + (scale - volume.voxel_size_nm) / 2
        placement = [
            {"type": "scale", "scale": scale.tolist()},
            {"type": "translation", "translation": origin.tolist()},
        ]
        datasets.append({"path": level.basename, "coordinateTransformations": placement})
        source, factor = level, 2
    axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    group.attrs["multiscales"] = [{"version": "0.4", "name": "mtcryo", "axes": axes, "datasets": datasets}]
