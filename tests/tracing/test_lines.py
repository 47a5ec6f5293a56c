import numpy as np
import pytest
import tifffile
from scipy.spatial import cKDTree

from napari_mtcryo import analysis, simulate, tracing
from napari_mtcryo.core.errors import Cancelled, InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing import TraceParameters
from napari_mtcryo.workflows.review import review
from tracing import planted

KNOWN = TraceParameters(contrast="dark", diameter_nm=20.5)
INNER = np.array([(35.0, 50, 45), (60, 170, 250)])


def traced(paths, parameters=KNOWN, **drawing):
    return tracing.trace(Volume(planted.draw(paths, **drawing), drawing.get("voxel", 2.4)), parameters)


@pytest.fixture(scope="module")
def section():
    volume, truth = simulate.tomogram(simulate.Specimen(seed=5001, tubes=16, vesicles=3, sheets=2, texture=0.35))
    return volume, truth, tracing.trace(volume)


def test_a_cluttered_section_is_traced_with_no_options(section):
    _, truth, result = section
    outcome = analysis.compare(result.lines, truth)
    assert outcome.missed + outcome.false < 0.05 and abs(len(result.lines) - len(truth)) <= 1
    assert result.estimates["contrast"] == "dark" and not result.warnings


def test_a_cryo_tomogram_is_traced():
    volume, truth = simulate.tomogram(simulate.CRYO.model_copy(update={"seed": 5002}))
    outcome = analysis.compare(tracing.trace(volume, TraceParameters(preset="cryo")).lines, truth)
    assert outcome.missed < 0.15 and outcome.false < 0.03


def test_sensitivity_only_adds_lines_and_keeps_their_ids(section):
    result = section[2]
    sets = [set(result.select(sensitivity).ids) for sensitivity in (0, 0.1, 0.5, 1)]
    assert sets[0] <= sets[1] <= sets[2] <= sets[3] and sets[0] != sets[3]
    assert set(result.near_misses.ids) == sets[3] - sets[2]


def test_a_line_is_centred_and_ends_where_its_tube_does():
    lines = traced([INNER]).lines
    (path,) = lines.paths
    assert planted.distances(path[1:-1], INNER).mean() < 0.25 * 2.4
    assert planted.end_errors(path, INNER).max() < 8
    assert lines.attributes["confidence"][0] > 0.9 and not lines.end_attributes["cut"].any()


def test_an_end_at_the_edge_is_on_it_and_marked_as_cut():
    lines = traced([[(45, 60, 60), (50, 140, 400)]]).lines
    (path,), (cut,) = lines.paths, lines.end_attributes["cut"]
    assert cut.tolist() == (path[[0, -1], 2] > 200).tolist()
    assert path[:, 2].max() == pytest.approx(127 * 2.4, abs=1)


def test_neighbours_in_a_bundle_stay_apart():
    tubes = [INNER + shift for shift in ((0, 0, 0), (0, 22, -13), (22, 10, -8))]
    lines = traced(tubes).lines
    nearest = [np.argmin([planted.distances(path, tube).max() for tube in tubes]) for path in lines.paths]
    assert sorted(nearest) == [0, 1, 2]
    assert all(planted.distances(path[1:-1], tubes[k]).max() < 4 for path, k in zip(lines.paths, nearest))


def test_a_faint_stretch_is_bridged():
    whole = np.array([(45.0, 40, 20), (50, 110, 590)])
    parts = [whole[0] + np.outer(shares, whole[1] - whole[0]) for shares in ((0, 0.45), (0.55, 1))]
    (path,) = traced(parts, shape=(40, 64, 256)).lines.paths
    assert planted.end_errors(path, whole).max() < 10


def test_a_kink_is_followed():
    kinked = np.array([(45.0, 50, 30), (48, 50, 220), (50, 170, 370)])
    (path,) = traced([kinked], shape=(40, 90, 170)).lines.paths
    assert planted.distances(path, kinked).max() < 7 and planted.end_errors(path, kinked).max() < 10


def test_a_closed_ring_is_traced_once():
    turn = np.linspace(0, 2 * np.pi, 200)
    ring = np.column_stack([np.full(200, 40), 240 + 200 * np.cos(turn), 240 + 200 * np.sin(turn)])
    assert traced([ring], shape=(34, 200, 200)).lines.lengths_nm.sum() == pytest.approx(2 * np.pi * 200, rel=0.08)


@pytest.mark.parametrize(("radius", "voxel"), [(6.8, 2.4), (10.5, 2.4), (8, 1.2), (8, 4.0)])
def test_the_diameter_is_measured_at_any_voxel_size(radius, voxel):
    shape = tuple(np.rint(np.array([96, 220, 300]) / voxel).astype(int))
    result = traced([INNER], TraceParameters(), radius=radius, voxel=voxel, shape=shape, noise=0.7 / voxel)
    assert result.estimates["diameter_nm"] == pytest.approx(2 * radius + 4.5, abs=1)
    assert len(result.lines) == 1 and planted.distances(result.lines.paths[0][1:-1], INNER).mean() < 1


def test_unequal_voxels_and_an_origin_keep_the_line_in_place():
    data, origin = planted.draw([INNER], (80, 180, 250), 1.2, noise=0.5)[::3, ::2], np.array([100, -50, 7.0])
    (path,) = tracing.trace(Volume(data, (3.6, 2.4, 1.2), origin), KNOWN).lines.paths
    assert planted.distances(path[1:-1], INNER + origin).mean() < 0.8


def test_a_drawing_without_noise_is_traced():
    (path,) = traced([INNER], TraceParameters(), noise=0).lines.paths
    assert planted.end_errors(path, INNER).max() < 8


def test_estimates_can_be_overridden():
    given = {
        "contrast": "bright",
        "diameter_nm": 23,
        "tilt_deg": 55,
        "tilt_axis_deg": 12,
        "dual_axis": False,
        "beam_axis": "z",
    }
    result = traced([INNER], TraceParameters(**given, seed_threshold=6))
    assert result.estimates == given | {"seed_threshold": 6} and not len(result.lines)


def test_a_mask_limits_the_lines_and_cuts_their_ends():
    volume, mask = Volume(planted.draw([INNER, INNER + np.array([0, 45, -30])]), 2.4), np.zeros((40, 96, 128), bool)
    y, x = np.indices(mask.shape[1:]) * 2.4
    mask[:] = (x < 180) & (y < 50 + 0.585 * (x - 45) + 25)
    lines = tracing.trace(volume, KNOWN, Volume(mask, 2.4)).lines
    (path,), (cut,) = lines.paths, lines.end_attributes["cut"]
    assert 170 < path[:, 2].max() < 181 and cut.tolist() == (path[[0, -1], 2] > 100).tolist()
    with pytest.raises(InputError, match="nowhere to look"):
        tracing.trace(volume, KNOWN, Volume(mask & False, 2.4))


def test_the_review_offers_nothing_outside_the_mask():
    beside = INNER + np.array([0, 45, -30])
    volume, mask = Volume(planted.draw([INNER, beside]), 2.4), np.zeros((40, 96, 128), bool)
    mask[..., :60] = True
    result = tracing.trace(volume, KNOWN, Volume(mask, 2.4))
    lines = Lines.from_paths([INNER[0] + np.outer([0, 0.15, 0.3], INNER[1] - INNER[0])])
    offered = [doubt.proposal_nm for doubt in review(lines, result).pending(lines) if doubt.kind in ("end", "missed")]
    assert 130 < np.vstack(offered)[:, 2].max() < 150 and min(planted.distances(p, beside).mean() for p in offered) < 3


def test_a_lone_tube_that_lies_on_a_membrane_is_kept():
    tube = np.array([(47.0, 110, 30), (47, 110, 280)])
    sheet = np.exp(-0.5 * ((np.arange(96)[:, None] * 2.4 - 121) / 2.2) ** 2)
    (path,) = tracing.trace(Volume(planted.draw([tube]) - sheet, 2.4)).lines.paths
    assert planted.end_errors(path, tube).max() < 10


def test_progress_rises_and_can_cancel(section):
    steps = []
    tracing.trace(section[0], KNOWN, progress=steps.append)
    assert np.diff([step.fraction for step in steps]).min() > -1e-9 and steps[-1].fraction == pytest.approx(1)

    def stop(step):
        if step.stage == "Matching":
            raise Cancelled

    with pytest.raises(Cancelled):
        tracing.trace(section[0], KNOWN, progress=stop)


@pytest.mark.parametrize("stored", [True, False])
def test_a_seed_gives_its_whole_tube_and_nothing_elsewhere(stored):
    tube = np.array([(40.0, 40, 30), (50, 75, 500), (55, 130, 900)])
    volume = Volume(-planted.draw([tube], shape=(40, 72, 400)), 2.4)
    source = tracing.match(volume) if stored else volume
    path = tracing.trace_from_seed(source, (50, 80, 500), heading=(0, 0, -1))
    assert planted.end_errors(path, tube).max() < 15 and planted.distances(path, tube).max() < 8
    assert path[0, 2] > path[-1, 2]
    assert tracing.trace_from_seed(source, (50, 140, 100)) is None
    assert tracing.trace_from_seed(source, (50, 140, -4000)) is None
    snapped = tracing.snap_to_centre(source, tube + np.array([(3, 5, 0), (-4, -3, 0), (2, 5, 0)]))
    assert planted.distances(snapped, tube).mean() < 0.8


def test_a_real_cryo_tube_is_one_bright_line(shared):
    volume = Volume(tifffile.imread(shared("tomograms/cryo_13pf.tif")), 1.052)
    for preset in ("cryo", "plastic"):
        result = tracing.trace(volume, TraceParameters(preset=preset))
        assert len(result.lines) == 1 and result.lines.lengths_nm[0] > 210 and result.lines.end_attributes["cut"].all()
        assert result.estimates["contrast"] == "bright" and 25 < result.estimates["diameter_nm"] < 29


def test_real_plastic_lines_lie_in_the_published_mask(shared):
    image, mask = (tifffile.imread(shared(f"tomograms/plastic_a{name}.tif")) for name in ("", "_mask"))
    lines = tracing.trace(Volume(image, 2.5)).lines
    assert len(lines) >= 5 and np.mean(cKDTree(np.argwhere(mask) * 2.5).query(lines.packed.points)[0] < 5) > 0.9
