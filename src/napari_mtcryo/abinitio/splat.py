"""Kernels that project atoms as cubic B-splines, compare spectra, and carry the misfit back to atoms and poses.

Lengths are in pixels of the square images that are passed in. A filter later turns the splines into Gaussians.
"""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.compiled import kernel

F = np.float32


@kernel
def _footprints(atoms: NDArray, rotation: NDArray, shift: NDArray, size: int, corner: NDArray, work: NDArray) -> None:
    """Fill in each atom's first pixel, and in `work` its 4 + 4 spline values and 4 + 4 slopes along y and x."""
    corner[:] = 0
    for axis in range(2):
        a, b, c = F(rotation[axis + 1, 0]), F(rotation[axis + 1, 1]), F(rotation[axis + 1, 2])
        offset, last, stride = F(shift[axis] + size // 2 - 1), F(size - 3.001), np.uint32(size if axis == 0 else 1)
        fraction = work[16]
        for k in range(atoms.shape[1]):
            at = min(max(a * atoms[0, k] + b * atoms[1, k] + c * atoms[2, k] + offset, F(0)), last)
            whole = np.int32(at)
            fraction[k] = at - F(whole)
            corner[k] += np.uint32(whole) * stride
        v0, v1, v2, v3 = work[4 * axis], work[4 * axis + 1], work[4 * axis + 2], work[4 * axis + 3]
        for k in range(atoms.shape[1]):
            t = fraction[k]
            u = F(1) - t
            v0[k], v3[k] = u * u * u * F(1 / 6), t * t * t * F(1 / 6)
            v1[k], v2[k] = F(2 / 3) - t * t * (F(1) - F(0.5) * t), F(2 / 3) - u * u * (F(1) - F(0.5) * u)
        v0, v1, v2, v3 = work[4 * axis + 8], work[4 * axis + 9], work[4 * axis + 10], work[4 * axis + 11]
        for k in range(atoms.shape[1]):
            t = fraction[k]
            u = F(1) - t
            v0[k], v1[k], v2[k], v3[k] = (
                F(-0.5) * u * u,
                t * (F(1.5) * t - F(2)),
                u * (F(2) - F(1.5) * u),
                F(0.5) * t * t,
            )


@kernel
def splat(atoms: NDArray, rotations: NDArray, shifts: NDArray, size: int) -> NDArray:
    """Return (n, size, size) projections of `atoms`, whose four rows are z, y, x and weight."""
    count = atoms.shape[1]
    images = np.zeros((len(rotations), size * size), F)
    corner, work = np.empty(count, np.uint32), np.empty((17, count), F)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for i in range(len(rotations)):
        _footprints(atoms, rotations[i], shifts[i], size, corner, work)
        image = images[i]
        for k in range(count):
            weight, at = atoms[3, k], np.uint64(corner[k])
            x0, x1, x2, x3 = weight * work[4, k], weight * work[5, k], weight * work[6, k], weight * work[7, k]
            for row in range(4):
                y = work[row, k]
                image[at] += y * x0
                image[at + one] += y * x1
                image[at + two] += y * x2
                image[at + three] += y * x3
                at += np.uint64(size)
    return images.reshape(len(rotations), size, size)


@kernel
def gather(atoms: NDArray, rotations: NDArray, shifts: NDArray, images: NDArray) -> tuple[NDArray, NDArray]:
    """Return the derivatives of `(splat(...) * images).sum()`.

    They are (4, k) by the rows of `atoms`, and (n, 5) by a small turn about each image's own axes and by its shift.
    """
    count, size = atoms.shape[1], images.shape[1]
    by_atom, by_pose = np.zeros((4, count), F), np.zeros((len(rotations), 5))
    corner, work = np.empty(count, np.uint32), np.empty((17, count), F)
    pull_y, pull_x = np.empty(count, F), np.empty(count, F)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for i in range(len(rotations)):
        _footprints(atoms, rotations[i], shifts[i], size, corner, work)
        image = images[i].ravel()
        for k in range(count):
            at = np.uint64(corner[k])
            value, dy, dx = F(0), F(0), F(0)
            for row in range(4):
                a, b, c, d = image[at], image[at + one], image[at + two], image[at + three]
                along = a * work[4, k] + b * work[5, k] + c * work[6, k] + d * work[7, k]
                value += along * work[row, k]
                dy += along * work[8 + row, k]
                dx += (a * work[12, k] + b * work[13, k] + c * work[14, k] + d * work[15, k]) * work[row, k]
                at += np.uint64(size)
            by_atom[3, k] += value
            pull_y[k], pull_x[k] = dy * atoms[3, k], dx * atoms[3, k]
        rotation = rotations[i]
        for axis in range(3):
            up, right, moment_y, moment_x = F(rotation[1, axis]), F(rotation[2, axis]), F(0), F(0)
            force, position = by_atom[axis], atoms[axis]
            for k in range(count):
                force[k] += up * pull_y[k] + right * pull_x[k]
                moment_y += position[k] * pull_y[k]
                moment_x += position[k] * pull_x[k]
            by_pose[i, 0] += rotation[1, axis] * moment_x - rotation[2, axis] * moment_y
            by_pose[i, 1] -= rotation[0, axis] * moment_x
            by_pose[i, 2] += rotation[0, axis] * moment_y
        total_y, total_x = F(0), F(0)
        for k in range(count):
            total_y += pull_y[k]
            total_x += pull_x[k]
        by_pose[i, 3], by_pose[i, 4] = total_y, total_x
    return by_atom, by_pose


@kernel
def compare(
    model: NDArray, data: NDArray, transfer: NDArray, precision: NDArray, gains: NDArray, trust: NDArray
) -> tuple[float, NDArray, NDArray]:
    """Return half the sum of `trust * precision * (gains * transfer * model - data) ** 2`, and two of its derivatives.

    They are by the logarithms of the (n,) gains and by the (m,) transfer. The (n, m) model is overwritten by a third.
    """
    misfit, by_gain, by_transfer = 0.0, np.empty(len(model)), np.zeros(len(transfer), F)
    for i in range(len(model)):
        gain, weight, squares, overlap = F(gains[i]), F(trust[i]), F(0), F(0)
        row, target = model[i], data[i]
        for m in range(len(transfer)):
            scaled = gain * row[m]
            residual = scaled * transfer[m] - target[m]
            pull = weight * precision[m] * residual
            squares += pull * residual
            overlap += pull * scaled * transfer[m]
            by_transfer[m] += pull * scaled
            row[m] = pull * gain * transfer[m]
        misfit += 0.5 * float(squares)
        by_gain[i] = overlap
    return misfit, by_gain, by_transfer


@kernel
def turned(rotations: NDArray, turns: NDArray) -> NDArray:
    """Return the rotations, each followed by the one whose quaternion is proportional to `(1, turn / 2)`."""
    result = np.empty_like(rotations)
    for i in range(len(rotations)):
        a, b, c = turns[i, 0] / 2, turns[i, 1] / 2, turns[i, 2] / 2
        scale = 2 / (1 + a * a + b * b + c * c)
        for j in range(3):
            u, v, w = rotations[i, 0, j], rotations[i, 1, j], rotations[i, 2, j]
            p, q, r = b * w - c * v, c * u - a * w, a * v - b * u
            result[i, 0, j] = u + scale * (p + b * r - c * q)
            result[i, 1, j] = v + scale * (q + c * p - a * r)
            result[i, 2, j] = w + scale * (r + a * q - b * p)
    return result


@kernel
def by_turns(turns: NDArray, torques: NDArray) -> NDArray:
    """Return derivatives by the `turns` of `turned`, from those by a small turn of its result."""
    result = np.empty((len(turns), 3))
    for i in range(len(turns)):
        a, b, c = turns[i, 0] / 2, turns[i, 1] / 2, turns[i, 2] / 2
        u, v, w = torques[i, 0], torques[i, 1], torques[i, 2]
        scale = 1 / (1 + a * a + b * b + c * c)
        result[i, 0] = scale * (u - b * w + c * v)
        result[i, 1] = scale * (v - c * u + a * w)
        result[i, 2] = scale * (w - a * v + b * u)
    return result
