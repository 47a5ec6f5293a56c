"""All the threading of the docks: run one job off the main thread, with progress, pause and cancel."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QSizePolicy, QWidget

from napari_mtcryo.core.errors import Cancelled, InputError
from napari_mtcryo.core.progress import Progress, Step


class _Job(logging.Handler):
    """What the worker thread shares with the window. It holds no Qt object, so it may outlive its dock."""

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        super().__init__(logging.INFO)
        self.step, self.note = Step("Starting", 0.0), ""
        self.previews: list[Any] = []
        self.result: Any = None
        self.error: Exception | None = None
        self.cancelled = False
        self.unpaused = threading.Event()
        self.unpaused.set()
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)

    def _run(self, work: Callable[[Progress], Any]) -> None:
        log = logging.getLogger("napari_mtcryo")
        log.setLevel(logging.INFO)
        log.addHandler(self)
        try:
            self.result = work(self._report)
        except Exception as error:
            self.error = error
        finally:
            log.removeHandler(self)

    def _report(self, step: Step) -> None:
        self.step = step
        if step.preview is not None:
            self.previews.append(step.preview)
        self.unpaused.wait()
        if self.cancelled:
            raise Cancelled

    def emit(self, record: logging.LogRecord) -> None:
        self.note = record.getMessage()

    def cancel(self) -> None:
        self.cancelled = True
        self.unpaused.set()


class JobBar(QWidget):
    """A status line, and while a job runs its progress bar and Cancel button. Destroying it cancels the job."""

    busy_changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__()
        self.bar = QProgressBar(maximum=1000, textVisible=False, visible=False)
        self.cancel_button = QPushButton("Cancel", visible=False)
        self.status = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.bar, 0, 0)
        layout.addWidget(self.cancel_button, 0, 1)
        layout.addWidget(self.status, 1, 0, 1, 2)
        self.cancel_button.clicked.connect(self.cancel)
        self._job: _Job | None = None
        self._timer = QTimer(self, interval=20)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def say(self, text: str) -> None:
        """Show plain text in the status line."""
        self.status.setText(text)

    def start(
        self,
        work: Callable[[Progress], Any],
        done: Callable[[Any], object],
        preview: Callable[[Any], object] | None = None,
    ) -> None:
        """Run `work(progress)` in a thread, in place of any job that is running. It must touch no widget or layer.

        `done(result)` and `preview(step.preview)` are called on the main thread. Bad input is shown in the status line.
        """
        self.cancel()
        self._job, self._done, self._preview = _Job(work), done, preview
        self._on_destroyed = self.destroyed.connect(lambda _=None, job=self._job: job.cancel())
        self._show_busy(True)
        self._job.thread.start()

    def pause(self, paused: bool = True) -> None:
        """Hold the job at its next report of progress, or let it go on."""
        if self._job:
            self._job.unpaused.clear() if paused else self._job.unpaused.set()

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()
            self._finish("Cancelled.")

    def _show_busy(self, busy: bool) -> None:
        self.bar.setValue(0)
        self.bar.setVisible(busy)
        self.cancel_button.setVisible(busy)
        self._timer.start() if busy else self._timer.stop()
        self.busy_changed.emit(busy)

    def _finish(self, text: str) -> None:
        self._job = None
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
            self.bar.setValue(round(1000 * job.step.fraction))
            self.say(f"{job.step.stage}…\n{job.note}".strip())
        elif job.error is None:
            self._finish("")
            self._done(job.result)
        else:
            self._finish("Memory ran out." if isinstance(job.error, MemoryError) else str(job.error))
            if not isinstance(job.error, InputError | OSError | MemoryError | Cancelled):
                raise job.error
