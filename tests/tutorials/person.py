"""Somebody at a napari window, who finds things by what is written on them, and uses the mouse and the keyboard."""

from pathlib import Path

from qtpy.QtCore import QEvent, QPoint, Qt, QTimer
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtTest import QTest
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDockWidget,
    QFileDialog,
    QLabel,
    QLineEdit,
    QScrollArea,
    QTabBar,
)

from napari_mtcryo.gui.jobs import JobBar

LEFT = Qt.MouseButton.LeftButton


def plain(text):
    """Return a caption without its mnemonic, its folding arrow and napari's three dots."""
    return text.replace("&", "").strip("▸▾ ").removesuffix("...")


def indices(view):
    model = view.model()
    columns = model.columnCount() if view.inherits("QTableView") else 1
    return [model.index(row, column) for row in range(model.rowCount()) for column in range(columns)]


class Person:
    def __init__(self, viewer, qtbot):
        self.window, self._viewer, self._qtbot = viewer.window._qt_window, viewer, qtbot

    def shown(self, kind):
        """Qt calls a dock behind another tab visible, but moves it out of the window."""
        visible = [widget for widget in self.window.findChildren(kind) if widget.isVisible()]
        return [widget for widget in visible if widget.mapTo(self.window, widget.rect().center()).x() >= 0]

    def wait(self):
        """Wait until the docks have finished their work, which on a first run includes compiling."""
        QTest.qWait(30)
        self._qtbot.waitUntil(lambda: not any(bar.busy for bar in self.window.findChildren(JobBar)), timeout=180_000)
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # as napari's own loop would
        QTest.qWait(30)

    def reads(self):
        """Return every text in the window."""
        texts = [widget.text() for kind in (QLabel, QAbstractButton, QLineEdit) for widget in self.shown(kind)]
        texts += [box.currentText() for box in self.shown(QComboBox)]
        texts += [bar.tabText(k) for bar in self.shown(QTabBar) for k in range(bar.count())]
        texts += [dock.windowTitle() for dock in self.shown(QDockWidget)]
        for view in self.shown(QAbstractItemView):
            if view.inherits("QHeaderView"):
                texts += [str(view.model().headerData(k, view.orientation())) for k in range(view.count())]
            else:
                texts += [str(index.data()) for index in indices(view)]
        return [plain(text) for text in texts]

    def live_keys(self):
        return {each.key().toString() for each in self.window.findChildren(QShortcut) if each.isEnabled()}

    def choose_in_menu(self, *titles):
        menu = self.window.menuBar()
        for title in titles:
            actions = {plain(action.text()): action for action in menu.actions() if action.isVisible()}
            assert title in actions and actions[title].isEnabled(), f"{title} is not to be had in {list(actions)}"
            QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(actions[title]).center())
            if menu := actions[title].menu():
                self._qtbot.waitUntil(menu.isVisible)
                QTest.qWait(50)
        assert QApplication.activePopupWidget() is None

    def click(self, caption):
        """Click the one button with this caption, or else the tab, or else the item of a list."""
        buttons = [
            each for each in self.shown(QAbstractButton) if caption in (plain(each.text()), each.accessibleName())
        ]
        if not buttons:
            return self.click_tab(caption)
        (button,) = buttons
        assert button.isEnabled(), f"{caption} is greyed out"
        self._click(button, QPoint(8, button.height() // 2))  # a tick box takes clicks only at its left

    def click_tab(self, caption):
        tabs = [(bar, k) for bar in self.shown(QTabBar) for k in range(bar.count()) if bar.tabText(k) == caption]
        assert len(tabs) == 1, f"the window has {len(tabs)} buttons or tabs called {caption}"
        ((bar, k),) = tabs
        self._click(bar, bar.tabRect(k).center())

    def click_item(self, beginning):
        """Click the first item of any list or table whose text begins like this."""
        items = [
            (view, index)
            for view in self.shown(QAbstractItemView)
            if not view.inherits("QHeaderView")
            for index in indices(view)
            if str(index.data()).startswith(beginning)
        ]
        assert items, f"no item begins with {beginning}"
        view, index = items[0]
        view.scrollTo(index)
        self._click(view.viewport(), view.visualRect(index).center())

    def choose_in_list(self, entry):
        boxes = [box for box in self.shown(QComboBox) if box.findText(entry) >= 0]
        assert len(boxes) == 1, f"{len(boxes)} drop-down lists offer {entry}"
        self._click(boxes[0], boxes[0].rect().center())
        view, index = boxes[0].view(), boxes[0].model().index(boxes[0].findText(entry), 0)
        QTest.qWait(QApplication.doubleClickInterval() + 50)  # until then, Qt ignores a click in the list
        view.scrollTo(index)
        QTest.mouseClick(view.viewport(), LEFT, pos=view.visualRect(index).center())
        assert boxes[0].currentText() == entry

    def field(self, caption, kind):
        """Return the widget of this kind that stands nearest to the right of a label."""
        (label,) = (each for each in self.shown(QLabel) if each.text() == caption)
        edge = label.mapToGlobal(QPoint(label.width(), label.height() // 2))
        return min(self.shown(kind), key=lambda w: (w.mapToGlobal(QPoint(0, w.height() // 2)) - edge).manhattanLength())

    def type_in(self, caption, text):
        field = self.field(caption, QLineEdit)
        self._click(field, field.rect().center())
        QTest.keySequence(field, QKeySequence(QKeySequence.StandardKey.SelectAll))
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def drag(self, widget, start, end=None):
        """Without an end, it is a click."""
        QTest.mousePress(widget, LEFT, pos=start)
        for pixel in [(start + end) / 2, end] if end else []:
            QTest.qWait(30)  # moves that come too quickly are dropped
            QTest.mouseMove(widget, pixel)
        QTest.qWait(30)
        QTest.mouseRelease(widget, LEFT, pos=end or start)

    def slide(self, slider, share):
        """Drag a slider's handle to this share of its length."""
        now, margin = slider.value() / slider.maximum(), 8
        start, end = (
            QPoint(round(margin + at * (slider.width() - 2 * margin)), slider.height() // 2) for at in (now, share)
        )
        self.drag(slider, start, end + QPoint(margin * round(2 * share - 1), 0))

    def turn(self):
        """Drag in the canvas, in 3D."""
        canvas, before = self._viewer.window._qt_viewer.canvas.native, self._viewer.scene.camera.angles
        self.drag(canvas, canvas.rect().center(), canvas.rect().center() + QPoint(25, -90))
        assert self._viewer.dims.ndisplay == 3 and self._viewer.scene.camera.angles != before

    def click_eye(self, layer_name):
        assert layer_name in self._viewer.layers
        view = self._viewer.window._qt_viewer.layers
        row = view.visualRect(next(index for index in indices(view) if index.data() == layer_name))
        before = self._viewer.layers[layer_name].visible
        self._click(view.viewport(), QPoint(row.left() + 45, row.center().y()))
        assert self._viewer.layers[layer_name].visible != before

    def press(self, keys):
        """Type where the last click left the focus."""
        self.window.activateWindow()
        self._qtbot.waitUntil(self.window.isActiveWindow)
        QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(keys))

    def answering(self, name, opens_dialog):
        """Do something that opens a file dialog, and enter a name in it. A folder is made first."""
        answered = []

        def answer():
            if isinstance(dialog := QApplication.activeModalWidget(), QFileDialog):
                timer.stop()
                if dialog.fileMode() == QFileDialog.FileMode.Directory:
                    Path(name).mkdir(exist_ok=True)
                field = dialog.findChild(QLineEdit, "fileNameEdit")
                field.setText(str(Path(name).absolute()))
                answered.append(name)
                QTest.keyClick(field, Qt.Key.Key_Return)

        timer = QTimer(interval=50)
        timer.timeout.connect(answer)
        timer.start()
        opens_dialog()
        timer.stop()
        assert answered, f"no dialog asked for {name}"

    def _click(self, widget, position):
        for area in self.shown(QScrollArea):
            if area.isAncestorOf(widget):
                area.ensureWidgetVisible(widget, 0, 0)
        QTest.mouseClick(widget, LEFT, pos=position)
