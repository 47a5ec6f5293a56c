"""The layers that show a result beside its lines: ellipsoids, points and stretches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from napari_mtcryo.analysis.ellipsoid import sphere_points
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.layers import DERIVED
from napari_mtcryo.gui.lines import LAYER_PLACEMENT, UNIT_NM, document_of, lines_layer_data


class Overlays:
    """At most one layer for each role and layer of lines. A new result replaces the earlier one's."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer

    def find(self, source: Any, role: str) -> Any:
        key = source.unique_id, role
        return next((layer for layer in self._viewer.layers if layer.metadata.get(DERIVED) == key), None)

    def remove(self, source: Any, *roles: str) -> None:
        for layer in (self.find(source, role) for role in roles):
            if layer is not None and not ((document := document_of(layer)) and document.edited):
                self._viewer.layers.remove(layer)

    def _add(self, add: Any, source: Any, role: str, data: Any, **options: Any) -> Any:
        self.remove(source, role)
        metadata = options.get("metadata", {}) | {DERIVED: (source.unique_id, role)}
        layer = add(data, **{**LAYER_PLACEMENT, **options, "name": f"{role}: {source.name}", "metadata": metadata})
        if source in self._viewer.layers:
            self._viewer.layers.selection.active = source
        return layer

    def points(self, source: Any, role: str, positions_nm: Any, size_nm: float, colour: str) -> Any:
        looks = {"size": size_nm / UNIT_NM, "face_color": colour, "border_width": 0, "canvas_size_limits": (3, 30)}
        return self._add(self._viewer.add_points, source, role, np.asarray(positions_nm) / UNIT_NM, **looks)

    def positions_nm(self, source: Any, role: str) -> list[NDArray[np.float64]]:
        """Return the points of that role as they are now: a person may have moved or deleted some."""
        layer = self.find(source, role)
        return [] if layer is None else list(np.asarray(layer.data) * UNIT_NM)

    def ellipsoids(self, source: Any, centrosomes: Sequence[Any], growth_nm: float = 0.0) -> None:
        rays = sphere_points(600)
        faces = ConvexHull(rays).simplices
        inverted = np.linalg.det(rays[faces]) < 0
        faces[inverted] = faces[inverted, ::-1]
        vertices = np.concatenate([centrosome.surface_nm(rays, growth_nm) for centrosome in centrosomes]) / UNIT_NM
        mesh = vertices, np.concatenate([faces + k * len(rays) for k in range(len(centrosomes))])
        if (layer := self.find(source, "ellipsoid")) is not None and len(layer.vertices) == len(vertices):
            layer.vertices = vertices
        else:
            looks = {"colormap": "magenta", "contrast_limits": (0, 1), "opacity": 0.15, "shading": "none"}
            self._add(self._viewer.add_surface, source, "ellipsoid", mesh, **looks, blending="translucent_no_depth")

    def stretches(self, source: Any, role: str, lines: Lines, colour: tuple[float, float, float]) -> None:
        """Show lines in one colour, over the lines that they are part of."""
        data, options, _ = lines_layer_data(lines, role)
        layer = self._add(self._viewer.add_vectors, source, role, data, **options, blending="translucent_no_depth")
        paint(layer, colour)


def paint(layer: Any, colour: tuple[float, float, float]) -> None:
    """Give all of a layer's lines one colour."""
    if document := document_of(layer):
        document.colour_by(lambda each: np.tile(colour, (len(each.lines), 1)))
