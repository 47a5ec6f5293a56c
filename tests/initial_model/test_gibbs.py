"""Each conditional of the Gibbs sampler against the model's joint density, and the whole by Geweke's test."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from napari_mtcryo.abinitio.gibbs import Mixture, Points, Sampler
from napari_mtcryo.abinitio.matrix_fisher import draw_rotations
from napari_mtcryo.abinitio.prior import PositionPrior
from napari_mtcryo.core.symmetry import copies, point_group

SIZE, ATOMS, IMAGES, POINTS = 64, 2, 2, 4
SAMPLER = Sampler(
    counts=np.zeros((IMAGES, SIZE, SIZE), np.int32),
    group=point_group("C2"),
    prior=PositionPrior(2.5, np.array([[1.0, 2, 0], [-2, 0, 1]])),
    expected_sigma=3.5,
    shift_spread=1.5,
    precision_shape=8,
    weight_shape=3,
    background_shape=1,
)


def from_prior(rng):
    precision = rng.gamma(8, 1 / (8 * 3.5**2))
    positions = rng.choice(SAMPLER.prior.centres, ATOMS) + rng.normal(0, 2.5, (ATOMS, 3))
    rotations = Rotation.random(IMAGES, rng).as_matrix()
    return Mixture(positions, rng.dirichlet([3, 3, 1]), precision**-0.5, rotations, rng.normal(0, 1.5, (IMAGES, 2)))


def mate_centres(mixture):
    """Return (images, mates, 3) in each image's frame."""
    turned = copies(mixture.positions, SAMPLER.group) @ mixture.rotations.transpose(0, 2, 1)
    return turned + np.pad(mixture.shifts, ((0, 0), (1, 0)))[:, None]


def chances(mixture):
    return np.append(np.tile(mixture.weights[:-1] / 2, 2), mixture.weights[-1])


def generate(mixture, rng):
    """Return each point's atom, of which the last stands for the background, and its place in 3D."""
    owners = rng.choice(2 * ATOMS + 1, (IMAGES, POINTS), p=chances(mixture))
    centres = np.take_along_axis(mate_centres(mixture), np.minimum(owners, 2 * ATOMS - 1)[..., None], 1)
    anywhere = rng.uniform(-0.5, SIZE - 0.5, centres.shape) - SIZE // 2
    return owners, np.where((owners == 2 * ATOMS)[..., None], anywhere, rng.normal(centres, mixture.sigma))


def histograms(places):
    counts, pixels = np.zeros((IMAGES, SIZE, SIZE), np.int32), np.rint(places + SIZE // 2).astype(int).clip(0, SIZE - 1)
    np.add.at(counts, (np.arange(IMAGES)[:, None], pixels[..., 1], pixels[..., 2]), 1)
    return counts


def squared_distances(mixture, owners, places):
    return (((places[:, :, None] - mate_centres(mixture)[:, None]) ** 2).sum(3) * np.eye(5)[owners][..., :4]).sum()


def likelihood(mixture, owners, places):
    """The density of the points and their atoms, written out point by point."""
    gaussians = -squared_distances(mixture, owners, places) / (2 * mixture.sigma**2)
    return np.exp(gaussians - 3 * (owners < 4).sum() * np.log(mixture.sigma)) * chances(mixture)[owners].prod()


def assert_same_means(first, second, weights=None):
    """Compare the means of features and of their squares. `weights` make `second` an importance sample."""
    first, second = (np.column_stack([x, x**2]) for x in (np.reshape(y, (len(y), -1)) for y in (first, second)))
    weights = np.full(len(second), 1 / len(second)) if weights is None else weights / weights.sum()
    mean = weights @ second
    error = np.sqrt(first.var(0) / len(first) + weights**2 @ (second - mean) ** 2)
    assert (np.abs(first.mean(0) - mean) < 4.2 * error).all(), (first.mean(0) - mean) / error


@pytest.mark.parametrize("name", ["weights", "sigma", "positions", "rotations", "shifts"])
def test_conditional_is_prior_times_likelihood(name, prior_draws):
    rng = np.random.default_rng(1)
    mixture = from_prior(rng)
    owners, places = generate(mixture, rng)
    members = np.eye(5)[owners]
    points = Points(
        numbers=members.sum(1)[:, :4].astype("f4"),
        sums=(places.transpose(0, 2, 1) @ members[..., :4]).astype("f4"),
        squares=squared_distances(mixture, owners, places),
        strays=members[..., 4].sum(),
        log_likelihood=0,
    )
    draw, drawn = getattr(SAMPLER, f"draw_{name}"), [getattr(mixture, name)]
    for _ in range(800):
        # The centre that a position came from is a further unknown, so positions form a chain.
        given = [] if name in ("weights", "sigma") else [replace(mixture, **{name: drawn[-1]})]
        drawn.append(draw(*given, points, rng))
    proposed = [getattr(one, name) for one in prior_draws]
    weights = np.array([likelihood(replace(mixture, **{name: value}), owners, places) for value in proposed])
    assert weights.sum() ** 2 / (weights**2).sum() > 50
    assert_same_means(drawn, proposed, weights)
    with pytest.raises(AssertionError):  # the test can tell the conditional from the prior
        assert_same_means(drawn, proposed)


@pytest.fixture(scope="module")
def prior_draws():
    rng = np.random.default_rng(0)
    return [from_prior(rng) for _ in range(4000)]


def test_assignments_and_depths_follow_the_responsibilities():
    rng = np.random.default_rng(2)
    weights = np.append(0.8 * rng.dirichlet(np.full(60, 3)), 0.2)
    mixture = Mixture(rng.normal(0, 2, (60, 3)), weights, 1.1, Rotation.random(IMAGES, rng).as_matrix(), np.eye(2))
    pixels = np.indices((16, 16)).reshape(2, -1).T - 8
    apart = ((pixels[None, :, None] - mate_centres(mixture)[:, None, :, 1:]) ** 2).sum(3)
    density = chances(mixture)[:-1] * np.exp(-apart / (2 * 1.1**2)) / (2 * np.pi * 1.1**2)
    total = density.sum(2) + 0.2 / 16**2
    counts = rng.poisson(40_000 * total).astype(np.int32)
    expected = density * (counts / total)[..., None]

    points = replace(SAMPLER, counts=counts.reshape(IMAGES, 16, 16)).draw_points(mixture, rng)
    assert points.log_likelihood == pytest.approx((counts * np.log(total)).sum(), rel=2e-4)
    assert points.strays == pytest.approx(counts.sum() - expected.sum(), rel=0.02)
    assert points.squares == pytest.approx((expected * (apart + 1.1**2)).sum(), rel=0.012)
    numbers = points.numbers
    depths = (points.sums[:, 0] - numbers * mate_centres(mixture)[..., 0]) / (1.1 * np.sqrt(numbers))
    assert stats.kstest(depths.ravel(), "norm").pvalue > 0.01
    variances = expected * (1 - density / total[..., None])
    for found, factor in (
        (numbers, np.ones(256)),
        (points.sums[:, 1], pixels[:, 0]),
        (points.sums[:, 2], pixels[:, 1]),
    ):
        assert (
            stats.kstest(((found - factor @ expected) / np.sqrt(factor**2 @ variances)).ravel(), "norm").pvalue > 0.01
        )


@pytest.mark.parametrize("strength", [0.0, 2.0, 1e5])
def test_matrix_fisher_angles(strength):
    """About its mode, an isotropic density depends only on the angle, whose distribution is one integral."""
    rng = np.random.default_rng(3)
    mode = Rotation.random(rng=rng)
    drawn = Rotation.from_matrix(draw_rotations(np.tile(strength * mode.as_matrix(), (3000, 1, 1)), rng))
    angle = np.linspace(0, np.pi if strength < 100 else 0.03, 4000)
    passed = np.cumsum((1 - np.cos(angle)) * np.exp(2 * strength * (np.cos(angle) - 1)))
    assert (
        stats.kstest((drawn * mode.inv()).magnitude(), lambda x: np.interp(x, angle, passed / passed[-1])).pvalue > 0.01
    )


def test_global_update_draws_from_the_likelihood():
    rng = np.random.default_rng(4)
    mixture = replace(from_prior(rng), sigma=2.0, shifts=np.array([[2.0, -1], [0, 3]]))
    sampler = replace(SAMPLER, counts=histograms(generate(mixture, rng)[1]))
    rotations = Rotation.random(60, rng).as_matrix()
    exact = []
    for rotation in rotations:
        centres = mate_centres(replace(mixture, rotations=np.array([rotation] * IMAGES)))[..., 1:] + SIZE // 2
        pixels = [np.repeat(np.argwhere(image), image[image > 0], 0) for image in sampler.counts]
        density = stats.norm.pdf(np.array(pixels)[:, :, None], centres[:, None], 2.0).prod(3) @ chances(mixture)[:-1]
        exact.append(np.log(density + mixture.weights[-1] / SIZE**2).sum(1))
    # Only differences between rotations matter, and a stray point at the edge adds the same to all.
    assert np.ptp(sampler.log_likelihoods(mixture, rotations).T - exact, axis=0).max() < 0.1
    drawn = [sampler.draw_rotations_globally(mixture, rng, 60).rotations[0] for _ in range(60)]
    found, exact = sampler.log_likelihoods(mixture, np.array(drawn))[0], np.array(exact)[:, 0]
    assert found.mean() == pytest.approx(np.average(exact, weights=np.exp(exact)), abs=0.5)
    assert found.mean() > exact.mean() + 0.5


def test_geweke_joint_distribution():
    """Alternating a step of the sampler with new data must leave the joint distribution of both as it is."""
    rng = np.random.default_rng(5)

    def features(mixture, places):
        seen = mate_centres(mixture)[:, :, 1:]
        fit = np.exp(-((places[:, :, None, 1:] - seen[:, None]) ** 2).sum(3) / 40).mean()
        return [
            *(np.log(mixture.sigma), *mixture.weights[1:], *mixture.positions[0], *mixture.shifts[0]),
            *(*mixture.rotations[0].diagonal(), (mixture.positions**2).sum(), fit),
        ]

    direct = [features(mixture, generate(mixture, rng)[1]) for mixture in (from_prior(rng) for _ in range(1500))]
    mixture, chain = from_prior(rng), []
    for _ in range(3000):
        places = generate(mixture, rng)[1]
        mixture = replace(SAMPLER, counts=histograms(places)).step(mixture, rng)[0]
        chain.append(features(mixture, places))
    direct, chain = (np.column_stack([x, x**2]) for x in (np.array(direct), np.array(chain)))
    batches = chain.reshape(40, 75, -1).mean(1)
    scores = (batches.mean(0) - direct.mean(0)) / np.sqrt(batches.var(0, ddof=1) / 40 + direct.var(0) / len(direct))
    assert np.abs(scores).max() < 3.6, scores
