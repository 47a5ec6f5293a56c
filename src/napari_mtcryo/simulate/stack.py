"""Tomograms of serial sections through one network, each turned by chance."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.simulate.centerlines import centerlines
from napari_mtcryo.simulate.microscope import tomogram
from napari_mtcryo.simulate.specimen import Specimen

SECTION = Specimen(shape=(64, 256, 256), tubes=55, mean_length_nm=4000, persistence_nm=60_000, sheets=0)
_KNIFE_LOSS_NM = 10.0


def serial_tomograms(count: int = 3, spec: Specimen = SECTION) -> Iterator[tuple[Volume, Lines]]:
    """Yield what `tomogram` gives for each section, bottom first. Pieces of one tube share their `source`."""
    rng = np.random.default_rng(spec.seed)
    size = (np.array(spec.shape) - 1) * spec.voxel_size_nm
    pitch, half = size[0] + _KNIFE_LOSS_NM, 0.6 * size[1:].max()
    whole = spec.model_copy(update={"tubes": round(spec.tubes * (1 + 0.3 * count))})
    low, high = np.array([0, -half, -half]), np.array([count * pitch, half, half])
    network = Lines.from_paths(centerlines(rng, whole, low, high, common=np.array([1.0, 0.6, 0.3])))
    turns = Rotation.from_euler("x", rng.uniform(0, 2 * np.pi, (count, 1))).as_matrix()

    def section(k: int) -> tuple[Volume, Lines]:
        placed = tuple(path @ turns[k] + [-k * pitch, *size[1:] / 2] for path in network.paths)
        return tomogram(spec.model_copy(update={"seed": spec.seed * 1000 + k}), replace(network, paths=placed))

    return in_threads(section, range(count))
