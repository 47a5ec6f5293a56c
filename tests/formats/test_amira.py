import re

import numpy as np
import pytest

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io import ReadOptions, WriteOptions, read_lines, write_lines
from napari_mtcryo.io.amira.chains import chain_edges

GRAPH = """# ASCII Spatial Graph
define VERTEX 6
define EDGE 3
define POINT 7
Parameters {
    Log { Units { Coordinates "m" }, State "say \\"}\\"
@1
" }
    TransformInfo { first { Id 1 } second { Id 2, Color 0 0 1 } Id 0 }
    Units { Coordinates "nm" }
}
POINT { float[3] EdgePointCoordinates } @1
EDGE { int NumEdgePoints } @2
EDGE { int[2] EdgeConnectivity } @3
VERTEX { float[3] VertexCoordinates } @7
VERTEX { int EndType } @5
EDGE { int TransformInfo } @6
POINT { float quality } @8
# Data section follows
@1
0 0 0  5 0 0  1.0e+001 0 0
20 0 9  10 0 0
0 50 0  0 60 0
@2
3 2 2
@3
0 1  2 1  3 4
@7
0 0 0  10 0 0  20 0 9  0 50 0  0 60 0  1 2 3
@5
1 0 2 0 0 0
@6
1 2 1
@8
1 2 3 1.#QNAN0e+000 5 6 7
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "a.am").write_bytes(text.encode(encoding))
        return read_lines(tmp_path / "a.am", ReadOptions(**options))

    return read


@pytest.mark.parametrize("text", [GRAPH, GRAPH.replace("\n", "\r\n"), "\ufeff" + GRAPH, GRAPH.replace("\n", "\r")])
def test_edges_that_meet_are_one_line_through_its_sections(read, text):
    lines = read(text)
    assert [points[:, ::-1].tolist() for points in lines.paths] == [
        [[0, 0, 0], [5, 0, 0], [10, 0, 0], [20, 0, 9]],
        [[0, 50, 0], [0, 60, 0]],
    ]
    assert [each.tolist() for each in lines.point_attributes["section"]] == [[0, 0, 0, 1], [0, 0]]
    assert lines.point_attributes["TransformInfo"][0].tolist() == ["first"] * 3 + ["second"]
    np.testing.assert_equal(lines.point_attributes["quality"][0], [1, 2, 3, np.nan])
    assert lines.end_attributes["EndType"].tolist() == [[1, 2], [0, 0]] and lines.marks == (("", (3, 2, 1)),)


def test_units(read, caplog):
    for encoding in ("utf-8", "latin-1"):
        assert read(GRAPH.replace('"nm"', '"Å"'), encoding).paths[1][0, 1] == 5
    assert "assumed" not in caplog.text
    bare = GRAPH.replace('Units { Coordinates "nm" }', "")
    assert read(bare).paths[1][0, 1] == 5 and "Ångströms are assumed" in caplog.text
    assert read(bare, unit="um").paths[1][0, 1] == 50_000


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("POINT 7", "POINT 7000000000000000", "more than the limit"),
        ("3 2 2", "3 2 3", "do not fit"),
        ("3 2 2", "3 2.5 2", "no int"),
        ("2 1  3 4", "2 1  3 6", "do not fit"),
        ("20 0 9  10", "20 nan 9  10", "not numbers"),
        ("20 0 9  10", "20 0,5 9  10", "no number"),
        (" 6 7\n", "", "truncated"),
        ('"nm"', '"furlong"', "furlong"),
        ("int EndType", "string EndType", "type string"),
    ],
)
def test_damage_is_named(read, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(GRAPH.replace(old, new))


def test_chains_end_at_branches_and_go_once_round_loops():
    edges = np.array([[1, 2], [0, 1], [3, 2], [3, 4], [3, 5], [6, 7], [7, 8], [8, 6], [9, 9]])
    order, backwards, starts = chain_edges(edges)
    walked = np.where(backwards[:, None], edges[order, ::-1], edges[order])
    chains = [[part[0, 0], *part[:, 1]] for part in np.split(walked, np.flatnonzero(starts)[1:])]
    assert chains == [[0, 1, 2, 3], [3, 4], [3, 5], [7, 8, 6, 7], [9, 9]]


def test_binary_data_that_looks_like_a_marker(tmp_path):
    marker = np.frombuffer(b"\n@6\n", "<i4")
    write_lines(tmp_path / "a.am", Lines.from_paths([[[1, 2, 3], [4, 5, 6]]], attributes={"count": marker}))
    assert read_lines(tmp_path / "a.am").attributes["count"] == marker


def test_what_amira_and_asga_will_see(tmp_path, rich):
    write_lines(tmp_path / "a.am", rich, options=WriteOptions(amira_ascii=True))
    text = (tmp_path / "a.am").read_text("latin-1")

    def block(name):
        number = re.search(rf" {name} }} @(\d+)", text)[1]
        return [float(word) for word in re.search(rf"\n@{number}\n([^@]*)", text)[1].split()]

    assert "define VERTEX 8\ndefine EDGE 3\ndefine POINT 7" in text and 'Coordinates "Å"' in text
    assert block("EdgePointCoordinates")[:3] == [1100, -200, 350] and block("NumEdgePoints") == [4, 1, 2]
    assert block("VertexCoordinates")[18:21] == [1050, 50, 550] and block("Pole1") == [0, 0, 0, 0, 0, 0, 1, 0]
    assert re.search(r"astral \{\s+Color 1 0.5 0,\s+Id 2", text) and block("label") == [2, 1, 2]


def test_public_graphs(shared, tmp_path):
    text, binary = (read_lines(shared(f"lines/k_fibres_{form}.am")) for form in ("ascii", "binary"))
    write_lines(tmp_path / "a.am", binary)
    (tmp_path / "a.am.json").unlink()
    for lines in (text, binary, read_lines(tmp_path / "a.am")):
        np.testing.assert_allclose(lines.packed.points, text.packed.points)
        assert len(lines) == 44 and [mark.label for mark in lines.marks] == ["Pole1", "Pole2"]
        assert (lines.attributes["Pole1_00"] != "").sum() == 6
        assert lines.metadata["colours"]["Pole1_00"] == {"Label0": [1, 0, 0]}
    slab = read_lines(shared("lines/spindle_slab.am"))
    assert len(slab) == 210 and np.ptp(slab.packed.points[:, 0]) == pytest.approx(166, abs=1)
    np.testing.assert_allclose(slab.lengths_nm * 10, slab.attributes["CurvedLength"], rtol=1e-3)
    assert [len(points) for points in read_lines(shared("formats/am3D.CorrelationLines.am")).paths] == [2, 2, 6]
