"""The simulated data of napari's Open Sample menu."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import numpy as np

from napari_mtcryo import io, simulate, tracing
from napari_mtcryo.core.errors import Cancelled
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.arrival import arrive
from napari_mtcryo.gui.lines import lines_layer_data
from napari_mtcryo.gui.volumes import LayerData, image_layer_data
from napari_mtcryo.gui.waiting import patiently
from napari_mtcryo.simulate.classes import class_averages, protein
from napari_mtcryo.simulate.networks import aster_network
from napari_mtcryo.simulate.sections import Series, serial_sections

_PLASTIC = simulate.Specimen(seed=1, shape=(80, 320, 320), tubes=36, vesicles=4, beads=6)
SERIES = Series(seed=1, tubes=350, width_nm=2200, elevation_deg=60, jitter_nm=7, local_warp_nm=13, short_nm=15)
"""Traced badly enough that belief propagation oscillates in some bundles."""


def _sample(make: Callable[[], dict[str, Any]]) -> Callable[[], list[LayerData]]:
    """Turn a function that simulates volumes or lines, by name, into a sample."""

    @wraps(make)
    def layers() -> list[LayerData]:
        arrive()
        with suppress(Cancelled):
            return [
                image_layer_data(each, name) if isinstance(each, Volume) else lines_layer_data(each, name)
                for name, each in patiently("Simulating the sample", lambda _: make()).items()
            ]
        return []

    return layers


@_sample
def plastic() -> dict[str, Any]:
    return {"plastic section": simulate.tomogram(_PLASTIC)[0]}


@_sample
def traced() -> dict[str, Any]:
    """Return the plastic section, with the lines that the tracer finds in it."""
    volume, name = simulate.tomogram(_PLASTIC)[0], "plastic section"
    return {name: volume, f"{name} lines": io.on_tomogram(tracing.trace(volume).lines, volume, name)}


@_sample
def cryo() -> dict[str, Any]:
    return {"cryo tomogram": simulate.tomogram(simulate.CRYO)[0]}


@_sample
def sections() -> dict[str, Any]:
    return {f"section {k}": lines for k, lines in enumerate(serial_sections(SERIES).sections, 1)}


@_sample
def centrosome() -> dict[str, Any]:
    return {"centrosome lines": aster_network()}


@_sample
def classes() -> dict[str, Any]:
    """Return 26 views of one particle and, as in a real classification, two of another and two empty classes."""
    good = class_averages(protein(3), 26, 64, snr=4, halo=0.5, seed=1)[0]
    junk = class_averages(protein(8, "D3"), 2, 64, snr=2, halo=0.5, seed=2)[0]
    images = np.concatenate([good.images, junk.images, np.zeros_like(junk.images)])
    order = np.r_[0, 1 + np.random.default_rng(0).permutation(len(images) - 1)]
    return {"class averages": Volume(images[order], good.pixel_size_nm)}
