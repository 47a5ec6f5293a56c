"""Simulated class averages for napari's Open Sample menu."""

import numpy as np

from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.volumes import LayerData, image_layer_data
from napari_mtcryo.simulate.classes import class_averages, protein


def classes() -> list[LayerData]:
    """Return 26 views of one particle and, as in a real classification, two of another and two empty classes."""
    good = class_averages(protein(3), 26, 64, snr=4, halo=0.5, seed=1)[0]
    junk = class_averages(protein(8, "D3"), 2, 64, snr=2, halo=0.5, seed=2)[0]
    images = np.concatenate([good.images, junk.images, np.zeros_like(junk.images)])
    order = np.r_[0, 1 + np.random.default_rng(0).permutation(len(images) - 1)]
    return [image_layer_data(Volume(images[order], good.pixel_size_nm), "class averages")]
