"""No command loses a person's file, and none assumes Linux."""

import io as streams
import os
import subprocess
import sys
from pathlib import Path

import mrcfile
import numpy as np
import pytest

from napari_mtcryo import Lines, Volume, io
from napari_mtcryo.cli import expand_wildcards, main
from napari_mtcryo.io.record import run_record
from napari_mtcryo.io.volumes import check_volume_path

CSV = "line,x_nm,y_nm,z_nm\n1,0,0,0\n1,50,0,0\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(CSV)


def test_a_result_is_replaced_in_silence_and_an_edited_one_is_kept(mtcryo):
    for _ in range(2):
        assert mtcryo("convert", "a.csv", "b.csv")[::2] == (0, "") and not Path("replaced").exists()
    for count in (1, 2):
        Path("b.csv").write_bytes(edited := Path("b.csv").read_bytes() + b"%d,9,9,9\n" % (count + 1))
        status, _, message = mtcryo("convert", "a.csv", "b.csv")
        kept = {path.read_bytes(): path for path in Path("replaced").glob("*.csv")}
        assert status == 0 and len(kept) == count and kept[edited].name in message
        assert len(io.read_lines("b.csv")) == 1 and len(io.read_lines(kept[edited])) == 2


@pytest.mark.parametrize("record", [None, {**run_record("trace"), "edited": True}])
def test_lines_saved_by_a_script_or_a_dock_are_kept_with_their_record(mtcryo, record):
    io.write_lines("b.mod", Lines.from_paths([[[1, 2, 3], [4, 5, 6]]], attributes={"checked": [True]}), record)
    assert mtcryo("convert", "a.csv", "b.mod")[0] == 0
    (kept,) = Path("replaced").glob("*.mod")
    assert io.read_lines(kept).attributes["checked"].tolist() == [True]


def test_only_our_own_volumes_are_replaced(mtcryo):
    mrcfile.write("other.mrc", np.zeros((2, 2, 2), np.int8))
    status, _, message = mtcryo("trace", "cell.mrc", "-o", "b.csv", "--score", "other.mrc")
    assert status == 2 and "not a volume that mtcryo wrote" in message
    io.write_volume("ours.mrc", Volume(np.zeros((2, 2, 2)), 2))
    check_volume_path(Path("ours.mrc"))


def test_a_file_that_a_spreadsheet_holds_is_refused_before_its_record_changes(mtcryo, monkeypatch):
    mtcryo("convert", "a.csv", "b.csv")
    record, free = Path("b.csv.json").stat().st_ino, Path.open

    def held(path, mode="r", *others, **named):
        if path.name == "b.csv" and "+" in mode:
            raise PermissionError(13, "Permission denied")
        return free(path, mode, *others, **named)

    monkeypatch.setattr(Path, "open", held)
    status, _, message = mtcryo("convert", "a.csv", "b.csv")
    assert status == 2 and "Close it" in message and Path("b.csv.json").stat().st_ino == record


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_a_private_file_stays_private(mtcryo):
    Path("b.csv").touch(0o600)
    mtcryo("convert", "a.csv", "b.csv")
    assert Path("b.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["细胞 [1] 'é'", *["caf\udce9"] * (sys.platform == "linux")])
def test_names_that_the_code_page_lacks(monkeypatch, name):
    monkeypatch.setattr(sys, "stdout", streams.TextIOWrapper(streams.BytesIO(), "cp1252"))
    Path("a.csv").rename(f"{name}.csv")
    assert main(["convert", f"{name}.csv", f"{name}.am"]) == 0 and len(io.read_lines(f"{name}.am")) == 1


def test_wildcards_are_expanded_by_number():
    for name in ("s[a]10.csv", "s[a]2.csv"):
        Path(name).touch()
    assert expand_wildcards(["s[a]*.csv", "-o", "x?.csv"]) == ["s[a]2.csv", "s[a]10.csv", "-o", "x?.csv"]


def test_kernels_run_where_no_cache_can_be_written():
    Path("doubling.py").write_text(
        "from napari_mtcryo.core.compiled import kernel\n@kernel\ndef twice(x): return 2 * x"
    )
    Path("__pycache__").touch()
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(Path("a.csv/x").absolute()))
    program = "import doubling; print(doubling.twice(21))"
    assert subprocess.check_output([sys.executable, "-c", program], env=os.environ | nowhere).strip() == b"42"
