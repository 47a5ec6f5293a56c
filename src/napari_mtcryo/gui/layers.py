"""The kinds of layer that the docks take, what they note in them, and the choice of one."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image
from qtpy.QtCore import Signal

from napari_mtcryo.gui.widgets import Choice

DOCUMENT = "mtcryo_document"
"""The key of a layer's metadata under which its `Document` of lines lies."""
TRACING = "mtcryo_tracing"
"""Likewise for the `Tracing` that its lines came from."""
RECORD = "mtcryo_record"
"""Likewise for the run record of the program that made them."""
PREVIEW = "mtcryo_preview"
"""Is true of lines that cover only a part of their tomogram."""
MADE_FROM = "mtcryo_made_from"
"""Holds the `unique_id` of the tomogram's layer that this one was made from, which outlasts a change of name."""
DERIVED = "mtcryo_derived"
"""Marks a layer that a dock made to show something, such as a score. It is no dock's input."""


def unwrapped(thing: Any) -> Any:
    """Return the viewer or layer behind one of the proxies that napari hands to plugins."""
    return getattr(thing, "__wrapped__", thing)


def is_tomogram(layer: Any) -> bool:
    return isinstance(layer, Image) and layer.ndim == 3 and not layer.rgb and DERIVED not in layer.metadata


def is_lines(layer: Any) -> bool:
    return DOCUMENT in layer.metadata and DERIVED not in layer.metadata


def is_ours(layer: Any) -> bool:
    return DOCUMENT in layer.metadata or DERIVED in layer.metadata


def on_layers_changed(layers: Any, callback: Callable[..., object]) -> None:
    """Call back whenever a layer comes, goes or is renamed."""
    for event in (layers.events.inserted, layers.events.removed, layers.events.renamed):
        event.connect(callback)


class LayerChoice(Choice):
    """A choice among the viewer's layers that `accepts` lets through.

    It starts at the selected layer, or else the topmost. A new one is chosen as it arrives, so that one dock's result
    is the next one's input. With `nothing`, the first entry has that text, stands for no layer, and stays chosen until
    a person chooses another.
    """

    changed = Signal()

    def __init__(self, viewer: Any, accepts: Callable[[Any], bool], tooltip: str, nothing: str | None = None) -> None:
        super().__init__(tooltip)
        self._all, self._accepts, self._nothing = viewer.layers, accepts, nothing
        self._layers: list[Any] = []
        self.currentIndexChanged.connect(self.changed)
        on_layers_changed(self._all, self._refresh)
        self._refresh()
        if nothing is None:
            self.choose(self._all.selection.active)

    @property
    def layer(self) -> Any:
        """The chosen layer, or None."""
        return self._layers[self.currentIndex()] if self._layers else None

    def choose(self, layer: Any) -> None:
        """Choose this layer, if it is on offer."""
        if (layer := unwrapped(layer)) in self._layers:
            self.setCurrentIndex(self._layers.index(layer))

    def choose_tomogram_of(self, layer: Any) -> None:
        """Choose the tomogram that a layer's lines were traced in, if it is open."""
        from napari_mtcryo.gui.together import tomogram_of

        if layer is not None and (tomogram := tomogram_of(self._all, layer)) is not None:
            self.choose(tomogram)

    def _refresh(self, event: Any = None) -> None:
        before = self.layer
        layers = [None] * (self._nothing is not None) + [layer for layer in self._all if self._accepts(layer)]
        arrived = [layer for layer in layers if layer not in self._layers]
        if self._nothing is None and layers and (arrived or before not in layers):
            chosen = (arrived or layers)[-1]
        else:
            chosen = before if before in layers else None
        self._layers = layers
        self.blockSignals(True)
        self.clear()
        self.addItems([self._nothing if layer is None else layer.name for layer in layers])
        self.setCurrentIndex(layers.index(chosen) if layers else -1)
        self.blockSignals(False)
        if chosen is not before:
            self.changed.emit()
