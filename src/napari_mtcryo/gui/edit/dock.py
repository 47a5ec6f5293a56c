"""The Edit dock: it lays out the parts, and decides when they have the mouse and the keys."""

from typing import Any

from napari.layers import Image
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import QDockWidget, QFormLayout, QLineEdit, QSplitter, QTabWidget, QVBoxLayout, QWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.edit import commands, saving
from napari_mtcryo.gui.edit.actions import Action
from napari_mtcryo.gui.edit.choices import Choices
from napari_mtcryo.gui.edit.controls import Controls
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.free_slice import FreeSlice
from napari_mtcryo.gui.edit.hand import Hand, is_hand_layer
from napari_mtcryo.gui.edit.looks import Looks
from napari_mtcryo.gui.edit.mouse import Mouse
from napari_mtcryo.gui.edit.recovery import Recovery
from napari_mtcryo.gui.edit.reviewing import Reviewing
from napari_mtcryo.gui.edit.safety import Guard
from napari_mtcryo.gui.edit.table import Table
from napari_mtcryo.gui.edit.unfolded import CrossSectionView, UnfoldedView
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.lines import document_of, watch
from napari_mtcryo.gui.lines.index import Slab
from napari_mtcryo.gui.lines.scene import Scene


class EditDock(Dock):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        viewer = self.viewer
        watch(viewer)
        self._seen, self._closed = False, False
        self._frame: QDockWidget | None = None
        editor = Editor(viewer, self.jobs, self)
        self.editor: Editor = editor
        self.unfolded, self.cross_section = UnfoldedView(editor), CrossSectionView(editor)
        self.free_slice: FreeSlice = FreeSlice(editor)
        self._pictures = _Pictures(self.unfolded, self.cross_section, self.free_slice)
        self._dock_pictures()
        window = self._pictures_frame.parentWidget()
        self.guard, self.controls = Guard.of(viewer, window), Controls(window, self.run)
        self.hand, self.saves = Hand(editor), JobBar()
        self.table: Table = Table(editor)
        self.looks: Looks = Looks(editor)
        self.reviewing: Reviewing = Reviewing(editor)
        self.recovery: Recovery = Recovery(editor, self.guard)
        self.mouse = Mouse(editor, self.hand, self.free_slice, lambda: self.listening)
        self.choices = Choices(editor, self.guard)
        self.label_field = QLineEdit(placeholderText="Such as KMT")
        self.mark_field = QLineEdit(placeholderText="Pole1, Pole2, …")
        self._lay_out()

        for field, name in ((self.label_field, "label"), (self.mark_field, "mark_label")):
            field.textChanged.connect(lambda text, name=name: setattr(editor, name, text.strip()))
            field.returnPressed.connect(field.clearFocus)  # which gives the keys back
        editor.tool_chosen.connect(lambda: self.controls.show_tool(editor.tool))
        viewer.layers.selection.events.active.connect(self._share_keys)
        self._share_keys()

    @property
    def listening(self) -> bool:
        """Whether keys and clicks are meant for this dock: it can be seen, and no other layer is being drawn on."""
        active = self.viewer.layers.selection.active
        ours = active is None or isinstance(active, Image) or is_hand_layer(active) or document_of(active) is not None
        return self._seen and not self._closed and (ours or active.mode == "pan_zoom")

    @property
    def slab(self) -> Slab | None:
        """The free slice if it is shown, and otherwise napari's slice if that is."""
        scene = Scene.of(self.viewer)
        return self.free_slice.slab if self.free_slice.on else scene.slab if scene else None

    def run(self, action: Action) -> None:
        with self.reporting():
            action.run(self)
        self.controls.show_tool(self.editor.tool)

    def step_history(self, back: bool) -> None:
        self.reviewing.undone(commands.step_history(self.editor, back))

    def review(self) -> None:
        self.tabs.setCurrentWidget(self.reviewing.parentWidget())
        self.reviewing.start()

    def save(self, ask: bool = False) -> None:
        document = self.editor.document
        if document is None or self.saves.busy:
            raise InputError("The last save is still being written." if document else "There are no lines to save.")
        if (path := saving.destination(self, document, ask)) is None:
            return
        writer = saving.writer(document, path, self.editor.image_layer)

        def write(progress: Progress) -> saving.Saved:
            progress(Step("Saving", 0.0))
            return writer()

        def done(saved: saving.Saved) -> None:
            saving.finish(document, saved)
            self.saves.hide()
            self.jobs.say(" ".join([f"Saved {len(saved.lines)} lines as {path}.", *saved.notes]))

        self.saves.show()
        self.saves.start(write, done)

    def event(self, event: Any) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Close or (kind == QEvent.Type.ParentChange and self._frame and not self.parent()):
            self._let_go()
        elif kind in (QEvent.Type.Show, QEvent.Type.Hide) and not event.spontaneous():
            self._find_frame()
            self._shown(kind == QEvent.Type.Show)
        return super().event(event)

    def _lay_out(self) -> None:
        grid = self.controls.grid
        self.recovery.column.addWidget(grid("Recovery"))
        self.tabs = QTabWidget()
        pages = {
            "Change": [grid("Change")],
            "Annotate": [grid("Annotate"), _form({"Line label": self.label_field, "Point label": self.mark_field})],
            "Review": [grid("Review"), self.reviewing],
            "See": [grid("See"), self.looks],
        }
        for title, widgets in pages.items():
            page = QWidget()
            column = QVBoxLayout(page)
            column.setContentsMargins(3, 5, 3, 3)
            for widget in widgets:
                column.addWidget(widget)
            column.addStretch()
            self.tabs.addTab(page, title)
        for widget in (self.recovery, self.choices, grid("File"), self.saves, self.tabs):
            self.column.addWidget(widget)
        self.column.addWidget(self.table, 1)
        self.saves.hide()

    def _dock_pictures(self) -> None:
        self._pictures_frame = self.viewer.window.add_dock_widget(self._pictures, name="Line views", area="bottom")

    def _find_frame(self) -> None:
        """Follow the dock widget around this one, which alone knows when another tab covers it."""
        frame = self.parentWidget()
        while frame is not None and not isinstance(frame, QDockWidget):
            frame = frame.parentWidget()
        if frame is not None and self._frame is None:
            self._frame = frame
            frame.visibilityChanged.connect(self._shown)

    def _shown(self, seen: bool) -> None:
        if not self._closed:
            self._seen = seen
            if self._pictures.parent():
                self._pictures_frame.setVisible(seen)
            elif seen:  # Somebody closed them.
                self._dock_pictures()
            self._share_keys()

    def _share_keys(self) -> None:
        if (active := self.viewer.layers.selection.active) is not None:
            active.events.mode.connect(self._share_keys)
        self.controls.enable_keys(self.listening)

    def _let_go(self) -> None:
        """Take everything out of the window, except the guard of unsaved work."""
        if self._closed:
            return
        self._closed = True
        self.viewer.layers.selection.events.active.disconnect(self._share_keys)
        self.jobs.cancel()
        self.choices.let_go()
        for part in (self.controls, self.mouse, self.hand):
            part.close()
        if self._pictures.parent():
            self.viewer.window.remove_dock_widget(self._pictures)


class _Pictures(QSplitter):
    def __init__(self, *pictures: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        for picture in pictures:
            self.addWidget(picture)
        self.setStretchFactor(0, 1)
        self.setSizes([600, 200, 260])

    def sizeHint(self) -> QSize:
        return QSize(900, 200)


def _form(rows: dict[str, QWidget]) -> QWidget:
    widget = QWidget()
    form = QFormLayout(widget)
    form.setContentsMargins(0, 0, 0, 0)
    for label, field in rows.items():
        form.addRow(label, field)
    return widget
