"""Give merged lines the attributes of the lines that they stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.analysis.track import Floats, Rows, Track
from napari_mtcryo.core.lines import Lines


def _pooled(columns: Sequence[Mapping[str, NDArray]], shapes: Sequence[tuple[int, ...]]) -> dict[str, NDArray]:
    """Return the tracings' attributes end to end, blank where a tracing lacks one. Text outranks numbers."""
    pooled = {}
    for name in dict.fromkeys(name for each in columns for name in each):
        given = [each[name] for each in columns if name in each]
        kind = np.result_type(*(values.astype(str) if values.dtype.kind == "O" else values for values in given))
        pooled[name] = np.concatenate(
            [
                each[name].astype(kind) if name in each else np.full(shape, _blank(kind), kind)
                for each, shape in zip(columns, shapes)
            ]
        )
    return pooled


def _blank(kind: np.dtype) -> Any:
    return np.nan if kind.kind == "f" else np.zeros((), kind)


def _first_given(values: NDArray, owners: Rows, count: int) -> NDArray:
    """Return each owner's first value that is not blank."""
    given = np.flatnonzero(~np.isnan(values) if values.dtype.kind == "f" else values != _blank(values.dtype))
    found, first = np.unique(owners[given], return_index=True)
    result = np.full(count, _blank(values.dtype), values.dtype)
    result[found] = values[given[first]]
    return result


def inherited(merged: Lines, tracings: Sequence[Lines], ends: Floats, pairs: Rows, reach_nm: float) -> Lines:
    """Return `merged` with the attributes of lines and ends, the marks and the outlines of the tracings.

    `pairs` is (k, 2): a merged line's row, and that of a line that it stands for, among all tracings' lines, whose
    `ends` are (n, 2, 3). Each attribute comes from the first of those that has a value. An end's comes from the
    nearest such end within reach. Marks of one label come from the first tracing that has any.
    """
    line, row = pairs.T
    of_lines = _pooled([each.attributes for each in tracings], [(len(each),) for each in tracings])
    of_ends = _pooled([each.end_attributes for each in tracings], [(len(each), 2) for each in tracings])
    if not all("cut" in each.end_attributes for each in tracings):
        of_ends.pop("cut", None)  # a blank would pass for a free end, where the outlines can tell

    apart = np.linalg.norm(Track(merged.packed).ends[line][:, :, None] - ends[row][:, None], axis=3)
    pair, ours, theirs = np.nonzero((apart <= reach_nm) & (apart == apart.min(axis=2, keepdims=True)))
    order = np.argsort(apart[pair, ours, theirs], kind="stable")
    heirs, sources = (2 * line[pair] + ours)[order], (2 * row[pair] + theirs)[order]
    marker = {mark.label: k for k, each in reversed(list(enumerate(tracings))) for mark in each.marks}
    return replace(
        merged,
        attributes={name: _first_given(values[row], line, len(merged)) for name, values in of_lines.items()},
        end_attributes={
            name: _first_given(values.ravel()[sources], heirs, 2 * len(merged)).reshape(-1, 2)
            for name, values in of_ends.items()
        },
        marks=tuple(mark for k, each in enumerate(tracings) for mark in each.marks if marker[mark.label] == k),
        outlines=next((each.outlines for each in tracings if each.outlines), ()),
        metadata=tracings[0].metadata,
    )
