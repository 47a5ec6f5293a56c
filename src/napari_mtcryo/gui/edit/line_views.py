"""The strip of pictures below the canvas."""

from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QSplitter, QWidget

from napari_mtcryo.gui.desk import window_of

_CORNERS = {
    Qt.Corner.BottomLeftCorner: Qt.DockWidgetArea.LeftDockWidgetArea,
    Qt.Corner.BottomRightCorner: Qt.DockWidgetArea.RightDockWidgetArea,
}


class LineViews(QSplitter):
    """It is only as wide as the canvas, so that the docks at the sides keep the whole height of a small screen."""

    def __init__(self, viewer: Any, *pictures: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._viewer = viewer
        self._corners_before = {corner: window_of(viewer).corner(corner) for corner in _CORNERS}
        for picture in pictures:
            self.addWidget(picture)
        self.setStretchFactor(0, 1)
        self.setSizes([600, 150, 200])

    def sizeHint(self) -> QSize:
        return QSize(600, 160)

    def show_in_window(self, shown: bool) -> None:
        if frame := self.parentWidget():
            frame.setVisible(shown)
        elif shown:  # for the first time, or after somebody closed it
            self._set_corners(_CORNERS)
            self._viewer.window.add_dock_widget(self, name="Line views", area="bottom")

    def let_go(self) -> None:
        if self.parentWidget():
            self._viewer.window.remove_dock_widget(self)
        self._set_corners(self._corners_before)
        self.deleteLater()

    def _set_corners(self, areas: dict[Any, Any]) -> None:
        for corner, area in areas.items():
            window_of(self._viewer).setCorner(corner, area)
