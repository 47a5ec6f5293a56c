"""What the parts of the Edit dock share: the document, the tomogram, the tool, and the spot being looked at."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from qtpy.QtCore import QObject, Qt, Signal

from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.core.geometry import arc_at, at_arc
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.editing.line import Line
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.layers import is_ours
from napari_mtcryo.gui.lines import Document, fly_to, show_lines
from napari_mtcryo.gui.volumes import volume_of


class Editor(QObject):
    """The line selected last is the current one. The pointer is a spot on it, or on a proposed line."""

    document_chosen = Signal()
    lines_changed = Signal()
    hand_changed = Signal()
    """The lines or the selection changed. Emitted once for each gesture."""
    pointer_moved = Signal()
    tomogram_chosen = Signal()
    tool_chosen = Signal()
    filter_changed = Signal()
    flown = Signal(object)

    def __init__(self, viewer: Any, jobs: JobBar, parent: QObject) -> None:
        super().__init__(parent)
        self.viewer, self.jobs = viewer, jobs
        self.document: Document | None = None
        self.image_layer: Any = None
        self.tracing: Any = None
        """Our tracer's view of the tomogram, once a review has needed it."""
        self.tool = "select"
        self.drawing: int | None = None
        """The line that the Draw tool is adding points to."""
        self.label = self.mark_label = ""
        self._pointer_nm = np.zeros(3)
        self._proposal_nm: NDArray[np.float64] | None = None
        self._announced: tuple[Lines | None, tuple[int, ...]] = (None, ())
        self._waiting: list[Callable[[], None]] = []
        # Queued, so that the next edit starts from the result of the last.
        jobs.busy_changed.connect(self._start_next, Qt.ConnectionType.QueuedConnection)
        jobs.cancel_button.clicked.connect(self._waiting.clear)

    def choose_document(self, document: Document | None) -> None:
        if self.document:
            self.document.looks_changed.disconnect(self._announce)
            self._waiting.clear()
        self.document, self.drawing = document, None
        if document:
            document.looks_changed.connect(self._announce)
        self.document_chosen.emit()
        self._announce()

    def choose_tomogram(self, layer: Any) -> None:
        self.image_layer, self.tracing = layer, None
        self.tomogram_chosen.emit()

    def choose_tool(self, tool: str) -> None:
        self.tool, self.drawing = tool, None
        self._claim_keys()
        self.tool_chosen.emit()

    @property
    def lines(self) -> Lines:
        return self.document.lines if self.document else Lines()

    @property
    def selection(self) -> tuple[int, ...]:
        return self.document.selection if self.document else ()

    @property
    def path(self) -> NDArray[np.float64] | None:
        """The course that is shown unfolded: a proposal, or else the current line."""
        if self._proposal_nm is not None or not self.selection:
            return self._proposal_nm
        return self.lines.paths[self.lines.row(self.selection[-1])]

    @property
    def proposal_nm(self) -> NDArray[np.float64] | None:
        return self._proposal_nm

    @property
    def arc_nm(self) -> float:
        """How far along `path` the pointer is."""
        return 0.0 if (path := self.path) is None else arc_at(path, self._pointer_nm)

    @property
    def pointer_nm(self) -> NDArray[np.float64] | None:
        return None if (path := self.path) is None else at_arc(path, arc_at(path, self._pointer_nm))

    def volume(self) -> Volume:
        if self.image_layer is None:
            raise InputError("This needs the tomogram. Open it, and choose it at the top of the dock.")
        try:
            return volume_of(self.image_layer)
        except MissingVoxelSize:
            raise MissingVoxelSize("This tomogram does not state its voxel size. Type it at the top.") from None

    def selected(self) -> tuple[int, ...]:
        """Return the selection, for an action that needs one."""
        if not self.selection:
            raise InputError("Select a line first, by clicking it.")
        return self.selection

    def current(self) -> Line:
        return Line.of(self.lines, self.selected()[-1])

    def nearer_end(self) -> int:
        """Return the end of the current line that is nearer to the pointer."""
        line = self.current()
        return int(arc_at(line.path, self._pointer_nm) > line.length_nm / 2)

    def selected_near(self, position_nm: NDArray[np.float64]) -> int | None:
        """Return which of the two lines selected last runs through a position, if either does."""
        for line_id in self.selection[:-3:-1]:
            path = self.lines.paths[self.lines.row(line_id)]
            if np.linalg.norm(at_arc(path, arc_at(path, position_nm)) - position_nm) < 3:
                return line_id
        return None

    def select(self, ids: Iterable[int], pointer_nm: ArrayLike | None = None) -> None:
        self.show(ids, pointer_nm, None)

    def show(self, ids: Iterable[int], pointer_nm: ArrayLike | None, proposal_nm: NDArray[np.float64] | None) -> None:
        """Select lines, and show a course that an edit could give, until the selection or the lines change."""
        if self.document:
            self._claim_keys()
            with self.document.looks_changed.paused():
                self.document.select(ids)
                self._announced = (self.lines, self.selection)
        self._proposal_nm = proposal_nm
        if pointer_nm is not None:
            self._pointer_nm = np.array(pointer_nm, float)
        self.hand_changed.emit()

    def point_at(self, position_nm: ArrayLike, fly: bool = False) -> None:
        self._pointer_nm = np.array(position_nm, float)
        self.pointer_moved.emit()
        if fly:
            self.fly(self._pointer_nm)

    def fly(self, position_nm: ArrayLike, span_nm: float | None = None) -> None:
        fly_to(self.viewer, position_nm, span_nm)
        self.flown.emit(np.array(position_nm, float))

    def edit(
        self,
        name: str,
        change: Callable[[Lines], Lines],
        select: Iterable[int] | None = None,
        pointer_nm: ArrayLike | None = None,
    ) -> None:
        """Make a change as one undo step. The first line that is added without a layer of lines makes one."""
        document = self.document or show_lines(self.viewer, self._no_lines(), "Lines")
        lines = change(document.lines)
        if pointer_nm is not None:
            self._pointer_nm = np.array(pointer_nm, float)
        self.jobs.say(f"Done: {name}." if lines is not document.lines else f"{name}: that changes nothing.")
        document.edit(lines, name, select)

    def edit_in_background(
        self,
        name: str,
        change: Callable[[Lines, Progress], tuple[Lines, list[int] | None]],
        nothing: str = "",
        pointer_nm: ArrayLike | None = None,
    ) -> None:
        """Make a change that takes long. It returns the lines and what to select.

        `nothing` is said if it changes nothing. If the lines are edited meanwhile, it starts again on the new ones.
        It waits for the changes that were asked for before it.
        """
        if self.jobs.busy:
            return self._waiting.append(partial(self.edit_in_background, name, change, nothing, pointer_nm))
        document, before = self.document, self.document.lines if self.document else self._no_lines()

        def done(result: tuple[Lines, list[int] | None]) -> None:
            if self.document is not document:
                return
            if document and document.lines is not before:
                self.edit_in_background(name, change, nothing, pointer_nm)
            elif result[0] is before:
                self.jobs.say(nothing or f"{name}: that changes nothing.")
            else:
                self.edit(name, lambda _: result[0], result[1], pointer_nm)

        needs = [self.image_layer, document and document.layer]
        self.jobs.start(lambda progress: change(before, progress), done, needs=needs)

    def _claim_keys(self) -> None:
        """Select the lines' layer, since napari's keys for any other layer that is selected come before ours."""
        selection = self.viewer.layers.selection
        if self.document and not (selection.active is not None and is_ours(selection.active)):
            selection.active = self.document.layer

    def _start_next(self) -> None:
        if self._waiting and not self.jobs.busy:
            self._waiting.pop(0)()

    def _no_lines(self) -> Lines:
        outlines = (self.volume().outline,) if self.image_layer is not None else ()
        return Lines(
            attributes={"confidence": np.zeros(0)}, end_attributes={"cut": np.zeros((0, 2), bool)}, outlines=outlines
        )

    def _announce(self) -> None:
        lines, selection = self._announced
        self._announced = (self.lines, self.selection)
        if lines is not self._announced[0]:
            self.lines_changed.emit()
        if lines is not self._announced[0] or selection != self.selection:
            self._proposal_nm = None
            self.hand_changed.emit()
