"""What every format of lines must do."""

import errno
import json
import os

import numpy as np
import pytest

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.io import ReadOptions, WriteOptions, on_tomogram, read_lines, read_volume, write_lines
from napari_mtcryo.io.record import record_path

FORMS = {
    "csv": ("a.csv", {}),
    "tardis": ("a.csv", {"tardis": True}),
    "amira": ("a.am", {}),
    "amira text": ("a.am", {"amira_ascii": True}),
    "imod": ("a.mod", {}),
    "relion": ("a.star", {"spacing_nm": 2.0}),
}
AWKWARD = ["=1+1", "<script>", 'a "quoted", word', "two\nlines", "'=x", "} @1 {", "Å µ 管", "-", " 50% ", "NA", "Id"]


@pytest.fixture(params=FORMS)
def write(request, tmp_path, tomogram):
    def write(lines):
        name, options = FORMS[request.param]
        write_lines(tmp_path / name, lines, options=WriteOptions(tomogram=tomogram, **options))
        return tmp_path / name

    return write


@pytest.mark.parametrize("with_record", [True, False])
def test_a_helix_stays_on_its_tube_and_keeps_its_hand(write, tomogram, with_record):
    turn = np.linspace(0, 9, 300)
    helix = np.c_[35 + 4 * turn, 20 + 30 * np.sin(turn), 180 + 30 * np.cos(turn)]
    path = write(Lines.from_paths([helix]))
    if not with_record:
        record_path(path).unlink()
    needs_size = path.suffix == ".star" and not with_record
    (back,) = read_lines(path, ReadOptions(tomogram=tomogram if needs_size else None)).paths
    turned = (back[:, 0] - 35) / 4
    assert np.abs(back[:, 1:] - np.c_[20 + 30 * np.sin(turned), 180 + 30 * np.cos(turned)]).max() < 0.025
    assert turned[0] == pytest.approx(0, abs=0.01) and turned[-1] > 8.9


def test_everything_survives_or_the_loss_is_stated(write, rich, caplog):
    path = write(rich)
    back = read_lines(path)
    assert back.ids.tolist() == [3, 7, 12] and back.next_id == 20
    for field in ("attributes", "end_attributes"):
        np.testing.assert_equal(getattr(back, field), getattr(rich, field))
        assert all(
            values.dtype.kind == getattr(rich, field)[k].dtype.kind for k, values in getattr(back, field).items()
        )
    assert [mark.label for mark in back.marks] == ["Pole1", "basal body"]
    np.testing.assert_allclose([mark.position_nm for mark in back.marks], [(55, 5, 105), (56, 6, 106)], atol=1e-3)
    np.testing.assert_array_equal(back.outlines[0].polygon_nm, rich.outlines[0].polygon_nm)
    assert back.metadata["z_scale"] == 1.5 and back.metadata["colours"]["label"]["astral"] == [1, 0.5, 0]
    if path.suffix == ".star":
        assert "attributes of points: section" in caplog.text and "1 lines have no length" in caplog.text
    else:
        np.testing.assert_allclose(back.packed.points, rich.packed.points, atol=1e-3)
        assert [len(points) for points in back.paths] == [4, 1, 2]
        np.testing.assert_equal(back.point_attributes, rich.point_attributes)


def test_what_only_the_record_keeps_is_named(write, rich):
    path = write(rich)
    said = " ".join(json.loads(record_path(path).read_text("utf-8"))["warnings"])
    record_path(path).unlink()
    alone = read_lines(path, ReadOptions(tomogram=path.with_name("TS_01.mrc")))
    for field in ("attributes", "end_attributes", "point_attributes"):
        assert all(name in getattr(alone, field) or name in said for name in getattr(rich, field))
    assert alone.marks or "marks" in said
    assert "z_scale" in alone.metadata or "z scale" in said
    assert "colours" in alone.metadata or "colours" in said


def test_no_lines(write):
    path = write(Lines())
    assert len(read_lines(path)) == 0
    record_path(path).unlink()
    assert len(read_lines(path)) == 0


def test_awkward_text_stays_text(write):
    lines = Lines.from_paths(
        [[[40, k, 120], [40, k, 150]] for k in range(len(AWKWARD))],
        attributes={"label": AWKWARD, '=odd "name"': AWKWARD},
        marks=tuple(Mark(text, (40.0, 0.0, 120.0)) for text in AWKWARD),
    )
    path = write(lines)
    back = read_lines(path)
    assert {name: values.tolist() for name, values in back.attributes.items()} == dict.fromkeys(
        lines.attributes, AWKWARD
    )
    assert [mark.label for mark in back.marks] == AWKWARD


def test_a_record_of_other_lines_is_ignored(write, rich, tomogram, caplog):
    stale = record_path(write(rich)).read_bytes()
    path = write(Lines.from_paths([points + 3 for points in rich.paths]))
    record_path(path).write_bytes(stale)
    back = read_lines(path, ReadOptions(tomogram=tomogram))
    assert not (back.outlines or back.marks or back.attributes or back.end_attributes)
    assert "describes other lines" in caplog.text
    np.testing.assert_allclose(back.paths[0][0], rich.paths[0][0] + 3, atol=1e-3)


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"format_version": 99}', '{"format_version": 1, "lines": 3}'])
def test_a_damaged_record_is_ignored(tmp_path, rich, content, caplog):
    write_lines(tmp_path / "a.csv", rich)
    (tmp_path / "a.csv.json").write_text(content)
    assert read_lines(tmp_path / "a.csv").ids.tolist() == [3, 7, 12] and "cannot be read" in caplog.text


def test_a_full_disk_leaves_the_earlier_result(write, rich, monkeypatch):
    path = write(rich)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left"):
        write(rich.take([0]))
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_traced_lines_remember_their_tomogram(tmp_path, rich, tomogram, mtcryo):
    write_lines(tmp_path / "a.csv", on_tomogram(rich, read_volume(tomogram), "TS_01"))
    for source, target in [("a.csv", "b.am"), ("b.am", "c.mod"), ("c.mod", "d.star"), ("d.star", "e.csv")]:
        status, out, _ = mtcryo("convert", tmp_path / source, tmp_path / target)
        assert status == 0 and "3 lines" in out
    back = read_lines(tmp_path / "e.csv")
    np.testing.assert_allclose([points[0] for points in back.paths], [points[0] for points in rich.paths], atol=2e-3)
    assert back.attributes["label"].tolist() == ["astral", "001", "astral"]


def test_the_wrong_tomogram_and_a_flag_of_another_format_are_noticed(tmp_path, rich, tomogram, mtcryo):
    options = WriteOptions(tomogram=tomogram)
    far = Lines.from_paths([path * 10 for path in rich.paths])
    for name in ("a.mod", "a.star"):
        assert "100% of the points lie outside TS_01" in write_lines(tmp_path / name, far, options=options)[0]
        assert not any("outside" in note for note in write_lines(tmp_path / name, rich, options=options))
    status, _, error = mtcryo("convert", tmp_path / "a.mod", tmp_path / "b.am", "--tardis")
    assert status == 2 and "--tardis needs" in error


def test_convert_refuses_to_replace_an_input_or_a_volume(tmp_path, rich, mtcryo):
    write_lines(tmp_path / "a.csv", rich)
    os.link(tmp_path / "a.csv", tmp_path / "same.csv")
    (tmp_path / "volume.am").write_text("# AmiraMesh 3D ASCII 2.0\ndefine Lattice 1 1 1\n")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for output, cause in [
        ("a.csv", "also an input"),
        ("same.csv", "also an input"),
        ("volume.am", "is a volume"),
        ("b.xyz", ".mod"),
        ("b.star", "--tomogram"),
    ]:
        status, _, error = mtcryo("convert", tmp_path / "a.csv", tmp_path / output)
        assert status == 2 and cause in error and output in error
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_truncated_binary_file_is_refused(tmp_path, rich):
    for path in (tmp_path / "a.am", tmp_path / "a.mod"):
        write_lines(path, rich)
        whole = path.read_bytes()
        record_path(path).unlink()
        for size in range(0, len(whole) - 1, 13):
            path.write_bytes(whole[:size])
            with pytest.raises(InputError, match=path.name):
                read_lines(path)
