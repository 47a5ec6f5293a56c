"""Find the sign, centre and size of the particle in class averages, and cut it out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from napari_mtcryo.abinitio.resample import radii, resample

_SURVEY_SIZE = 64  # pixels across the copies on which particles are located
_MARGIN = 1.4  # the cut-out's width over the particle's diameter


@dataclass(frozen=True, eq=False)
class Particle:
    """Where the particle lies in each image: (n, 2) yx indices of its centre, and a diameter in pixels."""

    sign: int
    centres: NDArray[np.float64]
    diameter: float

    @property
    def width(self) -> float:
        """The width of the cut-outs, in pixels."""
        return _MARGIN * self.diameter


def locate(images: NDArray, sign: int | None = None, diameter: float | None = None, centre: bool = True) -> Particle:
    """Return the particle of (n, s, s) images. A sign or a diameter that is given is kept."""
    step = max(images.shape[1] / _SURVEY_SIZE, 1.0)
    small = shrunk(images, step)
    size = small.shape[1]
    smooth = ndimage.gaussian_filter(small, (0, size / 40, size / 40))
    # Neighbouring pixels differ mostly by noise, of which smoothing leaves a known share if it is white.
    noise = 1.05 * np.median(np.abs(np.diff(small)), (1, 2), keepdims=True) / (2 * np.pi**0.5 * size / 40)
    contrast = smooth.std((1, 2), keepdims=True)
    smooth, noise = smooth / contrast, noise / contrast
    sign = sign or (1 if np.median((smooth**3 * _window(radii(size), 0.3 * size, 0.5 * size)).sum((1, 2))) >= 0 else -1)
    smooth *= sign
    peak = smooth.max((1, 2), keepdims=True)
    body = np.maximum(smooth - np.clip(2.3 * noise, 0.1 * peak, 0.5 * peak), 0)

    grid = np.indices((size, size))
    centres, radius = np.full((len(images), 2), float(size // 2)), 0.4 * size
    for _ in range(6):
        distance = np.linalg.norm(grid - centres[:, :, None, None], axis=1)
        inside = body * _window(distance, 1.1 * radius, 1.4 * radius) + 1e-12
        inside /= inside.sum((1, 2), keepdims=True)
        if centre:
            centres = np.einsum("nyx,ayx->na", inside, grid)
        radius = diameter / step / 2 if diameter else _reach(inside, distance)
    return Particle(sign, (centres - size // 2) * step + images.shape[1] // 2, 2 * radius * step)


def _reach(mass: NDArray, distance: NDArray) -> float:
    """Return the radius that holds nearly all the mass, in all but the widest images."""
    each = [np.quantile(r, 0.985, weights=m, method="inverted_cdf") for m, r in zip(mass, distance)]
    return max(1.1 * float(np.quantile(each, 0.8)), 3.0)


def _rim_level(image: NDArray) -> float:
    return float(np.median(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])))


def _window(distance: NDArray, inner: float, outer: float) -> NDArray:
    return 0.5 + 0.5 * np.cos(np.pi * np.clip((distance - inner) / (outer - inner), 0, 1))


def soft_mask(size: int) -> NDArray:
    return _window(radii(size), 0.42 * size, 0.5 * size)


def cut_out(images: NDArray, particle: Particle, size: int) -> NDArray[np.float32]:
    """Return (n, size, size) centred images with a bright particle, which fade to zero in a circle."""
    mask, step = soft_mask(size), particle.width / size
    rim = (mask > 0.02) & (mask < 0.7)
    cut = np.array([resample(image - _rim_level(image), size, step, at) for image, at in zip(images, particle.centres)])
    cut = particle.sign * (cut - np.median(cut[:, rim], 1)[:, None, None]) * mask
    # Views differ in contrast, but more than a factor of two comes from how each class was normalised.
    contrast = cut.std((1, 2), keepdims=True)
    return (cut / contrast * np.clip(contrast / np.median(contrast), 0.5, 2)).astype(np.float32)


def thickness_and_length(cut_outs: NDArray) -> tuple[float, float]:
    """Return the particle's standard deviations across and along itself in its wider views, as fractions of the box."""
    smooth = ndimage.gaussian_filter(cut_outs, cut_outs.shape[1] / 32, axes=(1, 2))
    bodies = np.maximum(smooth - 0.2 * smooth.max((1, 2), keepdims=True), 0) + 1e-9
    grid = np.indices(cut_outs.shape[1:]).reshape(2, -1) / cut_outs.shape[1]
    variances = [np.linalg.eigvalsh(np.cov(grid, aweights=body.ravel())) for body in bodies]
    thickness, length = np.sqrt(np.quantile(variances, 0.8, 0))
    return float(thickness), float(length)


def ring_power(cut_outs: NDArray, rings: int) -> NDArray:
    """Return the mean power of a Fourier coefficient at 1 to `rings` cycles an image."""
    ring = np.rint(fft.ifftshift(radii(cut_outs.shape[1]))).astype(int).ravel()
    return (np.bincount(ring, (np.abs(fft.fft2(cut_outs)) ** 2).mean(0).ravel()) / np.bincount(ring))[1 : rings + 1]


def shrunk(images: NDArray, step: float) -> NDArray[np.float32]:
    """Return the images with pixels `step` times as large, and zero at their rim."""
    return np.array([resample(image - _rim_level(image), round(images.shape[1] / step), step) for image in images])


def is_noise(image: NDArray) -> bool:
    """Return whether an image has no more power at a particle's scale than at fine scales."""
    frequency = fft.ifftshift(radii(len(image)))
    power = np.abs(fft.fft2(image - image.mean())) ** 2
    return power[(frequency > 0) & (frequency < 4.5)].mean() < 2 * power[(frequency > 4.5) & (frequency < 16)].mean()
