"""The table of interfaces."""

from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from napari_mtcryo.stitching import Stitching
from napari_mtcryo.stitching.review import matched_share, residuals, to_review


class InterfaceTable(QTableWidget):
    def __init__(self) -> None:
        super().__init__(0, 5)
        self.setToolTip("Click an interface to see it.\nMiss is the median distance across linked lines, in nm.")
        self.setHorizontalHeaderLabels(["Top of", "Links", "Matched", "Miss", "Review"])
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(20)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)
        self._filled: list[Any] = []
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def fill(self, result: Stitching) -> None:
        """Write the rows that differ from last time."""
        rows = [(interface, len(links.lower)) for interface, links in zip(result.interfaces, result.links)]
        self.setRowCount(len(rows))
        self.setFixedHeight(26 + 20 * min(len(rows), 4))
        for k, (interface, count) in enumerate(rows):
            if k < len(self._filled) and self._filled[k][0] is interface and self._filled[k][1] == count:
                continue
            cells = ["none", "", "", "not trusted"]
            if interface.trusted:
                miss = f"{np.median(misses):.1f} nm" if len(misses := residuals(interface)) else ""
                cells = [f"{count:,}", f"{matched_share(interface):.0%}", miss, f"{to_review(interface):,}"]
            for column, cell in enumerate([interface.below.name, *cells]):
                item = QTableWidgetItem(cell)
                if not interface.trusted:
                    item.setForeground(QColor("#e0463c"))
                self.setItem(k, column, item)
        self._filled = rows
