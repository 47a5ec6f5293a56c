import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from napari_mtcryo import io
from napari_mtcryo.analysis import MeasureParameters, compare, evaluate, measure
from napari_mtcryo.core.findings import summary_of
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.simulate.networks import Aster, aster_network
from napari_mtcryo.workflows.measure import save_measurements

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROD = [[0, 0, 0], [0, 0, 100]]


def test_the_command_writes_tables_summary_and_a_report_that_needs_no_other_file(mtcryo, tmp_path):
    aster, source, out = Aster(lines=400), tmp_path / "lines.csv", tmp_path
    lines = aster_network([aster], strays=50)
    io.write_lines(source, Lines.from_paths(lines.paths, attributes={"label": ["a"] * 4 + [""] * (len(lines) - 4)}))
    poles = ["--pole-xyz-nm", 2300, 2700, 1300, "--pole-xyz-nm", -4000, 2700, 1300]
    assert mtcryo("measure", source, "-o", out, "--centrosome", *poles)[0] == 0
    summary, page = json.loads((out / "summary.json").read_text()), (out / "report.html").read_text(encoding="utf-8")
    assert (summary["lines"], summary["total_length_nm"]) == (len(lines), pytest.approx(lines.lengths_nm.sum()))
    assert summary["centrosome"]["centre_xyz_nm"] == pytest.approx(aster.centre_nm[::-1], abs=20)
    assert summary["centrosome"]["semi_axes_nm"] == pytest.approx(aster.semi_axes_nm[::-1], rel=0.05)
    assert summary["spindle"]["poles_xyz_nm"][1] == [-4000, 2700, 1300]
    assert pd.read_csv(out / "line_measures.csv").length_nm.to_numpy() == pytest.approx(lines.lengths_nm, abs=0.01)
    assert "convex hull" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    plots = list((out / "plots").glob("*.svg"))
    assert len(plots) == page.count("<img") > 12
    for plot in plots:
        texts = [node.text for node in ElementTree.parse(plot).iterfind(".//{*}text")]
        assert sum(bool(re.search(r" \(.+\)$", text)) for text in texts) == 2, f"an axis of {plot.name} has no unit"

    (out / "mine.csv").write_text("kept")
    io.write_lines(source, Lines())
    assert mtcryo("measure", source, "-o", out, "--centrosome")[0] == 0
    assert {path.stem for path in out.rglob("*.[cs][sv][vg]")} == {
        "lines",
        "mine",
        "line_measures",
        "ends",
        "end_types",
    }
    assert "There are no lines" in (out / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "paths",
    [[], [ROD], [ROD[:1]], [ROD[:1]] * 3, [ROD] * 3, [ROD, ROD[:1] * 4, [*ROD, ROD[0]]], [ROD, np.add(ROD, 1e7)]],
    ids=["none", "one", "a point", "points", "copies", "odd ones", "far apart"],
)
def test_next_to_nothing_gives_statements_and_valid_json(paths):
    lines = Lines.from_paths(paths, attributes={"label": np.full(len(paths), "a")})
    result = measure(lines, MeasureParameters(centrosome=True), poles_nm=[(0, 0, -50), (0, 0, 900)])
    assert json.loads(json.dumps(result.summary, allow_nan=False))["lines"] == len(paths)
    assert result.summary["centrosome"] is None
    assert "No centrosome was found" in result.chapters[1].statements[0]
    for found, reference in ((lines, lines), (lines, Lines()), (Lines(), lines)):
        json.dumps(summary_of(evaluate(compare(found, reference))), allow_nan=False)


def test_users_text_stays_text(tmp_path):
    labels = ["=1+1", '<script>"a"\n;=b']
    lines = replace(Lines.from_paths([ROD, ROD]), attributes={"label": labels})
    result = measure(lines, poles_nm=[(0, 0, 0), (0, 0, 900)])
    page = save_measurements(result, tmp_path, "<script>x", notices=["<script>Review link 3"]).read_text("utf-8")
    assert "<script" not in page
    assert page.index("What needs a person") < page.index("&lt;script&gt;Review link 3") < page.index("<h2>Lines")
    assert pd.read_csv(tmp_path / "line_measures.csv").label.tolist() == ["'=1+1", labels[1]]


def test_bad_requests_give_one_message_and_leave_the_input(mtcryo, tmp_path):
    source = tmp_path / "ends.csv"
    io.write_lines(source, Lines.from_paths([ROD]))
    before = source.read_bytes()
    for arguments, cause in (
        (("-o", tmp_path), "also an input"),
        (("-o", source), "need a folder"),
        (("-o", tmp_path / "out", "--pole-xyz-nm", 1, 2, 3), "two poles"),
        (("-o", tmp_path / "out", "--contact-nm", 0), "greater than 0"),
    ):
        status, _, error = mtcryo("measure", source, *arguments)
        assert (status, cause in error) == (2, True)
    assert source.read_bytes() == before
    assert not list(tmp_path.rglob("report.html"))


def test_neither_another_commands_results_nor_a_persons_files_are_replaced(mtcryo, tmp_path):
    source, out = tmp_path / "lines.csv", tmp_path / "out"
    io.write_lines(source, Lines())
    assert mtcryo("measure", source, "-o", out)[0] == 0
    status, _, error = mtcryo("compare", source, source, "-o", out)
    assert (status, "another folder" in error, (out / "line_measures.csv").exists()) == (2, True, True)

    (tmp_path / "ends.csv").write_text("mine")
    status, _, error = mtcryo("measure", source, "-o", tmp_path)
    assert (status, "ends.csv" in error, (tmp_path / "ends.csv").read_text()) == (2, True, "mine")
    assert not (tmp_path / "run.json").exists()
