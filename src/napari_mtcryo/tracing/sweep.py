"""Sum the response along every direction, and keep each cell's best score and direction."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.progress import Progress
from napari_mtcryo.tracing.device import Device
from napari_mtcryo.tracing.template import AXIS_ORDERS, TAPS, Fan
from napari_mtcryo.tracing.tiles import Budget, Tile, pooled, tiles

SCORE_LEVELS = 5
"""Steps of the stored score to one noise level."""
TILE = (128, 256, 512)
COARSENING = 8
"""Grey levels of the response to one level that is summed."""
_SUM_OF_ONES = 3 * TAPS / 2 / COARSENING


def _coarse(response: Any) -> Any:
    return (response.clip(-10 * COARSENING, 10 * COARSENING) + np.int8(COARSENING // 2)) >> 3


def _swept(response: NDArray[np.int8], fans: list[Fan], noise: NDArray[np.float64], device: Device, tile: Tile) -> Any:
    """Return `score << 16 | direction` for the tile's cells."""
    xp, halo, size = device.xp, _halo(fans), [part.stop - part.start for part in tile.core]
    piece, padded = xp.asarray(response[tile.outer]), xp.zeros([n + 2 * halo for n in size], np.int8)
    place = tuple(slice(halo - part.start, halo - part.start + n) for part, n in zip(tile.inner, piece.shape))
    padded[place] = _coarse(piece)
    best = xp.zeros([-(-n // 2) for n in size], np.int32)
    for fan, order in zip(fans, AXIS_ORDERS):
        reach = fan.reach.tolist()
        window = [slice(halo - rim, halo + size[axis] + rim) for axis, rim in zip(order, reach)]
        window[0] = slice(window[0].start + 2, window[0].stop + 2)  # try the third plane of every four
        levels = xp.ascontiguousarray(padded.transpose(order)[tuple(window)])
        gains = 256 * SCORE_LEVELS / (noise[fan.directions[fan.starts[:-1]]] * _SUM_OF_ONES)
        keys = device.best_sums(levels, (reach[0], reach[1]), fan, np.rint(gains).astype(np.int64))
        keys = pooled(keys[:, :, reach[2] : -reach[2]], (1, 2, 2), xp.maximum)
        codes = (np.arange(128)[:, None] << 16) + np.resize(fan.directions, 512)
        keys, turned = xp.asarray(codes.ravel(), np.int32).take(keys), best.transpose(order)
        for half in (turned[0::2], turned[1::2]):
            xp.maximum(half, keys[: len(half)], out=half)
    return device.to_host(best)


def _halo(fans: list[Fan]) -> int:
    return int(np.max([fan.reach for fan in fans])) + 2


def sweep(
    response: NDArray[np.int8],
    fans: list[Fan],
    noise: NDArray[np.float64],
    budget: Budget,
    progress: Progress,
    largest: tuple[int, int, int] = TILE,
) -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    """Return the score and the row of DIRECTIONS for cells of two voxels a side. The tiling does not change them."""
    cells, parts = [-(-n // 2) for n in response.shape], tiles(response.shape, largest, _halo(fans))
    score, direction = budget.array(cells, np.uint8), budget.array(cells, np.int16)
    for tile, best in budget.tiled(partial(_swept, response, fans, noise), parts, "Matching", progress):
        box = tuple(slice(part.start // 2, -(-part.stop // 2)) for part in tile.core)
        score[box], direction[box] = best >> 16, best & 0xFFFF
    return score, direction
