"""The Initial model dock: choose classes, start, and watch the atoms settle."""

import threading
import time
from pathlib import Path
from typing import Any

from napari.layers import Image
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_mtcryo import abinitio
from napari_mtcryo.abinitio.parameters import InitialModelParameters, SaveOptions
from napari_mtcryo.core.classes import ClassAverages
from napari_mtcryo.core.errors import MissingVoxelSize
from napari_mtcryo.core.progress import Progress, Step
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.dock import Dock
from napari_mtcryo.gui.empty import Invitation
from napari_mtcryo.gui.form import ParameterForm
from napari_mtcryo.gui.initial_model.layers import RunLayers
from napari_mtcryo.gui.initial_model.panels import Panels
from napari_mtcryo.gui.initial_model.source import CLASS_FILE, ClassChoice
from napari_mtcryo.gui.layers import LayerChoice
from napari_mtcryo.gui.volumes import image_layer_data, volume_of
from napari_mtcryo.gui.widgets import ask_to_choose, options_fold, row
from napari_mtcryo.io.class_stacks import ClassFile, read_classes
from napari_mtcryo.io.record import check_folder

_REDRAW_MS = 500


def _is_map(layer: Any) -> bool:
    return isinstance(layer, Image) and layer.ndim == 3 and len(set(layer.data.shape)) == 1


class InitialModelDock(Dock):
    title = "Initial model"
    invitation = Invitation("Open class averages, and press Build to get a first 3D map.", "classes")

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.model: abinitio.InitialModel | None = None
        self.layers: RunLayers | None = None
        self._stopping: threading.Event | None = None  # only while a model is being built
        self._paused = threading.Event()
        self._history: list[tuple[float, float, float]] = []
        self._latest: abinitio.Preview | None = None

        self.open_button = self.button(
            "Open…", "Open a stack, or the STAR file of a 2D classification.", self.ask_to_open
        )
        self.choice = ClassChoice(self.viewer, self.open_button)
        self.options = ParameterForm(InitialModelParameters, leave_out=["symmetry"])
        self.symmetry = ParameterForm(InitialModelParameters, leave_out=self.options.editors)
        self.saving = ParameterForm(SaveOptions)
        self.start_map = LayerChoice(self.viewer, _is_map, "A map to begin the search at.", "none")
        self.prior_map = LayerChoice(self.viewer, _is_map, "A coarse map that the atoms are drawn towards.", "none")
        self.options.add(("Start from", self.start_map), ("Prior", self.prior_map))
        self.main_button = self.make_main_button("Build", "Build a model from the chosen classes.", self._start)
        self.pause_button = self.button("Pause", "Hold the run, or let it go on.", self._toggle_pause)
        self.stop_button = self.button(
            "Stop and keep", "End the run, and keep the state that it has reached.", self._stop
        )
        self.hand_button = self.button(
            "Other hand", "Mirror the model. The classes cannot tell which hand is right.", self._mirror
        )
        self.hand_button.setCheckable(True)
        self.save_button = self.make_save_button("Write the map, poses, atoms and picture to a folder.", self._ask_save)
        self.panels = Panels(self.choice.page)
        self._idle_row = row(self.main_button, self.hand_button, self.save_button)
        self._running_row = row(self.pause_button, self.stop_button)
        self.choice.add(("Symmetry", self.symmetry.editors["symmetry"]))
        options = options_fold(self.options, self.saving)
        self.lay_out(self.choice, self._idle_row, self._running_row, self.panels, options, stretching=self.panels)

        self._redraw = QTimer(self, interval=_REDRAW_MS)
        self._redraw.timeout.connect(self._draw)
        self.choice.stack.changed.connect(self._stack_changed)
        self.jobs.busy_changed.connect(self._busy_changed)
        self.seen_changed.connect(self._fill_gallery)
        self.panels.show_model(None)
        self._stack_changed()

    def _fill_gallery(self) -> None:
        if self.seen or self.choice.stack.layer is None:  # behind another tab, a new layer is most likely a tomogram
            self.choice.show_stack()

    def _stack_changed(self) -> None:
        self._fill_gallery()
        self._enable()
        if not self.jobs.busy:
            self.panels.setCurrentWidget(self.choice.page)
            self.jobs.say(
                "" if self.choice.stack.layer is None else "Click classes to leave them out, and press Build."
            )

    def _busy_changed(self, busy: bool) -> None:
        if not busy:
            self._stopping = None
            self._redraw.stop()
            self._pause(False)
        self._enable()

    def _enable(self) -> None:
        idle = not self.jobs.busy
        self.open_button.setEnabled(idle)
        self.main_button.setEnabled(idle and self.choice.stack.layer is not None)
        self.empty.setVisible(self.choice.stack.layer is None)
        self._idle_row.setVisible(self._stopping is None)
        self._running_row.setVisible(self._stopping is not None)
        for button in (self.hand_button, self.save_button):
            button.setEnabled(idle and self.model is not None)

    def ask_to_open(self) -> None:
        if name := QFileDialog.getOpenFileName(
            self, "Open class averages", "", "Classes (*.mrcs *.mrc *.star);;All (*)"
        )[0]:
            self.open(Path(name))

    def open(self, path: Path) -> None:
        """Add a file's classes as a layer. Raw particles are deconvolved first."""
        typed, parameters = self.choice.typed_angstrom(), self.options.value()

        def work(progress: Progress) -> ClassFile:
            from napari_mtcryo.workflows.initial_model import as_classes

            try:
                found = read_classes(path)
            except MissingVoxelSize:
                if typed is None:
                    raise
                found = read_classes(path, typed)
            classes = as_classes(found.content, parameters, progress)
            return ClassFile(classes, found.names if classes is found.content else [], found.files)

        def done(found: ClassFile) -> None:
            assert isinstance(found.content, ClassAverages)
            data, options, _ = image_layer_data(Volume(found.content.images, found.content.pixel_size_nm), path.stem)
            self.viewer.add_image(data, **options, metadata={CLASS_FILE: found})

        self.jobs.start(work, done)

    def _start(self) -> None:
        self.choice.show_stack()
        classes, names, files = self.choice.classes()
        parameters, chosen = self.options.value(symmetry=self.symmetry.value().symmetry), self.choice.gallery.chosen
        start, prior = (
            None if each.layer is None else volume_of(each.layer) for each in (self.start_map, self.prior_map)
        )
        stack, stopping, paused, began = self.choice.stack.layer, threading.Event(), self._paused, time.perf_counter()

        def work(progress: Progress) -> "abinitio.InitialModel":
            def report(step: Step) -> None:
                if paused.is_set():
                    progress(Step("Paused", step.fraction))  # returns when the run may go on
                progress(step)
                if stopping.is_set():
                    raise abinitio.Stop

            return abinitio.initial_model(classes, parameters, chosen=chosen, start=start, prior=prior, progress=report)

        def preview(latest: "abinitio.Preview") -> None:
            self._latest = latest
            self._history.append((time.perf_counter() - began, latest.log_posterior, 10 * latest.atoms.sigma_nm))

        def done(model: "abinitio.InitialModel") -> None:
            self._draw()
            self._saved_with = names or classes, parameters, files
            self.layers = layers
            self.hand_button.setChecked(False)
            if self.choice.stack.layer is stack:
                self.choice.mark(model.set_aside)
            self._show(model)
            self.panels.setCurrentWidget(self.panels.pairs)

        layers = self._live = RunLayers(self.viewer, stack)
        self._history, self._latest = [], None
        self.panels.setCurrentWidget(self.panels.progress)
        self.jobs.start(work, done, preview, needs=[stack])
        self._stopping = stopping
        self._redraw.start()
        self._enable()

    def _draw(self) -> None:
        if self._latest:
            if self.layers and self._live.atoms is None:  # only now, so that a refused run leaves the last model shown
                self.layers.hide()
            self.panels.show_history(self._history)
            self._live.show_atoms(self._latest.atoms)
            self._latest = None

    def _toggle_pause(self) -> None:
        self._pause(not self._paused.is_set())

    def _pause(self, pausing: bool) -> None:
        self.jobs.pause(pausing)
        self._paused.set() if pausing else self._paused.clear()
        self.pause_button.setText("Resume" if pausing else "Pause")

    def _stop(self) -> None:
        if self._stopping:
            self._stopping.set()
            self._pause(False)

    def _show(self, model: "abinitio.InitialModel") -> None:
        self.model = model
        if self.layers:
            self.layers.show_model(model)
        self.panels.show_model(model)
        self._enable()
        hand = ["The other hand is shown, and will be saved as model.mrc."] * self.hand_button.isChecked()
        self.jobs.say("\n".join([*hand, model.summary(), *model.doubts, *model.notes()]))

    def _mirror(self) -> None:
        if self.model:
            self._show(self.model.mirrored())

    def _ask_save(self) -> None:
        name = QFileDialog.getExistingDirectory(self, "Save the model in a folder")
        if name and self._may_save_in(Path(name)):
            self.save(Path(name))

    def _may_save_in(self, folder: Path) -> bool:
        """Ask before replacing a model, since a dialog for folders does not."""
        if not check_folder(folder, "initial-model")["report_files"]:
            return True
        yes, cancel = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.Cancel
        return ask_to_choose(self, "Save", "This folder holds a model. Replace it?", yes | cancel, cancel) == yes

    def save(self, folder: Path) -> None:
        """Write the model as it is shown, as the command would."""
        from napari_mtcryo.workflows.initial_model import save_model

        model, saving, (source, parameters, files) = self.model, self.saving.value(), self._saved_with
        assert model is not None
        self.jobs.start(
            lambda _: save_model(model, folder, source, parameters, saving, files),
            lambda _: self.jobs.say(f"Saved the model in {folder.name}.", folder),
            saving=True,
        )
