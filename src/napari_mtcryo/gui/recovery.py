"""The offer to recover work that a crash left behind."""

from collections.abc import Callable
from typing import Any

from qtpy.QtWidgets import QFrame, QMessageBox

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.headings import counted
from napari_mtcryo.gui.actions import DISCARD, RECOVER, Action, ActionButton
from napari_mtcryo.gui.lines import show_lines
from napari_mtcryo.gui.safety import Guard, autosave_folder
from napari_mtcryo.gui.widgets import ask_to_choose, column, plain_label
from napari_mtcryo.io.autosave import LeftBehind, left_behind

_Button = QMessageBox.StandardButton


class Recovery(QFrame):
    """Shown at the top of every dock while there is something to recover, newest first."""

    def __init__(self, viewer: Any, run: Callable[[Action], object]) -> None:
        super().__init__(visible=False)
        self._viewer = viewer
        self._copy: LeftBehind | None = None
        self.label = plain_label(role="warning")
        self.recover_button, self.discard_button = ActionButton(RECOVER, run), ActionButton(DISCARD, run)
        self.setProperty("role", "card")
        column(self.label, self.recover_button, self.discard_button, into=self)

    def look(self) -> None:
        self._copy = copy = next(iter(left_behind(autosave_folder())), None)
        if copy:
            source = f", from {copy.source.name}" if copy.source else ""
            self.label.setText(
                f"Unsaved work was left on {copy.time:%d %b %Y at %H:%M}: "
                f"“{copy.name}”, {counted(copy.count, 'line')}{source}."
            )
        self.setVisible(copy is not None)

    def recover(self) -> None:
        copy = self._on_offer()
        name = f"{copy.name.removesuffix(' (recovered)')} (recovered)"
        document = show_lines(self._viewer, copy.read(), name, copy.source)
        document.mark_unsaved()
        Guard.of(self._viewer).keep(document).write_now()
        copy.remove()
        self.look()

    def give_up(self) -> None:
        copy, choices = self._on_offer(), _Button.Discard | _Button.Cancel
        text = f"Delete the unsaved work on “{copy.name}” for good?"
        if ask_to_choose(self, "Unsaved lines", text, choices, _Button.Cancel) == _Button.Discard:
            copy.remove()
            self.look()

    def _on_offer(self) -> LeftBehind:
        if self._copy is None or not self._copy.path.exists():  # another dock may have taken it
            self.look()
            raise InputError("There is no such work to recover.")
        return self._copy
