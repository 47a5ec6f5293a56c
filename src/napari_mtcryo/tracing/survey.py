"""Find the tubes' contrast and diameter, by tracing samples of the tomogram under each guess."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from napari_mtcryo.core.progress import Progress, Step, silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.centring import around, frames, node_step
from napari_mtcryo.tracing.device import cpu
from napari_mtcryo.tracing.field import Field, Scene, Tube, field_of
from napari_mtcryo.tracing.parameters import TraceParameters
from napari_mtcryo.tracing.pieces import Pieces, judged
from napari_mtcryo.tracing.proposing import proposals
from napari_mtcryo.tracing.spectrum import spread_out
from napari_mtcryo.tracing.strands import Floats
from napari_mtcryo.tracing.tiles import Box, Budget

SIZES = 1.0, 1.25, 0.8
"""The diameters that are tried, as multiples of the expected one."""
_SAMPLE = (64, 104, 104)
_MOST_SAMPLES = 10
_ENOUGH_NM = 350.0
_RADII = np.linspace(0, 1.3, 27)  # in rings


class Sighting(NamedTuple):
    """The length of clear tube that a guess found, and the radial profile summed along it."""

    length_nm: float
    profile: Floats


def guesses(parameters: TraceParameters) -> list[Tube]:
    """Return the tubes that the parameters leave possible, the most usual first."""
    signs = {"dark": [-1], "bright": [1], None: [-1, 1]}[parameters.contrast]
    sizes = SIZES[:1] if parameters.diameter_nm else SIZES
    return [Tube(parameters.expected_ring_nm * size, sign) for size in sizes for sign in signs]


def seen(field: Field, pieces: Pieces) -> Sighting:
    """Sum up what is clearly tube among judged strands."""
    weights = np.clip(pieces.odds - 1, 0, 4) / 4 * node_step(field)
    if not weights.any():
        return Sighting(0.0, np.zeros(len(_RADII)))
    nodes = np.flatnonzero(weights)
    spokes = (_RADII[:, None] * np.exp(2j * np.pi * (np.arange(12) + _RADII[:, None] * 7) / 12)).ravel()
    pattern = np.column_stack([0 * spokes.real, spokes.real, spokes.imag])
    values = around(
        field, field.scene.image.data, pieces.strands.points[nodes], frames(field, pieces.strands)[nodes], pattern
    )
    return Sighting(weights.sum(), field.tube.sign * (weights[nodes] @ values).reshape(-1, 12).mean(axis=1))


def sighting(field: Field, steps: int) -> Sighting:
    """Judge the strongest proposals, about that many steps of them."""
    strongest, _ = next(proposals(field, field.seed_threshold, np.zeros(field.score.shape, np.uint8), steps))
    return seen(field, judged(field, strongest))


def measured_ring_nm(profile: Floats, ring_nm: float) -> float:
    """Return the diameter of the blurred ring that, on a smooth background, best fits a radial profile."""
    weights = np.sqrt(_RADII + 0.1)
    fits: list[tuple[float, float]] = []
    background = np.linalg.qr(np.column_stack([weights, weights * np.exp(-(_RADII**2) / 1.2)]))[0]
    for blur in (0.1, 0.14, 0.18, 0.23):
        radius = np.arange(0.36, 0.72, 0.005)[:, None]
        rings = weights * np.exp(-((_RADII - radius) ** 2) / (2 * blur**2)) * special.i0e(_RADII * radius / blur**2)
        rings -= rings @ background @ background.T
        fits += zip(rings @ (weights * profile) / np.linalg.norm(rings, axis=1), 2 * radius[:, 0] * ring_nm)
    return float(max(fits)[1])


def best_tube(tubes: Sequence[Tube], sightings: Sequence[Sighting], parameters: TraceParameters) -> Tube:
    """Return the guess that saw most, with its diameter measured unless that was given."""
    options = []
    for tube, (length_nm, profile) in zip(tubes, sightings):
        if length_nm > 30:
            ring_nm = tube.ring_nm if parameters.diameter_nm else round(2 * measured_ring_nm(profile, tube.ring_nm)) / 2
            # The fringes inside and around a tube look like narrower and wider tubes of the other contrast.
            usual = np.exp(-((np.log(ring_nm / parameters.expected_ring_nm) / 0.5) ** 4))
            options.append((length_nm * usual, Tube(ring_nm, tube.sign)))
    return max(options, key=lambda option: option[0])[1] if options else tubes[0]


def _part_of(scene: Scene, box: Box) -> Scene:
    image = scene.image
    sample = Volume(
        np.ascontiguousarray(image.data[box]), image.voxel_size_nm, image.to_nm([part.start for part in box])
    )
    return replace(scene, image=sample, bounds_nm=sample.bounds_nm)


def survey(scene: Scene, parameters: TraceParameters, budget: Budget, progress: Progress) -> list[Tube]:
    """Return the tube to match, or one for each contrast if the samples hold too little to tell."""
    tubes = guesses(parameters)
    if len(tubes) == 1:
        return tubes
    boxes = (box for box in spread_out(scene.image, _SAMPLE) if scene.image.data[box][::4, ::4, ::4].any())
    totals = [Sighting(0.0, np.zeros(len(_RADII)))] * len(tubes)
    for number, box in zip(range(_MOST_SAMPLES), boxes):
        progress(Step("Looking at the tubes", number / _MOST_SAMPLES))
        sample = _part_of(scene, box)

        def look(tube: Tube, sample: Scene = sample) -> Sighting:
            return sighting(field_of(sample, tube, Budget(cpu(), threads=1), silent), steps=300)

        found = list(budget.stream(look, tubes))
        totals = [Sighting(a.length_nm + b.length_nm, a.profile + b.profile) for a, b in zip(totals, found)]
        dark, bright = (
            max((total.length_nm for tube, total in zip(tubes, totals) if tube.sign == sign), default=0)
            for sign in (-1, 1)
        )
        if max(dark, bright) > _ENOUGH_NM + 3 * min(dark, bright):
            return [best_tube(tubes, totals, parameters)]
    best = best_tube(tubes, totals, parameters)
    return [best] + [tube for tube in tubes[:2] if tube.sign != best.sign]
