"""Opening and saving through napari."""

import gzip
import threading

import mrcfile
import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QEventLoop, QMimeData, QPointF, Qt, QTimer, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLabel, QProgressDialog

from napari_mtcryo import io
from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Step
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui import arrival
from napari_mtcryo.gui.form import ParameterForm
from napari_mtcryo.gui.lines import document_of, show_lines
from napari_mtcryo.gui.readers import get_reader
from napari_mtcryo.gui.safety import autosave_folder
from napari_mtcryo.gui.volumes import image_layer_data, volume_of
from napari_mtcryo.io.autosave import Autosave
from napari_mtcryo.io.ome_zarr_writer import write_ome_zarr

VOXELS = np.random.default_rng(0).normal(1000, 50, (9, 40, 60))
VOLUME = Volume(VOXELS.astype("f4"), 2.5, (10, 20, 30))
LINES = Lines.from_paths([[[20, 40, 50], [20, 90, 150]]], attributes={"label": ["astral"]})


def drop(viewer, path):
    files, frame, count = QMimeData(), viewer.window._qt_viewer, len(viewer.layers)
    files.setUrls([QUrl.fromLocalFile(str(path))])
    held = Qt.DropAction.CopyAction, files, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(frame, QDragEnterEvent(QPointF(9, 9), *held))
    QApplication.sendEvent(frame, QDropEvent(QPointF(9, 9), *held))
    QTest.qWait(1)
    return viewer.layers[count:]


def as_a_person(gesture, *answers):
    """Run a gesture inside an event loop, typing each answer into the dialog that comes up. Return what it said."""
    loop, said, waiting = QEventLoop(), [], list(answers)

    def answer():
        if dialog := QApplication.activeModalWidget():
            said.append(dialog.findChild(QLabel).text())
            typed = waiting.pop(0) if waiting else None
            for name, text in (typed or {}).items():
                QTest.keyClicks(dialog.findChild(ParameterForm).editors[name], text)
            QTest.keyClick(dialog, Qt.Key.Key_Escape if typed is None else Qt.Key.Key_Return)

    def run():
        try:
            gesture()
        finally:
            loop.quit()

    timer = QTimer(interval=30, timeout=answer)
    timer.start()
    QTimer.singleShot(0, run)
    loop.exec()
    timer.stop()
    return said


@pytest.mark.parametrize("suffix", [".am", ".mod", ".star", ".csv"])
def test_dropped_lines_lie_on_the_dropped_tomogram(viewer, canvas, tmp_path, suffix):
    io.write_volume(tmp_path / "a.mrc", VOLUME)
    io.write_lines(tmp_path / f"a{suffix}", io.on_tomogram(LINES, VOLUME, "a"))
    drop(viewer, tmp_path / "a.mrc")
    drop(viewer, tmp_path / f"a{suffix}")
    image, lines = viewer.layers
    assert str(image.units[0]) == "nanometer" and isinstance(image.data, np.memmap)
    np.testing.assert_allclose(image.data_to_world((4, 8, 8)), (20, 40, 50))
    assert 800 < image.contrast_limits[0] < 900 and 1100 < image.contrast_limits[1] < 1200
    assert document_of(lines).lines.attributes["label"].tolist() == ["astral"]
    viewer.dims.set_point(0, 20)
    assert np.ptp(canvas.colour_at((20, 65, 100))) > 60 and np.ptp(canvas.colour_at((20, 100, 50))) == 0


@pytest.mark.parametrize("dtype", [">i2", ">f4", "f2"])
def test_a_volume_without_a_voxel_size_opens_and_can_be_given_one(viewer, canvas, tmp_path, dtype):
    ramp = np.broadcast_to(np.arange(60) * 100, VOXELS.shape).astype(dtype)
    mrcfile.new(tmp_path / "a.mrc.gz", ramp, compression="gzip").close()
    (layer,) = viewer.open(tmp_path / "a.mrc.gz", plugin="napari-mtcryo")
    with pytest.raises(MissingVoxelSize):
        volume_of(layer)
    assert layer.name == "a" and volume_of(layer, 2.0).voxel_size_nm.tolist() == [2, 2, 2]
    shades = [canvas.colour_at((4, 20, x), 0)[0] for x in (5, 30, 55)]
    np.testing.assert_allclose(shades, np.array([5, 30, 55]) * 255 / 59, atol=8)


@pytest.mark.parametrize("cancel", [False, True])
def test_the_window_lives_while_a_volume_unpacks(viewer, tmp_path, monkeypatch, cancel):
    mrcfile.new(tmp_path / "a.mrc.gz", VOLUME.data, compression="gzip").close()
    answered, ended = threading.Event(), threading.Event()

    def slowly(path, progress):
        try:
            progress(Step("Unpacking", 0.4))
            assert answered.wait(30), "the window was blocked"
            while cancel and not ended.wait(0.01):
                progress(Step("Unpacking", 0.4))
            return io.open_voxels(path, progress)
        finally:
            ended.set()

    def look():
        for dialog in viewer.window._qt_window.findChildren(QProgressDialog):
            if dialog.isVisible() and dialog.value() == 40 and not dialog.isModal():
                answered.set()
                if cancel:
                    dialog.close()

    monkeypatch.setattr("napari_mtcryo.gui.readers.open_voxels", slowly)
    (timer := QTimer(interval=30, timeout=look)).start()
    as_a_person(lambda: viewer.open(tmp_path / "a.mrc.gz", plugin="napari-mtcryo"))
    timer.stop()
    assert ended.wait(30) and [layer.name for layer in viewer.layers] == ["a"] * (not cancel)


@pytest.mark.parametrize("on_command_line", [False, True])
def test_the_first_file_that_is_opened_after_a_crash_brings_the_offer(viewer, tmp_path, qtbot, on_command_line):
    autosave = Autosave(autosave_folder())
    autosave.write(LINES, "cell 3", None)
    autosave.leave()
    for drops in viewer.window._qt_viewer.findChildren(arrival._Drops):  # as in a new window
        drops.setParent(None)
    io.write_volume(tmp_path / "a.mrc", VOLUME)
    if on_command_line:  # which napari opens before its event loop runs
        viewer.open(tmp_path / "a.mrc", plugin="napari-mtcryo")
        QApplication.processEvents()
    else:
        as_a_person(lambda: viewer.open(tmp_path / "a.mrc", plugin="napari-mtcryo"))
    qtbot.waitUntil(lambda: "Edit (mtcryo)" in viewer.window.dock_widgets)
    assert viewer.window.dock_widgets["Edit (mtcryo)"].recovery.isVisible()


def test_ome_zarr_opens(viewer, tmp_path):
    write_ome_zarr(tmp_path / "a.zarr", Volume(np.tile(VOLUME.data, (1, 16, 10)), 2.5, (10, 20, 30)))
    (layer,) = viewer.open(tmp_path / "a.zarr", plugin="napari-mtcryo")
    volume = volume_of(layer)
    np.testing.assert_allclose([volume.voxel_size_nm, volume.origin_nm], [(2.5, 2.5, 2.5), (10, 20, 30)])
    np.testing.assert_array_equal(volume.data[:, :40, :60], VOLUME.data)


def test_a_huge_volume_gets_an_overview_for_3d():
    levels, options, _ = image_layer_data(Volume(np.broadcast_to(np.uint8(7), (1000, 4000, 4000)), 2.0), "huge")
    assert options["multiscale"] and [level.shape[0] for level in levels] == [1000, 500, 250]


def test_what_is_not_ours_is_left_to_other_readers(tmp_path):
    (tmp_path / "points.csv").write_text("index,axis-0,axis-1,axis-2\n0,1,2,3\n")
    (tmp_path / "spots.csv").write_text("x,y,z\n1,2,3\n")
    (tmp_path / "reads.fastq.gz").write_bytes(gzip.compress(b"ACGT"))
    (tmp_path / "Makefile.am").write_text("SUBDIRS = src\n")
    (tmp_path / "go.mod").write_text("module example\n")
    (tmp_path / "model.star").write_text("data_\n_rlnNrClasses 3\n")
    (tmp_path / "folder.zarr").mkdir()
    for name, shape in (("flat", (8, 8)), ("rgb", (8, 8, 3)), ("movie", (2, 5, 8, 8))):
        tifffile.imwrite(tmp_path / f"{name}.tif", np.zeros(shape, "u1"))
    assert [path.name for path in tmp_path.iterdir() if get_reader(str(path))] == []
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((5, 8, 8), "u1"))
    assert get_reader(str(tmp_path / "stack.tif"))


def test_a_person_is_asked_for_the_unit_and_a_script_gets_an_error(viewer, tmp_path):
    (path := tmp_path / "a.csv").write_text("line,x,y,z\n0,10,20,30\n")
    with pytest.raises(InputError, match="no unit"):
        viewer.open(path, plugin="napari-mtcryo")
    as_a_person(lambda: viewer.open(path, plugin="napari-mtcryo"))
    assert not viewer.layers
    said = as_a_person(lambda: viewer.open(path, plugin="napari-mtcryo"), {"unit": "pixel"}, {"voxel_size_nm": "2"})
    assert "no unit" in said[0] and "Give the tomogram or the voxel size." in said[1]
    assert document_of(viewer.layers[0]).lines.paths[0].tolist() == [[60, 40, 20]]


def test_saving_lines(viewer, tmp_path):
    io.write_volume(tmp_path / "a.mrc", VOLUME)
    viewer.open(tmp_path / "a.mrc", plugin="napari-mtcryo")
    document = show_lines(viewer, Lines(), "lines")
    document.edit(LINES, "Draw")
    as_a_person(lambda: document.layer.save(str(tmp_path / "a.star")), {"spacing_nm": "5"})  # after the shown 8.2
    np.testing.assert_allclose(
        np.linalg.norm(np.diff(io.read_lines(tmp_path / "a.star").paths[0][:2], axis=0)), 8.25, 1e-4
    )
    assert document.unsaved
    viewer.layers.save(str(tmp_path / "a.csv"), selected=True)
    assert not document.unsaved and io.read_lines(tmp_path / "a.csv").paths[0].tolist() == LINES.paths[0].tolist()


def test_saving_an_image(viewer, tmp_path):
    layer = viewer.add_image(VOLUME.data, scale=(0.003, 0.002, 0.001), translate=(0.03, 0, 0), units=("um",) * 3)
    layer.save(str(tmp_path / "a.mrc"))
    with mrcfile.open(tmp_path / "a.mrc") as file:
        assert file.voxel_size.item() == (10, 20, 30) and file.header.origin.z == 300
        np.testing.assert_array_equal(file.data, VOLUME.data)
    (opened,) = viewer.open(tmp_path / "a.mrc", plugin="napari-mtcryo")
    with pytest.raises(OSError, match="also an input"):
        opened.save(str(tmp_path / "a.mrc"))
    layer.rotate = 30
    with pytest.raises(InputError, match="turned"):
        volume_of(layer)
