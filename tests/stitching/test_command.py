"""`mtcryo stitch` and the files that it leaves."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import starfile
from stitching.stacks import cut, links_of, scores, stitched, true_ends

from napari_mtcryo import io
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.workflows.stitch import (
    Beside,
    Stored,
    read_decisions,
    stitch_files,
    write_decisions,
    write_stitching,
)

SERIES = {"tubes": 260, "layout": "scattered", "width_nm": 2500}


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / "cell" / f"s{number}.csv" for number in (1, 2, 10)]
    for path, lines in zip(paths, cut(**SERIES).sections):
        io.write_lines(path, lines)
    return paths


def table_links(path):
    return set(
        map(tuple, pd.read_csv(Beside.of(path).links)[["section", "lower_line", "upper_line"]].to_numpy().tolist())
    )


def test_a_folder_is_stitched_in_the_order_of_its_numbers(mtcryo, files):
    output = files[0].with_name("all.csv")
    for _ in range(2):  # neither the first result nor its edited copy is taken for a section
        status, out, err = mtcryo("stitch", output.parent, "-o", output)
        assert status == 0 and "s1.csv, s2.csv, s10.csv\n" in err and "s2 to s10: " in out
        shutil.copy(output, output.with_name("all_edited.csv"))
    assert min(scores(table_links(output), cut(**SERIES).links)) > 0.98
    table = pd.read_csv(output)
    assert len(table[["section", "source_line"]].drop_duplicates()) == sum(map(len, cut(**SERIES).sections))
    assert len(io.read_lines(output).outlines) == 3


def test_an_untrusted_interface_is_named_and_the_status_is_3(mtcryo, files, tmp_path):
    status, out, err = mtcryo("stitch", *files[:2], files[1], "-o", tmp_path / "out.am")
    assert status == 3 and "s2 and s2 (2) were left unlinked" in err and "not trusted" in out
    assert {link[0] for link in table_links(tmp_path / "out.am")} == {0}


def test_saving_over_other_decisions_keeps_a_copy_of_them(tmp_path):
    result, output = stitched(**SERIES), tmp_path / "all.csv"
    first, second = (result.decision("link", *pair) for pair in true_ends(cut(**SERIES))[:2])
    for decisions in ([first], [first, second], [second]):
        assert not (tmp_path / "replaced").exists()
        write_stitching(output, result.decide(*decisions))
    assert [read_decisions(path) for path in (tmp_path / "replaced").iterdir()] == [(first, second)]


def test_decisions_are_replayed_and_a_moved_result_opens(mtcryo, files, tmp_path):
    result, ((a, _), (_, d)) = stitched(**SERIES), true_ends(cut(**SERIES))[:2]
    write_decisions(tmp_path / "mine.json", [result.decision("link", a, d)])
    output = files[0].parent / "out" / "all.csv"
    for extra in (["--decisions", tmp_path / "mine.json"], []):
        assert mtcryo("stitch", *files, "-o", output, *extra)[0] == 0
        assert (0, a.tip // 2, d.tip // 2) in table_links(output)
    output = shutil.move(files[0].parent, tmp_path / "elsewhere") / "out" / "all.csv"
    stored = Stored.read(output)
    again = stored.solve()
    assert links_of(again) == table_links(output)
    points = cut(**SERIES).sections[2].packed.points
    assert stored.transforms()[2](points) == pytest.approx(again.transforms[2](points))


def test_nothing_is_linked_across_a_section_that_could_not_be_read(files, tmp_path):
    files[1].unlink()
    result = stitch_files(files, tmp_path / "out.csv", missing=[files[1]])
    below, above = result.lines.outlines
    assert not links_of(result) and above.bottom_nm - below.top_nm > 200
    stored = Stored.read(tmp_path / "out.csv")
    assert stored.missing == (files[1],) and [row["trusted"] for row in stored.interfaces] == [False, False]


@pytest.mark.parametrize("suffix", [".mrc", ".zarr"])
def test_volume_xg_and_factor_graphs(mtcryo, files, tmp_path, suffix):
    voxel, tomograms = 20.0, [tmp_path / f"t{k}.mrc" for k in range(2)]
    for path, lines in zip(tomograms, cut(**SERIES).sections):
        data = np.zeros((15, 250, 260), np.float32)
        data[tuple(np.clip(np.rint(lines.packed.points / voxel).astype(int), 0, np.array(data.shape) - 1).T)] = 1
        io.write_volume(path, Volume(data, voxel))
    output, volume = tmp_path / "out.csv", tmp_path / f"all{suffix}"
    options = ["--tomograms", *tomograms, "--volume", volume, "--factor-graphs", tmp_path / "fg"]
    assert mtcryo("stitch", *files[:2], "-o", output, *options)[0] == 0
    registered, points = io.read_volume(volume), io.read_lines(output).packed.points
    index = np.clip(np.rint(registered.to_index(points)).astype(int), 0, np.array(registered.shape) - 1)
    voxels = np.asarray(registered.data[:])
    assert voxels[tuple(index.T)].mean() > max(0.2, 20 * voxels.mean())
    assert (tmp_path / "fg" / "interface_0.fg").stat().st_size > 1000

    # As IMOD applies a line: A (p - c) + D + c, in x and y, with pixel centres at halves.
    rows, centre, ends = np.loadtxt(Beside.of(output).xg), np.array([260, 250]) / 2, true_ends(cut(**SERIES))
    placed = []
    for row, section, side in zip(rows, stitched(**SERIES).sections, zip(*ends)):
        pixels = section.tips_nm[[end.tip for end in side]][:, :0:-1] / voxel + 0.5
        placed.append((pixels - centre) @ row[:4].reshape(2, 2).T + row[4:] + centre)
    assert np.median(np.linalg.norm(placed[0] - placed[1], axis=1)) * voxel < 80


def test_particles_count_from_the_centre_of_the_registered_tomograms(mtcryo, files, tmp_path):
    blank, tomogram = Volume(np.zeros((8, 125, 130), np.float32), 40.0, (0, 30, -70)), tmp_path / "t.mrc"
    io.write_volume(tomogram, blank)
    options = ["--tomograms", tomogram, tomogram, "--volume", tmp_path / "all.mrc"]
    assert mtcryo("stitch", *files[:2], "-o", tmp_path / "all.star", *options)[0] == 0
    registered, particles = io.read_volume(tmp_path / "all.mrc"), starfile.read(tmp_path / "all.star")
    particles = particles["particles"] if isinstance(particles, dict) else particles
    centre = registered.origin_nm + np.array(registered.shape) / 2 * registered.voxel_size_nm
    placed = centre + particles[[f"rlnCenteredCoordinate{axis}Angst" for axis in "ZYX"]].to_numpy() / 10
    points = stitch_files(files[:2], tmp_path / "same.csv").lines.packed.points
    assert np.ptp(placed, axis=0) == pytest.approx(np.ptp(points, axis=0), abs=16)
    assert placed.min(0) == pytest.approx(points.min(0), abs=9)

    for path in files[:2]:  # lines that were traced here remember their tomogram
        io.write_lines(path, io.on_tomogram(io.read_lines(path), blank, "t"))
    assert mtcryo("stitch", *files[:2], "-o", tmp_path / "again" / "all.star")[0] == 0
    rows = [(folder / "all.star").read_text().splitlines()[-50:] for folder in (tmp_path, tmp_path / "again")]
    assert rows[0] == rows[1]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (lambda f: [f[0], "-o", "out.csv"], "at least two"),
        (lambda f: [*f, "-o", f[1]], "also an input"),
        (lambda f: [*f, "-o", "out.txt"], "ends with"),
        (lambda f: [*f, "-o", f[1].with_suffix(".am")], "named like the section s2.csv"),
        (lambda f: [*f, "-o", "out.star"], "--tomograms"),
        (lambda f: [f[0], "gone.csv", "-o", "out.csv"], "gone.csv"),
        (lambda f: [*f, "-o", "out.csv", "--volume", "v.mrc"], "--tomograms"),
        (lambda f: [*f, "-o", "out.csv", "--decisions", f[0]], "not a file of stitching decisions"),
    ],
)
def test_bad_input_gets_a_message_and_no_result(mtcryo, files, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    status, _, err = mtcryo("stitch", *arguments(files))
    assert status == 2 and said in err and not list(tmp_path.glob("out*"))


def test_decisions_of_a_later_format_are_not_overwritten(mtcryo, files, tmp_path):
    stored = Beside.of(tmp_path / "out.csv").decisions
    stored.write_text(json.dumps({"format_version": 2, "decisions": []}))
    assert mtcryo("stitch", *files, "-o", tmp_path / "out.csv")[0] == 2
    assert json.loads(stored.read_text())["format_version"] == 2
