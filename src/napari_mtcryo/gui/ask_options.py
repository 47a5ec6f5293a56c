"""Talk to the user while napari opens or saves a file: pass on our log, and ask for what the file leaves unsaid."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import napari
from napari.utils.notifications import show_info, show_warning
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QDialog, QDialogButtonBox, QFileDialog, QLabel, QMainWindow, QVBoxLayout

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.form import ParameterForm
from napari_mtcryo.gui.jobs import for_the_window
from napari_mtcryo.io import ReadOptions

Options = TypeVar("Options", bound=ReadOptions)
T = TypeVar("T")


class _Notifier(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("napari_mtcryo.io"):
            (show_warning if record.levelno >= logging.WARNING else show_info)(for_the_window(record.getMessage()))


@contextmanager
def notifying() -> Iterator[None]:
    """Show what `io` logs as napari's notifications."""
    log, notifier = logging.getLogger("napari_mtcryo"), _Notifier()
    log.setLevel(logging.INFO)
    log.addHandler(notifier)
    try:
        yield
    finally:
        log.removeHandler(notifier)


def ask(question: str, model: type[Options], fields: list[str], attempt: Callable[[Options], T]) -> T | None:
    """Show these fields until `attempt` succeeds with them, and return its result, or None if the user cancels."""
    windows = (widget for widget in QApplication.topLevelWidgets() if isinstance(widget, QMainWindow))
    dialog = QDialog(QApplication.activeWindow() or next(windows, None), windowTitle="mtcryo", minimumWidth=520)
    message = QLabel(for_the_window(question), wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    form = ParameterForm(model, leave_out=set(model.model_fields) - set(fields))
    form.set(model(tomogram=_open_tomogram()))
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    if field := form.editors.get("tomogram"):
        field.setPlaceholderText("")
        browse = buttons.addButton("Choose a tomogram…", QDialogButtonBox.ButtonRole.ActionRole)
        browse.clicked.connect(lambda: field.setText(QFileDialog.getOpenFileName(dialog)[0] or field.text()))
    layout = QVBoxLayout(dialog)
    for widget in (message, form, buttons):
        layout.addWidget(widget)
    try:
        while dialog.exec():
            try:
                return attempt(form.value())
            except (InputError, OSError) as error:
                message.setText(for_the_window(str(error)))
        return None
    finally:
        dialog.deleteLater()


def _open_tomogram() -> Path | None:
    """Return the file of the topmost image that came from one."""
    layers: Any = viewer.layers if (viewer := napari.current_viewer()) else []
    paths = [layer.source.path for layer in layers if isinstance(layer, napari.layers.Image) and layer.source.path]
    return Path(paths[-1]) if paths else None
