"""Sum the response along every direction, and keep each cell's best score and direction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.progress import Progress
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


def sweep(
    response: NDArray[np.int8],
    fans: list[Fan],
    noise: NDArray[np.float64],
    budget: Budget,
    progress: Progress,
    largest: tuple[int, int, int] = TILE,
) -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    """Return the score and the row of DIRECTIONS for cells of two voxels a side. The tiling does not change them."""
    device, xp = budget.device, budget.device.xp
    cells = [-(-n // 2) for n in response.shape]
    score, direction = budget.array(cells, np.uint8), budget.array(cells, np.int16)
    reaches = [abs(fan.offsets).max(axis=(0, 1)) + 1 for fan in fans]
    halo = int(np.max(reaches)) + 2

    def work(tile: Tile) -> None:
        size = [part.stop - part.start for part in tile.core]
        piece, padded = xp.asarray(response[tile.outer]), xp.zeros([n + 2 * halo for n in size], np.int8)
        padded[tuple(slice(halo - part.start, halo - part.start + n) for part, n in zip(tile.inner, piece.shape))] = (
            _coarse(piece)
        )
        best = xp.zeros([-(-n // 2) for n in size], np.int32)
        for fan, order, reach in zip(fans, AXIS_ORDERS, reaches):
            window = [slice(halo - rim, halo + size[axis] + rim) for axis, rim in zip(order, reach.tolist())]
            window[0] = slice(window[0].start + 2, window[0].stop + 2)  # try the third plane of every four
            levels = xp.ascontiguousarray(padded.transpose(order)[tuple(window)])
            gains = np.rint(256 * SCORE_LEVELS / (noise[fan.directions[fan.starts[:-1]]] * _SUM_OF_ONES)).astype(
                np.int64
            )
            keys = device.best_sums(levels, (int(reach[0]), int(reach[1])), fan, gains)
            keys = pooled(keys[:, :, reach[2] : -reach[2]], (1, 2, 2), xp.maximum)
            codes = np.arange(1 << 16)
            table = (codes >> 9 << 16) + fan.directions[np.minimum(codes & 511, len(fan.directions) - 1)]
            keys, turned = xp.asarray(table, np.int32)[keys], best.transpose(order)
            for half in (turned[0::2], turned[1::2]):
                xp.maximum(half, keys[: len(half)], out=half)
        box = tuple(slice(part.start // 2, -(-part.stop // 2)) for part in tile.core)
        score[box] = device.to_host((best >> 16).astype(np.uint8))
        direction[box] = device.to_host(best.astype(np.int16))

    budget.each(work, tiles(response.shape, largest, halo), "Matching", progress)
    return score, direction
