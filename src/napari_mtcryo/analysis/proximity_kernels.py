"""Compiled searches of a `BoxTree`, whose four arrays are their first arguments.

They allocate nothing and call few helpers, because a user's first run waits while they compile.
"""

import numpy as np

from napari_mtcryo.analysis.track import Floats, Rows
from napari_mtcryo.core.compiled import kernel

DEPTH = 128
"""Of a stack: 48 levels for the bits of a code, and more for halving segments that share one."""
_RUN = 6


@kernel
def nearest(
    boxes: Floats, nodes: Rows, ends: Floats, rows: Rows, points: Floats, own: Rows, stack: Rows, squares: Floats
) -> None:
    """Lower `squares` to each point's squared distance from the nearest segment whose row is not its `own`."""
    for p in range(len(points)):
        z, y, x = points[p, 0], points[p, 1], points[p, 2]
        best, depth, stack[0] = squares[p], 1, 0
        while depth:
            depth -= 1
            node = stack[depth]
            dz = max(max(boxes[node, 0, 0] - z, z - boxes[node, 1, 0]), 0.0)
            dy = max(max(boxes[node, 0, 1] - y, y - boxes[node, 1, 1]), 0.0)
            dx = max(max(boxes[node, 0, 2] - x, x - boxes[node, 1, 2]), 0.0)
            if dz * dz + dy * dy + dx * dx >= best:
                continue
            child = nodes[node, 2]
            if child:
                side = 0.0  # of the plane halfway between the children's middles
                for axis in range(3):
                    a, b = (
                        boxes[child, 0, axis] + boxes[child, 1, axis],
                        boxes[child + 1, 0, axis] + boxes[child + 1, 1, axis],
                    )
                    side += (4 * points[p, axis] - a - b) * (b - a)
                stack[depth], stack[depth + 1] = child + (side <= 0), child + (side > 0)
                depth += 2
                continue
            for k in range(nodes[node, 0], nodes[node, 1]):
                if rows[k] != own[p]:
                    wz, wy, wx = z - ends[k, 0, 0], y - ends[k, 0, 1], x - ends[k, 0, 2]
                    vz, vy, vx = _chord(ends, k)
                    t = min(max((wz * vz + wy * vy + wx * vx) / max(vz * vz + vy * vy + vx * vx, 1e-300), 0.0), 1.0)
                    wz, wy, wx = wz - t * vz, wy - t * vy, wx - t * vx
                    best = min(best, wz * wz + wy * wy + wx * wx)
        squares[p] = best


@kernel
def overlaps(
    boxes: Floats,
    nodes: Rows,
    ends: Floats,
    rows: Rows,
    queries: Floats,
    query_rows: Rows,
    places: Floats,
    radius: float,
    skip_own: bool,
    stack: Rows,
    near: Rows,
    hits: Floats,
    last_stretch: Rows,
    found: Floats,
) -> int:
    """Fill `found` with the stretches of the queried lines that lie within the radius of a line in the tree.

    Return their number, or -1 if they need more rows. Columns: row, other row, start, stop, sum of weighted cosines,
    sum of weights. `near` and `hits`, (m, 4), have room for every segment. `last_stretch` holds -1 for each line.
    """
    count = near_count = searched = 0 * len(rows)  # a literal 0 would have each helper compiled twice
    for q in range(len(queries)):
        if q == searched:  # one search of the tree serves a few successive segments of a line
            while searched < len(queries) and searched < q + _RUN and query_rows[searched] == query_rows[q]:
                searched += 1
            own = query_rows[q] if skip_own else -1
            near_count = _near_box(boxes, nodes, ends, rows, own, _box(queries, q, searched, radius), stack, near)
        uz, uy, ux = _chord(queries, q)
        length = np.sqrt(uz * uz + uy * uy + ux * ux)
        if length < 1e-9:
            continue
        u, box, hit_count = (uz / length, uy / length, ux / length), _box(queries, q, q + 1, radius), 0
        for candidate in range(near_count):
            k = near[candidate]
            if _apart(ends, k, box):
                continue
            w = queries[q, 0, 0] - ends[k, 0, 0], queries[q, 0, 1] - ends[k, 0, 1], queries[q, 0, 2] - ends[k, 0, 2]
            enter, leave, cosine = _through_capsule(w, u, _chord(ends, k), radius)
            enter, leave = max(enter, 0.0), min(leave, length)
            if leave > enter:
                slot = hit_count  # keep the hits in the order in which they start
                while slot and hits[slot - 1, 1] > enter:
                    for column in range(4):
                        hits[slot, column] = hits[slot - 1, column]
                    slot -= 1
                hits[slot, 0], hits[slot, 1], hits[slot, 2], hits[slot, 3] = rows[k], enter, leave, cosine
                hit_count += 1
        if count + hit_count > len(found):
            return -1
        count = _extend(found, count, last_stretch, hits, hit_count, query_rows[q], places[q])
    return count


@kernel
def _extend(found: Floats, count: int, last_stretch: Rows, hits: Floats, hit_count: int, row: int, place: float) -> int:
    """Add one segment's hits to the stretches that they continue, or as new ones, and return the new count."""
    for hit in range(hit_count):
        other, start, stop = np.int64(hits[hit, 0]), place + hits[hit, 1], place + hits[hit, 2]
        last = last_stretch[other]
        if last < 0 or found[last, 0] != row or start > found[last, 3] + 1e-5:
            last = last_stretch[other] = count
            found[last, 0], found[last, 1], found[last, 2], found[last, 3] = row, other, start, stop
            found[last, 4] = found[last, 5] = 0.0
            count += 1
        weight = hits[hit, 2] - hits[hit, 1]
        found[last, 3] = max(found[last, 3], stop)
        found[last, 4] += weight * hits[hit, 3]
        found[last, 5] += weight
    return count


Box = tuple[float, float, float, float, float, float]


@kernel
def _near_box(boxes: Floats, nodes: Rows, ends: Floats, rows: Rows, own: int, box: Box, stack: Rows, near: Rows) -> int:
    """Put in `near` the segments, other than those of row `own`, that may reach into a box, and return how many."""
    count, depth, stack[0] = 0, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        child = nodes[node, 2]
        if child:
            for each in range(child, child + 2):
                stack[depth] = each
                depth += not _apart(boxes, each, box)
        else:
            for k in range(nodes[node, 0], nodes[node, 1]):
                near[count] = k
                count += (rows[k] != own) & (not _apart(ends, k, box))
    return count


@kernel
def _box(ends: Floats, first: int, stop: int, margin: float) -> Box:
    """Return the low and the high corner of a box round successive segments of a line."""
    z0, y0, x0 = z1, y1, x1 = ends[first, 0, 0], ends[first, 0, 1], ends[first, 0, 2]
    for k in range(first, stop):
        z, y, x = ends[k, 1, 0], ends[k, 1, 1], ends[k, 1, 2]
        z0, y0, x0, z1, y1, x1 = min(z0, z), min(y0, y), min(x0, x), max(z1, z), max(y1, y), max(x1, x)
    return z0 - margin, y0 - margin, x0 - margin, z1 + margin, y1 + margin, x1 + margin


@kernel
def _apart(corners: Floats, k: int, box: Box) -> bool:
    """Say whether the box between two corners misses another."""
    gap = -np.inf
    for axis in range(3):
        a, b = corners[k, 0, axis], corners[k, 1, axis]
        gap = max(gap, max(min(a, b) - box[axis + 3], box[axis] - max(a, b)))
    return gap > 0


Vector = tuple[float, float, float]


@kernel
def _through_capsule(w: Vector, u: Vector, v: Vector, radius: float) -> Vector:
    """Return where `w + t u` enters and leaves the radius of the segment from 0 to `v`, and the cosine of u and v.

    A capsule is convex, so the answer spans those for its two balls and its cylinder.
    """
    length = np.sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])
    scale = 1 / max(length, 1e-300)
    wu, ww = w[0] * u[0] + w[1] * u[1] + w[2] * u[2], w[0] * w[0] + w[1] * w[1] + w[2] * w[2]
    cosine, along = (u[0] * v[0] + u[1] * v[1] + u[2] * v[2]) * scale, (w[0] * v[0] + w[1] * v[1] + w[2] * v[2]) * scale
    excess = ww - radius * radius
    enter, leave = _negative_between(1.0, wu, excess)
    low, high = _negative_between(1.0, wu - length * cosine, excess - 2 * length * along + length * length)
    enter, leave = min(enter, low), max(leave, high)
    low, high = _negative_between(max(1 - cosine * cosine, 1e-14), wu - along * cosine, excess - along * along)
    slope = cosine if abs(cosine) > 1e-14 else 1e-14
    bottom, top = -along / slope, (length - along) / slope
    low, high = max(low, min(bottom, top)), min(high, max(bottom, top))
    if low < high:
        enter, leave = min(enter, low), max(leave, high)
    return enter, leave, cosine


@kernel
def _negative_between(a: float, half_b: float, c: float) -> tuple[float, float]:
    """Return the roots of `a t² + 2 half_b t + c`, or an empty interval."""
    discriminant = half_b * half_b - a * c
    if discriminant < 0:
        return np.inf, -np.inf
    return (-half_b - np.sqrt(discriminant)) / a, (-half_b + np.sqrt(discriminant)) / a


@kernel
def _chord(ends: Floats, k: int) -> Vector:
    return ends[k, 1, 0] - ends[k, 0, 0], ends[k, 1, 1] - ends[k, 0, 1], ends[k, 1, 2] - ends[k, 0, 2]
