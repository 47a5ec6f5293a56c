"""Notice that a spreadsheet has sorted each line's points by a coordinate."""

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError

_LEG_NM = 50.0  # two diameters, which is more than the noise of any tracing
_HAIRPIN_COSINE, _FEWEST_HAIRPINS, _SHARE_OF_LENGTH = -0.98, 3, 0.005


def refuse_sorted(points_nm: NDArray[np.float64], offsets: NDArray[np.int64]) -> None:
    """Raise if every line runs one way along an axis, and yet lines jump back and forth along themselves."""
    steps = np.diff(points_nm, axis=0)
    steps[offsets[1:-1] - 1] = 0
    ordered = [name for name, along in zip("zyx", steps.T) if (along > 0).any() != (along < 0).any()]
    if not ordered:
        return
    lengths = np.linalg.norm(steps, axis=1)
    legs = np.minimum(lengths[:-1], lengths[1:])
    turned = np.einsum("ij,ij->i", steps[:-1], steps[1:]) < _HAIRPIN_COSINE * lengths[:-1] * lengths[1:]
    hairpins = legs[turned & (legs > _LEG_NM)]
    if len(hairpins) >= _FEWEST_HAIRPINS and hairpins.sum() > _SHARE_OF_LENGTH * lengths.sum():
        raise InputError(
            f"each line's rows are sorted by {ordered[0]}, which makes lines zigzag and adds to their length. "
            "Undo the sorting, or go back to the unsorted file: rows must be in order along their line."
        )
