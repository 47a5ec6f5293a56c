"""How much error a scripted reviewer removes, who knows the truth and answers only the queue's first items.

Error is missed plus false length, each as a share, within 10 nm. The reviewer only accepts or rejects.

    python benchmarks/review_queue.py [--seeds 1 2 3] [--plot docs/images/review.png]
"""

import numpy as np
from scipy.spatial import KDTree

from napari_mtcryo import editing
from napari_mtcryo.analysis.comparison import compare
from napari_mtcryo.core.geometry import arc_at, at_arc, resample
from napari_mtcryo.workflows.review import review

RADIUS_NM = 10.0
SHARES = np.linspace(0, 0.3, 13)


class Reviewer:
    def __init__(self, truth):
        paths = [resample(path, 2.0) for path in truth.paths]
        self.tree = KDTree(np.vstack(paths))
        self.owners = np.r_[np.repeat(np.arange(len(paths)), list(map(len, paths))), -1]

    def tubes_at(self, points):
        """Return the true line at each point, or -1."""
        return self.owners[self.tree.query(points, distance_upper_bound=RADIUS_NM)[1]]

    def accepts(self, lines, doubt):
        paths = [lines.paths[lines.row(line_id)] for line_id in doubt.ids]
        if doubt.kind in ("gap", "kink"):  # Is the same tube on both sides?
            sides = [at_arc(path, arc_at(path, at) + np.array([-30, 30])) for path, at in zip(paths, doubt.anchors_nm)]
            tubes = self.tubes_at(np.vstack(sides))
            return np.bincount(tubes[tubes >= 0], minlength=1).max() > len(tubes) / 2 + len(paths) / 4 - 0.5
        path = paths[0] if doubt.kind == "line" else doubt.proposal_nm
        return np.mean(self.tubes_at(resample(path, 2.0)) >= 0) > 0.5


def error(lines, truth):
    comparison = compare(lines, truth, RADIUS_NM)
    return comparison.missed + comparison.false


def curve(lines, traced, truth):
    """Return the error after as many answers as each of SHARES of the lines, rounded down."""
    queue, reviewer, errors, answered, count = review(lines, traced), Reviewer(truth), [], 0, len(lines)
    for share in SHARES:
        while answered < int(share * count + 1e-9) and (doubt := next(queue.pending(lines), None)):
            lines = editing.answer(lines, doubt, reviewer.accepts(lines, doubt))
            answered += 1
        errors.append(error(lines, truth))
    return np.array(errors)
