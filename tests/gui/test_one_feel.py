"""The rules that every dock keeps."""

import re
import threading

import numpy as np
import pyqtgraph as pg
import pytest
from napari.settings import get_settings
from qtpy import QtWidgets as qt
from qtpy.QtCore import QPoint, QRect
from qtpy.QtGui import QAction, QImage, QKeySequence
from qtpy.QtTest import QTest
from stitching.stacks import cut

from gui.conftest import shown_viewer
from napari_mtcryo import editing, io
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui import dock as docks
from napari_mtcryo.gui.desk import keys_of
from napari_mtcryo.gui.jobs import Job, JobBar
from napari_mtcryo.gui.keymap import KEYS
from napari_mtcryo.gui.lines import document_of, fly_to, show_lines
from napari_mtcryo.gui.picture import Picture
from napari_mtcryo.gui.safety import autosave_folder
from napari_mtcryo.gui.stitch.evidence import BeliefPlot
from napari_mtcryo.gui.widgets import Fold
from napari_mtcryo.io.autosave import Autosave
from napari_mtcryo.simulate.classes import class_averages, protein
from napari_mtcryo.stitching import End
from tracing import planted

TITLES = ["Trace", "Edit", "Stitch", "Measure", "Initial model"]
every_dock = pytest.mark.parametrize("title", TITLES)
SCREEN = (1366, 690)
"""What a desktop and a title bar leave of 1366 x 768. What fits there fits 1440 x 900."""
TUBE = np.array([(48.0, 40, 30), (48, 150, 260)])
LINES = Lines.from_paths([TUBE, [(48, 200, 30), (48, 200, 280)]], attributes={"confidence": [0.9, 0.6]})
CONTROLS = qt.QPushButton, qt.QCheckBox, qt.QComboBox, qt.QLineEdit, qt.QAbstractSpinBox, qt.QSlider, qt.QListWidget
CONTROLS += qt.QTableView, pg.GraphicsView


def fill(dock):
    """Give a dock something small to work on, and return the layer that its job needs."""
    viewer = dock.viewer
    if dock.title == "Stitch":
        sections = cut(layout="scattered", tubes=60, width_nm=1600).sections
        return [show_lines(viewer, lines, f"s{k}") for k, lines in enumerate(sections)][-1].layer
    if dock.title == "Initial model":
        dock.options.editors["starts"].setText("2")
        dock.options.editors["steps"].setText("100")
        return viewer.add_image(class_averages(protein(3), 8, 32, snr=4)[0].images, scale=(0.9,) * 3, units="nm")
    if dock.title == "Trace":
        return viewer.add_image(planted.draw([TUBE]), name="cell", scale=(2.4,) * 3, units="nm")
    return show_lines(viewer, LINES, "lines").layer


def busy(dock):
    return any(bar.busy for bar in dock.findChildren(JobBar))


def finish(qtbot, dock):
    qtbot.waitUntil(lambda: not busy(dock), timeout=120_000)
    QTest.qWait(20)


@pytest.fixture(scope="module", autouse=True)
def laptop(window):
    window.window.resize(*SCREEN)
    yield
    get_settings().appearance.theme = "dark"
    window.window.resize(1500, 950)


@pytest.fixture
def held(monkeypatch):
    """Jobs wait at their start. The function that this returns lets them go, and waits for their threads."""
    go, threads, run = threading.Event(), [], Job._run
    monkeypatch.setattr(Job, "_run", lambda job, work: (threads.append(job.thread), go.wait(60), run(job, work)))

    def release():
        go.set()
        assert threads
        for thread in threads:
            thread.join()
        QTest.qWait(50)

    release.go = go
    yield release
    go.set()


def assert_fits(dock):
    QTest.qWait(20)
    window, viewport = dock.window(), dock.scroll.viewport()
    assert (window.width(), window.height()) == SCREEN and dock.width() <= 380
    assert dock.scroll.widget().width() <= viewport.width()
    assert viewport.rect().contains(QRect(dock.main_button.mapTo(viewport, QPoint()), dock.main_button.size()))
    assert not any(each.horizontalScrollBar().isVisible() for each in dock.findChildren(qt.QAbstractScrollArea))


def assert_legible(dock, light):
    """In a picture of the dock, every text and plot stands out from what is behind it."""
    QTest.qWait(20)
    image = dock.grab().toImage().scaled(dock.size()).convertToFormat(QImage.Format.Format_Grayscale8)
    grey = np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), -1).astype(int)
    texts = [each for kind in (qt.QLabel, qt.QPushButton) for each in dock.findChildren(kind) if each.text()]
    plots = [each for each in dock.findChildren(pg.GraphicsView) if not isinstance(each, Picture | BeliefPlot)]
    for widget in texts + plots:
        if widget.isEnabled() and widget.visibleRegion().boundingRect() == widget.rect():
            corner = widget.mapTo(dock, QPoint())
            patch = grey[corner.y() :, corner.x() :][: widget.height(), : widget.width()]
            assert np.abs(patch - np.median(patch)).max() > 90, widget
            assert widget not in plots or (np.median(patch) > 127) == light


def assert_has_tooltips_with_units(dock):
    controls = [each for kind in CONTROLS for each in dock.findChildren(kind)]
    assert not [each for each in controls if not each.toolTip() and not isinstance(each.parent(), CONTROLS)]
    for form in dock.findChildren(qt.QFormLayout):
        for field in controls:
            if (label := form.labelForField(field)) and (unit := re.search(r"\((.+)\)$", label.text())):
                assert unit[1] in field.toolTip()
    assert not [each.toolTip() for each in controls if "_nm" in each.toolTip() or "-nm" in each.toolTip()]


def assert_keys_are_listed_unique_and_not_naparis(dock):
    listed = [action for actions in KEYS.values() for action in actions]
    keys = [QKeySequence(key).toString() for action in set(dock.keyed_actions) for key in action.keys.split()]
    menus = {key.toString() for action in dock.window().findChildren(QAction) for key in action.shortcuts()}
    macos = {"Ctrl+H", "Ctrl+M", "Ctrl+Q", "Ctrl+W", "Ctrl+,", "Ctrl+Space", "Ctrl+Tab", "Ctrl+Shift+Q"}
    assert all(action in listed for action in dock.keyed_actions)
    assert all(keys) and len(set(keys)) == len(keys) and not set(keys) & (menus | keys_of(dock.viewer) | macos)
    assert not any(modifier in key for key in keys for modifier in ("Alt", "Meta"))  # which differ between systems


@every_dock
def test_from_empty_to_a_result_on_a_laptop_in_both_themes(title, viewer, open_dock, canvas, qtbot, monkeypatch):
    # Volumes are slow to draw in software, so they are seen from afar.
    monkeypatch.setattr("napari_mtcryo.gui.initial_model.layers.fly_to", lambda v, at, span: fly_to(v, at, 20 * span))
    dock = open_dock(title)
    assert_fits(dock)
    assert_has_tooltips_with_units(dock)
    assert_keys_are_listed_unique_and_not_naparis(dock)
    assert dock.empty.isVisible() and dock.empty.label.text().startswith("Open")
    assert not any(each.isEnabled() for each in (dock.main_button, dock.save_button, *dock.next_buttons.values()))
    fill(dock)
    assert not dock.empty.isVisible() and "press" in dock.jobs.status.text().lower()
    canvas.press("Ctrl+Return")
    assert busy(dock)
    finish(qtbot, dock)
    assert all(each.isEnabled() for each in (dock.main_button, dock.save_button, *dock.next_buttons.values()))
    assert_legible(dock, viewer.theme == "light")
    get_settings().appearance.theme = "dark" if viewer.theme == "light" else "light"
    assert_legible(dock, viewer.theme == "light")
    for fold in dock.findChildren(Fold):
        fold.toggle.setChecked(True)
    for bar in dock.findChildren(qt.QTabBar):
        for tab in range(bar.count()):
            bar.setCurrentIndex(tab)
            assert_fits(dock)
            assert_legible(dock, viewer.theme == "light")
    assert_fits(dock)


def test_lines_stand_out_from_a_bare_canvas_in_either_theme(viewer, canvas, qtbot):
    show_lines(viewer, LINES, "lines").select([1])
    fly_to(viewer, (48, 150, 150), 400)
    for background in ("white", "black"):
        viewer.canvas.background_color_override = background
        QTest.qWait(200)
        luma = viewer.screenshot(canvas_only=True, flash=False)[..., :3] @ [0.2126, 0.7152, 0.0722]
        for path in LINES.paths:
            at = canvas.pixel(path.mean(axis=0))
            assert np.ptp(luma[at.y() - 3 : at.y() + 4, at.x() - 3 : at.x() + 4]) > 100
    viewer.canvas.background_color_override = None


def test_a_key_goes_to_the_dock_in_front_unless_the_selected_layer_knows_it(viewer, open_dock, canvas):
    document, edit = show_lines(viewer, LINES, "lines"), open_dock("Edit")
    document.edit(editing.delete(LINES, [0]), "Delete")
    open_dock("Stitch")
    canvas.press("Ctrl+Z")
    assert not edit.seen and len(document.lines) == 1
    assert open_dock("Edit") is edit
    canvas.press("Ctrl+Z")
    assert document.lines is LINES
    mask = viewer.add_labels(np.zeros((9, 40, 40), np.uint8), scale=(8,) * 3, units="nm")
    canvas.press("P")
    assert (mask.mode, edit.editor.tool) == ("paint", "select")
    canvas.press("Z")
    canvas.press("D")  # which means nothing to a mask, and selects the lines' layer
    canvas.press("P")
    assert (mask.mode, edit.editor.tool) == ("pan_zoom", "mark")


@every_dock
def test_deleting_the_layer_or_closing_the_dock_ends_a_job(title, viewer, open_dock, held):
    dock = open_dock(title)
    layer = fill(dock)
    dock.main_button.click()
    assert busy(dock)
    viewer.layers.remove(layer)
    assert not busy(dock)
    viewer.layers.append(layer)
    dock.main_button.click()
    assert busy(dock)
    viewer.window.remove_dock_widget(dock)
    assert not busy(dock)
    left = list(viewer.layers)
    held()
    assert set(viewer.layers) <= set(left)


def test_closing_the_window_ends_every_job_but_a_save(window, held, tmp_path, monkeypatch):
    monkeypatch.setattr(qt.QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "kept.csv"), ""))
    with shown_viewer(tmp_path) as viewer:
        opened = {title: docks.open_dock(viewer, title) for title in TITLES}
        for dock in opened.values():
            fill(dock)
            dock.main_button.click()
            assert busy(dock)
        opened["Edit"].save()
        threading.Timer(0.3, held.go.set).start()
        opened["Edit"].window().close()
        assert not any(map(busy, opened.values())) and len(io.read_lines(tmp_path / "kept.csv")) == 2
    held()


def test_a_save_outlives_its_dock(viewer, open_dock, held, tmp_path, monkeypatch):
    monkeypatch.setattr(qt.QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "kept.csv"), ""))
    document, dock = show_lines(viewer, LINES, "lines"), open_dock("Edit")
    dock.save_button.click()
    viewer.window.remove_dock_widget(dock)
    del dock
    held()
    assert document.in_file and len(io.read_lines(tmp_path / "kept.csv")) == 2


def test_each_result_is_the_next_docks_input(viewer, open_dock, qtbot):
    trace = open_dock("Trace")
    tomogram = fill(trace)
    trace.main_button.click()
    finish(qtbot, trace)
    viewer.add_image(np.zeros((4, 4, 4)), name="another", scale=(2.4,) * 3, units="nm")
    trace.next_buttons["Edit"].click()
    edit = open_dock("Edit")
    assert (edit.choices.lines.layer.name, edit.choices.tomogram.layer) == ("cell lines", tomogram)

    viewer.layers.clear()
    measure = open_dock("Measure")
    fill(stitch := open_dock("Stitch"))
    edit.choices.lines.setCurrentText("s0")
    edit.editor.edit("Delete", lambda lines: editing.delete(lines, lines.ids[:1]))
    open_dock("Edit").next_buttons["Measure"].click()
    assert measure.lines.layer.name == "s0"
    open_dock("Stitch").main_button.click()
    finish(qtbot, stitch)
    assert stitch.session.result.sections[0].lines is edit.editor.lines

    for go_on in (stitch.next_buttons["Measure"].click, lambda: open_dock("Measure")):
        go_on()
        finish(qtbot, stitch)
        assert measure.seen and document_of(measure.lines.layer).lines is stitch.session.result.lines
        assert [layer.name for layer in viewer.layers if layer.visible] == ["stitched"]
        open_dock("Stitch")
        qtbot.waitUntil(lambda: stitch.overlay.active)
        result, link = stitch.session.result, stitch.session.result.links[0].lower[0]
        stitch.session.decide(result.decision("no partner", End(0, int(link))))
        assert len(stitch.session.result.lines) == len(result.lines) + 1
    document_of(viewer.layers["s0"]).mark_saved("s0.csv")
    viewer.layers.clear()
    show_lines(viewer, LINES, "other work")
    open_dock("Measure")
    QTest.qWait(20)
    assert [layer.name for layer in viewer.layers] == ["other work"] and stitch.session.result is None


def test_work_that_a_crash_left_is_offered_in_any_dock(viewer, open_dock):
    autosave = Autosave(autosave_folder())
    autosave.write(LINES, "cell 3", None)
    autosave.leave()
    first, dock = open_dock("Trace"), open_dock("Measure")
    assert dock.recovery.isVisible() and "cell 3" in dock.recovery.label.text()
    assert_fits(dock)
    dock.recovery.recover_button.click()
    assert document_of(viewer.layers["cell 3 (recovered)"]).unsaved and not dock.recovery.isVisible()
    assert not open_dock(first.title).recovery.isVisible()
