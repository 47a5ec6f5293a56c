"""One interface on the canvas: the ends on both sides, their links and residuals, and the end under review.

On a slice everything is flattened onto one plane, so that both sides show at once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from napari.utils.color import ColorValue
from numpy.typing import NDArray
from qtpy.QtCore import QTimer

from napari_mtcryo.gui.layers import DERIVED
from napari_mtcryo.gui.lines import LAYER_PLACEMENT, UNIT_NM, Click
from napari_mtcryo.gui.lines.picking import REACH_PX
from napari_mtcryo.gui.lines.scene import nm_per_unit
from napari_mtcryo.gui.theme import Backdrop
from napari_mtcryo.stitching import End, Stitching
from napari_mtcryo.stitching.picture import Stubs, residual_arrows

CURRENT = "#ffff00"
_COLOURS = np.array([[0.24, 0.61, 1, 1], [1, 0.6, 0.24, 1]])  # below, above
_SURE, _UNSURE, _DECIDED = np.array([[1, 1, 1, 1], [1, 0.1, 0.3, 1], [0.2, 1, 0.4, 1]])
_OPACITY = {"ends": 0.55}
_RING_NM = 9 * np.array([[0, np.cos(angle), np.sin(angle)] for angle in np.linspace(0, 2 * np.pi, 13)])
MAGNIFIED = 5
"""How much longer a residual's arrow is than the residual."""

Floats = NDArray[np.float64]


class Mark(NamedTuple):
    position_nm: Floats
    colour: str = CURRENT
    end: End | None = None


def _segments(paths_nm: Floats) -> Floats:
    return np.stack([paths_nm[..., :-1, :], paths_nm[..., 1:, :]], axis=-2).reshape(-1, 2, 3)


class Overlay:
    def __init__(self, viewer: Any) -> None:
        self._viewer, self._backdrop = viewer, Backdrop(viewer, self._redraw)
        self.layers: dict[str, Any] = {}
        self.stubs: Stubs | None = None
        self._drawn: dict[str, tuple[Floats, Any]] = {}
        self._hidden: list[Any] = []
        self._plane_nm = 0.0
        self._zoomed = QTimer(singleShot=True, interval=100)
        self._zoomed.timeout.connect(self._fit_widths)
        viewer.dims.events.ndisplay.connect(self._redraw)
        viewer.scene.camera.events.zoom.connect(self._zoom_changed)

    @property
    def active(self) -> bool:
        return self.stubs is not None and self.layers.get("ends") in self._viewer.layers and self.layers["ends"].visible

    def show(self, stubs: Stubs, others: Sequence[Any], afresh: bool) -> None:
        """Draw the ends, and hide `others`, which lie in frames of their own."""
        for layer in (layer for layer in others if layer.visible):
            self._hidden.append(layer)
            layer.visible = False
        if not self.layers:
            self._plane_nm = self._on_slider(stubs.height_nm)
        self.stubs = stubs
        colours = np.repeat(_COLOURS[stubs.section - stubs.interface], stubs.paths_nm.shape[1] - 1, axis=0)
        self._vectors("ends", _segments(stubs.paths_nm), colours, afresh)

    def show_links(self, result: Stitching, registered: bool) -> None:
        """Draw the links, from white for sure to red, and green where decided; or else the pairs clicked so far."""
        assert self.stubs
        k = self.stubs.interface
        if registered:
            links, tips = result.links[k], result.frame.tips_nm
            doubt = np.clip((1 - links.probability) / 0.25, 0, 1)[:, None] ** 0.5
            sure = self._backdrop.legible(_SURE)
            colours = np.where(links.decided[:, None], _DECIDED, sure + doubt * (_UNSURE - sure))
            self._vectors("links", np.stack([tips[k][links.lower], tips[k + 1][links.upper]], axis=1), colours)
        else:
            pairs = result.rulings.landmarks.get(k, [])
            paths = [(self.stubs.path(End(k, lower)), self.stubs.path(End(k + 1, upper))) for lower, upper in pairs]
            shown = [(lower[0], upper[0]) for lower, upper in paths if lower is not None and upper is not None]
            self._vectors("links", np.reshape(shown, (-1, 2, 3)), _DECIDED)

    def show_residuals(self, result: Stitching | None) -> None:
        if result and self.stubs:
            starts, misses = residual_arrows(result, self.stubs.interface)
            self._vectors("residuals", np.stack([starts, starts + MAGNIFIED * misses], axis=1), np.array([1, 0, 1, 1]))
        elif "residuals" in self._drawn:
            del self._drawn["residuals"]
            self._remove(self.layers.pop("residuals"))

    def mark(self, marks: Sequence[Mark]) -> None:
        """Ring these places, and draw over the lines that end there."""
        assert self.stubs
        paths = [[mark.position_nm + _RING_NM] for mark in marks]
        for drawn, mark in zip(paths, marks):
            if mark.end and (stub := self.stubs.path(mark.end)) is not None:
                drawn.append(stub)
        segments = [np.concatenate([_segments(path) for path in drawn]) for drawn in paths][::-1]
        colours = np.repeat(
            np.reshape([ColorValue(mark.colour) for mark in marks[::-1]], (-1, 4)), list(map(len, segments)), axis=0
        )
        self._vectors("candidates", np.concatenate([np.zeros((0, 2, 3)), *segments]), colours)
        if self._viewer.layers.selection.active is not self.layers["candidates"]:
            self._viewer.layers.selection.active = self.layers["candidates"]

    def look_at(self, position_nm: Floats | None = None, span_nm: float = 700.0) -> None:
        """Fly to a place, or show the whole interface."""
        assert self.stubs
        if position_nm is None:
            corners = self.stubs.paths_nm.reshape(-1, 3)
            if not len(corners):
                return
            position_nm, span_nm = (corners.min(0) + corners.max(0)) / 2, 1.05 * np.ptp(corners, axis=0).max() + 50
        if self._viewer.dims.order != (order := tuple(range(self._viewer.dims.ndim))):
            self._viewer.dims.order = order
        camera, unit = self._viewer.scene.camera, nm_per_unit(self._viewer)
        camera.center, camera.zoom = tuple(position_nm / unit), min(self._viewer.canvas.size) * unit / span_nm
        self.slice_through()  # unlike `fly_to`, this leaves the slice alone when it can, which saves redrawing it

    def slice_through(self) -> None:
        """Put the slice on the interface, and leave the camera where it is."""
        height = self._plane_nm / nm_per_unit(self._viewer)
        if self.stubs and self._viewer.dims.point[-3] != height:
            self._viewer.dims.set_point(-3, height)

    def pick(self, click: Click) -> End | None:
        """Return the end under a click."""
        assert self.stubs
        sides = np.array([click.scene.up, click.scene.across])
        return self.stubs.nearest(click.position_nm, sides, REACH_PX * click.scene.pixel_nm + 10)

    def hide(self) -> None:
        """Take the layers away, and show again those that they hid."""
        self.stubs = None
        with self._viewer.layers.batched_update():
            for layer in self.layers.values():
                self._remove(layer)
        for layer in self._hidden:
            layer.visible = True
        self.layers, self._drawn, self._hidden = {}, {}, []

    def close(self) -> None:
        self._viewer.dims.events.ndisplay.disconnect(self._redraw)
        self._viewer.scene.camera.events.zoom.disconnect(self._zoom_changed)
        self._backdrop.close()
        self._zoomed.stop()
        self.hide()

    def _on_slider(self, height_nm: float) -> float:
        """Return a height just above a step of the slider, which cannot reach between its last step and the top."""
        start, _, step = np.array(self._viewer.dims.range[-3]) * nm_per_unit(self._viewer)
        return float(start + step * (max((height_nm - start) // step, 0) + 0.01))

    def _remove(self, layer: Any) -> None:
        if layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def _flat(self, points_nm: Floats) -> Floats:
        return points_nm if self._viewer.dims.ndisplay == 3 else points_nm * [0, 1, 1] + [self._plane_nm, 0, 0]

    def _vectors(self, name: str, segments_nm: Floats, colours: Floats, afresh: bool = False) -> None:
        """Draw segments. Writing them in place, with unseen ones to spare, saves napari most of its work."""
        assert self.stubs
        self._drawn[name], count, layer = (segments_nm, colours), len(segments_nm), self.layers.get(name)
        there = layer is not None and layer in self._viewer.layers
        fits = there and count <= len(layer.data) and not afresh  # type: ignore[union-attr]
        data = np.zeros((len(layer.data) if fits else count + count // 2 + 200, 2, 3))  # type: ignore[union-attr]
        data[:] = segments_nm[0, 0] if count else self.stubs.paths_nm[:1, 0].sum(0)
        data[:count] = segments_nm
        data = self._flat(data) / UNIT_NM
        data[:, 1] -= data[:, 0]
        if not there:
            look: dict[str, Any] = {
                "vector_style": "arrow" if name == "residuals" else "line",
                "opacity": _OPACITY.get(name, 1.0),
            }
            look |= {"edge_width": self._width(name), "metadata": {DERIVED: True}, **LAYER_PLACEMENT}
            self.layers[name] = self._viewer.add_vectors(data[:1], name=f"stitch {name}", **look)
            self.layers[name]._max_vectors_thumbnail = 48  # napari paints the thumbnail in Python
        layer = self.layers[name]
        if fits:
            layer.data[:] = data
        else:
            with layer.events.set_data.blocker():
                layer.data = data
            layer.editable = False
        layer.edge_color[:count], layer.edge_color[count:] = self._backdrop.legible(colours), 0
        if not layer.visible:
            layer.visible = True
        layer.refresh(thumbnail=False, extent=False)

    def _width(self, name: str) -> float:
        pixel_nm = nm_per_unit(self._viewer) / self._viewer.scene.camera.zoom
        return (3.0 if name == "candidates" else 2.0) * pixel_nm / UNIT_NM

    def _fit_widths(self) -> None:
        for name, layer in self.layers.items():
            if not 0.7 < layer.edge_width / self._width(name) < 1.4:
                layer.edge_width = self._width(name)

    def _zoom_changed(self, event: Any) -> None:
        self._zoomed.start()

    def _redraw(self, event: Any = None) -> None:
        if self.active:
            for name, drawn in list(self._drawn.items()):
                self._vectors(name, *drawn, afresh=True)
            self.slice_through()
