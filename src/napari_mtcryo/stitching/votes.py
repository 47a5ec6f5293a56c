"""Let neighbours vote on an end's candidates while the registration is still too rough to tell them apart."""

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.stitching.field import SCALES_NM
from napari_mtcryo.stitching.pairs import LinkModel, Pairs, Placed
from napari_mtcryo.stitching.plane import Floats, Indices, Points, as_yx

_VOTERS = 10


def votes(pairs: Pairs, log_odds: Floats, placed: Placed, model: LinkModel) -> Floats:
    """Return the log-odds that each pair gains from neighbours that find a partner by the same shift.

    The pairs must be ordered by their upper end.
    """
    ends, first, own = np.unique(pairs.upper, return_index=True, return_inverse=True)
    if len(ends) < 2:
        return np.zeros(len(own))
    places = as_yx(placed.crossing[ends])
    apart, voters = cKDTree(places).query(places, range(2, min(_VOTERS + 1, len(ends)) + 1))
    drift = 2 * (1 - np.exp(-0.5 * (apart[..., None] / SCALES_NM) ** 2)) @ model.warp

    odds = np.exp(np.minimum(log_odds, 25))
    noise, total = model.own_variances(pairs)[:2], model.variances(pairs)[:2]
    matched = np.bincount(own, odds)
    share = odds / (1 + matched)[own]
    rough = (1 + (pairs.errors[:2] ** 2 / total).sum(0) / 6) ** -4 / np.sqrt(total.prod(0))
    explained = 1 - noise / total
    slope = np.maximum(pairs.slope, 0.05)
    local = pairs.errors[1] * explained[1] / slope + 1j * pairs.errors[0] * explained[0]
    left = noise * explained
    return _support(
        np.r_[first, len(own)], voters, drift, 1 / (1 + matched), share / rough, local * pairs.bearing,
        left[0], left[1] / slope**2, pairs.bearing, pairs.slope, np.ascontiguousarray(pairs.errors[:2]),
        np.ascontiguousarray(noise),
    )  # fmt: skip


@kernel
def _support(
    starts: Indices,
    voters: Indices,
    drift: Floats,
    alone: Floats,
    weight: Floats,
    shift: Points,
    unsure_across: Floats,
    unsure_along: Floats,
    bearing: Points,
    slope: Floats,
    miss: Floats,
    noise: Floats,
) -> Floats:
    support = np.zeros(len(shift))
    for end in range(len(voters)):
        for p in range(starts[end], starts[end + 1]):
            product = 1.0
            for k in range(voters.shape[1]):
                voter = voters[end, k]
                ratio = alone[voter]
                for q in range(starts[voter], starts[voter + 1]):
                    seen = shift[p] * bearing[q].conjugate()
                    crosswise = (bearing[p] * bearing[q].conjugate()).imag ** 2 * (unsure_along[p] - unsure_across[p])
                    sideways = noise[0, q] + drift[end, k] + unsure_across[p] + crosswise
                    vertical = noise[1, q] + (drift[end, k] + unsure_along[p] - crosswise) * slope[q] ** 2
                    off = (miss[0, q] - seen.imag) ** 2 / sideways + (miss[1, q] - slope[q] * seen.real) ** 2 / vertical
                    ratio += weight[q] / ((1 + off / 6) ** 4 * np.sqrt(sideways * vertical))
                product *= 0.1 + 0.9 * ratio
            support[p] = np.log(product)
    return support
