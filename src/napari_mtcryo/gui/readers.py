"""Open tomograms, lines and projects in napari, as layers in nm."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_mtcryo.core.errors import Cancelled, MissingVoxelSize
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.gui.ask_options import ask, notifying
from napari_mtcryo.gui.lines import lines_layer_data
from napari_mtcryo.gui.volumes import LayerData, image_layer_data
from napari_mtcryo.gui.waiting import patiently, user_is_present
from napari_mtcryo.io import ReadOptions, open_voxels, read_lines
from napari_mtcryo.io.line_options import Unplaced
from napari_mtcryo.io.recognise import content_of
from napari_mtcryo.io.volumes import stem_of
from napari_mtcryo.workflows.project.folder import MANIFEST

Paths = str | Path | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[Any]] | None:
    """Return our reader if every path is a tomogram, lines or a project."""
    return read_layers if all(project_at(each) or content_of(each) for each in _listed(path)) else None


def read_layers(path: Paths) -> list[Any]:
    from napari_mtcryo.gui.arrival import arrive

    try:
        with notifying():
            layers = [layer for each in _listed(path) for layer in _layers(each) if layer]
    except Cancelled:
        layers = []
    arrive()
    return layers or [(None,)]  # napari's word for "read, but nothing to add"


def project_at(path: Path) -> Path | None:
    """Return the folder of a run, given that folder or its manifest."""
    folder = path.parent if path.name == MANIFEST else path
    return folder if (folder / MANIFEST).is_file() and (folder / "sections").is_dir() else None


def _layers(path: Path) -> list[Any]:
    if folder := project_at(path):
        from napari_mtcryo.gui.project import project_layers

        return project_layers(folder)
    if content_of(path) == "volume":
        return [patiently(f"Opening {path.name}", lambda progress: _volume(path, progress))]
    return [_lines(path)]


def _listed(path: Paths) -> list[Path]:
    return [Path(each) for each in (path if isinstance(path, list) else [path])]


def _volume(path: Path, progress: Progress) -> LayerData:
    voxels, name = open_voxels(path, progress), stem_of(path)
    try:
        return image_layer_data(voxels.placed(path), name, voxels.coarser)
    except MissingVoxelSize:
        return image_layer_data(voxels, name, voxels.coarser)


def _lines(path: Path) -> LayerData | None:
    def read(options: ReadOptions) -> LayerData:
        lines = patiently(f"Opening {path.name}", lambda _: read_lines(path, options))
        return lines_layer_data(lines, path.stem, path)

    try:
        return read(ReadOptions())
    except Unplaced as error:
        if not user_is_present():
            raise
        particular = {".star": ["tomogram_name"], ".mod": []}.get(path.suffix.lower(), ["unit"])
        return ask(str(error), ReadOptions, ["tomogram", "voxel_size_nm", *particular], read)
