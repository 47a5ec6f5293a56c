"""Compare images with projections of the atoms in all directions, turns and small shifts at once."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_mtcryo.abinitio import splat
from napari_mtcryo.abinitio.gaussian import Posterior, State, transfer
from napari_mtcryo.abinitio.rotations import Array, in_plane, random_rotations, sphere

_HEXAGON = np.array([(0.0, 0.0)] + [(np.sin(turn), np.cos(turn)) for turn in np.arange(6) * np.pi / 3])


def polar_frequencies(rings: int, rays: int) -> Array:
    """Return (rays // 2, rings, 2) yx frequencies on half of each ring. The other half holds the conjugates."""
    angles = 2 * np.pi * np.arange(rays // 2) / rays
    return np.column_stack([np.sin(angles), np.cos(angles)])[:, None] * np.arange(1, rings + 1)[:, None]


@cache
def _polar_matrix(size: int, rings: int, rays: int) -> NDArray[np.float32]:
    waves = np.exp(
        -2j
        * np.pi
        * (np.arange(size) - size // 2)[:, None, None]
        / size
        * polar_frequencies(rings, rays).reshape(-1, 2)
    )
    waves = waves.astype(np.complex64)
    return np.ascontiguousarray(waves[:, None, :, 0] * waves[None, :, :, 1]).reshape(size**2, -1).view(np.float32)


def polar_spectra(images: NDArray, rings: int, rays: int) -> NDArray[np.complex64]:
    """Return (n, rays // 2, rings): the Fourier transforms of images about their centres at `polar_frequencies`."""
    flat = images.reshape(len(images), -1) @ _polar_matrix(images.shape[1], rings, rays)
    return flat.view(np.complex64).reshape(len(images), rays // 2, rings)


def _harmonics(spectra: NDArray, count: int) -> NDArray[np.complex64]:
    """Return (count, n, rings): the angular harmonics of the Hartley transforms, which are real."""
    hartley = np.concatenate([spectra.real + spectra.imag, spectra.real - spectra.imag], 1)
    return np.ascontiguousarray(fft.rfft(hartley, axis=1)[:, :count].transpose(1, 0, 2))


def place(posterior: Posterior, state: State, views: int, rng: np.random.Generator) -> State:
    """Return the state with each image in the pose that explains it best, of `views` directions."""
    size, rings = posterior.spectrum.size, posterior.spectrum.limit
    rays, count = 6 * rings, 2 * rings
    radius, frequencies = np.arange(1, rings + 1), polar_frequencies(rings, rays)
    whiten = np.sqrt(posterior.ring_precision * radius)

    grid = sphere(views) @ random_rotations(1, rng)
    atoms = posterior.atoms(state.positions, state.log_weights)
    front = polar_spectra(splat.splat(atoms, grid[: views // 2], np.zeros((views // 2, 2)), size), rings, rays)
    front *= (whiten * transfer(state.filter, radius**2.0)[0] / np.sinc(frequencies / size).prod(2) ** 4).astype(
        np.float32
    )
    front /= np.linalg.norm(front.view(np.float32).reshape(len(front), -1), axis=1)[:, None, None]
    templates = _harmonics(front, count)
    templates = np.concatenate([templates.conj(), templates], 1).transpose(0, 2, 1)

    waves = np.exp(2j * np.pi * np.outer(np.arange(count), np.arange(rays)) / rays)
    waves[0] /= 2
    waves = np.stack([waves.real, -waves.imag], 1).reshape(-1, rays).astype(np.float32)
    rotations, shifts = state.rotations.copy(), state.shifts.copy()
    for index, image in enumerate(polar_spectra(posterior.images, rings, rays) * whiten):
        # The images were centred, so a shift that has strayed with a wrong pose is drawn back.
        tried = 0.5 * shifts[index] + _HEXAGON * 0.2 / rings
        centred = (image * np.exp(2j * np.pi * (frequencies @ tried.T).transpose(2, 0, 1))).astype(np.complex64)
        products = (_harmonics(centred, count) @ templates).reshape(count, -1)
        scores = np.ascontiguousarray(products.T).view(np.float32) @ waves
        shift, view, turn = np.unravel_index(scores.argmax(), (len(tried), len(grid), rays))
        rotations[index], shifts[index] = in_plane(np.array([2 * np.pi * turn / rays]))[0] @ grid[view], tried[shift]
    return replace(state, rotations=rotations, shifts=shifts)
