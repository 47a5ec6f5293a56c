import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_mtcryo import editing, io
from napari_mtcryo.core.geometry import resample
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline

BOX = (Outline.box([0, 0, 0], [100, 1000, 1000]),)


def line(*corners):
    return resample(np.array([(50, y, x) for y, x in corners], float), 10)


def review_of(lines, *others):
    return editing.Review(editing.find_doubts(lines, *others))


def first(review, lines):
    return next(review.pending(lines))


@pytest.fixture
def flawed():
    paths = [
        line((100, 0), (100, 300)),  # 0, 1 and 2 are one tube
        line((100, 600), (100, 340)),
        line((100, 700), (100, 1000)),
        line((300, 0), (300, 500), (800, 1000)),  # a kink
        line((700, 100), (700, 400)),  # doubtful
        line((200, 0), (200, 1000)),  # beyond doubt
    ]
    return Lines.from_paths(paths, attributes={"confidence": [1, 1, 1, 1, 0.55, 1]}, outlines=BOX)


def test_each_planted_flaw_is_asked_about_worst_first_and_nothing_else(flawed):
    near_misses = Lines.from_paths(
        [line((900, 100), (900, 400)), flawed.paths[5]], attributes={"confidence": [0.4] * 2}
    )
    doubts = list(review_of(flawed, near_misses).pending(flawed))
    asked = [("line", (4,)), ("missed", ()), ("gap", (0, 1)), ("gap", (1, 2)), ("kink", (3,)), *[("end", (4,))] * 2]
    assert sorted((doubt.kind, doubt.ids) for doubt in doubts) == sorted(asked)
    assert (np.diff([doubt.error_nm for doubt in doubts]) <= 0).all()


def test_answers_mend_the_flaws_although_ids_change_on_the_way(flawed):
    review, lines = review_of(flawed), flawed
    while doubt := next(review.pending(lines), None):
        lines = editing.answer(lines, doubt, accept=doubt.kind == "gap")
    assert sorted(lines.lengths_nm.round(-1)) == [500, 710, 1000, 1000]
    assert editing.checked(lines) == {"accepted": 2, "rejected": 2}


@pytest.mark.parametrize("suffix", [".csv", ".am"])
def test_what_was_checked_is_remembered_in_the_file_and_what_was_skipped_comes_last(flawed, tmp_path, suffix):
    review = review_of(flawed)
    kink = next(doubt for doubt in review.pending(flawed) if doubt.kind == "kink")
    io.write_lines(tmp_path / f"lines{suffix}", editing.answer(flawed, kink, accept=True))
    lines = io.read_lines(tmp_path / f"lines{suffix}")
    assert editing.checked(lines).total() == 1
    assert "kink" not in [doubt.kind for doubt in review_of(lines).pending(lines)]
    review.skip(worst := first(review, flawed))
    assert list(review.pending(flawed))[-1].ids == worst.ids != first(review, flawed).ids


def test_the_tomogram_shows_early_ends_false_tails_and_false_lines():
    tubes = [line((100, 0), (100, 600)), line((300, 0), (300, 500))]
    tree = KDTree(np.vstack([resample(tube, 1) for tube in tubes]))

    def judge(paths):
        paths = [resample(path, 5) for path in paths]
        return [(path, np.where(tree.query(path)[0] < 3, 6.0, -6.0)) for path in paths]

    found = [line((100, 0), (100, 450)), line((300, 0), (300, 620)), line((700, 100), (700, 400))]
    lines = Lines.from_paths(found, outlines=BOX)
    review = review_of(lines, None, judge)
    for kind, accept in (("line", False), ("end", True), ("stretch", False)):
        doubt = next(doubt for doubt in list(review.pending(lines))[:3] if doubt.kind == kind)
        lines = editing.answer(lines, doubt, accept)
    np.testing.assert_allclose(lines.lengths_nm, [600, 500], atol=10)


@pytest.mark.parametrize("paths", [[], [[[1, 2, 3]]], [[[1, 2, 3]] * 3, [[1, 2, 3], [1, 2, 4]]]])
def test_no_lines_single_points_and_repeated_points_can_be_reviewed(paths):
    lines = Lines.from_paths(paths)
    assert {doubt.ids[0] for doubt in review_of(lines).pending(lines)} == set(lines.ids)
