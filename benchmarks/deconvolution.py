"""Deconvolving the raw particles of a 2D classification."""

import time
from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd
import starfile
from scipy import fft, optimize
from scipy.spatial.transform import Rotation

from benchmarks.inputs import SEED
from napari_mtcryo.abinitio import deconvolve_particles
from napari_mtcryo.abinitio.deconvolution import contrast_transfer
from napari_mtcryo.abinitio.parameters import SMOOTHNESS
from napari_mtcryo.core.atoms import Poses
from napari_mtcryo.io.class_stacks import read_classes
from napari_mtcryo.simulate.classes import protein


def particles(folder: Path, count: int = 5000, size: int = 100, classes: int = 41) -> None:
    rng, atoms = np.random.default_rng(SEED), protein(SEED)
    members, psi = rng.integers(classes, size=count), rng.uniform(-180, 180, count)
    optics = {"Voltage": 300, "SphericalAberration": 2.7, "AmplitudeContrast": 0.1, "ImagePixelSize": 2.9}
    names = [f"{row}@particles.mrcs" for row in range(1, count + 1)]
    columns = {
        "ImageName": names,
        "ClassNumber": members + 1,
        "AnglePsi": psi,
        "DefocusU": rng.uniform(1e4, 3e4, count),
    }
    starfile.write(pd.DataFrame(columns | optics).add_prefix("rln"), folder / "data.star")
    with mrcfile.new_mmap(folder / "particles.mrcs", (count, size, size), 2) as file:
        stack, views = read_classes(folder / "data.star").content, Rotation.random(classes, rng)
        rotations = (Rotation.from_euler("x", psi[:, None], degrees=True) * views[members]).as_matrix()
        for rows in np.array_split(np.arange(count), 20):
            images = atoms.project(Poses(rotations[rows], np.zeros((len(rows), 2))), size, 0.29)
            images = fft.irfft2(fft.rfft2(images) * contrast_transfer(stack, rows))
            file.data[rows] = images / images.std() * 0.2**0.5 + rng.standard_normal(images.shape, np.float32)


def baseline_s(given: Path) -> float:
    """Return the time of L-BFGS-B on the sum over particles, from one class. Turning them is not counted."""
    stack = read_classes(given / "data.star").content
    rows, shape = np.flatnonzero(stack.classes == 1), (stack.size,) * 2
    began, images, transfer = time.perf_counter(), stack.read(rows), contrast_transfer(stack, rows)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        image = flat.reshape(shape)
        residuals = fft.irfft2(fft.rfft2(image) * transfer) - images
        bend = sum(2 * image - np.roll(image, 1, axis) - np.roll(image, -1, axis) for axis in (0, 1))
        gradient = fft.irfft2((fft.rfft2(residuals) * transfer).sum(0)) + SMOOTHNESS * bend
        return ((residuals**2).sum() + SMOOTHNESS * (image * bend).sum()) / 2, gradient.ravel()

    optimize.minimize(loss, np.zeros(stack.size**2), jac=True, method="L-BFGS-B", bounds=optimize.Bounds(0))
    return (time.perf_counter() - began) * len(stack) / len(rows)


def deconvolve(given: Path) -> None:
    deconvolve_particles(read_classes(given / "data.star").content)
