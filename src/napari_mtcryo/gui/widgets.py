"""The plain widgets and layouts from which every dock is built, so that all look alike and stay narrow."""

import textwrap
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QWidget,
)

SPACING = 4


def tip(text: str) -> str:
    """Break a tooltip into lines, which Qt does not do for plain text."""
    return "\n".join(textwrap.fill(line, 64) for line in text.splitlines())


def set_role(widget: QWidget, role: str) -> None:
    """Give a widget one of the looks that `theme` defines."""
    if (widget.property("role") or "") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def plain_label(text: str = "", role: str = "") -> QLabel:
    """Return a label that wraps, can be copied from, and takes nothing for markup."""
    label = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    label.setProperty("role", role)
    return label


class Choice(QComboBox):
    """A choice whose longest entry does not widen the dock."""

    def __init__(self, tooltip: str) -> None:
        policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        super().__init__(toolTip=tip(tooltip), sizeAdjustPolicy=policy, minimumContentsLength=6, maxVisibleItems=30)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def wheelEvent(self, event: Any) -> None:
        event.ignore()  # scrolling the dock must not change a setting on the way


def row(*widgets: QWidget) -> QWidget:
    return _box(QWidget(), QBoxLayout.Direction.LeftToRight, widgets)


def column(*widgets: QWidget, into: QWidget | None = None) -> QWidget:
    """Return the widgets one above another, in a new widget or in this one."""
    return _box(QWidget() if into is None else into, QBoxLayout.Direction.TopToBottom, widgets)


def _box(box: QWidget, direction: QBoxLayout.Direction, widgets: tuple[QWidget, ...]) -> QWidget:
    layout = QBoxLayout(direction, box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    for widget in widgets:
        layout.addWidget(widget)
    return box


class Form(QWidget):
    """Fields beside their labels. A widget without a label takes the whole width."""

    def __init__(self, *rows: tuple[str, QWidget] | QWidget) -> None:
        super().__init__()
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.setSpacing(SPACING)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)  # not so on macOS
        self._rows.setLabelAlignment(Qt.AlignmentFlag.AlignLeft)
        self.add(*rows)

    def add(self, *rows: tuple[str, QWidget] | QWidget) -> None:
        for each in rows:
            if isinstance(each, tuple):
                self._rows.addRow(QLabel(each[0], toolTip=each[1].toolTip()), each[1])
            else:
                self._rows.addRow(each)

    def show_rows(self, shown: bool, *fields: QWidget) -> None:
        for field in fields:
            self._rows.setRowVisible(field, shown)


class Fold(QWidget):
    """Widgets under a heading, `toggle`, that shows or hides them. It starts closed."""

    def __init__(self, title: str, tooltip: str, *widgets: QWidget) -> None:
        super().__init__()
        self.toggle = QPushButton(f"▸ {title}", checkable=True, toolTip=tip(tooltip), accessibleName=title)
        self.toggle.setProperty("role", "fold")
        body = column(*widgets)
        column(self.toggle, body, into=self)
        body.hide()
        self.toggle.toggled.connect(body.setVisible)
        self.toggle.toggled.connect(self._point)

    def _point(self, opened: bool) -> None:
        self.toggle.setText(f"{'▾' if opened else '▸'} {self.toggle.accessibleName()}")


def options_fold(*widgets: QWidget) -> Fold:
    return Fold("Options", "Settings that seldom need changing.", *widgets)


def ask_to_choose(parent: QWidget, title: str, text: str, choices: Any, default: Any) -> Any:
    """Warn of something that cannot be undone, and return which of Qt's standard buttons was pressed."""
    box = QMessageBox(QMessageBox.Icon.Warning, title, text, choices, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(default)
    choice = box.exec()
    box.deleteLater()
    return choice
