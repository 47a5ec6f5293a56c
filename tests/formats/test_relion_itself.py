"""Our conventions against RELION's own programs, where they are installed (Debian: apt install relion)."""

import re
import shutil
import subprocess

import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
from scipy.spatial.transform import Rotation

from napari_mtcryo import abinitio, io
from napari_mtcryo.core.atoms import Poses, PseudoAtoms
from napari_mtcryo.core.symmetry import point_group
from napari_mtcryo.io.orientations import write_orientations

pytestmark = pytest.mark.skipif(not shutil.which("relion_project"), reason="RELION is not installed")
BOX, PIXEL_NM = 48, 0.5
ATOMS = PseudoAtoms(np.random.default_rng(0).normal(0, 1.8, (12, 3)), np.ones(12), 0.7)


@pytest.fixture
def relion(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    io.write_volume("map.mrc", ATOMS.render(BOX, PIXEL_NM))
    return lambda command: (
        subprocess.run(f"relion_{command}".split(), capture_output=True, text=True, check=True).stdout
    )


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


def test_relion_projects_our_map_as_our_orientations_say(relion, tmp_path):
    rng = np.random.default_rng(1)
    poses = Poses(Rotation.random(8, rng=rng).as_matrix(), rng.uniform(-2, 2, (8, 2)))
    names = [f"{number}@classes.mrcs" for number in range(1, 9)]
    write_orientations(tmp_path / "a.star", names, poses, np.ones((2, 8)), BOX, 10 * PIXEL_NM, ["a remark"])
    relion("project --i map.mrc --ang a.star --o theirs")
    assert min(map(correlation, ATOMS.project(poses, BOX, PIXEL_NM), mrcfile.read("theirs.mrcs"))) > 0.999


@pytest.mark.parametrize("name", ["C3", "D2", "D7", "T", "O", "I"])
def test_the_point_groups_are_relions(relion, name):
    printed = relion(f"refine --sym {name} --print_symmetry_ops")
    theirs = np.array([block.split()[:9] for block in re.split(r"R\(\d+\)=", printed)[1:]], float).reshape(-1, 3, 3)
    ours = point_group(name)[:, ::-1, ::-1]
    assert len(theirs) == len(ours) and np.abs(theirs[:, None] - ours).max(axis=(2, 3)).min(axis=0).max() < 1e-3


def test_particles_with_relions_ctf_give_their_class_back(relion):
    rng, count = np.random.default_rng(2), 40
    optics = {"OpticsGroup": 1, "OpticsGroupName": "a", "Voltage": 200, "SphericalAberration": 2.7}
    optics |= {"AmplitudeContrast": 0.1, "ImagePixelSize": 10 * PIXEL_NM, "ImageSize": BOX, "ImageDimensionality": 2}
    particles = {"AngleRot": 0.0, "AngleTilt": 0.0, "ClassNumber": 1, "OpticsGroup": 1}
    particles |= {name: rng.uniform(-180, 180, count) for name in ("AnglePsi", "DefocusAngle")}
    particles |= {name: rng.uniform(-15, 15, count) for name in ("OriginXAngst", "OriginYAngst")}
    particles |= {"DefocusU": rng.uniform(30_000, 40_000, count), "DefocusV": rng.uniform(10_000, 15_000, count)}
    tables = {"optics": pd.DataFrame([optics]), "particles": pd.DataFrame(particles)}
    starfile.write({name: table.add_prefix("rln") for name, table in tables.items()}, "a.star")
    relion("project --i map.mrc --ang a.star --ctf --o theirs")
    found = abinitio.deconvolve_particles(io.read_classes("theirs.star").content, 1e-6)
    assert correlation(found.images[0], ATOMS.render(BOX, PIXEL_NM).data.sum(axis=0)) > 0.98
