"""How much a line's sum varies by chance, direction by direction.

Scoring each direction against its own noise is what allows for the missing wedge.
"""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.tracing.strands import Ints
from napari_mtcryo.tracing.template import AXIS_ORDERS, DIRECTIONS, TAPS, Fan

_LEAST = 1.12  # keeps the sweep's gain times a sum within 16 bits


@kernel
def _probe(response: NDArray[np.int8], places: Ints, offsets: Ints, starts: Ints, out: NDArray[np.float64]) -> None:
    """Give each place and group the size of the mean along one of the group's lines, as if all of it were inside."""
    nz, ny, nx = response.shape
    for n in range(len(places)):
        for group in range(len(starts) - 1):
            line = starts[group] + n % (starts[group + 1] - starts[group])
            total = count = 0
            for tap in range(3 * TAPS):
                z, y = places[n, 0] + offsets[line, tap, 0], places[n, 1] + offsets[line, tap, 1]
                x = places[n, 2] + offsets[line, tap, 2]
                if 0 <= z < nz and 0 <= y < ny and 0 <= x < nx:
                    total, count = total + min(max(response[z, y, x], -80), 80), count + 1
            out[n, group] = abs(total) / np.sqrt(3 * TAPS * count)


def noise_levels(response: NDArray[np.int8], image: NDArray[np.int8], fans: list[Fan]) -> NDArray[np.float64]:
    """Return the standard deviation of the response's mean along each of the DIRECTIONS, blank regions apart."""
    places = np.random.default_rng(0).integers(response.shape, size=(8000, 3))
    places = np.ascontiguousarray(places[image[*places.T] != 0][: int(np.clip(response.size / 2000, 400, 2000))])
    noise = np.full(len(DIRECTIONS), _LEAST)
    for fan, order in zip(fans if len(places) else (), AXIS_ORDERS):
        sizes = np.empty((len(places), len(fan.taps)))
        _probe(response, places, np.ascontiguousarray(fan.offsets[..., np.argsort(order)]), fan.starts, sizes)
        deviations = 1.27 * np.minimum(sizes, 3.3 * sizes.mean(axis=0)).mean(axis=0)  # tubes count for little
        noise[fan.directions] = np.maximum(deviations, _LEAST)[fan.groups]
    return noise
