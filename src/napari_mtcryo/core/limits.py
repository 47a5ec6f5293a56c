"""The sizes past which input is refused. Each lies well above what users bring. The manual lists `ALL`."""

from decimal import Decimal
from typing import NamedTuple

from napari_mtcryo.core.errors import InputError


class Limit(NamedTuple):
    most: int
    counted: str
    """What is counted, in the plural."""
    remedy: str

    def check(self, count: float) -> None:
        """Raise if `count` is past the limit."""
        if count > self.most:
            shown = f"{count:,.0f}" if count < 1e15 else f"{Decimal(str(count)):.2g}"
            raise InputError(f"{shown} {self.counted} are more than the limit of {self.most:,}. {self.remedy}")


VOXELS = Limit(10**12, "voxels in a tomogram", "Bin it, or trace it in parts.")
TIFF_COMPRESSION = Limit(50_000, "bytes of voxels for each byte of a TIFF file", "Copy it again, or save it as MRC.")
ZARR_CHUNK_BYTES = Limit(2**31, "bytes in a chunk of an OME-Zarr image", "Save it with smaller chunks.")
SECTIONS = Limit(2000, "sections in a stack", "Run it in parts.")

POINTS = Limit(100_000_000, "points in an Amira graph", "Resample it in Amira.")
DISTANCE_NM = Limit(10**9, "nm between a point and the origin", "Check the unit and the voxel size.")
STEP_NM = Limit(100_000, "nm between one point of a line and the next", "Check the unit, and the decimal marks.")
ATTRIBUTES = Limit(5000, "columns or attributes in a file of lines", "Delete those that are not needed.")
LABEL_CHARACTERS = Limit(250_000_000, "characters in a column, if each were its longest label,", "Shorten that label.")
TITLE_ROWS = Limit(100, "rows above the header of a CSV file", "Delete them.")
AMIRA_HEADER_BYTES = Limit(2**24, "bytes in the header of an Amira file", "Clear its history in Amira.")
STAR_TABLES = Limit(5000, "tables in a STAR file", "Give the file of particles or classes.")
PARTICLES = Limit(50_000_000, "RELION particles to write", "Give a larger --spacing-nm.")
SETTINGS_BYTES = Limit(1_000_000, "bytes in a settings file", "Check that it is the right file.")

CONNECTED_LINES = Limit(200, "lines to connect at once", "Select fewer.")
SHAPES = Limit(5000, "lines to hand to a Shapes layer", "Select or filter some first.")
NEIGHBOURS = Limit(200, "neighbours of the average line", "Check the lines' unit, or give a smaller distance.")

CLASSES = Limit(1000, "class averages", "For raw particles, give the STAR file of their 2D classification.")
BOX = Limit(1024, "pixels along a side of a class average or a map", "Rescale it.")

ALL = tuple(value for value in list(globals().values()) if isinstance(value, Limit))
