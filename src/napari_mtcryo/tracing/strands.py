"""Many polylines as one flat array, so that each step of tracing treats them all at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import ragged

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Strands:
    """Strand `k` has the nodes `points[offsets[k] : offsets[k + 1]]`, at least two, as zyx in nm."""

    points: Floats
    offsets: Ints

    @classmethod
    def of(cls, paths: Sequence[Floats]) -> "Strands":
        return cls(np.concatenate([np.zeros((0, 3)), *paths]), np.cumsum([0, *map(len, paths)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def paths(self) -> tuple[Floats, ...]:
        return ragged(self.points, self.offsets)

    @cached_property
    def owner(self) -> Ints:
        """Each node's strand."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @property
    def ends(self) -> Ints:
        """(n, 2) each strand's first and last node."""
        return np.column_stack([self.offsets[:-1], self.offsets[1:] - 1])

    @cached_property
    def _limits(self) -> tuple[Ints, Ints]:
        return self.offsets[self.owner], self.offsets[self.owner + 1] - 1

    @cached_property
    def arc(self) -> Floats:
        """Each node's distance along all the strands, one after the other."""
        steps = np.linalg.norm(np.diff(self.points, axis=0, prepend=self.points[:1]), axis=1)
        steps[self.offsets[:-1]] = 1.0
        return np.cumsum(steps)

    @property
    def lengths(self) -> Floats:
        return np.diff(self.arc[self.ends])[:, 0]

    def shifted(self, nodes: int) -> Ints:
        """Return the node that many further along from each one, stopping at its strand's end."""
        moved = np.arange(nodes, len(self.points) + nodes)
        return np.minimum(moved, self._limits[1]) if nodes > 0 else np.maximum(moved, self._limits[0])

    def tangents(self, reach: int = 2) -> Floats:
        return unit(self.points[self.shifted(reach)] - self.points[self.shifted(-reach)])

    def outward(self, reach: int) -> Floats:
        """Return (n, 2, 3) the direction in which each end points, over that many nodes."""
        inner = np.column_stack([self.shifted(reach)[self.ends[:, 0]], self.shifted(-reach)[self.ends[:, 1]]])
        return unit(self.points[self.ends] - self.points[inner])

    def means(self, values: Floats) -> Floats:
        """Return each strand's mean of a value for each node."""
        return np.bincount(self.owner, values, len(self)) / np.diff(self.offsets)

    def running_means(self, values: NDArray[Any], reach: int) -> Floats:
        """Return the means of (n, m) values over the nodes within `reach` of each."""
        totals = np.concatenate([np.zeros((1, values.shape[1])), np.cumsum(values, axis=0, dtype=float)])
        low, high = self.shifted(-reach), self.shifted(reach) + 1
        return (totals[high] - totals[low]) / (high - low)[:, None]

    def between(self, spans: Floats, step: float) -> "Strands":
        """Return the stretches between pairs of fractional nodes, (n, 2), with nodes evenly about `step` apart."""
        if not len(spans):
            return Strands.of([])
        arcs = np.interp(spans, np.arange(len(self.arc)), self.arc)
        gaps = np.maximum(np.rint(np.diff(arcs)[:, 0] / step).astype(int), 1)
        offsets = np.r_[0, np.cumsum(gaps + 1)]
        owner = np.repeat(np.arange(len(gaps)), gaps + 1)
        at = arcs[owner, 0] + (np.arange(offsets[-1]) - offsets[owner]) * (np.diff(arcs)[:, 0] / gaps)[owner]
        return Strands(np.column_stack([np.interp(at, self.arc, axis) for axis in self.points.T]), offsets)

    def resampled(self, step: float) -> "Strands":
        return self.between(self.ends.astype(float), step)

    def runs(self, margin: Floats) -> Floats:
        """Return the spans, for `between`, in which a value for each node is above zero."""
        above, before, after = margin > 0, self.shifted(-1), self.shifted(1)
        nodes, spans = np.arange(len(margin)), []
        for beside in (before, after):
            edge = np.flatnonzero(above & (~above[beside] | (beside == nodes)))
            share = margin[edge] / np.maximum(margin[edge] - margin[beside[edge]], 1e-12)
            spans.append(edge + (beside[edge] - edge) * share)
        return np.column_stack(spans)

    def extended(self, length_nm: float) -> "Strands":
        """Return the strands with a straight piece, as one more node, beyond each end."""
        tips = self.points[self.ends] + self.outward(14) * length_nm
        points = np.insert(self.points, (self.ends + np.array([0, 1])).ravel(), tips.reshape(-1, 3), axis=0)
        return Strands(points, self.offsets + 2 * np.arange(len(self.offsets)))

    def take(self, keep: NDArray[np.bool_]) -> "Strands":
        return Strands(self.points[keep[self.owner]], np.r_[0, np.cumsum(np.diff(self.offsets)[keep])])

    def batches(self, nodes: int) -> Iterator["Strands"]:
        """Yield whole strands, about that many nodes at a time."""
        cuts = np.unique(np.r_[np.searchsorted(self.offsets, np.arange(0, self.offsets[-1], nodes)), len(self)])
        for start, stop in zip(self.offsets[cuts[:-1]], self.offsets[cuts[1:]]):
            within = self.offsets[np.searchsorted(self.offsets, start) : np.searchsorted(self.offsets, stop) + 1]
            yield Strands(self.points[start:stop], within - start)
