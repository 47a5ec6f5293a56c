from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

from napari_mtcryo.analysis import MeasureParameters, measure
from napari_mtcryo.analysis.centrosome import find_centrosomes
from napari_mtcryo.analysis.ellipsoid import Ellipsoid
from napari_mtcryo.analysis.network import Network
from napari_mtcryo.analysis.shells import shell_tables
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.outline import Outline
from napari_mtcryo.core.progress import silent
from napari_mtcryo.simulate.networks import Aster, aster_network

TURNED = Ellipsoid(np.array([200.0, 900, 800]), np.array([500.0, 400, 250]), Rotation.random(rng=1).as_matrix())


def found_in(lines, *near):
    return find_centrosomes(Network(lines, MeasureParameters()), [np.array(point) for point in near], silent)[0]


def assert_is(centrosome, aster):
    assert np.linalg.norm(centrosome.centre_nm - aster.centre_nm) < 40
    assert centrosome.ellipsoid.semi_axes_nm == pytest.approx(sorted(aster.semi_axes_nm, reverse=True), rel=0.05)


@pytest.mark.parametrize(
    ("aster", "options"),
    [
        (Aster(lines=400, scatter_nm=0, spread_deg=0), {"strays": 0}),
        (Aster(lines=500), {"strays": 2000}),
        (Aster(centre_nm=(200, 1000, 900)), {}),
        (Aster(centre_nm=(250, 2000, 2000), lines=2500), {"size_nm": (700, 5000, 5000)}),
        (Aster(centre_nm=(150, 150, 150), lines=4000), {}),
        (Aster(centre_nm=(-200, 2000, 2000), lines=3000), {}),
    ],
    ids=["exact", "mostly strays", "half outside", "in a slab", "in a corner", "only a cap"],
)
def test_a_planted_ellipsoid_is_found_from_bare_lines(aster, options):
    (centrosome,) = found_in(Lines.from_paths(aster_network([aster], seed=7, **options).paths))
    assert_is(centrosome, aster)
    longest = Rotation.from_rotvec(aster.turn_deg, degrees=True).apply([0, 0, 1])
    assert abs(centrosome.ellipsoid.directions[0] @ longest) > 0.99


def test_two_centrosomes_come_largest_first_and_a_click_picks_one():
    large, small = Aster((1500, 2500, 1500), lines=500), Aster((1200, 2500, 4500), (300, 400, 450), lines=900)
    lines = aster_network([small, large], (3000, 5000, 6000), seed=3)
    for centrosome, aster in zip(found_in(lines), (large, small), strict=True):
        assert_is(centrosome, aster)
    (clicked,) = found_in(lines, (1300, 2300, 4700))
    assert_is(clicked, small)
    assert found_in(lines, (300, 300, 3000)) == []


def test_a_given_point_without_a_centrosome_is_named_beside_one_that_has_it():
    network = Network(aster_network([Aster(lines=300)]), MeasureParameters())
    found, remarks = find_centrosomes(network, [np.array(Aster().centre_nm), np.full(3, 9000.0)], silent)
    assert len(found) == 1
    assert "1 of the 2 points" in remarks[0]


def test_lines_that_all_lean_one_way_do_not_move_the_centre():
    rng, axes = np.random.default_rng(2), np.array([500, 600, 700])
    rays = unit(rng.normal(size=(1000, 3)))
    starts = 3000 + rays * axes + rng.normal(0, 30, rays.shape)
    headings = unit(rays + rng.normal([0, 0, 0.3], 0.1, rays.shape))
    (centrosome,) = found_in(Lines.from_paths(np.stack([starts, starts + 1500 * headings], axis=1)))
    assert_is(centrosome, Aster((3000, 3000, 3000), tuple(axes)))


def test_one_section_admits_that_it_does_not_fix_the_third_axis():
    aster = Aster(centre_nm=(100, 2000, 2000), turn_deg=(30, 0, 0), lines=3000, scatter_nm=100)
    result = measure(aster_network([aster], (250, 4000, 4000)), MeasureParameters(centrosome=True))
    fit = result.summary["centrosome"]
    assert not all(fit["semi_axes_determined"])
    assert fit["volume_um3"] is None
    assert (np.abs(np.subtract(fit["semi_axes_nm"], [800, 650, 500])) < 2.5 * np.array(fit["semi_axes_error_nm"])).all()
    assert "undetermined (roughly" in result.chapters[1].statements[0]


def test_widely_scattered_ends_do_not_swell_the_ellipsoid():
    (centrosome,) = found_in(aster_network([aster := Aster(lines=2500, scatter_nm=110)], seed=4))
    assert_is(centrosome, aster)
    assert centrosome.fit.determined.all()


def test_lines_that_leave_a_cap_squarely_fix_its_centre():
    rng, axes, centre = np.random.default_rng(0), np.array([500, 650, 800]), np.array([-150, 2000, 2000])
    rays = unit(rng.normal(size=(3000, 3)))
    starts = centre + rays * axes + rng.normal(0, 30, rays.shape)
    headings = unit(unit(rays / axes) + rng.normal(0, 0.15, rays.shape))
    lengths = np.minimum(900, starts[:, :1] / np.maximum(-headings[:, :1], 1e-9))  # some run into the floor
    paths = np.stack([starts, starts + lengths * headings], axis=1)[starts[:, 0] > 0]
    box = Outline.box((0, 0, 0), (2000, 4000, 4000))
    (centrosome,) = found_in(Lines.from_paths(paths, outlines=(box,)))
    assert_is(centrosome, Aster(tuple(centre), tuple(axes)))


def test_a_long_ellipsoid_whose_lines_leave_it_squarely_is_one_centrosome():
    rng, axes = np.random.default_rng(1), np.array([400, 450, 950])
    rays = unit(rng.normal(size=(800, 3)))
    starts = 3000 + rays * axes
    (centrosome,) = found_in(Lines.from_paths(np.stack([starts, starts + 1500 * unit(rays / axes)], axis=1)))
    assert_is(centrosome, Aster((3000, 3000, 3000), tuple(axes)))


def bundles():
    rng = np.random.default_rng(0)
    headings = unit(np.repeat([[0, 1, 0], [0, 1, 1], [1, 0, 2]], 100, axis=0) + rng.normal(0, 0.02, (300, 3)))
    starts = 500 * headings + rng.normal(0, 80, (300, 3))
    return Lines.from_paths(np.stack([starts, starts + 1500 * headings], axis=1))


@pytest.mark.parametrize(
    "make",
    [
        lambda: aster_network([], strays=1000),
        lambda: aster_network([], (200, 3000, 3000), strays=1000, mean_length_nm=4000),
        lambda: aster_network([Aster(centre_nm=(1000, -1500, 2000), lines=5000)], mean_length_nm=3000),
        bundles,
    ],
    ids=["random", "random in a slab", "centrosome outside the data", "bundles that meet"],
)
def test_no_fit_is_made_up(make):
    assert found_in(make()) == []


def test_growth_equals_the_root_found_by_scipy():
    points = TURNED.centre_nm + np.random.default_rng(0).normal(0, 400, (60, 3))
    local = (points - TURNED.centre_nm) @ TURNED.directions.T
    roots = [brentq(lambda d, p=p: ((p / (TURNED.semi_axes_nm + d)) ** 2).sum() - 1, -249.9999, 5000) for p in local]
    assert TURNED.growth_to(points) == pytest.approx(roots, abs=0.5)


@pytest.mark.parametrize("outlined", [True, False])
def test_uniform_lines_have_one_density_in_shells_that_the_data_cut(outlined):
    """Lines along x, 25 nm apart, fill a slab or two sections of unequal size."""
    grid = np.arange(12.5, 2000, 25)
    reach = {z: 1200 if outlined and z > 300 else 2500 for z in grid[:24]}
    lines = Lines.from_paths([[[z, y, 0], [z, y, x]] for z, x in reach.items() for y in grid])
    if outlined:
        sections = Outline.box((0, 0, 0), (300, 2000, 2500)), Outline.box((300, 0, 0), (600, 2000, 1200))
        lines = replace(lines, outlines=sections)
    _, shells, _ = shell_tables(Network(lines, MeasureParameters()), [TURNED])
    shells = shells[(shells.length_class == "all") & (shells.from_nm >= -100) & (shells.share_in_data > 0.03)]
    assert shells.share_in_data.min() < 0.1
    expected = 1600 if outlined else 1600 * 600 / 575 * 2000 / 1975  # the hull ends at the outer lines
    assert shells.density_per_um2.to_numpy() == pytest.approx(expected, rel=0.04 if outlined else 0.06)


def test_lines_are_counted_inside_crossing_and_outside_by_length_class():
    ball = Ellipsoid(np.zeros(3), np.full(3, 500.0), np.eye(3))
    spans = [(150, 250), (450, 1050), (850, 3050)]
    paths = [np.outer(span, axis) for span, axis in zip(spans, np.eye(3))]
    counts, shells, _ = shell_tables(Network(Lines.from_paths(paths), MeasureParameters()), [ball])
    counts = counts.set_index(["length_class", "growth_nm"])[["inside", "crossing", "outside"]]
    assert [counts.loc["all", growth].tolist() for growth in (-300, 0, 400, 600)] == [
        [0, 1, 2],
        [1, 1, 1],
        [1, 2, 0],
        [2, 1, 0],
    ]
    assert counts.loc["long", 400].tolist() == [0, 1, 0]
    lengths = shells.groupby("length_class").length_nm.sum().to_dict()
    assert lengths == pytest.approx({"all": 2900, "short": 100, "medium": 600, "long": 2200}, abs=0.5)
