import subprocess
import sys
import time

import imodmodel
import numpy as np
import pytest
from qtpy.QtGui import QCloseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox

from napari_mtcryo import editing, io
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.gui.lines import show_lines
from napari_mtcryo.gui.safety import autosave_folder
from napari_mtcryo.io.autosave import Autosave, left_behind

Button = QMessageBox.StandardButton
LINES = Lines.from_paths([[[0, y, 0], [0, y, 100]] for y in range(0, 5000, 10)])

# Deletes the first line again and again, for as long as it lives.
EDITING = """
import napari, numpy as np
from qtpy.QtTest import QTest
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.edit.dock import EditDock
from napari_mtcryo.gui.lines import show_lines
viewer = napari.Viewer(show=False)
show_lines(viewer, Lines.from_paths([[[0, y, 0], [0, y, 100]] for y in range(0, 5000, 10)]), "cell 3")
dock = EditDock(viewer)
while len(dock.editor.lines):
    dock.editor.select(dock.editor.lines.ids[:1])
    dock.buttons["Delete"].click()
    QTest.qWait(150)
"""


def copies():
    return list(autosave_folder().glob("[0-9a-f]*.npz"))


@pytest.fixture
def edited(viewer, open_dock, tmp_path):
    document = show_lines(viewer, LINES, "lines", tmp_path / "lines.csv")
    dock = open_dock("Edit")
    document.edit(editing.delete(LINES, [0]), "Delete")
    return dock, document


def test_work_is_recovered_after_the_process_is_killed_while_editing(viewer, open_dock):
    with subprocess.Popen([sys.executable, "-c", EDITING]) as child:
        try:
            while not copies():
                assert child.poll() is None
                time.sleep(0.05)
            assert not left_behind(autosave_folder()), "a running program's work is not on offer"
        finally:
            child.kill()
    dock = open_dock("Edit")
    assert dock.recovery.isVisibleTo(dock) and "cell 3" in dock.recovery.label.text()
    dock.recovery.recover_button.click()
    lines = dock.editor.lines
    assert 0 < len(lines) < 500 and dock.editor.document.unsaved
    np.testing.assert_array_equal(lines.paths, LINES.paths[-len(lines) :])
    assert len(copies()) == 1 and not left_behind(autosave_folder()) and dock.recovery.isHidden()


def test_a_copy_holds_everything_and_damaged_ones_are_passed_over(tmp_path):
    lines = Lines.from_paths(
        [[[1 / 3, 2, 3]], [[4, 5, 6], [7, 8, 9]]],
        ids=[9, 4],
        next_id=20,
        attributes={"label": np.array(["Å\n", ""], object), "a/b": [np.nan, 1]},
        end_attributes={"cut": [[True, False]] * 2},
        point_attributes={"section": [1, 2, 3]},
        marks=(Mark("Pole1", (1, 2, 3)),),
        outlines=(Outline.box([0, 0, 0], [9, 9, 9]),),
        metadata={"review": [{"kind": "gap"}]},
    )
    autosave = Autosave(tmp_path)
    autosave.write(lines, "name", None)
    autosave.leave()
    (tmp_path / "abc.npz").write_bytes(autosave.path.read_bytes()[:200])
    (copy,) = left_behind(tmp_path)
    back = copy.read()
    for field in ("paths", "ids", "next_id", "attributes", "end_attributes", "point_attributes", "marks", "metadata"):
        np.testing.assert_equal(getattr(back, field), getattr(lines, field))
    np.testing.assert_equal(vars(back.outlines[0]), vars(lines.outlines[0]))


def test_saving_asks_once_spares_the_original_and_ends_the_autosave(edited, qtbot, canvas, monkeypatch, tmp_path):
    document, offered = edited[1], []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given: (offered.append(given[2]) or given[2], ""))
    qtbot.waitUntil(lambda: len(copies()) == 1)
    for count in (499, 500):
        canvas.press("Ctrl+Shift+S")
        qtbot.waitUntil(lambda: not document.unsaved and not copies())
        assert len(io.read_lines(tmp_path / "lines_edited.csv")) == count
        document.undo()
    assert offered == [str(tmp_path / "lines_edited.csv")]


def test_deleting_the_layer_asks_first_even_with_the_dock_closed(viewer, edited, monkeypatch, tmp_path):
    dock, document = edited
    viewer.window.remove_dock_widget(dock)
    answers = [Button.Cancel, Button.Save, Button.Save]
    names = ["", str(tmp_path / "kept.am")]
    monkeypatch.setattr(QMessageBox, "exec", lambda box: answers.pop(0))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (names.pop(0), ""))
    for stays in (True, True, False):
        viewer.layers.remove(document.layer)
        QTest.qWait(10)
        assert (document.layer in viewer.layers) == stays == bool(copies())
    assert len(io.read_lines(tmp_path / "kept.am")) == 499


def test_closing_the_window_asks_first(edited, monkeypatch):
    window, asked = edited[0].window(), []
    monkeypatch.setattr(QMessageBox, "exec", lambda box: asked.append(box.text()) or Button.Cancel)
    QApplication.sendEvent(window, event := QCloseEvent())
    assert not event.isAccepted() and window.isVisible() and "not saved" in asked[0]


def test_saving_spares_a_file_that_another_program_changed(edited, qtbot, monkeypatch, tmp_path):
    dock, titles = edited[0], []
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given: (titles.append(given[1]) or given[2], ""))
    dock.save()
    qtbot.waitUntil(lambda: not dock.saves.busy)
    (tmp_path / "lines_edited.csv").write_text("theirs")
    dock.save()
    qtbot.waitUntil(lambda: not dock.saves.busy)
    assert (tmp_path / "lines_edited.csv").read_text() == "theirs" and "Another program" in titles[1]
    assert len(io.read_lines(tmp_path / "lines_edited_mtcryo.csv")) == 499


def test_a_model_states_its_losses_and_keeps_its_pixels_when_saved_on_closing(
    viewer, edited, qtbot, monkeypatch, tmp_path
):
    (dock, document), path = edited, tmp_path / "lines.mod"
    viewer.add_image(np.zeros((2, 2, 2)), scale=(4, 4, 4), units="nm")
    document.edit(editing.set_end_shape(LINES, 0, 0, "open"), "Open")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
    dock.save()
    qtbot.waitUntil(lambda: not dock.saves.busy)
    assert "no place for shape" in dock.jobs.status.text()
    document.edit(editing.delete(LINES, [0]), "Delete")
    monkeypatch.setattr(QMessageBox, "exec", lambda box: Button.Save)
    viewer.layers.remove(document.layer)
    contours = imodmodel.ImodModel.from_file(path).objects[0].contours
    assert len(contours) == 499 and contours[0].points[1, 0] == 100 / 4 + 0.5
