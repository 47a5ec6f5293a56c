"""The choice of the lines and their tomogram, with a field for a voxel size that the tomogram does not state."""

from typing import Any

from qtpy.QtWidgets import QFormLayout, QLineEdit, QWidget

from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.editing.views import corners_nm
from napari_mtcryo.gui.dock import LayerChoice, is_tomogram
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.safety import Guard
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.volumes import give_voxel_size


class Choices(QWidget):
    def __init__(self, editor: Editor, guard: Guard) -> None:
        super().__init__()
        self._editor, self._guard = editor, guard
        self.lines = LayerChoice(editor.viewer, _is_editable)
        self.tomogram = LayerChoice(editor.viewer, is_tomogram)
        self.voxel_size = QLineEdit(placeholderText="needed")
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        for label, field in (("Lines", self.lines), ("Tomogram", self.tomogram), ("Voxel size (nm)", self.voxel_size)):
            self._form.addRow(label, field)
        self.lines.changed.connect(self._choose_lines)
        self.tomogram.changed.connect(self._choose_tomogram)
        self.voxel_size.returnPressed.connect(self.voxel_size.clearFocus)  # which gives the keys back
        self.voxel_size.editingFinished.connect(self._place_tomogram)
        self._choose_tomogram()
        self._choose_lines()

    def let_go(self) -> None:
        for choice in (self.lines, self.tomogram):
            choice.changed.disconnect()
        self._editor.choose_tomogram(None)
        self._editor.choose_document(None)

    def _choose_lines(self) -> None:
        if document := document_of(self.lines.layer):
            self._guard.keep(document)
        self._editor.choose_document(document)
        self._check()

    def _choose_tomogram(self) -> None:
        self.voxel_size.clear()
        self._show_field(False)
        self._editor.choose_tomogram(self.tomogram.layer)
        self._check()

    def _place_tomogram(self) -> None:
        layer = self.tomogram.layer
        if layer is None or not self.voxel_size.isModified():
            return
        self.voxel_size.setModified(False)
        try:
            give_voxel_size(self._editor.viewer, [layer], self.voxel_size.text())
        except InputError as error:
            return self._editor.jobs.say(str(error))
        self._editor.choose_tomogram(layer)
        self._check()

    def _check(self) -> None:
        """Say if the tomogram cannot be used, or lies elsewhere than the lines."""
        editor, text = self._editor, ""
        try:
            if editor.image_layer is not None:
                low, high = corners_nm(editor.volume())
                corners = editor.document.index.corners_nm if editor.document and len(editor.lines) else None
                if corners is not None and ((corners[0] > high) | (corners[1] < low)).any():
                    text = "These lines lie outside this tomogram. Is it theirs, and are both units right?"
        except InputError as error:
            if isinstance(error, MissingVoxelSize):
                self._show_field(True)
            text = str(error)
        editor.jobs.say(text)

    def _show_field(self, shown: bool) -> None:
        for widget in (self.voxel_size, self._form.labelForField(self.voxel_size)):
            widget.setVisible(shown)


def _is_editable(layer: Any) -> bool:
    return document_of(layer) is not None and "mtcryo_derived" not in layer.metadata
