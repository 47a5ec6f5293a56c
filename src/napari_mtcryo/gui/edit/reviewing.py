"""The review queue's panel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtWidgets import QWidget

from napari_mtcryo import editing, tracing
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import arc_at
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, part
from napari_mtcryo.editing.line import Line
from napari_mtcryo.editing.review import QUESTIONS, Doubt, Review
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.edit.tracer import tracing_of
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.widgets import column, plain_label

_SPAN_NM = 500.0
_CONTEXT_NM = 250.0


class Reviewing(QWidget):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self.jobs = editor, JobBar(reports_to=editor.jobs)
        self._review: Review | None = None
        self.doubt: Doubt | None = None
        """The question that is being asked."""
        self.question, self.tally = plain_label(role="strong"), plain_label()
        self.question.setMinimumHeight(4 * self.fontMetrics().height())  # so that the buttons below stay put
        column(self.question, self.tally, self.jobs, into=self)
        editor.document_chosen.connect(self._drop)
        editor.lines_changed.connect(self._lines_changed)
        self._describe()

    def start(self) -> None:
        """Look through the lines as they are now, and go to the worst place."""
        editor, stored = self._editor, tracing_of(self._editor)
        if editor.document is None:
            raise InputError("There are no lines to review. Open or trace some first.")
        lines, layer = editor.lines, editor.image_layer
        volume = None if stored or layer is None else editor.volume()

        def work(progress: Progress) -> tuple[Review, Any, str]:
            share, traced, why = 0.0 if volume is None else 0.7, stored, "Without the tomogram"
            if volume is not None:
                try:
                    traced = tracing.trace(volume, progress=part(progress, 0, share))
                except InputError as error:
                    why = f"{error}\nSince the tomogram cannot be traced"
            if traced is None:
                note = f"{why}, missed tubes cannot be found."
                return Review(editing.find_doubts(lines, progress=progress)), None, note
            from napari_mtcryo.workflows.review import review

            return review(lines, traced, part(progress, share, 1)), traced, ""

        def done(result: tuple[Review, Any, str]) -> None:
            self._review, traced, note = result
            if not stored and layer is editor.image_layer:
                editor.tracing = traced
            self.jobs.say(note)
            self.ask()

        self.jobs.start(work, done, needs=[layer])

    def answer(self, accept: bool) -> None:
        if doubt := self._asked(answering=True):
            name = QUESTIONS[doubt.kind][1 if accept else 2].capitalize()
            self._editor.edit(f"Review: {name}", lambda lines: editing.answer(lines, doubt, accept))
            if accept and doubt.kind == "end" and doubt.proposal_nm is None:
                self._editor.choose_tool("lengthen")
                self._editor.jobs.say("Click where the tube goes. Then press Esc, and Skip for the next question.")
            else:
                self.ask()

    def skip(self) -> None:
        if (doubt := self._asked(answering=False)) and self._review:
            self._review.skip(doubt)
            self.ask()

    def ask(self) -> None:
        """Fly to the first doubt that is still open."""
        self.doubt = doubt = self._first()
        if doubt:
            self._editor.show(doubt.ids, doubt.position_nm, _course(self._editor.lines, doubt))
            self._editor.fly(doubt.position_nm, _SPAN_NM)
        self._describe()

    def undone(self, name: str) -> None:
        """Go back to the question whose answer was undone, or on from one whose answer was redone."""
        if name.startswith("Review") and self._review:
            self.ask()

    def _asked(self, answering: bool) -> Doubt | None:
        """Return the open doubt, or else show it and return `None`, so that nothing is answered unseen."""
        if self._review is None:
            raise InputError("The queue is still being built." if self.jobs.busy else "Press Review first.")
        first = self._first()
        on_show = first is not None and first.ids == self._editor.selection
        if first and first.kind == "missed":  # An empty selection does not show it.
            on_show = on_show and self._editor.proposal_nm is not None
        if first and self.doubt and first.position_nm is self.doubt.position_nm and (on_show or not answering):
            return first
        self.ask()
        return None

    def _first(self) -> Doubt | None:
        return next(self._review.pending(self._editor.lines), None) if self._review else None

    def _drop(self) -> None:
        self.jobs.cancel()
        self._review = self.doubt = None
        self._describe()

    def _lines_changed(self) -> None:
        if self._review is None:
            self._describe()

    def _describe(self) -> None:
        lines = self._editor.lines
        if self.doubt:
            question, yes, no = QUESTIONS[self.doubt.kind]
            self.question.setText(f"{question}\nAccept: {yes}. Reject: {no}.")
        else:
            self.question.setText(
                "Nothing is left to check." if self._review else "Press Review. The worst places come first."
            )
        counts = editing.checked(lines)
        left = f" {self._review.count_open(lines)} left." if self._review and self.doubt else ""
        self.tally.setText(
            f"{counts.total()} checked: {counts['accepted']} accepted, {counts['rejected']} rejected.{left}"
        )


def _course(lines: Lines, doubt: Doubt) -> NDArray[np.float64] | None:
    """Return the stretch in question, with some of the lines that lead up to it."""
    if doubt.kind in ("line", "kink", "stretch"):
        return doubt.proposal_nm
    leads = []
    for line_id, anchor in zip(doubt.ids, doubt.anchors_nm):
        line = Line.of(lines, line_id)
        line = line if arc_at(line.path, anchor) < line.length_nm / 2 else line.reversed()
        leads.append(line.between(0, min(_CONTEXT_NM, line.length_nm)).path)
    added = [] if doubt.proposal_nm is None else [doubt.proposal_nm]
    return np.vstack([lead[::-1] for lead in leads[:1]] + added + leads[1:])
