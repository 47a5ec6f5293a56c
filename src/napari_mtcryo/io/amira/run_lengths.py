"""Amira's HxByteRLE. It has a module of its own so that numba is imported only for such files."""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.compiled import kernel


@kernel
def expand(packed: NDArray[np.uint8], out: NDArray[np.uint8]) -> tuple[int, int]:
    """Expand as many whole runs as there are, and as fit. Return the numbers of bytes used and filled."""
    used = filled = 0
    while used < len(packed):
        count, literal = int(packed[used] & 127), int(packed[used] > 127)
        size = 1 + (count if literal else 1)
        if used + size > len(packed) or filled + count > len(out):
            break
        for k in range(count):
            out[filled + k] = packed[used + 1 + k * literal]
        used, filled = used + size, filled + count
    return used, filled
