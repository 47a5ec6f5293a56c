import errno
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import cKDTree

from napari_mtcryo import io
from napari_mtcryo.analysis import MeasureParameters
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.ome_zarr_writer import write_ome_zarr
from napari_mtcryo.stitching import End, StitchParameters
from napari_mtcryo.tracing import TraceParameters
from napari_mtcryo.workflows.project.folder import Project
from napari_mtcryo.workflows.project.run import run
from napari_mtcryo.workflows.project.sections import names_of
from napari_mtcryo.workflows.stitch import Stored, write_decisions


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def links(folder):
    return [row.split(",") for row in (folder / "stitched.links.csv").read_text().splitlines()[1:]]


def test_links_join_pieces_of_one_planted_tube(finished):
    def sources(name):
        truth, found = (io.read_lines(finished / place / f"{name}.csv") for place in ("truth", "project/sections"))
        tree, tube = cKDTree(truth.packed.points), np.repeat(truth.attributes["source"], np.diff(truth.packed.offsets))
        return {str(line): tube[tree.query(path[len(path) // 2])[1]] for line, path in zip(found.ids, found.paths)}

    tubes = [sources(name) for name in ("s1", "s2", "s10")]
    right = [tubes[int(k)][lower] == tubes[int(k) + 1][upper] for k, lower, _, upper, *_ in links(finished / "project")]
    possible = sum(len(set(a.values()) & set(b.values())) for a, b in itertools.pairwise(tubes))
    assert np.mean(right) > 0.95 and sum(right) > 0.85 * possible
    assert summary(finished / "project")["lines"] == sum(map(len, tubes)) - len(right)


def test_only_what_changed_is_done_again(stack):
    tomograms, folder = stack
    assert run(*stack, TraceParameters(threads=1)).done == ()
    assert run(*stack, measure=MeasureParameters(contact_nm=50)).done == ("measure",)
    assert run(*stack, stitch=StitchParameters(least_probability=0.7)).done == ("stitch", "measure")
    run(*stack)
    volume = io.read_volume(tomograms[2])
    io.write_volume(tomograms[2], Volume(np.array(volume.data[:, :-20]), volume.voxel_size_nm))
    assert run(*stack).done == ("s10", "stitch", "measure")
    (folder / "report.html").unlink()
    assert run(*stack).done == ("measure",)


def test_a_project_remembers_its_run_and_outlives_its_tomograms(stack, mtcryo):
    tomograms, folder = stack
    mtcryo("run", *tomograms, "-o", folder, "--section-thickness-nm", 300)
    stretched, linked = summary(folder)["total_length_nm"], links(folder)
    assert "Nothing had to be done" in mtcryo("run", "-o", folder)[1]
    tomograms[1].rename(folder / "away")
    status, output, _ = mtcryo("run", "-o", folder, "--contact-nm", 40)
    assert status == 3 and "s2 is not there" in output
    assert (summary(folder)["total_length_nm"], links(folder)) == (stretched, linked)
    assert "--section-thickness-nm was 300" in mtcryo("run", *tomograms, "-o", folder)[2]
    assert summary(folder)["total_length_nm"] < 0.7 * stretched


def test_a_run_with_nothing_to_do_loads_nothing_heavy(stack):
    program = "import sys; from napari_mtcryo.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", program, "run", stack[0][0].parent, "-o", stack[1]]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "s1, s2, s10" in done.stderr and "Nothing had to be done" in done.stdout
    assert not {"numba", "pandas", "matplotlib", "distributed"} & set(done.stdout.split())


@pytest.mark.parametrize("name", ["s2.csv", "s2_edited.am"])
def test_corrections_and_decisions_are_kept_and_used(stack, name):
    tomograms, folder = stack
    solved = Stored.read(folder / "stitched.csv").solve()
    before, refused = links(folder), solved.links[0]
    end = End(0, refused.lower[0])
    write_decisions(folder / "stitched.decisions.json", [solved.decision("no partner", end)])
    lines = io.read_lines(folder / "sections/s2.csv")
    gone = next(int(row[1]) for row in before if row[0] == "1" and row[1] != before[0][3])
    io.write_lines(folder / "sections" / name, lines.take(lines.ids != gone))
    kept = {path: path.read_bytes() for path in (folder / "sections" / name, folder / "stitched.decisions.json")}

    os.utime(tomograms[1], (1, 1))
    outcome = run(*stack)
    assert outcome.done == ("stitch", "measure") and any("s2 keeps its corrected" in each for each in outcome.notices)
    assert {path: path.read_bytes() for path in kept} == kept
    after = [row[:4] for row in links(folder)]
    assert before[0][:4] not in after and not [row for row in after if row[:2] == ["1", str(gone)]]


@pytest.mark.parametrize("name", ["stitched.csv", "stitched_edited.csv"])
def test_a_corrected_network_is_kept_and_measured(stack, name):
    folder = stack[1]
    io.write_lines(folder / name, io.read_lines(folder / "stitched.csv").take(range(5)))
    kept = (folder / name).read_bytes()
    assert run(*stack).complete and summary(folder)["lines"] == 5
    outcome = run(*stack, stitch=StitchParameters(least_probability=0.9))
    assert not outcome.complete and name in outcome.notices[0] and (folder / name).read_bytes() == kept
    (folder / name).unlink()
    assert run(*stack).complete and summary(folder)["lines"] > 30


def test_a_bad_tomogram_is_named_and_nothing_is_linked_across_it(stack, mtcryo, results, finished):
    tomograms, folder = stack
    whole, status = tomograms[1].read_bytes(), tomograms[1].stat()
    tomograms[1].write_bytes(whole[:5000])
    status_code, output, _ = mtcryo("run", *tomograms, "-o", folder)
    assert status_code == 3 and "s2.mrc" in output and not links(folder)
    assert set(np.concatenate(io.read_lines(folder / "stitched.csv").point_attributes["section"])) == {0, 2}
    report = (folder / "report.html").read_text(encoding="utf-8")
    assert report.index("s2 could not be traced") < report.index("<table")
    tomograms[1].write_bytes(whole)
    os.utime(tomograms[1], ns=(status.st_atime_ns, status.st_mtime_ns))
    assert run(*stack).complete and results(folder) == results(finished / "project")


class Killed(BaseException):
    pass


@pytest.mark.parametrize("error", [Killed(), OSError(errno.ENOSPC, "No space left on device")], ids=["kill", "disk"])
def test_a_broken_run_finishes_with_the_same_result(stack, finished, results, monkeypatch, error):
    """Stop before every file in turn. The disk fills in a new folder; the kills hit one with an earlier result."""
    tomograms, folder = stack
    if isinstance(error, Killed):
        run(tomograms[:2], folder, TraceParameters(shortest_nm=120))
    else:
        folder = folder.with_name("new")
    replace, seen = Path.replace, set()

    def breaking(temporary, target):
        if (
            target not in seen
            and target.suffix != ".svg"
            and (target.parent != folder or "stitched" in target.name or target.suffix != ".csv")
        ):
            seen.add(target)
            raise error
        return replace(temporary, target)

    monkeypatch.setattr(Path, "replace", breaking)
    for _ in range(60):
        try:
            outcome = run(tomograms, folder)
            break
        except type(error):
            pass
    assert len(seen) > 12 and outcome.complete and results(folder) == results(finished / "project")


def test_a_second_run_is_kept_out_until_the_first_is_dead(stack):
    program = (
        "import sys, pathlib; from napari_mtcryo.workflows.project.folder import Project\n"
        "with Project(pathlib.Path(sys.argv[1])).locked(): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, stack[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as first:
        first.stdout.readline()
        (leftover := stack[1] / ".0123456789ab.part.csv").touch()
        with pytest.raises(InputError, match="Another run"):
            run(*stack)
        first.kill()
    assert run(*stack).complete and not leftover.exists()


def test_one_ome_zarr_tomogram_with_settings_from_a_file(stack, mtcryo, tmp_path):
    write_ome_zarr(tmp_path / "s1.zarr", io.read_volume(stack[0][0]))
    (tmp_path / "settings.toml").write_text("[trace]\nshortest_nm = 130\n[measure]\ncontact_nm = 44\n")
    assert mtcryo("run", tmp_path / "s1.zarr", "-o", tmp_path / "one", "--settings", tmp_path / "settings.toml")[0] == 0
    expected = io.read_lines(stack[1] / "sections/s1.csv").lengths_nm
    assert summary(tmp_path / "one")["lines"] == pytest.approx(np.sum(expected > 130), abs=1)
    assert json.loads((tmp_path / "one/run.json").read_text())["parameters"]["contact_nm"] == 44


def test_masks_are_kept_with_the_project(stack, mtcryo):
    tomogram, folder = stack[0][0], stack[1].with_name("masked")
    volume, masks = io.read_volume(tomogram), folder.with_name("masks")
    io.write_volume(masks / "m.mrc", Volume(np.broadcast_to(np.arange(176) < 88, volume.shape), 1))
    assert mtcryo("run", *stack[0], "-o", folder, "--masks", masks)[0] == 2
    assert mtcryo("run", tomogram, "-o", folder, "--masks", masks)[0] == 0
    masked, whole = (io.read_lines(place / "sections/s1.csv").packed.points[:, 2] for place in (folder, stack[1]))
    assert masked.max() < volume.to_nm([0, 0, 95])[2] < whole.max()
    assert run([], str(folder)).done == ()


def test_damaged_notes_only_have_steps_run_again(stack):
    for step in ("stitch", "measure"):
        stamp = stack[1] / f".mtcryo/{step}.json"
        stamp.write_text(json.dumps(json.loads(stamp.read_text()) | {"interfaces": [1], "files": None}))
    assert run(*stack).done == ("stitch", "measure")


def test_an_odd_section_is_named(stack):
    volume = io.read_volume(stack[0][2])
    io.write_volume(stack[0][2], Volume(-np.array(volume.data), volume.voxel_size_nm))
    assert "s10 does not have dark tubes, as the others do." in run(*stack).notices


def test_sections_get_names_of_their_own():
    assert names_of([Path("a/t.1.mrc.gz"), Path("a/t.2.rec")]) == ["t.1", "t.2"]
    assert names_of([Path("a/tomo.rec"), Path("b/tomo.rec")]) == ["a_tomo", "b_tomo"]
    assert names_of([Path("caf\udce9 12:30.ome.zarr")]) == ["caf_ 12_30"]
    with pytest.raises(InputError, match="Give each once"):
        names_of([Path("a.mrc"), Path("b.mrc"), Path("a.mrc")])


def test_a_newer_projects_folder_is_left_alone(stack):
    (stack[1] / "project.json").write_text('{"format_version": 2, "sections": []}')
    with pytest.raises(InputError, match="this version"):
        run(*stack)
    with pytest.raises(InputError):
        Project(stack[1]).read()


def test_the_demo_runs_the_whole_path(mtcryo, tmp_path):
    status, output, _ = mtcryo("demo", "-o", tmp_path / "demo", "--no-viewer")
    assert status == 0 and "Section 3" in output and len(links(tmp_path / "demo")) > 50
    assert mtcryo("demo", "-o", tmp_path, "--no-viewer")[0] == 2
