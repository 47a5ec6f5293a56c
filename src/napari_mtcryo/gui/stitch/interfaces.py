"""The interfaces of a result: their table, and the one on the canvas, under review or being aligned by hand."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QCheckBox, QWidget

from napari_mtcryo.gui.lines import Click
from napari_mtcryo.gui.stitch.overlay import MAGNIFIED
from napari_mtcryo.gui.stitch.table import InterfaceTable
from napari_mtcryo.gui.widgets import column, row
from napari_mtcryo.stitching import Stitching
from napari_mtcryo.stitching.picture import Stubs, stubs

if TYPE_CHECKING:
    from napari_mtcryo.gui.stitch.dock import StitchDock


class Interfaces(QWidget):
    def __init__(self, dock: "StitchDock") -> None:
        super().__init__(visible=False)
        self._dock, self._session, self._overlay = dock, dock.session, dock.overlay
        self._review, self._aligning = dock.review, dock.aligning
        self.number = 0
        """Of the interface that is shown."""
        self._linked: Stitching | None = None
        """The result whose links are drawn."""
        self._stubs: dict[int, Stubs] = {}
        self.table = InterfaceTable()
        self.residuals = QCheckBox(
            "Residuals", toolTip=f"Show by how much each link misses, {MAGNIFIED} times enlarged."
        )
        self.by_hand = QCheckBox("Align by hand", toolTip="Click pairs of ends, or pick among the alignments found.")
        column(self.table, row(self.residuals, self.by_hand), self._review, self._aligning, into=self)
        for panel in (self._review, self._aligning):
            self.layout().setStretchFactor(panel, 1)
        self.table.cellClicked.connect(self._row_clicked)
        self.residuals.toggled.connect(self._draw_links)
        self.by_hand.clicked.connect(self._mode_clicked)

    def follow(self, earlier: Stitching | None) -> None:
        """Show a new result, and draw again only what differs from the earlier one."""
        result, by_hand = self._session.solved, self.by_hand.isChecked()
        self.table.fill(result)
        if earlier is None or earlier.frame is not result.frame:
            self._stubs.clear()
        self.show()
        if earlier is None or not same_sections(earlier, result):
            self.show_interface(next((k for k, each in enumerate(result.interfaces) if not each.trusted), 0))
        elif by_hand and earlier.interfaces[self.number].verdict is result.interfaces[self.number].verdict:
            self.draw(fly=False)
        elif by_hand or earlier.frame is not result.frame:
            self._overlay.stubs = None
            self.show_interface(self.number, fly=by_hand)
            if not by_hand:
                self._overlay.slice_through()
        self._review.follow(earlier)
        if self._linked is not result:  # only now, since the review may have turned to another interface
            self._draw_links()

    def show_interface(self, number: int, fly: bool = True) -> None:
        """Show an interface: registered if it is trusted, and else for aligning by hand."""
        if fly or number != self.number or not self._overlay.active or self.by_hand.isChecked():
            self.number = number
            self.table.selectRow(number)
            self.by_hand.setChecked(not self._session.solved.interfaces[number].trusted)
            self._set_mode()
            self.draw(fly)

    def draw(self, fly: bool) -> None:
        if self.number not in self._stubs:
            self._stubs[self.number] = stubs(self._session.solved, self.number)
        ends = self._aligning.stubs() if self.by_hand.isChecked() else self._stubs[self.number]
        self._overlay.show(ends, self._session.layers + self._dock.network.layers, fly)
        self._draw_links()
        self._overlay.mark([])
        if fly:
            self._overlay.look_at()

    def clicked(self, click: Click) -> None:
        """Take a click on the canvas."""
        if self._overlay.active and (end := self._overlay.pick(click)):
            if self.by_hand.isChecked():
                self._aligning.clicked(end)
            else:
                self._review.clicked(self.number, end, only_look="Shift" in click.modifiers)

    def _draw_links(self, *_: object) -> None:
        if self._overlay.active:
            result, registered = self._session.solved, not self.by_hand.isChecked()
            self._linked = result
            self._overlay.show_links(result, registered)
            self._overlay.show_residuals(result if registered and self.residuals.isChecked() else None)

    def _set_mode(self) -> None:
        by_hand = self.by_hand.isChecked()
        self.by_hand.setEnabled(self._session.solved.interfaces[self.number].trusted)
        self._review.setVisible(not by_hand)
        self._aligning.setVisible(by_hand)
        if by_hand:
            self._aligning.offer(self.number)

    def _row_clicked(self, row: int, _column: int) -> None:
        self._review.clear()
        self.show_interface(row)

    def _mode_clicked(self) -> None:
        self._review.clear()
        self._set_mode()
        self.draw(fly=True)


def same_sections(one: Stitching, other: Stitching) -> bool:
    return [section.name for section in one.sections] == [section.name for section in other.sections]
