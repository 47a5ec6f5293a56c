"""The Stitch dock: it lays out the parts, and decides whether the canvas shows an interface or the network."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.actions import SHARED
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.empty import Invitation
from napari_mtcryo.gui.form import ParameterForm
from napari_mtcryo.gui.layers import unwrapped
from napari_mtcryo.gui.lines import Click, on_click
from napari_mtcryo.gui.stitch import files
from napari_mtcryo.gui.stitch.actions import ACTIONS
from napari_mtcryo.gui.stitch.aligning import AligningPanel
from napari_mtcryo.gui.stitch.interfaces import Interfaces, same_sections
from napari_mtcryo.gui.stitch.network import Network
from napari_mtcryo.gui.stitch.offer import Offer, OfferPanel
from napari_mtcryo.gui.stitch.overlay import Overlay
from napari_mtcryo.gui.stitch.review import ReviewPanel
from napari_mtcryo.gui.stitch.sections import SectionList
from napari_mtcryo.gui.stitch.session import Session
from napari_mtcryo.gui.widgets import Fold, options_fold, row, set_role
from napari_mtcryo.stitching import Stitching, StitchParameters
from napari_mtcryo.workflows import stitch as workflow


class StitchDock(Dock):
    title, leads_to = "Stitch", ("Measure",)
    invitation = Invitation("Open or trace the lines of two or more serial sections, and press Stitch.", "sections")
    keyed_actions = (*SHARED, *ACTIONS)

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.session = Session(self.jobs)
        self._shown: Stitching | None = None
        self._stood_aside, self._ndisplay = False, 2
        """Whether another dock has the canvas, and how many dimensions it showed before."""
        self._handed_on = False
        self.sections, self.options = SectionList(self.viewer), ParameterForm(StitchParameters)
        self.main_button = self.make_main_button("Stitch", "Register and link the ticked sections.", self.stitch)
        self.network_button = self.button("Network", "Show the whole network as a layer of lines.", self.show_network)
        self.save_button = self.make_save_button(
            "Write the network, its links and its transforms.", partial(files.ask_save, self)
        )
        self.open_button = self.button(
            "Open…", "Go on with a network that was stitched earlier.", partial(files.ask_open, self)
        )
        self.volume_button = self.button(
            "Save registered tomograms…",
            "Write them as one MRC or OME-Zarr volume.",
            partial(files.ask_save_volume, self),
        )
        self.offer_button = self.button(
            "Review the links", "Open the sections, with their decisions.", self._take_offer
        )
        self.offered = OfferPanel(self.viewer, self.offer_button)
        self.overlay, self.network = Overlay(self.viewer), Network(self.viewer, self.session)
        self.review, self.aligning = ReviewPanel(self), AligningPanel(self)
        self.interfaces = Interfaces(self)
        self._fold = Fold("Sections, bottom first", "Which layers are stitched, and in what order.", self.sections)
        buttons = row(self.main_button, self.network_button, self.save_button, self.open_button)
        options = options_fold(self.options, self.volume_button)
        self.lay_out(self.offered, self._fold, buttons, self.interfaces, options, stretching=self.interfaces)

        self.session.changed.connect(self._result_changed)
        self.jobs.busy_changed.connect(self._enable)
        for signal in (self.sections.changed, self.offered.changed):
            signal.connect(self._inputs_changed)
        self.sections.changed.connect(self._forget_deleted, Qt.ConnectionType.QueuedConnection)
        # Queued, because the tab that comes and the tab that goes say so in either order.
        self.desk.sight_changed.connect(self._share_canvas, Qt.ConnectionType.QueuedConnection)
        self._stop_clicks = on_click(self.viewer, self._clicked)
        self.closing.connect(self._clear_window)
        for layer in self.viewer.layers:
            self.offered.notice(layer)
        self._inputs_changed()

    def stitch(self) -> None:
        """Stitch the ticked sections, or with none, those of the network on offer."""
        if (offer := self.offered.current) and not self.sections.used:
            chosen = offer.stored.parameters.model_copy(update=self.options.value().model_dump(exclude_defaults=True))
            files.open_stored(self, replace(offer.stored, parameters=chosen), offer.tomograms, offer.layers)
        else:
            self.session.solve(self.sections.used, self.options.value())

    def offer(self, output: Path, tomograms: Sequence[Volume | None], layers: Sequence[Any]) -> None:
        """Show a button that opens a stored result, which `layers` show already. They are hidden during the review."""
        self.offered.make(Offer(workflow.Stored.read(output), tomograms, [unwrapped(layer) for layer in layers]))

    def step_history(self, back: bool) -> None:
        self.session.undo() if back else self.session.redo()

    def show_network(self, then: Callable[[], object] = lambda: None) -> None:
        result = self.session.current()

        def done(lines: Lines) -> None:
            self._put_interface_away()
            self.network.show(lines)
            then()

        self.jobs.start(lambda _: result.lines, done)

    @property
    def holds_canvas(self) -> bool:
        return self.overlay.active

    def result_layer(self) -> Any:
        return self.network.layer

    def go_on_to(self, title: str) -> None:
        self.show_network(then=partial(super().go_on_to, title))

    def _take_offer(self) -> None:
        if self.offered.current:
            files.open_stored(self, *self.offered.current)

    def _result_changed(self) -> None:
        result, earlier = self.session.solved, self._shown
        self._shown = result
        self.offered.withdraw()
        self._enable()
        if earlier is None or not same_sections(earlier, result):
            self._fold.toggle.setChecked(False)
        self._stood_aside = self._handed_on = False
        self._say_how_it_stands(result)
        self.interfaces.follow(earlier)
        self._share_canvas()

    def _say_how_it_stands(self, result: Stitching) -> None:
        assert self.session.output
        warnings, kept = result.warnings, workflow.Beside.of(self.session.output).decisions
        said = warnings if len(warnings) <= 3 else [*warnings[:2], f"{len(warnings) - 2} more go into the run record."]
        if result.decisions:
            said = [*said, f"{counted(len(result.decisions), 'decision')} kept. Save… writes the network."]
        self.jobs.say("\n".join(said), f"Decisions are kept in {kept}")

    def _share_canvas(self) -> None:
        """Leave the canvas to another dock that has covered this one, with the network up to date for it."""
        self._forget_deleted()
        if self.session.result is None:
            return
        others = {dock.title for dock in self.desk.docks} - {self.title}
        if self.seen and self._stood_aside:
            self._stood_aside = self._handed_on = False
            self.viewer.dims.ndisplay = self._ndisplay
            self.interfaces.show_interface(self.interfaces.number)
        elif not self.seen and others and not self.jobs.busy:
            if not self._stood_aside:
                self._stood_aside, self._ndisplay = True, self.viewer.dims.ndisplay
                self._put_interface_away()
                if self.network.layer is not None:
                    self._leave_network(show=False)
            if others & set(self.leads_to) and not self._handed_on:
                self._handed_on = True
                self._leave_network(show=True)

    def _forget_deleted(self) -> None:
        """Drop a result whose sections have all been deleted, so that it turns up in no other work."""
        if self.session.result and not any(entry.layer in self.viewer.layers for entry in self.session.entries):
            self.session.forget()
            self._shown, self._stood_aside = None, False
            self._put_interface_away()
            self.interfaces.hide()
            self._inputs_changed()

    def _leave_network(self, show: bool) -> None:
        with suppress(InputError):  # a section has been edited, so there is no network until Stitch is pressed
            (self.network.show if show else self.network.update)(self.session.current().lines)

    def _put_interface_away(self) -> None:
        self.review.clear()
        self.overlay.hide()

    def _clear_window(self) -> None:
        self._stop_clicks()
        self.desk.sight_changed.disconnect(self._share_canvas)
        self.overlay.close()
        self._forget_deleted()
        if not self._handed_on:
            self._leave_network(show=True)
        self.session.changed.disconnect(self._result_changed)

    def _clicked(self, click: Click) -> None:
        if self.seen and not self.jobs.busy:
            self.guarded(self.interfaces.clicked)(click)

    def _inputs_changed(self) -> None:
        self._enable()
        if self.session.result is None and not self.jobs.busy:
            count = len(self.sections.used)
            self._fold.toggle.setChecked(bool(self.sections.entries))
            self.jobs.say("Check the order, and press Stitch." if count > 1 else "")

    def _enable(self, *_: object) -> None:
        idle, ready = not self.jobs.busy, len(self.sections.used) > 1 or self.offered.current is not None
        self.empty.setVisible(not ready and self.session.result is None)
        self.main_button.setEnabled(idle and ready)
        takes_offer = self.offered.current is not None and not self.sections.used  # so both buttons do the same
        set_role(self.offer_button, "main" * takes_offer)
        set_role(self.main_button, "main" * (not takes_offer))
        for button in (self.open_button, self.offer_button):
            button.setEnabled(idle)
        results = self.save_button, self.network_button, self.volume_button, self.interfaces
        for widget in (*results, *self.next_buttons.values()):
            widget.setEnabled(idle and self.session.result is not None)
