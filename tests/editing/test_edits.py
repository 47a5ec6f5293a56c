import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_mtcryo import editing
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.history import History
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline


def along_x(*xs, y=100, z=50):
    return [[z, y, x] for x in xs]


def xs(lines):
    return [path[:, 2].round(6).tolist() for path in lines.paths]


@pytest.fixture
def lines():
    """Line 7 runs from the edge of the data, 8 continues it backwards after a gap, and 9 lies apart."""
    return example()


def example():
    return Lines.from_paths(
        [along_x(0, 100, 200), along_x(500, 400, 300), along_x(100, 200, y=300)],
        ids=[7, 8, 9],
        attributes={"confidence": [0.5, 1.0, 0.8], "label": ["", "KMT", ""]},
        end_attributes={"cut": [[True, False], [False, False], [False, False]]},
        point_attributes={"section": [0, 0, 1, 3, 2, 2, 0, 0]},
        outlines=(Outline.box([0, 0, 0], [100, 600, 600]),),
    )


def test_points_are_moved_inserted_and_deleted_with_their_attributes(lines):
    lines = editing.move_point(lines, 7, 1, [50, 105, 90])
    lines = editing.insert_point(lines, 7, [50, 99, 150])
    lines = editing.delete_points(lines, 7, [0])
    assert lines.paths[0].tolist() == [[50, 105, 90], [50, 99, 150], [50, 100, 200]]
    assert lines.point_attributes["section"][0].tolist() == [0, 0, 1]
    assert not lines.end_attributes["cut"][0].any()
    assert editing.delete_points(lines, 9, [0, 1]).ids.tolist() == [7, 8]


def test_an_edit_shares_what_it_does_not_touch(lines):
    moved = editing.move_point(lines, 7, 1, [50, 105, 90])
    assert moved.paths[1] is lines.paths[1]
    assert moved.attributes["label"] is lines.attributes["label"]


def test_lengthen_and_shorten_work_on_the_nearer_end_and_notice_the_edge(lines):
    longer = editing.lengthen(lines, 8, along_x(550, 598))
    assert xs(longer)[1] == [598, 550, 500, 400, 300]
    assert longer.end_attributes["cut"][1].tolist() == [True, False]
    assert xs(editing.shorten(lines, 7, [55, 90, 30]))[0] == [30, 100, 200]
    assert xs(editing.shorten(lines, 7, [55, 90, 30], end=1))[0] == [0, 30]
    assert xs(editing.trim(lines, [7, 9], 60)) == [[60, 100, 140], [500, 400, 300], [100, 200]]


def test_split_keeps_the_outer_ends_notes_and_the_polarity(lines):
    lines = editing.set_polarity(editing.set_end_shape(lines, 7, 1, "open"), 7, 1, "plus")
    pieces = editing.split(lines, 7, [50, 100, 150]).take([0, 3])
    assert (xs(pieces), pieces.ids.tolist()) == ([[0, 100, 150], [150, 200]], [7, 10])
    assert pieces.end_attributes["shape"].tolist() == [["", ""], ["", "open"]]
    assert pieces.end_attributes["cut"].tolist() == [[True, False], [False, False]]
    assert pieces.end_attributes["polarity"].tolist() == [["minus", "plus"]] * 2


def test_many_lines_are_split_at_a_plane(lines):
    pieces = editing.split_at_plane(lines, lines.ids, [0, 0, 150], [0, 0, 1])
    assert xs(pieces) == [[0, 100, 150], [500, 400, 300], [100, 150], [150, 200], [150, 200]]


@pytest.mark.parametrize(
    ("stretch", "left"),
    [((50, 150), [[0, 50], [150, 200]]), ((0, 50), [[50, 100, 200]]), ((200, 150), [[0, 100, 150]]), ((0, 200), [])],
)
def test_a_stretch_is_cut_out(lines, stretch, left):
    after = editing.cut_out(lines.take([0]), 7, *along_x(*stretch))
    assert xs(after) == left
    assert after.ids.tolist() == [7, 10][: len(left)]


def test_connect_finds_the_facing_ends_and_merges_attributes(lines):
    joined = editing.connect(editing.set_polarity(lines, 8, 0, "plus"), [7, 8])
    assert (xs(joined)[0], joined.ids.tolist()) == ([0, 100, 200, 300, 400, 500], [7, 9])
    assert (joined.attributes["confidence"][0], joined.attributes["label"][0]) == (0.75, "KMT")
    assert joined.end_attributes["polarity"][0].tolist() == ["minus", "plus"]
    assert joined.point_attributes["section"][0].tolist() == [0, 0, 1, 2, 2, 3]


def test_connect_orders_many_pieces_and_does_not_double_back_over_an_overlap():
    pieces = Lines.from_paths([along_x(300, 350, 400), along_x(0, 60, 120), along_x(280, 200, 110, 90, y=103)])
    assert xs(editing.connect(pieces, [0, 1, 2])) == [[0, 60, 90, 110, 200, 280, 300, 350, 400]]


def test_ids_are_never_used_twice(lines):
    assert editing.add(editing.delete(lines, [9]), along_x(1, 2)).ids.tolist() == [7, 8, 10]


def test_a_traced_path_fills_a_gap_without_doubling_the_lines(lines):
    joined, ids = editing.absorb(lines, along_x(20, 560, y=102))
    assert len(joined) == 2 and len(ids) == 1
    assert joined.lengths_nm[joined.row(ids[0])] == pytest.approx(560, abs=3)
    assert editing.absorb(joined, along_x(20, 480)) == (joined, ())
    crossing, _ = editing.absorb(lines, [[50, 20, 150], [50, 400, 150]])
    assert crossing.lengths_nm.round().tolist() == [200, 200, 100, 380]


def test_labels_are_not_cut_short_and_marks_come_and_go(lines):
    label = "=a much longer label\nthan before"
    assert editing.set_label(lines, [7, 9], label).attributes["label"].tolist() == [label, "KMT", label]
    marked = editing.add_mark(editing.add_mark(lines, "Pole1", [1, 2, 3]), "Pole2", [4, 5, 6])
    assert editing.delete_mark(marked, 0).marks == (("Pole2", (4, 5, 6)),)


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (editing.delete, ([99],), "no line 99"),
        (editing.move_point, (7, 3, [0, 0, 0]), "no point 3"),
        (editing.move_point, (7, 0, [0, np.nan, 0]), "finite"),
        (editing.split, (7, [50, 100, -5]), "an end"),
        (editing.connect, ([7, 7],), "two lines or more"),
        (editing.set_end_shape, (7, 0, "flared"), "open, closed, unclear"),
        (editing.set_polarity, (7, 2, "plus"), "0 or 1"),
        (editing.lengthen, (7, [50, 100, 250], 2), "An end is 0 or 1"),
        (editing.shorten, (7, [50, 100, 150], 2), "An end is 0 or 1"),
        (editing.trim, ([7], 10, [2]), "An end is 0 or 1"),
    ],
)
def test_impossible_edits_say_why(lines, edit, arguments, message):
    with pytest.raises(InputError, match=message):
        edit(lines, *arguments)


def test_a_line_that_is_named_twice_is_split_once(lines):
    assert xs(editing.split_at_plane(lines, [9, 9], [0, 0, 150], [0, 0, 1]))[2:] == [[100, 150], [150, 200]]


def contents(lines):
    tables = (lines.attributes, lines.end_attributes, lines.point_attributes)
    columns = [{name: [np.asarray(row).tolist() for row in rows] for name, rows in table.items()} for table in tables]
    return [path.tolist() for path in lines.paths], lines.ids.tolist(), lines.next_id, lines.marks, repr(columns)


EDITS = [
    lambda lines, one, other, at: editing.add(lines, at),
    lambda lines, one, other, at: editing.delete(lines, [one]),
    lambda lines, one, other, at: editing.move_point(lines, one, -1, at),
    lambda lines, one, other, at: editing.insert_point(lines, one, at),
    lambda lines, one, other, at: editing.delete_points(lines, one, [0]),
    lambda lines, one, other, at: editing.lengthen(lines, one, at),
    lambda lines, one, other, at: editing.shorten(lines, one, at),
    lambda lines, one, other, at: editing.trim(lines, {one, other}, 20),
    lambda lines, one, other, at: editing.split(lines, one, at),
    lambda lines, one, other, at: editing.split_at_plane(lines, lines.ids, at, [0, 0, 1]),
    lambda lines, one, other, at: editing.cut_out(lines, one, at, [50, 100, 150]),
    lambda lines, one, other, at: editing.connect(lines, [one, other]),
    lambda lines, one, other, at: editing.reroute(lines, {one: [at, [0, 0, 0]]}),
    lambda lines, one, other, at: editing.absorb(lines, [at, [50, 100, 150]]).lines,
    lambda lines, one, other, at: editing.set_label(lines, [one, other], str(at)),
    lambda lines, one, other, at: editing.set_polarity(lines, one, 1, "plus"),
    lambda lines, one, other, at: editing.set_end_shape(lines, one, 0, "closed"),
    lambda lines, one, other, at: editing.add_mark(lines, "Pole1", at),
]
POSITIONS = st.tuples(st.just(50), st.sampled_from([100, 300]), st.integers(0, 12).map(lambda x: 50 * x))


@given(st.lists(st.tuples(st.sampled_from(EDITS), st.integers(0, 99), st.integers(0, 99), POSITIONS), min_size=15))
def test_random_edits_keep_lines_valid_and_are_undone_back_to_the_start(steps):
    history = History(example())
    seen = [contents(history.current)]
    for edit, one, other, at in steps:
        lines = history.current
        ids = [int(lines.ids[rank % len(lines)]) if len(lines) else 0 for rank in (one, other)]
        try:
            history.push(after := edit(lines, *ids, at))
        except InputError:
            continue
        assert list(map(len, after.paths)) == list(map(len, after.point_attributes["section"]))
        assert all(len(path) and np.isfinite(path).all() and not path.flags.writeable for path in after.paths)
        assert (np.setdiff1d(after.ids, lines.ids) >= lines.next_id).all()
        seen.append(contents(after))
    while seen:
        assert contents(history.current) == seen.pop()
        history.undo()
    assert contents(history.current) == contents(example())
