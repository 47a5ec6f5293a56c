"""The frame that all docks share, and the way from one to the next."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from npe2 import plugin_manager
from qtpy.QtCore import QEvent, QSize, Qt, QTimer, Signal
from qtpy.QtWidgets import QDockWidget, QFileDialog, QFrame, QHBoxLayout, QPushButton, QScrollArea, QVBoxLayout, QWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.actions import RUN, SAVE, SHARED, Action
from napari_mtcryo.gui.arrival import prepare
from napari_mtcryo.gui.desk import Desk
from napari_mtcryo.gui.empty import EmptyCard, Invitation
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.later import later
from napari_mtcryo.gui.layers import LayerChoice, unwrapped
from napari_mtcryo.gui.readers import get_reader
from napari_mtcryo.gui.recovery import Recovery
from napari_mtcryo.gui.theme import apply_theme
from napari_mtcryo.gui.together import show_together
from napari_mtcryo.gui.widgets import SPACING, tip

_MARGIN = 6


def open_dock(viewer: Any, title: str) -> Any:
    """Bring the dock of this title to the front, and return it. It is opened if need be, as the Plugins menu would."""
    window = unwrapped(viewer).window
    dock = next((each for each in window.dock_widgets.values() if isinstance(each, Dock) and each.title == title), None)
    if dock is None:
        ours = plugin_manager.get_manifest("napari-mtcryo").contributions.widgets or []
        dock = {each.display_name: each for each in ours}[title].get_callable()(viewer)
        # `add_plugin_dock_widget` would give it another name than the menu does, which would then open a second one.
        window.add_dock_widget(dock, name=f"{title} (mtcryo)", tabify=True)
    dock.parentWidget().show()
    dock.parentWidget().raise_()
    return dock


class Dock(QWidget):
    """A scrolling column of controls, above the status line, `jobs`, and the links to the next docks.

    A subclass states the class attributes, makes `main_button` and any `save_button`, and ends its `__init__` with
    `lay_out`. That `__init__` must call its argument `napari_viewer`, for napari to fill it in.
    """

    title: ClassVar[str]
    invitation: ClassVar[Invitation]
    """What the dock says while it has nothing to work on."""
    leads_to: ClassVar[tuple[str, ...]] = ()
    """The titles of the docks that take its result."""
    keyed_actions: ClassVar[Sequence[Action]] = SHARED

    main_button: QPushButton
    save_button: QPushButton

    seen_changed = Signal()
    closing = Signal()

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = unwrapped(napari_viewer)
        self.seen = False
        """Whether the dock is in sight. `isVisible` is true also behind another tab."""
        self._closed = False
        self._frame: QDockWidget | None = None
        prepare(self.viewer)
        self.desk, self.jobs = Desk.of(self.viewer), JobBar()
        self.recovery, self.empty = Recovery(self.viewer, self.run), EmptyCard(self)
        self.next_buttons = {title: self._link(title) for title in self.leads_to}
        self.scroll = _Scroll()
        self.viewer.layers.events.removed.connect(self._layer_removed)
        self.viewer.events.theme.connect(self._restyle)

    def lay_out(self, *widgets: QWidget, stretching: QWidget | None = None) -> None:
        """Fill the column. Spare height goes to `stretching`, or else below the last widget."""
        content = QWidget()
        column, links, layout = QVBoxLayout(content), QHBoxLayout(), QVBoxLayout(self)
        for each, margin in ((column, 0), (layout, _MARGIN)):
            each.setContentsMargins(margin, 0, margin, 0)
            each.setSpacing(SPACING)
        for widget in (self.recovery, self.empty, *widgets):
            column.addWidget(widget, 1000 * (widget is stretching))
        column.addStretch(1)
        self.scroll.setWidget(content)
        links.addStretch()
        for button in self.next_buttons.values():
            links.addWidget(button)
        layout.addWidget(self.scroll, 1)
        layout.addWidget(self.jobs)
        layout.addLayout(links)
        self._restyle()

    def button(self, text: str, tooltip: str, action: Callable[[], object], key: Action | None = None) -> QPushButton:
        """Return a button whose action's bad input is shown in the status line. `key` is the one that presses it."""
        button = QPushButton(text, toolTip=key.tooltip(tooltip) if key else tip(tooltip))
        button.clicked.connect(lambda: self.guarded(action)())
        return button

    def make_main_button(self, text: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
        button = self.button(text, tooltip, action, RUN)
        button.setProperty("role", "main")
        return button

    def make_save_button(self, tooltip: str, action: Callable[[], object]) -> QPushButton:
        return self.button("Save…", tooltip, action, SAVE)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show bad input in the status line instead of raising it."""
        try:
            yield
        except (InputError, OSError) as error:
            self.jobs.warn(str(error))

    def guarded(self, action: Callable[..., object]) -> Callable[..., None]:
        """Return the action as a person's gesture: it brings the keys to this dock, and its bad input is shown."""

        def act(*arguments: Any) -> None:
            self.desk.note(self)
            with self.reporting():
                action(*arguments)

        return act

    def run(self, action: Action) -> None:
        self.guarded(action.run)(self)

    def press_save(self) -> None:
        if hasattr(self, "save_button"):
            self.save_button.click()

    def cancel(self) -> None:
        for bar in self.findChildren(JobBar):
            bar.cancel_button.click()

    def ask_to_open(self) -> None:
        for name in QFileDialog.getOpenFileNames(self, "Open tomograms or lines")[0]:
            if not get_reader(name):
                raise InputError(f"{Path(name).name} is neither a tomogram nor lines, in a format that mtcryo reads.")
            self.viewer.open(name, plugin="napari-mtcryo")

    def result_layer(self) -> Any:
        """Return the layer that the next dock should work on, if there is one."""
        return None

    def take(self, layer: Any) -> None:
        """Work on this layer, which the dock before has handed on."""

    @property
    def holds_canvas(self) -> bool:
        """Whether the dock shows something of its own on the canvas, which other docks must leave alone."""
        return False

    def show_on_canvas(self, tomogram: Any, lines: Any) -> None:
        """Show these layers without other tomograms and their lines, unless a dock holds the canvas."""
        if not any(dock.holds_canvas for dock in self.desk.parent().findChildren(Dock)):
            show_together(self.viewer, tomogram, lines)

    def keep_on_canvas(self, chosen: Callable[[], tuple[Any, Any]], *choices: LayerChoice) -> None:
        """Show the `chosen` tomogram and lines whenever the dock comes into sight, or one of these choices is made."""
        # It waits until napari has added all the layers, and Stitch has shown again those that it hid.
        timer = QTimer(self, singleShot=True, interval=0)
        timer.timeout.connect(lambda: self.show_on_canvas(*chosen()) if self.seen else None)
        for signal in (self.seen_changed, *(each for choice in choices for each in (choice.changed, choice.activated))):
            signal.connect(lambda *_: timer.start())

    def go_on_to(self, title: str) -> None:
        layer = self.result_layer()
        open_dock(self.viewer, title).take(layer)

    def sizeHint(self) -> QSize:
        return QSize(360, 640)

    def event(self, event: Any) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Close or (kind == QEvent.Type.ParentChange and self._frame and not self.parent()):
            self._let_go()
        elif kind in (QEvent.Type.Show, QEvent.Type.Hide) and not event.spontaneous():
            self._find_frame()
            self._set_seen(kind == QEvent.Type.Show)
        return super().event(event)

    def _link(self, title: str) -> QPushButton:
        button = self.button(f"Next: {title} ›", f"Go on in the {title} dock.", partial(self.go_on_to, title))
        button.setProperty("role", "link")
        return button

    def _find_frame(self) -> None:
        """Follow the dock widget around this one, which alone knows when another tab covers it."""
        if self._frame is None and isinstance(frame := self.parentWidget(), QDockWidget):
            self._frame = frame
            frame.setWindowTitle(self.title)  # short enough for five tabs
            frame.visibilityChanged.connect(self._set_seen)

    def _set_seen(self, seen: bool) -> None:
        if seen != self.seen and not self._closed:
            self.seen = seen
            self.desk.note(self)
            if seen:
                self.recovery.look()
            self.seen_changed.emit()

    def _restyle(self) -> None:
        apply_theme(self, self.viewer.theme)

    def _layer_removed(self, event: Any) -> None:
        for bar in self.findChildren(JobBar):
            bar.do_without(event.value)

    def _let_go(self) -> None:
        """Take everything out of the window. napari only drops a closed dock, which would go on working unseen."""
        if not self._closed:
            self._set_seen(False)
            self._closed = True
            self.viewer.layers.events.removed.disconnect(self._layer_removed)
            self.viewer.events.theme.disconnect(self._restyle)
            self.closing.emit()
            for bar in self.findChildren(JobBar):
                bar.leave_window()
            self._delete_once_saved()

    def _delete_once_saved(self) -> None:
        if any(bar.busy for bar in self.findChildren(JobBar)):
            later(100, self, lambda: self._delete_once_saved())  # the lambda keeps the dock alive
        else:
            self.deleteLater()


class _Scroll(QScrollArea):
    """Scrolls up and down only. It is never narrower than what it holds."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def minimumSizeHint(self) -> QSize:
        return QSize(self.widget().minimumSizeHint().width() + self.verticalScrollBar().sizeHint().width() + 2, 60)

    def event(self, event: Any) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self.updateGeometry()
        return super().event(event)
