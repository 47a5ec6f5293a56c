"""Say, node by node, whether a line runs along a tube.

A small network looks at the image's cross-sections along the line. Its weights, `judge.npz`, come from
`scripts/train_judge.py`, which uses simulated tomograms only.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.tracing.centring import NODES_A_RING, around, frames
from napari_mtcryo.tracing.field import Field
from napari_mtcryo.tracing.levelling import LEVELS
from napari_mtcryo.tracing.ring import RESPONSE_LEVELS
from napari_mtcryo.tracing.strands import Floats, Strands
from napari_mtcryo.tracing.template import DIRECTIONS

CIRCLES = (
    (0, 1),
    (0.16, 6),
    (0.32, 12),
    (0.47, 16),
    (0.62, 18),
    (0.79, 20),
    (1.0, 20),
    (1.25, 20),
    (1.55, 20),
    (1.9, 16),
)
"""The radii, in rings, at which a cross-section is sampled, and the samples on each."""
SECTION = np.concatenate([radius * np.exp(2j * np.pi * np.arange(count) / count) for radius, count in CIRCLES])
WINDOWS = (0, 2, 7, 20)
DILATIONS = (1, 3, 9, 2, 14)


class Verdict(NamedTuple):
    """For each node, the log-odds that it lies on a tube, and where that tube's axis is."""

    odds: Floats
    axis_nm: Floats


def features(field: Field, strands: Strands, axes: Floats) -> NDArray[np.float32]:
    """Return each node's cross-section, followed by what the judge needs to know about its place and direction."""
    scene, ring = field.scene, field.tube.ring_nm
    layers = [
        np.column_stack([np.full(len(SECTION), at / NODES_A_RING), SECTION.real, SECTION.imag]) for at in (-0.25, 0.25)
    ]
    first, second = (around(field, scene.image.data, strands.points, axes, layer) for layer in layers)
    section = (first + second) * np.float32(field.tube.sign / (2 * LEVELS))

    coarse = slice(None, None, 4)  # these change slowly
    spread = np.arange(len(axes)) // 4
    noise = field.noise[abs(axes[coarse, 0].astype(np.float32) @ DIRECTIONS.T.astype(np.float32)).argmax(axis=1)][
        spread
    ]
    fan = np.exp(1j * np.pi * (np.arange(12) + 0.5) / 12)
    tilts = scene.wedge.tilt_needed_deg(np.column_stack([fan.real, fan.imag]) @ axes[coarse, 1:])
    recorded = np.clip((scene.wedge.tilt_deg - tilts) / 15 + 0.5, 0, 1).mean(axis=1)[spread]
    response = around(field, field.response, strands.points, axes, np.zeros((1, 3)))[:, 0] / RESPONSE_LEVELS
    depth = np.minimum(strands.points - scene.bounds_nm[0], scene.bounds_nm[1] - strands.points).min(axis=1)
    others = (
        response * 3.5 / noise,
        4 * np.log(noise / 3.5),
        4 * (recorded - 0.7),
        2 * abs(axes[:, 0] @ scene.wedge.beam) - 1,
        2 * np.exp(-depth / ring),
        np.minimum(20 * np.linalg.norm(axes[strands.shifted(1), 0] - axes[strands.shifted(-1), 0], axis=1), 4) - 1,
        np.full(len(axes), 10 * scene.image.voxel_size_nm.max() / ring - 1.5),
    )
    return np.column_stack([section, np.column_stack(others).astype(np.float32)])


def network(weights: Mapping[str, Any], inputs: Any, strands: Strands, join: Any = np.concatenate) -> Any:
    """Return (n, 3) the log-odds and two sideways offsets in tenths of a ring. Training runs this on tensors."""
    embedded = inputs @ weights["embed"]
    totals = join([embedded[:1] * 0, embedded.cumsum(0)], 0)
    sums = [(totals[strands.shifted(w) + 1] - totals[strands.shifted(-w)]) / (2 * w + 1) ** 0.75 for w in WINDOWS[1:]]
    state = (join([embedded, *sums], 1) @ weights["mix"] + weights["mix_bias"]).clip(min=0) @ weights["narrow"]
    for layer, reach in enumerate(DILATIONS):
        beside = state[strands.shifted(-reach)], state[strands.shifted(reach)]
        hidden = join([beside[0], state, beside[1]], 1) @ weights[f"wide{layer}"] + weights[f"bias{layer}"]
        state = state + hidden.clip(min=0) @ weights[f"back{layer}"]
    return state @ weights["out"] + weights["out_bias"]


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    with files(__package__).joinpath("judge.npz").open("rb") as file, np.load(file) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}


def judge(field: Field, strands: Strands) -> Verdict:
    """Judge centred strands, whose nodes are `node_step` apart."""
    if not len(strands):
        return Verdict(np.zeros(0), strands.points)
    axes = frames(field, strands)
    outputs = network(_weights(), features(field, strands, axes), strands).astype(float)
    shifts = np.einsum("nk,nkj->nj", outputs[:, 1:], axes[:, 1:]) * field.tube.ring_nm / 10
    return Verdict(outputs[:, 0], strands.points + shifts)
