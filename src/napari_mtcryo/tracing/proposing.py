"""Propose lines generously: follow the response from every peak of the score, strongest first."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.tracing import walking
from napari_mtcryo.tracing.field import Field
from napari_mtcryo.tracing.strands import Floats, Strands
from napari_mtcryo.tracing.sweep import SCORE_LEVELS
from napari_mtcryo.tracing.template import DIRECTIONS
from napari_mtcryo.tracing.tiles import tiles

_REGION = (256, 512, 512)  # cells whose seeds are taken together, so that a huge volume is read piece by piece
_MOST_STEPS = 20_000
_LEVEL, _LEAST = 3.0, 5.0  # a line whose best stretch sums to less than _LEAST above _LEVEL is not worth judging


class Walker:
    """Follows lines through one field, and remembers where it has been in `marks`, zeros of the score's shape."""

    def __init__(self, field: Field, marks: NDArray[np.uint8]) -> None:
        self._field, self._marks, self._moves = field, marks, walking.moves()
        self._ring = field.tube.ring_nm / field.scene.image.voxel_size_nm
        self._noise = field.noise * walking.TAPS * 0.9  # a walk's lines are shorter than the sweep's, but interpolated
        self._space = np.empty((4, 3)), np.empty(1000, np.float32)
        self._steps = np.empty((2 * _MOST_STEPS, 4))

    def through(self, seed: Floats, direction: int, claim: bool = True) -> Floats:
        """Return (k, 4) the indices and strengths along the line through a seed, and a row of DIRECTIONS."""
        heading, ahead, behind = DIRECTIONS[direction], self._steps[:_MOST_STEPS], self._steps[_MOST_STEPS:]
        shared = self._ring, self._noise[direction], self._moves, self._marks, self._space
        after = walking.follow(self._field.response, seed, heading, *shared, ahead)
        before = walking.follow(self._field.response, seed, -heading, *shared, behind)
        steps = np.concatenate([behind[before - 1 : 0 : -1], ahead[:after]])
        if claim:
            walking.claim(self._marks, steps, self._ring)
        return steps


def proposals(
    field: Field, threshold: float, marks: NDArray[np.uint8], batch: int = 2500
) -> Iterator[tuple[Strands, float]]:
    """Yield rough lines, about `batch` steps of them at a time, with the share of the seeds that has been used."""
    walker, score, regions = Walker(field, marks), field.score.data, tiles(field.score.shape, _REGION)
    paths: list[Floats] = []
    count = 0
    for number, (box, _, _) in enumerate(regions):
        low, flags = tuple(part.start for part in box), np.zeros(score[box].shape, bool)
        walking.peaks(score, low, int(np.ceil(threshold * SCORE_LEVELS)), flags)
        seeds = np.column_stack(np.unravel_index(np.flatnonzero(flags), flags.shape)) + low
        seeds = seeds[np.argsort(~score[*seeds.T], kind="stable")]
        for used, cell in enumerate(map(tuple, seeds.tolist())):
            if marks[cell]:
                continue
            steps = walker.through(2 * seeds[used] + 0.5, field.direction[cell])
            if len(steps) > 2 and walking.strongest_run(steps, _LEVEL) > _LEAST:
                paths.append(field.scene.image.to_nm(steps[:, :3]))
                if (count := count + len(steps)) > batch:
                    yield Strands.of(paths), (number + used / len(seeds)) / len(regions)
                    paths, count = [], 0
    yield Strands.of(paths), 1.0
