"""Turn a sampler's states into a result, and judge it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_mtcryo.abinitio.fitting import recentred
from napari_mtcryo.abinitio.gaussian import State
from napari_mtcryo.abinitio.problem import Problem
from napari_mtcryo.abinitio.resample import resample
from napari_mtcryo.abinitio.result import InitialModel, Sample
from napari_mtcryo.abinitio.rotations import Array, angles_deg, hemisphere, nearest_rotation
from napari_mtcryo.core.atoms import Poses
from napari_mtcryo.core.symmetry import copies
from napari_mtcryo.core.volume import Volume

CREDIBLE = 0.9
_PAIR_SIZE = 64
_MOST_RESTORED = 4.0  # the factor by which frequencies that the images lack are raised in the map
_SECTION_DEG = 15.0  # how far from an image's central section Fourier space counts as seen
_LEAST_COVERAGE, _LEAST_LIKENESS, _MOST_UNCERTAINTY_DEG = 0.6, 0.5, 15.0
_FEWEST_VIEWS = 6


def summarise(problem: Problem, states: list[State], used: NDArray, finished: bool) -> InitialModel:
    offsets_nm = (problem.particle.centres[used] - problem.images.shape[1] // 2) * problem.pixel_size_nm
    if problem.prior.is_round:
        states = [
            _in_frame(recentred(state, problem.group), states[0], problem.parameters.symmetry) for state in states
        ]
    ensemble = [
        Sample(
            state.atoms(problem.group, problem.width_nm),
            Poses(state.rotations, state.shifts * problem.width_nm + offsets_nm),
        )
        for state in states
    ]
    rotations, shifts = (
        np.array([poses.rotations for _, poses in ensemble]),
        np.array([poses.shifts_nm for _, poses in ensemble]),
    )
    poses = Poses(nearest_rotation(rotations.mean(0)), shifts.mean(0))
    distances = angles_deg(rotations, poses.rotations), 10 * np.linalg.norm(shifts - poses.shifts_nm, axis=2)
    uncertainty_deg, shift_uncertainty = (
        np.quantile(distance, CREDIBLE, 0, method="weibull") if len(states) > 1 else np.full(len(used), np.nan)
        for distance in distances
    )

    halo = max(1 - _MOST_RESTORED * (1 - float(np.mean([state.halo for state in states]))), 0)
    halo_nm = float(np.exp(states[-1].filter[2])) * problem.width_nm

    def filtered(data: NDArray, step_nm: float, axes: tuple[int, ...]) -> NDArray:
        return (
            data - halo * ndimage.gaussian_filter(data, halo_nm / step_nm, mode="constant", axes=axes) if halo else data
        )

    pixel_nm, centred, few = (
        problem.width_nm / _PAIR_SIZE,
        Poses(poses.rotations, poses.shifts_nm - offsets_nm),
        ensemble[::6],
    )
    projections = filtered(
        np.mean([atoms.project(centred, _PAIR_SIZE, pixel_nm) for atoms, _ in few], 0), pixel_nm, (1, 2)
    )
    images = problem.particle.sign * np.array(
        [
            resample(problem.images[i], _PAIR_SIZE, pixel_nm / problem.pixel_size_nm, problem.particle.centres[i])
            for i in used
        ]
    )
    varying = projections - projections.mean((1, 2), keepdims=True)
    scale = abs(float(np.median((varying * images).sum((1, 2)) / (varying**2).sum((1, 2)))))

    size = 2 * min(int(0.6 / states[-1].sigma), 48) + 1
    voxel_nm, moments = problem.width_nm / size, np.zeros((2, size, size, size))
    for atoms, _ in ensemble:
        cube = (
            filtered(atoms.render(size, voxel_nm).data, voxel_nm, (0, 1, 2)).astype(float)
            * scale
            * pixel_nm**2
            / voxel_nm**3
        )
        moments += np.array([cube, cube**2]) / len(ensemble)
    mean, spread = moments[0], np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0))

    return InitialModel(
        ensemble=ensemble,
        used=used,
        poses=poses,
        uncertainty_deg=uncertainty_deg,
        shift_uncertainty_angstrom=shift_uncertainty,
        pairs=np.stack([images, scale * projections], 1).astype(np.float32),
        likeness=problem.likeness,
        set_aside=dict(sorted(problem.set_aside.items())),
        starts=problem.starts,
        coverage=coverage(poses.rotations, problem.group),
        doubts=_doubts(problem, used, poses.rotations, uncertainty_deg, finished),
        symmetry=problem.parameters.symmetry,
        inverted=problem.particle.sign < 0,
        diameter_angstrom=10 * problem.particle.diameter * problem.pixel_size_nm,
        box=problem.classes.size,
        pixel_size_angstrom=10 * problem.classes.pixel_size_nm,
        mean=Volume(mean.astype(np.float32), voxel_nm, -(size // 2) * voxel_nm),
        spread=Volume(spread.astype(np.float32), voxel_nm, -(size // 2) * voxel_nm),
    )


def _in_frame(state: State, reference: State, symmetry: str) -> State:
    """Undo the drift of atoms and poses together, about the axes that the symmetry leaves free."""
    if symmetry[0] != "C":
        return state
    overlap = (state.rotations.transpose(0, 2, 1) @ reference.rotations).sum(0)
    if symmetry != "C1":
        overlap[0], overlap[:, 0], overlap[0, 0] = 0, 0, 2 * len(state.rotations)
    frame = nearest_rotation(overlap)
    return replace(state, positions=state.positions @ frame, rotations=state.rotations @ frame)


def coverage(rotations: Array, group: Array) -> float:
    """Return the share of directions in Fourier space that lie near some image's central section."""
    sines = np.abs(hemisphere(500)[:, 0] @ copies(rotations[:, 0], group).T)
    return float((sines.min(1) < np.sin(np.radians(_SECTION_DEG))).mean())


def distinct_views(rotations: Array, group: Array) -> int:
    """Return how many directions of view differ clearly. Opposite ones are the same, and symmetry mates count."""
    views, count = copies(rotations[:, 0], group), 0
    while len(views):
        views, count = views[np.abs(views @ views[0]) < np.cos(np.radians(_SECTION_DEG))], count + 1
    return count


def _doubts(problem: Problem, used: NDArray, rotations: Array, uncertainty_deg: Array, finished: bool) -> list[str]:
    doubts, starts = [], problem.starts
    likeness = [problem.likeness[number] for number in used if number in problem.likeness]
    if not finished:
        doubts.append("The run was stopped before it had finished.")
    reached, views = coverage(rotations, problem.group), distinct_views(rotations, problem.group)
    if reached < _LEAST_COVERAGE or views < _FEWEST_VIEWS:
        doubts.append(
            f"The views are too few ({views} distinct, reaching {reached:.0%} of Fourier space), "
            "so the map is undetermined. Add classes that show other views."
        )
    if starts and sum(start.agrees for start in starts) < 2:
        doubts.append(
            f"The starts disagree: no other of the {len(starts)} found the best one's map. "
            "Check the symmetry, or add classes."
        )
    if likeness and np.median(likeness) < _LEAST_LIKENESS:
        doubts.append(
            f"A model fitted to the other classes predicts each class poorly (likeness {np.median(likeness):.2f}). "
            "The classes may be too few or too noisy, or show different particles."
        )
    if np.median(uncertainty_deg) > _MOST_UNCERTAINTY_DEG:
        doubts.append(
            f"The poses are uncertain, typically by {np.median(uncertainty_deg):.0f}°. The classes lack detail."
        )
    return doubts
