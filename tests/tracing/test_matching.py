import numpy as np
import pytest
from scipy import ndimage

from napari_mtcryo import simulate, tracing
from napari_mtcryo.core.progress import silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.tracing import device, line_sums, sweep, template
from napari_mtcryo.tracing.tiles import Budget, pooled, tiles
from tracing import planted

TUBE = np.array([(30.0, 40, 30), (66, 190, 270)])
AXIS = (TUBE[1] - TUBE[0]) / np.linalg.norm(TUBE[1] - TUBE[0])


@pytest.fixture(scope="module")
def volume():
    return Volume(planted.draw([TUBE]), 2.4)


@pytest.fixture(scope="module")
def field(volume):
    return tracing.match(volume)


def test_directions_leave_no_gap():
    probes = np.random.default_rng(0).normal(size=(5000, 3))
    nearest = abs(probes @ template.DIRECTIONS.T).max(axis=1) / np.linalg.norm(probes, axis=1)
    assert np.degrees(np.arccos(nearest.min())) < 5
    assert sorted(np.concatenate([fan.directions for fan in template.fans((2.0, 2.5, 3.0), 16.0)])) == list(range(850))


@pytest.mark.parametrize("axis", range(3))
def test_line_sums_equal_brute_force(axis):
    rng, fan = np.random.default_rng(axis), template.fans((3.0, 2.4, 2.6), 16.0)[axis]
    reach = abs(fan.offsets).max(axis=(0, 1)) + 1
    levels = rng.integers(-10, 11, 2 * reach + (7, 5, 9)).astype(np.int8)
    levels[:, :, reach[2] : reach[2] + 3] = 10  # saturates
    gains = rng.integers(60, 500, len(fan.taps))
    keys = line_sums.best_sums(levels, tuple(reach[:2]), fan, gains)[:, :, reach[2] : -reach[2]]
    for place in np.ndindex(keys.shape):
        taps = levels[*(reach + np.multiply(place, (4, 1, 1)) + fan.offsets).T].T.astype(int)
        sums = np.clip((taps.reshape(-1, 3, 12).sum(axis=2) + 1) // 2, -42, 42).sum(axis=1).clip(0)
        winners = [start + sums[start:stop].argmax() for start, stop in zip(fan.starts, fan.starts[1:])]
        assert keys[place] == max(np.minimum(sums[winners] * gains // 256, 127) * 512 + winners)


def test_score_peaks_on_the_tube_and_points_along_it(field):
    cell = np.unravel_index(field.score.data.argmax(), field.score.shape)
    assert planted.distances(field.score.to_nm([cell]), TUBE) < 5
    assert abs(template.DIRECTIONS[field.direction[cell]] @ AXIS) > np.cos(np.radians(6))


def test_score_agrees_with_the_exact_correlation(volume, field):
    cells = np.rint(field.score.to_index(TUBE.mean(axis=0))).astype(int) + [(0, k, 0) for k in range(-12, 13)]
    exact = tracing.masked_correlation(volume, field.score.to_nm(cells), AXIS)
    assert abs(exact.argmax() - field.score.data[*cells.T].argmax()) <= 1
    assert exact.max() > 0.27 > 0.15 > abs(exact[[0, -1]]).max()


def test_exact_correlation_is_a_pearson_correlation():
    z, y, _ = (np.indices((90, 90, 170)) - np.array([44.5, 44.5, 84.5])[:, None, None, None]) * 1.0
    wall = ((np.hypot(z, y) >= 5.5) & (np.hypot(z, y) <= 10)).astype(float)
    ideal = Volume(7 - 3 * np.roll(wall, (-1, -1), (0, 1)).reshape(45, 2, 45, 2, 85, 2).mean(axis=(1, 3, 5)), 2.0)
    centred = Volume(7 - 3 * wall.reshape(45, 2, 45, 2, 85, 2).mean(axis=(1, 3, 5)), 2.0)
    along, across = tracing.masked_correlation(centred, [(44, 44, 84)] * 2, [(0, 0, 1), (0, 1, 0)])
    assert along == pytest.approx(1) and across < 0.35
    assert 0.5 < tracing.masked_correlation(ideal, (44, 44, 84), (0, 0, 1))[0] < 0.95
    assert tracing.masked_correlation(centred, (44, 44, 2), (0, 0, 1))[0] == pytest.approx(1)
    assert tracing.masked_correlation(centred, (44, 44, -500), (0, 0, 1))[0] == 0


def test_the_wedge_raises_the_exact_correlation_of_a_tube_that_suffers_from_it():
    from napari_mtcryo.core.lines import Lines

    quiet = {
        "texture": 0.01,
        "noise": 0.01,
        "granules_per_um3": 0,
        "vesicles": 0,
        "sheets": 0,
        "beads": 0,
        "unevenness": 0,
        "blur_nm": 0,
    }
    spec = simulate.Specimen(shape=(48, 64, 64), dual_axis=False, diameter_nm=20, **quiet)
    volume, _ = simulate.tomogram(spec, Lines.from_paths([[(57.6, 72 - 60, 72 - 120), (57.6, 72 + 60, 72 + 120)]]))
    plain, adjusted = (
        tracing.masked_correlation(volume, (57.6, 72, 72), (0, 1, 2), wedge)[0]
        for wedge in (None, tracing.Wedge(60, 0, dual_axis=False))
    )
    assert adjusted > 0.85 and adjusted > plain + 0.1


@pytest.mark.parametrize("largest", [(16, 32, 48), (12, 96, 20)])
def test_fields_do_not_depend_on_the_tiling(field, largest):
    fans = template.fans(tuple(field.scene.image.voxel_size_nm.tolist()), field.tube.ring_nm)
    score, direction = sweep.sweep(field.response, fans, field.noise, Budget(device.cpu()), silent, largest)
    assert np.array_equal(score, field.score.data) and np.array_equal(direction, field.direction)


def test_tiles_cover_each_voxel_once():
    counts = np.zeros((9, 70, 131), int)
    for tile in tiles(counts.shape, (4, 32, 64), 5):
        counts[tile.outer][tile.inner] += 1
        assert np.shares_memory(counts[tile.outer][tile.inner], counts[tile.core])
    assert (counts == 1).all()


def test_pooling_keeps_ragged_cells():
    values = np.random.default_rng(0).random((5, 6, 7))
    expected = np.pad(values, [(0, 1), (0, 0), (0, 1)]).reshape(3, 2, 2, 3, 2, 4).sum(axis=(1, 3, 5))
    assert np.allclose(pooled(values, (2, 3, 4), np.add), expected)


@pytest.mark.parametrize(("dual", "tilt", "turn"), [(True, 60, 0), (False, 50, 0), (False, 60, 30)])
def test_the_wedge_is_estimated(dual, tilt, turn):
    volume, _ = simulate.tomogram(simulate.Specimen(shape=(48, 128, 128), tubes=4, dual_axis=dual, tilt_deg=tilt))
    data = ndimage.rotate(volume.data.astype(float), turn, (1, 2), reshape=False, order=3)[:, 20:-20, 20:-20]
    found = tracing.match(Volume(data, 2.4), tracing.TraceParameters(contrast="dark", diameter_nm=21)).scene.wedge
    assert (found.dual_axis, found.beam_axis) == (dual, "z")
    assert abs(found.tilt_deg - tilt) <= 6 and abs(found.tilt_axis_deg - turn) <= 5
