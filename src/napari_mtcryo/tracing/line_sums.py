"""The CPU's innermost kernel. `line_sums.cu` is its twin, and the two agree bit for bit.

The loops run over bytes with unsigned indices and narrow casts, which is what lets numba vectorise them.
"""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.tracing.sampling import Bytes
from napari_mtcryo.tracing.strands import Ints
from napari_mtcryo.tracing.template import PLANE_STEP, TAPS, Fan

_RUN = 4096


def best_sums(levels: Bytes, halo: tuple[int, int], fan: Fan, gains: Ints) -> NDArray[np.uint16]:
    """Return `score * 512 + direction` of the best line through each voxel of every fourth plane.

    `levels` lie in -10..10, so that twelve sum within a byte, and are padded by `halo` planes and rows, at least one
    more than a line reaches. The columns' padding stays in the result, where it means nothing. A segment is half its
    taps' sum, within -42..42, so that three fit a byte too. A group's best direction is the first with the highest
    sum, and its score is `sum * gain / 256`, from 0 to 127.
    """
    planes, rows, width = levels.shape
    keys = np.zeros((-(-(planes - 2 * halo[0]) // PLANE_STEP), rows - 2 * halo[1], width), np.uint16)
    taps, arms, reach, rims = fan.flat(rows, width)
    segments = np.empty((2 * int(reach.max()) + 1) * rows * width, np.int8)
    first = (halo[0] * rows + halo[1]) * width
    top, which = np.empty((2, _RUN), np.int8)
    flat = keys.reshape(len(keys), -1)
    _sweep(levels.ravel(), first, rows * width, taps, arms, reach, rims, fan.starts, gains, segments, top, which, flat)
    return keys


@kernel
def _sweep(
    levels: Bytes,
    first: int,
    plane: int,
    taps: Ints,
    arms: Ints,
    reach: Ints,
    rims: Ints,
    starts: Ints,
    gains: Ints,
    segments: Bytes,
    top: Bytes,
    which: Bytes,
    keys: NDArray[np.uint16],
) -> None:
    count, size = keys.shape
    for group in range(len(taps)):
        rim, ring = rims[group], 2 * reach[group] + 1
        span, gain, base = size + 2 * rim, np.uint16(gains[group]), np.uint16(starts[group])
        for newest in range(count + ring - 1):  # the segments of the last `ring` planes are kept
            at, to = first + (newest - reach[group]) * PLANE_STEP * plane - rim, np.uint64(newest % ring * span)
            for start in range(0, span, _RUN):
                length = min(_RUN, span - start)
                for i in range(length):
                    top[i] = 1
                for tap in range(0, TAPS, 4):
                    a, b = np.uint64(at + start + taps[group, tap]), np.uint64(at + start + taps[group, tap + 1])
                    c, d = np.uint64(at + start + taps[group, tap + 2]), np.uint64(at + start + taps[group, tap + 3])
                    for i in range(length):
                        x = np.uint64(i)
                        top[x] += levels[a + x] + levels[b + x] + levels[c + x] + levels[d + x]
                for i in range(length):
                    x = np.uint64(i)
                    segments[to + np.uint64(start) + x] = min(max(np.int8(top[x] >> 1), np.int8(-42)), np.int8(42))
            if newest < ring - 1:
                continue
            row = keys[newest - ring + 1]
            for start in range(0, size, _RUN):
                length = min(_RUN, size - start)
                for i in range(length):
                    top[i] = which[i] = 0
                for direction in range(starts[group], starts[group + 1]):
                    a = np.uint64((newest + 1) % ring * span + rim + start - arms[direction])
                    b = np.uint64((newest - reach[group]) % ring * span + rim + start)
                    c = np.uint64(newest % ring * span + rim + start + arms[direction])
                    member = np.int8(direction - starts[group])
                    for i in range(length):
                        x = np.uint64(i)
                        total, best = np.int8(segments[a + x] + segments[b + x] + segments[c + x]), top[x]
                        which[x] = max(which[x], np.int8(member if total > best else 0))
                        top[x] = max(total, best)
                for i in range(length):
                    x = np.uint64(i)
                    score = min(np.uint16(np.uint16(np.uint16(top[x]) * gain) >> 8), np.uint16(127))
                    key = np.uint16((score << 9) + base + np.uint16(which[x]))
                    row[np.uint64(start) + x] = max(row[np.uint64(start) + x], key)
