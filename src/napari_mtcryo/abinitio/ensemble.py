"""Turn a sampler's states into a result, and judge it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_mtcryo.abinitio.fitting import recentred
from napari_mtcryo.abinitio.gaussian import State
from napari_mtcryo.abinitio.problem import Moment, Problem
from napari_mtcryo.abinitio.resample import resample
from napari_mtcryo.abinitio.result import InitialModel, Sample
from napari_mtcryo.abinitio.rotations import Array, hemisphere, nearest_rotation
from napari_mtcryo.abinitio.uncertainty import credible_radii
from napari_mtcryo.core.atoms import Poses, PseudoAtoms
from napari_mtcryo.core.symmetry import copies
from napari_mtcryo.core.volume import Volume

_PAIR_SIZE = 64
_MOST_RESTORED = 4.0  # the factor by which frequencies that the images lack are raised in the map
_SECTION_DEG = 15.0  # how far from an image's central section Fourier space counts as seen
_LEAST_COVERAGE, _LEAST_LIKENESS, _MOST_UNCERTAINTY_DEG = 0.6, 0.5, 15.0
_FEWEST_VIEWS = 6


def summarise(problem: Problem, samples: list[Moment], finished: bool) -> InitialModel:
    """Return the mean and spread of the samples, in one frame, with the reasons to doubt them."""
    states, used = [sample.state for sample in samples], samples[0].used
    if problem.prior.is_round:
        symmetry = problem.parameters.symmetry
        states = [_in_frame(recentred(state, problem.group), states[0], symmetry) for state in states]
    atoms = [state.atoms(problem.group, problem.width_nm) for state in states]
    rotations = np.array([state.rotations for state in states])
    shifts_nm = problem.width_nm * np.array([state.shifts for state in states])
    centred = Poses(nearest_rotation(rotations.mean(0)), shifts_nm.mean(0))
    offsets_nm = (problem.particle.centres[used] - problem.images.shape[1] // 2) * problem.pixel_size_nm

    turns = Rotation.from_matrix((rotations @ centred.rotations.transpose(0, 2, 1)).reshape(-1, 3, 3))
    chains = np.array([sample.chain or 0 for sample in samples])
    excess = np.maximum(np.mean([each.excess for each in samples if each.excess is not None] or [np.ones(1)], 0), 1)
    nearby_deg = credible_radii(turns.as_rotvec(degrees=True).reshape(len(states), -1, 3), chains, excess)
    pairs, mean, spread = _pictures(problem, states, atoms, centred, used)

    return InitialModel(
        ensemble=[Sample(a, Poses(r, s + offsets_nm)) for a, r, s in zip(atoms, rotations, shifts_nm)],
        used=used,
        poses=Poses(centred.rotations, centred.shifts_nm + offsets_nm),
        uncertainty_deg=np.maximum(nearby_deg, [problem.ambiguous_deg.get(number, 0) for number in used]),
        shift_uncertainty_angstrom=credible_radii(10 * (shifts_nm - centred.shifts_nm), chains, excess),
        ambiguous=list(problem.ambiguous_deg),
        pairs=pairs,
        likeness=problem.likeness,
        set_aside=dict(sorted(problem.set_aside.items())),
        starts=problem.starts,
        coverage=coverage(centred.rotations, problem.group),
        doubts=_doubts(problem, used, centred.rotations, nearby_deg, finished),
        symmetry=problem.parameters.symmetry,
        inverted=problem.particle.sign < 0,
        diameter_angstrom=10 * problem.particle.diameter * problem.pixel_size_nm,
        box=problem.classes.size,
        pixel_size_angstrom=10 * problem.classes.pixel_size_nm,
        mean=mean,
        spread=spread,
    )


def _pictures(
    problem: Problem, states: list[State], ensemble: list[PseudoAtoms], centred: Poses, used: NDArray
) -> tuple[NDArray[np.float32], Volume, Volume]:
    """Return each class beside its reprojection, and the mean and spread of the maps, on the classes' grey scale."""
    halo = max(1 - _MOST_RESTORED * (1 - float(np.mean([state.halo for state in states]))), 0)
    halo_nm = float(np.exp(np.mean([state.filter[2] for state in states]))) * problem.width_nm

    def filtered(data: NDArray, step_nm: float, axes: tuple[int, ...]) -> NDArray:
        if not halo:
            return data
        return data - halo * ndimage.gaussian_filter(data, halo_nm / step_nm, mode="constant", axes=axes)

    pixel_nm, particle = problem.width_nm / _PAIR_SIZE, problem.particle
    projections = np.mean([atoms.project(centred, _PAIR_SIZE, pixel_nm) for atoms in ensemble[::5]], 0)
    projections, step = filtered(projections, pixel_nm, (1, 2)), pixel_nm / problem.pixel_size_nm
    images = particle.sign * np.array(
        [resample(problem.images[i], _PAIR_SIZE, step, particle.centres[i]) for i in used]
    )
    varying = projections - projections.mean((1, 2), keepdims=True)
    scale = abs(float(np.median((varying * images).sum((1, 2)) / (varying**2).sum((1, 2)))))

    size = 2 * min(int(0.6 / states[-1].sigma), 48) + 1
    voxel_nm, moments = problem.width_nm / size, np.zeros((2, size, size, size))
    for atoms in ensemble:
        cube = filtered(atoms.render(size, voxel_nm).data, voxel_nm, (0, 1, 2)).astype(float)
        moments += np.array([cube, cube**2]) / len(ensemble)
    mean, spread = (
        Volume((cube * scale * pixel_nm**2 / voxel_nm**3).astype(np.float32), voxel_nm, -(size // 2) * voxel_nm)
        for cube in (moments[0], np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0)))
    )
    return np.stack([images, scale * projections], 1).astype(np.float32), mean, spread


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
