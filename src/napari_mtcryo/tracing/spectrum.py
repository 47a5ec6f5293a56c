"""The power spectrum of a levelled image, and the missing wedge that it shows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing.parameters import TraceParameters
from napari_mtcryo.tracing.strands import Floats
from napari_mtcryo.tracing.tiles import Box, tiles


def spread_out(image: Volume, size: tuple[int, int, int]) -> list[Box]:
    """Return the boxes that tile the image, in a fixed order that covers it evenly from the start, middle first."""
    boxes = [tile.core for tile in tiles(image.shape, size)]
    order = np.argsort(((np.arange(len(boxes)) - len(boxes) // 2) * 0.6180339887) % 1)
    return [boxes[k] for k in order]


class Spectrum(NamedTuple):
    """Frequencies (n, 3), in cycles per nm, and each one's share of the variance."""

    frequencies: Floats
    power: Floats


def spectrum(image: Volume) -> Spectrum:
    """Average the spectra of a few dozen cubes that are not blank."""
    size = np.minimum(image.shape, 40)
    z, y, x = (np.hanning(n + 2)[1:-1].astype(np.float32) for n in size)
    power, used = np.full((size[0], size[1], size[2] // 2 + 1), 1e-9), 0
    for box in spread_out(image, (40, 40, 40)):
        low = np.minimum([part.start for part in box], image.shape - size)
        cube = image.data[tuple(map(slice, low, low + size))]
        if cube.any():
            power += abs(fft.rfftn(cube * z[:, None, None] * y[:, None] * x)) ** 2
            if (used := used + 1) == 32:
                break
    axes = *map(fft.fftfreq, size[:2], image.voxel_size_nm), fft.rfftfreq(size[2], image.voxel_size_nm[2])
    power[:, :, 0] /= 2
    return Spectrum(np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 3), power.ravel() / power.sum())


def _tilts_needed_deg(frequencies: Floats, beam_axis: str, tilt_axis_deg: Floats | float, dual_axis: bool) -> Floats:
    beam, first, second = (frequencies[..., k] for k in {"z": (0, 1, 2), "y": (1, 0, 2), "x": (2, 1, 0)}[beam_axis])
    cosine, sine = np.cos(np.radians(tilt_axis_deg)), np.sin(np.radians(tilt_axis_deg))
    across = abs(cosine * second - sine * first)
    if dual_axis:
        across = np.maximum(across, abs(cosine * first + sine * second))
    return np.degrees(np.arctan2(abs(beam), across))


@dataclass(frozen=True)
class Wedge:
    """The tilt geometry. The tilt axis lies across the beam; at 0° it is y, or z if the beam is y."""

    tilt_deg: float = 60.0
    tilt_axis_deg: float = 0.0
    dual_axis: bool = True
    beam_axis: str = "z"

    @property
    def beam(self) -> Floats:
        return np.eye(3)["zyx".index(self.beam_axis)]

    def tilt_needed_deg(self, frequencies: Floats) -> Floats:
        """Return the tilt at which each zyx frequency is recorded."""
        return _tilts_needed_deg(frequencies, self.beam_axis, self.tilt_axis_deg, self.dual_axis)

    def recorded(self, frequencies: Floats) -> NDArray[np.bool_]:
        return self.tilt_needed_deg(frequencies) <= self.tilt_deg


def estimate_wedge(measured: Spectrum, voxel_nm: Floats, given: TraceParameters) -> Wedge:
    """Return the geometry that best parts strong frequencies from weak ones, among those that `given` leaves open."""
    radius = np.linalg.norm(measured.frequencies, axis=1) * voxel_nm.max()
    band = np.flatnonzero((radius > 0.14) & (radius < 0.36))
    band = band[:: len(band) // 1500 + 1]
    shell, level = (radius[band] * 40).astype(int), measured.power[band]
    level = np.sqrt(level / (np.bincount(shell, level) / np.maximum(np.bincount(shell), 1))[shell]).clip(max=1.1)
    level -= level.mean()
    frequencies, total = measured.frequencies[band], (level**2).sum() + 1e-9

    def fit(beam: str, dual: bool) -> tuple[float, Wedge]:
        """Return the share of the variance that the best tilt axis and largest tilt explain, and that wedge."""
        half = 45 if dual else 90
        turns = np.arange(-half, half, 5.0) if given.tilt_axis_deg is None else np.array([given.tilt_axis_deg])
        degrees = np.ceil(_tilts_needed_deg(frequencies, beam, turns[:, None], dual)).astype(int)
        bins = (degrees + 91 * np.arange(len(turns))[:, None]).ravel()
        count, inside = (
            np.bincount(bins, weights, 91 * len(turns)).reshape(-1, 91).cumsum(axis=1)
            for weights in (None, np.tile(level, len(turns)))
        )
        explained = np.maximum(inside, 0) ** 2 * len(level) / np.maximum(count * (len(level) - count), 1) / total
        tilts = np.array([round(given.tilt_deg)]) if given.tilt_deg else np.arange(35, 81)
        turn, tilt = divmod(int(explained[:, tilts].argmax()), len(tilts))
        share = explained[turn, tilts[tilt]] * (1.0 if beam == "z" else 0.7)
        return share, Wedge(
            given.tilt_deg or float(tilts[tilt] if share > 0.08 else 90), float(turns[turn]), dual, beam
        )

    duals = [True, False] if given.dual_axis is None else [given.dual_axis]
    share, best = max(
        (fit(beam, dual) for beam in given.beam_axis or "zyx" for dual in duals), key=lambda each: each[0]
    )
    if share > 0.08:
        return best
    return Wedge(best.tilt_deg, given.tilt_axis_deg or 0.0, bool(given.dual_axis), given.beam_axis or "z")
