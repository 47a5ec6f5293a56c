import numpy as np
import pytest

from napari_mtcryo.core import geometry
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.parallel import in_threads
from napari_mtcryo.core.volume import Volume

ELBOW = np.array([(0, 0, 0), (0, 3, 4), (12, 3, 4.0)])


def test_lines_do_not_change_with_what_they_were_made_from():
    path, confidence = ELBOW.copy(), np.array([0.5])
    lines = Lines.from_paths([path], attributes={"confidence": confidence})
    path[:] = confidence[:] = 0
    assert lines.lengths_nm.tolist() == [17] and lines.attributes["confidence"] == 0.5
    with pytest.raises(ValueError, match="read-only"):
        lines.paths[0][0] = 1


def test_taking_lines_keeps_ids_and_attributes_and_frees_no_id():
    lines = Lines.from_paths([ELBOW, ELBOW[:1], ELBOW[:2]], [4, 9, 2], point_attributes={"section": range(6)})
    some = lines.take([2, 0])
    assert some.ids.tolist() == [2, 4] and some.next_id == 10 and some.packed.offsets.tolist() == [0, 2, 5]
    assert [values.tolist() for values in some.point_attributes["section"]] == [[4, 5], [0, 1, 2]]
    assert lines.lengths_nm.tolist() == [17, 0, 5] and not len(lines.take([]).lengths_nm)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Lines.from_paths([ELBOW, ELBOW], [1, 1]),
        lambda: Lines.from_paths([ELBOW * np.nan]),
        lambda: Lines.from_paths([ELBOW[:0]]),
        lambda: Lines.from_paths([ELBOW], attributes={"label": ["a", "b"]}),
        lambda: Volume(np.zeros((4, 4)), 1),
        lambda: Volume(np.zeros((4, 4, 4), complex), 1),
        lambda: Volume(np.zeros((4, 4, 4)), 0),
    ],
)
def test_bad_values_are_refused_on_construction(make):
    with pytest.raises(InputError):
        make()


def test_a_crop_stays_in_its_place():
    volume = Volume(np.arange(4 * 5 * 6).reshape(4, 5, 6), (1, 2, 3), (10, 20, 30))
    crop = volume.crop((11, 22.5, -99), (12, 25, 33))
    assert crop.shape == (2, 3, 2) and crop.origin_nm.tolist() == [11, 22, 30]
    assert crop.data[1, 1, 1] == volume.data[*volume.to_index(crop.to_nm((1, 1, 1))).astype(int)]


def test_resampling_keeps_the_ends_and_goes_round_corners():
    points = geometry.resample(ELBOW, 1.0)
    assert len(points) == 18 and np.allclose(points[[0, 5, 17]], ELBOW)


def test_threads_keep_the_order_and_stop_early():
    started = []
    results = in_threads(lambda k: started.append(k) or k * k, range(1000), workers=2)
    assert [next(results) for _ in range(3)] == [0, 1, 4]
    results.close()
    assert len(started) < 10


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"attributes": {"confidence": ["unsure"]}}, "confidence has 'unsure'"),
        ({"end_attributes": {"cut": [["1", "no"]]}}, "cut has 'no'"),
        ({"point_attributes": {"section": [0, np.nan, 1]}}, "section has a blank"),
    ],
)
def test_lines_refuse_values_that_cannot_be_computed_with(fields, message):
    with pytest.raises(InputError, match=message):
        Lines.from_paths([ELBOW], **fields)


def test_lines_give_known_attributes_their_types():
    lines = Lines.from_paths(
        [ELBOW],
        attributes={"confidence": np.array([0.5], object)},
        end_attributes={"cut": [[1, np.nan]]},
        point_attributes={"section": [0.0, 1.0, 1.0]},
    )
    assert lines.attributes["confidence"].dtype == float and lines.end_attributes["cut"].tolist() == [[True, False]]
    assert lines.point_attributes["section"][0].dtype == np.int64
