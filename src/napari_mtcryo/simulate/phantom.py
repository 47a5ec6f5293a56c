"""The density of a simulated specimen. Every object is a cloud of points, spread onto the grid."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.spatial.transform import Rotation

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.core.geometry import arc_length, resample, tangents, unit
from napari_mtcryo.simulate.centerlines import Points, wander
from napari_mtcryo.simulate.specimen import Specimen

Grid = NDArray[np.float32]


@kernel
def _spread(grid: Grid, anchors: Points, frames: Points, cloud: Points, masses: Points) -> None:
    """Add a copy of `cloud`, turned by each frame, at each anchor. All is in voxels."""
    for k in range(len(anchors)):
        a, f = anchors[k], frames[k]
        for c in range(len(cloud)):
            z = a[0] + cloud[c, 0] * f[0, 0] + cloud[c, 1] * f[1, 0] + cloud[c, 2] * f[2, 0]
            y = a[1] + cloud[c, 0] * f[0, 1] + cloud[c, 1] * f[1, 1] + cloud[c, 2] * f[2, 1]
            x = a[2] + cloud[c, 0] * f[0, 2] + cloud[c, 1] * f[1, 2] + cloud[c, 2] * f[2, 2]
            if -1 < z < grid.shape[0] and -1 < y < grid.shape[1] and -1 < x < grid.shape[2]:
                for i in range(max(int(np.floor(z)), 0), min(int(np.floor(z)) + 2, grid.shape[0])):
                    for j in range(max(int(np.floor(y)), 0), min(int(np.floor(y)) + 2, grid.shape[1])):
                        for m in range(max(int(np.floor(x)), 0), min(int(np.floor(x)) + 2, grid.shape[2])):
                            grid[i, j, m] += masses[k] * (1 - abs(z - i)) * (1 - abs(y - j)) * (1 - abs(x - m))


class Canvas:
    """A grid with its first voxel at zero, on which things are drawn in nm."""

    def __init__(self, shape: tuple[int, ...], voxel_nm: float) -> None:
        self.grid, self.voxel, self.step = np.zeros(shape, np.float32), voxel_nm, voxel_nm / 2

    def _add(self, anchors: Points, frames: Points, cloud: Points, masses_nm3: Points) -> None:
        masses = np.broadcast_to(masses_nm3, len(anchors)) / self.voxel**3
        arrays = anchors / self.voxel, np.broadcast_to(frames, (len(anchors), 3, 3)), cloud / self.voxel, masses
        _spread(self.grid, *(np.array(array, float, order="C") for array in arrays))

    def tube(self, path: Points, inner_nm: float, outer_nm: float, density: Points | float, height: float = 1) -> None:
        """Draw between two radii. `density` is one number, or several that are spread along the line."""
        path = resample(path, self.step)
        along = tangents(path)
        level = unit(np.cross(along, [1, 1e-3, 0]))
        frames = np.stack([along, level, np.cross(along, level)], axis=1) * [height, 1, 1]
        area = np.pi * (outer_nm**2 - inner_nm**2)
        count = np.arange(int(2 * area / self.step**2) + 8) + 0.5
        ring = np.sqrt(inner_nm**2 + area / np.pi * count / len(count)) * np.exp(2.399963j * count)
        cloud = np.column_stack([0 * count, ring.real, ring.imag])
        densities = np.interp(np.linspace(0, 1, len(path)), np.linspace(0, 1, np.size(density)), np.ravel(density))
        self._add(path, frames, cloud, densities * area * height * self.step / len(cloud))

    def balls(self, centres: Points, radii_nm: Points, densities: Points) -> None:
        cube = np.mgrid[-1:1:10j, -1:1:10j, -1:1:10j].reshape(3, -1).T
        cloud = cube[np.linalg.norm(cube, axis=1) <= 1.02]
        masses = densities * 4.19 * radii_nm**3 / len(cloud)
        self._add(centres, np.eye(3) * radii_nm[:, None, None], cloud, masses)

    def surface(self, points: Points, mass_nm3: float) -> None:
        self._add(np.zeros((1, 3)), np.eye(3), points, np.array(mass_nm3))


def _membranes(rng: np.random.Generator, spec: Specimen, size: Points) -> Iterator[tuple[Points, float]]:
    """Yield each leaflet's points, and the mass of one point."""
    step = 0.7 * spec.voxel_size_nm
    for number in range(spec.vesicles + spec.sheets):
        centre, mass = rng.uniform(0, size), spec.membrane_density * rng.uniform(4, 8) * step**2
        upright = rng.normal(size=3) * [rng.choice([0.15, 1.0]), 1, 1]
        turn = Rotation.align_vectors([unit(upright)], [[1, 0, 0]])[0].as_matrix()
        if number < spec.vesicles:
            radius, stretch = np.exp(rng.uniform(np.log(22), np.log(200))), np.exp(rng.normal(size=3) * 0.2)
            count = np.arange(int(4 * np.pi * radius**2 / step**2)) + 0.5
            height = 1 - 2 * count / len(count)
            around = np.sqrt(1 - height**2) * np.exp(2.399963j * count)
            normals = np.column_stack([height, around.real, around.imag])
            points, gap = normals * radius * stretch, 0.0
        else:
            extent = rng.uniform(80, 350, 2)
            a, b = np.mgrid[-extent[0] : extent[0] : step, -extent[1] : extent[1] : step].reshape(2, -1)
            waves = rng.normal(size=(3, 2)) / 130
            bulge = sum(rng.uniform(0, 14) * np.sin(a * p + b * q + rng.uniform(0, 7)) for p, q in waves)
            points, normals = np.column_stack([bulge, a, b]), np.array([[1.0, 0, 0]])
            gap = rng.uniform(11, 35) * (rng.random() < 0.75)
        leaflet = rng.uniform(0.8, 2.8)
        for offset in {-leaflet, leaflet, gap - leaflet, gap + leaflet}:
            yield (points + offset * normals) @ turn.T + centre, mass / 2


def _texture(rng: np.random.Generator, spec: Specimen, shape: tuple[int, ...]) -> Grid:
    k2 = sum(k.astype(np.float32) ** 2 for k in frequencies(shape, spec.voxel_size_nm))
    amplitude = (k2 + 1 / 90**2) ** (-spec.texture_slope / 4) * np.exp(-2 * np.pi**2 * (spec.grain_nm / 2) ** 2 * k2)
    field = fft.irfftn(fft.rfftn(rng.standard_normal(shape, np.float32)) * amplitude, shape)
    return field * np.float32(spec.texture / field.std())


def frequencies(shape: tuple[int, ...], voxel_nm: float) -> tuple[Points, ...]:
    """Return the frequencies of a real transform along each axis, in cycles per nm, ready to broadcast."""
    axes = [*(fft.fftfreq(n, voxel_nm) for n in shape[:-1]), fft.rfftfreq(shape[-1], voxel_nm)]
    return tuple(np.meshgrid(*axes, indexing="ij", sparse=True))


def density(rng: np.random.Generator, spec: Specimen, shape: tuple[int, ...], paths: list[Points]) -> Grid:
    """Return tubes along `paths` among clutter, on a grid whose first voxel lies at zero."""
    size, radius = (np.array(shape) - 1) * spec.voxel_size_nm, spec.diameter_nm / 2
    walls, room, clutter = (Canvas(shape, spec.voxel_size_nm) for _ in range(3))
    for path in paths:
        outer, height = radius * rng.normal(1, 0.04), 1 - spec.flattening * rng.uniform(0.7, 1.2)
        wobble = rng.normal(size=int(arc_length(path)[-1] / 45) + 2)
        stain = np.clip(1 + spec.unevenness * (0.6 * rng.normal() + 1.2 * wobble), 0.1, None)
        walls.tube(path, outer - spec.wall_nm, outer, stain, height)
        walls.tube(path, 0, outer - spec.wall_nm, spec.lumen * (stain + 0.7 * rng.normal(size=len(stain))), height)
        room.tube(path, 0, outer + rng.uniform(1, 6), 1.0, height)

    for points, mass in _membranes(rng, spec, size):
        clutter.surface(points, mass)
    for _ in range(spec.filaments):
        path = wander(rng, rng.uniform(0, size), rng.normal(size=3) * [0.4, 1, 1], rng.uniform(150, 900), spec)
        thickness, beside = rng.uniform(3, 7), unit(rng.normal(size=3)) * rng.uniform(11, 25)
        for copy in range(rng.integers(1, 3)):
            clutter.tube(path + copy * beside, 0, thickness, rng.uniform(0.6, 1.3))
    for _ in range(spec.tubules):
        path = wander(rng, rng.uniform(0, size), rng.normal(size=3) * [0.4, 1, 1], rng.uniform(100, 600), spec)
        outer = radius * rng.uniform(1.9, 3.2)
        clutter.tube(path, outer - 5, outer, spec.membrane_density)
    centres = np.repeat(rng.uniform(0, size, (int(spec.granules_per_um3 * size.prod() / 1e9), 3)), 4, axis=0)
    lobes = len(centres)
    densities = spec.granule_density * np.repeat(rng.lognormal(-0.3, 0.4, lobes // 4), 4)
    clutter.balls(centres + rng.normal(size=(lobes, 3)) * 3.5, rng.uniform(4, 8.5, lobes), densities)
    beads = rng.uniform(0, size, (spec.beads, 3))
    beads[:, 0] = rng.choice([4, size[0] - 4], spec.beads)
    walls.balls(beads, rng.uniform(4, 8, spec.beads), rng.uniform(5, 15, spec.beads))

    taken = np.minimum(room.grid, 1)
    cytoplasm = _texture(rng, spec, shape) * (1 - np.float32(rng.uniform(0, 0.6)) * taken)
    return walls.grid + clutter.grid * (1 - taken) + cytoplasm - np.float32(spec.clearing) * taken
