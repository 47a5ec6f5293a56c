"""`mtcryo initial-model` on classes as users bring them."""

import json

import gemmi
import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_mtcryo.simulate.classes import class_averages, protein

QUICK = "--starts", 2, "--steps", 100


def reprojections(folder, hand=""):
    """Project the written map at the written poses, by RELION's convention and scipy alone."""
    with mrcfile.open(folder / f"model{hand}.mrc") as file:
        density, voxel = file.data.copy(), float(file.voxel_size.x)
    centre, images = np.full(3, len(density) // 2), {}
    for row in starfile.read(folder / f"orientations{hand}.star")["particles"].itertuples():
        back = Rotation.from_euler("ZYZ", [row.rlnAngleRot, row.rlnAngleTilt, row.rlnAnglePsi], degrees=True)
        back, origin = back.as_matrix()[::-1, ::-1], np.array([0, row.rlnOriginYAngst, row.rlnOriginXAngst]) / voxel
        turned = ndimage.affine_transform(density, back, centre + back @ (origin - centre), order=1)
        images[int(row.rlnImageName.split("@")[0]) - 1] = turned.sum(0)
    return images


@pytest.mark.filterwarnings("ignore:Data array contains NaN")
def test_untidy_dark_off_centre_classes_in_a_stack_named_mrc(planted, write_stack, mtcryo, tmp_path):
    rng, clean = np.random.default_rng(0), class_averages(planted[0], 14, 36, snr=1e9, seed=4)[0]
    good = np.array([np.roll(np.pad(image, 6), rng.integers(-6, 7, 2), (0, 1)) for image in clean.images])
    junk = np.pad(class_averages(protein(8, "D3"), 1, 36, snr=1e9)[0].images, ((0, 1), (6, 6), (6, 6)))
    images = np.concatenate([good, junk, np.zeros((2, 48, 48))])
    images[:16] = 7 - images[:16] + rng.normal(0, 0.4, (16, 48, 48))
    images[17, 3, 3] = np.nan
    stack, out = write_stack(images, name="J12_class_averages.mrc"), tmp_path / "out"
    pixel = 10 * clean.pixel_size_nm
    status, _, message = mtcryo("initial-model", stack, "-o", out, "--pixel-size-angstrom", pixel, *QUICK)

    assert status == 0
    for said in (
        "inverted",
        "off centre",
        "junk: class 15.",
        "only noise: class 16.",
        "empty: class 17.",
        "finite: class 18.",
    ):
        assert said in message
    for hand in ("", "_other_hand"):
        projected = reprojections(out, hand)
        assert list(projected) == list(range(14))
        assert min(np.corrcoef(projected[k].ravel(), good[k].ravel())[0, 1] for k in projected) > 0.97
    record = json.loads((out / "run.json").read_text(encoding="utf-8"))["estimated"]
    assert (record["settled"], record["inverted"], record["classes"][14]["set_aside"]) == (True, True, "junk")
    assert mrcfile.validate(out / "model.mrc")


def test_model_star_to_a_map_of_another_box(planted, write_stack, mtcryo, tmp_path):
    classes, out, star = planted[1], tmp_path / "out", tmp_path / "Class2D/job008/run_it025_model.star"
    write_stack(classes.images, name="Class2D/job008/run_it025_classes.mrcs")
    names = [f"{number:06d}@Class2D/job008/run_it025_classes.mrcs" for number in range(1, 13)]
    table = pd.DataFrame({"rlnReferenceImage": names, "rlnClassDistribution": [0.1] * 11 + [0]})
    general = {"rlnReferenceDimensionality": 2, "rlnPixelSize": 10 * classes.pixel_size_nm}
    starfile.write({"model_general": general, "model_classes": table}, star)
    options = "--map-box", 64, "--map-pixel-size-angstrom", 4.5, "--atoms-format", "pdb", "--select", "1-4, 6-12"
    assert mtcryo("initial-model", star, "-o", out, *options, *QUICK)[0] == 0

    assert starfile.read(out / "orientations.star")["particles"]["rlnImageName"].tolist() == names[:4] + names[5:11]
    with mrcfile.open(out / "model.mrc") as file:
        density = file.data.copy()
        assert (density.shape, float(file.voxel_size.x)) == ((64, 64, 64), 4.5)
    positions = np.array([site.atom.pos.tolist() for site in gemmi.read_structure(str(out / "atoms.pdb"))[0].all()])
    assert np.median(ndimage.map_coordinates(density, positions.T[::-1] / 4.5, order=1)) > 0.2 * density.max()
    assert positions.mean(0) == pytest.approx(32 * 4.5, abs=4)


def test_one_view_is_marked_undetermined(planted, write_stack, mtcryo, tmp_path):
    rng, view = np.random.default_rng(0), class_averages(planted[0], 1, 40, snr=1e9)[0].images[0]
    images = np.array([ndimage.rotate(view, 47 * turn, reshape=False) for turn in range(8)])
    stack = write_stack(images + rng.normal(0, 0.4, images.shape), 7.0)
    status, text, message = mtcryo("initial-model", stack, "-o", tmp_path / "out", *QUICK)
    assert (status, "NOT SETTLED" in text, "undetermined" in message) == (3, True, True)
    assert "uncertain by" not in text
    assert "NOT SETTLED" in (tmp_path / "out/orientations.star").read_text(encoding="utf-8")
    assert len(gemmi.read_structure(str(tmp_path / "out/atoms.cif"))[0][0]) >= 100


@pytest.mark.parametrize(
    ("cut", "pixel", "options", "cause"),
    [
        (np.s_[:], 0.0, (), "--pixel-size-angstrom"),
        (np.s_[:], 1.0, (), "--pixel-size-angstrom"),
        (np.s_[:], 7.0, ("--pixel-size-angstrom", "nan"), "cannot be meant"),
        (np.s_[:2], 7.0, (), "at least 3"),
        (np.s_[:, :30], 7.0, (), "square"),
        (np.s_[:], 7.0, ("--select", "3-40"), "1 to 12"),
        (np.s_[:], 7.0, ("--select", "5-3"), "--select"),
        (np.s_[:], 7.0, ("--symmetry", "H3"), "symmetry"),
        (np.s_[:], 7.0, ("--diameter-angstrom", 2000), "does not suit"),
        (np.s_[:], 7.0, ("--map-pixel-size-angstrom", 0.2), "--map-box"),
    ],
)
def test_bad_input_gets_a_message_and_no_result(planted, write_stack, mtcryo, tmp_path, cut, pixel, options, cause):
    stack = write_stack(planted[1].images[cut], pixel)
    status, text, message = mtcryo("initial-model", stack, "-o", tmp_path / "out", *options)
    assert (status, cause in text + message, (tmp_path / "out").exists()) == (2, True, False)


def test_an_input_is_never_overwritten(planted, write_stack, mtcryo, tmp_path):
    status, _, message = mtcryo("initial-model", write_stack(planted[1].images, 7.0, "model.mrc"), "-o", tmp_path)
    assert (status, "also an input" in message) == (2, True)


def test_another_commands_results_are_left_alone(planted, write_stack, mtcryo, tmp_path):
    (tmp_path / "run.json").write_text('{"command": "measure"}', encoding="utf-8")
    status, _, message = mtcryo("initial-model", write_stack(planted[1].images, 7.0), "-o", tmp_path)
    assert (status, "another folder" in message) == (2, True)


def test_a_persons_own_map_is_left_alone(planted, write_stack, mtcryo, tmp_path):
    (tmp_path / "model.mrc").write_bytes(b"mine")
    status, _, message = mtcryo("initial-model", write_stack(planted[1].images, 7.0), "-o", tmp_path)
    assert (status, "would be lost" in message, (tmp_path / "model.mrc").read_bytes()) == (2, True, b"mine")
