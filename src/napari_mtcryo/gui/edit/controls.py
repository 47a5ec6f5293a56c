"""The buttons and keys of the actions."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QPushButton, QWidget

from napari_mtcryo.gui.edit.actions import GROUPS, Action


class Controls:
    """The keys work in the whole window while they are enabled, and come before napari's keys for layers."""

    def __init__(self, window: QWidget, run: Callable[[Action], None]) -> None:
        self._run = run
        self.buttons: dict[str, QPushButton] = {}
        self._tools: dict[str, QPushButton] = {}
        self._shortcuts = []
        for action in (action for group in GROUPS.values() for action in group):
            for key in action.keys.split():
                shortcut = QShortcut(QKeySequence(key), window)
                shortcut.activated.connect(partial(run, action))
                self._shortcuts.append(shortcut)

    def grid(self, group: str) -> QWidget:
        """Return a group's buttons, each showing its key."""
        widget = QWidget()
        grid = QGridLayout(widget)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        for rank, action in enumerate(GROUPS[group]):
            grid.addWidget(self._button(action), *divmod(rank, 2))
        return widget

    def show_tool(self, tool: str) -> None:
        for name, button in self._tools.items():
            button.setChecked(name == tool)

    def enable_keys(self, enabled: bool) -> None:
        for shortcut in self._shortcuts:
            shortcut.setEnabled(enabled)

    def close(self) -> None:
        self.enable_keys(False)
        while self._shortcuts:
            self._shortcuts.pop().deleteLater()

    def _button(self, action: Action) -> QPushButton:
        button = QPushButton(toolTip=action.help, accessibleName=action.name, checkable=bool(action.tool))
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        key = QKeySequence(action.keys.split()[0]).toString(QKeySequence.SequenceFormat.NativeText)
        row = QHBoxLayout(button)
        row.setContentsMargins(6, 0, 6, 0)
        for text, stretch, style in ((action.name, 1, ""), (key, 0, "color: #e0a030; font-size: 8pt")):
            row.addWidget(QLabel(text, styleSheet=f"background: transparent; {style}"), stretch)
        button.clicked.connect(lambda: self._run(action))
        self.buttons[action.name] = button
        if action.tool:
            self._tools[action.tool] = button
        return button
