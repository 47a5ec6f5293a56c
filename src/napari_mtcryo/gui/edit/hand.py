"""The layers for what is in hand: the selected lines as Shapes, their points as handles, and notes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Points, Shapes
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer

from napari_mtcryo import editing
from napari_mtcryo.core.geometry import resample
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.later import later
from napari_mtcryo.gui.layers import DERIVED
from napari_mtcryo.gui.lines import LAYER_PLACEMENT, UNIT_NM
from napari_mtcryo.gui.lines.colours import SELECTED
from napari_mtcryo.gui.lines.scene import placement_events, reset_placement
from napari_mtcryo.gui.theme import Backdrop

MOST_IN_HAND = 12
"""Only the lines selected last get shapes and handles. Edits still apply to the whole selection."""
HANDLE_REACH_NM = UNIT_NM / 2
"""napari shows a point on the slices within this distance."""
_PROPOSAL_SIZE = 0.6
_POLARITY_SIGNS = {"plus": "+", "minus": "−"}


class Hand(QObject):
    """Handles that are moved, added or deleted with napari's tools change the lines. Other changes are taken back."""

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self._editor, self._showing, self._visible = editor, False, False
        self.points_nm = np.zeros((0, 3))
        self.owners: list[tuple[int, int]] = []
        """For each handle, its line's id and its place in that line."""
        self._paths: list[NDArray[np.float64]] = []
        self._noted: tuple[Any, ...] = ()
        common = {"ndim": 3, "metadata": {DERIVED: True}, "blending": "translucent_no_depth", **LAYER_PLACEMENT}
        self.shapes = Shapes(name="In hand", edge_width=0.3, **common)
        dots = {"border_width": 0, "projection_mode": "none", **common}
        self.handles = Points(name="Handles", size=0.4, canvas_size_limits=(5, 9), **dots)
        rings = dots | {"face_color": "transparent", "border_width": 0.07}
        self.notes = Points(name="Notes", canvas_size_limits=(3, 40), **rings)
        self.notes.text.size, self.notes.text.anchor = 8, "upper_left"
        self._later = QTimer(self, singleShot=True, interval=0)
        self._later.timeout.connect(self._take_back)
        self._entering = QTimer(self, singleShot=True, interval=0)
        self._entering.timeout.connect(self._enter_viewer)
        for layer in self.layers:
            for emitter in placement_events(layer):
                emitter.connect(self._tampered)
            layer.events.data.connect(self._handles_edited if layer is self.handles else self._tampered)
        for layer in (self.shapes, self.notes):
            layer.events.editable.connect(self._lock)
        self._lock()
        self._backdrop = Backdrop(editor.viewer, self._colour)
        self._colour()
        editor.hand_changed.connect(self.show)
        editor.pointer_moved.connect(self._show_notes)

    @property
    def layers(self) -> tuple[Any, ...]:
        return self.shapes, self.handles, self.notes

    def set_visible(self, visible: bool) -> None:
        self._visible = visible
        for layer in self.layers:
            layer.visible = visible
        self._entering.start()

    def let_go(self) -> None:
        self._backdrop.close()
        self._later.stop()
        self._entering.stop()
        layers = self._editor.viewer.layers
        with layers.batched_update():
            for layer in (layer for layer in self.layers if layer in layers):
                layers.remove(layer)

    def show(self) -> None:
        editor, lines = self._editor, self._editor.lines
        ids = editor.selection[-MOST_IN_HAND:]
        paths = [lines.paths[lines.row(line_id)] for line_id in ids]
        self.owners = [(line_id, point) for line_id, path in zip(ids, paths) for point in range(len(path))]
        self.points_nm = np.concatenate([np.zeros((0, 3)), *paths])
        if [*map(id, paths)] != [*map(id, self._paths)]:
            self._paths = paths
            self._quietly(self.shapes, self._fill_shapes)
            self.preview(self.points_nm)
        self._show_notes()
        if editor.document and not all(layer in editor.viewer.layers for layer in self.layers):
            self._entering.start()  # not at once, since napari may be in the middle of adding the lines' layer

    def preview(self, points_nm: NDArray[np.float64]) -> None:
        """Show the handles at these places, as during a drag, without changing the lines."""
        self._quietly(self.handles, lambda: setattr(self.handles, "data", points_nm / UNIT_NM))

    def _colour(self) -> None:
        selected, noted = self._backdrop.legible([SELECTED, (0, 1, 1, 1)])

        def recolour() -> None:
            self.shapes.current_edge_color = self.handles.current_face_color = self.handles.face_color[:] = selected
            self.notes.current_border_color = self.notes.border_color[:] = self.notes.text.color = noted

        self._quietly(self.notes, recolour)
        self._show_afresh()

    def _show_afresh(self) -> None:
        self._paths, self._noted = [np.zeros(0)], (None,)
        self.show()

    def _enter_viewer(self) -> None:
        layers = self._editor.viewer.layers
        if (
            self._visible
            and self._editor.document
            and (missing := [layer for layer in self.layers if layer not in layers])
        ):
            active = layers.selection.active
            layers.extend(missing)
            layers.selection.active = active

    def _quietly(self, layer: Any, change: Callable[[], None]) -> None:
        """Change a layer while it is hidden and silent. napari then slices and draws it once, and not at each step."""
        with layer.events.blocker_all(), layer.text.events.blocker_all():
            visible, mode, layer.visible = layer.visible, layer.mode, False
            change()
            layer.visible, layer.mode = visible, mode
        if visible:
            layer.events.set_data()
        self._lock()

    def _fill_shapes(self) -> None:
        self.shapes.remove(list(range(self.shapes.nshapes)))
        self.shapes.add([path / UNIT_NM for path in self._paths if len(path) > 1], shape_type="path")

    def _show_notes(self) -> None:
        editor, lines = self._editor, self._editor.lines
        notes = [(position, label, 1.5) for label, position in lines.marks]
        columns = [lines.end_attributes[name] for name in ("polarity", "shape") if name in lines.end_attributes]
        for row in map(lines.row, editor.selection[-MOST_IN_HAND:]):
            for end in (0, 1):
                words = [_POLARITY_SIGNS.get(column[row, end], str(column[row, end])) for column in columns]
                if any(words):
                    notes.append((tuple(lines.paths[row][-end]), " ".join(words).strip(), 0.2))
        if editor.proposal_nm is not None:
            notes += [(tuple(point), "", _PROPOSAL_SIZE) for point in resample(editor.proposal_nm, 12.0)]
        if (pointer := editor.pointer_nm) is not None:
            notes.append((tuple(pointer), "", 3.6))
        if tuple(notes) != self._noted:
            self._noted = tuple(notes)
            self._quietly(self.notes, self._fill_notes)

    def _fill_notes(self) -> None:
        positions, texts, sizes = zip(*self._noted) if self._noted else ((), (), ())
        self.notes.data = np.reshape(positions, (-1, 3)) / UNIT_NM
        self.notes.text.string = {"array": list(texts), "default": ""}
        self.notes.size = np.array(sizes)
        # Written in place, since napari would draw at once, from a slice that is out of date.
        self.notes.face_color[:] = self.notes.border_color * (self.notes.size == _PROPOSAL_SIZE)[:, None]

    def _lock(self) -> None:
        self.shapes.editable = self.notes.editable = False

    def _tampered(self) -> None:
        if not self._showing:
            self._editor.jobs.warn("That change was taken back. Use the handles, or the tools of this dock.")
            self._later.start()

    def _take_back(self) -> None:
        self._showing = True
        for layer in self.layers:
            reset_placement(layer)
        self._show_afresh()
        self._showing = False

    def _handles_edited(self, event: Any) -> None:
        if self._showing or event.action not in ("changed", "added", "removed"):
            return
        editor, owners, now = self._editor, self.owners, self.handles.data * UNIT_NM
        name = ""
        steps: list[tuple[Any, ...]] = []
        if len(now) == len(owners):
            name = "Move points"
            moved = np.flatnonzero(abs(now - self.points_nm).max(axis=1, initial=0) > 1e-6)
            steps = [(editing.move_point, *owners[rank], now[rank]) for rank in moved]
        elif event.action == "removed" and len(event.data_indices) == len(owners) - len(now):
            name = "Delete points"
            gone = [owners[rank] for rank in sorted(event.data_indices, reverse=True)]
            steps = [(editing.delete_points, line_id, [point]) for line_id, point in gone]
        elif event.action == "added" and owners and len(now) > len(owners):
            name = "Insert points"
            for point in now[len(owners) :]:
                line_id, _ = owners[np.linalg.norm(self.points_nm - point, axis=1).argmin()]
                steps.append((editing.insert_point, line_id, point))
        else:
            self._tampered()

        def change(lines: Lines) -> Lines:
            for step, *arguments in steps:
                lines = step(lines, *arguments)
            return lines

        if steps:  # napari is still in the middle of its own change
            later(0, self, lambda: editor.edit(name, change))
