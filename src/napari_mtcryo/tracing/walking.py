"""The kernels that find seeds, follow the response's ridge from one, and mark where it went.

Positions are fractional voxel indices, directions are unit vectors in space, and `ring` is a ring's diameter in voxels
along each axis.
"""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.tracing.sampling import Bytes, Floats, Pattern, Singles, pattern_of, sample_one

NEAR, CORE = 1, 2
"""Marks on the cells around a followed line: no new seed may start there, and no line may run along there."""
STEP_IN_RINGS = 0.8
TAPS = 12
_WEAK = 2.7  # noise levels
_PATIENCE = 4  # weak steps in a row

Moves = tuple[Floats, Pattern]
"""(k, 3) two sideways components and a price in noise levels, and the taps of the line that each move gives."""


def _discs(*circles: tuple[float, int]) -> NDArray[np.complex128]:
    return np.concatenate([radius * np.exp(2j * np.pi * (np.arange(n) + n / 4) / n) for radius, n in circles])


def _moves(sideways: NDArray[np.complex128], price: float, along: Floats, growth: Floats) -> Moves:
    aside = sideways[:, None] * growth
    taps = np.column_stack([np.tile(along, len(aside)), aside.real.ravel(), aside.imag.ravel()])
    return np.column_stack([sideways.real, sideways.imag, price * abs(sideways)]), pattern_of(taps)


def moves() -> tuple[Moves, Moves, Moves]:
    """Return the turns of a step, which look four rings ahead, its sideways shifts, and those of a seed."""
    ahead, even = (np.arange(TAPS) + 0.5) * 4 / TAPS, np.ones(TAPS)
    return (
        _moves(_discs((0, 1), (0.04, 6), (0.09, 9), (0.16, 12)), 7, ahead, ahead),
        _moves(_discs((0, 1), (0.08, 6)), 0, ahead - 2, even),
        _moves(_discs((0, 1), (0.1, 6), (0.21, 12), (0.33, 16)), 0, ahead - 2, even),
    )


@kernel
def _best(volume: Bytes, at: Floats, frame: Floats, options: Moves, noise: float, values: Singles) -> tuple[int, float]:
    """Return the move whose line is highest less its price, and that line's height in noise levels."""
    table, pattern = options
    sample_one(volume, at, frame, pattern, values)
    best, chosen = -1e9, 0
    for k in range(len(table)):
        total = 0.0
        for tap in range(TAPS):
            total += values[k * TAPS + tap]
        if total / noise - table[k, 2] > best:
            best, chosen = total / noise - table[k, 2], k
    return chosen, best + table[chosen, 2]


@kernel
def _aim(frame: Floats, ring: Floats, z: float, y: float, x: float) -> None:
    """Fill `frame` with a ring's length, in voxels, along the direction zyx and two across it."""
    size = np.sqrt(z * z + y * y + x * x)
    z, y, x = z / size, y / size, x / size
    a, b, c = (0.0, x, -y) if abs(z) < 0.9 else (y, -z, 0.0)
    size = np.sqrt(a * a + b * b + c * c)
    a, b, c = a / size, b / size, c / size
    frame[0, 0], frame[0, 1], frame[0, 2] = z * ring[0], y * ring[1], x * ring[2]
    frame[1, 0], frame[1, 1], frame[1, 2] = a * ring[0], b * ring[1], c * ring[2]
    frame[2, 0], frame[2, 1] = (y * c - x * b) * ring[0], (x * a - z * c) * ring[1]
    frame[2, 2] = (z * b - y * a) * ring[2]


@kernel
def follow(
    volume: Bytes,
    seed: Floats,
    heading: Floats,
    ring: Floats,
    noise: float,
    options: tuple[Moves, Moves, Moves],
    marks: NDArray[np.uint8],
    space: tuple[Floats, Singles],
    out: Floats,
) -> int:
    """Walk from a seed, write each step's position and strength to `out`, and return how many there are.

    The walk goes on for a while where it is weak; what is tube is decided later. It stops at the volume's edge, when
    it runs along a marked line, and when it comes round to where it was a power of two steps in.
    """
    (frame, values), turns = space, options[0][0]
    at, weak, shared, earlier = frame[3], 0, 0, 0
    at[0], at[1], at[2] = seed[0], seed[1], seed[2]
    _aim(frame, ring, heading[0], heading[1], heading[2])
    for step in range(len(out)):
        shifts = options[1] if step else options[2]
        k, out[step, 3] = _best(volume, at, frame, shifts, noise, values)
        outside, apart = False, 0.0
        for axis in range(3):
            at[axis] += shifts[0][k, 0] * frame[1, axis] + shifts[0][k, 1] * frame[2, axis]
            out[step, axis] = at[axis]
            outside |= not -2.5 < at[axis] < volume.shape[axis] + 1.5
            apart += ((at[axis] - out[earlier, axis]) / ring[axis]) ** 2
        k, ahead = _best(volume, at, frame, options[0], noise, values)
        i, j, m = max(int(at[0] + 0.5) // 2, 0), max(int(at[1] + 0.5) // 2, 0), max(int(at[2] + 0.5) // 2, 0)
        mark = marks[min(i, marks.shape[0] - 1), min(j, marks.shape[1] - 1), min(m, marks.shape[2] - 1)]
        weak, shared = (weak + 1) * (ahead < _WEAK), (shared + 1) * (mark >= CORE)
        if outside or weak > _PATIENCE or shared > 3 or (apart < 1 and step > earlier + 8):
            return step + 1
        earlier = step if step > 2 * earlier else earlier
        a, b = 0.67 * turns[k, 0], 0.67 * turns[k, 1]
        z = (frame[0, 0] + a * frame[1, 0] + b * frame[2, 0]) / ring[0]
        y = (frame[0, 1] + a * frame[1, 1] + b * frame[2, 1]) / ring[1]
        x = (frame[0, 2] + a * frame[1, 2] + b * frame[2, 2]) / ring[2]
        _aim(frame, ring, z, y, x)
        for axis in range(3):
            at[axis] += STEP_IN_RINGS * frame[0, axis]
    return len(out)


@kernel
def claim(marks: NDArray[np.uint8], steps: Floats, ring: Floats) -> None:
    """Mark the cells around the steps that are not weak."""
    for n in range(len(steps)):
        if steps[n, 3] < _WEAK:
            continue
        z, y, x = steps[n, 0], steps[n, 1], steps[n, 2]
        for i in range(max(int(z - ring[0]) // 2, 0), min(int(z + ring[0]) // 2 + 1, marks.shape[0])):
            for j in range(max(int(y - ring[1]) // 2, 0), min(int(y + ring[1]) // 2 + 1, marks.shape[1])):
                across = ((2 * i + 0.5 - z) / ring[0]) ** 2 + ((2 * j + 0.5 - y) / ring[1]) ** 2
                for k in range(max(int(x - ring[2]) // 2, 0), min(int(x + ring[2]) // 2 + 1, marks.shape[2])):
                    distance = across + ((2 * k + 0.5 - x) / ring[2]) ** 2
                    marks[i, j, k] = max(marks[i, j, k], CORE if distance < 0.25 else NEAR * (distance < 0.85))


@kernel
def strongest_run(steps: Floats, level: float) -> float:
    """Return the largest sum of the steps' strengths above `level` over any stretch."""
    best = running = 0.0
    for n in range(len(steps)):
        running = max(running + steps[n, 3] - level, 0.0)
        best = max(best, running)
    return best


@kernel
def peaks(score: NDArray[np.uint8], low: tuple[int, int, int], threshold: int, out: NDArray[np.bool_]) -> None:
    """Flag the cells of the box from `low` that reach the threshold and that no neighbour exceeds."""
    nz, ny, nx = score.shape
    for z in range(low[0], low[0] + out.shape[0]):
        for y in range(low[1], low[1] + out.shape[1]):
            for x in range(low[2], low[2] + out.shape[2]):
                value = score[z, y, x]
                if value >= threshold:
                    top = value
                    for i in range(max(z - 1, 0), min(z + 2, nz)):
                        for j in range(max(y - 1, 0), min(y + 2, ny)):
                            for k in range(max(x - 1, 0), min(x + 2, nx)):
                                top = max(top, score[i, j, k])
                    out[z - low[0], y - low[1], x - low[2]] = top == value
