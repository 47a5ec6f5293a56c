"""A real napari window, driven from the process that it is in."""

import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

_TURN_S = 0.005


class Window:
    """Each action lasts until its jobs have finished and their results are painted."""

    def __init__(self, folder: Path) -> None:
        os.environ |= {"MTCRYO_AUTOSAVE": str(folder / "autosave"), "NAPARI_CONFIG": str(folder / "napari.yaml")}
        import napari

        self.viewer = napari.Viewer()
        self.viewer.window.resize(1440, 900)
        self.dock: Any = None
        self.stall_s = 0.0
        """The longest that the window has not answered."""
        self._frame, self._bars = self.viewer.window._qt_window, []
        self.do(lambda: None)

    def _events(self) -> None:
        """Turn Qt's loop, with its deletions. Without those, napari's spinner repaints the window for ever."""
        from qtpy.QtCore import QCoreApplication, QEvent

        QCoreApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def do(self, action: Callable[[], object]) -> None:
        step, idle_turns = action, 0
        while idle_turns < 3:
            began = time.perf_counter()
            step()
            time.sleep(_TURN_S)  # A job that holds the GIL shows as a long sleep.
            self.stall_s = max(self.stall_s, time.perf_counter() - began - _TURN_S)
            step, idle_turns = self._events, 0 if self._busy() else idle_turns + 1

    def wait_s(self) -> float:
        """Return the time until the jobs have finished, without the painting that follows."""
        began = time.perf_counter()
        while self._busy():
            time.sleep(_TURN_S)
            self._events()
        taken = time.perf_counter() - began
        self.do(lambda: None)
        return taken

    def _busy(self) -> bool:
        from napari_mtcryo.gui.jobs import JobBar

        if not any(bar.busy for bar in self._bars):  # Searching the window takes time from the job.
            self._bars = self._frame.findChildren(JobBar)
        return any(bar.busy for bar in self._bars)

    def add_dock(self, name: str) -> None:
        self.do(lambda: setattr(self, "dock", self.viewer.window.add_plugin_dock_widget("napari-mtcryo", name)[1]))

    def open(self, *paths: Path) -> None:
        for path in paths:
            self.do(lambda path=path: self.viewer.open(path, plugin="napari-mtcryo"))

    def press(self, button: Any) -> None:
        if not button.isEnabled():
            raise RuntimeError(f"{button.text()} cannot be pressed: {self.dock.jobs.status.text()}")
        self.do(button.click)

    def expect(self, result: object) -> None:
        """Refuse the timing of work that gave nothing."""
        if not result:
            raise RuntimeError(f"the dock has no result: {self.dock.jobs.status.text()}")


@cache
def window_in(folder: Path) -> Window:
    """Return this process's window, which keeps its settings and autosaves in `folder`."""
    return Window(folder)


def show(folder: Path, dock: str | None = None) -> None:
    window = window_in(folder)
    if dock:
        window.add_dock(dock)
