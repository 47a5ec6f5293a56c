"""The tab that finds the tracing settings which best reproduce corrected lines."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtWidgets import QFileDialog

from napari_mtcryo.analysis import CompareParameters
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.form import ParameterForm
from napari_mtcryo.gui.layers import TRACING, LayerChoice, is_tomogram
from napari_mtcryo.gui.measure.comparing import evaluation_saver
from napari_mtcryo.gui.measure.results import Results
from napari_mtcryo.gui.measure.tab import Tab, files_of, source_of
from napari_mtcryo.gui.volumes import volume_of
from napari_mtcryo.gui.widgets import plain_label, row
from napari_mtcryo.tracing import TraceParameters

if TYPE_CHECKING:
    from napari_mtcryo.workflows.sweep import Sweep

_HELP = "The lines above are taken as correct. If only a region is, select lines that span it."


class TuningTab(Tab):
    def __init__(self, dock: Dock, lines: LayerChoice, results: Results, comparing: ParameterForm) -> None:
        super().__init__(dock, lines, results)
        self.sweep: Sweep | None = None
        self._comparing = comparing
        self.tomogram = LayerChoice(self.viewer, is_tomogram, "The tomogram that the lines were traced in.")
        self.options = ParameterForm(TraceParameters, leave_out=set(TraceParameters.model_fields) - {"preset"})
        self.main_button = dock.make_main_button("Tune", "Try many settings on one score field.", self._start)
        self.save_button = dock.button("Save settings…", "Write the best for mtcryo trace --settings.", self._save)
        self.save_button.setEnabled(False)
        self.add(plain_label(_HELP), ("Tomogram", self.tomogram), self.options, row(self.main_button, self.save_button))
        lines.changed.connect(self._lines_changed)
        self._lines_changed()

    def _stored(self) -> Any:
        """Return the tracing that the chosen lines came from, if it was made in this window."""
        return self.lines.layer and self.lines.layer.metadata.get(TRACING)

    def _lines_changed(self) -> None:
        self.tomogram.choose_tomogram_of(self.lines.layer)
        self.show_rows(not self._stored(), self.tomogram, self.options)

    def _start(self) -> None:
        source, stored, name = source_of(self.lines.layer), self._stored(), self.lines.layer.name
        if not stored and self.tomogram.layer is None:
            raise InputError("Open the tomogram that these lines belong to.")
        data, start = (
            (stored.field, stored.parameters) if stored else (volume_of(self.tomogram.layer), self.options.value())
        )
        selected = source.lines.take(np.isin(source.lines.ids, source.document.selection))
        box = selected.packed.points if len(selected) else None
        comparing: CompareParameters = self._comparing.value()

        def work(progress: Progress) -> "Sweep":
            from napari_mtcryo.workflows.sweep import sweep

            return sweep(data, source.lines, box, start, comparing.radius_nm, progress)

        def done(result: "Sweep") -> None:
            self.sweep = result
            self.save_button.setEnabled(True)
            save = evaluation_saver([result.chapter], f"Tracing to match {name}", files_of(source), comparing)
            self.results.show_chapters([result.chapter], save)

        self.jobs.start(work, done, needs=[source.document.layer, None if stored else self.tomogram.layer])

    def _save(self) -> None:
        name = QFileDialog.getSaveFileName(self, "Save the settings", "settings.toml", "TOML (*.toml)")[0]
        if name and self.sweep:
            self.sweep.save(Path(name))
            self.jobs.say(f"Saved the settings as {Path(name).name}.", name)
