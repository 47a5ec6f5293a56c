"""The table of interfaces."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from napari_mtcryo import stitching
from napari_mtcryo.stitching import Stitching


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
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def fill(self, result: Stitching) -> None:
        self.setRowCount(len(result.interfaces))
        self.setFixedHeight(26 + 20 * min(len(result.interfaces), 4))
        for k, row in enumerate(stitching.summary(result)):
            cells = [row["sections"][0], "none", "", "", "not trusted"]
            if row["trusted"]:
                cells[1:] = (
                    row["links"],
                    f"{row['matched_share']:.0%}",
                    f"{row['residual_nm'] or 0} nm",
                    row["to_review"],
                )
            for column, cell in enumerate(cells):
                item = QTableWidgetItem(str(cell))
                if not row["trusted"]:
                    item.setForeground(QColor("#e0463c"))
                self.setItem(k, column, item)
