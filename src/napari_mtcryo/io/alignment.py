"""The files that stitching leaves beside its lines: transforms, IMOD's .xg, and libDAI's factor graphs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.transform import Transform
from napari_mtcryo.io.files import replacing
from napari_mtcryo.io.line_options import Grid
from napari_mtcryo.io.problems import naming, parsing

_VERSION = 1
_PARTS = ("matrix", "grid", "origin_nm", "spacing_nm")


def write_transforms(path: Path, transforms: Sequence[Transform]) -> None:
    """Write an .npz file with one array for each field of `Transform`, whose first axis is the section."""
    arrays = {part: np.array([getattr(transform, part) for transform in transforms]) for part in _PARTS}
    with replacing(path) as temporary:
        np.savez(temporary, format_version=_VERSION, allow_pickle=False, **arrays)


def read_transforms(path: Path) -> tuple[Transform, ...]:
    with naming(path), parsing("a file of transforms"), np.load(path, allow_pickle=False) as arrays:
        if arrays["format_version"] != _VERSION:
            raise InputError("another version of mtcryo wrote it. Stitch again.")
        parts = [arrays[part] for part in _PARTS]
        if not all((np.abs(part) < limits.DISTANCE_NM.most).all() for part in parts) or 0 in np.linalg.det(parts[0]):
            raise ValueError("its numbers cannot be meant")
        return tuple(Transform(*each) for each in zip(*parts))


def write_xg(path: Path, transforms: Sequence[Transform], grids: Sequence[Grid]) -> None:
    """Write the affine parts as IMOD does: in pixels, about the centre of each section's tomogram.

    The common frame has the first tomogram's pixels, and its centre where that tomogram's centre went.
    """
    centres = [grid.to_nm((np.array(grid.shape) - 1) / 2)[1:] for grid in grids]
    targets = [each.matrix[:2] @ [*centre, 1] for each, centre in zip(transforms, centres)]
    pixel, rows = grids[0].voxel_size_nm[1:], []
    for transform, grid, target in zip(transforms, grids, targets):
        linear = transform.matrix[:2, :2] * grid.voxel_size_nm[1:] / pixel[:, None]
        rows.append([*linear[::-1, ::-1].ravel(), *((target - targets[0]) / pixel)[::-1]])
    with replacing(path) as temporary:
        np.savetxt(temporary, rows, ["%12.7f"] * 4 + ["%12.3f"] * 2, delimiter=" ")


def write_factor_graph(path: Path, factors: Iterable[tuple[Sequence[int], NDArray[np.float64]]], remarks: str) -> None:
    """Write libDAI's .fg format. Each factor is its variables, and a table with one axis for each."""
    blocks = []
    for variables, table in factors:
        values = table.ravel(order="F")  # libDAI counts with the first variable changing fastest
        entries = [f"{index} {values[index]:.12g}" for index in np.flatnonzero(values)]
        head = [len(variables), " ".join(map(str, variables)), " ".join(map(str, table.shape)), len(entries)]
        blocks.append("\n".join(map(str, [*head, *entries])) + "\n")
    comments = "".join(f"# {line}\n" for line in remarks.splitlines())
    with replacing(path) as temporary:
        temporary.write_text("\n".join([f"{comments}{len(blocks)}\n", *blocks]), encoding="ascii", newline="\n")
