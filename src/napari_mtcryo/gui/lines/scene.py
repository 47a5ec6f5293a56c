"""What a viewer is looking at, in nanometres, and how to make it look elsewhere."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_mtcryo.gui.layers import unwrapped
from napari_mtcryo.gui.lines.index import Slab

UNIT_NM = 10.0
"""Layers of lines and points count in this unit. napari's sliders step by the finest scale of any layer, and
that has to stay the tomogram's."""

LAYER_PLACEMENT: dict[str, Any] = {"scale": (UNIT_NM,) * 3, "units": ("nm",) * 3, "axis_labels": tuple("zyx")}
"""Arguments for a layer whose data are `position_nm / UNIT_NM`."""

SLICE_REACH_NM = 12.0
"""A line shows on a slice that cuts its tube."""


def placement_events(layer: Any) -> list[Any]:
    """Return the emitters that tell when somebody moves a layer."""
    return [layer.events[name] for name in ("scale", "translate", "rotate", "shear", "affine")]


def reset_placement(layer: Any) -> None:
    layer.rotate, layer.shear, layer.affine = np.eye(3), np.zeros(3), np.eye(4)
    layer.scale, layer.translate = LAYER_PLACEMENT["scale"], np.zeros(3)


def nm_per_unit(viewer: Any) -> float:
    """Return the length of one unit of the viewer's world."""
    units = viewer.dims.units
    return float((1 * units[-1]).to("nm").magnitude) if units and units[-1].is_compatible_with("nm") else 1.0


@dataclass(frozen=True)
class Scene:
    """The middle of the canvas, and the directions into it, up it and across it, all as zyx."""

    centre_nm: NDArray[np.float64]
    ahead: NDArray[np.float64]
    up: NDArray[np.float64]
    pixel_nm: float
    size_px: tuple[int, int]
    slab: Slab | None
    """What the slice shows, or `None` in 3D."""

    @classmethod
    def of(cls, viewer: Any) -> "Scene | None":
        """Return `None` if the viewer is not showing the last three axes."""
        dims, camera, unit = viewer.dims, viewer.scene.camera, nm_per_unit(viewer)
        axes = [axis - dims.ndim + 3 for axis in dims.displayed]
        if dims.ndim < 3 or min(axes) < 0:
            return None
        centre = np.array(dims.point[-3:]) * unit
        centre[axes] = np.array(camera.center[-len(axes) :]) * unit
        ahead, up, slab = np.zeros(3), np.zeros(3), None
        if len(axes) == 3:
            ahead[axes], up[axes] = camera.view_direction, camera.up_direction
        else:
            depth = 3 - sum(axes)
            ahead[depth], up[axes[0]] = 1, 1
            margin = max(dims.margin_left[depth - 3], dims.margin_right[depth - 3]) * unit
            slab = Slab(centre, ahead, SLICE_REACH_NM + margin)
        return cls(centre, ahead, up, unit / camera.zoom, viewer.canvas.size, slab)

    @property
    def across(self) -> NDArray[np.float64]:
        return np.cross(self.ahead, self.up)

    def window(self, margin: float) -> list[Slab]:
        """Return the slabs that bound the canvas, widened by this factor."""
        sides = zip((self.up, self.across), self.size_px)
        return [Slab(self.centre_nm, side, margin * pixels * self.pixel_nm / 2) for side, pixels in sides]


def fly_to(viewer: Any, position_nm: ArrayLike, span_nm: float | None = None) -> None:
    """Put a point in the middle of the canvas and on the slice. With `span_nm`, zoom so that this much fits."""
    viewer = unwrapped(viewer)
    dims, camera, unit = viewer.dims, viewer.scene.camera, nm_per_unit(viewer)
    point = np.array(dims.point)
    point[-3:] = np.asarray(position_nm) / unit
    camera.center = tuple(point[list(dims.displayed)])
    if span_nm:
        camera.zoom = min(viewer.canvas.size) * unit / span_nm
    dims.point = tuple(point)
