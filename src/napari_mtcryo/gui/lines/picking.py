"""Clicks on the canvas, and the lines under them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.gui.layers import unwrapped
from napari_mtcryo.gui.lines.document import Document
from napari_mtcryo.gui.lines.drawing import clipped
from napari_mtcryo.gui.lines.index import Slab
from napari_mtcryo.gui.lines.scene import Scene, nm_per_unit

REACH_PX = 7.0
"""How far a click may miss."""
DRAG_PX = 4.0
"""A mouse that moves further than this while pressed is dragging, not clicking."""


class Click(NamedTuple):
    """On a slice, `position_nm` is the point clicked. In 3D it is some point of the ray along `scene.ahead`."""

    position_nm: NDArray[np.float64]
    scene: Scene
    modifiers: frozenset[str] = frozenset()
    """Any of "Shift", "Control", "Alt" and "Meta"."""

    @classmethod
    def of(cls, viewer: Any, event: Any) -> "Click | None":
        """Read one of napari's mouse events."""
        if (scene := Scene.of(viewer)) is None:
            return None
        if scene.slab is None and event.view_direction is not None:  # With perspective, each pixel has its own ray.
            ahead = np.array(event.view_direction[-3:])
            up = scene.up - (scene.up @ ahead) * ahead
            scene = Scene(scene.centre_nm, ahead, up / np.linalg.norm(up), scene.pixel_nm, scene.size_px, None)
        position = np.array(event.position[-3:]) * nm_per_unit(viewer)
        return cls(position, scene, frozenset(key.name for key in event.modifiers))


class Hit(NamedTuple):
    """A line's id, and its point nearest to a click."""

    line: int
    position_nm: NDArray[np.float64]


def on_click(viewer: Any, callback: Callable[[Click], None]) -> Callable[[], None]:
    """Report each left click that is not a drag, whichever layer is active. Return the function that stops this."""
    viewer = unwrapped(viewer)

    def follow(_: Any, event: Any) -> Iterator[None]:
        click, pressed = Click.of(viewer, event), np.array(event.pos)
        if event.button != 1 or click is None:
            return
        yield
        while np.linalg.norm(event.pos - pressed) <= DRAG_PX:
            if event.type != "mouse_move":
                callback(click)
                return
            yield

    def stop() -> None:
        if follow in viewer.mouse_drag_callbacks:
            viewer.mouse_drag_callbacks.remove(follow)

    viewer.mouse_drag_callbacks.append(follow)
    return stop


def pick(document: Document, click: Click) -> Hit | None:
    """Return the visible line nearest to a click, if any is near."""
    scene, index = click.scene, document.index
    reach, sides = REACH_PX * scene.pixel_nm, np.array([scene.up, scene.across])
    slabs = [Slab(click.position_nm, side, reach) for side in sides] + ([scene.slab] if scene.slab else [])
    segments = index.within(slabs, document.shown | np.isin(document.lines.ids, document.selection))
    if not len(segments):
        return None
    starts: NDArray[np.floating] = index.points(segments).astype(float)
    steps = index.points(segments + 1) - starts
    if scene.slab:
        starts, steps = clipped(starts, steps, scene.slab)
    offsets, runs = (starts - click.position_nm) @ sides.T, steps @ sides.T
    shares = (-(offsets * runs).sum(axis=1) / (runs**2).sum(axis=1).clip(min=1e-12)).clip(0, 1)[:, None]
    misses, nearest = np.linalg.norm(offsets + shares * runs, axis=1), starts + shares * steps
    if misses.min() > reach:
        return None
    # Among lines that all lie under the pointer, take the one nearest to the slice, or to the eye.
    depths = (nearest - click.position_nm) @ scene.ahead
    under = np.flatnonzero(misses <= misses.min() + scene.pixel_nm)
    rows = index.rows(segments)
    row = rows[under[np.argmin(abs(depths[under]) if scene.slab else depths[under])]]
    return Hit(int(document.lines.ids[row]), nearest[np.argmin(np.where(rows == row, misses, np.inf))])
