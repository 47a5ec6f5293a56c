"""Simulated class averages of a made-up protein complex."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_mtcryo.core.atoms import Poses, PseudoAtoms
from napari_mtcryo.core.classes import ClassAverages
from napari_mtcryo.core.symmetry import copies, point_group


def protein(seed: int = 0, symmetry: str = "C1", radius_nm: float = 10.0) -> PseudoAtoms:
    """Return a chain of lumpy domains, copied by the symmetry, that reaches `radius_nm` from its centre of mass."""
    rng, group = np.random.default_rng(seed), point_group(symmetry)
    domains = [rng.normal(size=3) * len(group) ** (1 / 3) * 0.6]
    for _ in range(max(12 // len(group), 2)):
        # A new domain touches an old one, where there is most room.
        steps = Rotation.random(4, rng).apply([1.0, 0, 0]) + rng.choice(domains, 4)
        room = np.linalg.norm(steps[:, None] - copies(np.array(domains), group), axis=2).min(1)
        domains.append(steps[room.argmax()])
    lumps = np.repeat(domains, 8, 0) + rng.normal(0, 0.3, (8 * len(domains), 3))
    positions = copies(np.repeat(lumps, 4, 0) + rng.normal(0, 0.1, (4 * len(lumps), 3)), group)
    positions -= positions.mean(0)
    positions *= radius_nm / np.linalg.norm(positions, axis=1).max()
    return PseudoAtoms(positions, np.full(len(positions), 1 / len(positions)), 0.06 * radius_nm)


def class_averages(
    atoms: PseudoAtoms,
    count: int = 25,
    size: int = 50,
    snr: float = 3.0,
    halo: float = 0.0,
    seed: int = 0,
) -> tuple[ClassAverages, Poses]:
    """Return projections in random poses, up to 4% of the box off centre, and those poses.

    `snr` is the variance of the signal over that of the white noise. `halo` is the share of the lowest frequencies
    that is lost, which leaves the dark ring of real classes.
    """
    rng = np.random.default_rng(seed)
    box_nm = 2.9 * float(np.linalg.norm(atoms.positions_nm, axis=1).max())
    poses = Poses(Rotation.random(count, rng).as_matrix(), rng.uniform(-0.04, 0.04, (count, 2)) * box_nm)
    images = atoms.project(poses, size, box_nm / size)
    if halo:
        images -= halo * ndimage.gaussian_filter(images, (0, size / 10, size / 10), mode="constant")
    images /= images.std()
    images += rng.standard_normal(images.shape, np.float32) / snr**0.5
    return ClassAverages(images, box_nm / size), poses
