"""The Trace dock: choose a tomogram and press one button."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFormLayout, QHBoxLayout, QLabel, QLineEdit, QSlider, QWidget

from napari_mtcryo import io, tracing
from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.dock import Dock, LayerChoice, folded, is_tomogram
from napari_mtcryo.gui.form import ParameterForm
from napari_mtcryo.gui.lines import Document, document_of, show_lines
from napari_mtcryo.gui.volumes import give_voxel_size, image_layer_data, volume_of
from napari_mtcryo.io.record import run_record
from napari_mtcryo.tracing import TraceParameters

if TYPE_CHECKING:
    from napari_mtcryo.tracing import Tracing

TRACING = "mtcryo_tracing"
"""The key of a lines layer's metadata under which its `Tracing` lies."""
PREVIEW_NM = 600.0
_NO_VOXEL_SIZE = "This tomogram does not state its voxel size. Fill it in, then press Trace."


class TraceDock(Dock):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._document: Document | None = None
        self._results: dict[tuple[Any, bool], list[Any]] = {}
        """The layers made from a tomogram's layer, by a preview or not. The next tracing of it replaces them."""

        self.tomogram = LayerChoice(self.viewer, is_tomogram)
        self.voxel_size = QLineEdit(toolTip="The size of a voxel in nm. Leave it empty to use the layer's own.")
        self.trace_button = self.button("Trace", "Trace the whole tomogram.", lambda: self._start(preview=False))
        self.preview_button = self.button(
            "Preview", f"Trace {PREVIEW_NM:.0f} nm around the middle of the view.", lambda: self._start(preview=True)
        )
        self.sensitivity = QSlider(Qt.Orientation.Horizontal, maximum=100, value=50, pageStep=5)
        self.sensitivity.setToolTip(TraceParameters.model_fields["sensitivity"].description)
        self._sensitivity_shown = QLabel("0.50")
        self.options = ParameterForm(TraceParameters, leave_out=["sensitivity"])
        self.mask = LayerChoice(self.viewer, lambda layer: isinstance(layer, Labels | Image), "everywhere")
        self.mask.setToolTip("Trace only where this layer is above zero.")
        self.options.layout().insertRow(1, "Where to look", self.mask)

        form, buttons, slider = QFormLayout(), QHBoxLayout(), QHBoxLayout()
        buttons.addWidget(self.trace_button, 2)
        buttons.addWidget(self.preview_button, 1)
        slider.addWidget(self.sensitivity)
        slider.addWidget(self._sensitivity_shown)
        form.addRow("Tomogram", self.tomogram)
        form.addRow("Voxel size (nm)", self.voxel_size)
        form.addRow(buttons)
        form.addRow("Sensitivity", slider)
        top = QWidget()
        top.setLayout(form)
        self.column.addWidget(top)
        self.column.addWidget(folded("Options", self.options))

        self.tomogram.changed.connect(self._tomogram_changed)
        self.sensitivity.valueChanged.connect(self._rethreshold)
        self.jobs.busy_changed.connect(self._enable)
        self.viewer.layers.events.removed.connect(self._forget)
        self._tomogram_changed()

    def _enable(self, *_: object) -> None:
        for button in (self.trace_button, self.preview_button):
            button.setEnabled(self.tomogram.layer is not None and not self.jobs.busy)

    def _forget(self, event: Any) -> None:
        """Hold on to no deleted layer, since its fields are large."""
        self._results = {
            key: [layer for layer in layers if layer is not event.value]
            for key, layers in self._results.items()
            if key[0] is not event.value
        }
        if self._document and self._document.layer is event.value:
            self._document = None

    def _tomogram_changed(self) -> None:
        self._enable()
        self.voxel_size.clear()
        self.voxel_size.setPlaceholderText("")
        if self.tomogram.layer is None:
            self.jobs.say("Open a tomogram, or try File > Open Sample > mtcryo.")
            return
        with self.reporting():
            try:
                self.voxel_size.setPlaceholderText(f"{volume_of(self.tomogram.layer).voxel_size_nm[2]:.4g}")
                self.jobs.say("Press Trace.")
            except MissingVoxelSize:
                self.voxel_size.setPlaceholderText("needed")
                self.jobs.say(_NO_VOXEL_SIZE)

    def _volume(self) -> Volume:
        """Return the chosen tomogram. A typed voxel size is given to its layer, so that the lines lie on it."""
        layer, text = self.tomogram.layer, self.voxel_size.text().strip()
        try:
            return give_voxel_size(self.viewer, [layer, self.mask.layer], text) if text else volume_of(layer)
        except MissingVoxelSize:
            raise InputError(_NO_VOXEL_SIZE) from None

    def _mask(self, volume: Volume) -> Volume | None:
        layer = self.mask.layer
        if layer is None:
            return None
        if tuple(layer.data.shape) == volume.shape:
            return Volume(layer.data, volume.voxel_size_nm, volume.origin_nm)
        return volume_of(layer)

    def _middle_of_view(self) -> np.ndarray:
        """Return the index in the tomogram at which the viewer is looking."""
        middle, shown = np.array(self.viewer.dims.point, float), list(self.viewer.dims.displayed)
        middle[shown] = self.viewer.scene.camera.center[-len(shown) :]
        return np.array(self.tomogram.layer.world_to_data(middle))

    def _start(self, preview: bool) -> None:
        layer, parameters = self.tomogram.layer, self.options.value(sensitivity=self.sensitivity.value() / 100)
        index, volume = self._middle_of_view(), self._volume()
        mask, began = self._mask(volume), time.perf_counter()
        middle = volume.to_nm(np.clip(index, 0, np.array(volume.shape) - 1))

        def work(progress: Any) -> "Tracing":
            region = volume.crop(middle - PREVIEW_NM / 2, middle + PREVIEW_NM / 2) if preview else volume
            return tracing.trace(region, parameters, mask, progress)

        def done(result: "Tracing") -> None:
            self._show(result, layer, volume, preview)
            notes = [f"{result.summary()} {time.perf_counter() - began:.1f} s on the {result.field.device}."]
            notes += [f"This preview covers only {PREVIEW_NM:.0f} nm around the middle of the view."] * preview
            self.jobs.say("\n".join(notes + [warning[0].upper() + warning[1:] for warning in result.warnings]))

        self.jobs.start(work, done)

    def _show(self, result: "Tracing", source: Any, volume: Volume, preview: bool) -> None:
        for layer in self._results.pop((source, True), []) + (
            [] if preview else self._results.pop((source, False), [])
        ):
            document = document_of(layer)
            if document and document.edited:
                layer.visible = False
            else:
                self.viewer.layers.remove(layer)
        name = source.name + " preview" * preview
        data, options, _ = image_layer_data(result.field.score, f"{name} score")
        looks = {"contrast_limits": (20, 60), "colormap": "inferno", "blending": "additive", "visible": False}
        score = self.viewer.add_image(data, **options | looks, metadata={"mtcryo_derived": True})
        self._placed = lambda lines: io.on_tomogram(lines, volume, source.name)
        self._document = show_lines(self.viewer, self._selected(result), f"{name} lines")
        inputs = [Path(source.source.path)] if source.source.path else []
        record = run_record("trace", inputs, result.parameters, result.estimates, result.warnings)
        self._document.layer.metadata.update({TRACING: result, "mtcryo_record": record})
        self._results[source, preview] = [score, self._document.layer]

    def _selected(self, result: "Tracing") -> Lines:
        return self._placed(result.select(self.sensitivity.value() / 100))

    def _rethreshold(self) -> None:
        sensitivity, document = self.sensitivity.value() / 100, self._document
        self._sensitivity_shown.setText(f"{sensitivity:.2f}")
        if document is None:
            return
        if document.edited:
            self.jobs.say("These lines have been corrected by hand, so the slider leaves them alone.")
            return
        metadata = document.layer.metadata
        document.replace(self._selected(metadata[TRACING]), "Change the sensitivity")
        metadata["mtcryo_record"]["parameters"]["sensitivity"] = sensitivity
        self.jobs.say(metadata[TRACING].summary(sensitivity))
