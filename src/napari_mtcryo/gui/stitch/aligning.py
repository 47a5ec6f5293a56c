"""Aligning an interface by hand: pick among the best alignments, or click pairs of ends."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QWidget

from napari_mtcryo.gui.actions import UNDO, ActionButton
from napari_mtcryo.gui.stitch.overlay import Mark
from napari_mtcryo.gui.widgets import Choice, column, plain_label
from napari_mtcryo.stitching import End
from napari_mtcryo.stitching.picture import Stubs, stubs

if TYPE_CHECKING:
    from napari_mtcryo.gui.stitch.dock import StitchDock


class AligningPanel(QWidget):
    def __init__(self, dock: "StitchDock") -> None:
        super().__init__()
        self._dock, self._session, self._number = dock, dock.session, 0
        self._first: End | None = None
        self.about = plain_label()
        self.view = Choice("Show the faces side by side, or under one of the alignments that were found.")
        self.use_button = dock.button("Use this alignment", "Trust the alignment that is shown.", self._use)
        self.undo_button = ActionButton(UNDO, dock.run)
        column(self.about, self.view, self.use_button, self.undo_button, into=self)
        self.layout().addStretch()
        self._session.changed.connect(self._enable_undo)
        self.view.activated.connect(lambda: dock.interfaces.draw(fly=True))

    def _enable_undo(self) -> None:
        self.undo_button.setEnabled(self._session.history.can_undo)

    def offer(self, number: int) -> None:
        interface = self._session.solved.interfaces[number]
        self._number, self._first = number, None
        doubt = f"Not trusted, because {interface.verdict.doubt}. " if interface.verdict.doubt else ""
        self.about.setText(
            f"{doubt}Click an end on one side and its partner on the other, for two or three tubes that lie far "
            "apart. Or pick one of the alignments that were found."
        )
        self.view.clear()
        self.view.addItem("Side by side")
        for each in interface.verdict.alignments:
            turned = ", turned over" if each.affine.mirrors or each.meeting.sides != (1, 0) else ""
            self.view.addItem(
                f"Evidence {each.evidence:.0f}: {each.share:.0%} matched at {each.affine.angle_deg:.0f}°{turned}"
            )

    def stubs(self) -> Stubs:
        result, rank = self._session.solved, self.view.currentIndex() - 1
        self.use_button.setEnabled(rank >= 0)
        view = result.interfaces[self._number].verdict.alignments[rank] if rank >= 0 else None
        return stubs(result, self._number, view, apart=True)

    def clicked(self, end: End) -> None:
        result, overlay, first = self._session.solved, self._dock.overlay, self._first
        assert overlay.stubs
        self._first = end if first is None or first.section == end.section else None
        if self._first:
            overlay.mark([Mark(overlay.stubs.path(end)[0], end=end)])  # type: ignore[index]
        elif first:
            self._session.decide(result.decision("landmark", first, end))
            if not result.rulings.landmarks.get(self._number):
                self.about.setText("That is one pair. Click a second, far from it.")

    def _use(self) -> None:
        self._session.decide(self._session.solved.choice(self._number, self.view.currentIndex() - 1))
