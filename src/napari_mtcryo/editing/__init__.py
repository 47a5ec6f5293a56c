"""Correct and annotate lines. Every edit is a pure function from `Lines` to `Lines`."""

from napari_mtcryo.editing.absorbing import absorb
from napari_mtcryo.editing.annotations import add_mark, delete_mark, set_end_shape, set_label, set_polarity
from napari_mtcryo.editing.doubts import find_doubts
from napari_mtcryo.editing.edits import (
    add,
    cut_out,
    delete,
    delete_points,
    insert_point,
    lengthen,
    move_point,
    reroute,
    shorten,
    split,
    split_at_plane,
    trim,
)
from napari_mtcryo.editing.joining import connect, connect_ends
from napari_mtcryo.editing.review import Doubt, Review, answer, checked
from napari_mtcryo.editing.views import cross_section, plane_slice, unfold

__all__ = [
    "Doubt",
    "Review",
    "absorb",
    "add",
    "add_mark",
    "answer",
    "checked",
    "connect",
    "connect_ends",
    "cross_section",
    "cut_out",
    "delete",
    "delete_mark",
    "delete_points",
    "find_doubts",
    "insert_point",
    "lengthen",
    "move_point",
    "plane_slice",
    "reroute",
    "set_end_shape",
    "set_label",
    "set_polarity",
    "shorten",
    "split",
    "split_at_plane",
    "trim",
    "unfold",
]
