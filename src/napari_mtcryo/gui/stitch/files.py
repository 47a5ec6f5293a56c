"""Open a stored network with its sections, and save the network or the registered tomograms."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QFileDialog

from napari_mtcryo import io
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.lines import show_lines
from napari_mtcryo.stitching import Stitching
from napari_mtcryo.workflows import stitch as workflow

if TYPE_CHECKING:
    from napari_mtcryo.gui.stitch.dock import StitchDock

_LINES = f"Lines ({' '.join('*' + suffix for suffix in io.LINE_SUFFIXES)})"


def ask_open(dock: "StitchDock") -> None:
    if not (name := QFileDialog.getOpenFileName(dock, "Open a stitched network", "", _LINES)[0]):
        return
    offer = dock.offered.current
    if offer and offer.stored.output.resolve() == Path(name).resolve():
        open_stored(dock, *offer)
    else:
        open_stored(dock, workflow.Stored.read(Path(name)), (), ())


def open_stored(
    dock: "StitchDock", stored: workflow.Stored, tomograms: Sequence[Volume | None], whole: Sequence[Any]
) -> None:
    """Open a result that the layers `whole` may show already. Without `tomograms`, open ones are found by name."""
    if not stored.interfaces:
        raise InputError(f"{stored.output} holds a single section, so there are no links to review.")
    there = {entry.path.resolve(): entry for entry in dock.sections.entries if entry.path and entry.document}
    entries = [there.get(path.resolve()) for path in stored.sections]
    held = {path: entry.lines for path, entry in zip(stored.sections, entries) if entry and entry.lines is not None}

    def done(result: Stitching) -> None:
        layers = []
        for path, entry, section in zip(stored.sections, entries, result.sections):
            if section.missing:
                layers.append(path)
            else:
                layers.append((entry or show_lines(dock.viewer, section.lines, path.stem, path)).layer)
        dock.sections.use(layers)
        for entry, tomogram in zip(dock.sections.used, tomograms):
            entry.given = tomogram
        dock.options.set(stored.parameters)
        if whole:
            dock.network.adopt(list(whole), result)
        dock.session.adopt(result, dock.sections.used, stored.output)

    needs = [entry.layer for entry in entries if entry]
    dock.session.in_background(lambda progress: stored.solve(progress, held), done, needs)


def ask_save(dock: "StitchDock") -> None:
    start = dock.session.output if dock.session.sources else "stitched.csv"
    if name := QFileDialog.getSaveFileName(dock, "Save the network", str(start), _LINES)[0]:
        dock.session.save(Path(name))


def ask_save_volume(dock: "StitchDock") -> None:
    result, tomograms = dock.session.current(), [entry.volume() for entry in dock.session.entries]
    opened = [Path(layer.source.path) for layer in dock.viewer.layers if layer.source.path]
    if not (
        name := QFileDialog.getSaveFileName(dock, "Save the tomograms", "stitched.mrc", "Volumes (*.mrc *.zarr)")[0]
    ):
        return
    path = Path(name)

    def work(progress: Progress) -> None:
        workflow.check_registered_path(path, opened)
        workflow.write_registered(path, result, tomograms, progress)

    dock.jobs.start(work, lambda _: dock.jobs.say(f"Saved the tomograms as {path.name}.", path), saving=True)
