"""Fit pseudo-atoms to a 3D map, by expectation maximisation of a mixture of Gaussians."""

import numpy as np

from napari_mtcryo.abinitio.align import density_of, extent
from napari_mtcryo.abinitio.resample import resample
from napari_mtcryo.core.atoms import PseudoAtoms
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.volume import Volume


def fit_atoms(volume: Volume, count: int, seed: int = 0, steps: int = 40, name: str = "The map") -> PseudoAtoms:
    """Return `count` pseudo-atoms whose density is near the map's, after `steps` rounds of expectation maximisation.

    They are placed from the map's voxel `shape // 2`. Density below 2% of the peak is ignored. `name` stands for the
    map in errors.
    """
    if count < 1:
        raise InputError(f"A map cannot be fitted with {count} atoms. Ask for at least one.")
    density = density_of(volume, name)
    centre, reach_nm = extent(density, volume.voxel_size_nm)
    size = int(np.clip(min(2.4 * reach_nm / volume.voxel_size_nm.min(), 7 * count ** (1 / 3)), 16, 64))
    voxel_nm = 2.4 * reach_nm / size
    mass = resample(density, size, voxel_nm / volume.voxel_size_nm, centre)
    mass[mass < 0.02 * mass.max()] = 0
    mass /= mass.sum()

    rng, axis = np.random.default_rng(seed), ((np.arange(size) - size // 2) * voxel_nm).astype(np.float32)
    chosen = np.searchsorted(mass.cumsum(dtype=float)[:-1], (np.arange(count) + rng.random(count)) / count)
    positions = (
        axis[np.column_stack(np.unravel_index(chosen, mass.shape))] + rng.uniform(-0.5, 0.5, (count, 3)) * voxel_nm
    )
    atoms = PseudoAtoms(positions, np.full(count, 1 / count), max(0.5 * reach_nm / count ** (1 / 3), voxel_nm))
    second_moment = sum(float(mass.sum(others) @ axis**2) for others in ((1, 2), (0, 2), (0, 1)))
    for _ in range(steps):
        # An atom's responsibility for a voxel is its own density there times this ratio, so the sums separate by axis.
        ratio = (mass / (atoms.render(size, voxel_nm).data + 1e-12)).reshape(-1, size).T
        z, y, x = (atoms.profiles(along, size, voxel_nm) for along in atoms.positions_nm.T)
        flat, weighted = ((row @ ratio).reshape(count, size, size) for row in (x, x * axis))
        line, by_y, by_x = (
            (plane @ row[:, :, None])[..., 0] * z for plane, row in ((flat, y), (flat, y * axis), (weighted, y))
        )
        totals = line.sum(1, dtype=float) + 1e-30
        positions = np.column_stack([line @ axis, by_y.sum(1), by_x.sum(1)]) / totals[:, None]
        weights = atoms.weights * totals / (atoms.weights @ totals)
        variance = (second_moment - weights @ (positions**2).sum(1)) / 3
        atoms = PseudoAtoms(positions, weights, max(variance, (0.6 * voxel_nm) ** 2) ** 0.5)
    offset_nm = (centre - np.array(volume.shape) // 2) * volume.voxel_size_nm
    return PseudoAtoms(atoms.positions_nm + offset_nm, atoms.weights, atoms.sigma_nm)
