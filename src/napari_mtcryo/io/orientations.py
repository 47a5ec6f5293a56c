"""Write the poses of class averages as RELION's particles."""

import logging
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from napari_mtcryo.core.atoms import Poses
from napari_mtcryo.io.text_rows import star_header

_UNKNOWN = 999.0  # RELION's accuracy where none was measured


def write_orientations(
    path: Path,
    names: Sequence[str],
    poses: Poses,
    accuracies: tuple[NDArray, NDArray],
    box: int,
    pixel_size_angstrom: float,
    remarks: Sequence[str] = (),
) -> None:
    """Write a row for each name. `accuracies` are in degrees and in ångströms. `remarks` become comments."""
    with warnings.catch_warnings(action="ignore"):  # at a tilt of 0 any split between rot and psi is right
        angles = Rotation.from_matrix(poses.rotations[:, ::-1, ::-1]).inv().as_euler("ZYZ", degrees=True)
    values = np.column_stack([angles, -10 * poses.shifts_nm[:, ::-1], *np.nan_to_num(accuracies, nan=_UNKNOWN)])
    safe = [re.sub(r"""['"#\x00-\x1f\x85\u2028\u2029]""", "_", name) for name in names]
    if changed := [pair for pair in zip(names, safe) if pair[0] != pair[1]]:
        logging.getLogger(__name__).warning("A STAR file cannot hold the name %r, so it says %r.", *changed[0])
    # RELION wants a voltage and an aberration in every optics group, though class averages have no CTF.
    optics = {
        "OpticsGroup": 1,
        "OpticsGroupName": "classes",
        "Voltage": 300,
        "SphericalAberration": 2.7,
        "ImagePixelSize": f"{pixel_size_angstrom:.6f}",
        "ImageSize": box,
        "ImageDimensionality": 2,
    }
    labels = "ImageName AngleRot AngleTilt AnglePsi OriginXAngst OriginYAngst "
    labels += "AccuracyRotations AccuracyTranslationsAngst OpticsGroup"
    rows = [
        " ".join([f'"{name}"' if " " in name else name, *(f"{value:11.4f}" for value in row), "1"])
        for name, row in zip(safe, values)
    ]
    text = "".join(f"# {remark}\n" for remark in remarks)
    text += _table("optics", list(optics), [" ".join(map(str, optics.values()))])
    text += _table("particles", labels.split(), rows)
    path.write_text(text, encoding="utf-8", errors="replace", newline="")


def _table(name: str, labels: list[str], rows: list[str]) -> str:
    return star_header(name, [f"rln{label}" for label in labels], 30001) + "".join(f"{row}\n" for row in rows)
