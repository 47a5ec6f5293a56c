"""Do something once the event at hand is over."""

from collections.abc import Callable

from qtpy.QtCore import QObject, QTimer


def later(delay_ms: int, owner: QObject, work: Callable[[], object]) -> None:
    """Call `work`, unless `owner` has been deleted by then. Only PySide's `QTimer.singleShot` takes an owner."""
    timer = QTimer(owner, singleShot=True)
    timer.timeout.connect(work)
    timer.timeout.connect(timer.deleteLater)
    timer.start(delay_ms)
