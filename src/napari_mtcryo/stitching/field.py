"""The smooth displacement that is left after an affine map: a Gaussian process, solved from near neighbours only.

This is the M-step of coherent point drift. Solving it at each place from a few anchors makes its cost linear, gives
each prediction a variance, and lets an end be predicted without its own link.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import cKDTree

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.stitching.plane import Floats, Indices, Points, as_yx, cells, squared

SCALES_NM = np.array([150.0, 400.0, 1100.0])
USUAL_WARP = np.array([11.0, 15.0, 50.0]) ** 2
"""The variance at each scale, in nm², before any is measured."""
_NEAR, _FAR = 10, 6


class Anchors(NamedTuple):
    """Measurements of the displacement. Each sees it across a line fully, and along it by the line's slope."""

    point: Points
    bearing: Points
    slope: Floats
    miss: Floats
    """(2, m): how far the two lines miss each other, sideways and vertically."""
    noise: Floats
    """(2, m): the variance of that."""
    owner: Indices


class Shifts(NamedTuple):
    """The predicted displacement at some points."""

    mean: Points
    variance: Floats
    """The mean of the variances in all directions."""
    excess: Points
    """In the direction `e`, the variance is greater by the real part of `excess * conj(e)**2`."""
    turn: Points
    skew: Points
    """With `turn`, the displacement's derivative, as in `Affine`."""
    for_gap: Points
    """How `mean` would change for each nm of gap."""

    def take(self, rows: np.ndarray) -> "Shifts":
        return Shifts(*(column[rows] for column in self))


def predict(
    anchors: Anchors, warp: Floats, strain: float, points: Points, owners: Indices, blind_nm: float = 0.0
) -> Shifts:
    """Predict from the anchors that have another owner and lie further off than `blind_nm`.

    `warp` has a variance for each of `SCALES_NM`, and `strain` is the variance of the affine map's linear part.
    """
    by_noise = np.argsort(anchors.noise[0], kind="stable")
    sparse = by_noise[cells(anchors.point[by_noise], 300.0)[0]]
    places, known = as_yx(points), as_yx(anchors.point)
    near = cKDTree(known).query(places, range(1, min(_NEAR + (14 if blind_nm else 2), len(known)) + 1))[1]
    far = sparse[cKDTree(known[sparse]).query(places, range(1, min(2 * _FAR, len(sparse)) + 1))[1]]
    centre = anchors.point.mean()
    seen = np.stack([1j * anchors.bearing, anchors.slope * anchors.bearing])
    values = np.stack([-anchors.miss, [np.zeros_like(anchors.slope), np.sqrt(1 - anchors.slope**2)]])
    mean, variance, excess, turn, skew, for_gap = _krige(
        points - centre, owners, np.c_[near, far], near.shape[1], anchors.point - centre, anchors.owner,
        seen, values, np.ascontiguousarray(anchors.noise), warp, strain, blind_nm,
    )  # fmt: skip
    return Shifts(mean, variance.real, excess, turn, skew, for_gap)


def measure_warp(anchors: Anchors) -> Floats:
    """Return the variance at each scale, from how the sideways misses of two anchors differ with their distance."""
    count = len(anchors.point)
    if count < 12:
        return USUAL_WARP
    rng = np.random.default_rng(0)
    first = rng.permutation(count)[:1000]
    places = as_yx(anchors.point)
    ranks = [rank for rank in (2, 3, 4, 6, 8, 12, 18, 27, 40) if rank <= count]
    second = np.c_[cKDTree(places).query(places[first], ranks)[1], rng.integers(count, size=(len(first), 6))]
    i, j = np.repeat(first, second.shape[1]), second.ravel()
    relative = anchors.bearing[j] * anchors.bearing[i].conj()
    usable = (np.abs(relative.imag) < anchors.slope[j] + 0.05) & (anchors.owner[i] != anchors.owner[j])
    i, j, relative = i[usable], j[usable], relative[usable]
    other = anchors.miss[0, j] * relative.real + anchors.miss[1, j] / np.maximum(anchors.slope[j], 0.05) * relative.imag
    halves, apart = (anchors.miss[0, i] - other) ** 2 / 2, squared(anchors.point[i] - anchors.point[j])
    band = np.digitize(apart, (50 * 1.5 ** np.arange(10)) ** 2)
    design, target = list(np.c_[np.diag(1 / USUAL_WARP), np.zeros(3)] * 0.5), [0.5] * 3
    for members in (band == k for k in range(11)):
        if members.sum() >= 10:
            value = np.minimum(halves[members], 16 * np.median(halves[members])).mean() + 1
            weight = np.sqrt(min(members.sum(), count, 200) / 4)
            rises = 1 - np.exp(-apart[members, None] / (2 * SCALES_NM**2)).mean(0)
            design.append(np.r_[rises, 1] * weight / value)
            target.append(weight)
    return np.maximum(nnls(np.array(design), np.array(target))[0][:3], USUAL_WARP / [25, 25, 9])


@kernel
def covariance(first: complex, second: complex, warp: Floats, strain: float) -> tuple[float, complex]:
    """Return the covariance of the displacement at two points, and its gradient at the first."""
    offset = second - first
    apart = offset.real**2 + offset.imag**2
    value, pull = strain * (first.real * second.real + first.imag * second.imag), 0.0
    for k in range(3):
        exponent = apart / (2 * SCALES_NM[k] ** 2)
        if exponent < 14:
            term = warp[k] * np.exp(-exponent)
            value += term
            pull += term / SCALES_NM[k] ** 2
    return value, pull * offset + strain * second


@kernel
def _krige(
    points: Points,
    owners: Indices,
    choices: Indices,
    near_choices: int,
    known: Points,
    known_owner: Indices,
    seen: Points,
    values: Floats,
    noise: Floats,
    warp: Floats,
    strain: float,
    blind: float,
) -> Points:
    """Return the rows of `Shifts`. Right-hand sides are extra rows of the matrix, which Cholesky then whitens."""
    result = np.zeros((6, len(points)), np.complex128)
    used = np.empty(_NEAR + _FAR, np.int64)
    rows = np.empty((2 * len(used) + 8, 2 * len(used)))
    sums = np.empty((8, 4))
    for q in range(len(points)):
        count = 0
        for c in range(choices.shape[1]):
            m = choices[q, c]
            offset = known[m] - points[q]
            fresh = known_owner[m] != owners[q] and offset.real**2 + offset.imag**2 >= blind**2
            for k in range(count):
                fresh &= used[k] != m
            if fresh and count < (_NEAR if c < near_choices else len(used)):
                used[count] = m
                count += 1
        size = 2 * count
        for k in range(count):
            m = used[k]
            for other in range(k + 1):
                shared = covariance(known[m], known[used[other]], warp, strain)[0]
                for s in range(2):
                    for t in range(2):
                        rows[2 * k + s, 2 * other + t] = shared * (seen[s, m] * seen[t, used[other]].conjugate()).real
            shared, gradient = covariance(points[q], known[m], warp, strain)
            for s in range(2):
                column = 2 * k + s
                rows[column, column] += noise[s, m]
                rows[size, column], rows[size + 1, column] = values[0, s, m], values[1, s, m]
                for r, factor in enumerate((shared, gradient.real, gradient.imag)):
                    rows[size + 2 + 2 * r, column] = factor * seen[s, m].real
                    rows[size + 3 + 2 * r, column] = factor * seen[s, m].imag
        for column in range(size):
            scale = 1.0
            for r in range(column, size + 8):
                left = rows[r, column]
                for k in range(column):
                    left -= rows[r, k] * rows[column, k]
                if r == column:
                    scale = 1 / np.sqrt(max(left, 1e-6))
                rows[r, column] = left * scale
        for r in range(2, 8):
            for c in range(4):
                total = 0.0
                for k in range(size):
                    total += rows[size + r, k] * rows[size + c, k]
                sums[r, c] = total
        by_y, by_x = complex(sums[4, 0], sums[5, 0]), complex(sums[6, 0], sums[7, 0])
        result[0, q], result[5, q] = complex(sums[2, 0], sums[3, 0]), complex(sums[2, 1], sums[3, 1])
        result[1, q] = covariance(points[q], points[q], warp, strain)[0] - (sums[2, 2] + sums[3, 3]) / 2
        result[2, q] = complex((sums[3, 3] - sums[2, 2]) / 2, -sums[2, 3])
        result[3, q], result[4, q] = (by_y - 1j * by_x) * 0.5, (by_y + 1j * by_x) * 0.5
    return result
