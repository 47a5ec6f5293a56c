"""The Initial model dock in a real window."""

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_mtcryo.gui.lines import fly_to
from napari_mtcryo.simulate.classes import class_averages, protein

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def dock(open_dock, monkeypatch):
    # Volumes are slow to draw in software, so they are seen from afar.
    monkeypatch.setattr(
        "napari_mtcryo.gui.initial_model.layers.fly_to", lambda viewer, at, span: fly_to(viewer, at, 20 * span)
    )
    dock = open_dock("Initial model")
    dock.options.editors["starts"].setText("2")
    dock.options.editors["steps"].setText("100")
    return dock


def finish(dock, qtbot):
    qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=120_000)


def test_sample_to_saved_model(viewer, dock, qtbot, monkeypatch, tmp_path):
    assert not dock.main_button.isEnabled()
    viewer.open_sample("napari-mtcryo", "classes")
    gallery = dock.choice.gallery
    qtbot.mouseClick(gallery.viewport(), LEFT, pos=gallery.visualItemRect(gallery.item(0)).center())
    assert gallery.chosen == list(range(1, 30))
    qtbot.mouseClick(dock.main_button, LEFT)
    finish(dock, qtbot)

    assert sorted(dock.model.set_aside.values()) == ["empty", "empty", "junk", "junk", "not chosen"]
    assert "Set aside as junk" in dock.jobs.status.text()
    assert [gallery.item(row).text() for row in (0, 7, 11)] == ["1", "8 empty", "12 junk"]
    panels, layer = dock.panels, viewer.layers["class averages model"]
    assert (panels.pairs.count(), len(panels.views.xData), panels.starts.rowCount()) == (25, 25, len(dock.model.starts))
    assert panels.log_posterior.yData[-1] > panels.log_posterior.yData[0]
    assert panels.atom_size.yData[-1] == pytest.approx(10 * dock.model.atoms.sigma_nm)
    atoms = viewer.layers["class averages atoms"]
    under = [layer.data[tuple(np.rint(layer.world_to_data(atoms.data_to_world(at))).astype(int))] for at in atoms.data]
    assert np.median(under) > 0.3 * layer.data.max()

    before = layer.data.copy()
    qtbot.mouseClick(dock.hand_button, LEFT)
    assert np.allclose(layer.data[1:, 1:, 1:], before[:0:-1, :0:-1, :0:-1], atol=1e-5)
    assert "other hand is shown" in dock.jobs.status.text()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    qtbot.mouseClick(dock.save_button, LEFT)
    finish(dock, qtbot)
    assert np.array_equal(mrcfile.read(tmp_path / "model.mrc"), dock.model.map().data)
    assert mrcfile.read(tmp_path / "classes.mrcs").shape == (30, 64, 64)

    qtbot.mouseClick(dock.hand_button, LEFT)
    for answer, replaced in (QMessageBox.StandardButton.Cancel, False), (QMessageBox.StandardButton.Yes, True):
        monkeypatch.setattr(QMessageBox, "exec", lambda _, answer=answer: answer)
        qtbot.mouseClick(dock.save_button, LEFT)
        finish(dock, qtbot)
        assert np.array_equal(mrcfile.read(tmp_path / "model.mrc"), dock.model.map().data) == replaced


def test_pause_resume_and_stop(viewer, dock, qtbot):
    viewer.add_image(class_averages(protein(3), 10, 40, snr=4)[0].images, name="stack")
    qtbot.mouseClick(dock.main_button, LEFT)
    assert "pixel size" in dock.jobs.status.text()
    qtbot.keyClicks(dock.choice.pixel_size, "7,1")
    dock.options.editors["steps"].setText("100000")
    qtbot.mouseClick(dock.main_button, LEFT)
    assert viewer.screenshot(canvas_only=True, flash=False)[..., 0].mean() > 10  # the rescaled stack is still in view
    qtbot.waitUntil(lambda: dock.jobs.status.text().startswith("Sampling"), timeout=120_000)
    qtbot.waitUntil(lambda: "stack atoms" in viewer.layers)
    atoms = viewer.layers["stack atoms"]
    assert viewer.dims.ndisplay == 3
    assert viewer.layers["stack"].units == atoms.units
    assert viewer.layers["stack"].scale == pytest.approx(0.71)

    def holds_still():
        before = atoms.data.copy()
        qtbot.wait(500)
        return np.array_equal(atoms.data, before)

    qtbot.mouseClick(dock.pause_button, LEFT)
    qtbot.waitUntil(lambda: dock.jobs.status.text().startswith("Paused"), timeout=20_000)
    qtbot.waitUntil(holds_still, timeout=20_000)
    assert (dock.jobs.busy, dock.pause_button.text()) == (True, "Resume")
    qtbot.mouseClick(dock.pause_button, LEFT)
    qtbot.waitUntil(lambda: not holds_still(), timeout=20_000)
    qtbot.mouseClick(dock.pause_button, LEFT)
    qtbot.mouseClick(dock.stop_button, LEFT)
    finish(dock, qtbot)
    assert "stopped" in dock.jobs.status.text()
    assert viewer.layers["stack model (not settled)"].data.max() > 0
    assert dock.model.pixel_size_angstrom == pytest.approx(7.1)


def test_tomograms_are_not_read_for_the_gallery(viewer, dock, open_dock):
    voxels = np.zeros((6, 64, 64), np.uint8)
    viewer.add_image([voxels, voxels[::2, ::2, ::2]], multiscale=True)
    viewer.add_image(np.zeros((2, 1100, 1100), np.uint8))
    assert dock.choice.stack.layer is None
    open_dock("Trace")
    viewer.add_image(voxels)
    assert dock.choice.gallery.count() == 0
    assert open_dock("Initial model").choice.gallery.count() == 6


def test_open_a_model_star(viewer, dock, qtbot, monkeypatch, tmp_path):
    mrcfile.write(tmp_path / "run_classes.mrcs", class_averages(protein(3), 5, 32)[0].images)
    names = [f"{number}@Class2D/job004/run_classes.mrcs" for number in (1, 2, 5)]
    table = pd.DataFrame({"rlnReferenceImage": names, "rlnClassDistribution": [0.5, 0.5, 0]})
    starfile.write({"model_general": {"rlnPixelSize": 3.5}, "model_classes": table}, tmp_path / "run_model.star")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "run_model.star"), ""))
    qtbot.mouseClick(dock.open_button, LEFT)
    finish(dock, qtbot)
    assert (dock.choice.gallery.count(), dock.choice.pixel_size.placeholderText()) == (3, "3.5")
    qtbot.mouseClick(dock.main_button, LEFT)
    finish(dock, qtbot)
    assert "only 2 of the 3 classes" in dock.jobs.status.text()
