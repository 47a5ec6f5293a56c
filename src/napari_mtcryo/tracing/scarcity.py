"""Doubt lines in a tomogram that has hardly any tubes. The judge was trained where there are many."""

import numpy as np

from napari_mtcryo.tracing.centring import around, frames
from napari_mtcryo.tracing.field import Field
from napari_mtcryo.tracing.pieces import Pieces
from napari_mtcryo.tracing.strands import Floats

_USUAL_SHARE = 0.1  # of the proposed length that is tube: the least for which the judge needs no correction
_SECTIONS = 16
_TURNS = np.exp(2j * np.pi * np.arange(36) / 36)
_RAYS = np.linspace(1, 2.2, 5) + 1j * np.array([-0.55, -0.4, 0.4, 0.55])[:, None]
"""Places across a line, in rings, on rays that leave its wall along a tangent."""
_BESIDE = np.array([0, 0.3j, -0.3j])


def _made_of_sheets(field: Field, points: Floats, axes: Floats) -> bool:
    """Say whether the mean of these cross-sections is filled, or has a wall that runs on as a sheet half as dense."""

    def mean_at(places: np.ndarray) -> Floats:
        pattern = np.column_stack([np.zeros(places.size), places.real.ravel(), places.imag.ravel()])
        return field.tube.sign * around(field, field.scene.image.data, points, axes, pattern).mean(axis=0)

    lumen = mean_at(0.12 * _TURNS).mean()
    wall = mean_at(0.5 * _TURNS).mean() - lumen
    values = mean_at(np.multiply.outer(np.add.outer(_BESIDE, _RAYS), _TURNS)).reshape(3, *_RAYS.shape, -1)
    ridges = np.sort(values[0] - values[1:].max(axis=0), axis=1)[:, :3].mean(axis=1)  # a sheet has no weak places
    return bool(wall < max(lumen, 2 * ridges.max()))


def discounted(field: Field, pieces: Pieces, proposed_nm: float) -> Pieces:
    """Lower the odds in proportion to how little of the proposed length was tube.

    The corner where membranes meet looks like a tube, and so does the gap between two, in the other contrast. Such a
    line is no sign that there are tubes, and is discounted again if there is hardly any other.
    """
    strands, odds = pieces
    shares = pieces.confidence * strands.lengths / max(proposed_nm, 1.0) / _USUAL_SHARE
    if not 0 < shares.sum() < 1:
        return pieces
    axes, (first, last) = frames(field, strands), strands.ends.T
    picks = np.linspace(first, last, _SECTIONS, axis=1).astype(int)
    on_sheet = np.array([_made_of_sheets(field, strands.points[nodes], axes[nodes]) for nodes in picks])
    share = shares[~on_sheet].sum()
    for_all, for_sheets = np.log(np.clip([share, 4 * share], 0.05, 1))
    return Pieces(strands, odds + for_all + for_sheets * on_sheet[strands.owner])
