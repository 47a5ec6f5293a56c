"""The common frame, the joined lines and the registered volume."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from stitching.stacks import cut, imaged, links_of, scores, sources, stitched, true_ends

from napari_mtcryo import tracing
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.stitching import End, StitchParameters, registered_volume, stitch
from napari_mtcryo.stitching.warp import moving_least_squares, unfolded


def test_fifty_sections_neither_drift_nor_shrink():
    series = {"layout": "scattered", "sections": 50, "tubes": 90, "width_nm": 2000, "elevation_deg": 50}
    network, result = cut(**series), stitched(**series)
    assert result.trusted
    true, placed = ([each.packed.points for each in lines] for lines in (network.true_sections, result.frame.lines))
    fits = np.array([np.linalg.lstsq(np.c_[a[:, 1:], np.ones(len(a))], b[:, 1:])[0] for a, b in zip(true, placed)])
    assert np.abs(np.linalg.svd(fits[:, :2], compute_uv=False) - 0.975).max() < 0.025  # the knife takes 2.5% of all
    assert np.abs(fits[:, :2] - fits[0, :2]).max() < 0.04
    assert np.abs(fits[:, 2] - fits[0, 2]).max() < 100
    assert placed[-1][:, 0].mean() - placed[0][:, 0].mean() == pytest.approx(49 * 250, rel=0.02)


def test_every_point_is_kept_with_its_section_and_source():
    network, lines = cut(), stitched().lines
    section, source = (np.concatenate(lines.point_attributes[name]) for name in ("section", "source_line"))
    for k, given in enumerate(network.sections):
        assert (np.bincount(source[section == k]) == np.diff(given.packed.offsets)).all()
        outline, heights = lines.outlines[k], lines.packed.points[section == k, 0]
        assert np.mean((heights > outline.bottom_nm - 8) & (heights < outline.top_nm + 8)) > 0.995
    assert len(lines) == sum(map(len, network.sections)) - len(links_of(stitched()))


def test_a_joint_bends_no_more_than_the_lines_do():
    lines, at_joints, elsewhere = stitched().lines, [], []
    for path, section in zip(lines.paths, lines.point_attributes["section"]):
        steps = unit(np.diff(path, axis=0))
        turns = np.degrees(np.arccos(np.clip((steps[1:] * steps[:-1]).sum(1), -1, 1)))
        at_joints += turns[section[2:] != section[:-2]].tolist()
        elsewhere += turns[section[2:] == section[:-2]].tolist()
    assert np.percentile(at_joints, 99) < 1.5 * np.percentile(elsewhere, 99)


def test_attributes_and_marks_come_along():
    first, second = cut().sections[:2]
    lower, upper = true_ends(cut())[0]
    labels = np.where(second.ids == upper.tip // 2, "=kMT", "")
    shapes = np.full((len(first), 2), "open")
    pole = Mark("Pole1", tuple(second.paths[5][0]))
    result = stitch(
        [replace(first, end_attributes={"shape": shapes}), replace(second, attributes={"label": labels}, marks=(pole,))]
    )
    (row,) = np.flatnonzero(result.lines.attributes["label"] == "=kMT")
    sections = result.lines.point_attributes["section"][row]
    assert lower.tip // 2 in result.lines.point_attributes["source_line"][row][sections == 0]
    assert result.lines.end_attributes["shape"][row].tolist() == [["open", ""][k] for k in sections[[0, -1]]]
    assert result.lines.marks[0].position_nm == pytest.approx(result.frame.lines[1].paths[5][0])


def test_lines_linked_at_both_ends_do_not_close_a_loop():
    result = stitched()
    lower, upper = true_ends(cut())[0]
    other = End(0, lower.tip ^ 1), End(1, upper.tip ^ 1)
    looped = result.decide(result.decision("link", lower, upper), result.decision("link", *other))
    assert len(looped.lines.packed.points) == len(result.lines.packed.points)


def test_the_thickness_that_the_beam_shrank_is_restored():
    series = {"sections": 2, "tilt_deg": 4, "bow_nm": 80, "shrinkage": 0.35}
    shrunk, sections = stitched(**series), cut(**series).sections
    restored = stitch(sections, StitchParameters(section_thickness_nm=250), earlier=shrunk)
    true = np.concatenate([lines.packed.points[:, 0] for lines in cut(**series).true_sections])
    heights = [np.concatenate([lines.packed.points[:, 0] for lines in each.frame.lines]) for each in (shrunk, restored)]
    assert np.polyfit(true, heights[0], 1)[0] < 0.8
    assert np.std(heights[1] - true) < 6


def test_transforms_invert():
    transform, points = stitched().transforms[1], cut().sections[1].packed.points
    assert transform.inverse(transform(points)) == pytest.approx(points, abs=0.02)
    assert np.abs(np.c_[points, np.ones(len(points))] @ transform.affine[:3].T - transform(points)).max() < 150


def test_the_warp_follows_landmarks_and_never_folds():
    rng = np.random.default_rng(0)
    nodes, landmarks = 50.0 * (np.arange(40)[:, None] + 1j * np.arange(40)), rng.uniform(0, 2000, (400, 2)) @ [1, 1j]
    inner = nodes[5:-5, 5:-5].ravel()
    assert moving_least_squares(landmarks, 0.03j * landmarks + 9, inner) == pytest.approx(0.03j * inner + 9, abs=1.5)
    wild = moving_least_squares(landmarks, rng.normal(size=(400, 2)) @ [300, 300j], nodes.ravel()).reshape(nodes.shape)

    def areas(moved):
        return (np.diff(moved, axis=0)[:, :-1].conj() * np.diff(moved, axis=1)[:-1]).imag

    assert areas(nodes + wild).min() < 0 < areas(nodes + unfolded(wild, 50.0)).min()


def test_traces_of_simulated_tomograms_are_stitched_and_their_volume_overlays_them():
    network, images = imaged()
    traced = [tracing.trace(volume).lines for volume, _ in images]
    result, (below, above) = stitch(traced), (sources(lines, truth) for lines, (_, truth) in zip(traced, images))
    seen = {link for link in network.links if link[1] in below.values() and link[2] in above.values()}
    found = {(0, below[a], above[b]) for _, a, b in links_of(result)}
    assert len(seen) > 12
    assert scores(found, network.links)[0] >= 0.9
    assert scores(found, seen)[1] >= 0.8

    volume = registered_volume([volume for volume, _ in images], result.transforms, result.lines.outlines)
    voxels = np.asarray(volume.data)
    assert (volume.data[7, 3:90:2, -40:] == voxels[7, 3:90:2, -40:]).all()
    smooth, points = ndimage.gaussian_filter(voxels.astype(float), 2.5), result.lines.packed.points
    on, off = (ndimage.map_coordinates(smooth, volume.to_index(points + d).T, order=1) for d in (0, [0, 25, 25]))
    assert on.mean() < off.mean() - 2 * off.std()


def test_the_registered_volume_puts_each_voxel_where_the_transform_does():
    result = stitched()
    ramps = np.indices((30, 90, 90), np.float32)
    for axis, ramp in enumerate(ramps):
        source = Volume(ramp, (10, 80, 80))
        volume = registered_volume([None, source], result.transforms[:2], result.lines.outlines, 30.0)
        points = cut().sections[1].packed.points[::50]
        points = points[np.abs(points[:, 0] - 140) < 70]
        found = ndimage.map_coordinates(volume.data[:], volume.to_index(result.transforms[1](points)).T, order=1)
        assert found == pytest.approx(source.to_index(points)[:, axis], abs=0.15)


def test_one_section_and_no_lines():
    assert len(stitch(cut().sections[:1]).lines) == len(cut().sections[0])
    assert len(stitch([Lines(), Lines()]).lines) == 0
