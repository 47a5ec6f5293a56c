"""The lines behind a layer, with their history, selection and appearance."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from psygnal import Signal

from napari_mtcryo.core.history import History
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.layers import RECORD
from napari_mtcryo.gui.lines.colours import GREY, colours_for
from napari_mtcryo.gui.lines.index import SegmentIndex
from napari_mtcryo.io.record import run_record

PerLine = ArrayLike | Callable[["Document"], ArrayLike]
"""One value for each line, or a function that gives them afresh after every change."""

_HISTORY_BYTES = 200e6


class _State(NamedTuple):
    lines: Lines
    by_hand: bool = False
    selection: tuple[int, ...] = ()


class Document:
    """The one true copy of a layer's lines. Signals carry no arguments."""

    changed = Signal()
    """The lines are other ones."""
    selection_changed = Signal()
    looks_changed = Signal()
    """What is to be drawn differs, for whatever reason. Emitted once for each gesture."""
    saved = Signal()

    def __init__(self, lines: Lines, path: Path | str | None = None) -> None:
        self.path = Path(path) if path else None
        """The file that the lines were last read from or saved to."""
        self.layer: Any = None
        """The Vectors layer that shows the lines, once it is in a viewer."""
        self.history = History(_State(lines))
        self.index = SegmentIndex(lines)
        self._saved: Lines | None = lines
        self._touched = False
        self._colouring: Callable[[Document], NDArray[np.float32]] | None = None
        self._filter: Callable[[Document], ArrayLike] | None = None
        self._colours: NDArray[np.float32] | None = None
        self._shown: NDArray[np.bool_] | None = None

    @property
    def lines(self) -> Lines:
        return self.history.current.lines

    @property
    def edited(self) -> bool:
        """Whether a person has changed the lines since a program last gave them, saved or not."""
        return self.history.current.by_hand

    @property
    def unsaved(self) -> bool:
        """Whether a person has worked on the lines, and they differ from what was last read or saved."""
        return (self._touched or self.edited) and self.lines is not self._saved

    @property
    def in_file(self) -> bool:
        """Whether `path` holds the lines as they are now."""
        return self.path is not None and self.lines is self._saved

    @property
    def traced_in(self) -> dict[str, Any]:
        """What the lines remember of their tomogram: its name, shape, voxel size and origin, or nothing."""
        return self.lines.metadata.get("tomogram", {})

    @property
    def record(self) -> dict[str, Any]:
        """The run record to save with the lines: that of the program that made them, or one that names their file."""
        earlier = self.layer.metadata.get(RECORD) if self.layer is not None else None
        return {**(earlier or run_record("napari", [self.path] if self.path else [])), "edited": self.edited}

    def edit(self, lines: Lines, name: str, select: Iterable[int] | None = None) -> None:
        """Record a person's gesture as one undo step, and select these ids, or what is left of the selection."""
        before = self.history.current
        if lines is not before.lines:
            self._touched = True
            self.history.limit = int(np.clip(_HISTORY_BYTES / _bytes_per_step(lines), 50, 1000))
            self.history.push(_State(lines, True, _present(lines, self.selection if select is None else select)), name)
            self._moved_from(before)

    def replace(self, lines: Lines, name: str = "Replace the lines") -> None:
        """Show a program's new result. This takes an undo step only if it covers a person's work."""
        before = self.history.current
        if before.by_hand:
            self.history.push(_State(lines), name)
        else:
            self.history.amend(_State(lines))
            self._touched = False
        self._moved_from(before)

    def undo(self) -> None:
        before = self.history.current
        self.history.undo()
        self._moved_from(before)

    def redo(self) -> None:
        before = self.history.current
        self.history.redo()
        self._moved_from(before)

    def mark_saved(self, path: Path | str, lines: Lines | None = None) -> None:
        """Note that `lines`, by default the current ones, are now in this file."""
        self.path, self._saved = Path(path), self.lines if lines is None else lines
        self.saved.emit()

    def mark_unsaved(self) -> None:
        """Note that the current lines are a person's work that is in no file, as after a recovery."""
        self.history.amend(self.history.current._replace(by_hand=True))
        self._saved, self._touched = None, True
        self.changed.emit()

    @property
    def selection(self) -> tuple[int, ...]:
        """The selected ids, in the order in which they were chosen."""
        return self.history.current.selection

    def select(self, ids: Iterable[int]) -> None:
        selection = _present(self.lines, ids)
        if selection != self.selection:
            self.history.amend(self.history.current._replace(selection=selection))
            self.selection_changed.emit()
            self.looks_changed.emit()

    @property
    def colours(self) -> NDArray[np.float32]:
        """The (n, 4) colour of each line."""
        if self._colours is None:
            self._colours = self._colouring(self) if self._colouring else colours_for(self.lines.ids)
        return self._colours

    def colour_by(self, values: PerLine | None, limits: tuple[float, float] | None = None) -> None:
        """Colour the lines as `colours_for` does, or each by itself for `None`. An array leaves later lines grey."""
        if values is None:
            self._colouring = None
        elif callable(values):
            self._colouring = lambda document: colours_for(values(document), limits)
        else:
            self._colouring = self._by_id(colours_for(values, limits), GREY)
        self._colours = None
        self.looks_changed.emit()

    @property
    def shown(self) -> NDArray[np.bool_]:
        """Which lines pass the filter."""
        if self._shown is None:
            self._shown = np.asarray(self._filter(self), bool) if self._filter else np.ones(len(self.lines), bool)
        return self._shown

    def show_only(self, mask: PerLine | None) -> None:
        """Hide the other lines, or none for `None`. They stay in the document, and in files that are saved."""
        self._filter = mask if mask is None or callable(mask) else self._by_id(np.asarray(mask, bool), True)
        self._shown = None
        self.looks_changed.emit()

    def _by_id(self, values: NDArray[Any], missing: Any) -> Callable[["Document"], NDArray[Any]]:
        order = np.argsort(self.lines.ids)
        ids, table = self.lines.ids[order], np.concatenate([values[order], np.array([missing], values.dtype)])

        def look_up(document: Document) -> NDArray[Any]:
            wanted = document.lines.ids
            return table[np.where(np.isin(wanted, ids), np.searchsorted(ids, wanted), -1)]

        return look_up

    def _moved_from(self, before: _State) -> None:
        if self.lines is not before.lines:
            before.lines.forget_caches()
            self.index.follow(self.lines)
            self._colours = self._shown = None
            self.changed.emit()
        if self.selection != before.selection:
            self.selection_changed.emit()
        self.looks_changed.emit()


def _present(lines: Lines, ids: Iterable[int]) -> tuple[int, ...]:
    wanted = np.fromiter(dict.fromkeys(ids), np.int64)
    return tuple(wanted[np.isin(wanted, lines.ids)].tolist())


def _bytes_per_step(lines: Lines) -> int:
    columns = [lines.ids, *lines.attributes.values(), *lines.end_attributes.values()]
    return 1 + sum(column.nbytes for column in columns) + 8 * len(lines) * (1 + len(lines.point_attributes))
