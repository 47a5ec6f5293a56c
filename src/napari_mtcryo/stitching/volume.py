"""The sections' tomograms as one volume in the common frame, computed piece by piece as it is read."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step, silent
from napari_mtcryo.core.transform import Transform
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.stitching.plane import Floats

_TILE = 64, 512, 512
_NODE = 8  # the transform is evaluated at every so many voxels, and is bilinear between them


def registered_volume(
    tomograms: Sequence[Volume | None],
    transforms: Sequence[Transform],
    outlines: Sequence[Outline],
    voxel_size_nm: float | None = None,
    progress: Progress = silent,
) -> Volume:
    """Return a lazy volume that overlays the stitched lines, with the first tomogram's grey levels and type.

    Each section fills the heights of its outline in the common frame, and half of the gap on either side.
    """
    given = [each for each in zip(tomograms, transforms, outlines) if each[0] is not None]
    sources = [_Source(*each) for each in given]  # type: ignore[arg-type]
    for below, above in pairwise(sources):
        half = min((above.bottom_nm - below.top_nm) / 2, 50.0)
        below.top_nm, above.bottom_nm = below.top_nm + half, above.bottom_nm - half
    voxel = voxel_size_nm or float(sources[0].volume.voxel_size_nm[1:].min())
    corners = np.concatenate([source.corners_nm for source in sources])
    low, high = np.r_[sources[0].bottom_nm, corners.min(0)], np.r_[sources[-1].top_nm, corners.max(0)]
    shape = tuple((((high - low) // voxel).astype(int) + 1).tolist())
    return Volume(_Registered(sources, shape, voxel, low, progress), voxel, low)


class _Source:
    def __init__(self, volume: Volume, transform: Transform, outline: Outline) -> None:
        self.volume, self.transform = volume, transform
        self.bottom_nm, self.top_nm = outline.bottom_nm, outline.top_nm
        box = volume.outline.polygon_nm
        edge = np.linspace(box, np.roll(box, 1, axis=0), 20).reshape(-1, 2)
        self.corners_nm = transform(np.c_[np.zeros(len(edge)), edge])[:, 1:]
        nz, ny, nx = volume.shape
        sample = np.array(
            [np.asarray(volume.data[z, :: ny // 256 + 1, :: nx // 256 + 1]) for z in {nz // 3, nz // 2}], float
        )
        self.mean, self.spread = float(np.nanmean(sample)), float(np.nanstd(sample)) or 1.0


class _Registered:
    ndim = 3

    def __init__(
        self, sources: list[_Source], shape: tuple[int, ...], voxel_nm: float, origin_nm: Floats, progress: Progress
    ) -> None:
        self.sources, self.shape, self.voxel_nm, self.origin_nm = sources, shape, voxel_nm, origin_nm
        self.dtype = np.dtype(sources[0].volume.data.dtype).newbyteorder("=")
        self.progress, self.size, self.read = progress, int(np.prod(shape)), 0

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        """Compute the box that integers and slices span."""
        keys = [*(key if isinstance(key, tuple) else [key]), slice(None), slice(None)][:3]
        wanted = [np.arange(size)[each] for size, each in zip(self.shape, keys)]
        if not all(np.size(each) for each in wanted):
            return np.zeros([len(each) for each in wanted if np.ndim(each)], self.dtype)
        low, high = np.array([np.min(each) for each in wanted]), np.array([np.max(each) + 1 for each in wanted])
        box = np.empty(high - low, self.dtype)

        def fill(corner: tuple[int, ...]) -> int:
            tile = box[tuple(slice(at, at + size) for at, size in zip(corner, _TILE))]
            tile[...] = self._tile(low + corner, tile.shape)
            return tile.size

        for size in in_threads(fill, product(*(range(0, n, step) for n, step in zip(box.shape, _TILE)))):
            self.read += size
            self.progress(Step("Registering the tomograms", min(self.read / self.size, 1.0)))
        return box[tuple(slice(None, None, each.step) if isinstance(each, slice) else 0 for each in keys)]

    def _tile(self, corner: NDArray[np.int64], shape: tuple[int, ...]) -> NDArray[np.float32]:
        first, start = self.sources[0], self.origin_nm + corner * self.voxel_nm
        tile = np.full(shape, first.mean, np.float32)
        heights = start[0] + np.arange(shape[0]) * self.voxel_nm
        y, x = (at + np.arange(n // _NODE + 2) * _NODE * self.voxel_nm for at, n in zip(start[1:], shape[1:]))
        for source in self.sources:
            rows = np.flatnonzero((heights >= source.bottom_nm) & (heights <= source.top_nm))
            if not len(rows):
                continue
            nodes = np.stack(np.meshgrid(heights[rows[[0, -1]]], y, x, indexing="ij"), axis=-1)
            index = source.volume.to_index(source.transform.inverse(nodes))
            low = np.maximum(np.floor(index.min((0, 1, 2))), 0).astype(int)
            high = np.minimum(np.floor(index.max((0, 1, 2))) + 2, source.volume.shape).astype(int)
            if (high - low > 0).all():
                block = np.array(source.volume.data[tuple(map(slice, low.tolist(), high.tolist()))], np.float32)
                block = np.nan_to_num((block - source.mean) * (first.spread / source.spread)) + first.mean
                _resample(block, index - low, tile[rows[0] : rows[-1] + 1])
        if self.dtype.kind in "iu":
            np.clip(tile.round(), np.iinfo(self.dtype).min, np.iinfo(self.dtype).max, out=tile)
        return tile


@kernel
def _resample(block: NDArray[np.float32], index: Floats, tile: NDArray[np.float32]) -> None:
    """Interpolate `block` where it has voxels. `index` holds places in it at the nodes of the first and last slice."""
    nz, ny, nx = block.shape
    row = np.empty((index.shape[2], 3))
    for z in range(tile.shape[0]):
        w = z / max(tile.shape[0] - 1, 1)
        for y in range(tile.shape[1]):
            j, v = y // _NODE, y % _NODE / _NODE
            for i in range(len(row)):
                for axis in range(3):
                    below = (1 - v) * index[0, j, i, axis] + v * index[0, j + 1, i, axis]
                    above = (1 - v) * index[1, j, i, axis] + v * index[1, j + 1, i, axis]
                    row[i, axis] = (1 - w) * below + w * above
            for x in range(tile.shape[2]):
                i, u = x // _NODE, x % _NODE / _NODE
                pz = row[i, 0] + u * (row[i + 1, 0] - row[i, 0])
                py = row[i, 1] + u * (row[i + 1, 1] - row[i, 1])
                px = row[i, 2] + u * (row[i + 1, 2] - row[i, 2])
                if not (0 <= pz <= nz - 1 and 0 <= py <= ny - 1 and 0 <= px <= nx - 1):
                    continue
                z0, y0, x0 = int(pz), int(py), int(px)
                z1, y1, x1 = min(z0 + 1, nz - 1), min(y0 + 1, ny - 1), min(x0 + 1, nx - 1)
                value = 0.0
                for zk, wz in ((z0, 1 - pz + z0), (z1, pz - z0)):
                    near = block[zk, y0, x0] + (px - x0) * (block[zk, y0, x1] - block[zk, y0, x0])
                    far = block[zk, y1, x0] + (px - x0) * (block[zk, y1, x1] - block[zk, y1, x0])
                    value += wz * (near + (py - y0) * (far - near))
                tile[z, y, x] = value
