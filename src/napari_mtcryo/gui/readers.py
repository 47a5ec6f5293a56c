"""Open tomograms and lines in napari, as layers in nm."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_mtcryo.core.errors import MissingVoxelSize
from napari_mtcryo.gui.ask_options import ask, notifying, user_is_present
from napari_mtcryo.gui.lines import lines_layer_data
from napari_mtcryo.gui.volumes import LayerData, image_layer_data
from napari_mtcryo.io import ReadOptions, open_voxels, read_lines
from napari_mtcryo.io.line_options import Unplaced
from napari_mtcryo.io.recognise import content_of
from napari_mtcryo.workflows.project.folder import MANIFEST

Paths = str | Path | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[Any]] | None:
    """Return our reader if every path is a tomogram, lines or the folder of a run."""
    return read_layers if all(_is_project(each) or content_of(each) for each in _listed(path)) else None


def read_layers(path: Paths) -> list[Any]:
    with notifying():
        layers = [layer for each in _listed(path) for layer in _layers(each)]
    return [layer for layer in layers if layer] or [(None,)]  # napari's word for "read, but nothing to add"


def _is_project(path: Path) -> bool:
    return (path / MANIFEST).is_file() and (path / "sections").is_dir()


def _layers(path: Path) -> list[Any]:
    if _is_project(path):
        from napari_mtcryo.gui.project import project_layers

        return project_layers(path)
    return [_volume(path) if content_of(path) == "volume" else _lines(path)]


def _listed(path: Paths) -> list[Path]:
    return [Path(each) for each in (path if isinstance(path, list) else [path])]


def _volume(path: Path) -> LayerData:
    voxels, name = open_voxels(path), Path(path.name.removesuffix(".gz")).stem
    try:
        return image_layer_data(voxels.placed(path), name, voxels.coarser)
    except MissingVoxelSize:
        return image_layer_data(voxels, name, voxels.coarser)


def _lines(path: Path) -> LayerData | None:
    def read(options: ReadOptions) -> LayerData:
        return lines_layer_data(read_lines(path, options), path.stem, path)

    try:
        return read(ReadOptions())
    except Unplaced as error:
        if not user_is_present():
            raise
        particular = {".star": ["tomogram_name"], ".mod": []}.get(path.suffix.lower(), ["unit"])
        return ask(str(error), ReadOptions, ["tomogram", "voxel_size_nm", *particular], read)
