import numpy as np
import pytest
from scipy.spatial import cKDTree

from napari_mtcryo.analysis import compare
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.geometry import resample
from napari_mtcryo.core.lines import Lines


def along_x(*spans):
    """Return a straight line for each (y, first x, last x)."""
    return Lines.from_paths([[[0, y, first], [0, y, last]] for y, first, last in spans])


def wandering(seed, count=30):
    rng = np.random.default_rng(seed)
    return [rng.uniform(0, 200, 3) + np.cumsum(rng.normal(0, 25, (rng.integers(2, 9), 3)), 0) for _ in range(count)]


@pytest.mark.parametrize("seed", range(3))
def test_shares_equal_those_of_dense_points(seed):
    found, reference = wandering(seed), wandering(seed + 10)
    ours, theirs = (np.vstack([resample(path, 0.1) for path in paths]) for paths in (found, reference))
    result = compare(Lines.from_paths(found), Lines.from_paths(reference), 15)
    for share, points, others in ((result.false, ours, theirs), (result.missed, theirs, ours)):
        far = cKDTree(others).query(points, distance_upper_bound=15)[0] > 15
        assert share == pytest.approx(far.mean(), abs=1e-3)


def test_missed_and_false_stretches_lie_where_they_were_planted():
    result = compare(along_x((6, 0, 492), (300, 0, 123)), along_x((0, 0, 1000)))
    assert (result.missed, result.false, result.count_ratio) == pytest.approx((0.5, 0.2, 2))
    assert result.missed_stretches.paths[0][[0, -1]] == pytest.approx(np.array([[0, 0, 500], [0, 0, 1000]]))
    assert result.false_stretches.attributes["of_line"].tolist() == [1]


def test_splits_and_merges_are_counted():
    whole, broken = along_x((0, 0, 900)), along_x((1, 0, 290), (1, 600, 310), (1, 620, 900))
    assert (compare(broken, whole).splits, compare(broken, whole).merges) == (2, 0)
    assert (compare(whole, broken).splits, compare(whole, broken).merges) == (0, 2)


def test_neither_a_crossing_nor_a_duplicate_is_a_split():
    found = Lines.from_paths([[[0, 0, 0], [0, 0, 500]], [[0, 2, 100], [0, 2, 400]], [[0, -90, 700], [0, 90, 700]]])
    assert compare(found, along_x((0, 0, 900))).splits == 0


def test_a_tracing_equals_itself():
    lines = Lines.from_paths([*wandering(4), [[1, 2, 3]], [[5, 5, 5]] * 3])
    result = compare(lines, lines)
    assert (result.missed, result.false, result.splits, result.merges, result.count_ratio) == (0, 0, 0, 0, 1)


def test_no_lines():
    some = along_x((0, 0, 100))
    assert (compare(Lines(), some).missed, compare(Lines(), some).false) == (1, 0)
    assert (compare(some, Lines()).missed, compare(some, Lines()).false) == (0, 1)
    assert np.isnan(compare(Lines(), Lines()).summary()["count_ratio"])
    assert len(compare(Lines(), Lines()).missed_stretches) == 0


def test_a_radius_must_be_positive():
    with pytest.raises(InputError, match="positive"):
        compare(Lines(), Lines(), 0)


def test_the_neighbours_of_a_missed_line_are_no_pieces_of_it():
    neighbours = (8, -300, 100), (-8, 400, 900)
    result = compare(along_x(*neighbours), along_x((0, 0, 500), *neighbours))
    assert (result.splits, result.merges, result.partners[1].tolist()) == (0, 0, [0, 1, 1])
