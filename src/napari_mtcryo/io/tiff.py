"""TIFF stacks, with the voxel size that ImageJ, OME or the resolution tags state."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.progress import Progress
from napari_mtcryo.io.problems import parsing
from napari_mtcryo.io.units import nanometres
from napari_mtcryo.io.voxels import PIECE_BYTES, Voxels, mapped, unpacked

_INCOMPLETE = "some of its slices are missing. The file is truncated or damaged: copy it again."
_MOST_CHANNELS = 4  # scripts often mark slices as channels
_COARSEST_TAG_NM = 1000  # resolution tags beyond this are a printer's dots per inch


def is_grey_stack(path: Path) -> bool:
    """Return whether a TIFF file holds several grey slices. A damaged one may, and opening it names the damage."""
    try:
        with parsing("a TIFF file"), tifffile.TiffFile(path) as file:
            _check_chain(file)
            return (axes := _grey_axes(file.series[0])) is not None and (len(axes) == 3 or _is_appended(file))
    except InputError:
        return True


def open_tiff(path: Path, progress: Progress) -> Voxels:
    """Map a grey TIFF stack. A compressed one is first unpacked to a temporary file."""
    with parsing("a TIFF file"), tifffile.TiffFile(path) as file:
        _check_chain(file)
        series = file.series[0]
        _check_complete(file)
        if (axes := _grey_axes(series)) is None:
            raise InputError(
                f"it has colours, channels or times (axes {series.axes}, shape {series.shape}). "
                "Save one grey stack of z slices."
            )
        appended = len(axes) == 2 and _is_appended(file)
        if appended or series.dataoffset is None:
            shape = (len(file.pages), *series.shape) if appended else series.shape
            limits.TIFF_COMPRESSION.check(math.prod(shape) * series.dtype.itemsize / file.filehandle.size)
            data = unpacked(_decoded(file, None if appended else series), series.dtype, shape, progress)
        else:
            data = mapped(path, series.dtype.newbyteorder(file.byteorder), series.shape, series.dataoffset)
        order = list(axes) if len(axes) == 3 else ["Z", "Y", "X"]
        data = data.reshape([axes.get(axis, -1) for axis in order])
        data = np.moveaxis(data, [order.index("Y"), order.index("X")], [1, 2])
        return Voxels(data, _voxel_size_nm(file))


def _decoded(file: tifffile.TiffFile, series: Any) -> Iterator[bytes]:
    """Yield the pages of a series, or else of the file, a few at a time."""
    count, step = len(series or file.pages), max(1, PIECE_BYTES // file.series[0].keyframe.nbytes)
    for first in range(0, count, step):
        yield file.asarray(key=range(first, min(first + step, count)), series=series).tobytes()


def _grey_axes(series: Any) -> dict[str, int] | None:
    """Return the sizes of y, x and at most one other axis. A stack of three or four slices may be marked as samples."""
    axes = [(axis, size) for axis, size in zip(series.axes, series.shape) if size > 1 or axis in "YX"]
    coloured = axes[-1][0] == "S" or 1 < dict(axes).get("C", 1) <= _MOST_CHANNELS
    return None if coloured or len(axes) > 3 else dict(axes)


def _is_appended(file: tifffile.TiffFile) -> bool:
    """Return whether the slices were written one by one, each as an image of its own."""
    return len(file.series) > 1 and len({series.shape for series in file.series}) == 1


def _check_chain(file: tifffile.TiffFile) -> None:
    """Raise unless the pages lead to an end. tifffile gives the first of a file that was cut, and follows a loop."""
    handle, layout, at, seen = file.filehandle, file.tiff, file.pages.first.offset, set()
    with suppress(struct.error):
        while 0 < at < handle.size and at not in seen:
            seen.add(at)
            handle.seek(at)
            (tags,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
            handle.seek(min(at + layout.tagnosize + tags * layout.tagsize, handle.size))
            (at,) = struct.unpack(layout.offsetformat, handle.read(layout.offsetsize))
    if at:
        raise InputError(_INCOMPLETE)


def _check_complete(file: tifffile.TiffFile) -> None:
    declared = (file.imagej_metadata or {}).get("images", 0)
    found = sum(series.size // series.keyframe.size for series in file.series)
    packed = file.series[0] if file.series[0].dataoffset is None else ()
    if found < declared or any(page is None or sum(page.databytecounts) > file.filehandle.size for page in packed):
        raise InputError(_INCOMPLETE)


def _voxel_size_nm(file: tifffile.TiffFile) -> list[float] | None:
    if file.ome_metadata:
        pixels = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels")[0].attrib
        sizes = [
            float(pixels.get(f"PhysicalSize{axis}", 0)) * (nanometres(pixels.get(f"PhysicalSize{axis}Unit", "um")) or 0)
            for axis in "ZYX"
        ]
        return [size or sizes[2] for size in sizes] if sizes[2] else None

    page, imagej = file.pages.first, file.imagej_metadata or {}
    if "XResolution" not in page.tags or not min(page.resolution) > 0:
        return None
    x, y = (1 / count for count in page.resolution)
    if unit := _imagej_unit(imagej.get("unit")):
        z_unit, y_unit = (_imagej_unit(imagej.get(key)) or unit for key in ("zunit", "yunit"))
        sizes = [float(imagej["spacing"]) * z_unit if "spacing" in imagej else x * unit, y * y_unit, x * unit]
    else:
        unit = nanometres(tifffile.RESUNIT(page.resolutionunit).name) or np.inf
        sizes = [x * unit, y * unit, x * unit]
    return sizes if sizes[2] < _COARSEST_TAG_NM else None


def _imagej_unit(name: object) -> float | None:
    """ImageJ writes µ and Å as escapes."""
    return nanometres(str(name).encode("ascii", "backslashreplace").decode("unicode_escape"))
