"""RELION's files: its poses, its lists of classes, and its particles with their CTFs."""

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
from scipy import fft, ndimage, optimize
from scipy.spatial.transform import Rotation

from napari_mtcryo.abinitio import deconvolve, deconvolve_particles, fit_atoms
from napari_mtcryo.core.atoms import Poses
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io.class_stacks import read_classes
from napari_mtcryo.io.orientations import write_orientations
from napari_mtcryo.simulate.classes import class_averages

ANGLES = ["rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi"]


def test_poses_are_written_as_relion_projects(shared, tmp_path):
    """The poses under which our atoms look like RELION's projections must be written as RELION's numbers."""
    table = starfile.read(shared("formats/rln_proj_65_shifted.star"))["particles"]
    images = mrcfile.read(shared("formats/rln_proj_65_shifted.mrcs"))[:, 1:, 1:]  # an odd box is off by one
    density = mrcfile.read(shared("maps/ribosome_70s.mrc"))
    origins = table[["rlnOriginX", "rlnOriginY"]].to_numpy()
    rotations = Rotation.from_euler("ZYZ", table[ANGLES].to_numpy(copy=True), degrees=True).inv().as_matrix()
    poses = Poses(rotations[:, ::-1, ::-1], -0.5 * origins[:, ::-1])
    bright, dark = (fit_atoms(Volume(sign * density, 0.5), 400, steps=10).project(poses, 64, 0.5) for sign in (1, -1))
    for ours, theirs in zip(bright - dark, images):
        match = fft.ifft2(fft.fft2(ours) * fft.fft2(theirs).conj()).real / np.linalg.norm(ours) / np.linalg.norm(theirs)
        assert match.argmax() == 0
        assert match.max() > 0.7

    write_orientations(tmp_path / "a.star", list(table["rlnImageName"]), poses, np.ones((2, 4)), 64, 5.0)
    written = starfile.read(tmp_path / "a.star")["particles"]
    assert written[ANGLES].to_numpy() % 360 == pytest.approx(table[ANGLES].to_numpy(), abs=1e-3)
    assert written[["rlnOriginXAngst", "rlnOriginYAngst"]].to_numpy() == pytest.approx(5 * origins)


def test_awkward_names_stay_one_value(tmp_path):
    names, poses = ["1@my classes.mrcs", "2@it's\n#data_\"x.mrcs"], Poses(np.array([np.eye(3)] * 2), np.zeros((2, 2)))
    write_orientations(tmp_path / "a.star", names, poses, np.full((2, 2), np.nan), 64, 5.0)
    written = starfile.read(tmp_path / "a.star")["particles"]
    assert written["rlnImageName"].tolist() == [names[0], "2@it_s__data__x.mrcs"]
    assert written["rlnAccuracyRotations"].tolist() == [999, 999]


@pytest.mark.parametrize("stack", ["Class2D/job008/run_classes.mrcs", "Select/job009/run_classes.mrcs"])
def test_selection_finds_its_stack_in_the_project_or_beside_it(planted, write_stack, tmp_path, stack):
    images, star = planted[1].images, tmp_path / "Select/job009/class_averages.star"
    write_stack(images, name=stack)
    star.parent.mkdir(parents=True, exist_ok=True)
    names = [f"{number:06d}@Class2D/job008/run_classes.mrcs" for number in (7, 2, 12)]
    starfile.write(pd.DataFrame({"rlnReferenceImage": names, "rlnClassDistribution": [0.5, 0.2, 0.1]}), star)
    found = read_classes(star, 3.0)
    assert (found.names, found.content.pixel_size_nm, found.content.shares[1]) == (names, 0.3, 0.2)
    assert np.array_equal(found.content.images, images[[6, 1, 11]])
    with pytest.raises(InputError, match="--pixel-size-angstrom"):
        read_classes(star)
    write_stack(images[:8], name=stack)
    with pytest.raises(InputError, match="image 12 is listed"):
        read_classes(star, 3.0)
    (tmp_path / stack).unlink()
    with pytest.raises(InputError, match="Put that stack beside it"):
        read_classes(star, 3.0)


def test_a_3d_model_star_is_refused(shared):
    with pytest.raises(InputError, match="3D maps"):
        read_classes(shared("formats/sample_data_model.star"))


def test_deconvolution_is_the_least_squares_solution():
    rng, size, smoothness = np.random.default_rng(0), 12, 0.05
    image, squared = rng.normal(0.3, 1, (size, size)), fft.fftfreq(size)[:, None] ** 2 + fft.rfftfreq(size) ** 2
    transfer, units = np.sin(0.3 + 25 * squared), np.eye(size**2).reshape(-1, size, size)
    rows = [
        fft.irfft2(fft.rfft2(units) * transfer),
        *(smoothness**0.5 * (np.roll(units, 1, axis) - units) for axis in (1, 2)),
    ]
    design = np.hstack([row.reshape(size**2, -1) for row in rows]).T
    expected = optimize.nnls(design, np.pad(image.ravel(), (0, 2 * size**2)))[0]
    assert deconvolve(image[None], transfer, smoothness).ravel() == pytest.approx(expected, abs=0.01)


@pytest.fixture
def particles(planted, write_stack, tmp_path):
    """Return a data.star of turned, shifted and astigmatic copies of eight projections, and those projections."""
    rng, count, pixel = np.random.default_rng(0), 240, 6.0
    clean = class_averages(planted[0], 8, 48, snr=1e9, seed=1)[0].images
    table = pd.DataFrame(
        {
            "rlnImageName": [f"{row // 2 + 1:06d}@Extract/{row % 2}.mrcs" for row in range(count)],
            "rlnClassNumber": 2 * rng.integers(8, size=count) + 1,
            "rlnAnglePsi": rng.uniform(-180, 180, count),
            "rlnOriginXAngst": rng.uniform(-12, 12, count),
            "rlnOriginYAngst": rng.uniform(-12, 12, count),
            "rlnDefocusU": rng.uniform(30_000, 60_000, count),
            "rlnDefocusV": rng.uniform(10_000, 25_000, count),
            "rlnDefocusAngle": rng.uniform(0, 180, count),
            "rlnOpticsGroup": 1,
        }
    )
    y, x = np.meshgrid(*[fft.fftfreq(48, pixel)] * 2, indexing="ij")
    images = []
    for row in table.itertuples():
        back = Rotation.from_euler("z", row.rlnAnglePsi, degrees=True).as_matrix()[1::-1, 1::-1]
        origin = np.array([row.rlnOriginYAngst, row.rlnOriginXAngst]) / pixel
        image = ndimage.affine_transform(clean[row.rlnClassNumber // 2], back, 24 + back @ (origin - 24))
        along = np.cos(np.arctan2(y, x) - np.radians(row.rlnDefocusAngle)) ** 2
        defocus, squared = row.rlnDefocusU * along + row.rlnDefocusV * (1 - along), x**2 + y**2
        phase = np.pi * 0.019687 * defocus * squared - np.pi / 2 * 2.7e7 * 0.019687**3 * squared**2
        images.append(fft.ifft2(fft.fft2(image) * (0.99**0.5 * np.sin(phase) + 0.1 * np.cos(phase))).real)
    images = np.array(images) + rng.normal(0, np.std(images), np.shape(images))
    for stack in range(2):
        write_stack(images[stack::2], name=f"Extract/{stack}.mrcs")
    optics = {
        "OpticsGroup": 1,
        "Voltage": 300,
        "SphericalAberration": 2.7,
        "AmplitudeContrast": 0.1,
        "ImagePixelSize": pixel,
    }
    path = tmp_path / "run_data.star"
    starfile.write({"optics": pd.DataFrame([optics]).add_prefix("rln"), "particles": table}, path)
    return path, clean


def test_particles_are_deconvolved_with_their_ctfs(particles, mtcryo, tmp_path):
    path, clean = particles
    classes = deconvolve_particles(read_classes(path).content, smoothness=0.5)
    assert classes.images.min() == 0
    assert np.linalg.norm(classes.images[::2] - clean) < 0.12 * np.linalg.norm(clean)
    assert not classes.images[1::2].any()  # so that classes keep RELION's numbers

    assert (
        mtcryo("initial-model", path, "-o", tmp_path / "out", "--starts", 2, "--steps", 100, "--smoothness", 0.5)[0]
        == 0
    )
    name = starfile.read(tmp_path / "out/orientations.star")["particles"]["rlnImageName"][0]
    assert np.array_equal(mrcfile.read(name.split("@")[1]), classes.images)


def test_particles_without_classes_are_refused(particles):
    blocks = starfile.read(particles[0])
    starfile.write(blocks | {"particles": blocks["particles"].drop(columns="rlnClassNumber")}, particles[0])
    with pytest.raises(InputError, match="no rlnClassNumber"):
        read_classes(particles[0])
    starfile.write(blocks | {"particles": blocks["particles"].assign(rlnClassNumber=0)}, particles[0])
    with pytest.raises(InputError, match="in class 0"):
        read_classes(particles[0])
