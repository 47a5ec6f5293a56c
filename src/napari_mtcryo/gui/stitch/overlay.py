"""One interface on the canvas: the ends on both sides, their links and residuals, and the end under review.

On a slice everything is flattened onto the interface, so that both sides show at once.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.gui.lines import LAYER_PLACEMENT, UNIT_NM, Click, fly_to
from napari_mtcryo.gui.lines.picking import REACH_PX
from napari_mtcryo.gui.lines.scene import nm_per_unit
from napari_mtcryo.stitching import End, Stitching
from napari_mtcryo.stitching.picture import Stubs, residual_arrows

CURRENT = "#ffff00"
_COLOURS = np.array([[0.24, 0.61, 1, 1], [1, 0.6, 0.24, 1]])  # below, above
_SURE, _UNSURE, _DECIDED = np.array([[1, 1, 1, 1], [1, 0.1, 0.3, 1], [0.2, 1, 0.4, 1]])
MAGNIFIED = 5
"""How much longer a residual's arrow is than the residual."""

Floats = NDArray[np.float64]


class Overlay:
    def __init__(self, viewer: Any, keys: Mapping[str, Callable[[], None]]) -> None:
        self._viewer, self._keys = viewer, keys
        self.layers: dict[str, Any] = {}
        self.stubs: Stubs | None = None
        self._drawn: dict[str, tuple[Floats, Any]] = {}
        self._hidden: list[Any] = []
        viewer.dims.events.ndisplay.connect(self._redraw)

    @property
    def active(self) -> bool:
        return self.stubs is not None and self.layers.get("ends") in self._viewer.layers and self.layers["ends"].visible

    def show(self, stubs: Stubs, others: Sequence[Any]) -> None:
        """Draw the ends, and hide `others`, which lie in frames of their own."""
        self._hidden += [layer for layer in others if layer.visible]
        for layer in others:
            layer.visible = False
        self.stubs = stubs
        segments = np.stack([stubs.paths_nm[:, :-1], stubs.paths_nm[:, 1:]], axis=2)
        colours = np.repeat(_COLOURS[stubs.section - stubs.interface], segments.shape[1], axis=0)
        self._vectors("ends", segments.reshape(-1, 2, 3), colours)

    def show_links(self, result: Stitching, registered: bool) -> None:
        """Draw the links, from white for sure to red, and green where decided; or else the pairs clicked so far."""
        assert self.stubs
        k = self.stubs.interface
        if registered:
            links, tips = result.links[k], result.frame.tips_nm
            doubt = np.clip((1 - links.probability) / 0.25, 0, 1)[:, None] ** 0.5
            colours = np.where(links.decided[:, None], _DECIDED, _SURE + doubt * (_UNSURE - _SURE))
            self._vectors("links", np.stack([tips[k][links.lower], tips[k + 1][links.upper]], axis=1), colours)
        else:
            pairs = [
                [self.stubs.tip(End(k + side, tip)) for side, tip in enumerate(pair)]
                for pair in result.rulings.landmarks.get(k, [])
            ]
            shown = np.array([pair for pair in pairs if pair[0] is not None and pair[1] is not None])
            self._vectors("links", shown.reshape(-1, 2, 3), _DECIDED)

    def show_residuals(self, result: Stitching | None) -> None:
        if result and self.stubs:
            starts, misses = residual_arrows(result, self.stubs.interface)
            self._vectors("residuals", np.stack([starts, starts + MAGNIFIED * misses], axis=1), np.array([1, 0, 1, 1]))
        elif "residuals" in self._drawn:
            del self._drawn["residuals"]
            self._remove(self.layers.pop("residuals"))

    def mark(self, positions_nm: Sequence[Floats], labels: Sequence[str]) -> None:
        """Ring the end under review, which comes first, and its candidates."""
        self._drawn["candidates"] = np.reshape(positions_nm, (-1, 3)), list(labels)
        data = self._flat(self._drawn["candidates"][0]) / UNIT_NM
        layer = self.layers.get("candidates")
        if layer not in self._viewer.layers:
            look = {"face_color": "transparent", "border_width": 0.12, "size": 2.4, "ndim": 3}
            layer = self._adopt(
                "candidates", self._viewer.add_points(name="stitch candidates", **look, **LAYER_PLACEMENT)
            )
            layer.text = {"color": "white", "size": 10, "anchor": "upper_left", "translation": [0, -1.2, 1.2]}
        with layer.events.set_data.blocker():
            layer.data = data
            layer.selected_data = set()
            if len(data):
                layer.border_color = [CURRENT] + ["white"] * (len(data) - 1)
        layer.text.string = {"array": list(labels), "default": ""}
        layer.editable, layer.visible = False, True
        layer.refresh(thumbnail=False, extent=False)
        if self._viewer.layers.selection.active is not layer:
            self._viewer.layers.selection.active = layer

    def look_at(self, position_nm: Floats | None = None, span_nm: float = 700.0) -> None:
        """Fly to a place, or show the whole interface."""
        assert self.stubs
        if position_nm is None:
            corners = self.stubs.paths_nm.reshape(-1, 3)
            if not len(corners):
                return
            position_nm, span_nm = (corners.min(0) + corners.max(0)) / 2, 1.05 * np.ptp(corners, axis=0).max() + 50
        self._viewer.dims.order = tuple(range(self._viewer.dims.ndim))
        fly_to(self._viewer, self._flat(position_nm), span_nm)

    def slice_through(self) -> None:
        """Put the slice on the interface, and leave the camera where it is."""
        if self.stubs:
            self._viewer.dims.set_point(-3, self.stubs.height_nm / nm_per_unit(self._viewer))

    def pick(self, click: Click) -> End | None:
        """Return the end under a click."""
        assert self.stubs
        sides = np.array([click.scene.up, click.scene.across])
        return self.stubs.nearest(click.position_nm, sides, REACH_PX * click.scene.pixel_nm + 10)

    def hide(self) -> None:
        """Take the layers away, and show again those that they hid."""
        for layer in self.layers.values():
            self._remove(layer)
        for layer in self._hidden:
            layer.visible = True
        self.layers, self._drawn, self._hidden, self.stubs = {}, {}, [], None

    def close(self) -> None:
        self._viewer.dims.events.ndisplay.disconnect(self._redraw)
        self.hide()

    def _remove(self, layer: Any) -> None:
        if layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def _flat(self, points_nm: Floats) -> Floats:
        assert self.stubs
        if self._viewer.dims.ndisplay == 3:
            return points_nm
        return points_nm * [0, 1, 1] + [self.stubs.height_nm, 0, 0]

    def _vectors(self, name: str, segments_nm: Floats, colours: Floats) -> None:
        self._drawn[name] = segments_nm, colours
        data = self._flat(segments_nm) / UNIT_NM
        data[:, 1] -= data[:, 0]
        layer = self.layers.get(name)
        if layer not in self._viewer.layers:
            look = {"vector_style": "arrow" if name == "residuals" else "line", "edge_width": 0.6, "opacity": 1.0}
            layer = self._adopt(
                name, self._viewer.add_vectors(ndim=3, name=f"stitch {name}", **look, **LAYER_PLACEMENT)
            )
            layer._max_vectors_thumbnail = 48
        with layer.events.set_data.blocker():
            layer.data = data
        layer.edge_color[:] = colours
        layer.editable, layer.visible = False, True
        layer.refresh(thumbnail=False, extent=False)

    def _adopt(self, name: str, layer: Any) -> Any:
        self.layers[name] = layer
        for key, action in self._keys.items():
            layer.bind_key(key, lambda _, action=action: action(), overwrite=True)
        return layer

    def _redraw(self, event: Any = None) -> None:
        if self.active:
            for name, drawn in list(self._drawn.items()):
                self.mark(*drawn) if name == "candidates" else self._vectors(name, *drawn)  # type: ignore[arg-type]
            self.slice_through()
