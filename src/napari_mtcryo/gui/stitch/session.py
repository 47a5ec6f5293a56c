"""The dock's current result, with the decisions' history, which is saved at every step."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_mtcryo import io, stitching
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.history import History
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.gui.jobs import JobBar
from napari_mtcryo.gui.safety import autosave_folder
from napari_mtcryo.gui.stitch.sections import Entry
from napari_mtcryo.stitching import Decision, Stitching, StitchParameters
from napari_mtcryo.workflows.stitch import Beside, read_decisions, section_names, write_decisions, write_stitching


class Session:
    changed = Signal()

    def __init__(self, jobs: JobBar) -> None:
        self.jobs = jobs
        self.forget()

    def forget(self) -> None:
        """Start afresh. The decisions stay in their file."""
        self.result: Stitching | None = None
        self.entries: list[Entry] = []
        self.output: Path | None = None
        """Where the network is, or would be, saved. The decisions lie beside it."""
        self._working: Path | None = None
        """The decisions' file that pressing Stitch on the same sections will find. It is kept up after a save."""
        self.history: History[tuple[Decision, ...]] = History(())

    @property
    def sources(self) -> list[Path]:
        return _files(self.entries)

    @property
    def layers(self) -> list[Any]:
        """The sections' lines and tomograms."""
        return [layer for entry in self.entries for layer in (entry.layer, entry.tomogram) if layer is not None]

    @property
    def solved(self) -> Stitching:
        if self.result is None:
            raise InputError("Press Stitch first.")
        return self.result

    def current(self) -> Stitching:
        """Return the result, if the sections are still as they were when it was made."""
        for entry, section in zip(self.entries, self.solved.sections):
            if entry.document and entry.lines is not section.lines:
                raise InputError(f"{entry.name} has been edited since. Press Stitch again: the decisions are kept.")
        return self.solved

    def solve(self, entries: Sequence[Entry], parameters: StitchParameters) -> None:
        """Stitch in the background. Other sections than before bring their own decisions, if they have any."""
        if len(entries) < 2:
            raise InputError("Open and tick the lines of at least two sections.")
        files, lines, earlier = _files(entries), [entry.lines for entry in entries], self.result
        known = {entry: each.name for entry, each in zip(self.entries, earlier.sections if earlier else ())}
        fresh = section_names(files) if files else [entry.name for entry in entries]
        names = [known.get(entry, name) for entry, name in zip(entries, fresh)]
        if self.output and set(entries) & set(self.entries):
            output, decisions, working = self.output, self.history.current, self._working
        else:
            output = files[0].with_name("stitched.csv") if files else _unsaved_output(entries)
            working = Beside.of(output).decisions
            decisions = read_decisions(working) if working.exists() else ()

        def work(progress: Progress) -> Stitching:
            return stitching.stitch(
                lines, parameters, names=names, decisions=decisions, earlier=earlier, progress=progress
            )

        layers = [entry.layer for entry in entries]
        self.in_background(work, lambda result: self.adopt(result, entries, output, working), layers)

    def in_background(
        self, work: Callable[[Progress], Stitching], done: Callable[[Stitching], None], needs: Sequence[Any] = ()
    ) -> None:
        def placed(progress: Progress) -> Stitching:
            result = work(progress)
            _ = result.frame.lines, result.frame.tips_nm
            return result

        self.jobs.start(placed, done, needs=needs)

    def adopt(self, result: Stitching, entries: Sequence[Entry], output: Path, working: Path | None = None) -> None:
        if result.decisions != self.history.current or output != self.output:
            self.history = History(())
            for count, decision in enumerate(result.decisions, 1):
                self.history.push(result.decisions[:count], decision.kind)
        self.entries, self.output, self._working = list(entries), output, working
        self._show(result)

    def save(self, output: Path) -> None:
        """Write the result, after any section that is in no file as it is now, so that all can be opened again."""
        io.check_lines_path(output)
        result, entries, tomograms = self.current(), self.entries, [entry.volume() for entry in self.entries]
        sources = [_file_for(entry, output, number) for number, entry in enumerate(entries)]
        unsaved = [
            (entry.document, path, section.lines)
            for entry, path, section in zip(entries, sources, result.sections)
            if entry.document and not entry.document.in_file
        ]
        if output.resolve() in {path.resolve() for path in (*sources, *self.sources)}:
            raise InputError(f"{output} holds one of the sections. Choose another name.")

        def work(_: Progress) -> None:
            for _document, path, lines in unsaved:
                io.write_lines(path, lines)
            write_stitching(output, result, sources, tomograms=tomograms)

        def done(_: None) -> None:
            self.output = output
            for document, path, lines in unsaved:
                document.mark_saved(path, lines)
            also = f" {counted(len(unsaved), 'section')} had to be saved too." * bool(unsaved)
            written = "\n".join(map(str, [output, *(path for _, path, _ in unsaved)]))
            self.jobs.say(f"Saved {counted(len(result.lines), 'line')} as {output.name}.{also}", written)

        self.jobs.start(work, done, saving=True)

    def decide(self, decision: Decision) -> None:
        self._step(lambda: self.history.push((*self.history.current, decision), decision.kind))

    def undo(self) -> None:
        self._step(self.history.undo)

    def redo(self) -> None:
        self._step(self.history.redo)

    def _step(self, move: Callable[[], object]) -> None:
        result = self.result
        if result is None or self.output is None or self.jobs.busy:
            return
        move()
        decisions = self.history.current
        try:
            for path in dict.fromkeys(filter(None, (Beside.of(self.output).decisions, self._working))):
                write_decisions(path, decisions)
        finally:  # a decision that cannot be saved still counts, and the error says so
            realigns = any(each.kind in ("landmark", "alignment") for each in {*decisions} ^ {*result.decisions})
            if realigns or result.parameters.learn_from_decisions:
                self.in_background(lambda progress: result.with_decisions(decisions, progress), self._show)
            else:
                self._show(result.with_decisions(decisions))

    def _show(self, result: Stitching) -> None:
        self.result = result
        self.changed.emit()


def _files(entries: Sequence[Entry]) -> list[Path]:
    """Return the sections' files, or nothing unless each has one."""
    paths = [entry.path for entry in entries if entry.path]
    return paths if len(paths) == len(entries) else []


def _file_for(entry: Entry, output: Path, number: int) -> Path:
    """Return where a section's lines are, or are to be put. The file that they were first read from never changes."""
    path = entry.path
    if path is None:
        return output.with_name(f"{output.stem}_sections") / f"section_{number + 1}.csv"
    if entry.document is None or entry.document.in_file or path.stem.endswith("_edited"):
        return path
    edited = path.with_name(f"{path.stem}_edited.csv")
    if edited.exists():
        raise InputError(f"{entry.name} has been edited, and {edited} exists already. Save that layer first.")
    return edited


def _unsaved_output(entries: Sequence[Entry]) -> Path:
    """Return a place among the user's data that the same lines will find again."""
    digest = hashlib.sha256(b"".join(entry.lines.packed.points[:100].tobytes() for entry in entries if entry.lines))
    return autosave_folder() / "stitching" / digest.hexdigest()[:16] / "stitched.csv"
