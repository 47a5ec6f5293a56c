import csv

import numpy as np
import pytest

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.io import ReadOptions, WriteOptions, read_lines, write_lines

CLEAN = "line,x_nm,y_nm,z_nm\n4,1.5,2,3\n4,1004.25,5,-6\n9,7,8,9.125\n"
POINTS = [[3, 2, 1.5], [-6, 5, 1004.25], [9.125, 8, 7]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_lines(tmp_path / "a.csv", ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1004", "1.004"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("1004.25", '"1,004.25"').replace("-", "−"),
        CLEAN.replace("1004.25", '"1004,25"').replace("1.5", '"1,5"').replace("9.125", '"9,125"'),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.upper().rstrip(),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        "Points as x, y, z\n\nsep=,\n" + CLEAN,
        CLEAN.replace("line,x_nm,y_nm,z_nm", '"Line ID","X (nm)","Y (nm)","Z (nm)"'),
        "IDs,X [A],Y [A],Z [A]\n4.0,15,20,30\n4.0,10042.5,50,-60\n9.0,70,80,91.25\n",
        "z [Å],y [µm],x [nm],id\n30,0.002,1.5,4\n-60,5e-3,1004.25,4\n91.25,.008,7,9\n",
    ],
)
def test_the_same_lines_however_they_were_saved(read, text):
    lines = read(text)
    np.testing.assert_allclose(lines.packed.points, POINTS)
    assert lines.ids.tolist() == [4, 9] and lines.packed.offsets.tolist() == [0, 2, 3]
    assert not (lines.attributes or lines.point_attributes)


def test_a_missing_unit_is_asked_for(read, tomogram):
    bare = CLEAN.replace("_nm", "")
    with pytest.raises(InputError, match=r"a\.csv.*--unit"):
        read(bare)
    with pytest.raises(InputError, match="--tomogram or --voxel-size-nm"):
        read(bare, unit="pixel")
    np.testing.assert_allclose(read(bare, unit="angstrom").packed.points * 10, POINTS)
    np.testing.assert_allclose(read(CLEAN, unit="angstrom").packed.points, POINTS)
    placed = read(bare, unit="pixel", tomogram=tomogram).packed.points
    np.testing.assert_allclose(placed, np.multiply(POINTS, 2.5) + np.array([30, -40, 100]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row names the columns"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("_nm", " (µm)").encode("cp1252"), "not UTF-8"),
        (CLEAN.encode() + b"9,7,8,\xb5", "UTF-8"),
        (CLEAN.replace("line", "n"), "which line"),
        (CLEAN + "9,1,2", "row 5 has '' for z_nm"),
        (CLEAN + "9,1,#REF!,3", "row 5 has '#REF!' for y_nm"),
        (CLEAN + "9,1,inf,3", "row 5"),
        (CLEAN + "Total,1012.75,15,6.125", "row 5 is a 'Total'"),
        ("line,x_nm,y_nm,z_nm,label\n1,0,0,0,new\n1,1,1,1,old\n", "label changes in row 3"),
        (CLEAN + ",1,2,3", "row 5 does not say"),
        (CLEAN + "4,1,2,3", "line 4 starts again in row 5"),
        (CLEAN.replace(".", ","), "more cells"),
        ("line\tx_nm\ty_nm\tz_nm\n1\t1,234\t2\t3\n", "decimals or thousands"),
        ("line,x_nm,y_nm,z_nm,x_nm\n", "two columns"),
    ],
)
def test_what_is_unclear_is_named(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("cell", ['"1,003"', "1\u00a0003", '"1,003.00"', "1'003"])
def test_ids_with_thousands_separators(read, cell):
    assert read(CLEAN.replace("\n9,", f"\n{cell},")).ids.tolist() == [4, 1003]


def test_typed_text_that_looks_the_same_is_the_same(read):
    header = "line,x_nm,y_nm,z_nm,label,start_polarity,end_polarity\n"
    lines = read(header + "1,0,0,0,Müller ,Minus,\n1,1,1,1,Mu\u0308ller,-,PLUS\n")
    assert lines.attributes["label"].tolist() == ["Müller"]
    assert lines.end_attributes["polarity"].tolist() == [["minus", "plus"]]


@pytest.mark.parametrize("late", ["plain", '"two\nrows, or more"', "7"])
def test_a_file_read_in_pieces_is_as_one_read_whole(read, monkeypatch, late):
    rows = [f"{k // 3},{k},0.5,1,{'00' + str(k // 3) if k < 30 else late}\n" for k in range(60)]
    text = "line,x_nm,y_nm,z_nm,note\n" + "".join(rows[:20]) + "\n" + "".join(rows[20:])
    whole = read(text)
    monkeypatch.setattr("napari_mtcryo.io.csv_table._PIECE_CHARACTERS", 50)
    np.testing.assert_equal((read(text).packed, read(text).attributes), (whole.packed, whole.attributes))
    with pytest.raises(InputError, match="row 63 has 'x'"):
        read(text + "99,x,1,1,1")


def test_names_in_place_of_ids_are_kept(read):
    lines = read(CLEAN.replace("\n4,", "\nMT a,").replace("\n9,", "\nMT b,"))
    assert lines.attributes["name"].tolist() == ["MT a", "MT b"]


def test_the_columns_and_no_formula(tmp_path):
    labels = ["=cmd()", "+1", "-2", "@x", "\t=1", "plain"]
    write_lines(tmp_path / "a.csv", Lines.from_paths([[[3, 2, -1]]] * 6, attributes={"=label": labels}))
    with (tmp_path / "a.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["line", "x_nm", "y_nm", "z_nm", "'=label"] and list(map(float, rows[1][:4])) == [1, -1, 2, 3]
    assert [row[4] for row in rows] == ["'" + label for label in labels[:5]] + ["plain"]
    write_lines(tmp_path / "a.csv", Lines())
    assert (tmp_path / "a.csv").read_text() == "line,x_nm,y_nm,z_nm\n"
    write_lines(tmp_path / "a.csv", Lines.from_paths([[[3, 2, 1]]]), options=WriteOptions(tardis=True))
    assert (tmp_path / "a.csv").read_text() == "IDs,X [A],Y [A],Z [A]\n0,10.000,20.000,30.000\n"


def test_our_file_after_a_spreadsheet(tmp_path, rich):
    """A line is deleted, a label typed on one row only, a column added, and all saved the German way."""
    path = tmp_path / "a.csv"
    write_lines(path, rich)
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["line"] != "7"]
    for row in rows:
        row |= {"label": "", "note": "", "checked": "TRUE"}
    rows[1] |= {"label": "kinetochore", "note": "look again"}
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows({name: cell.replace(".", ",") for name, cell in row.items()} for row in rows)
    back, kept = read_lines(path), rich.take([0, 2])
    np.testing.assert_allclose(back.packed.points, kept.packed.points)
    np.testing.assert_equal(
        back.attributes, {**kept.attributes, "label": ["kinetochore", ""], "note": ["look again", ""]}
    )
    np.testing.assert_equal(back.end_attributes, kept.end_attributes)
    np.testing.assert_equal(back.point_attributes, kept.point_attributes)
    assert back.marks == rich.marks and len(back.outlines) == 1 and back.next_id == 20


def test_a_filtered_file_keeps_its_outline_and_a_moved_one_does_not(tmp_path, rich):
    path, paths = tmp_path / "a.csv", np.random.default_rng(0).uniform(0, 900, (2000, 2, 3))
    write_lines(path, Lines.from_paths(paths, outlines=rich.outlines))
    header, *rows = path.read_text().splitlines()
    path.write_text("\n".join([header, *rows[1000:1400]]))
    assert len(read_lines(path).outlines) == 1
    path.write_text("\n".join([header.replace("_nm", "_angstrom"), *rows]))
    assert not read_lines(path).outlines


@pytest.mark.parametrize(("cell", "value"), [("95%", 0.95), ('"99,5\u00a0%"', 0.995), ("n/a", np.nan)])
def test_a_percentage_is_the_number_that_it_shows(read, cell, value):
    lines = read(f"line,x_nm,y_nm,z_nm,confidence,other\n1,0,0,0,{cell},{cell}\n2,1,1,1,100%,100%\n")
    np.testing.assert_allclose(list(lines.attributes.values()), [[value, 1]] * 2)


@pytest.mark.parametrize(
    ("column", "cell", "found"),
    [
        ("confidence", "unsure", "'unsure'"),
        ("weakest_link", "#REF!", "'#REF!'"),
        ("section", "top", "'top'"),
        ("section", "", "a blank"),
        ("source_line", "1.5", "'1.5'"),
        ("start_cut", "WAHR", "'WAHR'"),
        ("end_cut", "2", "'2'"),
    ],
)
def test_a_cell_that_cannot_be_computed_with_is_named(read, column, cell, found):
    with pytest.raises(InputError, match=rf"a\.csv: {column} has {found} where"):
        read(f"line,x_nm,y_nm,z_nm,{column}\n1,0,0,0,1\n1,1,1,1,{cell}\n")


def as_rows(paths):
    return "line,x_nm,y_nm,z_nm\n" + "".join(f"{k},{x},{y},{z}\n" for k, path in enumerate(paths) for x, y, z in path)


@pytest.mark.parametrize("sign", [1, -1])
def test_rows_sorted_by_line_and_a_coordinate_are_refused(read, sign):
    y = np.arange(-500.0, 500, 10)
    bows = [np.c_[(y - top) ** 2 / 5000, y, y / 10] for top in (3, 104, 900)]
    assert len(read(as_rows(bows))) == 3
    with pytest.raises(InputError, match="sorted by x"):
        read(as_rows(path[np.argsort(sign * path[:, 0])] for path in bows))


@pytest.mark.parametrize("step", [1, 10, 100])
@pytest.mark.parametrize("noise", [0, 3, 12])
def test_noisy_lines_traced_slice_by_slice_are_not_taken_for_sorted(read, step, noise):
    across = np.random.default_rng(0).normal(0, noise, (20, 50, 2))
    assert len(read(as_rows(np.c_[each, np.arange(50) * step] for each in across))) == 20
