"""All the threading of the docks: run one job off the main thread, with progress, pause and cancel."""

import ctypes
import logging
import platform
import re
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from napari.utils.notifications import show_info, show_warning
from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QProgressBar, QPushButton, QWidget

from napari_mtcryo.core.errors import Cancelled, InputError
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.gui.actions import CANCEL
from napari_mtcryo.gui.widgets import column, plain_label, row, set_role

_PROGRESS_S = 0.5  # any change repaints the whole window, which without a graphics card takes a core from the job


def for_the_window(message: str) -> str:
    """Name fields instead of flags. A word joiner after "<" keeps napari from taking a file's name for markup."""
    fields = re.sub(
        r"(?<= )--([a-z]+(?:-(?!nm|angstrom)[a-z]+)*)(-nm|-angstrom)?",
        lambda flag: "the " + flag[1].replace("-", " "),
        message,
    )
    return fields.replace("<", "<\u2060")


def _give_memory_back() -> None:
    """glibc keeps what worker threads have freed, where the window's thread cannot use it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Job(logging.Handler):
    """What the worker thread shares with the window. It holds no Qt object, so it may outlive its dock.

    Python waits for the thread when it exits, so that no kernel is torn down and no file is left half written.
    """

    def __init__(self, work: Callable[[Progress], Any], saving: bool = False) -> None:
        super().__init__(logging.INFO)
        self.saving = saving
        self.step, self.note = Step("Saving" if saving else "Starting", 0.0), ""
        self.previews: list[Any] = []
        self.result: Any = None
        self.error: Exception | None = None
        self._cancelled = False
        self.unpaused = threading.Event()
        self.unpaused.set()
        self.thread = threading.Thread(target=self._run, args=(work,))

    def _run(self, work: Callable[[Progress], Any]) -> None:
        began, log = time.monotonic(), logging.getLogger("napari_mtcryo")
        log.setLevel(logging.INFO)
        log.addHandler(self)
        try:
            self.result = work(self._report)
        except Exception as error:
            self.error = error
        finally:
            log.removeHandler(self)
            if time.monotonic() - began > 1:
                _give_memory_back()

    def _report(self, step: Step) -> None:
        self.step = step
        if step.preview is not None:
            self.previews.append(step.preview)
        while not self.unpaused.wait(0.1) and threading.main_thread().is_alive():
            pass
        if not threading.main_thread().is_alive():
            self.abandon()
        if self._cancelled:
            raise Cancelled

    def emit(self, record: logging.LogRecord) -> None:
        self.note = record.getMessage()

    def cancel(self) -> None:
        self._cancelled = True
        self.unpaused.set()

    def abandon(self) -> None:
        """Nobody is left to see the result, so only a save goes on."""
        if not self.saving:
            self.cancel()


class JobBar(QWidget):
    """A status line, and while a job runs its progress bar and Cancel button.

    One that `reports_to` another shows only while it is busy, and leaves its last word there.
    """

    busy_changed = Signal(bool)

    def __init__(self, reports_to: "JobBar | None" = None) -> None:
        super().__init__()
        self._last_word = reports_to or self
        if reports_to:
            self.hide()
            self.busy_changed.connect(self.setVisible)
        self.bar = QProgressBar(maximum=1000, textVisible=False)
        self.cancel_button = QPushButton("Cancel", toolTip=CANCEL.tooltip())
        self.status, self._running = plain_label(), row(self.bar, self.cancel_button)
        column(self._running, self.status, into=self)
        self._running.hide()
        self.cancel_button.clicked.connect(self.cancel)
        self._job: Job | None = None
        self._done: Any = None
        self._in_window, self._progress_shown = True, 0.0
        self._timer = QTimer(self, interval=20)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def say(self, text: str, detail: object = "") -> None:
        """Show plain text in the status line. `detail`, such as a file's whole path, is its tooltip."""
        self._last_word._show(text, "", str(detail))
        if text and not self._in_window:
            show_info(for_the_window(text))

    def warn(self, text: str) -> None:
        """Say what went wrong, or what is missing."""
        self._last_word._show(text, "warning")
        if not self._in_window:
            show_warning(for_the_window(text))

    def start(
        self,
        work: Callable[[Progress], Any],
        done: Callable[[Any], object],
        preview: Callable[[Any], object] | None = None,
        *,
        needs: Sequence[Any] = (),
        saving: bool = False,
    ) -> None:
        """Run `work(progress)` in a thread, in place of any job that is running. It must touch no widget or layer.

        `done(result)` and `preview(step.preview)` are called on the main thread. Bad input is shown in the status line.
        Deleting one of the layers that it `needs` cancels it. So does closing the dock, unless it is `saving`.
        """
        if self._job and self._job.saving:
            raise InputError("The last save is still being written.")
        self.cancel()
        self._job, self._done, self._preview, self._needs = Job(work, saving), done, preview, needs
        self._on_destroyed = self.destroyed.connect(lambda _=None, job=self._job: job.abandon())
        self._job.thread.start()
        self.cancel_button.setEnabled(not saving)
        self._show_busy(True)

    def pause(self, paused: bool = True) -> None:
        """Hold the job at its next report of progress, or let it go on."""
        if self._job:
            self._job.unpaused.clear() if paused else self._job.unpaused.set()

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()
            self._finish("Cancelled.")

    def do_without(self, layer: Any) -> None:
        if self._job and layer in self._needs:
            self.cancel()
            self.say(f"Cancelled, because {layer.name} was deleted.")

    def leave_window(self) -> None:
        """The dock is closed. A save goes on, and napari's notifications say how it ended."""
        if self._job and not self._job.saving:
            self.cancel()
        self._in_window = False

    def wind_up(self) -> None:
        """The window is closed. Wait for a save, and cancel anything else."""
        if self._job and self._job.saving:
            self._job.thread.join()
            self._poll()
        self.cancel()

    def _show(self, text: str, role: str, detail: str = "") -> None:
        self.status.setText(for_the_window(text))
        self.status.setToolTip(for_the_window(detail))
        set_role(self.status, role)

    def _show_busy(self, busy: bool) -> None:
        self.bar.setValue(0)
        self._progress_shown = -_PROGRESS_S
        self._running.setVisible(busy)
        self._timer.start() if busy else self._timer.stop()
        self.busy_changed.emit(busy)

    def _show_progress(self, job: Job) -> None:
        if job.step.fraction:  # only a save that reports its progress can be stopped
            self.cancel_button.setEnabled(True)
        if time.monotonic() - self._progress_shown >= _PROGRESS_S:
            self._progress_shown = time.monotonic()
            self.bar.setValue(round(1000 * job.step.fraction))
            self._show(f"{job.step.stage}…\n{job.note}".strip(), "")

    def _finish(self, text: str) -> None:
        self._job, self._done, self._preview, self._needs = None, None, None, ()  # they may hold deleted layers
        self.disconnect(self._on_destroyed)
        self.say(text)
        self._show_busy(False)

    def _poll(self) -> None:
        job = self._job
        if job is None:
            return
        running = job.thread.is_alive()
        while job.previews:
            shown = job.previews.pop(0)
            if self._preview:
                self._preview(shown)
        if job is not self._job:
            return
        if running:
            return self._show_progress(job)
        done = self._done
        self._finish("")
        try:
            if job.error:
                raise job.error
            done(job.result)
        except (InputError, OSError) as error:
            self.warn(str(error))
        except MemoryError:
            self.warn("Memory ran out. Close some layers or programs, and try again.")
