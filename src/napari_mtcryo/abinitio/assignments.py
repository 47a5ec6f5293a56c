"""The kernels that assign the points of quantised images to atoms, and keep only the sums that the sampler needs.

A pixel's chances are summed down eight lanes at once. Its points then choose a lane, and an atom within it, by
searches that run side by side and have no branch to mispredict.
"""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.compiled import kernel

F = np.float32
U = np.uint64
_REACH = 3.5  # standard deviations, beyond which an atom claims no point
_LANES = 8
_Y_BIT, _X_BIT = 17, 40  # one word tallies the number of points and the sums of their y and x


@kernel
def _falling(square: np.float32) -> np.float32:
    """Return `exp(-square)` to a part in a thousand within the reach, and zero beyond, in a form that vectorises."""
    t = square * F(-1 / 16) if square < F(_REACH**2 / 2) else F(0)
    value = F(1) + t * (F(1) + t * (F(1 / 2) + t * (F(1 / 6) + t * (F(1 / 24) + t * F(1 / 130)))))
    for _ in range(4):
        value *= value
    return value if square < F(_REACH**2 / 2) else F(0)


@kernel
def _whole_vectors(count: np.uint64) -> np.uint64:
    return (count + U(_LANES - 1)) & ~U(_LANES - 1)


@kernel
def _list_by_row(seen: NDArray, reach: np.float32, rows: NDArray, lengths: NDArray) -> None:
    """List the atoms that reach each row of pixels, in the order of their x to a quarter of a pixel."""
    size, total = len(rows), seen.shape[1]
    bins, place, order = np.zeros(4 * size + 1, np.uint32), np.empty(total, np.uint32), np.empty(total, np.uint32)
    for k in range(total):
        place[k] = np.int32(min(max(F(4) * seen[2, k], F(0)), F(4 * size - 1)))
    for k in range(total):
        bins[place[k] + U(1)] += 1
    for b in range(4 * size):
        bins[b + 1] += bins[b]
    for k in range(total):
        order[bins[place[k]]] = k
        bins[place[k]] += 1
    lengths[:] = 0
    span = min(int(2 * reach) + 1, size)
    for atom in order:
        first = U(min(max(int(seen[1, atom] - reach + F(1)), 0), size - span))
        for y in range(first, first + U(span)):
            rows[y, lengths[y]] = atom
            lengths[y] += 1


@kernel
def _tally(
    counts: NDArray,
    seen: NDArray,
    weights: NDArray,
    sigma: float,
    stray: float,
    bits: NDArray,
    rows: NDArray,
    tallies: NDArray,
) -> tuple[float, float]:
    """Draw an atom for each point of one image, and add the point to its tally. Strays are left out.

    Return the log-likelihood, and the sum of y * y + x * x over the tallied points.
    """
    size, room, most, lanes = len(counts), rows.shape[1], counts.max() + _LANES, U(_LANES)
    reach, steep, lengths = F(_REACH * sigma), F(0.5 / sigma**2), np.empty(size, np.uint32)
    _list_by_row(seen, reach, rows, lengths)
    row_x, row_w, row_y, running = np.empty(room, F), np.empty(room, F), np.empty(room, F), np.zeros(room + _LANES, F)
    before, levels, found = np.zeros(_LANES, F), np.empty(most, F), np.empty(most, np.uint32)
    # Positive floats are ordered as their bits are, and the sign of an integer difference needs no comparison.
    running_bits, level_bits = running.view(np.int32), levels.view(np.int32)
    likelihood, squares, drawn = 0.0, 0.0, U(0)
    for y in range(size):
        row, near = rows[y], U(lengths[y])
        row[near : near + lanes] = 0
        for j in range(near):
            row_y[j], row_x[j], row_w[j] = seen[1, row[j]], seen[2, row[j]], weights[row[j]]
        for j in range(near):
            row_w[j] *= _falling(steep * (row_y[j] - F(y)) ** 2) * (steep / F(np.pi))
        row_x[near : near + lanes], row_w[near : near + lanes] = 1e6, 0
        low, high = U(0), U(0)
        for x in range(size):
            if counts[y, x] == 0:
                continue
            while row_x[low + U(3)] < F(x) - reach:
                low += U(4)
            while row_x[high] < F(x) + reach:
                high += U(4)
            depth = _whole_vectors(max(min(high, near), low) - low) // lanes
            for j in range(depth * lanes):
                running[j + lanes] = running[j] + row_w[low + j] * _falling(steep * (row_x[low + j] - F(x)) ** 2)
            mass = F(0)
            for lane in range(lanes):
                before[lane] = mass
                mass += running[depth * lanes + lane]
            likelihood += counts[y, x] * np.log(mass + F(stray))

            drawing, points, scale = U(counts[y, x]), U(0), (mass + F(stray)) * F(2.0**-24)
            for p in range(_whole_vectors(drawing)):
                levels[p] = F(np.int32(bits[drawn + p] >> 8)) * scale
            drawn += drawing
            for p in range(drawing):
                levels[points] = levels[p]
                points += U(levels[p] < mass)
            for p in range(_whole_vectors(points)):
                passed = np.int32(0)
                for lane in range(1, _LANES):
                    passed += np.int32(before[lane] <= levels[p])
                found[p] = passed
            for p in range(points):
                levels[p] -= before[found[p]]
            while depth > U(1):
                half = (depth >> U(1)) * lanes
                for p in range(points):
                    found[p] += U((running_bits[found[p] + half] - level_bits[p] - 1) >> 31) & half
                depth -= depth >> U(1)
            word = U(1) | U(y) << U(_Y_BIT) | U(x) << U(_X_BIT)
            for p in range(points):
                tallies[row[low + found[p]]] += word
            squares += points * (y * y + x * x)
    return likelihood, squares


@kernel
def assign(
    counts: NDArray,
    seen: NDArray,
    weights: NDArray,
    sigma: float,
    stray: float,
    bits: NDArray,
    normals: NDArray,
    sums: NDArray,
) -> tuple[float, float, int, int]:
    """Draw an atom and a depth for each point of (n, size, size) images, of up to 130,000 points and 64 pixels across.

    `seen` holds the atoms' (n, 3, k) depths and yx pixel indices, and `stray` the background's density in a pixel.
    `bits` has a random word for each point of each image and eight to spare. `normals` are (n, k) random numbers,
    which are replaced by each atom's number of points. Fill (n, 3, k) `sums` with the sums of those, from the centre.

    Return the log-likelihood, the points' squared distances from their atoms, how many were assigned, and how many
    degrees of freedom those squares still lack: only the mean of an atom's depths is drawn, not their scatter.
    """
    size, likelihood, squares, assigned, occupied = counts.shape[1], 0.0, 0.0, 0, 0
    rows, tallies = np.empty((size, len(weights) + 2 * _LANES), np.uint16), np.empty(len(weights), U)
    for i in range(len(counts)):
        tallies[:] = 0
        one, tallied = _tally(counts[i], seen[i], weights, sigma, stray, bits[i], rows, tallies)
        likelihood, squares = likelihood + one, squares + tallied
        for k in range(len(weights)):
            word = np.int64(tallies[k])
            number, y, x = word & (2**_Y_BIT - 1), word >> _Y_BIT & (2 ** (_X_BIT - _Y_BIT) - 1), word >> _X_BIT
            at_y, at_x, deviation = np.float64(seen[i, 1, k]), np.float64(seen[i, 2, k]), sigma * normals[i, k]
            squares += at_y * (number * at_y - 2 * y) + at_x * (number * at_x - 2 * x) + min(number, 1) * deviation**2
            sums[i, 0, k] = number * seen[i, 0, k] + np.sqrt(F(number)) * deviation
            sums[i, 1, k], sums[i, 2, k], normals[i, k] = y - number * (size // 2), x - number * (size // 2), number
            assigned, occupied = assigned + number, occupied + min(number, 1)
    return likelihood, squares, assigned, assigned - occupied
