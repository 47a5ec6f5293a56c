"""Tomograms as users bring them, through the command."""

import errno
import gzip
import json
import subprocess
import sys

import mrcfile
import numpy as np
import pytest
import tifffile

from napari_mtcryo import io, simulate, tracing
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing import levelling, tiles
from tracing import planted

TUBE = np.array([(35.0, 30, 25), (50, 130, 200)])


@pytest.fixture(scope="module")
def data():
    return np.rint(planted.draw([TUBE], shape=(36, 68, 96)) * 25).astype(np.int8)


@pytest.fixture
def trace(mtcryo, tmp_path):
    def run(source, *options):
        if isinstance(source, np.ndarray):
            mrcfile.write(tmp_path / "in.mrc", source, voxel_size=24, overwrite=True)
            source = tmp_path / "in.mrc"
        status, _, message = mtcryo("trace", source, "-o", tmp_path / "out.csv", *options)
        return io.read_lines(tmp_path / "out.csv") if status == 0 else (status, message)

    return run


@pytest.fixture(scope="module")
def reference(data):
    (path,) = tracing.trace(Volume(data, 2.4)).lines.paths
    assert planted.end_errors(path, TUBE).max() < 8
    return path


def save(path, data, form):
    values = {
        "unsigned": data ^ np.int8(-128),
        "big-endian": (data.astype(np.int16) * 100).astype(">i2"),
        "uint16": (data.astype(int) + 40_000).astype(np.uint16),
        "float16": (data.astype(float) * 32 + 60_000).astype(np.float16),
        "float32": data.astype(np.float32) * 1e-7,
        "bright": -data,
        "permuted": np.ascontiguousarray(data.transpose(2, 0, 1)),
    }.get(form, data)
    with mrcfile.new(path) as file, np.errstate(all="ignore"):
        file.set_data(values)
        file.voxel_size = 24
        if form == "unsigned":
            file.header.dmin, file.header.dmax = 0, 255
        if form == "permuted":
            file.header.mapc, file.header.mapr, file.header.maps = 2, 3, 1
        if form == "extended":
            file.set_extended_header(np.full(777, 7, np.uint8))
        if form == "no map id":
            file.header.map = b"junk"
    if form == "gzipped":
        path.with_suffix(".mrc.gz").write_bytes(gzip.compress(path.read_bytes()))
        return path.with_suffix(".mrc.gz")
    return path


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "form",
    [
        "unsigned",
        "big-endian",
        "uint16",
        "float16",
        "float32",
        "bright",
        "permuted",
        "extended",
        "no map id",
        "gzipped",
    ],
)
def test_every_form_gives_the_same_lines(trace, tmp_path, data, reference, form):
    (path,) = trace(save(tmp_path / "form.mrc", data, form)).paths
    assert path.shape == reference.shape and abs(path - reference).max() < 0.1


def test_the_record_holds_what_was_estimated(trace, tmp_path, data):
    (tmp_path / "settings.toml").write_text("[trace]\nshortest_nm = 70\nsensitivity = 0.2\n")
    trace(-data, "--settings", tmp_path / "settings.toml", "--sensitivity", 0.5, "--score", tmp_path / "score.mrc")
    record = json.loads((tmp_path / "out.csv.json").read_text())
    assert record["estimated"]["contrast"] == "bright" and 19 < record["estimated"]["diameter_nm"] < 22
    assert (record["parameters"]["shortest_nm"], record["parameters"]["sensitivity"]) == (70, 0.5)
    score = io.read_volume(tmp_path / "score.mrc")
    assert planted.distances(score.to_nm([np.unravel_index(score.data.argmax(), score.shape)]), TUBE) < 5


@pytest.mark.parametrize(
    ("angstrom", "words"), [(0, "--voxel-size-nm"), (1, "--voxel-size-nm"), (0.013, "cannot be"), (93, "too coarse")]
)
def test_an_unusable_voxel_size_is_named(trace, tmp_path, data, angstrom, words):
    mrcfile.write(tmp_path / "odd.mrc", data, voxel_size=angstrom)
    status, message = trace(tmp_path / "odd.mrc")
    assert status == 2 and words in message and "odd.mrc" in message and not (tmp_path / "out.csv").exists()
    assert len(trace(tmp_path / "odd.mrc", "--voxel-size-nm", 2.4)) == 1


def test_a_tiff_without_a_voxel_size_asks_for_it(trace, tmp_path, data):
    tifffile.imwrite(tmp_path / "plain.tif", data)
    assert "--voxel-size-nm" in trace(tmp_path / "plain.tif")[1]


@pytest.mark.parametrize("slices", [1, 6])
def test_too_few_slices_are_refused(trace, data, slices):
    status, message = trace(data[:slices])
    assert status == 2 and "at least 9 slices" in message


def test_a_section_on_its_side_is_traced_in_its_own_frame(trace, tmp_path):
    volume, truth = simulate.tomogram(simulate.Specimen(seed=5003, shape=(48, 128, 128), tubes=5))
    lines = trace(np.ascontiguousarray(volume.data.swapaxes(0, 1)))
    off = [min(planted.distances(path[:, [1, 0, 2]], true).mean() for true in truth.paths) for path in lines.paths]
    assert lines.lengths_nm.sum() > 0.9 * truth.lengths_nm.sum() and max(off) < 2
    assert "on its side" in json.loads((tmp_path / "out.csv.json").read_text())["warnings"][0]


@pytest.mark.filterwarnings("ignore:Data array contains")
@pytest.mark.parametrize("flaw", ["margin", "slab", "one slice", "nan", "beads"])
def test_flaws_give_no_lines_and_cost_none(trace, data, flaw):
    image, rng = np.pad(data.astype(np.float32) + 3000, [(0, 20), (0, 30), (0, 30)], "wrap"), np.random.default_rng(1)
    image[36:], image[:, 68:], image[:, :, 96:] = (
        rng.normal(3000, 9, part.shape) for part in (image[36:], image[:, 68:], image[:, :, 96:])
    )
    if flaw == "margin":
        image[:, 64:] = image[:, :, 90:] = 0
    elif flaw in ("slab", "one slice"):
        image[28 : 45 if flaw == "slab" else 29] = 0
    elif flaw == "nan":
        image[rng.random(image.shape) < 0.01] = image[40:50, 70:90] = np.nan
        image[3, 3, 3] = np.inf
    else:
        for x in range(10, 120, 9):
            image[np.linalg.norm(np.indices(image.shape).T - (45, 80, x), axis=-1).T < 3] -= 300
    (path,) = trace(image).paths
    assert planted.end_errors(path, TUBE).max() < 10


@pytest.mark.parametrize("content", ["noise", "constant", "crossing membranes", "double membranes"])
def test_a_tomogram_without_tubes_gives_the_header_alone(trace, tmp_path, content):
    image = np.random.default_rng(2).normal(size=(48, 128, 128)).astype(np.float32) * (content == "noise")
    # The corner where two cross is as wide as a dark tube, and the gap within a double one as wide as a bright tube.
    if seed := {"crossing membranes": 5004, "double membranes": 6137}.get(content):
        sheets = 3 + 2 * (content == "double membranes")
        specimen = simulate.Specimen(seed=seed, shape=image.shape, tubes=0, vesicles=4, sheets=sheets)
        image = simulate.tomogram(specimen)[0].data
    assert not len(trace(image))
    assert (tmp_path / "out.csv").read_text().startswith("line,x_nm,y_nm,z_nm")


def test_a_tube_across_seams_is_one_line_whatever_the_memory(monkeypatch):
    tube = np.array([(35.0, 30, 20), (45, 130, 1300)])
    volume = Volume(planted.draw([tube], shape=(34, 68, 560)), 2.4)
    (roomy,) = tracing.trace(volume).lines.paths
    monkeypatch.setattr(tiles.psutil, "virtual_memory", lambda: type("Memory", (), {"available": 1000}))
    (tight,) = tracing.trace(volume).lines.paths
    assert np.array_equal(roomy, tight) and planted.end_errors(roomy, tube).max() < 8


def test_memory_running_out_means_fewer_threads_and_then_a_message(trace, data, monkeypatch):
    failures, levelled = [MemoryError], levelling._levelled

    def flaky(*arguments):
        if failures:
            raise failures.pop()
        return levelled(*arguments)

    monkeypatch.setattr(levelling, "_levelled", flaky)
    monkeypatch.setattr("napari_mtcryo.tracing.device.cores", lambda: 2)
    assert len(trace(data)) == 1
    failures += [MemoryError] * 2
    assert trace(data) == (
        2,
        "Matching on the CPU.\nError: Memory ran out. Close other programs, or use a computer with more memory.\n",
    )


def test_a_full_disk_leaves_the_earlier_result(trace, data, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    trace(data)
    before = {path.name: path.read_bytes() for path in tmp_path.glob("*out*")}
    monkeypatch.setattr("os.fsync", full)
    status, message = trace(data[:, ::-1].copy())
    assert status == 2 and "out.csv" in message and "No space left" in message
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.name != "in.mrc"} == before


def test_a_run_killed_while_writing_leaves_the_earlier_result(trace, data, tmp_path):
    trace(data)
    before = (tmp_path / "out.csv").read_bytes()
    program = "import os, sys; from napari_mtcryo.cli import main; os.fsync = lambda _: os._exit(9); main(sys.argv[1:])"
    arguments = ["trace", tmp_path / "in.mrc", "-o", tmp_path / "out.csv", "--shortest-nm", "9000"]
    assert subprocess.run([sys.executable, "-c", program, *arguments]).returncode == 9
    assert (tmp_path / "out.csv").read_bytes() == before


def test_broken_files_are_named(trace, tmp_path, data):
    whole = save(tmp_path / "whole.mrc", data, "").read_bytes()
    petabyte = np.array([100_000] * 3, "<i4").tobytes() + whole[12:]
    for name, content in {"short.mrc": whole[:50_000], "huge.mrc": petabyte, "text.mrc": b"line,x\n" * 300}.items():
        (tmp_path / name).write_bytes(content)
        status, message = trace(tmp_path / name)
        assert status == 2 and name in message and "Traceback" not in message


def test_an_input_is_never_overwritten(trace, tmp_path, data):
    status, message = trace(data, "--score", tmp_path / "in.mrc")
    assert status == 2 and "also an input" in message


def test_a_mask_file_needs_no_voxel_size(trace, tmp_path, data):
    tifffile.imwrite(tmp_path / "mask.tif", np.broadcast_to(np.arange(96) < 50, data.shape).astype(np.uint8))
    (path,) = trace(data, "--mask", tmp_path / "mask.tif").paths
    assert 110 < path[:, 2].max() < 120
