"""The docks of one window, and which of them gets each key."""

from functools import partial
from typing import TYPE_CHECKING, Any

from app_model.backends.qt import QKeyBindingSequence
from napari.layers import Image
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QApplication, QPlainTextEdit, QTextEdit

from napari_mtcryo.gui.actions import Action
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.layers import is_ours

if TYPE_CHECKING:
    from napari_mtcryo.gui.dock import Dock


def window_of(viewer: Any) -> Any:
    """Return a viewer's QMainWindow, for which napari has no public name."""
    return viewer.window._qt_window


class Desk(QObject):
    """A key goes to the dock that was used last among those in sight that know it.

    napari's own keys come first: those of the viewer, and those of a selected layer that is not ours.
    """

    sight_changed = Signal()
    """A dock has come into sight or gone out of it."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(window_of(viewer))
        self._viewer = viewer
        self.docks: list[Dock] = []
        """Those in sight, with the one used last at the end."""
        self._shortcuts: dict[str, QShortcut] = {}
        self._owners: dict[str, tuple[Dock, Action]] = {}
        viewer.layers.selection.events.active.connect(self._share_keys)
        QApplication.instance().focusChanged.connect(self._focus_moved)
        self.parent().installEventFilter(self)

    @classmethod
    def of(cls, viewer: Any) -> "Desk":
        return window_of(viewer).findChild(cls, options=Qt.FindChildOption.FindDirectChildrenOnly) or cls(viewer)

    def note(self, dock: "Dock") -> None:
        """Note that a dock has been shown, used or hidden."""
        before, self.docks = self.docks, [each for each in self.docks if each is not dock] + [dock] * dock.seen
        if self.docks != before:
            self._share_keys()
        if len(self.docks) != len(before):
            self.sight_changed.emit()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Hide and not event.spontaneous():  # closed, and not just minimised
            for bar in watched.findChildren(JobBar):
                bar.wind_up()
        return False

    def _focus_moved(self, old: Any, new: Any) -> None:
        for dock in self.docks:
            if new is not None and dock.isAncestorOf(new):
                self.note(dock)
        if _is_console(old) or _is_console(new):
            self._share_keys()

    def _share_keys(self) -> None:
        self._owners = {
            QKeySequence(key).toString(): (dock, action)
            for dock in self.docks
            for action in dock.keyed_actions
            for key in action.keys.split()
        }
        for key in self._owners.keys() - self._shortcuts.keys():
            self._shortcuts[key] = QShortcut(QKeySequence(key), self.parent())
            self._shortcuts[key].activated.connect(partial(self._pressed, key))
        free = set() if _is_console(QApplication.focusWidget()) else self._left_by_napari()
        for key, shortcut in self._shortcuts.items():
            shortcut.setEnabled(key in free)

    def _left_by_napari(self) -> set[str]:
        free, layer = self._owners.keys() - keys_of(self._viewer), self._viewer.layers.selection.active
        if layer is None:
            return free
        for name in {"mode", "depiction"} & set(layer.events.emitters):
            layer.events[name].connect(self._share_keys)
        if layer.mode != "pan_zoom":  # one of napari's tools is in hand
            return {key for key in free - keys_of(layer) if key.startswith("Ctrl+")}
        return free if is_ours(layer) else free - keys_of(layer)

    def _pressed(self, key: str) -> None:
        dock, action = self._owners[key]
        dock.run(action)


def keys_of(owner: Any) -> set[str]:
    """Return the keys, in Qt's spelling, that do something in a viewer or a layer as it is now."""
    bound = {key: action for kind in type(owner).__mro__ for key, action in vars(kind).get("class_keymap", {}).items()}
    planeless = isinstance(owner, Image) and owner.depiction != "plane"
    return {
        QKeyBindingSequence(key).toString()
        for key, action in (bound | owner.keymap).items()
        if key is not ... and not (planeless and "orient_plane" in getattr(action, "__name__", ""))
    }


def _is_console(widget: Any) -> bool:
    return isinstance(widget, QTextEdit | QPlainTextEdit)
