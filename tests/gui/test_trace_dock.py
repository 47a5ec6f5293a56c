import threading
from dataclasses import replace

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

from napari_mtcryo import io, tracing
from napari_mtcryo.core.progress import Step
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.layers import DERIVED
from napari_mtcryo.gui.lines import document_of
from tracing import planted

TUBE = np.array([(48.0, 40, 30), (48, 150, 260)])


@pytest.fixture(scope="module")
def data():
    return planted.draw([TUBE])


def press(qtbot, dock, button):
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=120_000)


def test_a_dropped_file_is_traced_with_one_button(viewer, open_dock, canvas, qtbot, data, tmp_path):
    dock = open_dock("Trace")
    assert not dock.main_button.isEnabled() and dock.empty.isVisible()
    io.write_volume(tmp_path / "cell.mrc", Volume(data, 2.4))
    viewer.open(tmp_path / "cell.mrc", plugin="napari-mtcryo")
    press(qtbot, dock, dock.main_button)
    assert [layer.name for layer in viewer.layers] == ["cell", "cell score", "cell lines"]
    assert dock.tomogram.layer.name == "cell" and dock.jobs.status.text().startswith("1 line")
    document = document_of(viewer.layers["cell lines"])
    assert planted.end_errors(document.lines.paths[0], TUBE).max() < 8
    viewer.dims.set_point(0, 48)
    assert np.ptp(canvas.colour_at(TUBE.mean(axis=0))) > 60
    viewer.dims.ndisplay = 3
    qtbot.waitUntil(lambda: bool(np.ptp(canvas.colour_at(TUBE.mean(axis=0))) > 60))

    QTest.keyClick(dock.sensitivity, Qt.Key.Key_Home)
    assert not len(document.lines)
    QTest.keyClick(dock.sensitivity, Qt.Key.Key_End)
    assert len(document.lines) >= 1
    corrected = replace(document.lines, metadata={})
    document.edit(corrected, "Correct")
    QTest.keyClick(dock.sensitivity, Qt.Key.Key_Home)
    assert document.lines is corrected and "corrected by hand" in dock.jobs.status.text()


def test_lines_that_the_slider_changed_are_not_taken_for_their_saved_file(
    viewer, open_dock, qtbot, data, tmp_path, monkeypatch
):
    io.write_volume(tmp_path / "cell.mrc", Volume(data, 2.4))
    viewer.open(tmp_path / "cell.mrc", plugin="napari-mtcryo")
    dock = open_dock("Trace")
    press(qtbot, dock, dock.main_button)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given: (given[2], ""))
    press(qtbot, dock, dock.save_button)
    document = document_of(viewer.layers["cell lines"])
    assert document.in_file and len(io.read_lines(tmp_path / "cell_lines.csv")) == 1
    QTest.keyClick(dock.sensitivity, Qt.Key.Key_Home)
    assert not document.in_file and not document.unsaved


def test_a_missing_voxel_size_is_a_field_to_fill(viewer, open_dock, canvas, qtbot, data):
    layer, dock = viewer.add_image(data), open_dock("Trace")
    press(qtbot, dock, dock.main_button)
    assert "voxel size" in dock.jobs.status.text() and len(viewer.layers) == 1
    QTest.keyClicks(dock.voxel_size, "2,4")
    press(qtbot, dock, dock.main_button)
    assert np.allclose(layer.scale, 2.4) and viewer.dims.point[0] == pytest.approx(19 * 2.4)
    assert canvas.colour_at((45.6, 180, 60)).min() > 30 and np.ptp(canvas.colour_at(TUBE.mean(axis=0))) > 60
    assert planted.end_errors(document_of(viewer.layers[-1]).lines.paths[0], TUBE).max() < 8


def test_a_preview_traces_the_middle_of_the_view_and_gives_way(viewer, open_dock, qtbot):
    long = np.array([(40.0, 50, 20), (40, 60, 1400)])
    viewer.add_image(planted.draw([long], shape=(34, 48, 600)), name="cell", scale=(2.4,) * 3, units="nm")
    dock = open_dock("Trace")
    viewer.scene.camera.center = (0, 55, 900)
    press(qtbot, dock, dock.preview_button)
    x = document_of(viewer.layers["cell preview lines"]).lines.paths[0][:, 2]
    assert np.allclose([x.min(), x.max()], [600, 1200], atol=6)
    for _ in range(2):
        press(qtbot, dock, dock.main_button)
        assert [layer.name for layer in viewer.layers] == ["cell", "cell score", "cell lines"]


def test_cancel_stops_the_work_and_a_bad_option_is_named(viewer, open_dock, qtbot, data, monkeypatch):
    stopped = threading.Event()

    def endless(volume, parameters, mask, progress):
        try:
            while not stopped.wait(0.01):
                progress(Step("Matching", 0.5))
        finally:
            stopped.set()

    monkeypatch.setattr(tracing, "trace", endless)
    viewer.add_image(data, scale=(2.4,) * 3, units="nm")
    dock = open_dock("Trace")
    QTest.mouseClick(dock.main_button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: dock.jobs.bar.value() == 500)
    press(qtbot, dock, dock.jobs.cancel_button)
    assert stopped.wait(10) and len(viewer.layers) == 1 and dock.main_button.isEnabled()
    QTest.keyClicks(dock.options.editors["diameter_nm"], "3,5")
    press(qtbot, dock, dock.main_button)
    assert dock.jobs.status.text().startswith("Diameter (nm): Input should be greater")


def visible(viewer):
    QTest.qWait(10)
    return {layer.name for layer in viewer.layers if layer.visible and DERIVED not in layer.metadata}


def test_the_canvas_and_the_controls_follow_the_chosen_tomogram(viewer, open_dock, qtbot, data, tmp_path, monkeypatch):
    for name, x_nm in (("one", 0), ("two", 0), ("far", 9000)):
        viewer.add_image(data, name=name, scale=(2.4,) * 3, translate=(x_nm, 0, x_nm), units="nm")
    dock = open_dock("Trace")
    for name in ("one", "two"):
        dock.tomogram.setCurrentText(name)
        assert visible(viewer) == {name} and viewer.dims.point[0] < 100 and viewer.scene.camera.center[2] < 300
        assert not any(each.isEnabled() for each in (dock.save_button, dock.sensitivity, dock.next_buttons["Edit"]))
        press(qtbot, dock, dock.main_button)
        assert visible(viewer) == {name, f"{name} lines"}
    one, two = (document_of(viewer.layers[f"{name} lines"]) for name in ("one", "two"))
    QTest.keyClick(dock.sensitivity, Qt.Key.Key_Home)
    viewer.layers["one"].name = "first"
    dock.tomogram.setCurrentText("first")
    assert visible(viewer) == {"first", "one lines"} and dock.sensitivity.value() == 50
    assert (len(one.lines), len(two.lines)) == (1, 0) and two.traced_in["name"] == "two"

    offered, names = [], ["lines.csv", "lines_edited.csv"]
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *given: (offered.append(given[2]) or str(tmp_path / names.pop(0)), "")
    )
    press(qtbot, dock, dock.save_button)
    dock.next_buttons["Edit"].click()
    edit = open_dock("Edit")
    assert edit.editor.document is one and visible(viewer) == {"first", "one lines"}
    edit.editor.select(one.lines.ids)
    edit.buttons["Delete"].click()
    assert edit.jobs.status.text().startswith("Done: Delete line")
    for _ in range(2):
        edit.save_button.click()
        qtbot.waitUntil(lambda: not edit.saves.busy)
    assert offered[1:] == [str(tmp_path / "lines_edited.csv")] and len(io.read_lines(tmp_path / "lines.csv")) == 1
