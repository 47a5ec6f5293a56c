"""The chapters of the latest result: their plots, their statements, and saving them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QWidget

from napari_mtcryo.core.findings import Chapter, Plot
from napari_mtcryo.core.headings import counted
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.gui.actions import SAVE
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.lines import Document
from napari_mtcryo.gui.measure.plot_view import PlotView
from napari_mtcryo.gui.widgets import Choice, column, plain_label, row
from napari_mtcryo.io.files import replacing
from napari_mtcryo.io.plots import plot_svg

Save = Callable[[Path, Progress], Path]
"""Writes a report into a folder, off the main thread, and returns its path."""


class Source(NamedTuple):
    """The document that a result is about, and its lines at that time."""

    document: Document
    lines: Lines


class Results(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__(visible=False)
        self._dock = dock
        self._chapters: Sequence[Chapter] = ()
        self._plots: list[Plot] = []
        self._source: Source | None = None
        self._chosen: Document | None = None
        self.stale = plain_label("The lines have changed since. These results are of the earlier ones.", "warning")
        self.choice = Choice("Which plot is shown.")
        self.view, self.caption, self.statements = PlotView(), plain_label(), plain_label()
        self.report_button = dock.button("Save report…", "Write the report, tables and plots.", self._save_report, SAVE)
        self.plot_button = dock.button("Save plot…", "Write this plot as SVG.", self._save_plot)
        buttons = row(self.report_button, self.plot_button)
        column(self.stale, self.choice, self.view, buttons, self.caption, self.statements, into=self)
        self.choice.currentIndexChanged.connect(self._show_plot)
        self.view.picked.connect(self._pick)
        self.view.dropped.connect(lambda: self._select([]))

    @property
    def plot(self) -> Plot:
        return self._plots[self.choice.currentIndex()]

    def show_chapters(self, chapters: Sequence[Chapter], save: Save, source: Source | None = None) -> None:
        if self._source:
            self._source.document.changed.disconnect(self._check_source)
        if source:
            source.document.changed.connect(self._check_source)
        self._save, self._source, shown_before = save, source, self.choice.currentText()
        self.choice.clear()
        self._chapters = chapters
        self._plots = [plot for chapter in chapters for plot in chapter.plots]
        self.choice.addItems([plot.title for plot in self._plots])
        self.choice.setCurrentText(shown_before)
        for widget in (self.choice, self.view, self.caption, self.plot_button):
            widget.setVisible(bool(self._plots))
        self._show_statements()
        self._check_source()
        self.follow(self._chosen)
        self.report_button.setEnabled(not self.isHidden())

    def follow(self, chosen: Document | None) -> None:
        """Show a result only while the lines that it is about are the chosen ones."""
        self._chosen = chosen
        self.setVisible(bool(self._chapters) and (self._source is None or self._source.document is chosen))

    def _show_statements(self) -> None:
        """Those that belong to the plot come first, where they are in sight."""
        chapters = sorted(self._chapters, key=lambda chapter: not (chapter.plots and self.plot in chapter.plots))
        self.statements.setText("\n\n".join(" ".join(chapter.statements) for chapter in chapters))

    def _check_source(self) -> None:
        self.stale.setVisible(self._source is not None and self._source.document.lines is not self._source.lines)

    def _show_plot(self, index: int) -> None:
        if index >= 0:
            self.view.show_plot(self.plot)
            hint = "Drag across the plot to select lines." * bool(self.plot.spans and self._source)
            self.caption.setText(f"{self.plot.caption} {hint}".strip())
            self._show_statements()

    def _pick(self, low: float, high: float) -> None:
        if self._source and self.plot.spans:
            self._select(self._source.lines.ids[self.plot.spans.rows_between(low, high)].tolist())

    def _select(self, ids: list[int]) -> None:
        if self._source:
            self._source.document.select(ids)
            self._dock.jobs.say(f"Selected {counted(len(self._source.document.selection), 'line')}.")

    def _save_report(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Folder for the report"):
            save = self._save
            self._dock.jobs.start(lambda progress: save(Path(folder), progress), self._open_report, saving=True)

    def _open_report(self, path: Path) -> None:
        self._dock.jobs.say(f"Saved the report in {path.parent.name}.", path)
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(path.resolve())))

    def _save_plot(self) -> None:
        if name := QFileDialog.getSaveFileName(self, "Save the plot", f"{self.plot.name}.svg", "SVG (*.svg)")[0]:
            with replacing(Path(name)) as temporary:
                temporary.write_bytes(plot_svg(self.plot))
            self._dock.jobs.say(f"Saved the plot as {Path(name).name}.", name)
