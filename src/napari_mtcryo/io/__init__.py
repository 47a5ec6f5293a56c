"""Read and write volumes and lines. In memory everything is zyx in nm; only this package knows other conventions."""

from napari_mtcryo.io.line_options import ReadOptions, WriteOptions, on_tomogram
from napari_mtcryo.io.lines import LINE_SUFFIXES, check_lines_path, read_lines, write_lines
from napari_mtcryo.io.volumes import open_voxels, read_volume, write_volume

__all__ = [
    "LINE_SUFFIXES",
    "ReadOptions",
    "WriteOptions",
    "check_lines_path",
    "on_tomogram",
    "open_voxels",
    "read_lines",
    "read_volume",
    "write_lines",
    "write_volume",
]
