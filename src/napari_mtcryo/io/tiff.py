"""TIFF stacks, with the voxel size that ImageJ, OME or the resolution tags state."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_mtcryo.core import limits
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.problems import parsing
from napari_mtcryo.io.units import nanometres
from napari_mtcryo.io.voxels import Voxels, check_room_to_unpack, mapped

_MOST_CHANNELS = 4  # scripts often mark slices as channels
_COARSEST_TAG_NM = 1000  # resolution tags beyond this are a printer's dots per inch


def is_grey_stack(path: Path) -> bool:
    """Return whether a TIFF file holds several grey slices, without reading them."""
    try:
        with parsing("a TIFF file"), tifffile.TiffFile(path) as file:
            return len(_grey_axes(file.series[0])) == 3 or _is_appended(file)
    except InputError:
        return False


def open_tiff(path: Path) -> Voxels:
    """Map a grey TIFF stack. A compressed one is first unpacked to a temporary file."""
    with parsing("a TIFF file"), tifffile.TiffFile(path) as file:
        series = file.series[0]
        _check_complete(file)
        axes = _grey_axes(series)
        if len(axes) == 2 and _is_appended(file):
            check_room_to_unpack(series.nbytes * len(file.pages))
            data = file.asarray(key=slice(None), out="memmap")
        elif series.dataoffset is None:
            limits.TIFF_COMPRESSION.check(series.nbytes / file.filehandle.size)
            check_room_to_unpack(series.nbytes)
            data = series.asarray(out="memmap")
        else:
            data = mapped(path, series.dtype.newbyteorder(file.byteorder), series.shape, series.dataoffset)
        order = list(axes) if len(axes) == 3 else ["Z", "Y", "X"]
        data = data.reshape([axes.get(axis, -1) for axis in order])
        data = np.moveaxis(data, [order.index("Y"), order.index("X")], [1, 2])
        data.flags.writeable = False
        return Voxels(data, _voxel_size_nm(file))


def _grey_axes(series: Any) -> dict[str, int]:
    """Return the sizes of y, x and the one other axis. A stack of three or four slices may be marked as samples."""
    axes = [(axis, size) for axis, size in zip(series.axes, series.shape) if size > 1 or axis in "YX"]
    if len(axes) > 3 or axes[-1][0] == "S" or 1 < dict(axes).get("C", 1) <= _MOST_CHANNELS:
        raise InputError(
            f"it has colours, channels or times (axes {series.axes}, shape {series.shape}). "
            "Save one grey stack of z slices."
        )
    return dict(axes)


def _is_appended(file: tifffile.TiffFile) -> bool:
    """Return whether the slices were written one by one, each as an image of its own."""
    return len(file.series) > 1 and len({series.shape for series in file.series}) == 1


def _check_complete(file: tifffile.TiffFile) -> None:
    """Raise for a file that was cut short, of which tifffile would give the first slices."""
    handle, layout = file.filehandle, file.tiff
    handle.seek(file.pages.next_page_offset or 0)
    declared = (file.imagej_metadata or {}).get("images", 0)
    found = sum(series.size // series.keyframe.size for series in file.series)
    ended = handle.read(layout.offsetsize) == bytes(layout.offsetsize)
    packed = file.series[0] if file.series[0].dataoffset is None else ()
    if not ended or found < declared or any(page is None or sum(page.databytecounts) > handle.size for page in packed):
        raise InputError("some of its slices are missing. The file is truncated or damaged: copy it again.")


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
