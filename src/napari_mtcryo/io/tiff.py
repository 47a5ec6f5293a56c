"""TIFF stacks, with the voxel size that ImageJ, OME or the resolution tags state."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.problems import parsing
from napari_mtcryo.io.units import nanometres
from napari_mtcryo.io.voxels import Voxels, check_room_to_unpack

_COARSEST_TAG_NM = 1000  # resolution tags beyond this are a printer's dots per inch


def open_tiff(path: Path) -> Voxels:
    """Map a grey TIFF stack. A compressed one is first unpacked to a temporary file."""
    with parsing("a TIFF file"), tifffile.TiffFile(path) as file:
        series = file.series[0]
        _check_complete(file)
        axes = [axis for axis, size in zip(series.axes, series.shape) if size > 1 or axis in "YX"]
        if len(axes) > 3 or axes[-1] == "S" or (axes[0] == "C" and len(axes) == 3):
            raise InputError(
                f"it has colours, channels or times (axes {series.axes}, shape {series.shape}). "
                "Save one grey stack of z slices."
            )
        if len(file.series) > 1 and len(axes) == 2 and len({page.shape for page in file.pages}) == 1:
            check_room_to_unpack(series.nbytes * len(file.pages))
            data = file.asarray(key=slice(None), out="memmap")  # slices that were appended one by one
        else:
            if series.dataoffset is None:
                check_room_to_unpack(series.nbytes)
            data = _mapped(file, series).reshape(
                [size for axis, size in zip(series.axes, series.shape) if axis in axes]
            )
            data = data[None] if len(axes) == 2 else np.moveaxis(data, [axes.index("Y"), axes.index("X")], [1, 2])
        data.flags.writeable = False
        return Voxels(data, _voxel_size_nm(file))


def _mapped(file: tifffile.TiffFile, series: Any) -> Any:
    if series.dataoffset is None:
        return series.asarray(out="memmap")
    return np.memmap(
        file.filehandle.path, series.dtype.newbyteorder(file.byteorder), "r", series.dataoffset, series.shape
    )


def _check_complete(file: tifffile.TiffFile) -> None:
    """Raise for a file that was cut short, of which tifffile would give the first slices."""
    handle, layout = file.filehandle, file.tiff
    handle.seek(file.pages.next_page_offset or 0)
    declared = (file.imagej_metadata or {}).get("images", 0)
    found = sum(series.size // series.keyframe.size for series in file.series)
    if handle.read(layout.offsetsize) != bytes(layout.offsetsize) or found < declared:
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
