"""The mouse on napari's canvas: clicks go to the tool, and drags move handles."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo import editing
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.free_slice import FreeSlice
from napari_mtcryo.gui.edit.hand import HANDLE_REACH_NM, Hand
from napari_mtcryo.gui.edit.tools import Target, use_tool
from napari_mtcryo.gui.lines import Click, on_click, pick
from napari_mtcryo.gui.lines.picking import DRAG_PX, REACH_PX

_HANDLE_SPACING_PX = 5.0
"""Handles that are closer together on the screen cannot be told apart, so a drag on them moves the camera."""


class Mouse:
    def __init__(self, editor: Editor, hand: Hand, free_slice: FreeSlice, seen: Callable[[], bool]) -> None:
        self._editor, self._hand, self._free_slice, self._seen = editor, hand, free_slice, seen
        self._stop_clicks = on_click(editor.viewer, self.click)
        editor.viewer.mouse_drag_callbacks.append(self._drag)

    def let_go(self) -> None:
        self._stop_clicks()
        self._editor.viewer.mouse_drag_callbacks.remove(self._drag)

    def click(self, click: Click) -> None:
        if not self._ours():
            return
        document = self._editor.document
        hit = pick(document, click) if document and document.layer.visible else None
        place = click.position_nm if click.scene.slab else self._free_slice.under(click)
        use_tool(self._editor, Target(hit, place, bool(click.modifiers & {"Shift", "Control", "Meta"})))

    def move_handle(self, line_id: int, point: int, place: NDArray[np.float64]) -> None:
        self._editor.edit("Move a point", lambda lines: editing.move_point(lines, line_id, point, place), None, place)

    def _ours(self) -> bool:
        """Return whether the dock is in sight, and the mouse free of napari's own tools."""
        active = self._editor.viewer.layers.selection.active
        return self._seen() and (active is None or active.mode == "pan_zoom")

    def _drag(self, viewer: Any, event: Any) -> Iterator[None]:
        """Move a handle within the slice, or in 3D within the plane of the screen."""
        press, pressed, hand = Click.of(viewer, event), np.array(event.pos), self._hand
        if event.button != 1 or event.modifiers or press is None or self._editor.tool != "select" or not self._ours():
            return
        if (handle := self._handle_under(press)) is None:
            return
        (line_id, point), points, lines = hand.owners[handle], hand.points_nm.copy(), self._editor.lines
        start, camera, dragged = points[handle].copy(), viewer.scene.camera, False
        camera.mouse_pan = False
        try:
            yield
            while True:
                dragged = dragged or bool(np.linalg.norm(event.pos - pressed) > DRAG_PX)
                if dragged and (now := Click.of(viewer, event)):
                    points[handle] = start + _within(now.position_nm - press.position_nm, press.scene.ahead)
                if event.type != "mouse_move":
                    break
                hand.preview(points)
                yield
        finally:
            camera.mouse_pan = True
        if dragged and self._editor.lines is lines:
            self.move_handle(line_id, point, points[handle])

    def _handle_under(self, click: Click) -> int | None:
        points, scene = self._hand.points_nm, click.scene
        if not len(points) or not self._hand.handles.visible:
            return None
        offsets = points - click.position_nm
        misses = np.linalg.norm(_within(offsets, scene.ahead), axis=1) / scene.pixel_nm
        if scene.slab:
            misses[abs(offsets @ scene.ahead) > HANDLE_REACH_NM] = np.inf
        nearest = int(misses.argmin())
        spacings = np.linalg.norm(np.diff(points[max(nearest - 1, 0) : nearest + 2], axis=0), axis=1) / scene.pixel_nm
        crowded = len(spacings) and spacings.max() < _HANDLE_SPACING_PX
        return nearest if misses[nearest] <= REACH_PX and not crowded else None


def _within(vectors: NDArray[np.float64], normal: NDArray[np.float64]) -> NDArray[np.float64]:
    return vectors - (vectors @ normal)[..., None] * normal
