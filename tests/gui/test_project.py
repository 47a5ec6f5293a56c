import npe2
import numpy as np

from gui.test_files import drop
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.readers import get_reader
from napari_mtcryo.workflows.project import viewing
from project.conftest import finished, stack  # noqa: F401


def test_a_dropped_project_shows_its_stack_and_offers_the_review(viewer, open_dock, qtbot, canvas, stack, monkeypatch):  # noqa: F811
    monkeypatch.setattr(viewing, "_COARSEST_VOXELS", 2e6)
    (reader,) = npe2.plugin_manager.iter_compatible_readers(manifest := str(stack[1] / "project.json"))
    assert reader.plugin_name == "napari-mtcryo" and get_reader(manifest)
    open_dock("Edit")
    image, lines = drop(viewer, stack[1])
    qtbot.waitUntil(lambda: any(name.startswith("Stitch") for name in viewer.window.dock_widgets), timeout=60_000)
    assert image.multiscale and not any(isinstance(level, np.ndarray) for level in image.data)
    path = max(document_of(lines).lines.paths, key=len)
    viewer.dims.set_point(0, path[5, 0])
    assert np.ptp(canvas.colour_at(path[5])) > 60
    assert viewer.screenshot(canvas_only=True, flash=False)[..., :3].mean() > 30
    assert open_dock("Stitch").offer_button.isVisible() and len(viewer.window.dock_widgets) == 3  # with Edit's pictures
