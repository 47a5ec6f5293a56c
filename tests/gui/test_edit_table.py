import numpy as np
from qtpy.QtCore import Qt

from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.edit import table
from napari_mtcryo.gui.lines import show_lines


def test_a_column_that_cannot_be_worked_out_is_blank(viewer, open_dock, monkeypatch, caplog):
    """An exception that reaches Qt from the model ends the process."""
    broken = table.PROPERTIES[1]._replace(of=lambda _: np.asarray(["unsure"], float))
    monkeypatch.setattr(table, "PROPERTIES", (table.PROPERTIES[0], broken, *table.PROPERTIES[2:]))
    show_lines(viewer, Lines.from_paths([[[0, 0, 0], [0, 0, 100]]]), "lines")
    view = open_dock("Edit").findChild(table.Table)
    view.grab()
    view.sortByColumn(1, Qt.SortOrder.AscendingOrder)
    assert [view.model().index(0, column).data() for column in range(3)] == ["0", "", "100"]
    assert "cannot show each line's confidence" in caplog.text
