from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from napari_mtcryo.analysis import measure
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.io import read_lines

POLES = [(0, 0, 0), (0, 0, 10_000)]


def rope(twist_deg_per_um, lengths=(3000,) * 6, radius=60):
    """Return six lines that wind about the z axis, anticlockwise seen from above if positive: a right-handed screw."""
    paths = []
    for k, length in enumerate(lengths):
        z = np.linspace(3500 - length, 3500, 120)
        angle = np.radians(60 * k + twist_deg_per_um * z / 1000)
        x, y = radius * np.cos(angle), radius * np.sin(angle)
        paths.append(np.c_[z, y, x][:: 1 if k % 2 else -1])
    return paths


def fibre_of(paths, poles=((0, 0, 0), (9000, 0, 0))):
    lines = Lines.from_paths(paths, attributes={"label": ["a"] * len(paths)})
    return measure(lines, poles_nm=poles).tables["fibres"].iloc[0]


@pytest.mark.parametrize("twist", [70, -70])
def test_twist_and_helicity_have_the_sign_of_the_helix_however_it_lies(twist):
    turn = Rotation.random(rng=2)
    fibre = fibre_of([turn.apply(path) for path in rope(twist)], turn.apply([(9000, 0, 0), (0, 0, 0)]))
    assert (fibre.twist_deg_per_um, fibre.helicity_deg_per_um) == pytest.approx((twist, twist), rel=0.02)
    assert fibre.cross_section_nm2 == pytest.approx(1.5 * np.sqrt(3) * 60**2, rel=0.02)


def test_lines_that_end_early_leave_the_twist_and_lower_the_share_at_the_pole():
    fibre = fibre_of(rope(50, (3000, 1000, 3000, 1500, 2000, 2500)))
    assert fibre.twist_deg_per_um == pytest.approx(50, rel=0.03)
    assert (fibre.lines, fibre.pole, fibre.share_reaching_pole) == (6, 1, pytest.approx(4 / 6))
    assert (fibre.shortest_nm, fibre.longest_nm) == pytest.approx((1000, 3000), rel=0.01)


def test_a_bend_is_no_twist():
    bent = [
        np.c_[(2000 + x) * np.sin(z / 2000), y, (2000 + x) * np.cos(z / 2000)] for z, y, x in (p.T for p in rope(0))
    ]
    assert fibre_of(bent).twist_deg_per_um == pytest.approx(0, abs=0.5)


def along_axis(*spans, **others):
    return Lines.from_paths([[[0, 100 * k, x] for x in span] for k, span in enumerate(spans)], **others)


def test_polarity_end_positions_and_counts_along_the_axis():
    marks = tuple(Mark(f"Pole{k}", pole) for k, pole in enumerate(POLES, 1))
    result = measure(along_axis((500, 6000), (4000, 2000), (4500, 9000), marks=marks))
    table = result.tables["line_measures"]
    assert table.pole.tolist() == [1, 1, 2]
    assert table.minus_end_along_nm.tolist() == [500, 2000, 9000]
    assert table.plus_end_along_nm.tolist() == [6000, 4000, 4500]
    assert table.reaches_pole.tolist() == [True, False, True]
    counts = result.tables["spindle_axis"].set_index(["along_nm", "pole"]).lines
    assert [counts[x].tolist() for x in (300, 3300, 5300, 8300)] == [[0, 0], [2, 0], [1, 1], [0, 1]]


def test_a_marked_polarity_and_a_fibre_name_overrule_the_nearest_pole():
    lines = along_axis((1000, 3000), (1000, 3000), (1000, 3000))
    polarity = [["", ""], ["plus", ""], ["", ""]]
    lines = replace(lines, end_attributes={"polarity": polarity}, attributes={"Pole2_00": [0, 0, 1]})
    table = measure(lines, poles_nm=POLES).tables["line_measures"]
    assert (table.pole.tolist(), table.minus_end.tolist()) == ([1, 2, 2], ["first", "last", "last"])


@pytest.mark.parametrize("poles", [POLES[:1], POLES[:1] * 2, [(0, 0, 0), (0, np.nan, 1)]])
def test_bad_poles_are_refused(poles):
    with pytest.raises(InputError, match="pole"):
        measure(along_axis((0, 100)), poles_nm=poles)


def test_amira_labels_give_fibres_and_poles_with_no_options(shared):
    result = measure(read_lines(shared("lines/k_fibres_ascii.am")))
    fibres = result.tables["fibres"].set_index("fibre").sort_index()
    assert fibres.lines.to_dict() == {"Pole1_00": 6, "Pole1_01": 6, "Pole2_00": 6, "Pole2_01": 6}
    assert fibres.pole.tolist() == [1, 1, 2, 2]
    poles = [[7059.242, 7268.501, 4403.458], [7061.499, -1711.278, 4402.799]]
    assert np.array(result.summary["spindle"]["poles_xyz_nm"]) == pytest.approx(np.array(poles), abs=0.01)
    assert fibres.mean_length_nm["Pole1_00"] == pytest.approx(4072.2, abs=1)


def test_lines_that_leave_the_data_short_of_the_pole_are_counted_apart():
    paths = [[[0, 50 * k, first], [0, 50 * k, 4000]] for k, first in enumerate((500, 500, 2500, 2500))]
    cut = [[True, False], [False, False], [True, False], [False, True]]
    lines = Lines.from_paths(paths, attributes={"label": ["a"] * 4}, end_attributes={"cut": cut})
    fibre = measure(lines, poles_nm=POLES).tables["fibres"].iloc[0]
    assert (fibre.share_reaching_pole, fibre.share_cut_before_pole) == (0.5, 0.25)
