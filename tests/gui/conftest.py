"""A real napari window, and a mouse and keyboard for its canvas."""

import gc
from contextlib import contextmanager

import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QKeySequence, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


@contextmanager
def shown_viewer(folder):
    """A viewer on the screen. It leaves the user's settings and work alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MTCRYO_AUTOSAVE", str(folder / "autosave"))
        import napari
        from napari.settings import NapariSettings

        patch.setattr("napari.settings._SETTINGS", NapariSettings(config_path=None))
        viewer = napari.Viewer()
        viewer.window.resize(1500, 950)
        QTest.qWaitForWindowExposed(viewer.window._qt_window)
        yield viewer
        viewer.close()


@pytest.fixture(scope="session")
def window(qapp, tmp_path_factory):
    """One viewer for all tests, because making one takes seconds."""
    with shown_viewer(tmp_path_factory.mktemp("home")) as viewer:
        yield viewer


@pytest.fixture
def viewer(window, qtbot, monkeypatch, tmp_path):
    """The shown viewer, empty and in 2D. Questions about unsaved work are answered with "discard"."""
    from qtpy.QtWidgets import QMessageBox

    monkeypatch.setenv("MTCRYO_AUTOSAVE", str(tmp_path / "autosave"))
    gc.freeze()  # napari collects garbage whenever a layer is removed, and need not look at all that is imported
    yield window
    monkeypatch.setattr(QMessageBox, "exec", lambda box: QMessageBox.StandardButton.Discard)
    window.layers.clear()
    for name in list(window.window.dock_widgets):
        if name in window.window.dock_widgets:  # a dock takes its pictures with it
            window.window.remove_dock_widget(window.window.dock_widgets[name])
    window.dims.ndisplay = 2
    window.layers.clear()
    window.scene.camera.angles = (0, 0, 0)
    QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def open_dock(viewer):
    """Return a function that opens a dock by name, as the Plugins menu does, and gives its widget."""
    from napari_mtcryo.gui.dock import open_dock

    return lambda name: open_dock(viewer, name)


class Canvas:
    """Sends Qt's own mouse and key events to the canvas. Positions are zyx in nm."""

    def __init__(self, viewer):
        self.viewer = viewer
        self.vispy = viewer.window._qt_viewer.canvas
        self.widget = self.vispy.native

    def pixel(self, position_nm):
        QApplication.processEvents()
        shown = np.asarray(position_nm, float)[list(self.viewer.dims.displayed)][::-1]
        mapped = self.vispy.view.scene.node_transform(self.vispy._scene_canvas.scene).map(shown)
        return QPoint(*np.rint(mapped[:2] / mapped[3]).astype(int).tolist())

    def click(self, position_nm, modifier=NO_KEY):
        self.drag(position_nm, modifier=modifier)

    def drag(self, *positions_nm, modifier=NO_KEY):
        """Press at the first position, move through the others and let go."""
        pixels = [self.pixel(position) for position in positions_nm]
        assert all(self.widget.rect().contains(pixel) for pixel in pixels), "that point is not on the canvas"
        self._send(QEvent.Type.MouseButtonPress, pixels[0], LEFT, LEFT, modifier)
        for pixel in pixels[1:]:
            QTest.qWait(20)  # vispy and napari drop moves that come too quickly
            self._send(QEvent.Type.MouseMove, pixel, Qt.MouseButton.NoButton, LEFT, modifier)
            QTest.qWait(20)
        self._send(QEvent.Type.MouseButtonRelease, pixels[-1], LEFT, Qt.MouseButton.NoButton, modifier)

    def press(self, keys):
        """Type a key such as "D" or "Ctrl+Z", with the focus on the canvas."""
        self.widget.window().activateWindow()
        self.widget.setFocus()
        QApplication.processEvents()
        QTest.keySequence(self.widget, QKeySequence(keys))

    def colour_at(self, position_nm, reach_px=2):
        """Return the most saturated RGB that is drawn around a position."""
        pixel = self.pixel(position_nm)
        image = self.viewer.screenshot(canvas_only=True, flash=False)[..., :3].astype(int)
        row, column = (round(value * self.widget.devicePixelRatioF()) for value in (pixel.y(), pixel.x()))
        patch = image[row - reach_px : row + reach_px + 1, column - reach_px : column + reach_px + 1].reshape(-1, 3)
        return patch[np.ptp(patch, axis=1).argmax()]

    def _send(self, kind, pixel, button, buttons, modifier):
        on_screen = QPointF(self.widget.mapToGlobal(pixel))
        QApplication.sendEvent(self.widget, QMouseEvent(kind, QPointF(pixel), on_screen, button, buttons, modifier))


@pytest.fixture
def canvas(viewer):
    return Canvas(viewer)
