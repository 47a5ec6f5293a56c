import json
import tomllib

import numpy as np
import pytest
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QDesktopServices
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog

from napari_mtcryo import simulate
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.lines import UNIT_NM, document_of, fly_to, show_lines
from napari_mtcryo.gui.volumes import image_layer_data
from napari_mtcryo.simulate.networks import Aster

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def dock(open_dock):
    return open_dock("Measure")


@pytest.fixture
def press(dock, qtbot):
    """Return a function that clicks a button and waits for the job that it starts."""

    def click(button):
        qtbot.mouseClick(button, LEFT)
        qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=120_000)

    return click


def along_x(*spans):
    return Lines.from_paths([[[0, y, first], [0, y, last]] for y, first, last in spans], ids=np.arange(len(spans)) + 10)


def turn_to(dock, tab):
    QTest.mouseClick(dock.tabs, LEFT, pos=dock.tabs.tabRect(tab).center())


def drag_on_plot(view, low, high):
    QTest.qWait(50)
    box = view.getViewBox()
    y = np.mean(box.viewRange()[1])
    first, *others = (view.mapFromScene(box.mapViewToScene(QPointF(x, y))) for x in np.linspace(low, high, 3))
    QTest.mousePress(view.viewport(), LEFT, pos=first)
    for pixel in others:
        QTest.qWait(20)
        QTest.mouseMove(view.viewport(), pixel)
    QTest.mouseRelease(view.viewport(), LEFT, pos=others[-1])


def test_a_result_is_shown_and_saved_only_under_its_own_lines(viewer, dock, press):
    first = show_lines(viewer, along_x((0, 0, 200), (100, 0, 600)), "first")
    press(dock.main_button)
    parts = dock.results, dock.measuring.colour
    show_lines(viewer, along_x((0, 0, 900)), "second")
    assert not any(part.isVisible() for part in parts) and not dock.save_button.isEnabled()
    dock.lines.choose(first.layer)
    assert all(part.isVisible() for part in parts) and dock.save_button.isEnabled()


def test_a_range_on_a_plot_selects_lines_and_a_measure_colours_them(viewer, dock, press, tmp_path, monkeypatch):
    document = show_lines(viewer, along_x((0, 0, 200), (100, 0, 600), (200, 0, 700), (300, 0, 1500)), "rods")
    press(dock.main_button)
    drag_on_plot(dock.results.view, 400, 1000)
    assert document.selection == (11, 12)

    QTest.keyClick(dock.measuring.colour, Qt.Key.Key_Down)
    assert dock.measuring.colour.currentText() == "Length (nm)"
    (short_red, _, short_blue, _), *_, (long_red, _, long_blue, _) = document.colours
    assert short_blue > short_red and long_red > long_blue
    assert dock.measuring.key.isVisible() and "1,476" in dock.measuring.key.text()  # the 99th percentile
    assert viewer.dims.ndisplay == 3

    assert not dock.results.stale.isVisible()
    document.edit(document.lines.take([0, 2, 3]), "Delete")
    assert dock.results.stale.isVisible()
    drag_on_plot(dock.results.view, 1600, 400)
    assert document.selection == (12, 13)

    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: None)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "one.svg"), ""))
    press(dock.results.report_button)
    press(dock.results.plot_button)
    assert json.loads((tmp_path / "summary.json").read_text())["total_length_nm"] == 3000
    assert "Length (nm)" in (tmp_path / "one.svg").read_text(encoding="utf-8")


def test_a_click_in_the_sample_gives_its_ellipsoid_in_3d(viewer, dock, press, canvas):
    viewer.open_sample("napari-mtcryo", "centrosome")
    truth = Aster()
    fly_to(viewer, truth.centre_nm)
    press(dock.measuring.centre_button)
    canvas.click(np.add(truth.centre_nm, (0, 150, -100)))
    press(dock.main_button)
    assert viewer.dims.ndisplay == 3
    for growth in (0, 300):
        dock.measuring.growth.setValue(growth)
        radii = np.linalg.norm(
            viewer.layers["ellipsoid: centrosome lines"].vertices * UNIT_NM - truth.centre_nm, axis=1
        )
        assert (radii.min(), radii.max()) == pytest.approx((500 + growth, 800 + growth), abs=25)
        counts = dock.measuring.measurements.tables["centrosome_counts"].set_index(["length_class", "growth_nm"])
        assert f"{int(counts.crossing['all', growth]):,} crossing" in dock.measuring.counts.text()
    for index in range(dock.results.choice.count()):
        dock.results.choice.setCurrentIndex(index)
        assert dock.results.view.getAxis("bottom").labelText.endswith(")")


def test_clicked_poles_give_the_spindle(viewer, dock, press, canvas):
    show_lines(viewer, along_x((0, 0, 1200), (1000, 1000, 3000)), "rods")
    press(dock.measuring.poles_button)
    canvas.click((0, 500, 100))
    canvas.click((0, 500, 2900))
    press(dock.main_button)
    assert dock.measuring.measurements.summary["spindle"]["pole_distance_nm"] == pytest.approx(2800, abs=20)
    press(dock.measuring.clear_button)
    press(dock.main_button)
    assert dock.measuring.measurements.summary["spindle"] is None


def test_missed_and_false_stretches_are_coloured_and_a_consensus_is_added(viewer, dock, press, canvas):
    show_lines(viewer, along_x((0, 0, 1000)), "reference")
    show_lines(viewer, along_x((0, 0, 490), (500, 0, 1000)), "found")
    turn_to(dock, 1)
    for _ in range(2):
        press(dock.main_button)
    assert len(viewer.layers) == 4
    assert "Missed: 50.0%" in dock.results.statements.text()
    viewer.dims.ndisplay = 2
    fly_to(viewer, (0, 250, 500), 1500)
    assert [canvas.colour_at(place).argmax() for place in ((0, 0, 800), (0, 500, 500), (0, 0, 200))] == [2, 0, 1]
    press(dock.comparing.consensus_button)
    assert document_of(viewer.layers["consensus"]).lines.lengths_nm.tolist() == [1000, 1000]


def test_tuning_saves_settings(viewer, dock, press, tmp_path, monkeypatch):
    volume, truth = simulate.tomogram(simulate.Specimen(seed=5, shape=(40, 112, 112), tubes=5))
    data, options, _ = image_layer_data(volume, "tomogram")
    viewer.add_image(data, **options)
    show_lines(viewer, truth, "corrected")
    turn_to(dock, 2)
    press(dock.main_button)
    assert "Best of" in dock.results.statements.text()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "best.toml"), ""))
    press(dock.tuning.save_button)
    assert (
        tomllib.loads((tmp_path / "best.toml").read_text())["trace"]["sensitivity"]
        == dock.tuning.sweep.best.sensitivity
    )
