"""A simulated centrosome for napari's Open Sample menu."""

from typing import Any

from napari_mtcryo.gui.lines import lines_layer_data
from napari_mtcryo.simulate.networks import aster_network


def centrosome() -> list[tuple[Any, dict[str, Any], str]]:
    return [lines_layer_data(aster_network(), "centrosome lines")]
