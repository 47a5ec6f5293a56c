"""The sortable table of the lines that pass the filter."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QSizePolicy, QTableView

from napari_mtcryo.gui.edit.commands import go_to_line
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.properties import PROPERTIES

log = logging.getLogger(__name__)

_HEADINGS = {
    "Line": "The line's number.",
    "Conf.": "How sure the tracer is of the line, from 0 to 1.",
    "Length": "Its length in nm.",
    "Angle": "Its direction in ° from the x axis, seen along z.",
    "Section": "The section that holds its middle.",
    "Label": "Its label.",
}
_DISPLAY, _TOOLTIP = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole


class _Model(QAbstractTableModel):
    """Columns are worked out when they are first needed after a change."""

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self._editor, self._sorting = editor, (0, False)
        self._columns: dict[int, NDArray[Any]] = {}
        self._rows, self.ids = np.zeros(0, np.intp), np.zeros(0, np.int64)

    def reload(self) -> None:
        self.beginResetModel()
        document, (column, falling) = self._editor.document, self._sorting
        self._columns = {}
        rows = np.flatnonzero(document.shown) if document else np.zeros(0, np.intp)
        self._rows = rows[np.argsort(self._column(column)[rows], kind="stable")][:: -1 if falling else 1]
        self.ids = self._editor.lines.ids[self._rows]
        self.endResetModel()

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = max(column, 0), order == Qt.SortOrder.DescendingOrder
        self.reload()

    def rowCount(self, parent: Any = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(PROPERTIES)

    def headerData(self, section: int, orientation: Any, role: Any = _DISPLAY) -> str | None:
        if orientation != Qt.Orientation.Horizontal:
            return None
        heading, meaning = list(_HEADINGS.items())[section]
        return heading if role == _DISPLAY else meaning if role == _TOOLTIP else None

    def data(self, index: QModelIndex, role: Any = _DISPLAY) -> str | None:
        if role != _DISPLAY:
            return None
        value = self._column(index.column())[self._rows[index.row()]]
        if isinstance(value, np.floating):
            return "" if np.isnan(value) else f"{value:.{PROPERTIES[index.column()].digits}f}"
        return str(value)

    def _column(self, column: int) -> NDArray[Any]:
        """Never raises: Qt calls `data` and `sort` from C++, where an exception can end the process."""
        if column not in self._columns:
            document = self._editor.document
            try:
                self._columns[column] = PROPERTIES[column].of(document) if document else np.zeros(0)
            except Exception:
                log.exception("The table cannot show each line's %s.", PROPERTIES[column].name)
                self._columns[column] = np.full(len(self._editor.lines), np.nan)
        return self._columns[column]


class Table(QTableView):
    """Its selection is the document's. Choosing a row flies to that line."""

    def __init__(self, editor: Editor) -> None:
        super().__init__(toolTip="Click a row to fly to its line, and a heading to sort. Lengths are in nm.")
        self._editor, self._following = editor, False
        self._model = _Model(editor)
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 4)
        header = self.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        header.setHighlightSections(False)
        header.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setMinimumHeight(110)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        header.sortIndicatorChanged.connect(self._follow)
        self.selectionModel().selectionChanged.connect(self._chosen)
        editor.lines_changed.connect(self._model.reload)
        editor.filter_changed.connect(self._model.reload)
        editor.filter_changed.connect(self._follow)
        editor.hand_changed.connect(self._follow)

    @property
    def ids(self) -> NDArray[np.int64]:
        """The lines, from the top row down."""
        return self._model.ids

    def _follow(self) -> None:
        if self._following:
            return
        self._following, model, selection = True, self._model, self._editor.selection
        ranges, chosen = QItemSelection(), np.isin(model.ids, selection)
        for start, stop in np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist():
            ranges.select(model.index(start, 0), model.index(stop - 1, len(PROPERTIES) - 1))
        self.selectionModel().select(ranges, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        for row in np.flatnonzero(model.ids == selection[-1]).tolist() if selection else ():
            self.selectionModel().setCurrentIndex(model.index(row, 0), QItemSelectionModel.SelectionFlag.NoUpdate)
            self.scrollTo(model.index(row, 0))
        self._following = False

    def _chosen(self) -> None:
        if self._following:
            return
        ranges, current = self.selectionModel().selection(), self.currentIndex().row()
        rows = [row for each in ranges for row in range(each.top(), each.bottom() + 1)]
        ids = self.ids[sorted(rows, key=lambda row: row == current)].tolist()
        self._following = True
        try:
            go_to_line(self._editor, ids) if ids else self._editor.select(())
        finally:
            self._following = False
