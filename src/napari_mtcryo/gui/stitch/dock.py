"""The Stitch dock: order the sections, stitch them, and see and settle each interface."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QVBoxLayout,
    QWidget,
)

from napari_mtcryo import io
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.dock import Dock, folded, unwrapped
from napari_mtcryo.gui.form import ParameterForm
from napari_mtcryo.gui.lines import Click, Document, document_of, on_click, show_lines
from napari_mtcryo.gui.stitch.aligning import AligningPanel
from napari_mtcryo.gui.stitch.offer import Offer, OfferPanel
from napari_mtcryo.gui.stitch.overlay import MAGNIFIED, Overlay
from napari_mtcryo.gui.stitch.review import ReviewPanel
from napari_mtcryo.gui.stitch.sections import SectionList
from napari_mtcryo.gui.stitch.session import Session
from napari_mtcryo.gui.stitch.table import InterfaceTable
from napari_mtcryo.stitching import Stitching, StitchParameters
from napari_mtcryo.stitching.picture import stubs
from napari_mtcryo.workflows import stitch as workflow

_LINES = f"Lines ({' '.join('*' + suffix for suffix in io.LINE_SUFFIXES)})"


class StitchDock(Dock):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.session = Session(self.jobs)
        self.interface = 0
        """The one that is shown."""
        self._shown: Stitching | None = None
        self._network: Document | None = None
        self._whole: list[Any] = []
        """The layers that show the whole stack."""

        self.sections = SectionList(self.viewer)
        self.options = ParameterForm(StitchParameters)
        self.stitch_button = self.button("Stitch", "Register and link the ticked sections.", self.stitch)
        self.open_button = self.button("Open…", "Go on with a network that was stitched earlier.", self._ask_open)
        self.save_button = self.button("Save…", "Write the network, its links and its transforms.", self._ask_save)
        self.network_button = self.button("Network", "Show the whole network as a layer of lines.", self.show_network)
        self.volume_button = self.button(
            "Save registered tomograms…", "As one MRC or OME-Zarr volume.", self._ask_volume
        )
        self.offer_button = self.button("", "Open the sections, with their decisions.", self._take_offer)
        self.offered = OfferPanel(self.viewer, self.offer_button)
        self.table = InterfaceTable()
        self.residuals = QCheckBox(
            "Residuals", toolTip=f"Show by how much each link misses, {MAGNIFIED} times enlarged."
        )
        self.by_hand = QCheckBox("Align by hand", toolTip="Click pairs of ends, or pick among the alignments found.")
        self.review, self.aligning = ReviewPanel(self), AligningPanel(self)
        keys = {str(rank + 1): partial(self.review.answer_by_rank, rank) for rank in range(7)}
        keys |= {"Y": keys["1"], "N": partial(self.review.answer, None)}
        actions: dict[str, Any] = {"J": self.review.skip, "T": self.review.trace, "Control-Z": self.session.undo}
        actions |= keys | {"Control-Shift-Z": self.session.redo}
        self.overlay = Overlay(self.viewer, {key: self.guarded(action) for key, action in actions.items()})
        self._lay_out()

        self.session.changed.connect(self._result_changed)
        self.table.cellClicked.connect(self._row_clicked)
        self.residuals.toggled.connect(lambda: self._draw_links())
        self.by_hand.clicked.connect(self._mode_clicked)
        self.jobs.busy_changed.connect(self._enable)
        stop = on_click(self.viewer, self.guarded(self._clicked))
        self.destroyed.connect(lambda _=None, overlay=self.overlay: (stop(), overlay.close()))
        self._enable()
        for layer in self.viewer.layers:
            self.offered.notice(layer)
        self._sections_toggle.setChecked(bool(self.sections.used or not self.offered.current))

    def _lay_out(self) -> None:
        self._results = QWidget(visible=False)
        buttons, ticks, results = QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self._results)
        for button in (self.stitch_button, self.network_button, self.save_button, self.open_button):
            buttons.addWidget(button)
        ticks.addWidget(self.residuals)
        ticks.addWidget(self.by_hand)
        results.setContentsMargins(0, 0, 0, 0)
        results.addWidget(self.table)
        results.addLayout(ticks)
        results.addWidget(self.review)
        results.addWidget(self.aligning)
        fold = folded("Sections, bottom first", self.sections)
        self._sections_toggle = fold.layout().itemAt(0).widget()
        self.column.addWidget(self.offered)
        self.column.addWidget(fold)
        self.column.addLayout(buttons)
        self.column.addWidget(self._results)
        self.column.addWidget(folded("Options", self.options, self.volume_button))
        self.column.addStretch(1)

    def guarded(self, action: Callable[..., object]) -> Callable[..., None]:
        """Return the action, with its bad input shown in the status line."""

        def act(*arguments: Any) -> None:
            with self.reporting():
                action(*arguments)

        return act

    def stitch(self) -> None:
        """Stitch the ticked sections, or with none, those of the network on offer."""
        if (offer := self.offered.current) and not self.sections.used:
            chosen = offer.stored.parameters.model_copy(update=self.options.value().model_dump(exclude_defaults=True))
            self._open(replace(offer.stored, parameters=chosen), offer.tomograms, offer.layers)
        else:
            self.session.solve(self.sections.used, self.options.value())

    def offer(self, output: Path, tomograms: Sequence[Volume | None], layers: Sequence[Any]) -> None:
        """Show a button that opens a stored result, which `layers` show already. They are hidden during the review."""
        self.offered.make(Offer(workflow.Stored.read(output), tomograms, [unwrapped(layer) for layer in layers]))
        self._sections_toggle.setChecked(bool(self.sections.used or not self.offered.current))

    def _take_offer(self) -> None:
        if self.offered.current:
            self._open(*self.offered.current)

    def open(self, output: Path) -> None:
        """Open a stored result with its sections and decisions."""
        offer = self.offered.current
        if offer and offer.stored.output.resolve() == output.resolve():
            self._take_offer()
        else:
            self._open(workflow.Stored.read(output), (), ())

    def _open(self, stored: workflow.Stored, tomograms: Sequence[Volume | None], whole: Sequence[Any]) -> None:
        """Where `tomograms` gives none for a section, one that is open is found by its name."""
        if not stored.interfaces:
            raise InputError(f"{stored.output} holds a single section, so there are no links to review.")
        there = {entry.path.resolve(): entry for entry in self.sections.entries if entry.path and entry.document}
        entries = [there.get(path.resolve()) for path in stored.sections]
        held = {path: entry.lines for path, entry in zip(stored.sections, entries) if entry and entry.lines is not None}

        def done(result: Stitching) -> None:
            layers = []
            for path, entry, section in zip(stored.sections, entries, result.sections):
                fresh = not (entry or section.missing) and show_lines(self.viewer, section.lines, path.stem, path).layer
                layers.append(path if section.missing else entry.layer if entry else fresh)
            self.sections.use(layers)
            for entry, tomogram in zip(self.sections.used, tomograms):
                entry.given = tomogram
            self.options.set(stored.parameters)
            if whole:
                self._whole, self._network = list(whole), next(filter(None, map(document_of, whole)), None)
            self.session.adopt(result, self.sections.used, stored.output)

        self.session.in_background(lambda progress: stored.solve(progress, held), done)

    def save(self, output: Path) -> None:
        self.session.save(self._current(), output)

    def save_volume(self, path: Path) -> None:
        result, tomograms = self._current(), [entry.volume() for entry in self.session.entries]
        opened = [Path(layer.source.path) for layer in self.viewer.layers if layer.source.path]

        def work(progress: Progress) -> None:
            workflow.check_registered_path(path, opened)
            workflow.write_registered(path, result, tomograms, progress)

        self.jobs.start(work, lambda _: self.jobs.say(f"Saved the registered tomograms to {path}."))

    def show_network(self) -> None:
        result = self._current()

        def done(lines: Any) -> None:
            self.review.clear()
            for layer in self.overlay.layers.values():
                layer.visible = False
            if self._network and self._network.layer in self.viewer.layers and self._may_replace(self._network):
                self._network.replace(lines)
            else:
                self._network = show_lines(self.viewer, lines, "stitched")
                self._whole.append(self._network.layer)
            for layer in self._whole:
                layer.visible = layer is self._network.layer or not document_of(layer)
            if all(map(document_of, self._whole)):
                self.viewer.dims.ndisplay = 3
            self.viewer.reset_view()

        self.jobs.start(lambda _: result.lines, done)

    def _may_replace(self, network: Document) -> bool:
        """A layer that a person has edited, or that stands for another file, keeps its lines."""
        files = {path.resolve() for path in (network.path, self.session.output) if path}
        return not network.edited and len(files) == 1

    def show_interface(self, number: int, fly: bool = True) -> None:
        """Show an interface: registered if it is trusted, and else for aligning by hand."""
        if fly or number != self.interface or not self.overlay.active or self.by_hand.isChecked():
            self.interface = number
            self.table.selectRow(number)
            self.by_hand.setChecked(not self._current(edited=True).interfaces[number].trusted)
            self._set_mode()
            self.draw(fly)

    def draw(self, fly: bool) -> None:
        result = self._current(edited=True)
        others = [layer for entry in self.session.entries for layer in (entry.layer, entry.tomogram) if layer]
        others += self._whole
        self.overlay.show(
            self.aligning.stubs() if self.by_hand.isChecked() else stubs(result, self.interface), others, fly
        )
        self._draw_links()
        self.overlay.mark([])
        if fly:
            self.overlay.look_at()

    def _draw_links(self) -> None:
        if self.session.result and self.overlay.active:
            registered = not self.by_hand.isChecked()
            self.overlay.show_links(self.session.result, registered)
            self.overlay.show_residuals(self.session.result if registered and self.residuals.isChecked() else None)

    def _set_mode(self) -> None:
        by_hand = self.by_hand.isChecked()
        self.by_hand.setEnabled(self._current(edited=True).interfaces[self.interface].trusted)
        self.review.setVisible(not by_hand)
        self.aligning.setVisible(by_hand)
        if by_hand:
            self.aligning.offer(self.interface)

    def _current(self, edited: bool = False) -> Stitching:
        """Return the result. Unless `edited` is allowed, the sections must be as they were when it was made."""
        result = self.session.result
        if result is None:
            raise InputError("Press Stitch first.")
        for entry, section in zip(self.session.entries, result.sections):
            if not edited and entry.document and entry.lines is not section.lines:
                raise InputError(f"{entry.name} has been edited since. Press Stitch again: the decisions are kept.")
        return result

    def _result_changed(self) -> None:
        result, earlier = self._current(edited=True), self._shown
        self._shown = result
        self.table.fill(result)
        self._results.show()
        self.offered.withdraw()
        self._enable()
        if earlier is None or _names(earlier) != _names(result):
            self._sections_toggle.setChecked(False)
            self.show_interface(next((k for k, each in enumerate(result.interfaces) if not each.trusted), 0))
        elif earlier.frame is result.frame and not self.by_hand.isChecked():
            self._draw_links()
        elif (
            self.by_hand.isChecked()
            and earlier.interfaces[self.interface].verdict is result.interfaces[self.interface].verdict
        ):
            self.draw(fly=False)
        else:
            was_by_hand, self.overlay.stubs = self.by_hand.isChecked(), None
            self.show_interface(self.interface, fly=was_by_hand)
            if not was_by_hand and self.overlay.stubs:
                self.overlay.slice_through()
        self.jobs.say(self._status(result))
        self.review.follow(earlier)

    def _status(self, result: Stitching) -> str:
        assert self.session.output
        warnings = result.warnings
        said = warnings if len(warnings) <= 3 else [*warnings[:2], f"{len(warnings) - 2} more go into the run record."]
        if result.decisions:
            kept = workflow.Beside.of(self.session.output).decisions
            said.append(f"{counted(len(result.decisions), 'decision')}, kept in {kept}. Save… writes the network.")
        return "\n".join(said)

    def _row_clicked(self, row: int, _column: int) -> None:
        self.review.clear()
        self.show_interface(row)

    def _mode_clicked(self) -> None:
        self.review.clear()
        self._set_mode()
        self.draw(fly=True)

    def _clicked(self, click: Click) -> None:
        if self.isVisible() and self.overlay.active and not self.jobs.busy and (end := self.overlay.pick(click)):
            if self.by_hand.isChecked():
                self.aligning.clicked(end)
            else:
                self.review.clicked(self.interface, end, only_look="Shift" in click.modifiers)

    def _enable(self, *_: object) -> None:
        for button in (self.stitch_button, self.open_button, self.offer_button):
            button.setEnabled(not self.jobs.busy)
        for widget in (self.save_button, self.network_button, self.volume_button, self._results):
            widget.setEnabled(self.session.result is not None and not self.jobs.busy)

    def _ask_open(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Open a stitched network", "", _LINES)[0]:
            self.open(Path(name))

    def _ask_save(self) -> None:
        start = self.session.output if self.session.sources else "stitched.csv"
        if name := QFileDialog.getSaveFileName(self, "Save the network", str(start), _LINES)[0]:
            self.save(Path(name))

    def _ask_volume(self) -> None:
        if name := QFileDialog.getSaveFileName(self, "Save the tomograms", "stitched.mrc", "Volumes (*.mrc *.zarr)")[0]:
            self.save_volume(Path(name))


def _names(result: Stitching) -> list[str]:
    return [section.name for section in result.sections]
