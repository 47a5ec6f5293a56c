"""The review panel: what is in doubt, the candidates of one end, and the answers."""

from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy, QWidget

from napari_mtcryo import stitching, tracing
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.editing.absorbing import absorb
from napari_mtcryo.gui.actions import REDO, UNDO, ActionButton, button_grid
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.stitch.actions import ACCEPT, NO_PARTNER, SKIP, TRACE
from napari_mtcryo.gui.stitch.evidence import CANDIDATE_COLOURS, BeliefPlot, FacePicture
from napari_mtcryo.gui.stitch.overlay import Mark
from napari_mtcryo.gui.widgets import Choice, column, plain_label, row
from napari_mtcryo.stitching import End, Question, Stitching
from napari_mtcryo.stitching.review import Candidate

if TYPE_CHECKING:
    from napari_mtcryo.gui.stitch.dock import StitchDock

_LISTED = 200
_KINDS = {"critical": "Critical", "doubtful": "In doubt", "likely": "Likely", "unmatched": "No partner"}


class ReviewPanel(QWidget):
    def __init__(self, dock: "StitchDock") -> None:
        super().__init__()
        self._dock, self._session = dock, dock.session
        self.questions: list[Question] = []
        self.candidates: list[Candidate] = []
        self.current: tuple[int, End] | None = None
        """The interface and the end under review."""
        self._skipped: set[End] = set()

        self.kind = Choice("Which questions are listed.")
        self.kind.addItems(["Links in doubt", "Ends with no partner"])
        self.question_list = QListWidget(toolTip="The worst come first. Click one to fly there.")
        self.candidate_list = QListWidget()
        self.candidate_list.setToolTip("Click the right partner, here or in the canvas, or press its number.")
        self.about = plain_label(role="strong")
        self.faces, self.plot = (FacePicture(top=True), FacePicture(top=False)), BeliefPlot()
        buttons = [ActionButton(action, dock.run) for action in (ACCEPT, NO_PARTNER, SKIP, TRACE, UNDO, REDO)]
        self.accept_button, self.none_button, self.skip_button, self.trace_button, *_ = buttons
        self.undo_button, self.redo_button = buttons[4:]
        for widget in (self.question_list, self.candidate_list):
            widget.setMinimumHeight(80)
            widget.setMaximumHeight(150)
            widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            widget.setIconSize(QSize(12, 12))
            widget.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._plotting = JobBar()
        self._plotting.hide()
        lists = self.kind, self.question_list, self.about, self.candidate_list
        column(*lists, button_grid(buttons), row(*self.faces), self.plot, self._plotting, into=self)
        for widget in (self.question_list, self.candidate_list):
            self.layout().setStretchFactor(widget, 1000)
        self.layout().addStretch(1)
        self.kind.currentIndexChanged.connect(self._kind_chosen)
        self.question_list.clicked.connect(dock.guarded(lambda index: self.ask(index.row())))
        self.candidate_list.clicked.connect(dock.guarded(lambda index: self.answer_by_rank(index.row())))

    @property
    def _result(self) -> Stitching:
        return self._session.solved

    def refresh(self) -> None:
        """List the questions of the present result."""
        source = stitching.unmatched if self.kind.currentIndex() else stitching.questions
        found = source(self._result, _LISTED + len(self._skipped))
        self.questions = sorted(found, key=lambda question: question.end in self._skipped)
        self.question_list.clear()
        self.question_list.addItems([f"{_KINDS[each.kind]}: {self._name(each.end)}" for each in self.questions])
        self.skip_button.setEnabled(bool(self.questions))
        self.undo_button.setEnabled(self._session.history.can_undo)
        self.redo_button.setEnabled(self._session.history.can_redo)

    def _kind_chosen(self) -> None:
        self.refresh()
        if not self.current:
            self.clear()

    def ask(self, row: int) -> None:
        if row < len(self.questions):
            self.show_end(self.questions[row].interface, self.questions[row].end)
        else:
            self.clear()

    def clear(self) -> None:
        self.current, self.candidates = None, []
        self._plotting.cancel()
        empty = "No end is waiting for a partner." if self.kind.currentIndex() else "No link is in doubt."
        choose = "Choose an item, or click an end in the canvas."
        self.about.setText(choose if self.questions else f"{empty} Click any end in the canvas to check it.")
        for button in (self.accept_button, self.none_button, self.trace_button):
            button.setEnabled(False)
        self.candidate_list.clear()
        for widget in (self.plot, *self.faces):
            widget.hide()
        if self._dock.overlay.active:
            self._dock.overlay.mark([])

    def show_end(self, interface: int, end: End, fly: bool = True) -> None:
        result, overlay = self._result, self._dock.overlay
        self._dock.interfaces.show_interface(interface, fly=False)
        self.current, self.candidates = (interface, end), stitching.candidates(result, interface, end)
        rows = [row for row, question in enumerate(self.questions) if question.end == end]
        self.question_list.setCurrentRow(rows[0] if rows else -1)
        self.about.setText(f"Where does {self._name(end)} go on?")
        for button in (self.accept_button, self.none_button):
            button.setEnabled(True)
        self.candidate_list.clear()
        present, decided = _partner(result, interface, end), end in result.rulings.partners
        marks = [Mark(result.frame.tips_nm[end.section][end.tip], end=end)]
        for rank, (other, probability) in enumerate(self.candidates):
            text = f"{rank + 1}.  {probability:.0%}  {self._name(other) if other else 'no partner'}"
            item = QListWidgetItem(text + ("  (decided)" if decided else "  (as it stands)") * (other == present))
            colour = CANDIDATE_COLOURS[rank % len(CANDIDATE_COLOURS)]
            item.setData(Qt.ItemDataRole.DecorationRole, QColor(colour))
            self.candidate_list.addItem(item)
            if other and (rank < 3 or probability >= 0.005):
                marks.append(Mark(result.frame.tips_nm[other.section][other.tip], colour, other))
        alone = self.candidates[0].end is None
        if alone:
            there, place, _ = stitching.continuation(result, interface, end)
            marks.append(Mark(result.transforms[there](place), CANDIDATE_COLOURS[0]))
        overlay.mark(marks)
        if fly:
            furthest = max(np.abs(mark.position_nm - marks[0].position_nm).max() for mark in marks)
            overlay.look_at(marks[0].position_nm, 500.0 if furthest < 220 else 1000.0)
        self.trace_button.setEnabled(alone)
        self.plot.hide()
        self._plotting.cancel()
        if rows and self.questions[rows[0]].kind == "critical":  # the plot means propagating again, which can be slow
            self._plotting.start(lambda _: stitching.oscillation(result, end), self._plot_beliefs)
        for section, face in enumerate(self.faces, interface):
            face.show_face(result, section, self._session.entries[section].volume(), marks)

    def _plot_beliefs(self, beliefs: dict[End | None, Any]) -> None:
        self.plot.show_beliefs({k: beliefs[each.end] for k, each in enumerate(self.candidates) if each.end in beliefs})

    def clicked(self, interface: int, end: End, only_look: bool) -> None:
        """Link an end across the interface to the one under review. Any other comes under review itself."""
        if self.current and self.current[0] == interface and self.current[1].section != end.section and not only_look:
            self.answer(end)
        else:
            self.show_end(interface, end, fly=False)

    def answer_by_rank(self, rank: int) -> None:
        if rank < len(self.candidates):
            self.answer(self.candidates[rank].end)

    def answer(self, partner: End | None) -> None:
        if self.current:
            end = self.current[1]
            self._session.decide(
                self._result.decision("link", end, partner) if partner else self._result.decision("no partner", end)
            )

    def follow(self, earlier: Stitching | None) -> None:
        """Show a new result: the next question after an answer to one, and the end concerned after an undo."""
        result, asked = self._result, self.current and any(each.end == self.current[1] for each in self.questions)
        same = earlier is not None and earlier.frame is result.frame
        if not same:
            self._skipped.clear()
        self.refresh()
        if earlier is None or not same:
            self.clear()
        elif len(result.decisions) < len(earlier.decisions):
            changed = sorted({end for end, _ in earlier.rulings.partners.items() ^ result.rulings.partners.items()})
            shown = [(k, end) for end in changed for k in (end.section, end.section - 1) if _faces(result, k, end)]
            self.show_end(*shown[0]) if shown else self.clear()
        elif asked:
            self.ask(0)
        elif self.current:
            self.show_end(*self.current, fly=False)

    def skip(self) -> None:
        if self.current:
            self._skipped.add(self.current[1])
            if self._skipped >= {question.end for question in self.questions}:
                self._skipped = {self.current[1]}
            self.refresh()
        self.ask(0)

    def trace(self) -> None:
        """Trace from where the tube should go on, add it to that section's lines, and stitch again."""
        if not self.current or not self.trace_button.isEnabled():
            return
        there, place, heading = stitching.continuation(self._result, *self.current)
        entry = self._session.entries[there]
        volume, document = entry.volume(), entry.document
        if volume is None or document is None:
            raise InputError(f"Open the tomogram of {entry.name}, and choose it under the list of sections.")

        def done(path: np.ndarray | None) -> None:
            added = absorb(document.lines, path) if path is not None else None
            if added and added.ids:
                document.edit(added.lines, "Trace a missed tube")
                self._session.solve(self._session.entries, self._result.parameters)
            else:
                self._dock.jobs.say("The tube there is traced already." if added else "No tube was found there.")

        self._dock.jobs.start(
            lambda _: tracing.trace_from_seed(volume, place, heading=heading), done, needs=[entry.layer]
        )

    def _name(self, end: End) -> str:
        section = self._result.sections[end.section]
        return f"line {section.lines.ids[end.tip // 2]} of {section.name}"


def _partner(result: Stitching, interface: int, end: End) -> End | None:
    """Return the end to which this one is linked now."""
    links = result.links[interface]
    own, other = (links.lower, links.upper) if end.section == interface else (links.upper, links.lower)
    return next((End(2 * interface + 1 - end.section, int(tip)) for tip in other[own == end.tip]), None)


def _faces(result: Stitching, interface: int, end: End) -> bool:
    """Say whether an end lies at this interface."""
    matching = result.interfaces[interface].matching if 0 <= interface < len(result.interfaces) else None
    if matching is None:
        return False
    return end.tip in (matching.meeting.lower if end.section == interface else matching.meeting.upper).end
