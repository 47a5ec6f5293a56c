"""The Trace dock: choose a tomogram and press one button."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QLabel, QLineEdit, QSlider

from napari_mtcryo import io, tracing
from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui import saving
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.empty import Invitation
from napari_mtcryo.gui.form import ParameterForm, help_for
from napari_mtcryo.gui.layers import DERIVED, MADE_FROM, PREVIEW, RECORD, TRACING, LayerChoice, is_tomogram
from napari_mtcryo.gui.lines import Document, document_of, show_lines
from napari_mtcryo.gui.together import lines_in, recall_voxel_sizes
from napari_mtcryo.gui.volumes import give_voxel_size, image_layer_data, volume_of
from napari_mtcryo.gui.widgets import Form, options_fold, row
from napari_mtcryo.io.record import run_record
from napari_mtcryo.tracing import TraceParameters

if TYPE_CHECKING:
    from napari_mtcryo.tracing import Tracing

PREVIEW_NM = 600.0
_DEFAULT_SENSITIVITY = TraceParameters().sensitivity
_NO_VOXEL_SIZE = "This tomogram does not state its voxel size. Fill it in, then press Trace."


def _is_mask(layer: Any) -> bool:
    return isinstance(layer, Labels | Image) and layer.ndim == 3 and DERIVED not in layer.metadata


class TraceDock(Dock):
    title, leads_to = "Trace", ("Edit",)
    invitation = Invitation("Open a tomogram, and press Trace to find its microtubules.", "plastic")

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._results: dict[tuple[Any, bool], list[Any]] = {}
        """The layers made from a tomogram's layer, by a preview or not. The next tracing of it replaces them."""

        self.tomogram = LayerChoice(self.viewer, is_tomogram, "The tomogram to trace.")
        self.voxel_size = QLineEdit(toolTip="The size of a voxel in nm. Leave it empty to use the layer's own.")
        self.main_button = self.make_main_button("Trace", "Trace the whole tomogram.", lambda: self._start(False))
        self.preview_button = self.button(
            "Preview", f"Trace {PREVIEW_NM:.0f} nm around the middle of the view.", lambda: self._start(preview=True)
        )
        self.save_button = self.make_save_button("Write the lines as CSV, for Amira or for IMOD.", self._save)
        self.sensitivity = QSlider(Qt.Orientation.Horizontal, maximum=100, value=50, pageStep=5)
        self.sensitivity.setToolTip(help_for(TraceParameters, "sensitivity"))
        self._sensitivity_shown = QLabel("0.50")
        self.options = ParameterForm(TraceParameters, leave_out=["sensitivity"])
        self.mask = LayerChoice(self.viewer, _is_mask, "Trace only where this layer is above zero.", "everywhere")
        self.options.add(("Where to look", self.mask))
        self.lay_out(
            Form(
                ("Tomogram", self.tomogram),
                ("Voxel size (nm)", self.voxel_size),
                row(self.main_button, self.preview_button, self.save_button),
                ("Sensitivity", row(self.sensitivity, self._sensitivity_shown)),
            ),
            options_fold(self.options),
        )

        self.tomogram.changed.connect(self._tomogram_changed)
        self.sensitivity.valueChanged.connect(self._rethreshold)
        self.jobs.busy_changed.connect(self._enable)
        self.viewer.layers.events.removed.connect(self._forget)
        self.keep_on_canvas(lambda: (self.tomogram.layer, self.result_layer()), self.tomogram)
        self._tomogram_changed()

    def result_layer(self) -> Any:
        """Return the lines that were traced last in the chosen tomogram."""
        own = lines_in(self.viewer.layers, self.tomogram.layer)
        return next((layer for layer in reversed(own) if TRACING in layer.metadata), None)

    @property
    def _document(self) -> Document | None:
        return document_of(self.result_layer())

    def _enable(self, *_: object) -> None:
        self.empty.setVisible(self.tomogram.layer is None)
        for button in (self.main_button, self.preview_button):
            button.setEnabled(self.tomogram.layer is not None and not self.jobs.busy)
        for button in (self.save_button, *self.next_buttons.values()):
            button.setEnabled(self._document is not None and not self.jobs.busy)
        self.sensitivity.setEnabled(self._document is not None)

    def _follow_lines(self) -> None:
        """Set the controls for the chosen tomogram's lines, without changing those."""
        layer = self.result_layer()
        sensitivity = _DEFAULT_SENSITIVITY if layer is None else layer.metadata[RECORD]["parameters"]["sensitivity"]
        with QSignalBlocker(self.sensitivity):
            self.sensitivity.setValue(round(100 * sensitivity))
        self._sensitivity_shown.setText(f"{sensitivity:.2f}")
        self._enable()

    def _save(self) -> None:
        if self._document:
            saving.save(self, self.jobs, self._document, ask=True)

    def _forget(self, event: Any) -> None:
        """Hold on to no deleted layer, since its fields are large."""
        self._results = {
            key: [layer for layer in layers if layer is not event.value]
            for key, layers in self._results.items()
            if key[0] is not event.value
        }
        self._follow_lines()

    def _tomogram_changed(self) -> None:
        self._follow_lines()
        self.voxel_size.clear()
        self.voxel_size.setPlaceholderText("")
        if self.tomogram.layer is None:
            return self.jobs.say("")
        recall_voxel_sizes(self.viewer)
        with self.reporting():
            try:
                self.voxel_size.setPlaceholderText(f"{volume_of(self.tomogram.layer).voxel_size_nm[2]:.4g}")
                self.jobs.say(self._summary() if self._document else "Press Trace.")
            except MissingVoxelSize:
                self.voxel_size.setPlaceholderText("needed")
                self.jobs.warn(_NO_VOXEL_SIZE)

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

        self.jobs.start(work, done, needs=[layer])

    def _show(self, result: "Tracing", source: Any, volume: Volume, preview: bool) -> None:
        earlier = self._results.pop((source, True), []) + ([] if preview else self._results.pop((source, False), []))
        for layer in earlier:
            document = document_of(layer)
            if document and (document.edited or document.path):
                layer.visible = False
            else:
                self.viewer.layers.remove(layer)
        name = source.name + " preview" * preview
        data, options, _ = image_layer_data(result.field.score, f"{name} score")
        looks = {"contrast_limits": (20, 60), "colormap": "inferno", "blending": "additive", "visible": False}
        score = self.viewer.add_image(data, **options | looks, metadata={DERIVED: True, MADE_FROM: source.unique_id})
        inputs = [Path(source.source.path)] if source.source.path else []
        record = run_record("trace", inputs, result.parameters, result.estimates, result.warnings)
        notes = {TRACING: result, RECORD: record, PREVIEW: preview, MADE_FROM: source.unique_id}
        lines = io.on_tomogram(result.lines, volume, source.name)
        layer = show_lines(self.viewer, lines, f"{name} lines", metadata=notes).layer
        self._results[source, preview] = [score, layer]
        self.tomogram.choose(source)
        self._follow_lines()
        self.show_on_canvas(source, layer)

    def _summary(self) -> str:
        return self.result_layer().metadata[TRACING].summary(self.sensitivity.value() / 100)

    def _rethreshold(self) -> None:
        sensitivity, document = self.sensitivity.value() / 100, self._document
        self._sensitivity_shown.setText(f"{sensitivity:.2f}")
        if document is None:
            return
        if document.edited:
            self.jobs.warn("These lines have been corrected by hand, so the slider leaves them alone.")
            return
        metadata = document.layer.metadata
        lines = metadata[TRACING].select(sensitivity)
        placed = replace(lines, metadata={**lines.metadata, "tomogram": document.traced_in})
        document.replace(placed, "Change the sensitivity")
        metadata[RECORD]["parameters"]["sensitivity"] = sensitivity
        self.jobs.say(self._summary())
