"""The Edit dock with several tomograms open."""

import numpy as np
import pytest
import tifffile
from qtpy.QtTest import QTest

from napari_mtcryo import io
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.layers import DERIVED
from napari_mtcryo.gui.lines import show_lines

DATA = np.random.default_rng(0).random((20, 30, 30))
LINES = Lines.from_paths([[[0, 10, 10], [38, 40, 40]]])


def visible(viewer):
    QTest.qWait(10)
    return {layer.name for layer in viewer.layers if layer.visible and DERIVED not in layer.metadata}


@pytest.fixture
def sections(viewer):
    for name in ("s1", "s10"):
        show_lines(viewer, io.on_tomogram(LINES, Volume(DATA, 2), name), f"traced {name}")
        viewer.add_image(DATA, name=name, scale=(2, 2, 2), units="nm")


def test_one_section_shows_at_a_time_with_masks_and_references(viewer, open_dock, sections):
    viewer.add_image((DATA > 0.5).astype("u1"), name="mask", scale=(2, 2, 2), units="nm")
    for name in ("unknown", "s1_manual"):
        show_lines(viewer, LINES, name)
    choices, always = open_dock("Edit").choices, {"mask", "unknown"}
    assert visible(viewer) == {"s1", "traced s1", "s1_manual", *always}
    choices.tomogram.setCurrentText("s10")
    assert visible(viewer) == {"s10", "traced s10", *always} and choices.lines.layer.name == "traced s10"
    assert viewer.layers.index("s10") < viewer.layers.index("traced s10")
    choices.lines.setCurrentText("traced s1")
    assert visible(viewer) == {"s1", "traced s1", "s1_manual", *always}


def test_a_network_shows_over_its_registered_volume_and_over_no_section(viewer, open_dock, sections):
    show_lines(viewer, Lines.from_paths([[[0, 9, 9], [78, 40, 40]]], point_attributes={"section": [1, 2]}), "network")
    choices = open_dock("Edit").choices
    assert visible(viewer) == {"network"}
    viewer.add_image(np.tile(DATA, (2, 1, 1)), name="stack", scale=(2, 2, 2), units="nm")
    for lines, tomogram in (("network", "stack"), ("traced s1", "s1"), ("network", "stack")):
        choices.lines.setCurrentText(lines)
        assert visible(viewer) == {lines, tomogram}


@pytest.mark.parametrize(("title", "depth", "scale"), [("Edit", 20, 2), ("Trace", 20, 2), ("Edit", 19, 1)])
def test_a_tomogram_gets_the_voxel_size_that_its_lines_remember(viewer, open_dock, title, depth, scale):
    layer = viewer.add_image(DATA[:depth], name="cell")
    show_lines(viewer, io.on_tomogram(LINES, Volume(DATA, 2), "cell"), "fixed")
    dock = open_dock(title)
    assert layer.scale.tolist() == [scale] * 3 and ("voxel size" in dock.jobs.status.text()) == (scale == 1)


def test_it_gets_that_voxel_size_also_with_no_dock_open(viewer, qtbot, tmp_path):
    tifffile.imwrite(tmp_path / "cell.tif", DATA.astype("f4"))
    io.write_lines(tmp_path / "fixed.mod", io.on_tomogram(LINES, Volume(DATA, 2), "cell"))
    viewer.open([tmp_path / "cell.tif", tmp_path / "fixed.mod"], plugin="napari-mtcryo")
    qtbot.waitUntil(lambda: viewer.layers["cell"].scale.tolist() == [2, 2, 2])
