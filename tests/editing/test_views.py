import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_mtcryo import editing
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.editing.views import sample

SHAPE, VOXEL, ORIGIN = (40, 150, 200), (3.0, 2.0, 2.0), (10.0, -50.0, 100.0)
POSITIONS = np.moveaxis(np.indices(SHAPE), 0, -1) * VOXEL + ORIGIN
SLOPE = np.array([1.0, 0.3, -0.2])
RAMP = Volume(POSITIONS @ SLOPE, VOXEL, ORIGIN)


def test_a_bent_and_climbing_tube_unfolds_to_two_straight_walls_and_a_ring():
    t = np.linspace(0, 1, 200)
    path = np.c_[45 + 45 * t, 100 + 50 * np.sin(3 * t), 170 + 260 * t]
    distance = KDTree(path).query(POSITIONS, distance_upper_bound=25)[0]
    volume = Volume((200 * np.exp(-(((distance - 10) / 3) ** 2))).astype(">i2"), VOXEL, ORIGIN)
    unfolded = editing.unfold(volume, path[::10])
    on_line = unfolded.image[:, (unfolded.arcs_nm > 0) & (unfolded.arcs_nm < 280)]
    for side in (unfolded.offsets_nm < 0, unfolded.offsets_nm > 0):
        np.testing.assert_allclose(abs(unfolded.offsets_nm[side][on_line[side].argmax(axis=0)]), 10, atol=2.1)
    section = editing.cross_section(volume, path, 150)
    radii = np.hypot(*np.meshgrid(*[np.linspace(-40, 40, len(section))] * 2))
    assert section[abs(radii - 10) < 1].min() > 100 and section[(radii < 3) | (radii > 18)].max() < 20


def test_the_unfolded_plane_is_level_across_the_line_and_not_mirrored():
    unfolded = editing.unfold(RAMP, np.array([[50.0, 100, 250], [80, 100, 350]]), margin_nm=20)
    np.testing.assert_allclose(unfolded.position(0, 30), [50, 130, 250], atol=1e-6)
    np.testing.assert_allclose(unfolded.image[:, 0], (unfolded.centres_nm[0] @ SLOPE) + 0.3 * unfolded.offsets_nm, 1e-4)


@pytest.mark.parametrize("path", [[[70, 100, 300]], [[70, 100, 300]] * 2, [[40, 100, 300], [90, 100, 300]]])
def test_points_and_vertical_lines_have_pictures(path):
    image = editing.unfold(RAMP, np.array(path, float), margin_nm=20).image
    assert np.ptp(image, axis=0).min() > 10 and np.ptp(image, axis=1).min() > 5


def test_an_oblique_slice_is_exact_inside_and_blank_outside():
    centre, down, right = np.array([70, 100, 300]), np.array([0.6, 0.8, 0]), np.array([0, 0, 1])
    ruler = np.linspace(-250, 250, 101)[:, None]
    positions = centre + (ruler * down)[:, None] + ruler * right
    inside = ((positions >= POSITIONS[0, 0, 0]) & (positions <= POSITIONS[-1, -1, -1] + 1e-9)).all(axis=-1)
    expected = np.where(inside, positions @ SLOPE, np.nan)
    np.testing.assert_allclose(editing.plane_slice(RAMP, centre, down, right, 500, 101), expected, atol=1e-3)


def test_a_diagonal_through_a_huge_volume_reads_little():
    class Huge:
        shape, dtype, read = (3000, 3000, 3000), np.dtype("u1"), 0

        def __getitem__(self, box):
            block = np.broadcast_to(np.uint8(1), self.shape)[box]
            self.read += block.size
            return block

    data = Huge()
    assert (sample(Volume(data, 1.0), np.linspace([0, 0, 0], [2999] * 3, 3000)) == 1).all()
    assert data.read < 2e7
