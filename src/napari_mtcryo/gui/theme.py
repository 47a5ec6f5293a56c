"""Colours that follow napari's theme: in the docks, in their plots, and on the canvas."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Image
from napari.utils.theme import get_theme
from numpy.typing import ArrayLike, NDArray
from qtpy.QtWidgets import QWidget

_STYLE = """
*[role="main"]:enabled {{ background-color: {accent}; color: white; }}
*[role="main"]:enabled:hover {{ background-color: #4f78ea; }}
*[role="main"] QLabel:enabled {{ color: white; }}
*[role="main"], *[role="main"] QLabel, *[role="strong"] {{ font-weight: bold; }}
*[role="fold"], *[role="fold"]:checked {{ background-color: {panel}; text-align: left; }}
*[role="link"] {{ background-color: transparent; border: 0px; padding: 1px 4px; }}
*[role="link"]:enabled {{ color: {link}; }}
*[role="link"]:hover {{ text-decoration: underline; }}
*[role="card"] {{ background-color: {panel}; border-radius: 4px; padding: 8px; }}
*[role="card"] > .QWidget {{ background-color: transparent; }}
*[role="key"]:enabled {{ color: {key}; }}
*[role="key"] {{ font-size: 11px; }}
*[role="warning"] {{ color: {warning}; }}
QProgressBar::chunk {{ background-color: {accent}; }}
QTabBar {{ background: transparent; }}
QTabBar::tab:disabled {{ background: transparent; }}
"""
_ON_DARK = {"link": "#8fb0ff", "key": "#f2c879", "warning": "#ffb454"}
_ON_LIGHT = {"link": "#1d47b8", "key": "#6b3d00", "warning": "#9c3a00"}
_LUMA = np.array([0.2126, 0.7152, 0.0722])


class Themed:
    """A widget that style sheets do not reach, such as a plot."""

    def restyle(self, ink: str, paper: str) -> None:
        """Draw text and axes in the colour `ink`, on `paper`, from now on."""
        raise NotImplementedError


def apply_theme(widget: QWidget, theme_id: str) -> None:
    theme = get_theme(theme_id)
    colours = _ON_LIGHT if _LUMA @ theme.background.as_rgb_tuple(alpha=False) > 127 else _ON_DARK
    widget.setStyleSheet(_STYLE.format(accent="#3b62d1", panel=theme.foreground.as_hex(), **colours))
    for child in widget.findChildren(QWidget):
        if isinstance(child, Themed):
            child.restyle(theme.text.as_hex(), theme.background.as_hex())


def ink_axes(plot: Any, ink: str) -> None:
    """Colour the axes of one of pyqtgraph's plots, with their labels."""
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.enableAutoSIPrefix(False)
        axis.setPen(ink)
        axis.setTextPen(ink)


class Backdrop:
    """What lines are drawn on. It calls back when that turns light or dark.

    Our colours are bright, to stand out on a tomogram or a black canvas. On a bare white one they are darkened.
    """

    def __init__(self, viewer: Any, changed: Callable[[], object]) -> None:
        self._viewer, self._changed = viewer, changed
        self.light = self._is_light()
        self._emitters = viewer.canvas.events.background_color, viewer.layers.events
        for emitter in self._emitters:
            emitter.connect(self._check)

    def close(self) -> None:
        for emitter in self._emitters:
            emitter.disconnect(self._check)

    def legible(self, colours: ArrayLike) -> NDArray[np.float32]:
        """Return (..., 4) colours that can be seen. White and yellow, which are meant to stand out most, turn black."""
        shown = np.array(colours, np.float32)
        if self.light:
            rgb = shown[..., :3]
            rgb[(rgb[..., 0] == 1) & (rgb[..., 1] == 1)] = 0
            rgb *= 0.5 / np.maximum(rgb @ _LUMA, 0.5)[..., None]
        return shown

    def _is_light(self) -> bool:
        bare = not any(isinstance(layer, Image) and layer.visible for layer in self._viewer.layers)
        return bare and bool(_LUMA @ self._viewer.canvas.background_color[:3] > 0.5)

    def _check(self, event: Any) -> None:
        if event.type in ("background_color", "inserted", "removed", "visible") and self._is_light() != self.light:
            self.light = not self.light
            self._changed()
