"""Compiled loops over a tree of boxes round segments.

Segments are (m, 2, 3) arrays of their two ends. Node k has the box `boxes[k]` (low and high corner) and
`nodes[k] = (first segment, one past the last, first of its two children or 0 for a leaf)`.
"""

import numpy as np

from napari_mtcryo.analysis.track import Floats, Rows
from napari_mtcryo.core.compiled import kernel

_LEAF, _RUN = 8, 4
_DEPTH = 128  # 63 levels for the bits of a code, and 63 more for halving segments that share one


@kernel
def morton_codes(ends: Floats, codes: Rows) -> None:
    """Number each segment's middle along a Z-order curve through a cube round them all."""
    low, high = np.inf, -np.inf
    for k in range(len(ends)):
        for axis in range(3):
            low, high = min(low, ends[k, 0, axis] + ends[k, 1, axis]), max(high, ends[k, 0, axis] + ends[k, 1, axis])
    scale = (2**21 - 1) / max(high - low, 1.0)
    for k in range(len(ends)):
        code = 0
        for axis in range(3):
            bits = int((ends[k, 0, axis] + ends[k, 1, axis] - low) * scale)
            bits = (bits | bits << 32) & 0x1F00000000FFFF  # spread 21 bits to every third place
            bits = (bits | bits << 16) & 0x1F0000FF0000FF
            bits = (bits | bits << 8) & 0x100F00F00F00F00F
            bits = (bits | bits << 4) & 0x10C30C30C30C30C3
            code = code << 1 | (bits | bits << 2) & 0x1249249249249249
        codes[k] = code


@kernel
def build_tree(ends: Floats, codes: Rows, boxes: Floats, nodes: Rows) -> int:
    """Fill the tree over segments in the order of their codes, and return its number of nodes."""
    nodes[0, 0], nodes[0, 1], used, node = 0, len(ends), 1, 0
    while node < used:
        first, stop = nodes[node, 0], nodes[node, 1]
        nodes[node, 2] = 0
        if stop - first > _LEAF:
            low, middle = first, stop - 1
            if codes[low] == codes[middle]:
                middle = (first + stop) // 2
            else:
                while middle - low > 1:  # find where the highest bit that differs changes
                    probe = (low + middle) // 2
                    if codes[probe] ^ codes[first] < codes[probe] ^ codes[stop - 1]:
                        low = probe
                    else:
                        middle = probe
            nodes[node, 2] = used
            nodes[used, 0], nodes[used, 1], nodes[used + 1, 0], nodes[used + 1, 1] = first, middle, middle, stop
            used += 2
        node += 1
    for node in range(used - 1, -1, -1):
        child = nodes[node, 2]
        parts, first, stop = (boxes, child, child + 2) if child else (ends, nodes[node, 0], nodes[node, 1])
        _bound(parts, first, stop, boxes, node)
    return used


@kernel
def nearest(boxes: Floats, nodes: Rows, ends: Floats, rows: Rows, points: Floats, own: Rows, out: Floats) -> None:
    """Put in `out` each point's distance to the nearest segment whose row is not the point's `own`."""
    stack = np.empty(_DEPTH, np.int64)
    for p in range(len(points)):
        z, y, x = points[p, 0], points[p, 1], points[p, 2]
        best, depth, stack[0] = np.inf, 1, 0
        while depth:
            depth -= 1
            node = stack[depth]
            if _box_gap(boxes, node, z, y, x) >= best:
                continue
            child = nodes[node, 2]
            if child:
                second_is_nearer = int(_box_gap(boxes, child + 1, z, y, x) < _box_gap(boxes, child, z, y, x))
                stack[depth], stack[depth + 1] = child + 1 - second_is_nearer, child + second_is_nearer
                depth += 2
                continue
            for k in range(nodes[node, 0], nodes[node, 1]):
                if rows[k] != own[p]:
                    wz, wy, wx = z - ends[k, 0, 0], y - ends[k, 0, 1], x - ends[k, 0, 2]
                    vz, vy, vx = _chord(ends, k)
                    t = min(max((wz * vz + wy * vy + wx * vx) / max(vz * vz + vy * vy + vx * vx, 1e-300), 0.0), 1.0)
                    best = min(best, (wz - t * vz) ** 2 + (wy - t * vy) ** 2 + (wx - t * vx) ** 2)
        out[p] = np.sqrt(best)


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
    last_stretch: Rows,
    room: int,
) -> Floats:
    """Return the stretches of the queried lines that lie within the radius of a line in the tree.

    Columns: row, other row, start, stop, sum of weighted cosines, sum of weights. Stops after `room` stretches.
    `last_stretch` holds -1 for each line of the tree.
    """
    hits, found, count = np.empty((64, 6)), np.empty((1024, 6)), 0
    stack, near, near_count, searched = np.empty(_DEPTH, np.int64), np.empty(len(ends), np.int64), 0, 0
    box = np.empty((1, 2, 3))
    for q in range(len(queries)):
        if count > room:
            break
        if q == searched:  # one search of the tree serves a few successive segments of a line
            while searched < min(q + _RUN, len(queries)) and query_rows[searched] == query_rows[q]:
                searched += 1
            _bound(queries, q, searched, box, 0)
            near_count = _near_box(
                boxes, nodes, ends, rows, query_rows[q] if skip_own else -1, box, radius, stack, near
            )
        uz, uy, ux = _chord(queries, q)
        length = np.sqrt(uz * uz + uy * uy + ux * ux)
        if length < 1e-9:
            continue
        u, hit_count = (uz / length, uy / length, ux / length), 0
        for candidate in range(near_count):
            k = near[candidate]
            if _apart(ends, k, queries, q, radius):
                continue
            w = queries[q, 0, 0] - ends[k, 0, 0], queries[q, 0, 1] - ends[k, 0, 1], queries[q, 0, 2] - ends[k, 0, 2]
            enter, leave, cosine = _through_capsule(w, u, _chord(ends, k), radius)
            enter, leave = max(enter, 0.0), min(leave, length)
            if leave > enter:
                if hit_count == len(hits):
                    hits = _doubled(hits)
                slot = hit_count  # keep the hits in the order in which they start
                while slot and hits[slot - 1, 1] > enter:
                    for column in range(4):
                        hits[slot, column] = hits[slot - 1, column]
                    slot -= 1
                hits[slot, 0], hits[slot, 1], hits[slot, 2], hits[slot, 3] = rows[k], enter, leave, cosine
                hit_count += 1
        for hit in range(hit_count):
            other, start, stop = int(hits[hit, 0]), places[q] + hits[hit, 1], places[q] + hits[hit, 2]
            last = last_stretch[other]
            if last < 0 or start > found[last, 3] + 1e-5:
                if count == len(found):
                    found = _doubled(found)
                last = last_stretch[other] = count
                found[last, 0], found[last, 1], found[last, 2], found[last, 3] = query_rows[q], other, start, stop
                found[last, 4] = found[last, 5] = 0.0
                count += 1
            weight = hits[hit, 2] - hits[hit, 1]
            found[last, 3] = max(found[last, 3], stop)
            found[last, 4] += weight * hits[hit, 3]
            found[last, 5] += weight
    return found[:count]


@kernel
def _near_box(
    boxes: Floats, nodes: Rows, ends: Floats, rows: Rows, own: int, box: Floats, radius: float, stack: Rows, near: Rows
) -> int:
    """Put in `near` the segments, other than those of row `own`, that may come within the radius of a box."""
    count, depth, stack[0] = 0, 1, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if _apart(boxes, node, box, 0, radius):
            continue
        if nodes[node, 2]:
            stack[depth], stack[depth + 1] = nodes[node, 2], nodes[node, 2] + 1
            depth += 2
            continue
        for k in range(nodes[node, 0], nodes[node, 1]):
            if rows[k] != own and not _apart(ends, k, box, 0, radius):
                near[count] = k
                count += 1
    return count


@kernel
def _bound(parts: Floats, first: int, stop: int, boxes: Floats, node: int) -> None:
    """Make `boxes[node]` the box round some pairs of corners."""
    for axis in range(3):
        least, most = np.inf, -np.inf
        for k in range(first, stop):
            a, b = parts[k, 0, axis], parts[k, 1, axis]
            least, most = min(least, min(a, b)), max(most, max(a, b))
        boxes[node, 0, axis], boxes[node, 1, axis] = least, most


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


@kernel
def _box_gap(boxes: Floats, node: int, z: float, y: float, x: float) -> float:
    """Return the squared distance from a point to a box."""
    dz = max(max(boxes[node, 0, 0] - z, z - boxes[node, 1, 0]), 0.0)
    dy = max(max(boxes[node, 0, 1] - y, y - boxes[node, 1, 1]), 0.0)
    dx = max(max(boxes[node, 0, 2] - x, x - boxes[node, 1, 2]), 0.0)
    return dz * dz + dy * dy + dx * dx


@kernel
def _apart(these: Floats, k: int, those: Floats, q: int, radius: float) -> bool:
    """Say whether the boxes that two pairs of corners span are further apart than the radius on some axis."""
    gap = -np.inf
    for axis in range(3):
        a, b, c, d = these[k, 0, axis], these[k, 1, axis], those[q, 0, axis], those[q, 1, axis]
        gap = max(gap, max(min(a, b) - max(c, d), min(c, d) - max(a, b)))
    return gap > radius


@kernel
def _doubled(table: Floats) -> Floats:
    larger = np.empty((2 * len(table), 6))
    for row in range(len(table)):
        for column in range(6):
            larger[row, column] = table[row, column]
    return larger
