"""An action that has a key, the buttons that show such keys, and the actions that all docks share."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QPushButton, QWidget

from napari_mtcryo.gui.widgets import SPACING, tip

CTRL = "⌘" if sys.platform == "darwin" else "Ctrl"
"""What the key that Qt calls Ctrl is labelled with here."""


class Action(NamedTuple):
    name: str
    keys: str
    """In Qt's spelling, in which Ctrl is ⌘ on a Mac. Alternatives are separated by spaces, and the first is shown."""
    help: str
    run: Callable[[Any], object]
    """Is given the dock."""
    tool: str | None = None

    @property
    def shown_key(self) -> str:
        return QKeySequence(self.keys.split()[0]).toString(QKeySequence.SequenceFormat.NativeText)

    def tooltip(self, help: str | None = None) -> str:
        return tip(f"{help or self.help}\nKey: {self.shown_key}")


RUN = Action("Run", "Ctrl+Return Ctrl+Enter", "Press the dock's blue button.", lambda dock: dock.main_button.click())
CANCEL = Action("Cancel", "Ctrl+.", "Stop the work that is running.", lambda dock: dock.cancel())
SAVE = Action("Save", "Ctrl+Shift+S", "Save the dock's result.", lambda dock: dock.press_save())
RECOVER = Action("Recover", "Ctrl+Shift+R", "Open the work that a crash left.", lambda dock: dock.recovery.recover())
DISCARD = Action("Discard", "Ctrl+Shift+D", "Delete the work that a crash left.", lambda dock: dock.recovery.give_up())
SHARED = [RUN, CANCEL, SAVE, RECOVER, DISCARD]

UNDO = Action("Undo", "Ctrl+Z", "Take back the last step.", lambda dock: dock.step_history(back=True))
REDO = Action("Redo", "Ctrl+Shift+Z", "Repeat what was undone.", lambda dock: dock.step_history(back=False))


class ActionButton(QPushButton):
    """Shows an action's name and key. It leaves the focus where it is."""

    def __init__(self, action: Action, run: Callable[[Action], object]) -> None:
        super().__init__(toolTip=action.tooltip(), accessibleName=action.name, checkable=bool(action.tool))
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        key, layout = QLabel(action.shown_key), QHBoxLayout(self)
        key.setProperty("role", "key")
        layout.setContentsMargins(6, 0, 6, 0)
        layout.setSpacing(2)
        layout.addWidget(QLabel(action.name), 1)
        layout.addWidget(key)
        self.clicked.connect(lambda: run(action))

    def sizeHint(self) -> QSize:
        return QSize(self.layout().sizeHint().width(), super().sizeHint().height())


def button_grid(buttons: Iterable[QWidget]) -> QWidget:
    """Return buttons in two columns."""
    widget = QWidget()
    grid = QGridLayout(widget)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setSpacing(SPACING - 1)
    for rank, button in enumerate(buttons):
        grid.addWidget(button, *divmod(rank, 2))
        grid.setColumnStretch(rank % 2, 1)
    return widget
