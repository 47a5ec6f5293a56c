"""The result of template matching, from which lines are traced."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.outline import Outline
from napari_mtcryo.core.progress import Progress, part
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.levelling import check, level
from napari_mtcryo.tracing.noise import noise_levels
from napari_mtcryo.tracing.parameters import WALL_NM, TraceParameters
from napari_mtcryo.tracing.ring import respond
from napari_mtcryo.tracing.spectrum import Spectrum, Wedge, estimate_wedge, spectrum
from napari_mtcryo.tracing.sweep import SCORE_LEVELS, sweep
from napari_mtcryo.tracing.template import fans
from napari_mtcryo.tracing.tiles import Budget


@dataclass(frozen=True)
class Tube:
    """What is looked for: the diameter through the middle of the wall, and +1 for bright walls or -1 for dark."""

    ring_nm: float
    sign: int


@dataclass(frozen=True, eq=False)
class Scene:
    """A levelled image with what is known about it."""

    image: Volume
    spectrum: Spectrum
    wedge: Wedge
    bounds_nm: NDArray[np.float64]
    """(2, 3) the corners of the box that the tomogram's voxel centres span."""


@dataclass(frozen=True, eq=False)
class Field:
    """The score and direction fields of one kind of tube in one scene."""

    scene: Scene
    tube: Tube
    response: NDArray[np.int8]
    """The image after the ring filter, high on the axis of a tube."""
    noise: NDArray[np.float64]
    """For each of the template's DIRECTIONS, the standard deviation of the response's mean along a line."""
    score: Volume
    """The best sum in each cell of two working voxels a side, in fifths of a noise level."""
    direction: NDArray[np.int16]
    """The row of DIRECTIONS that gave it."""
    device: str

    @property
    def outline(self) -> Outline:
        return Outline.box(*self.scene.bounds_nm)

    @property
    def seed_threshold(self) -> float:
        """A score, in noise levels, that the cytoplasm seldom reaches: 1.58 times that of a typical cell."""
        flat = self.score.data.ravel()
        scores = flat[:: len(flat) // 200_000 | 1]
        typical = scores[scores > 1.5 * SCORE_LEVELS]
        return round(float(np.clip(1.58 * typical.mean() / SCORE_LEVELS, 4.2, 5.8)), 2) if len(typical) else 5.0

    @property
    def estimates(self) -> dict[str, Any]:
        """What was used, under the names of the parameters that override it."""
        return {
            "contrast": "bright" if self.tube.sign > 0 else "dark",
            "diameter_nm": round(self.tube.ring_nm + WALL_NM, 1),
            **vars(self.scene.wedge),
        }


def scene_of(volume: Volume, parameters: TraceParameters, budget: Budget, progress: Progress) -> Scene:
    """Bin and level a tomogram, and estimate its missing wedge."""
    check(volume, parameters.expected_ring_nm)
    image = level(volume, parameters.expected_ring_nm, budget, progress)
    measured = spectrum(image)
    return Scene(image, measured, estimate_wedge(measured, image.voxel_size_nm, parameters), volume.bounds_nm)


def field_of(scene: Scene, tube: Tube, budget: Budget, progress: Progress) -> Field:
    """Filter and sweep."""
    image = scene.image
    response = respond(image, scene.spectrum, tube.ring_nm, tube.sign, budget, part(progress, 0, 0.5))
    lines = fans(tuple(image.voxel_size_nm.tolist()), tube.ring_nm)
    noise = noise_levels(response, image.data, lines)
    score, direction = sweep(response, lines, noise, budget, part(progress, 0.5, 1))
    cells = Volume(score, 2 * image.voxel_size_nm, image.to_nm(0.5))
    return Field(scene, tube, response, noise, cells, direction, budget.device.name)
