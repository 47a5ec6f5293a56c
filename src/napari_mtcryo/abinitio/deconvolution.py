"""Non-negative deconvolution: the y >= 0 that minimises sum(|z - f * y|^2) + smoothness * |grad y|^2."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_mtcryo.abinitio.parameters import SMOOTHNESS
from napari_mtcryo.core.classes import ClassAverages, Particles
from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.progress import Progress, Step, silent

_BATCH_PIXELS = 2**20
F = np.float32


def solve(weighted: NDArray, power: NDArray, smoothness: float) -> NDArray[np.float32]:
    """Return one square image from the half spectra `sum(f * z)` and `sum(f ** 2)`.

    The method of multipliers alternates between a Wiener filter and clipping, until the two agree.
    """
    size = len(weighted)
    slope = 4 * np.sin(np.pi * fft.fftfreq(size)) ** 2
    curvature = (power + smoothness * (slope[:, None] + slope[: size // 2 + 1])).astype(F)
    penalty = F(np.median(curvature) / 2 + 1e-12)
    image, debt = np.zeros((2, size, size), F)
    for _ in range(1000):
        filtered = fft.irfft2((weighted + penalty * fft.rfft2(image - debt)) / (curvature + penalty), image.shape)
        relaxed, before = F(1.7) * filtered - F(0.7) * image + debt, image
        image = np.maximum(relaxed, 0)
        debt = relaxed - image
        if max(np.linalg.norm(filtered - image), np.linalg.norm(image - before)) <= 1e-4 * np.linalg.norm(image):
            break
    return image


def deconvolve(
    images: NDArray, transfer: NDArray | float = 1.0, smoothness: float = SMOOTHNESS / 100
) -> NDArray[np.float32]:
    """Return non-negative (n, size, size) images that give these class averages when filtered by `transfer`.

    `transfer` is laid out as `scipy.fft.rfft2` of one image. The default smoothness suits classes of 100 particles.
    """
    transfer = np.asarray(transfer, F)
    return np.array([solve(transfer * fft.rfft2(image.astype(F)), transfer**2, smoothness) for image in images])


@kernel
def _aligned(images: NDArray, turns: NDArray, shifts: NDArray) -> NDArray:
    """Return each image's bilinear values at `turn @ r + shift` from its centre. Images wrap, as spectra do."""
    size, result = images.shape[1], np.empty_like(images)
    centre = size // 2
    for i in range(len(images)):
        for row in range(size):
            for column in range(size):
                y = turns[i, 0, 0] * (row - centre) + turns[i, 0, 1] * (column - centre) + shifts[i, 0] + centre
                x = turns[i, 1, 0] * (row - centre) + turns[i, 1, 1] * (column - centre) + shifts[i, 1] + centre
                y, x = y - size * np.floor(y / size), x - size * np.floor(x / size)
                top, left = min(int(y), size - 1), min(int(x), size - 1)
                bottom, right = top + 1 if top + 1 < size else 0, left + 1 if left + 1 < size else 0
                upper = images[i, top, left] + (x - left) * (images[i, top, right] - images[i, top, left])
                lower = images[i, bottom, left] + (x - left) * (images[i, bottom, right] - images[i, bottom, left])
                result[i, row, column] = upper + (y - top) * (lower - upper)
    return result


def contrast_transfer(particles: Particles, rows: NDArray) -> NDArray[np.float32]:
    """Return the half spectra of these particles' CTFs in the frames of their classes, positive at low frequencies."""
    size, pixel, turns = particles.size, particles.pixel_size_nm, particles.turns[rows]
    y, x = (axis.ravel() for axis in np.meshgrid(fft.fftfreq(size, pixel), fft.rfftfreq(size, pixel), indexing="ij"))
    wavelength = particles.wavelengths_nm[rows]
    form = np.pi * wavelength[:, None] * (turns.transpose(0, 2, 1) @ particles.defocus_nm[rows] @ turns).reshape(-1, 4)
    terms = np.column_stack([form, -np.pi / 2 * particles.aberrations_nm[rows] * wavelength**3, particles.phases[rows]])
    values = np.sin(terms.astype(F) @ np.array([y * y, y * x, y * x, x * x, (y * y + x * x) ** 2, np.ones(len(x))], F))
    return np.where(particles.phase_flipped[rows, None], np.abs(values), values).reshape(len(rows), size, -1)


def deconvolve_particles(
    particles: Particles, smoothness: float = SMOOTHNESS, progress: Progress = silent, dark: bool = False
) -> ClassAverages:
    """Return a non-negative image for each class number up to the highest. One without particles is empty.

    The protein is taken to be bright, as RELION extracts it, unless it is said to be `dark`.
    """
    numbers, sizes = np.unique(particles.classes), np.bincount(particles.classes)[1:]

    def one_class(number: int) -> NDArray:
        members = np.flatnonzero(particles.classes == number)
        weighted, power = F(0), F(0)
        for rows in np.array_split(members, min(len(members) * particles.size**2 // _BATCH_PIXELS + 1, len(members))):
            images = _aligned(
                particles.read(rows), particles.turns[rows], particles.shifts_nm[rows] / particles.pixel_size_nm
            )
            transfer = contrast_transfer(particles, rows)
            weighted, power = weighted + (transfer * fft.rfft2(images)).sum(0), power + (transfer**2).sum(0)
        if not np.isfinite(weighted).all():
            raise InputError(
                f"a particle of class {number} has pixels that are not numbers. Extract the particles again."
            )
        return solve(np.asarray(-weighted if dark else weighted), np.asarray(power), smoothness)

    images = np.zeros((len(sizes), particles.size, particles.size), F)
    for done, image in enumerate(in_threads(one_class, numbers)):
        images[numbers[done] - 1] = image
        progress(Step("Deconvolving", (done + 1) / len(numbers)))
    return ClassAverages(images, particles.pixel_size_nm, sizes / sizes.sum())
