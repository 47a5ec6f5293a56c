"""The layers of one run: its atoms as they move, and at the end its map and spread."""

from typing import Any

import numpy as np
from napari.utils import Colormap

from napari_mtcryo import abinitio
from napari_mtcryo.core.atoms import PseudoAtoms
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.layers import DERIVED
from napari_mtcryo.gui.lines import LAYER_PLACEMENT, UNIT_NM, fly_to
from napari_mtcryo.gui.volumes import image_layer_data

_DENSITY = Colormap(
    colors=[(0.1, 0.3, 0.7, 0), (0.15, 0.45, 0.85, 1), (0.75, 0.92, 1, 1)], name="density", controls=(0, 0.3, 1)
)
"""Clear where there is nothing, so that a map looks right on a canvas of any colour."""


class RunLayers:
    """A layer that the user deletes during the run stays deleted."""

    def __init__(self, viewer: Any, stack: Any) -> None:
        self._viewer, self._stack, self._name = viewer, stack, stack.name
        self.atoms: Any = None
        self._images: dict[str, Any] = {}

    def show_atoms(self, atoms: PseudoAtoms) -> None:
        data, size = atoms.positions_nm / UNIT_NM, 1.5 * atoms.sigma_nm / UNIT_NM
        if self.atoms is None:
            self._stack.visible = False
            looks = {"face_color": "#4fa3e0", "border_width": 0, "shading": "spherical", "metadata": {DERIVED: True}}
            self.atoms = self._viewer.add_points(
                data, size=size, name=f"{self._name} atoms", **looks, **LAYER_PLACEMENT
            )
            self._viewer.dims.ndisplay = 3
            fly_to(self._viewer, np.zeros(3), 3 * float(np.linalg.norm(atoms.positions_nm, axis=1).max()))
        elif self.atoms in self._viewer.layers:
            self.atoms.data, self.atoms.size = data, size

    def show_model(self, model: "abinitio.InitialModel") -> None:
        self.show_atoms(model.atoms)
        if not self._images:
            self.atoms.visible = False
        # A grid a little finer than the atoms looks smooth and draws quickly, whatever the classes' box.
        grid = 2 * round(0.75 * model.mean.shape[0]), 10 * float(model.mean.voxel_size_nm[0]) / 1.5
        density, suffix = model.map(*grid), "" if model.settled else " (not settled)"
        self._show("spread", model.spread_map(*grid), visible=False, colormap="inferno")
        # An isosurface takes seconds a frame without a graphics card, so it is only made ready.
        looks = {"rendering": "attenuated_mip", "attenuation": 0.1, "iso_threshold": 0.2 * float(density.data.max())}
        self._show(f"model{suffix}", density, colormap=_DENSITY, **looks)

    def hide(self) -> None:
        for layer in filter(None, [self.atoms, *self._images.values()]):
            layer.visible = False

    def _show(self, name: str, volume: Volume, **looks: Any) -> None:
        if name in self._images:
            self._images[name].data = volume.data
            return
        centred = Volume(volume.data, volume.voxel_size_nm, -(volume.shape[0] // 2) * volume.voxel_size_nm)
        data, options, _ = image_layer_data(centred, f"{self._name} {name}")
        options |= looks | {"contrast_limits": (0, float(data.max()) or 1), "metadata": {DERIVED: True}}
        self._images[name] = self._viewer.add_image(data, **options)
