import numpy as np
import pytest
from scipy.spatial import cKDTree

from napari_mtcryo.analysis import measure, proximity
from napari_mtcryo.analysis.track import Track
from napari_mtcryo.core.geometry import resample
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.simulate.networks import aster_network


def rods(zy, length=1000):
    return Lines.from_paths([[[z, y, 0], [z, y, length]] for z, y in zy])


def test_a_lattice_has_its_spacing_and_its_control_does_not():
    hexagonal = [(45 * np.sqrt(0.75) * row, 45 * (column + row % 2 / 2)) for row in range(12) for column in range(12)]
    result = measure(rods(hexagonal))
    assert result.tables["line_measures"].spacing_nm.to_numpy() == pytest.approx(45)
    assert result.summary["neighbours"]["median_spacing_nm"] == pytest.approx(45)
    assert result.summary["neighbours"]["control_median_spacing_nm"] < 30
    assert result.summary["neighbours"]["contacts"] == 0


def test_random_lines_in_a_thin_section_are_like_their_control():
    zy = np.random.default_rng(0).uniform(0, (150, 40_000), (1500, 2))
    summary = measure(rods(zy, 3000)).summary["neighbours"]
    assert summary["median_spacing_nm"] == pytest.approx(summary["control_median_spacing_nm"], rel=0.08)


def test_contacts_have_their_length_angle_and_place():
    slant = 400 * np.array([0, np.sin(np.pi / 6), np.cos(np.pi / 6)])
    paths = [[[0, 0, 0], [0, 0, 3000]], [[0, 21, 1000], [0, 21, 500]], np.add([21, 0, 2000], [-slant, slant])]
    result = measure(Lines.from_paths(paths, ids=[5, 6, 9]))
    table = result.tables["contacts"][["line", "other_line", "length_nm", "angle_deg", "x_nm"]].to_numpy()
    beside = np.sqrt(35**2 - 21**2)
    assert table == pytest.approx(np.array([[5, 6, 500 + 2 * beside, 0, 750], [5, 9, 4 * beside, 30, 2000]]), abs=1e-3)
    assert result.tables["line_measures"].contacts.tolist() == [2, 1, 1]


def test_nearest_distances_equal_those_of_dense_points():
    lines = aster_network([], (500, 500, 500), strays=40)
    points, own = np.random.default_rng(0).uniform(-200, 700, (500, 3)), np.zeros(500, np.int64)
    expected = cKDTree(np.vstack([resample(path, 0.1) for path in lines.paths[1:]])).query(points)[0]
    assert proximity.SegmentIndex(Track(lines.packed)).nearest(points, own) == pytest.approx(expected, abs=0.06)


def test_lines_heaped_on_one_spot_get_a_statement_instead_of_millions_of_contacts():
    result = measure(rods(np.random.default_rng(0).uniform(0, 5, (1500, 2)), 10))
    assert "contacts" not in result.tables
    assert "more than 200 others" in result.chapters[-1].statements[-1]


def test_a_crowd_below_the_limit_is_listed_in_full():
    result = measure(rods(np.random.default_rng(0).uniform(0, 5, (600, 2)), 10))
    assert len(result.tables["contacts"]) == 600 * 599 // 2
