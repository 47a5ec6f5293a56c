"""A finished project as things to look at. Nothing but the network is read."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_mtcryo import io, stitching
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.core.transform import Transform
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.alignment import read_transforms
from napari_mtcryo.workflows.project.folder import Project, Section, corrected_or
from napari_mtcryo.workflows.stitch import Beside

_COARSEST_VOXELS = 2e7  # a 3D view loads the coarsest level whole


@dataclass(frozen=True)
class View:
    network: Path
    lines: Lines
    tomograms: list[Volume | None]
    """Each section's, in its own frame, or None where it cannot be read."""
    levels: list[Volume]
    """All of them in the network's frame, lazily, with the voxel size doubling from one level to the next."""


def _open(project: Project, section: Section, voxel_size_nm: float | None) -> tuple[Volume, tuple[Any, ...]] | None:
    path = project.find(section.tomogram)
    try:
        voxels = io.open_voxels(path)
        return voxels.placed(path, voxel_size_nm), voxels.coarser
    except (InputError, OSError) as error:
        logging.getLogger(__name__).warning("The tomogram of %s is not shown: %s", section.name, error)
        return None


def _thinned(volume: Volume, coarser: tuple[Any, ...], step: int) -> Volume:
    """Return about every `step`-th voxel, without reading any."""
    if isinstance(volume.data, np.ndarray):
        return Volume(volume.data[::step, ::step, ::step], volume.voxel_size_nm * step, volume.origin_nm)
    data = (volume.data, *coarser)[: step.bit_length()][-1]
    factors = np.rint(np.divide(volume.shape, data.shape))
    return Volume(data, volume.voxel_size_nm * factors, volume.to_nm((factors - 1) / 2))


def _placed(volume: Volume, transform: Transform) -> Outline:
    low, high = (np.c_[np.full(4, z), volume.outline.polygon_nm] for z in volume.bounds_nm[:, 0])
    heights = sorted(float(transform(face.mean(axis=0))[0]) for face in (low, high))
    return Outline(transform(low)[:, 1:], *heights)


def view(folder: Path) -> View:
    project = Project(folder)
    manifest, network = project.read(), corrected_or(project.stitched)
    if not network.exists():
        raise InputError(f"The run in {folder} did not finish. Run it again.")
    transforms = read_transforms(Beside.of(project.stitched).transforms)
    if len(transforms) != len(manifest.sections):
        raise InputError(f"The network in {folder} is of other sections than the project's. Run it again.")
    opened = [None if each.problem else _open(project, each, manifest.voxel_size_nm) for each in manifest.sections]
    shown = [(*each, transform) for each, transform in zip(opened, transforms) if each]
    levels: list[Volume] = []
    while shown and (not levels or np.prod(levels[-1].shape, dtype=float) > _COARSEST_VOXELS):
        step = 2 ** len(levels)
        parts = [(_thinned(volume, coarser, step), to, _placed(volume, to)) for volume, coarser, to in shown]
        volumes, moves, outlines = zip(*parts)
        levels.append(stitching.registered_volume(volumes, moves, outlines, step * shown[0][0].voxel_size_nm[1:].min()))
    return View(network, io.read_lines(network), [each[0] if each else None for each in opened], levels)
