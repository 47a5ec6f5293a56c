"""A slice that moves and turns freely. It has a view of its own, and stands in for the tomogram in napari's 3D view."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from qtpy.QtCore import Qt
from scipy.spatial.transform import Rotation

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.editing import plane_slice
from napari_mtcryo.editing.views import course, level_sides
from napari_mtcryo.gui.actions import CTRL
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.tools import Target, use_tool
from napari_mtcryo.gui.lines import Click, pick
from napari_mtcryo.gui.lines.drawing import draw
from napari_mtcryo.gui.lines.index import Slab
from napari_mtcryo.gui.lines.scene import SLICE_REACH_NM, Scene
from napari_mtcryo.gui.picture import YELLOW, Picture

_DEGREES_PER_PX = 0.4


class FreeSlice(Picture):
    """`axes` holds the directions into, down and across the picture, as rows."""

    def __init__(self, editor: Editor) -> None:
        super().__init__("Free slice")
        self._editor, self.on = editor, False
        self.centre_nm, self.axes, self.width_nm = np.zeros(3), np.eye(3), 400.0
        self._layer: Any = None
        self._pressed: Any = None
        self._dragged = False
        self._others = self.overlay(pg.PlotCurveItem(pen=pg.mkPen("#ff60ff", width=2)))
        self._selected = self.overlay(pg.PlotCurveItem(pen=pg.mkPen(YELLOW, width=2)))
        self.setToolTip(
            "Drag to move sideways, and right-drag to turn. The tools work here too.\n"
            f"The wheel moves through the tomogram, and with {CTRL} it zooms."
        )
        self.hide()
        editor.hand_changed.connect(self.refresh)
        editor.flown.connect(self.move_to)
        editor.tomogram_chosen.connect(lambda: self.switch(False))

    @property
    def slab(self) -> Slab:
        return Slab(self.centre_nm, self.axes[0], SLICE_REACH_NM)

    def switch(self, on: bool) -> None:
        """Show the slice, level and through what is being looked at, or hide it."""
        editor = self._editor
        if self._layer is not None:
            self._layer.plane.events.disconnect(self._follow_layer)
            self._layer.depiction, self._layer = "volume", None
        if on:
            volume, scene = editor.volume(), Scene.of(editor.viewer)
            centre = scene.centre_nm if editor.pointer_nm is None and scene else editor.pointer_nm
            self._layer, self.axes = editor.image_layer, np.eye(3)
            self._layer.depiction = "plane"
            self._layer.plane.events.connect(self._follow_layer)
            self.move_to(np.clip(self.centre_nm if centre is None else centre, *volume.bounds_nm))
        self.on = on
        self.setVisible(on)
        editor.tool_chosen.emit()

    def move_to(self, centre_nm: NDArray[np.float64]) -> None:
        self.centre_nm = centre_nm
        if self._layer is not None:
            volume, plane = self._editor.volume(), self._layer.plane
            with plane.events.blocker(self._follow_layer):
                plane.position, plane.normal = volume.to_index(centre_nm), unit(self.axes[0] * volume.voxel_size_nm)
            self.refresh()

    def step(self, voxels: float) -> None:
        self._ensure_on()
        self.move_to(self.centre_nm + voxels * self._editor.volume().voxel_size_nm.min() * self.axes[0])

    def turn(self, about_down_deg: float, about_across_deg: float) -> None:
        self._ensure_on()
        rotation = Rotation.from_rotvec(np.radians([0, about_down_deg, about_across_deg]) @ self.axes)
        self.axes = self.axes @ rotation.as_matrix().T
        self.move_to(self.centre_nm)

    def lay_along_line(self) -> None:
        """Lay the slice through the line at the pointer, as level as it can be."""
        editor = self._editor
        path = editor.current().path if editor.path is None else editor.path
        self._ensure_on()
        behind, centre, ahead = course(path, editor.arc_nm + np.array([-30, 0, 30]))
        tangent = unit(ahead - behind)
        side, normal = level_sides(tangent)
        self.axes = np.array([normal, side, tangent])
        self.move_to(centre)

    def under(self, click: Click) -> NDArray[np.float64] | None:
        """Return where a click's ray in the 3D view meets the slice inside the tomogram, if it does."""
        slope = click.scene.ahead @ self.axes[0]
        if not self.on or abs(slope) < 0.02:
            return None
        place = click.position_nm + (self.centre_nm - click.position_nm) @ self.axes[0] / slope * click.scene.ahead
        return place if np.allclose(place, np.clip(place, *self._editor.volume().bounds_nm)) else None

    def paint(self) -> None:
        editor, edges = self._editor, (-self.width_nm / 2, self.width_nm / 2)
        try:
            _, down, across = self.axes
            self.show_image(plane_slice(editor.volume(), self.centre_nm, down, across, self.width_nm), edges, edges)
        except InputError:
            self.image.clear()
        self.box.setRange(xRange=edges, yRange=edges)
        self.caption.setText(f"Free slice, tilted {np.degrees(np.arccos(min(abs(self.axes[0, 0]), 1))):.0f}°")
        self._others.clear()
        self._selected.clear()
        if editor.document:
            scene = self._scene()
            drawing = draw(editor.document, scene, 2 * scene.pixel_nm)
            ends = np.stack([drawing.starts_nm, drawing.starts_nm + drawing.steps_nm], axis=1) - self.centre_nm
            flat = ends @ self.axes[:0:-1].T
            for item, chosen in ((self._others, ~drawing.selected), (self._selected, drawing.selected)):
                near = chosen & (abs(flat).min(axis=1).max(axis=1) < 2 * self.width_nm)
                item.setData(*flat[near].reshape(-1, 2).T, connect="pairs")

    def mousePressEvent(self, event: Any) -> None:
        self._pressed, self._dragged = event.position(), False

    def mouseMoveEvent(self, event: Any) -> None:
        if self._pressed is None:
            return
        moved = event.position() - self._pressed
        if self._dragged or moved.manhattanLength() > 4:
            self._pressed, self._dragged = event.position(), True
            if event.buttons() & Qt.MouseButton.LeftButton:
                self.move_to(self.centre_nm - self._scene().pixel_nm * np.array([0, moved.y(), moved.x()]) @ self.axes)
            else:
                self.turn(_DEGREES_PER_PX * moved.x(), -_DEGREES_PER_PX * moved.y())

    def mouseReleaseEvent(self, event: Any) -> None:
        self._pressed = None
        if event.button() == Qt.MouseButton.LeftButton and not self._dragged:
            at = self.box.mapSceneToView(self.mapToScene(event.position().toPoint()))
            place, document = self.centre_nm + np.array([0, at.y(), at.x()]) @ self.axes, self._editor.document
            hit = pick(document, Click(place, self._scene())) if document else None
            use_tool(self._editor, Target(hit, place, event.modifiers() != Qt.KeyboardModifier.NoModifier))

    def wheelEvent(self, event: Any) -> None:
        notches = event.angleDelta().y() / 120
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.width_nm = float(np.clip(self.width_nm * 0.8**notches, 50, 3000))
            self.refresh()
        else:
            self.step(notches)

    def _scene(self) -> Scene:
        pixels = min(self.width(), self.height())
        return Scene(self.centre_nm, self.axes[0], self.axes[1], self.width_nm / pixels, (pixels, pixels), self.slab)

    def _ensure_on(self) -> None:
        if not self.on:
            self.switch(True)

    def _follow_layer(self) -> None:
        """Take over a plane that was moved with napari's own controls."""
        volume, plane = self._editor.volume(), self._layer.plane
        normal = unit(np.array(plane.normal) / volume.voxel_size_nm)
        self.axes = self.axes @ Rotation.align_vectors(normal, self.axes[0])[0].as_matrix().T
        self.centre_nm = volume.to_nm(plane.position)
        self.refresh()
