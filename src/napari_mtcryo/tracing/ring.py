"""The cross-section of a tube as an isotropic filter.

By the projection theorem, summing the filtered volume along a line is the same as correlating with a hollow cylinder
along that line. So one filter serves all directions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from napari_mtcryo.core.progress import Progress
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.device import Device
from napari_mtcryo.tracing.levelling import LEVELS, to_bytes
from napari_mtcryo.tracing.parameters import WALL_NM
from napari_mtcryo.tracing.spectrum import Spectrum
from napari_mtcryo.tracing.tiles import BLOCK, Budget, Tile, tiles

RESPONSE_LEVELS = 16
"""Grey levels to a standard deviation in the response."""


def transfer(frequency: NDArray[Any], ring_nm: float) -> NDArray[np.float64]:
    """Return the 2D Fourier transform of a slightly blurred ring, less its mean over a disc a little larger."""

    def disc(diameter: float) -> NDArray[np.float64]:
        phase = np.maximum(np.pi * frequency * diameter, 1e-6)
        return special.j1(phase) / phase

    outer, inner = ring_nm + WALL_NM, ring_nm - WALL_NM
    wall = (outer**2 * disc(outer) - inner**2 * disc(inner)) / (outer**2 - inner**2)
    return (wall - disc(outer + 5)) * np.exp(-2 * np.pi**2 * frequency**2)


def _gains(frequency: NDArray[Any], measured: Spectrum, ring_nm: float) -> NDArray[np.float64]:
    """Return the ring's transfer, scaled to the response's grey levels and a little weaker where the image is strong.

    Whitening fully would let through the fine noise of smooth tomograms, in which the tubes have no such detail.
    """
    radius = np.linalg.norm(measured.frequencies, axis=1)
    shell = np.rint(radius * ring_nm * 5).astype(int)
    counts = np.bincount(shell)
    middles, power = (np.bincount(shell, each)[counts > 0] / counts[counts > 0] for each in (radius, measured.power))
    weight = np.clip(power / np.interp(1 / ring_nm, middles, power), 0.1, 30) ** -0.3
    gains = transfer(frequency, ring_nm) * np.interp(frequency, middles, weight)
    return gains * RESPONSE_LEVELS / LEVELS / np.sqrt(measured.power @ np.interp(radius, frequency, gains) ** 2)


def respond(
    image: Volume, measured: Spectrum, ring_nm: float, sign: int, budget: Budget, progress: Progress
) -> NDArray[np.int8]:
    """Return the filtered image, which is high on the axis of a bright (`sign` 1) or dark (-1) tube."""
    data, voxel = image.data, image.voxel_size_nm
    response, halo = budget.array(image.shape, np.int8), np.ceil((ring_nm / 2 + 10) / voxel).astype(int)
    step = np.float32(np.linalg.norm(0.5 / voxel) / 4000)
    table = sign * _gains((np.arange(4002) + 0.5) * step, measured, ring_nm)
    blocks = tiles(image.shape, BLOCK, halo)
    # One transform size for all blocks. A block at the volume's edge is followed by zeros, which its start wraps onto.
    sizes = np.max([[part.stop for part in tile.inner] for tile in blocks], axis=0) + halo
    shape = [fft.next_fast_len(int(n), real=True) for n in sizes]

    kernels: list[Any] = []  # made once, where the work is done

    def work(device: Device, tile: Tile) -> NDArray[np.int8]:
        xp = device.xp
        if not kernels:
            axes = *map(fft.fftfreq, shape[:2], voxel), fft.rfftfreq(shape[2], voxel[2])
            kz, ky, kx = (xp.asarray((k / step) ** 2, np.float32) for k in axes)
            kernels.append(
                xp.asarray(table, np.float32)[xp.sqrt(kz[:, None, None] + ky[:, None] + kx).astype(np.int32)]
            )
        piece, block = data[tile.outer], xp.zeros(shape, np.float32)
        block[tuple(map(slice, piece.shape))] = xp.asarray(piece)
        block = device.fft.rfftn(block)
        block *= kernels[0]
        for axis in (0, 1):  # in place, and leaving out the halo as soon as that is possible
            block = device.fft.ifft(block, axis=axis, overwrite_x=True)[(slice(None),) * axis + (tile.inner[axis],)]
        return to_bytes(device.fft.irfft(block, shape[2]), device)[:, :, tile.inner[2]]

    for tile, block in budget.tiled(work, blocks, "Filtering", progress):
        response[tile.core] = block
    return response
