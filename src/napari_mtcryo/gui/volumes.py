"""Between volumes and napari's Image layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.errors import InputError, MissingVoxelSize
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.layers import unwrapped
from napari_mtcryo.io.line_options import remembered_grid
from napari_mtcryo.io.units import nanometres
from napari_mtcryo.io.voxels import Voxels

LayerData = tuple[Any, dict[str, Any], str]

_MOST_VOXELS, _OVERVIEW_VOXELS = 2**30, 2**28
"""napari's 3D view loads a layer's coarsest level whole, so a volume above the first size gets one below the second."""


def image_layer_data(volume: Volume | Voxels, name: str, coarser: Sequence[Any] = ()) -> LayerData:
    """Return an Image layer in nm, with any smaller copies of the data. Voxels of unknown size give one in pixels."""
    levels = [volume.data, *coarser]
    if isinstance(levels[-1], np.ndarray) and levels[-1].size > _MOST_VOXELS:
        while levels[-1].size > _OVERVIEW_VOXELS:
            levels.append(levels[-1][::2, ::2, ::2])
    options = {"name": name, "contrast_limits": _contrast_limits(volume.data), "axis_labels": ("z", "y", "x")}
    if isinstance(volume, Volume):
        options |= {"scale": tuple(volume.voxel_size_nm), "translate": tuple(volume.origin_nm), "units": ("nm",) * 3}
    else:
        options |= {"translate": tuple(np.broadcast_to(volume.origin_voxels, 3))}
    return levels if levels[1:] else volume.data, {**options, "rgb": False, "multiscale": len(levels) > 1}, "image"


def placement_of(layer: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return where a 3D layer's index 0 lies in its world, and as rows the step along each of its axes."""
    origin = np.array(layer.data_to_world((0, 0, 0)), float)
    return origin, np.array([layer.data_to_world(index) for index in np.eye(3)], float) - origin


def volume_of(layer: Any, voxel_size_nm: float | None = None) -> Volume:
    """Return an Image layer's voxels, placed as the layer places them, or else with the given voxel size.

    Raises MissingVoxelSize where neither says how large a voxel is.
    """
    data = unwrapped(layer.data[0] if layer.multiscale else layer.data)
    if layer.ndim != 3 or getattr(layer, "rgb", False):
        raise InputError(f"The layer {layer.name} is not a grey 3D volume: its shape is {tuple(data.shape)}.")
    origin, steps = placement_of(layer)
    scale = np.diag(steps)
    if not np.allclose(steps, np.diag(np.abs(scale)), atol=1e-6 * np.abs(scale).max()):
        raise InputError(f"The layer {layer.name} is turned, sheared or mirrored. Reset its transform.")
    units = [nanometres(unit) for unit in layer.units]
    stated = None if None in units else scale * np.array(units)
    return Voxels(data, stated, origin / scale).placed(f"The layer {layer.name}", voxel_size_nm)


def typed_size(text: str, what: str = "voxel size", unit: str = "nm") -> float:
    """Return the size that a person typed, with a decimal point or comma."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"The {what} {text!r} is not a number. Give it in {unit}, such as 2.3.") from None


def place_layer(layer: Any, volume: Volume) -> None:
    """Give a layer a volume's voxel size and origin, so that lines lie on it."""
    layer.scale, layer.translate, layer.units = volume.voxel_size_nm, volume.origin_nm, ("nm",) * 3


def give_voxel_size(viewer: Any, layers: Sequence[Any], text: str) -> Volume:
    """Place the first layer, and others of its shape, by a typed voxel size. The viewer stays on its slice."""
    return _place_in_view(viewer, layers, volume_of(layers[0], typed_size(text)))


def recall_voxel_size(viewer: Any, layer: Any, lines: Lines) -> bool:
    """Place a layer without a voxel size on the grid that its lines remember, if that has its shape. Say if it did."""
    grid = remembered_grid(lines.metadata)
    if grid is None or grid.shape != tuple(layer.data.shape):
        return False
    try:
        volume_of(layer)
    except MissingVoxelSize:
        _place_in_view(viewer, [layer], Volume(volume_of(layer, 1.0).data, grid.voxel_size_nm, grid.origin_nm))
        return True
    return False


def _place_in_view(viewer: Any, layers: Sequence[Any], volume: Volume) -> Volume:
    layer = layers[0]
    index = np.rint(layer.world_to_data(viewer.dims.point))
    moves = not np.allclose(layer.scale, volume.voxel_size_nm)
    for each in layers:
        if each is not None and each.data.shape == layer.data.shape:
            place_layer(each, volume)
    if moves:
        viewer.dims.point = layer.data_to_world(index)
        layer.refresh()
        viewer.reset_view()
    return volume


def _contrast_limits(data: Any) -> tuple[float, float]:
    """Return limits that leave out the extremes, from patches of a few slices, so that little is read."""
    nz, ny, nx = data.shape
    rows, columns = (slice(max(size // 2 - 192, 0), size // 2 + 192) for size in (ny, nx))
    sample = np.array([np.asarray(data[z, rows, columns]) for z in {nz // 4, nz // 2, 3 * nz // 4}], float)
    sample = sample[np.isfinite(sample)]
    for tail in (0.2, 0) if sample.size else ():
        low, high = np.percentile(sample, [tail, 100 - tail]).tolist()
        if low < high:
            return low, high
    level = float(sample[0]) if sample.size else 0.0
    return level, level + max(1.0, abs(level))
