"""The way into the review of a network that was stitched earlier."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFrame, QPushButton

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.widgets import column, plain_label
from napari_mtcryo.workflows.stitch import Stored


class Offer(NamedTuple):
    stored: Stored
    tomograms: Sequence[Volume | None]
    layers: Sequence[Any]
    """Those that show the network already."""


class OfferPanel(QFrame):
    """Says what a stored result holds, while its layers are open. It notices a network that is opened by itself."""

    changed = Signal()

    def __init__(self, viewer: Any, button: QPushButton) -> None:
        super().__init__(visible=False)
        self._layers = viewer.layers
        self.current: Offer | None = None
        self.about = plain_label()
        self.setProperty("role", "card")
        column(self.about, button, into=self)
        self._layers.events.inserted.connect(self._inserted)
        self._layers.events.removed.connect(self._removed)

    def notice(self, layer: Any) -> None:
        """Offer a layer's file, if stitching wrote it."""
        document = document_of(layer)
        if document and document.path and "section" in document.lines.point_attributes:
            with suppress(InputError, OSError):
                self.make(Offer(Stored.read(document.path), (), [layer]))

    def make(self, offer: Offer) -> None:
        rows = offer.stored.interfaces
        if not rows:
            return
        links, doubtful = (sum(row[column] for row in rows) for column in ("links", "to_review"))
        untrusted = sum(not row["trusted"] for row in rows)
        waiting = [counted(doubtful, "link")] * bool(doubtful)
        waiting += [counted(untrusted, "untrusted interface")] * bool(untrusted)
        held = f"{offer.stored.output.name} joins {len(offer.stored.sections)} sections by {counted(links, 'link')}."
        self.about.setText(f"{held} In doubt: {' and '.join(waiting)}." if waiting else f"{held} None is in doubt.")
        self.current = offer
        self.show()
        self.changed.emit()

    def withdraw(self) -> None:
        if self.current:
            self.current = None
            self.hide()
            self.changed.emit()

    def _inserted(self, event: Any) -> None:
        self.notice(event.value)

    def _removed(self, event: Any) -> None:
        if self.current and not any(layer in self._layers for layer in self.current.layers):
            self.withdraw()
