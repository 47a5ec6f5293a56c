"""Bin a tomogram to the working voxel size, and give it the same contrast everywhere."""

import mmap
from math import prod
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.device import Device
from napari_mtcryo.tracing.parameters import WALL_NM
from napari_mtcryo.tracing.tiles import BLOCK, Box, Budget, Tile, pooled, tiles

LEVELS = 24
"""Grey levels to a standard deviation in the levelled image."""
FINEST_NM = 0.03
_CELL = (4, 4, 4)


def check(volume: Volume, ring_nm: float) -> None:
    """Raise if tubes of this size cannot be seen in the volume."""
    voxel, diameter = volume.voxel_size_nm, ring_nm + WALL_NM
    if voxel.min() < FINEST_NM:
        raise InputError(f"a voxel size of {voxel.min():g} nm cannot be meant. Please correct --voxel-size-nm.")
    if voxel.max() > diameter / 3.5:
        raise InputError(
            f"voxels of {voxel.max():g} nm are too coarse to show a tube of {diameter:g} nm, which takes "
            f"{diameter / 3.5:.1f} nm or finer. Use a less binned tomogram, or correct --voxel-size-nm."
        )
    for name, count, size in zip("zyx", volume.shape, voxel):
        if count * size < diameter:
            raise InputError(
                f"the volume has {count} slice{'s' * (count > 1)} ({count * size:.1f} nm) along {name}, less than a "
                f"tube is wide. Tracing needs a 3D tomogram with at least {np.ceil(diameter / size):.0f} slices of "
                f"{size:g} nm. If that size is wrong, correct --voxel-size-nm."
            )
    limits.VOXELS.check(prod(volume.shape))


def binning(volume: Volume, ring_nm: float) -> NDArray[np.int64]:
    """Return the largest whole factors that leave more than five voxels across the ring."""
    return np.maximum(ring_nm / 5.2 // volume.voxel_size_nm, 1).astype(int)


def _binned(data: Any, box: Box, factors: list[int], device: Device) -> Any:
    xp = device.xp
    block = xp.empty([part.stop - part.start for part in box], np.float32)
    rows, columns = (slice(part.start * factor, part.stop * factor) for part, factor in zip(box[1:], factors[1:]))
    sums = np.int16 if data.dtype.itemsize == 1 and np.prod(factors) <= 128 else np.float32
    step = max((16 if isinstance(data, np.ndarray) else 128) // factors[0], 1)  # lazy arrays unpack whole chunks
    for z in range(0, len(block), step):
        planes = slice((box[0].start + z) * factors[0], min(box[0].start + z + step, box[0].stop) * factors[0])
        raw = np.asarray(data[planes, rows, columns])
        with np.errstate(invalid="ignore", over="ignore"):
            block[z : z + step] = pooled(xp.asarray(raw, raw.dtype.newbyteorder("=")), factors, xp.add, sums)
    return block


def _unmap_pages(data: Any) -> None:
    """Hand back what has been read of a large mapped file. Job schedulers would count it as the process's memory."""
    while isinstance(getattr(data, "base", None), np.ndarray):
        data = data.base
    if isinstance(data, np.memmap) and data.mode == "r" and data.nbytes > 1e9 and hasattr(mmap, "MADV_DONTNEED"):
        cast(mmap.mmap, data.base).madvise(mmap.MADV_DONTNEED)


def _enlarged(cells: Any, shape: tuple[int, ...], xp: Any, linear: bool = True) -> Any:
    """Return values for the voxels from values for their cells."""
    if not linear:
        return cells.repeat(4, 0)[: shape[0]].repeat(4, 1)[:, : shape[1]].repeat(4, 2)[:, :, : shape[2]]
    z, y, x = (
        xp.maximum(1 - abs(xp.clip((xp.arange(n) - 1.5) / 4, 0, m - 1)[:, None] - xp.arange(m)), 0).astype(np.float32)
        for n, m in zip(shape, cells.shape)
    )
    return (z @ (y @ (cells @ x.T)).reshape(len(cells), -1)).reshape(shape)


def _recorded(block: Any, device: Device) -> Any:
    """Return which voxels are neither NaN nor padding, or None if that is all of them."""
    xp = device.xp
    high, low = pooled(block, _CELL, xp.maximum), pooled(block, _CELL, xp.minimum)
    flat = high == low
    views = block[:, ::5, ::5], block[::5, :, ::5].swapaxes(0, 1), block[::5, ::5].swapaxes(0, 2)
    planes = [(view == view[:, :1, :1]).all(axis=(1, 2)) for view in views]
    if xp.isfinite(high + low).all() and not flat.any() and not any(each.any() for each in planes):
        return None
    value = device.ndimage.maximum_filter(xp.where(flat, high, -np.inf), 3)
    padding = block == _enlarged(value, block.shape, xp, linear=False)
    padding |= planes[0][:, None, None] | planes[1][:, None] | planes[2]
    if (~padding).sum() < 0.6 * 64 * (~flat).sum():
        return xp.isfinite(block)  # thin things on a flat ground: a drawing without noise
    for axis in range(3):  # the voxels beside padding may be binned with it
        view = padding.swapaxes(0, axis)
        view[1:] |= view[:-1].copy()
        view[:-1] |= view[1:].copy()
    return xp.isfinite(block) & ~padding


def _levelled(block: Any, window: NDArray[np.float64], device: Device) -> Any:
    """Subtract the local mean and divide by the local standard deviation. `window` is a Gaussian's width in voxels."""
    xp, recorded = device.xp, _recorded(block, device)
    if recorded is None:
        z, y, x = (pooled(xp.ones(n, np.float32), [4], xp.add) for n in block.shape)
        counts = z[:, None, None] * y[:, None] * x
    else:
        block[~recorded] = 0
        counts = pooled(recorded, _CELL, xp.add, np.float32)

    def local_mean(values: Any, width: NDArray[np.float64]) -> Any:
        cells = pooled(values, _CELL, xp.add).astype(float), counts.astype(float)
        sums, weights = (device.ndimage.gaussian_filter(each, (width / 4).tolist(), mode="constant") for each in cells)
        return (sums / xp.maximum(weights, 1e-30)).astype(np.float32)

    block -= _enlarged(local_mean(block, 2 * window), block.shape, xp)
    if recorded is not None:
        block *= recorded
    variance = local_mean(block * block, window)
    floor = 0.05 * (variance * counts).sum() / xp.maximum(counts.sum(), 1) + np.float32(1e-36)
    block *= _enlarged(LEVELS / xp.sqrt(variance + floor), block.shape, xp)
    return block


def to_bytes(values: Any, device: Device) -> NDArray[np.int8]:
    """Round floats, in place, and return them as signed bytes on the host."""
    device.xp.rint(values, out=values)
    return device.to_host(device.xp.clip(values, -127, 127, out=values).astype(np.int8))


def level(volume: Volume, ring_nm: float, budget: Budget, progress: Progress) -> Volume:
    """Return the working image: signed bytes of local mean zero and local variance one, and zero where it is blank.

    Dividing by the local contrast keeps dark granules and beads from outshining faint tubes.
    """
    factors = binning(volume, ring_nm)
    data, voxel = volume.data, volume.voxel_size_nm * factors
    image, window = budget.array((volume.shape // factors).tolist(), np.int8), ring_nm / 2.1 / voxel

    def work(device: Device, tile: Tile) -> NDArray[np.int8]:
        block = _binned(data, tile.outer, factors.tolist(), device)
        if tile.core[2].start == 0:
            _unmap_pages(data)
        return to_bytes(_levelled(block, window, device), device)[tile.inner]

    blocks = tiles(image.shape, BLOCK, 4 * np.ceil(window).astype(int))
    for tile, block in budget.tiled(work, blocks, "Reading", progress):
        image[tile.core] = block
    _unmap_pages(data)
    return Volume(image, voxel, volume.to_nm((factors - 1) / 2))
