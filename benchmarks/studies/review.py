"""How much error a scripted reviewer removes, who knows the truth and answers only the queue's first items.

Error is missed plus false length, each as a share, within 10 nm. The reviewer only accepts or rejects.
"""

import numpy as np
from scipy.spatial import KDTree

from benchmarks.inputs import simulated
from benchmarks.page import PAGE, table
from napari_mtcryo import editing, simulate, tracing
from napari_mtcryo.analysis.comparison import compare
from napari_mtcryo.core.geometry import arc_at, at_arc, resample, unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.editing.line import Line
from napari_mtcryo.workflows.review import review

SEEDS = 1, 2, 3
RADIUS_NM = 10.0
SHARES = np.linspace(0, 0.3, 13)
TENTH = 4  # its place in SHARES

PLASTIC = simulate.Specimen(shape=(64, 400, 400), tubes=60, vesicles=6, sheets=3, beads=8)
FOREIGN = "plastic, another program's errors"
SPECIMENS = {
    "plastic": PLASTIC,
    "cryo": simulate.CRYO.model_copy(update={"shape": (80, 448, 448), "tubes": 40}),
    "faint plastic": PLASTIC.model_copy(update={"noise": 0.6, "texture": 0.4, "unevenness": 0.35}),
    "single-axis bundles": PLASTIC.model_copy(update={"layout": "bundles", "noise": 0.5, "dual_axis": False}),
    "very faint, single-axis": PLASTIC.model_copy(update={"noise": 0.8, "texture": 0.5, "dual_axis": False}),
    FOREIGN: PLASTIC,
}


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


def spoiled(truth, volume, seed):
    """Return bare lines of which 5% are missing, 10% broken, 10% end early and 10% are false."""
    random, paths = np.random.default_rng(seed), []
    for path in truth.paths:
        line, fate = Line(resample(path, 10) + random.normal(0, 1.5, 3)), random.uniform()
        length = line.length_nm
        if fate < 0.1:
            paths += [line.between(0, 0.45 * length).path, line.between(0.55 * length, length).path]
        elif fate < 0.95:
            paths.append(line.between(0, length * (random.uniform(0.5, 0.9) if fate < 0.2 else 1)).path)
        if random.uniform() < 0.1:
            start = volume.to_nm(random.uniform(0.25, 0.75, 3) * volume.shape)
            step = unit(random.normal(size=3) * (0.2, 1, 1)) * random.uniform(60, 200)
            paths.append(resample(np.array([start, start + step]), 10))
    return Lines.from_paths(paths)


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, errors in curves.items():
        axes.plot(100 * SHARES, 100 * errors.mean(axis=0), marker=".", label=name)
    axes.axvline(10, color="grey", linewidth=0.7)
    axes.set(xlabel="Answers, as % of the number of lines", ylabel="Missed plus false length (%)", ylim=0)
    axes.legend(fontsize=8, frameon=False)
    figure.savefig(path, dpi=110)


def run(name, seed):
    volume, truth = simulated(SPECIMENS[name], seed)
    traced = tracing.trace(volume)
    return curve(spoiled(truth, volume, seed) if name == FOREIGN else traced.lines, traced, truth)


def report():
    curves, rows = {name: np.array([run(name, seed) for seed in SEEDS]) for name in SPECIMENS}, []
    for name, errors in curves.items():
        met = (errors[:, TENTH] <= errors[:, 0] / 2) | (errors[:, TENTH] < 0.02)
        means = errors.mean(axis=0)[[0, 2, TENTH, 8, 12]]
        rows.append([name, *(f"{mean:.1%}" for mean in means), f"{met.sum()} of {len(met)}"])
    plot(curves, PAGE.with_name("review.png"))
    first = "mean error after answers for this share of the lines"
    return table([first, "none", "5%", "10%", "20%", "30%", "halved or under 2% at 10%"], rows)
