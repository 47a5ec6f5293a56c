from dataclasses import replace

import numpy as np
import pytest

from napari_mtcryo.analysis import MeasureParameters, measure
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.io import read_lines
from napari_mtcryo.simulate.networks import aster_network


def table_of(lines):
    return measure(lines).tables["line_measures"]


@pytest.mark.parametrize("points", [300, 5000])
def test_a_helix_has_its_length_curvature_and_tortuosity(points):
    radius, rise, turn = 400, 300, np.linspace(0, 4 * np.pi, points)
    helix = Lines.from_paths([np.c_[rise * turn, radius * np.sin(turn), radius * np.cos(turn)]])
    row = table_of(helix).iloc[0]
    assert row.length_nm == pytest.approx(4 * np.pi * 500, rel=1e-3)
    assert row.curvature_per_um == pytest.approx(1000 * radius / 500**2, rel=0.01)
    assert row.tortuosity == pytest.approx(500 / rise, rel=1e-3)
    assert row.elevation_deg == pytest.approx(90)


def test_directions_do_not_depend_on_which_end_comes_first():
    path = np.array([[0, 0, 0], [100 * np.sqrt(2), 100, -100]])
    table = table_of(Lines.from_paths([path, path[::-1]]))
    assert table[["azimuth_deg", "elevation_deg"]].to_numpy() == pytest.approx(np.array([[135, 45]] * 2))


def test_cut_lines_are_reported_apart():
    paths = [[[100, 500, 300], [100, 500, 700]], [[100, 300, 300], [195, 300, 400]], [[100, 0, 600], [100, 1000, 600]]]
    result = measure(Lines.from_paths(paths, outlines=(Outline.box((0, 0, 0), (200, 1000, 1000)),)))
    assert result.tables["line_measures"].cut_ends.tolist() == [0, 1, 2]
    assert result.summary["whole_lines_length_nm"] == {"count": 1, "mean": 400, "median": 400, "sd": None}
    assert result.summary["cut_lines_length_nm"]["count"] == 2


def test_without_an_outline_cut_ends_are_found_on_the_flat_faces_of_the_hull():
    slab = aster_network([], (300, 3000, 3000), strays=600, step_nm=10)
    found = measure(Lines.from_paths(slab.paths)).tables["ends"].edge == "cut"
    truth = slab.end_attributes["cut"].ravel()
    assert found[truth].mean() > 0.9
    assert found[~truth].mean() < 0.25  # a sixth of the slab is within 25 nm of a face


def test_free_ends_give_the_mean_length_that_a_slab_hides():
    starts, lengths = np.repeat(np.arange(-995, 200, 10), 3), np.tile([200, 600, 1000], 120)
    spans = np.c_[starts, starts + lengths][(starts < 200) & (starts + lengths > 0)]
    paths = [[[z, 50 * k, 0] for z in np.clip(span, 0, 200)] for k, span in enumerate(spans)]
    summary = measure(Lines.from_paths(paths, end_attributes={"cut": (spans < 0) | (spans > 200)})).summary
    assert summary["mean_length_from_free_ends_nm"] == pytest.approx(600)


def test_end_types_are_counted():
    ends = {"shape": [["open", "closed"], ["open", ""]], "EndType": [[1, 2], [1, 1]]}
    table = measure(Lines.from_paths([np.eye(3), 99 * np.eye(3)], end_attributes=ends)).tables["end_types"]
    counts = table.set_index(["attribute", "type"]).ends
    assert (counts["shape", "open"], counts["shape", "unmarked"], counts["EndType", "1"]) == (2, 1, 3)


def test_a_z_scale_stretches_lengths_once_and_leaves_positions():
    lines = Lines.from_paths([[[0, 0, 0], [200, 0, 300]]])
    result = measure(replace(lines, metadata={"z_scale": 2}))
    assert result.summary["total_length_nm"] == pytest.approx(500)
    assert result.tables["ends"].z_nm.tolist() == [0, 200]


@pytest.mark.parametrize(("name", "stored"), [("k_fibres_ascii.am", "length"), ("spindle_slab.am", "CurvedLength")])
def test_lengths_agree_with_those_that_amira_stored(shared, name, stored):
    lines = read_lines(shared(f"lines/{name}"))
    result = measure(lines, MeasureParameters(centrosome=True))
    assert result.tables["line_measures"].length_nm.to_numpy() == pytest.approx(lines.attributes[stored] / 10, rel=1e-3)
    assert result.summary["centrosome"] is None


@pytest.mark.parametrize(("unjoined", "cut"), [(30, 30), (2, 0)])
def test_ends_that_pile_up_between_two_sections_are_cut(unjoined, cut):
    sections = Outline.box((0, 0, 0), (300, 2000, 2000)), Outline.box((310, 0, 0), (600, 2000, 2000))
    paths = [[[100, 100 + 50 * k, 500], [290 if k < unjoined else 500, 100 + 50 * k, 900]] for k in range(35)]
    assert measure(Lines.from_paths(paths, outlines=sections)).summary["cut_lines_length_nm"]["count"] == cut
