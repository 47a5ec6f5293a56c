"""What a dock shows while it has nothing to work on."""

from typing import TYPE_CHECKING, NamedTuple

from qtpy.QtWidgets import QFrame

from napari_mtcryo.gui.widgets import column, plain_label, row

if TYPE_CHECKING:
    from napari_mtcryo.gui.dock import Dock


class Invitation(NamedTuple):
    text: str
    sample: str
    """The key in napari.yaml of the sample that suits the dock."""


class EmptyCard(QFrame):
    """Says what to do, and offers to open files or a sample. Its dock shows and hides it."""

    def __init__(self, dock: "Dock") -> None:
        super().__init__()
        text, sample = dock.invitation
        self.label = plain_label(text)
        self.open_button = dock.button(
            "Open files…", "Choose files to open. You can also drop them on the canvas.", dock.ask_to_open
        )
        self.sample_button = dock.button(
            "Try a sample",
            "Open simulated data that suit this dock.",
            lambda: dock.viewer.open_sample("napari-mtcryo", sample),
        )
        self.setProperty("role", "card")
        column(self.label, row(self.open_button, self.sample_button), into=self)
