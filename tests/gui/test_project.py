import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QPushButton

from gui.test_files import drop
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.readers import get_reader
from napari_mtcryo.workflows.project import viewing
from project.conftest import finished, stack  # noqa: F401


def test_a_dropped_project_shows_its_stack_and_offers_the_review(viewer, open_dock, qtbot, canvas, stack, monkeypatch):  # noqa: F811
    monkeypatch.setattr(viewing, "_COARSEST_VOXELS", 2e6)
    assert get_reader(str(stack[1] / "project.json"))
    open_dock("Edit")
    image, lines = drop(viewer, stack[1])
    qtbot.waitUntil(lambda: any(name.startswith("Stitch") for name in viewer.window.dock_widgets), timeout=60_000)
    assert image.multiscale and not any(isinstance(level, np.ndarray) for level in image.data)
    path = max(document_of(lines).lines.paths, key=len)
    viewer.dims.set_point(0, path[5, 0])
    assert np.ptp(canvas.colour_at(path[5])) > 60
    assert viewer.screenshot(canvas_only=True, flash=False)[..., :3].mean() > 30

    stitch = next(dock for name, dock in viewer.window.dock_widgets.items() if name.startswith("Stitch"))
    offer = next(button for button in stitch.findChildren(QPushButton) if button.text().startswith("Review"))
    QTest.mouseClick(offer, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: stitch.session.result is not None, timeout=120_000)
    assert stitch.session.result.trusted and stitch.interfaces.table.rowCount() == 2
