"""What `scripts/fuzz.py` and people's ways of saving have turned up."""

import json
import pickle
import struct

import numcodecs
import numpy as np
import pytest
import tifffile

from napari_mtcryo import InputError, Volume, io, workflows
from napari_mtcryo.core.errors import Cancelled
from napari_mtcryo.io.autosave import Autosave, left_behind
from napari_mtcryo.io.ome_zarr_writer import write_ome_zarr
from napari_mtcryo.io.star import read_tables

VOXELS = np.arange(5 * 16 * 16, dtype=np.int16).reshape(5, 16, 16)
STAR = "data_particles\nloop_\n_rlnCoordinateX #1\n_rlnCoordinateY #2\n_rlnCoordinateZ #3\n_rlnHelicalTubeID #4\n"


def test_a_tiff_whose_pages_run_in_a_circle_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", VOXELS, metadata=None)
    with tifffile.TiffFile(path) as file:
        last, second = file.pages.next_page_offset, file.pages[1].offset
    content = path.read_bytes()
    path.write_bytes(content[:last] + struct.pack("<I", second) + content[last + 4 :])
    with pytest.raises(InputError, match="damaged"):
        io.open_voxels(path)


def test_a_damaged_tiff_keeps_its_place_in_a_folder_of_sections(tmp_path):
    for name in ("s1.tif", "s3.tif"):
        tifffile.imwrite(tmp_path / name, VOXELS, metadata=None)
    (tmp_path / "s2.tif").write_bytes((tmp_path / "s1.tif").read_bytes()[:100])
    assert [path.stem for path in workflows.tomograms_in(tmp_path)] == ["s1", "s2", "s3"]


def test_unpacking_reports_progress_and_can_be_cancelled(tmp_path, monkeypatch):
    def cancel(step):
        if step.fraction > 0.5:
            raise Cancelled

    monkeypatch.setattr("napari_mtcryo.io.tiff.PIECE_BYTES", 1024)
    tifffile.imwrite(tmp_path / "a.tif", VOXELS, compression="zlib")
    assert np.array_equal(io.open_voxels(tmp_path / "a.tif").data, VOXELS)
    with pytest.raises(Cancelled):
        io.open_voxels(tmp_path / "a.tif", cancel)


def test_a_zarr_of_pickles_is_not_loaded(tmp_path):
    write_ome_zarr(tmp_path / "a.zarr", Volume(VOXELS, 2))
    described = tmp_path / "a.zarr/0/.zarray"
    changes = {"chunks": VOXELS.shape, "compressor": numcodecs.Pickle().get_config()}
    described.write_text(json.dumps(json.loads(described.read_text()) | changes))
    (tmp_path / "a.zarr/0/0/0/0").write_bytes(pickle.dumps(VOXELS))
    with pytest.raises(InputError, match="pickles"):
        io.open_voxels(tmp_path / "a.zarr")


def test_an_impossible_colour_becomes_a_possible_one(tmp_path, rich):
    io.write_lines(path := tmp_path / "a.am", rich)
    path.write_bytes(path.read_bytes().replace(b"Color 1 0.5 0", b"Color 1e308 0.5 -1"))
    assert io.read_lines(path).metadata["colours"]["label"]["astral"] == [1, 0.5, 0]


def test_a_huge_voxel_is_refused_without_overflow(tmp_path):
    header = (
        '# AmiraMesh ASCII\ndefine Lattice 2 1 1\nParameters { Units { Coordinates "nm" } BoundingBox 0 1e308 0 0 0 0 }'
    )
    (tmp_path / "a.am").write_text(header + "\nLattice { byte Data } @1\n@1\n1 2\n")
    with np.errstate(all="raise"), pytest.raises(InputError, match="cannot be"):
        io.read_volume(tmp_path / "a.am")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1 2 3 1\n4 5 6", "row 2 does not have"),
        ("1 2 3 1 9\n", "row 1 does not have"),
        ("_rlnCoordinateX\n", "two col"),
    ],
)
def test_a_star_file_that_was_mended_is_read_anew(tmp_path, rows, cause):
    (path := tmp_path / "a.star").write_text(STAR + rows)
    with pytest.raises(InputError, match=cause):
        io.read_lines(path, io.ReadOptions(voxel_size_nm=1))
    path.write_text(STAR + "1 2 3 1\n")
    assert io.read_lines(path, io.ReadOptions(voxel_size_nm=1)).paths[0].tolist() == [[3, 2, 1]]


def test_star_comments_quotes_and_single_values(tmp_path):
    text = "# top\rdata_\r_a 1.5 # one\r_b 'x y'\r"
    text += "  data_t\r# why\rloop_\r_name #1\r\r# note\r_n\r001 2\r\rit's 3 # c\r'a b' 4"
    (tmp_path / "a.star").write_bytes(text.encode())
    single, table = read_tables(tmp_path / "a.star", ["name"])
    assert single.to_dict("list") == {"a": [1.5], "b": ["x y"]}
    assert table.to_dict("list") == {"name": ["001", "it's", "a b"], "n": [2, 3, 4]}


def test_an_optics_group_that_is_no_number_is_named(tmp_path):
    io.write_volume(tmp_path / "p.mrcs", Volume(VOXELS, 0.3))
    optics = "data_optics\nloop_\n_rlnOpticsGroup\n1\n"
    particles = "data_particles\nloop_\n_rlnImageName\n_rlnDefocusU\n_rlnOpticsGroup\n1@p.mrcs 9000 x\n"
    (tmp_path / "data.star").write_text(optics + particles)
    with pytest.raises(InputError, match="no number for rlnOpticsGroup"):
        io.read_classes(tmp_path / "data.star")


@pytest.mark.parametrize("change", [{"voxel_size_nm": [0, 0, 0]}, {"shape": [-1, 2, 2]}, {"origin_nm": [1e308] * 3}])
def test_a_record_with_an_impossible_grid_is_set_aside(tmp_path, rich, change, caplog):
    io.write_lines(tmp_path / "a.csv", io.on_tomogram(rich, Volume(VOXELS, 2), "a"))
    record = json.loads((tmp_path / "a.csv.json").read_bytes())
    record["lines"]["metadata"]["tomogram"] |= change
    (tmp_path / "a.csv.json").write_text(json.dumps(record))
    assert not io.read_lines(tmp_path / "a.csv").metadata and "cannot be read" in caplog.text


@pytest.mark.parametrize(
    ("header", "arrays"),
    [
        ({"attributes": [1, 2, 3]}, {}),
        ({"marks": [[7, [1, 2, 3]]]}, {}),
        ({"next_id": np.nan}, {}),
        ({"metadata": []}, {}),
        ({"metadata": {"colours": {"label": {"astral": [[], 0, 0]}}}}, {}),
        ({}, {"offsets": np.zeros(0, int)}),
        ({}, {"ids": np.full(3, np.nan)}),
    ],
)
def test_a_damaged_autosave_is_not_recovered(tmp_path, rich, header, arrays):
    copy = Autosave(tmp_path)
    copy.write(rich, "lines", None).result()
    copy.leave()
    (found,) = left_behind(tmp_path)
    assert found.read().marks == rich.marks
    with np.load(copy.path) as stored:
        arrays = {**stored, "header": json.dumps(json.loads(str(stored["header"])) | header), **arrays}
    np.savez(copy.path, **arrays)
    with pytest.raises(InputError, match="damaged|at least one point"):  # noqa: RUF043
        found.read()
