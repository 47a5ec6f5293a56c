"""Simulated stacks that several tests share, and how they are scored."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import cKDTree

from napari_mtcryo import simulate
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.simulate.sections import Series, serial_sections
from napari_mtcryo.stitching import End, stitch

NOISY = {"tubes": 350, "width_nm": 2200, "elevation_deg": 60, "jitter_nm": 7, "local_warp_nm": 13, "short_nm": 15}


@cache
def cut(**series):
    return serial_sections(Series(**series))


@cache
def stitched(**series):
    return stitch(cut(**series).sections)


def links_of(result):
    table = result.link_table()
    return set(zip(*(table[name].tolist() for name in ("section", "lower_line", "upper_line"))))


def scores(found, truth):
    return len(found & truth) / max(len(found), 1), len(found & truth) / len(truth)


def moved(lines, change):
    return Lines.from_packed(change(lines.packed.points), lines.packed.offsets, lines.ids)


def true_ends(network, section=0):
    """Return the pairs of ends that belong together at an interface."""
    return [(End(section, a), End(section + 1, b)) for a, b in network.tips(section).items()]


@cache
def imaged():
    """Return a small stack of ideal lines, and for each section its tomogram and the true lines within that."""
    network = cut(
        seed=3, layout="scattered", sections=2, tubes=26, width_nm=480, elevation_deg=50, thickness_nm=125,
        warp_nm=8, local_warp_nm=2, jitter_nm=0, short_nm=0, missed=0, false=0,
    )  # fmt: skip
    specimen = {"shape": (56, 200, 200), "voxel_size_nm": 2.8, "vesicles": 0, "sheets": 0, "beads": 0}
    centred = [moved(lines, lambda points: points - [10, 200, 200]) for lines in network.sections]
    images = [simulate.tomogram(simulate.Specimen(seed=k, **specimen), lines) for k, lines in enumerate(centred)]
    return network, [(volume, replace(lines, ids=np.arange(len(lines)))) for volume, lines in images]


def sources(traced, truth):
    """Return the id of the simulated line that each traced one lies on, or -1."""
    points, offsets = truth.packed
    source, tree = np.repeat(truth.attributes["source"], np.diff(offsets)), cKDTree(points)
    nearest = [tree.query(path) for path in traced.paths]
    found = [np.bincount(source[rows]).argmax() if np.median(apart) < 10 else -1 for apart, rows in nearest]
    return dict(zip(traced.ids.tolist(), map(int, found)))
