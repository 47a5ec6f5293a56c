"""Tell from its first bytes what a file holds, so that napari can offer other plugins what is not ours."""

import re
from pathlib import Path
from typing import Literal

from napari_mtcryo.io.amira.header import is_amira, is_lattice
from napari_mtcryo.io.csv_table import find_header
from napari_mtcryo.io.lines import TABLE_SUFFIXES
from napari_mtcryo.io.volumes import TIFF_SUFFIXES, is_mrc


def content_of(path: Path) -> Literal["volume", "lines"] | None:
    """Return what `path` seems to hold, or None if it is neither a tomogram nor lines."""
    suffix = path.suffix.lower()
    if path.is_dir():
        described = any(b'"multiscales"' in _start(path / name) for name in ("zarr.json", ".zattrs"))
        return "volume" if described and _is_grey_zarr(path) else None
    if not path.is_file():
        return None
    if is_mrc(path) or (suffix == ".am" and is_lattice(path)):
        return "volume"
    if suffix in TIFF_SUFFIXES:
        from napari_mtcryo.io.tiff import is_grey_stack

        return "volume" if is_grey_stack(path) else None
    return "lines" if _holds_lines(path, suffix) else None


def _holds_lines(path: Path, suffix: str) -> bool:
    if suffix in TABLE_SUFFIXES:
        return (header := find_header(path, errors="replace")) is not None and header.id_column is not None
    if suffix == ".star":
        return bool(re.search(rb"_rln(Centered)?CoordinateZ", _start(path)))
    return is_amira(path) if suffix == ".am" else suffix == ".mod" and _start(path).startswith(b"IMOD")


def _is_grey_zarr(path: Path) -> bool:
    from napari_mtcryo.io.ome_zarr import open_ome_zarr

    try:
        open_ome_zarr(path)
    except ValueError:
        return False
    return True


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1 << 20)
