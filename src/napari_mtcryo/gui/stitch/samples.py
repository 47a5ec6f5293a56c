"""Simulated serial sections for napari's Open Sample menu."""

from napari_mtcryo.gui.lines import lines_layer_data
from napari_mtcryo.gui.volumes import LayerData
from napari_mtcryo.simulate.sections import Series, serial_sections

SERIES = Series(tubes=350, width_nm=2200, elevation_deg=60, jitter_nm=7, local_warp_nm=13, short_nm=15)
"""Traced badly enough that belief propagation oscillates in some bundles."""


def sections() -> list[LayerData]:
    return [lines_layer_data(lines, f"section {k + 1}") for k, lines in enumerate(serial_sections(SERIES).sections)]
