"""Keep unsaved work: autosave it, and ask before it is closed. This goes on when the docks are closed."""

import os
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from napari.utils.notifications import show_warning
from qtpy.QtCore import QEvent, QObject, QStandardPaths, QTimer
from qtpy.QtWidgets import QMessageBox

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui import saving
from napari_mtcryo.gui.desk import window_of
from napari_mtcryo.gui.later import later
from napari_mtcryo.gui.lines import Document, document_of
from napari_mtcryo.gui.widgets import ask_to_choose
from napari_mtcryo.io.autosave import Autosave

_AUTOSAVE_MS = 1000
_Button = QMessageBox.StandardButton


def autosave_folder() -> Path:
    data = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("MTCRYO_AUTOSAVE") or Path(data, "napari-mtcryo", "autosave"))


class Keeper(QObject):
    """Brings one document's autosaved copy up to date, a second after a change."""

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self.document, self._copy = document, Autosave(autosave_folder())
        self._writing: Future[None] | None = None
        self._kept: Lines | None = None
        self._warned = False
        self._timer = QTimer(self, singleShot=True, interval=_AUTOSAVE_MS)
        self._timer.timeout.connect(self._catch_up)
        document.changed.connect(self._changed)
        document.saved.connect(self._catch_up)
        self._changed()

    def write_now(self) -> None:
        """Write the copy and wait for it. Raises OSError if that fails."""
        self._copy.write(self.document.lines, self.document.layer.name, self.document.path).result()
        self._kept = self.document.lines

    def close(self) -> None:
        """Let go of a document that was saved, or whose changes were given up."""
        self._timer.stop()
        self.document.changed.disconnect(self._changed)
        self.document.saved.disconnect(self._catch_up)
        self._copy.remove().exception()
        self.deleteLater()

    def _changed(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _catch_up(self) -> None:
        if self._writing and not self._writing.done():
            return self._timer.start()
        if self._writing and (error := self._writing.exception()):
            self._kept = None
            if not self._warned:
                show_warning(f"Autosave is failing, so save your work yourself. {error}")
            self._warned = True
        document, self._writing = self.document, None
        wanted = document.lines if document.unsaved else None
        if wanted is not self._kept:
            self._kept = wanted
            if wanted is None:
                self._copy.remove()
            else:
                self._writing = self._copy.write(wanted, document.layer.name, document.path)
                self._timer.start()


class Guard(QObject):
    """Looks after all the documents of one window."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(window_of(viewer))
        self._viewer, self._window = viewer, window_of(viewer)
        self._keepers: dict[Document, Keeper] = {}
        viewer.layers.events.inserted.connect(self._keep_all, position="last")
        viewer.layers.events.removing.connect(self._removing)
        self._window.installEventFilter(self)
        self._keep_all()

    @classmethod
    def of(cls, viewer: Any) -> "Guard":
        return window_of(viewer).findChild(cls) or cls(viewer)

    def keep(self, document: Document) -> Keeper:
        if document not in self._keepers:
            self._keepers[document] = Keeper(document, self)
        return self._keepers[document]

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Close:
            return False
        if not all(self._may_close(document) for document in self._keepers):
            event.ignore()
            return True
        documents = list(self._keepers)
        for document in documents:
            self._keepers.pop(document).close()
        # napari asks a question of its own next, so the window may stay open after all.
        watched.event(event)
        for document in () if event.isAccepted() else documents:
            self.keep(document)
        return True

    def _keep_all(self) -> None:
        for document in filter(None, map(document_of, self._viewer.layers)):
            self.keep(document)

    def _removing(self, event: Any) -> None:
        layer = self._viewer.layers[event.index]
        if (document := document_of(layer)) not in self._keepers or document is None:
            return
        if self._may_close(document):
            self._keepers.pop(document).close()
        else:  # A removal cannot be stopped, so the layer is put back.
            self._keepers[document].write_now()
            later(0, self, lambda: self._viewer.layers.insert(event.index, layer))

    def _may_close(self, document: Document) -> bool:
        if not document.unsaved:
            return True
        buttons = _Button.Save | _Button.Discard | _Button.Cancel
        text = f"The lines in “{document.layer.name}” have changes that are not saved."
        choice = ask_to_choose(self._window, "Unsaved lines", text, buttons, _Button.Save)
        try:
            if choice == _Button.Save and (path := saving.destination(self._window, document)):
                saving.finish(document, saving.writer(document, path)())
        except (InputError, OSError) as error:
            show_warning(str(error))
        return choice == _Button.Discard or not document.unsaved
