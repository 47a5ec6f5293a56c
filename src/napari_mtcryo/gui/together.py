"""Which lines belong to which tomogram, and showing one such pair without the others, which lie in the same place."""

import re
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.gui.layers import DOCUMENT, MADE_FROM, is_lines, is_tomogram
from napari_mtcryo.gui.lines.scene import Scene, fly_to
from napari_mtcryo.gui.volumes import recall_voxel_size
from napari_mtcryo.io.units import nanometres

_MASK_VALUES = 4
_put_away: WeakSet[Any] = WeakSet()
"""The layers that were hidden here, and so come back with their tomogram. Those that a person hid stay hidden."""


def tomogram_of(layers: Any, layer: Any) -> Any:
    """Return the open tomogram that a layer was made from, or that its lines name, or that it is named after."""
    tomograms = [each for each in reversed(layers) if is_tomogram(each)]
    found = [each for each in tomograms if each.unique_id == layer.metadata.get(MADE_FROM)]
    if found or not is_lines(layer):
        return next(iter(found), None)
    if _is_network(layer):  # Its registered volume is as deep as it is, which no single section is.
        depth_nm = np.ptp(layer.metadata[DOCUMENT].index.corners_nm[:, 0])
        return next((each for each in tomograms if np.ptp(_bounds_nm(each)[:, 0]) > 0.75 * depth_nm), None)
    if name := layer.metadata[DOCUMENT].traced_in.get("name"):
        return next((each for each in tomograms if each.name == name), None)
    found = [each for each in tomograms if re.match(rf"{re.escape(each.name)}[\W_]", layer.name)]
    return max(found, key=lambda each: len(each.name), default=None)


def lines_in(layers: Any, tomogram: Any) -> list[Any]:
    """Return the layers of lines that are known to belong to a tomogram, with the topmost last."""
    return [
        each for each in layers if tomogram is not None and is_lines(each) and tomogram_of(layers, each) is tomogram
    ]


def recall_voxel_sizes(viewer: Any) -> None:
    """Give each tomogram that states no voxel size the one that its own lines remember."""
    for layer in filter(is_lines, list(viewer.layers)):
        if (tomogram := tomogram_of(viewer.layers, layer)) is not None:
            with suppress(InputError):  # such as a turned layer, which the docks name
                recall_voxel_size(viewer, tomogram, layer.metadata[DOCUMENT].lines)


def show_together(viewer: Any, tomogram: Any, lines: Any = None) -> None:
    """Show a tomogram with these lines, and hide the other tomograms and what belongs to them. Masks are left alone."""
    layers = viewer.layers
    owners = {each: each if is_tomogram(each) else tomogram_of(layers, each) for each in layers}
    sections = {owner for each, owner in owners.items() if owner is not None and is_lines(each)}
    if lines is not None:
        lines.visible = True
    if lines is not None and _is_network(lines) and (tomogram is None or owners[lines] is not tomogram):
        tomogram, others = owners[lines], sections  # A network lies in a frame of its own, on no section.
    elif tomogram is None or _is_mask(tomogram):
        return
    else:
        others = {owner for owner in owners.values() if owner is not None and not _is_mask(owner)}
    for each, owner in owners.items():
        stray_network = owner is None and tomogram in sections and is_lines(each) and _is_network(each)
        if each is lines or each is tomogram or (owner is tomogram is not None and each in _put_away):
            _put_away.discard(each)
            each.visible = True
        elif each.visible and (stray_network or owner in others - {tomogram}):
            _put_away.add(each)
            each.visible = False
    if tomogram is not None:
        if lines is not None and layers.index(lines) < layers.index(tomogram):
            layers.move(layers.index(tomogram), layers.index(lines))
        _bring_into_view(viewer, tomogram)


def _bring_into_view(viewer: Any, tomogram: Any) -> None:
    if (scene := Scene.of(viewer)) is None:
        return
    low, high = _bounds_nm(tomogram)
    away = (scene.centre_nm < low) | (scene.centre_nm > high)
    if scene.slab is not None and not away[scene.ahead == 0].any():
        if away.any():  # Only the slice misses it.
            fly_to(viewer, np.where(away, (low + high) / 2, scene.centre_nm))
    elif away.any():
        fly_to(viewer, (low + high) / 2, 1.05 * (high - low).max())


def _bounds_nm(tomogram: Any) -> NDArray[np.float64]:
    """Return the (2, 3) corners. A tomogram without a voxel size is drawn with voxels of 1 nm."""
    corners = [tomogram.data_to_world(index) for index in ((-0.5,) * 3, np.array(tomogram.data.shape) - 0.5)]
    return np.sort(corners, axis=0) * [nanometres(unit) or 1.0 for unit in tomogram.units]


def _is_network(layer: Any) -> bool:
    lines = layer.metadata[DOCUMENT].lines
    return len(lines) > 0 and "section" in lines.point_attributes and "tomogram" not in lines.metadata


def _is_mask(image: Any) -> bool:
    """A mask that is opened from a file is an Image too. One row tells, since a tomogram has many values in each."""
    data = image.data[-1] if image.multiscale else image.data
    return len(np.unique(np.asarray(data[data.shape[0] // 2, data.shape[1] // 2]))) <= _MASK_VALUES
