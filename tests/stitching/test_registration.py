"""Faces, alignments and trust, against planted answers."""

from dataclasses import replace

import numpy as np
import pytest
from stitching.stacks import NOISY, cut, links_of, moved, scores, stitched, true_ends

from napari_mtcryo.core.errors import Cancelled, InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.stitching import stitch
from napari_mtcryo.stitching.coarse import direction_starts, rotation_from_directions, similarity
from napari_mtcryo.stitching.faces import prepare
from napari_mtcryo.stitching.field import SCALES_NM, Anchors, predict
from napari_mtcryo.stitching.hypotheses import sharpened
from napari_mtcryo.stitching.plane import Affine, as_complex
from napari_mtcryo.stitching.spacing import out_of_step

SMALL = {"layout": "scattered", "tubes": 60, "width_nm": 1600}
SHEET = {"layout": "sheet", "sections": 2, "tubes": 90, "elevation_deg": 45}


@pytest.mark.parametrize(
    ("series", "least"),
    [
        ({}, 0.985),
        ({"layout": "aster", "sections": 2}, 0.985),
        ({"sections": 2, "elevation_deg": 8}, 0.96),
        ({"sections": 2, "layout": "scattered", "elevation_deg": 90, "width_nm": 2000}, 0.985),
        ({"sections": 2, "compression": 0.2}, 0.985),
        ({"sections": 2, "tilt_deg": 4, "bow_nm": 80, "shrinkage": 0.35}, 0.985),
        ({"sections": 2, "overlap": 0.25, "tubes": 800, "width_nm": 6000}, 0.9),
        ({"sections": 2, "layout": "scattered", "tubes": 15, "width_nm": 900}, 0.9),
        (SHEET, 0.98),
    ],
    ids=["bundles", "aster", "shallow", "upright", "compressed", "bent", "overlap", "few", "sheet"],
)
def test_links_are_right(series, least):
    assert min(scores(links_of(stitched(**series)), cut(**series).links)) >= least


def test_a_seam_costs_few_false_links_and_a_part_beyond_it_can_be_caught(monkeypatch):
    def torn(network, shift):
        beyond = np.percentile(network.sections[1].packed.points[:, 2], 78)
        paths = (path + np.array(shift) * (path[0, 2] > beyond) for path in network.sections[1].paths)
        result = stitch([network.sections[0], Lines.from_paths(paths)])
        return scores(links_of(result), {link for link in network.links if link[0] == 0})

    cases = (cut(), [0, 330, 150]), (cut(seed=10, sections=2), [0, 100, 375])
    precisions, recalls = zip(*(torn(*case) for case in cases))
    monkeypatch.setattr("napari_mtcryo.stitching.search.patched", lambda registration, tick: registration)
    assert min(precisions) > 0.9 and min(recalls) > 0.8
    assert sum(recalls) > sum(torn(*case)[1] for case in cases) + 0.05


def test_wrong_links_that_hold_each_other_in_place_are_released():
    def wrong(number, registration):
        lower, upper, sure = registration.meeting.lower, registration.meeting.upper, registration.weight > 0.25
        pairs = zip(lower.end[registration.lower[sure]] // 2, upper.end[registration.upper[sure]] // 2)
        return sum((number, a, b) not in cut(**NOISY).links for a, b in pairs)

    settled = [interface.registration for interface in stitched(**NOISY).interfaces]
    before = sum(wrong(k, each) for k, each in enumerate(settled))
    after = sum(wrong(k, sharpened(each, lambda: None)) for k, each in enumerate(settled))
    assert before > 10 and after < 0.75 * before


def test_tilted_and_bowed_faces_are_found():
    network = cut(sections=2, tilt_deg=4, bow_nm=80, shrinkage=0.35)
    section, true_z = prepare(network.sections[0], "a"), prepare(network.true_sections[0], "b").tips_nm[:, 0]
    top = section.faces[1]
    at_face = true_z[top.end] > 232
    assert np.ptp(section.tips_nm[top.end[at_face], 0]) > 150
    assert np.percentile(np.abs(top.depth_nm[at_face]), 90) < 12


def planted_faces(affine):
    lower = prepare(cut(layout="aster", sections=2).sections[0], "a").faces[1]
    lower = lower.take((lower.chance > 0.5) & (lower.point.real > np.median(lower.point.real)))
    turn, noise = affine.turn / abs(affine.turn), np.random.default_rng(0).normal(size=(len(lower), 2)) @ [5, 5j]
    point = affine.inverse(lower.crossing + noise)
    return lower, replace(lower, point=point, heading=-lower.heading / turn, depth_nm=np.full(len(lower), -7.5))


def test_rotation_from_directions_and_then_a_similarity():
    planted = Affine(1.08 * np.exp(2.1j), 0, 300 - 4000j)
    lower, upper = planted_faces(planted)
    turn = max((rotation_from_directions(lower, upper, start) for start in (1, 1j, -1, -1j)), key=lambda each: each[1])[
        0
    ]
    assert np.angle(turn) == pytest.approx(2.1, abs=0.03)
    found = similarity(lower, upper, Affine(turn).through(upper.crossing.mean(), lower.crossing.mean() + 150))[0]
    assert np.abs(found(upper.crossing) - planted(upper.crossing)).max() < 5
    mirrored = direction_starts(lower, upper.mirrored(), True)[0].affine
    assert np.abs(mirrored(upper.crossing.conj()) - planted(upper.crossing)).max() < 5


def test_the_local_field_equals_the_full_gaussian_process():
    rng, warp = np.random.default_rng(0), np.array([100.0, 200, 2000])
    point, at = as_complex(rng.normal(size=(8, 2)) * 300), np.array([40 + 70j])
    bearing, slope = np.exp(1j * rng.normal(size=8)), rng.uniform(0.1, 1, 8)
    anchors = Anchors(point, bearing, slope, rng.normal(size=(2, 8)) * 30, np.full((2, 8), 9.0), np.arange(8))

    def kernel(a, b):
        return np.exp(-0.5 * (np.abs(a[:, None] - b)[..., None] / SCALES_NM) ** 2) @ warp

    seen, places = np.r_[1j * bearing, slope * bearing], np.tile(point, 2)
    inverse = np.linalg.inv(kernel(places, places) * (seen[:, None] * seen.conj()).real + 9 * np.eye(16))
    cross = kernel(at, places)[0] * seen
    found, by_y, by_x = (predict(anchors, warp, 0.0, at + step, np.array([-1])) for step in (0, 1e-3, 1e-3j))
    assert found.mean[0] == pytest.approx(cross @ inverse @ -anchors.miss.ravel(), abs=0.01)
    assert found.variance[0] == pytest.approx(warp.sum() - (cross @ inverse @ cross.conj()).real / 2, abs=0.1)
    assert found.turn + found.skew == pytest.approx((by_y.mean - found.mean) * 1e3, abs=1e-3)
    assert 1j * (found.turn - found.skew) == pytest.approx((by_x.mean - found.mean) * 1e3, abs=1e-3)


@pytest.mark.parametrize(("which", "signs"), [(1, [-1, -1, 1]), (0, [-1, 1, -1]), (2, [-1, 1, 1]), (1, [1, 1, -1])])
def test_a_section_that_is_upside_down_or_mirrored_is_named_and_turned(which, signs):
    network = cut(**SMALL)
    sections = [moved(lines, lambda p: p * signs) if k == which else lines for k, lines in enumerate(network.sections)]
    result = stitch(sections)
    assert min(scores(links_of(result), network.links)) > 0.97
    assert [warning[:9] for warning in result.warnings] == [f"section {which}"]
    assert [each.mirrors for each in result.transforms] == [k == which and np.prod(signs) < 0 for k in range(3)]
    assert result.link_table()["length_nm"].mean() < 100


def test_sections_that_are_listed_top_first_get_one_warning():
    result = stitch(cut(**SMALL).sections[1::-1])
    assert result.trusted and len(result.warnings) == 1 and "listed top first" in result.warnings[0]


@pytest.mark.parametrize(
    ("pair", "said"),
    [
        (lambda: (cut(**SMALL).sections[0], cut(seed=1, **SMALL).sections[1]), "another cell"),
        (lambda: cut(**SMALL).sections[::2], "missing"),
        (lambda: cut(**SMALL, elevation_deg=90).sections[::2], "missing"),
        (lambda: (cut(**SHEET).sections[0], cut(seed=1, **SHEET).sections[1]), "evenly spaced"),
        (lambda: (cut(**SMALL).sections[0], moved(cut(**SMALL).sections[1], lambda p: 10 * p)), "check their units"),
        (lambda: cut(**SMALL).sections[:1] * 2, "given twice"),
        (lambda: (cut(**SMALL).sections[0], None), "could not be read"),
        (lambda: (Lines(), cut(**SMALL).sections[0]), "too few lines"),
        (lambda: (Lines.from_paths([[[0, 0, 0]], [[1, 1, 1]] * 2]), Lines()), "too few lines"),
    ],
    ids=["other cell", "missing", "missing upright", "other sheet", "unit", "twice", "unread", "empty", "points"],
)
def test_no_links_are_invented(pair, said):
    sections = pair()
    result = stitch(sections)
    assert not result.trusted and not links_of(result)
    assert said in result.warnings[0]
    assert len(result.lines) == sum(len(lines or ()) for lines in sections)


def bundle(seats, seed, tilt=0.25, splay=0.03):
    """Return two sections of one bundle, each turned at random. A tube has the same id in all."""
    rng, z, sections = np.random.default_rng(seed), np.linspace(8, 242, 14), []
    tilt = tilt + rng.normal(size=(len(seats), 1, 2)) @ [splay, 1j * splay]
    for k in range(2):
        noise = rng.normal(size=(len(seats), 1, 2)) * 1.5 + rng.normal(size=(len(seats), len(z), 2)) * 0.7
        places = (seats[:, None] + tilt * (z + 250 * k - 250) + noise @ [1, 1j]) * np.exp(6j * rng.random())
        sections.append(Lines.from_paths(np.c_[z, each.real, each.imag] for each in places))
    return sections


def packed(seed, count=40):
    rng, seats = np.random.default_rng(seed), []
    while len(seats) < count:
        seat = 190 * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
        seats += [seat] * all(abs(seat - other) > 35 for other in seats)
    return np.array(seats)


@pytest.mark.parametrize("seed", range(2))
def test_one_tight_bundle_is_linked_only_to_its_own_continuation(seed):
    lower, upper = bundle(packed(seed), seed)
    assert not links_of(stitch([lower, bundle(packed(seed + 9), seed)[1]]))
    for signs in ([1, 1, 1], [-1, -1, 1]):
        result = stitch([lower, moved(upper, lambda points: points * signs)])  # noqa: B023
        assert links_of(result) == {(0, k, k) for k in range(40)}
        assert len(result.warnings) == (signs[0] < 0) and result.interfaces[0].registration.model.gap_nm < 40


def test_an_upright_axoneme_is_left_to_a_person_even_if_a_tube_is_missed():
    ring = np.exp(2j * np.pi * np.arange(9) / 9)
    lower, upper = bundle(np.r_[90 * ring, 97 * np.exp(0.21j) * ring], 0, tilt=0, splay=0)
    result = stitch([lower.take(lower.ids != 0), upper.take(upper.ids != 3)])
    assert "several alignments" in result.warnings[0]
    assert len({round(each.affine.angle_deg / 20) for each in result.interfaces[0].verdict.alignments}) >= 3


def test_a_section_on_its_side_is_refused():
    lines = cut(**SMALL).sections
    with pytest.raises(InputError, match=r"section 1 lies on its side.*about x"):
        stitch([lines[0], moved(lines[1], lambda points: points[:, [1, 0, 2]])])


def test_three_clicked_pairs_align_a_sheet_and_wrong_ones_align_nothing():
    network, result = cut(**SHEET), stitched(**SHEET)
    clicked = result.decide(*(result.decision("landmark", *pair) for pair in true_ends(network)[:3]))
    assert clicked.interfaces[0].landmarks
    assert min(scores(links_of(clicked), network.links)) > 0.98
    result, (lower, upper) = stitched(**SMALL), zip(*true_ends(cut(**SMALL))[:6])
    wrong = result.decide(*(result.decision("landmark", *pair) for pair in zip(lower[:3], upper[3:])))
    assert [each.trusted for each in wrong.interfaces] == [False, True]


def test_a_stretch_of_a_sheet_that_lies_one_tube_off_is_found():
    right = stitched(**SHEET).interfaces[0].registration
    points = right.meeting.lower.crossing[right.lower]
    stretch = np.argsort(np.angle(points - points.mean()))[20:50]
    lower = right.lower.copy()
    lower[stretch[:-1]] = lower[stretch[1:]]
    kept = np.arange(len(lower)) != stretch[-1]
    found = out_of_step(replace(right, lower=lower[kept], upper=right.upper[kept], weight=right.weight[kept]))
    assert out_of_step(right) is None
    assert np.isin(right.upper[stretch], found.upper).mean() > 0.8 and len(found.upper) < 45


def test_another_of_the_best_alignments_can_be_picked():
    result = stitched(**SHEET)
    slipped = result.decide(result.choice(0, 1))
    assert slipped.trusted and len(links_of(slipped)) > 70
    rival = result.interfaces[0].verdict.alignments[1]
    pairs = zip(rival.meeting.lower.end[rival.lower] // 2, rival.meeting.upper.end[rival.upper] // 2)
    assert scores(links_of(slipped), {(0, a, b) for a, b in pairs})[0] > 0.8
    assert links_of(slipped) != links_of(result)
    assert links_of(slipped.with_decisions(())) == links_of(result)


def test_progress_can_cancel():
    def cancel(step):
        if step.stage.startswith("Aligning"):
            raise Cancelled

    with pytest.raises(Cancelled):
        stitch(cut(**SMALL).sections, progress=cancel)
