"""The Gaussian-noise posterior, its sampler, and the geometry under them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from napari_mtcryo.abinitio import langevin
from napari_mtcryo.abinitio.energy import Energy
from napari_mtcryo.abinitio.gaussian import Posterior, State
from napari_mtcryo.abinitio.matching import place
from napari_mtcryo.abinitio.prepare import soft_mask
from napari_mtcryo.abinitio.prior import PositionPrior
from napari_mtcryo.abinitio.rotations import angles_deg, pose_errors_deg
from napari_mtcryo.abinitio.uncertainty import credible_radii, excess_variance
from napari_mtcryo.core.atoms import Poses
from napari_mtcryo.core.symmetry import point_group


def exact_images(symmetry, prior):
    rng, group = np.random.default_rng(0), point_group(symmetry)
    state = State.plain(rng.normal(0, 0.1, (12, 3)).clip(-0.18, 0.18), Rotation.random(5, rng).as_matrix())
    state = replace(state, shifts=rng.normal(0, 0.01, (5, 2)), filter=np.array([np.log(0.035), -20, -2]))
    images = state.atoms(group).project(Poses(state.rotations, state.shifts), 32, 1 / 32)
    return Posterior.of(images, 12, group, prior), state, rng


def test_splines_and_filter_give_the_projection_of_gaussians():
    posterior, state, _ = exact_images("C3", PositionPrior(0.15))
    error = (posterior.predicted(state) - posterior.data) * (posterior.spectrum.counts > 0)
    assert np.abs(error).max() < 0.002  # the total weight is one


@pytest.mark.parametrize("prior", [PositionPrior(0.15), PositionPrior(0.05, np.eye(3) / 10)])
def test_gradient_matches_finite_differences(prior):
    posterior, state, rng = exact_images("D2", prior)
    energy = Energy(posterior, replace(state, filter=np.array([-3.2, 0.3, -2.2])))
    point = rng.normal(size=len(energy.scale))
    gradient = energy(point)[1]
    for where, _ in energy.layout:
        step = np.zeros(len(point))
        step[where] = 0.05 * gradient[where] / np.linalg.norm(gradient[where])
        assert (energy(point + step)[0] - energy(point - step)[0]) / 2 == pytest.approx(gradient @ step, rel=0.01)


def test_matching_finds_any_pose():
    posterior, state, rng = exact_images("C1", PositionPrior(0.15))
    lost = replace(state, rotations=Rotation.random(5, rng).as_matrix(), shifts=np.zeros((5, 2)))
    assert angles_deg(place(posterior, lost, 1200, rng).rotations, state.rotations).max() < 8


def test_noise_that_lies_on_the_particle_is_seen_to_move_poses_more():
    posterior, state, rng = exact_images("C3", PositionPrior(0.15))
    images, noise = posterior.images, rng.normal(0, 1e-4, posterior.images.shape).astype("f4")
    even, gathered = (
        excess_variance(
            Posterior.of(images + noise * where, 12, posterior.group, posterior.prior).with_noise(state)[0], state
        )
        for where in (soft_mask(32).astype("f4"), np.sqrt(images / images.max()))
    )
    assert even.mean() == pytest.approx(1, abs=0.2)
    assert gathered.min() > 1.8


@pytest.mark.parametrize(("within", "between"), [(1, 0), (0.3, 1)], ids=["mixed chains", "chains that stay apart"])
def test_credible_radii_hold_one_more_draw(within, between):
    rng, chains, axes = np.random.default_rng(0), np.arange(240) % 12, np.array([1, 1, 3])
    draws = axes * (within * rng.normal(size=(240, 800, 3)) + between * rng.normal(size=(12, 800, 3))[chains])
    truth = axes * np.hypot(within, between) * rng.normal(size=(800, 3))
    radii = credible_radii(draws - draws.mean(0), chains)
    assert np.mean(np.linalg.norm(truth - draws.mean(0), axis=1) < radii) == pytest.approx(0.89, abs=0.03)


def test_langevin_steps_sample_a_gaussian():
    rng, curvature = np.random.default_rng(0), np.repeat([0.1, 1, 10], 300)

    def energy(point):
        return 0.0, curvature * point

    point, momentum, drawn = np.zeros(900), rng.normal(size=900), []
    stride = langevin.stable_stride(energy, point, rng)
    for _ in range(70):
        point, momentum = langevin.advance(energy, point, momentum, stride, rng)
        drawn.append(point)
    assert (np.array(drawn[15:]) ** 2 * curvature).reshape(-1, 3, 300).mean((0, 2)) == pytest.approx(1, abs=0.06)
    assert langevin.advance(energy, point, momentum, 2 * stride, rng) is None


@pytest.mark.parametrize(
    ("name", "order", "axes_xyz"),
    [
        ("C5", 5, {5: (0, 0, 1)}),
        ("D7", 14, {7: (0, 0, 1), 2: (1, 0, 0)}),
        ("T", 12, {3: (0, 0, 1), 2: (0, 0.816496, 0.577350)}),
        ("O", 24, {4: (0, 0, 1), 3: (0.5773502, 0.5773502, 0.5773502)}),
        ("I", 60, {2: (0, 0, 1), 5: (0.525731114, 0, 0.850650807), 3: (0, 0.356822076, 0.934172364)}),
    ],
)
def test_point_groups_have_relions_axes(name, order, axes_xyz):
    group = point_group(name)
    assert len(group) == order
    for fold, axis in axes_xyz.items():
        turn = Rotation.from_rotvec(2 * np.pi / fold * np.array(axis)).as_matrix()[::-1, ::-1]
        assert angles_deg(group, turn).min() < 0.01


def test_pose_errors_ignore_frame_hand_and_symmetry():
    rng, group = np.random.default_rng(0), point_group("D3")
    truth = Rotation.random(15, rng).as_matrix()
    found = Poses(truth @ rng.choice(group, 15), np.zeros((15, 2))).mirrored()
    found.rotations[4] = Rotation.from_euler("x", 20, degrees=True).as_matrix() @ found.rotations[4]
    assert pose_errors_deg(found.rotations, truth @ Rotation.random(rng=rng).as_matrix(), "D3") == pytest.approx(
        20 * np.eye(15)[4], abs=1e-4
    )
