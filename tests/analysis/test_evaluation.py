import json
import tomllib

import numpy as np
import pandas as pd
import pytest

from napari_mtcryo import io, simulate, tracing
from napari_mtcryo.analysis import compare, consensus, evaluate
from napari_mtcryo.core.findings import summary_of
from napari_mtcryo.core.lines import Lines, Mark


def along_x(*spans):
    return Lines.from_paths([[[0, y, first], [0, y, last]] for y, first, last in spans])


def spans_of(lines):
    return sorted((round(p[:, 1].mean(), -2), round(p[:, 2].min()), round(p[:, 2].max())) for p in lines.paths)


def test_error_against_radius_falls_at_the_offset_and_neighbours_rise_at_their_spacing():
    chapter, *_ = evaluate(compare(along_x((6.2, 0, 900)), along_x((0, 0, 900), (-24.2, 0, 900))))
    table = chapter.tables["error_by_radius"].set_index("radius_nm")
    assert table.loc[[6, 6.5, 24.5]].to_numpy().tolist() == [[1, 1, 0], [0.5, 0, 0], [0.5, 0, 1]]


def test_error_against_direction_shows_a_planted_wedge():
    angles = np.arange(2.5, 180, 5)
    paths = [[[50 * k, 0, 0], [50 * k, 500 * np.sin(a), 500 * np.cos(a)]] for k, a in enumerate(np.radians(angles))]
    reference = Lines.from_paths(paths)
    table = evaluate(compare(reference.take((angles < 30) | (angles > 60)), reference))[0].tables["error_by_direction"]
    assert table[table.angle == "azimuth"].missed.tolist() == pytest.approx([0, 0, 1, 1] + [0] * 8)


def test_errors_can_be_confined_to_a_box_and_a_choice_of_lines():
    result = compare(along_x((0, 0, 1000), (500, 0, 1000)), along_x((0, 0, 1000), (100, 0, 250), (900, 0, 1000)))
    box, choices = np.array([[-1, -1, 0], [1, 600, 500]]), np.array([[True, True], [True, False], [False, False]])
    expected = [[1 / 3, 0.5], [1 / 3, 0], [1, 0]]
    assert np.array(result.errors_within(box, choices)) == pytest.approx(np.array(expected), abs=0.01)


def test_a_consensus_holds_each_tube_once_and_whole():
    first = along_x((0, 0, 1000), (200, 0, 400), (200, 600, 1000), (400, 0, 500))
    second = along_x((3, 1300, 700), (202, 300, 700))
    third = along_x((-3, 100, 900), (198, 0, 300), (600, 0, 300))
    agreed = consensus([first, second, third])
    assert spans_of(agreed.lines) == [(0, 0, 1300), (200, 0, 1000), (400, 0, 500), (600, 0, 300)]
    assert agreed.chapter.tables["tracings"].false.max() < 0.001
    assert spans_of(consensus([first, second, third], least_tracers=2).lines) == [(0, 0, 1300)]


def test_a_crossing_survives_the_consensus_and_disagreement_is_measured():
    slanted = [[0, -100, 100], [0, 100, 900]]
    agreed = consensus([along_x((0, 0, 2000)), Lines.from_paths([slanted, [[0, 2, 0], [0, 2, 1999]]])], ["a", "b"])
    assert sorted(agreed.lines.attributes["tracers"]) == [1, 2]
    assert agreed.lines.lengths_nm.sum() == pytest.approx(2000 + np.hypot(200, 800))
    assert agreed.chapter.tables["disagreement"].share_not_in_other.tolist() == pytest.approx([0, 0.263], abs=0.002)


def stitched(*chains):
    """Return one line for each chain of (section, source line)."""
    origins = np.repeat([origin for chain in chains for origin in chain], 2, axis=0)
    paths = [[[300 * s + rise, 100 * k, 0] for s, k in chain for rise in (10, 290)] for chain in chains]
    return Lines.from_paths(paths, point_attributes={"section": origins[:, 0], "source_line": origins[:, 1]})


def test_links_have_precision_and_recall_through_the_command(mtcryo, tmp_path):
    reference = stitched([(0, 1), (1, 1), (2, 1)], [(0, 2), (1, 2)], [(0, 3), (1, 3)], [(2, 5)])
    found = stitched([(2, 1), (1, 1), (0, 1)], [(0, 2), (1, 3)], [(0, 3)], [(1, 2)], [(2, 5)])
    for name, lines in (("found", found), ("reference", reference)):
        io.write_lines(tmp_path / f"{name}.csv", lines)
    status, output, _ = mtcryo("compare", tmp_path / "found.csv", tmp_path / "reference.csv", "-o", tmp_path / "out")
    assert status == 0
    assert "Precision of links: 0.667" in output
    assert json.loads((tmp_path / "out/summary.json").read_text())["links"]["recall"] == 0.5
    assert pd.read_csv(tmp_path / "out/links_by_interface.csv").recall.tolist() == pytest.approx([1 / 3, 1])
    assert summary_of(evaluate(compare(found, along_x((0, 0, 9))), plots=False))["links"] is None


def test_the_command_judges_by_a_consensus_and_writes_one(mtcryo, tmp_path):
    files = [tmp_path / f"{name}.csv" for name in "abc"]
    for path, y in zip(files, (0, 0, 500)):
        io.write_lines(path, along_x((y, 0, 1000)))
    assert "Missed: 0.0%" in mtcryo("compare", *files[:2])[1]
    assert "Missed: 50.0%" in mtcryo("compare", *files)[1]
    assert mtcryo("compare", *files, "--consensus", tmp_path / "all.csv", "--least-tracers", 2)[0] == 0
    assert spans_of(io.read_lines(tmp_path / "all.csv")) == [(0, 0, 1000)]
    status, _, error = mtcryo("compare", *files, "--consensus", files[1])
    assert (status, "also an input" in error) == (2, True)


def test_a_sweep_matches_once_and_its_settings_mend_a_poor_start(mtcryo, tmp_path, monkeypatch):
    volume, truth = simulate.tomogram(simulate.Specimen(seed=5, shape=(48, 144, 144), tubes=8))
    tomogram, reference, poor, best = (tmp_path / name for name in ("t.mrc", "r.csv", "poor.toml", "best.toml"))
    io.write_volume(tomogram, volume)
    io.write_lines(reference, truth)
    poor.write_text("[trace]\nshortest_nm = 900\n")
    calls, match = [], tracing.match
    monkeypatch.setattr(tracing, "match", lambda *arguments: calls.append(1) or match(*arguments))
    assert mtcryo("compare", tomogram, reference, "--sweep", best, "--settings", poor, "-o", tmp_path / "out")[0] == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())["sweep"]
    assert (len(calls), summary["start"]["missed"]) == (1, 1)
    assert summary["best"]["error"] < 0.25
    assert tomllib.loads(best.read_text())["trace"]["shortest_nm"] == summary["best"]["shortest_nm"]
    assert mtcryo("trace", tomogram, "-o", tmp_path / "found.csv", "--settings", best)[0] == 0
    result = compare(io.read_lines(tmp_path / "found.csv"), truth)
    assert result.missed + result.false == pytest.approx(summary["best"]["error"], abs=0.03)
    status, _, error = mtcryo(
        "compare", tomogram, reference, "--sweep", best, "--region-xyz-nm", -9, -9, -9, -5, -5, -5
    )
    assert (status, "nothing to tune against" in error) == (2, True)


def test_a_consensus_keeps_labels_ends_and_marks():
    """The second person traced further on tube 0 but backwards, and only the first labelled it."""
    first = Lines.from_paths(
        [[[0, 0, 0], [0, 0, 600]], [[0, 500, 0], [0, 500, 900]]],
        attributes={"label": np.array(["fibre", ""]), "confidence": np.array([0.5, 0.9])},
        end_attributes={"polarity": np.array([["minus", "plus"], ["", "plus"]])},
    )
    second = Lines.from_paths(
        [[[0, 2, 1000], [0, 2, 5]], [[0, 900, 0], [0, 900, 300]]],
        attributes={"label": np.array(["", "a long label"])},
        end_attributes={"shape": np.array([["open", ""], ["", "capped"]]), "cut": np.zeros((2, 2), bool)},
        marks=(Mark("Pole1", (0, 0, -500)),),
    )
    lines = consensus([first, second]).lines
    lines = lines.take(np.argsort([path[0, 1] for path in lines.paths]))
    assert lines.paths[0][[0, -1], 2].tolist() == [1000, 5]
    assert lines.attributes["label"].tolist() == ["fibre", "", "a long label"]
    assert lines.attributes["confidence"] == pytest.approx([0.5, 0.9, np.nan], nan_ok=True)
    ends = {name: values.tolist() for name, values in lines.end_attributes.items()}
    assert ends == {
        "polarity": [["", "minus"], ["", "plus"], ["", ""]],
        "shape": [["open", ""], ["", ""], ["", "capped"]],
    }
    assert lines.marks == second.marks
