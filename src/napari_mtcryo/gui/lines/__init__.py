"""Lines in napari: the document that holds them, and the layer that shows them on slices and in 3D."""

from napari_mtcryo.gui.lines.colours import colours_for
from napari_mtcryo.gui.lines.document import Document
from napari_mtcryo.gui.lines.layer import document_of, lines_layer_data, show_lines, watch
from napari_mtcryo.gui.lines.picking import Click, Hit, on_click, pick
from napari_mtcryo.gui.lines.scene import LAYER_PLACEMENT, UNIT_NM, fly_to

__all__ = [
    "LAYER_PLACEMENT",
    "UNIT_NM",
    "Click",
    "Document",
    "Hit",
    "colours_for",
    "document_of",
    "fly_to",
    "lines_layer_data",
    "on_click",
    "pick",
    "show_lines",
    "watch",
]
