"""The offer to recover work that a crash left behind."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QLabel, QMessageBox, QVBoxLayout

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.safety import Guard, autosave_folder
from napari_mtcryo.gui.lines import show_lines
from napari_mtcryo.io.autosave import LeftBehind, left_behind


class Recovery(QFrame):
    """Shown while there is something to recover, newest first. Its buttons go in `column`."""

    def __init__(self, editor: Editor, guard: Guard) -> None:
        super().__init__()
        self._editor, self._guard = editor, guard
        self.label = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.label.setStyleSheet("font-weight: bold; color: orange")
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 6)
        self.column.addWidget(self.label)
        self._copies = left_behind(autosave_folder())
        self._offer()

    def recover(self) -> None:
        copy = self._first()
        name = f"{copy.name.removesuffix(' (recovered)')} (recovered)"
        document = show_lines(self._editor.viewer, copy.read(), name, copy.source)
        document.mark_unsaved()
        self._guard.keep(document).write_now()
        self._forget()

    def give_up(self) -> None:
        self._first()
        choices = QMessageBox.StandardButton.Discard | QMessageBox.StandardButton.Cancel
        box = QMessageBox(QMessageBox.Icon.Warning, "Unsaved lines", "Delete this work for good?", choices, self)
        box.setDefaultButton(QMessageBox.StandardButton.Cancel)
        if box.exec() == QMessageBox.StandardButton.Discard:
            self._forget()

    def _forget(self) -> None:
        self._first().remove()
        del self._copies[0]
        self._offer()

    def _first(self) -> LeftBehind:
        if not self._copies:
            raise InputError("There is no work to recover.")
        return self._copies[0]

    def _offer(self) -> None:
        if self._copies:
            copy = self._copies[0]
            source = f", from {copy.source.name}" if copy.source else ""
            self.label.setText(
                f"Unsaved work was left on {copy.time:%d %b %Y at %H:%M}: “{copy.name}”, {copy.count} lines{source}."
            )
        self.setHidden(not self._copies)
