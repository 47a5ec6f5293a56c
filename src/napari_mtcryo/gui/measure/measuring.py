"""The tab that measures a network."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from qtpy.QtWidgets import QCheckBox, QPushButton, QSpinBox

from napari_mtcryo import analysis
from napari_mtcryo.analysis import MeasureParameters
from napari_mtcryo.core.headings import heading
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.form import ParameterForm, help_for
from napari_mtcryo.gui.layers import LayerChoice
from napari_mtcryo.gui.lines import Click, on_click
from napari_mtcryo.gui.lines.colours import GREY
from napari_mtcryo.gui.measure.colour_key import ColourKey
from napari_mtcryo.gui.measure.results import Results, Source
from napari_mtcryo.gui.measure.tab import Tab, files_of, source_of
from napari_mtcryo.gui.widgets import Choice, options_fold, plain_label, row

if TYPE_CHECKING:
    from napari_mtcryo.analysis import Measurements

CENTRES, POLES = "centres", "poles"


def clicked_position(click: Click, lines: Lines) -> NDArray[np.float64]:
    """Return the point clicked. In 3D its depth is that of the lines' ends which lie nearest to the pointer."""
    if click.scene.slab is not None or not len(lines):
        return click.position_nm
    points, offsets = lines.packed
    ends = points[np.r_[offsets[:-1], offsets[1:] - 1]] - click.position_nm
    depths = ends @ click.scene.ahead
    nearest = np.argsort((ends**2).sum(axis=1) - depths**2)[: np.clip(len(ends) // 20, 3, 200)]
    return click.position_nm + np.median(depths[nearest]) * click.scene.ahead


def _counts_text(result: "Measurements", growth_nm: float) -> str:
    """Say how many lines lie inside, cross and lie outside each ellipsoid, at the step nearest to this growth."""
    counts = result.tables["centrosome_counts"].query("length_class == 'all'")
    steps = counts.loc[(counts.growth_nm - growth_nm).abs().groupby(counts.centrosome).idxmin()]
    return "\n".join(
        f"{step.centrosome}: " * (len(steps) > 1)
        + f"{step.inside:,} inside, {step.crossing:,} crossing, {step.outside:,} outside"
        + f" at {step.growth_nm:g} nm" * (step.growth_nm != growth_nm)
        for step in steps.itertuples()
    )


class MeasuringTab(Tab):
    def __init__(self, dock: Dock, lines: LayerChoice, results: Results) -> None:
        super().__init__(dock, lines, results)
        self.measurements: Measurements | None = None
        self._layer: Any = None
        self._stop_clicks: Callable[[], None] = lambda: None
        self.centrosome = QCheckBox("Fit centrosomes", toolTip=help_for(MeasureParameters, "centrosome"))
        self.centre_button = self._click_button("Click a centre", "Fit the centrosome round a point.", CENTRES)
        self.poles_button = self._click_button("Click poles", "Mark the spindle's two poles.", POLES)
        self.clear_button = dock.button("Clear", "Forget the points that were clicked.", self._clear)
        self.main_button = dock.make_main_button("Measure", "Measure the lines.", self._start)
        self.options = ParameterForm(MeasureParameters, leave_out=["centrosome"])
        self.colour = Choice("Colour the lines by a measure, from blue (low) to red (high).")
        self.growth = QSpinBox(minimum=-20_000, maximum=20_000, singleStep=100, suffix=" nm")
        self.growth.setToolTip("Add this many nm to each semi-axis of the ellipsoid that is shown.")
        self.key, self.counts = ColourKey(), plain_label()
        self.add(
            row(self.main_button, self.centrosome),
            row(self.centre_button, self.poles_button, self.clear_button),
            options_fold(self.options),
            ("Colour by", self.colour),
            self.key,
            ("Grow ellipsoid", self.growth),
            self.counts,
        )
        self._offer_controls()
        lines.changed.connect(self._offer_controls)
        dock.seen_changed.connect(self._stop_listening)
        self.colour.activated.connect(self._recolour)
        self.growth.valueChanged.connect(self._grow)

    def hideEvent(self, event: Any) -> None:
        self._stop_listening()
        super().hideEvent(event)

    def _stop_listening(self) -> None:
        self._listen(None)

    def _click_button(self, text: str, tooltip: str, role: str) -> QPushButton:
        button = self.dock.button(text, tooltip, lambda: self._listen(role if button.isChecked() else None))
        button.setCheckable(True)
        return button

    def _listen(self, role: str | None) -> None:
        self._stop_clicks()
        self.centre_button.setChecked(role == CENTRES)
        self.poles_button.setChecked(role == POLES)
        if role:
            self._stop_clicks = on_click(self.viewer, lambda click: self._place(role, click))
            self.jobs.say("Click inside a centrosome." if role == CENTRES else "Click pole 1, then pole 2.")

    def _place(self, role: str, click: Click) -> None:
        with self.dock.reporting():
            layer, position = self.lines.layer, clicked_position(click, source_of(self.lines.layer).lines)
            earlier = self.overlays.positions_nm(layer, role)
            points = [*([] if role == POLES and len(earlier) > 1 else earlier), position]
            self.overlays.points(layer, role, points, 200, "orange" if role == CENTRES else "magenta")
            if role == CENTRES:
                self.centrosome.setChecked(True)
            if role == CENTRES or len(points) == 2:
                self._listen(None)
                self.jobs.say("Press Measure.")

    def _clear(self) -> None:
        self._listen(None)
        if self.lines.layer is not None:
            self.overlays.remove(self.lines.layer, CENTRES, POLES)

    def _start(self) -> None:
        layer, parameters = self.lines.layer, self.options.value(centrosome=self.centrosome.isChecked())
        source = source_of(layer)
        centres, poles = (self.overlays.positions_nm(layer, role) for role in (CENTRES, POLES))
        places = {"centres_nm": centres * parameters.centrosome, "poles_nm": poles}
        self.jobs.start(
            lambda progress: analysis.measure(source.lines, parameters, **places, progress=progress),
            lambda result: self._show(result, layer, source),
            needs=[layer],
        )

    def _show(self, result: "Measurements", layer: Any, source: Source) -> None:
        newly_fitted = result.centrosomes and not (self.measurements and self.measurements.centrosomes)
        self.measurements, self._layer, self._source = result, layer, source
        name, inputs = layer.name, files_of(source)

        def save(folder: Path, progress: Progress) -> Path:
            from napari_mtcryo.workflows.measure import save_measurements

            return save_measurements(result, folder, name, inputs, progress=progress)

        self.results.show_chapters(result.chapters, save, source)
        if newly_fitted:
            self.results.choice.setCurrentText(result.chapters[1].plots[0].title)
        chosen = self.colour.currentText()
        self.colour.clear()
        for column in result.tables["line_measures"]:
            self.colour.addItem(heading(column), column)
        self.colour.setCurrentText(chosen)
        if self.colour.currentIndex() > 0:
            self._recolour()
        self._offer_controls()
        self.overlays.remove(layer, "ellipsoid", "minus ends")
        if result.centrosomes:
            ends = np.concatenate([centrosome.minus_ends_nm for centrosome in result.centrosomes])
            self.overlays.points(layer, "minus ends", ends, 30, "#ff9500")
            self.growth.setSingleStep(max(round(result.parameters.shell_nm), 1))
            self.growth.setValue(0)
            self._grow()
        self.show_whole()

    def _offer_controls(self) -> None:
        """Those that act on a result are there only while its lines are the chosen ones."""
        result = self.measurements if self.measurements and self._layer is self.lines.layer else None
        self.show_rows(result is not None, self.colour)
        self.show_rows(result is not None and self.colour.currentIndex() > 0, self.key)
        self.show_rows(bool(result and result.centrosomes), self.growth, self.counts)

    def _grow(self) -> None:
        if self.measurements and self.measurements.centrosomes and self._layer in self.viewer.layers:
            self.overlays.ellipsoids(self._layer, self.measurements.centrosomes, self.growth.value())
            self.counts.setText(_counts_text(self.measurements, self.growth.value()))

    def _recolour(self) -> None:
        assert self.measurements is not None
        table, column = (
            self.measurements.tables["line_measures"].set_index("line", drop=False),
            self.colour.currentData(),
        )
        self.show_rows(column != "line", self.key)
        if column == "line":
            self._source.document.colour_by(None)
            return
        colours = np.vstack([self.key.colours(table[column].to_numpy()), GREY])  # lines drawn since have no value
        self._source.document.colour_by(lambda document: colours[table.index.get_indexer(document.lines.ids)])
