"""Simulated tomograms for napari's Open Sample menu."""

from napari_mtcryo import simulate
from napari_mtcryo.gui.volumes import LayerData, image_layer_data


def plastic() -> list[LayerData]:
    specimen = simulate.Specimen(seed=1, shape=(80, 320, 320), tubes=36, vesicles=4, beads=6)
    return [image_layer_data(simulate.tomogram(specimen)[0], "plastic section")]


def cryo() -> list[LayerData]:
    return [image_layer_data(simulate.tomogram(simulate.CRYO)[0], "cryo tomogram")]
