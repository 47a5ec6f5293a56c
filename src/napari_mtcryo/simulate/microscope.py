"""Record a tilt series of a density, and reconstruct it by weighted back-projection."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_mtcryo.core.compiled import kernel
from napari_mtcryo.core.geometry import resample
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.simulate.centerlines import centerlines, inside
from napari_mtcryo.simulate.phantom import Grid, density, frequencies
from napari_mtcryo.simulate.specimen import Specimen

_MARGIN = 12  # voxels simulated beyond each side, so that the specimen does not end where the tomogram does
_WAVELENGTH_NM = 0.00197


@kernel
def _along_rays(rows: Grid, images: Grid, tilts: NDArray[np.float64], back: bool) -> None:
    """Add a volume to its images, or the images to the volume. The tilt axis is the last axis of both."""
    depth, width, length = rows.shape
    for z in range(depth):
        for t in range(len(tilts)):
            cosine, sine = np.cos(tilts[t]), np.sin(tilts[t])
            for x in range(width):
                at = (x - width / 2) * cosine + (z - depth / 2) * sine + images.shape[1] / 2
                right = np.float32(at - int(at))
                left = np.float32(1) - right
                row, first, second = rows[z, x], images[t, int(at)], images[t, int(at) + 1]
                if back:
                    for y in range(length):
                        row[y] += left * first[y] + right * second[y]
                else:
                    for y in range(length):
                        first[y] += left * row[y]
                        second[y] += right * row[y]


def _about_last_axis(rng: np.random.Generator, specimen: Grid, spec: Specimen) -> Grid:
    rows = np.ascontiguousarray(specimen)
    tilts = np.radians(np.arange(-spec.tilt_deg, spec.tilt_deg + 1e-6, spec.tilt_step_deg))
    size = fft.next_fast_len(int(np.hypot(*rows.shape[:2])) + 8), rows.shape[2]
    images = np.zeros((len(tilts), *size), np.float32)
    _along_rays(rows, images, tilts, False)

    across, along = frequencies(size, spec.voxel_size_nm)
    k2 = across**2 + along**2
    optics = np.exp(-2 * np.pi**2 * spec.blur_nm**2 * k2)
    if spec.defocus_nm:
        optics = optics * np.sin(np.pi * _WAVELENGTH_NM * spec.defocus_nm * k2 + 0.1)
    ramp = np.maximum(np.abs(across) * spec.voxel_size_nm, 0.3 / size[0]) * np.radians(spec.tilt_step_deg)
    noise = spec.noise / np.sqrt(0.5 * len(tilts) * np.mean(ramp**2))  # interpolation halves the variance
    weights = ramp * np.exp(-2 * np.pi**2 * spec.smoothing_nm**2 * k2) * (1 + (k2 * 30**2)) ** (-spec.softening / 2)
    spectra = fft.rfft2(images) * optics.astype(np.float32)
    errors = spec.misalignment_nm * (rng.normal(size=len(tilts)) / 2 + rng.normal() * np.cos(2 * tilts))
    spectra *= np.exp(2j * np.pi * errors[:, None, None] * across).astype(np.complex64)
    spectra += fft.rfft2(rng.standard_normal(images.shape, np.float32)) * np.float32(noise)
    result = np.zeros_like(rows)
    _along_rays(result, fft.irfft2(spectra * weights.astype(np.float32), size), tilts, True)
    return result


def _reconstruct(rng: np.random.Generator, specimen: Grid, spec: Specimen) -> Grid:
    about_y = _about_last_axis(rng, specimen.swapaxes(1, 2), spec).swapaxes(1, 2)
    if not spec.dual_axis:
        return about_y
    kz, ky, kx = map(np.abs, frequencies(specimen.shape, 1))
    seen_twice = kz <= np.tan(np.radians(spec.tilt_deg)) * np.minimum(ky, kx)
    both = fft.rfftn(about_y + _about_last_axis(rng, specimen, spec))
    both[seen_twice] /= 2
    return fft.irfftn(both, specimen.shape)


def tomogram(spec: Specimen | None = None, lines: Lines | None = None) -> tuple[Volume, Lines]:
    """Return a tomogram of signed bytes with dark tubes and its origin at zero, and the true lines within it.

    With `lines`, the tubes follow those. Each true line's `source` attribute is the id of the line it is part of.
    """
    spec = spec or Specimen()
    rng, margin = np.random.default_rng(spec.seed), np.array([0, _MARGIN, _MARGIN])
    high, rim = (np.array(spec.shape) - 1) * spec.voxel_size_nm, margin * spec.voxel_size_nm
    vacuum = np.array([spec.vacuum_nm, 0, 0])
    if lines is None:
        lines = Lines.from_paths(centerlines(rng, spec, vacuum - rim, high + rim - vacuum))
    dense = [resample(path, 2.0) for path in lines.paths]
    drawn = [
        run + rim for path in dense for run in inside(path, -rim - spec.diameter_nm, high + rim + spec.diameter_nm)
    ]
    specimen = density(rng, spec, tuple(spec.shape + 2 * margin), drawn)
    heights = np.arange(len(specimen)) * spec.voxel_size_nm
    specimen[(heights < vacuum[0]) | (heights > high[0] - vacuum[0])] = -2 * spec.texture
    image = _reconstruct(rng, specimen - specimen.mean(), spec)[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    data = np.clip(np.rint((image.mean() - image) * (20 / image.std())), -127, 127).astype(np.int8, order="C")
    volume = Volume(data, spec.voxel_size_nm)
    runs = [(source, run) for source, path in zip(lines.ids, dense) for run in inside(path, vacuum, high - vacuum)]
    return volume, Lines.from_paths(
        [resample(run, 8.0) for _, run in runs],
        attributes={"source": np.array([source for source, _ in runs], int)},
        outlines=(volume.outline,),
    )
