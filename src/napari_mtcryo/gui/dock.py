"""What the docks share: their frame, the choice of a layer, and folded options."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from napari.layers import Image
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtWidgets import QComboBox, QFrame, QPushButton, QScrollArea, QVBoxLayout, QWidget

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.jobs import JobBar


def unwrapped(thing: Any) -> Any:
    """Return the viewer or layer behind one of the proxies that napari hands to plugins."""
    return getattr(thing, "__wrapped__", thing)


def is_tomogram(layer: Any) -> bool:
    """Say whether a layer is a grey 3D image, and not one that a dock made, such as a score."""
    return isinstance(layer, Image) and layer.ndim == 3 and not layer.rgb and "mtcryo_derived" not in layer.metadata


class Dock(QWidget):
    """A scrolling column, `self.column`, above the job bar, `self.jobs`.

    A subclass's `__init__` must call its argument `napari_viewer`, for napari to fill it in.
    """

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = unwrapped(napari_viewer)
        self.jobs = JobBar()
        content = QWidget()
        self.column = QVBoxLayout(content)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setAlignment(Qt.AlignmentFlag.AlignTop)
        scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroll.setWidget(content)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(scroll, 1)
        layout.addWidget(self.jobs)

    def sizeHint(self) -> QSize:
        return QSize(360, 640)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show bad input in the status line instead of raising it."""
        try:
            yield
        except (InputError, OSError) as error:
            self.jobs.say(str(error))

    def button(self, text: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
        """Return a button, not yet in a layout, whose action's bad input is shown in the status line."""

        def act() -> None:
            with self.reporting():
                action()

        button = QPushButton(text, toolTip=tooltip)
        button.clicked.connect(act)
        return button


def folded(title: str, *widgets: QWidget) -> QWidget:
    """Return the widgets in a section that starts closed. Its only direct `QPushButton` opens it."""
    section, toggle = QWidget(), QPushButton(f"▸ {title}", checkable=True, styleSheet="text-align: left")
    toggle.toggled.connect(lambda opened: toggle.setText(f"{'▾' if opened else '▸'} {title}"))
    layout = QVBoxLayout(section)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(toggle)
    for widget in widgets:
        layout.addWidget(widget)
        widget.hide()
        toggle.toggled.connect(widget.setVisible)
    return section


class LayerChoice(QComboBox):
    """A choice among the viewer's layers that `accepts` lets through.

    The newest one is chosen as it arrives, so that one dock's result is the next one's input. With `nothing`, the
    first entry has that text, stands for no layer, and stays chosen until a person chooses another.
    """

    changed = Signal()

    def __init__(self, viewer: Any, accepts: Callable[[Any], bool], nothing: str | None = None) -> None:
        super().__init__()
        self._all, self._accepts, self._nothing = viewer.layers, accepts, nothing
        self._layers: list[Any] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(12)
        self.currentIndexChanged.connect(self.changed)
        for event in (self._all.events.inserted, self._all.events.removed, self._all.events.renamed):
            event.connect(self._refresh)
        self._refresh()

    @property
    def layer(self) -> Any:
        """The chosen layer, or None."""
        return self._layers[self.currentIndex()] if self._layers else None

    def choose(self, layer: Any) -> None:
        self.setCurrentIndex(self._layers.index(unwrapped(layer)))

    def _refresh(self, event: Any = None) -> None:
        before = self.layer
        layers = [None] * (self._nothing is not None) + [layer for layer in self._all if self._accepts(layer)]
        arrived = [layer for layer in layers if layer not in self._layers]
        if self._nothing is None and layers and (arrived or before not in layers):
            chosen = (arrived or layers)[-1]
        else:
            chosen = before if before in layers else None
        self._layers = layers
        self.blockSignals(True)
        self.clear()
        self.addItems([self._nothing if layer is None else layer.name for layer in layers])
        self.setCurrentIndex(layers.index(chosen) if layers else -1)
        self.blockSignals(False)
        if chosen is not before:
            self.changed.emit()
