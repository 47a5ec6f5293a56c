"""What the plugin sets up in a window when it is first used there. napari gives it no chance before that."""

from pathlib import Path
from typing import Any

import napari
from napari.plugins.utils import get_preferred_reader
from qtpy.QtCore import QEvent, QObject

from napari_mtcryo.gui.desk import Desk, window_of
from napari_mtcryo.gui.later import later
from napari_mtcryo.gui.lines import watch
from napari_mtcryo.gui.readers import project_at
from napari_mtcryo.gui.safety import Guard, autosave_folder
from napari_mtcryo.gui.together import recall_voxel_sizes
from napari_mtcryo.gui.waiting import user_is_present
from napari_mtcryo.io.autosave import left_behind
from napari_mtcryo.io.recognise import content_of
from napari_mtcryo.io.volumes import is_mrc


def prepare(viewer: Any) -> bool:
    """Have lines drawn and guarded, and dropped files opened. Return whether that was still to do."""
    canvas_frame = viewer.window._qt_viewer
    if canvas_frame.findChild(_Drops):
        return False
    watch(viewer)
    Guard.of(viewer)
    canvas_frame.installEventFilter(_Drops(viewer, canvas_frame))
    return True


def arrive() -> None:
    """Prepare the window in which a file or sample is opened. If a crash left work behind, open a dock to offer it."""
    if (viewer := napari.current_viewer()) is None:
        return
    later(0, window_of(viewer), lambda: recall_voxel_sizes(viewer))
    if prepare(viewer):
        later(0, window_of(viewer), lambda: _offer_recovery(viewer))


def _offer_recovery(viewer: Any) -> None:
    if Desk.of(viewer).docks or not left_behind(autosave_folder()):
        return
    if not user_is_present():  # napari opens the files on its command line before it starts the event loop
        return later(500, window_of(viewer), lambda: _offer_recovery(viewer))
    from napari_mtcryo.gui.dock import open_dock

    open_dock(viewer, "Edit")


class _Drops(QObject):
    """Opens dropped projects and lines. napari would ask who should, since it claims all folders and tables itself."""

    def __init__(self, viewer: Any, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer = viewer

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Drop or event.modifiers():  # with Alt, a person asks for the choice
            return False
        paths = [Path(url.toLocalFile()) if url.isLocalFile() else None for url in event.mimeData().urls()]
        if not paths or not all(path and _is_ours_alone(path) for path in paths):
            return False
        event.accept()
        later(0, self, lambda: self._viewer.open(paths, plugin="napari-mtcryo"))  # frees the file manager
        return True


def _is_ours_alone(path: Path) -> bool:
    """TIFF and Zarr are left to napari's choice, since they may hold any kind of image."""
    if get_preferred_reader(path) not in (None, "napari-mtcryo"):
        return False
    try:
        return bool(project_at(path)) or content_of(path) == "lines" or is_mrc(path)
    except OSError:
        return False
