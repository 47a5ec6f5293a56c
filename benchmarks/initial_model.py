"""Time `mtcryo initial-model` and the deconvolution. Usage: initial_model.py [small] [large] [paper] [particles]

Whole runs go through the command, start-up included. The baselines are the paper's steps in plain numpy and scipy.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import mrcfile
import numpy as np
import pandas as pd
import psutil
import starfile
from scipy import fft, optimize
from scipy.spatial.transform import Rotation

from napari_mtcryo.abinitio import deconvolve_particles, pose_errors_deg, schedule
from napari_mtcryo.abinitio.deconvolution import SMOOTHNESS, contrast_transfer
from napari_mtcryo.core.atoms import Poses
from napari_mtcryo.io.class_stacks import read_classes
from napari_mtcryo.simulate.classes import class_averages, protein


def plain_refinement_s(images):
    """Return the time that only the assignments of the paper's refinement stage would take, from three images."""
    rng, counts = np.random.default_rng(0), schedule.quantise(np.maximum(images[:3], 0), 10_000)
    began = time.perf_counter()
    for image in counts:
        y, x = np.exp(-0.5 * (np.arange(50)[:, None] - rng.normal(25, 6, (2, 1, schedule.ATOMS))).clip(-9, 9) ** 2)
        rows, columns = np.nonzero(image)
        chances = y[rows] * x[columns]
        rng.multinomial(image[rows, columns], chances / chances.sum(1, keepdims=True))
    return (time.perf_counter() - began) / 3 * 25 * schedule.STEPS


def whole_run(folder, title, count, size, snr, *options):
    classes, truth = class_averages(protein(5), count, size, snr, seed=7)
    mrcfile.write(folder / "classes.mrcs", classes.images, overwrite=True, voxel_size=10 * classes.pixel_size_nm)
    code = "import sys; from napari_mtcryo.cli import main; sys.exit(main())"
    began, peak = time.perf_counter(), 0
    child = psutil.Popen(
        [sys.executable, "-c", code, "initial-model", "classes.mrcs", "-o", "out", *options],
        cwd=folder,
        stdout=subprocess.DEVNULL,
    )
    while child.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, child.memory_info().rss)
        time.sleep(0.02)
    seconds = time.perf_counter() - began
    table = starfile.read(folder / "out/orientations.star")["particles"]
    angles = table[["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"]].to_numpy(copy=True)
    found = Rotation.from_euler("ZYZ", angles, degrees=True).inv().as_matrix()[:, ::-1, ::-1]
    errors = pose_errors_deg(found, truth.rotations[[int(name[:6]) - 1 for name in table["rlnImageName"]]])
    baseline = plain_refinement_s(class_averages(protein(5), 3, 50, 1e9)[0].images) * count / 25
    print(
        f"{title}: {seconds:.1f} s, {peak / 1e9:.2f} GB, poses off by {errors.mean():.2f}°; "
        f"{baseline / seconds:.0f} times as fast as the paper's assignments in numpy"
    )


def write_particles(folder, count=5000, size=100, classes=41):
    rng, atoms = np.random.default_rng(0), protein(5)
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
        particles, views = read_classes(folder / "data.star").content, Rotation.random(classes, rng)
        rotations = (Rotation.from_euler("x", psi[:, None], degrees=True) * views[members]).as_matrix()
        for rows in np.array_split(np.arange(count), 20):
            images = atoms.project(Poses(rotations[rows], np.zeros((len(rows), 2))), size, 0.29)
            images = fft.irfft2(fft.rfft2(images) * contrast_transfer(particles, rows))
            file.data[rows] = images / images.std() * 0.2**0.5 + rng.standard_normal(images.shape, np.float32)


def plain_deconvolution_s(particles):
    """Return the time of L-BFGS-B on the sum over particles, from one class. Turning them is not counted."""
    rows, shape = np.flatnonzero(particles.classes == 1), (particles.size,) * 2
    began, images, transfer = time.perf_counter(), particles.read(rows), contrast_transfer(particles, rows)

    def loss(flat):
        image = flat.reshape(shape)
        residuals = fft.irfft2(fft.rfft2(image) * transfer) - images
        bend = sum(2 * image - np.roll(image, 1, axis) - np.roll(image, -1, axis) for axis in (0, 1))
        gradient = fft.irfft2((fft.rfft2(residuals) * transfer).sum(0)) + SMOOTHNESS * bend
        return ((residuals**2).sum() + SMOOTHNESS * (image * bend).sum()) / 2, gradient.ravel()

    optimize.minimize(loss, np.zeros(particles.size**2), jac=True, method="L-BFGS-B", bounds=optimize.Bounds(0))
    return (time.perf_counter() - began) * len(particles) / len(rows)


def deconvolution(folder):
    write_particles(folder)
    began = time.perf_counter()
    particles = read_classes(folder / "data.star").content
    deconvolve_particles(particles)
    seconds = time.perf_counter() - began
    print(
        f"5,000 particles of 100 x 100: {seconds:.1f} s; "
        f"{plain_deconvolution_s(particles) / seconds:.0f} times as fast as L-BFGS-B"
    )


CASES = {
    "small": lambda folder: whole_run(folder, "25 classes of 50 x 50", 25, 50, 3),
    "large": lambda folder: whole_run(folder, "100 classes of 256 x 256", 100, 256, 1),
    "paper": lambda folder: whole_run(
        folder, "The paper's schedule, 25 clean classes", 25, 50, 1e9, "--method", "paper"
    ),
    "particles": deconvolution,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            CASES[name](Path(scratch))
