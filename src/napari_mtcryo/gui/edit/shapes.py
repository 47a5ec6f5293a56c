"""Take napari's Shapes in as lines, and hand lines out as Shapes."""

from typing import Any

import numpy as np
from napari.layers import Shapes

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.edit.editor import Editor
from napari_mtcryo.gui.layers import is_ours
from napari_mtcryo.gui.lines import show_lines
from napari_mtcryo.gui.volumes import placement_of
from napari_mtcryo.io.units import nanometres


def lines_of_shapes(layer: Any, voxel_size_nm: Any = None) -> Lines:
    """Return a Shapes layer's paths and lines, with its features. A layer in pixels needs the size of one."""
    rows = [row for row, kind in enumerate(layer.shape_type) if kind in ("path", "line")]
    if layer.ndim != 3 or not rows:
        raise InputError(f"The layer {layer.name} has no paths in three dimensions.")
    units = [nanometres(unit) for unit in layer.units]
    if None in units and voxel_size_nm is None:
        raise InputError(f"The layer {layer.name} has no unit of length. Choose the tomogram that it was drawn on.")
    origin, steps = placement_of(layer)
    scale, data = voxel_size_nm if None in units else np.array(units), layer.data
    columns = {str(name): column.to_numpy()[rows] for name, column in layer.features.items()}
    columns = {name: values if values.dtype.kind in "biuf" else values.astype(str) for name, values in columns.items()}
    ids = columns.pop("line", None)
    usable = ids is not None and ids.dtype.kind in "iu" and len(set(ids)) == len(ids)
    paths = [(origin + data[row] @ steps) * scale for row in rows]
    return Lines.from_paths(paths, ids if usable else None, attributes=columns)


def take_in(editor: Editor) -> None:
    """Make a layer of lines from the selected Shapes layer, or else from the topmost."""
    layers = editor.viewer.layers
    found = [layer for layer in (*layers, *layers.selection) if isinstance(layer, Shapes) and not is_ours(layer)]
    if not found:
        raise InputError("There is no Shapes layer to take in.")
    layer, image = found[-1], editor.image_layer
    # A layer without units shares the world of the image under it.
    lines = lines_of_shapes(layer, None if image is None else editor.volume().voxel_size_nm / image.scale)
    show_lines(editor.viewer, lines, f"{layer.name} lines")
    others = layer.nshapes - len(lines)
    editor.jobs.say(
        f"{len(lines)} lines were taken in." + f" {others} shapes are not paths, and were not." * bool(others)
    )


def hand_out(editor: Editor) -> None:
    """Add a Shapes layer, in nm, of the selected lines, or else of all that are shown."""
    if (document := editor.document) is None:
        raise InputError("There are no lines to hand out.")
    wanted = np.isin(editor.lines.ids, editor.selection) if editor.selection else document.shown
    if not 0 < wanted.sum() <= limits.SHAPES.most:
        raise InputError(f"A Shapes layer can take from 1 to {limits.SHAPES.most} lines. Select or filter some first.")
    lines = editor.lines.take(wanted)
    editor.viewer.add_shapes(
        [np.array(path if len(path) > 1 else path[[0, 0]]) for path in lines.paths],
        shape_type="path",
        name=f"{document.layer.name} shapes",
        features={"line": lines.ids, **lines.attributes},
        edge_color=document.colours[wanted],
        edge_width=5,
        units=("nm",) * 3,
    )
    editor.jobs.say(f"{len(lines)} lines were handed out. napari shows paths that are not level only in 3D.")
