"""Point groups on RELION's axes. Matrices act on zyx vectors."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

Array = NDArray[np.float64]


@cache
def point_group(name: str) -> Array:
    """Return the (g, 3, 3) rotations of Cn, Dn, T, O or I on RELION's axes, the identity first."""
    name = name.upper()
    if name[0] in "CD":
        generators = [(int(name[1:]), (0.0, 0.0, 1.0))] + [(2, (1.0, 0.0, 0.0))] * (name[0] == "D")
    else:
        golden = (1 + 5**0.5) / 2
        generators = {
            "T": [(3, (0.0, 0.0, 1.0)), (2, (0.0, 2**0.5, 1.0))],
            "O": [(4, (0.0, 0.0, 1.0)), (3, (1.0, 1.0, 1.0))],
            "I": [(2, (0.0, 0.0, 1.0)), (5, (1.0, 0.0, golden)), (3, (0.0, 1.0, golden**2))],
        }[name]
    turns = [
        Rotation.from_rotvec(2 * np.pi / fold * np.array(xyz) / np.linalg.norm(xyz)).as_matrix()[::-1, ::-1]
        for fold, xyz in generators
    ]
    members = [np.eye(3)]
    for member in members:  # grows until it is closed
        for turn in turns:
            if np.abs(np.array(members) - turn @ member).max((1, 2)).min() > 1e-6:
                members.append(turn @ member)
    return np.array(members)


def copies(positions: Array, group: Array) -> Array:
    """Return the (g * k, 3) symmetry mates of (k, 3) positions, one whole copy after another."""
    return (positions @ group.transpose(0, 2, 1)).reshape(-1, 3)
