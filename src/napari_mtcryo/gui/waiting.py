"""Keep the window alive while napari waits for a reader or a sample, which must return its layers before it ends."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import napari
from qtpy.QtCore import QEventLoop, QThread, QTimer
from qtpy.QtWidgets import QApplication, QProgressDialog

from napari_mtcryo.core.errors import Cancelled
from napari_mtcryo.core.progress import Progress, silent
from napari_mtcryo.gui.desk import window_of
from napari_mtcryo.gui.jobs import Job, for_the_window

T = TypeVar("T")
_QUICK_S = 0.2
"""Work that takes no longer is simply waited for."""


def user_is_present() -> bool:
    """Return whether a gesture brought us here. A script, which runs outside Qt's event loop, is never kept waiting."""
    app = QApplication.instance()
    return app is not None and QThread.currentThread() == app.thread() and app.thread().loopLevel() > 0


def patiently(what: str, work: Callable[[Progress], T]) -> T:
    """Return `work(progress)`, done in a thread under a progress bar. Raises `Cancelled` if the person gives up."""
    if not user_is_present() or (viewer := napari.current_viewer()) is None:
        return work(silent)
    job = Job(work)
    job.thread.start()
    job.thread.join(_QUICK_S)
    if job.thread.is_alive() and not _watch(job, what, window_of(viewer)):
        job.cancel()
        raise Cancelled
    if job.error:
        raise job.error
    return job.result


def _watch(job: Job, what: str, window: object) -> bool:
    """Run the event loop until the job ends. Return False if the person cancels it or closes the window first."""
    dialog = QProgressDialog(for_the_window(f"{what}…"), "Cancel", 0, 0, window)
    dialog.setWindowTitle("mtcryo")
    dialog.setAutoReset(False)
    loop, timer = QEventLoop(), QTimer(dialog, interval=30)

    def poll() -> None:
        if job.step.fraction:
            dialog.setMaximum(100)
            dialog.setValue(int(100 * job.step.fraction))
        if not job.thread.is_alive():
            loop.exit(1)

    timer.timeout.connect(poll)
    for signal in (dialog.canceled, dialog.destroyed):
        signal.connect(loop.quit)
    timer.start()
    dialog.show()
    finished = loop.exec() == 1
    with suppress(RuntimeError):  # it has gone with its window
        timer.stop()
        dialog.hide()
        dialog.deleteLater()
    return finished
