"""Geometry in a section's plane, where a point or a vector is the complex number y + ix, in nm."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]
Indices = NDArray[np.int64]


def as_complex(yx: Floats) -> Points:
    return yx[..., 0] + 1j * yx[..., 1]


def as_yx(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def squared(vectors: Points) -> Floats:
    return vectors.real**2 + vectors.imag**2


def cells(points: Points, size_nm: float) -> tuple[Indices, Indices]:
    """Return the first point in each square of a grid that holds any, and the number of each point's square."""
    key = np.floor(points.real / size_nm).astype(np.int64) * 2**31 + np.floor(points.imag / size_nm).astype(np.int64)
    _, first, cell = np.unique(key, return_index=True, return_inverse=True)
    return first, cell


class Affine(NamedTuple):
    """The map `turn * p + skew * conj(p) + shift`. A similarity has no skew, and a mirrored one has no turn."""

    turn: complex = 1
    skew: complex = 0
    shift: complex = 0

    def __call__(self, points: Points) -> Points:
        return self.vectors(points) + self.shift

    def vectors(self, vectors: Points) -> Points:
        return self.turn * vectors + self.skew * np.conj(vectors)

    def after(self, first: "Affine") -> "Affine":
        """Return the map that applies `first` and then this one."""
        return Affine.from_matrix(self.matrix @ first.matrix)

    def through(self, source: complex, target: complex) -> "Affine":
        """Return this map, shifted so that `source` lands on `target`."""
        return self._replace(shift=target - self.turn * source - self.skew * source.conjugate())

    @property
    def inverse(self) -> "Affine":
        return Affine.from_matrix(np.linalg.inv(self.matrix))

    @property
    def mirrors(self) -> bool:
        return bool(abs(self.skew) > abs(self.turn))

    @property
    def stretches(self) -> tuple[float, float]:
        """The least and the greatest factor by which lengths change."""
        return abs(abs(self.turn) - abs(self.skew)), abs(self.turn) + abs(self.skew)

    @property
    def angle_deg(self) -> float:
        """The rotation from x towards y, after any mirroring."""
        return float(-np.angle(self.skew if self.mirrors else self.turn, deg=True))

    @property
    def matrix(self) -> Floats:
        """The 3 x 3 matrix that acts on (y, x, 1)."""
        columns = np.array([self.turn + self.skew, 1j * (self.turn - self.skew), self.shift])
        return np.array([columns.real, columns.imag, [0, 0, 1]])

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "Affine":
        y, x, shift = matrix[0] + 1j * matrix[1]
        return cls((y - 1j * x) / 2, (y + 1j * x) / 2, shift)


MIRROR = Affine(0, 1)
