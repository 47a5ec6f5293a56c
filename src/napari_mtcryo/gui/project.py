"""Open the folder of a run: the network over its registered tomograms, with the Edit and Stitch docks."""

from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import QTimer

from napari_mtcryo.gui.dock import open_dock
from napari_mtcryo.gui.layers import DOCUMENT
from napari_mtcryo.gui.lines import document_of, lines_layer_data
from napari_mtcryo.gui.volumes import LayerData, image_layer_data
from napari_mtcryo.gui.waiting import patiently
from napari_mtcryo.workflows.project.folder import Project
from napari_mtcryo.workflows.project.viewing import View, view


def project_layers(folder: Path) -> list[LayerData]:
    """Return the layers. The docks follow once napari has added them."""
    found = patiently(f"Opening {folder.name}", lambda _: view(folder))
    layers: list[LayerData] = []
    if found.levels:
        coarser = [level.data for level in found.levels[1:]]
        data, options, kind = image_layer_data(found.levels[0], folder.resolve().name, coarser)
        layers.append((data, options | {"contrast_limits": _limits(found), "metadata": {"mtcryo_stack": found}}, kind))
    layers.append(lines_layer_data(found.lines, found.network.stem, found.network))
    if (viewer := napari.current_viewer()) is not None:
        document = layers[-1][1]["metadata"][DOCUMENT]
        QTimer.singleShot(0, lambda: _add_docks(viewer, folder, found, document))
    return layers


def _limits(found: View) -> tuple[float, float]:
    """The stack has the grey levels of its first tomogram."""
    return image_layer_data(next(each for each in found.tomograms if each), "")[1]["contrast_limits"]


def _add_docks(viewer: Any, folder: Path, found: View, document: Any) -> None:
    layers = [
        each for each in viewer.layers if each.metadata.get("mtcryo_stack") is found or document_of(each) is document
    ]
    if layers:
        open_dock(viewer, "Edit")
        stitch = open_dock(viewer, "Stitch")
        with stitch.reporting():
            stitch.offer(Project(folder).stitched, found.tomograms, layers)
