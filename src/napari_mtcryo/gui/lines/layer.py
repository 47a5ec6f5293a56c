"""The Vectors layer that shows a document. Its data follow the slice and the camera, and are only a picture."""

from pathlib import Path
from typing import Any
from weakref import WeakSet

import napari
import numpy as np
from napari.utils.notifications import show_info
from numpy.typing import NDArray
from qtpy.QtCore import QTimer

from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.layers import DOCUMENT, unwrapped
from napari_mtcryo.gui.lines.document import Document
from napari_mtcryo.gui.lines.drawing import Drawing, draw
from napari_mtcryo.gui.lines.scene import LAYER_PLACEMENT, UNIT_NM, Scene, placement_events, reset_placement
from napari_mtcryo.gui.theme import Backdrop

_WIDTH_PX = 2.0
_REST_MS = 150
_QUICK_SEGMENTS = 30_000
"""A 3D picture with more segments than this is redrawn once the gestures pause, instead of after each."""

_watched: WeakSet[Any] = WeakSet()


def lines_layer_data(lines: Lines, name: str, path: Path | str | None = None) -> tuple[Any, dict[str, Any], str]:
    """Return the layer data tuple for a reader or a sample. The layer comes alive when it enters the viewer."""
    if (viewer := napari.current_viewer()) is not None:
        watch(viewer)
    document = Document(lines, path)
    data, colours = _arrays(draw(document, None, 5.0), _corners(document), 0)
    options = {"edge_color": colours if len(data) else "red", "edge_width": 0.5, "vector_style": "line", "opacity": 1.0}
    return data, {"name": name, "metadata": {DOCUMENT: document}, **options, **LAYER_PLACEMENT}, "vectors"


def show_lines(
    viewer: Any, lines: Lines, name: str, path: Path | str | None = None, metadata: dict[str, Any] | None = None
) -> Document:
    """Add a layer of lines, with any more metadata, and return its document. The layer is `document.layer`."""
    watch(viewer)
    data, options, _ = lines_layer_data(lines, name, path)
    options["metadata"] |= metadata or {}
    unwrapped(viewer).add_vectors(data, **options)
    return options["metadata"][DOCUMENT]


def document_of(layer: Any) -> Document | None:
    """Return the document behind a layer, or `None` if it is not a layer of lines."""
    return None if layer is None else layer.metadata.get(DOCUMENT)


def watch(viewer: Any) -> None:
    """Keep every layer of lines in this viewer drawn, from now on."""
    viewer = unwrapped(viewer)
    if viewer in _watched:
        return
    _watched.add(viewer)
    views: dict[Any, LinesView] = {}

    def adopt(layer: Any) -> None:
        if (document := document_of(layer)) is None:
            return
        if document.layer is not None and document.layer is not layer:  # napari duplicated the layer
            document = layer.metadata[DOCUMENT] = Document(document.lines)
        document.layer = layer
        views[layer] = LinesView(viewer, document)

    def release(event: Any) -> None:
        if view := views.pop(event.value, None):
            view.close()

    viewer.layers.events.inserted.connect(lambda event: adopt(event.value), position="last")
    viewer.layers.events.removed.connect(release)
    _free_layers_safely(viewer)
    for layer in viewer.layers:
        adopt(layer)


def _free_layers_safely(viewer: Any) -> None:
    """Make the canvas's OpenGL context current before napari frees a layer.

    napari 0.10 frees it in whichever context Qt used last, after which the next paint can crash the process.
    """
    if window := getattr(viewer, "window", None):
        canvas = window._qt_viewer.canvas.native
        for emitter in (viewer.layers.events.removed, viewer.layers.events.end_batch):
            emitter.connect(lambda: canvas.makeCurrent(), position="first")


class LinesView:
    """Keeps one layer's picture true to its document and to what the viewer is looking at."""

    def __init__(self, viewer: Any, document: Document) -> None:
        self._viewer, self._document, self._layer = viewer, document, document.layer
        self._drawing = False
        self._slicing: tuple[Any, ...] = ()
        self._whole, self._pixel_nm, self._width_px = True, 1.0, _WIDTH_PX
        self._later = QTimer(singleShot=True, interval=_REST_MS)
        self._later.timeout.connect(self.redraw)
        self._layer._max_vectors_thumbnail = 48  # napari paints the thumbnail in Python, at every slice step
        dims, camera, events = viewer.dims.events, viewer.scene.camera.events, self._layer.events
        slicing = (dims.point, dims.ndisplay, dims.order, dims.margin_left, dims.margin_right)
        self._connections = [
            *((emitter, self._sliced) for emitter in slicing),
            *((emitter, self._camera_moved) for emitter in (camera.center, camera.zoom, camera.angles)),
            *(
                (emitter, self._refuse_change)
                for emitter in (*placement_events(self._layer), events.data, events.length)
            ),
            (events.visible, self.redraw),
            (events.edge_width, self._width_chosen),
            (events.edge_color, self._colour_chosen),
        ]
        for emitter, callback in self._connections:
            emitter.connect(callback)
        document.looks_changed.connect(self._looks_changed)
        self._backdrop = Backdrop(viewer, self._later.start)
        self.redraw()

    def close(self) -> None:
        self._later.stop()
        self._backdrop.close()
        self._document.looks_changed.disconnect(self._looks_changed)
        for emitter, callback in self._connections:
            emitter.disconnect(callback)

    def redraw(self) -> None:
        layer, scene = self._layer, Scene.of(self._viewer)
        if self._drawing or scene is None or not layer.visible:
            return
        self._later.stop()
        self._drawing = True
        try:
            self._pixel_nm = scene.pixel_nm
            width = self._width_px * self._pixel_nm
            drawing, corners = draw(self._document, scene, width), _corners(self._document)
            self._whole = drawing.whole
            needed, room = len(drawing.colours) + len(corners), len(layer.data)
            fits = needed <= room <= 2 * needed + 500 and np.array_equal(layer.data[: len(corners), 0], corners)
            data, colours = _arrays(drawing, corners, room if fits else needed + min(needed // 4, 3000))
            colours = self._backdrop.legible(colours) if self._backdrop.light else colours
            if fits and len(corners):  # Writing in place spares napari a new extent, table and colour check.
                layer.data[:], layer.edge_color[:] = data, colours
            else:
                with layer.events.set_data.blocker():
                    layer.data = data
                layer.edge_color[:] = colours
            layer.editable = False
            if not np.isclose(layer.edge_width, width / UNIT_NM):
                layer.edge_width = width / UNIT_NM
            else:
                layer.refresh(thumbnail=False, extent=False)
        finally:
            self._drawing = False

    def _sliced(self) -> None:
        dims = self._viewer.dims
        slicing = (dims.order, dims.ndisplay == 2 and (dims.point, dims.margin_left, dims.margin_right))
        if slicing != self._slicing:
            self._slicing = slicing
            self.redraw()

    def _looks_changed(self) -> None:
        if self._viewer.dims.ndisplay == 3 and len(self._layer.data) > _QUICK_SEGMENTS:
            self._later.start()
        else:
            self.redraw()

    def _camera_moved(self, event: Any) -> None:
        if not self._whole or event.type == "zoom":
            self._later.start()

    def _width_chosen(self) -> None:
        if not self._drawing:
            self._width_px = self._layer.edge_width * UNIT_NM / self._pixel_nm

    def _colour_chosen(self) -> None:
        colours = self._layer.edge_color
        if not self._drawing and len(colours) and (colours == colours[0]).all():
            colour = colours[0].copy()
            self._document.colour_by(lambda document: np.tile(colour, (len(document.lines), 1)))

    def _refuse_change(self) -> None:
        if self._drawing:
            return
        layer, self._drawing = self._layer, True
        try:
            reset_placement(layer)
            layer.length = 1
        finally:
            self._drawing = False
        self.redraw()
        show_info("This layer only shows the lines, so that change was taken back. Change lines in the Edit dock.")


def _corners(document: Document) -> NDArray[np.float64]:
    """Return the corners of the box around lines and marks, in the layer's unit."""
    points = np.array([*document.index.corners_nm, *(mark.position_nm for mark in document.lines.marks)])
    return np.array([points.min(axis=0), points.max(axis=0)]) / UNIT_NM if len(points) else np.zeros((0, 3))


def _arrays(drawing: Drawing, corners: NDArray[np.float64], room: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a layer's data and colours. Unseen vectors hold its extent at the corners, and fill the spare room."""
    used = slice(len(corners), len(corners) + len(drawing.colours))
    count = max(room, used.stop) if len(corners) else 0
    data, colours = np.zeros((count, 2, 3)), np.zeros((count, 4), np.float32)
    if count:
        data[:2, 0], data[used.stop :, 0] = corners, corners[0]
        data[used, 0], data[used, 1] = drawing.starts_nm / UNIT_NM, drawing.steps_nm / UNIT_NM
        colours[used] = drawing.colours
    return data, colours
