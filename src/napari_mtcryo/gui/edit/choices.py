"""The choice of the lines and their tomogram, with a field for a voxel size that the tomogram does not state."""

from typing import Any

from qtpy.QtWidgets import QLineEdit

from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.layers import LayerChoice, is_lines, is_tomogram
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.together import lines_in, tomogram_of
from napari_mtcryo.gui.volumes import give_voxel_size, recall_voxel_size
from napari_mtcryo.gui.widgets import Form


class Choices(Form):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self.lines = LayerChoice(editor.viewer, is_lines, "The lines to correct.")
        self.tomogram = LayerChoice(editor.viewer, is_tomogram, "The tomogram that the lines were traced in.")
        self.voxel_size = QLineEdit(placeholderText="needed", toolTip="The size of the tomogram's voxels, in nm.")
        self.add(("Lines", self.lines), ("Tomogram", self.tomogram), ("Voxel size (nm)", self.voxel_size))
        self.lines.changed.connect(self._choose_lines)
        self.tomogram.changed.connect(self._choose_its_lines)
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
        self.tomogram.choose_tomogram_of(self.lines.layer)
        self._editor.choose_document(document_of(self.lines.layer))
        self._check()

    def _choose_its_lines(self) -> None:
        own = lines_in(self._editor.viewer.layers, self.tomogram.layer)
        if own and self.lines.layer not in own:
            self.lines.choose(own[-1])

    def _home_of_lines(self) -> Any:
        return None if self.lines.layer is None else tomogram_of(self._editor.viewer.layers, self.lines.layer)

    def _choose_tomogram(self) -> None:
        self.voxel_size.clear()
        self.show_rows(False, self.voxel_size)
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
            return self._editor.jobs.warn(str(error))
        self._editor.choose_tomogram(layer)
        self._check()

    def _check(self) -> None:
        """Say if the tomogram cannot be used, or lies elsewhere than the lines."""
        editor, text, home = self._editor, "", self._home_of_lines()
        try:
            if editor.image_layer is not None:
                if home is not None and home is not editor.image_layer:
                    text = f"These lines belong to {home.name}, not to this tomogram."
                elif recall_voxel_size(editor.viewer, editor.image_layer, editor.lines):
                    return self._choose_tomogram()
                low, high = editor.volume().bounds_nm
                corners = editor.document.index.corners_nm if editor.document and len(editor.lines) else None
                if corners is not None and ((corners[0] > high) | (corners[1] < low)).any():
                    text = "These lines lie outside this tomogram. Is it theirs, and are both units right?"
        except InputError as error:
            if isinstance(error, MissingVoxelSize):
                self.show_rows(True, self.voxel_size)
            text = str(error)
        if text:
            editor.jobs.warn(text)
        elif editor.document:
            editor.jobs.say("Click a line, or press R to review.")
        else:
            editor.jobs.say("" if editor.image_layer is None else "No lines yet. Press T and click a tube to trace it.")
