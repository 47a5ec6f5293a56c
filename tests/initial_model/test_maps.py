"""Aligning maps, and fitting atoms to one."""

import json

import mrcfile
import numpy as np
import pytest
from scipy import fft
from scipy.spatial.transform import Rotation

from napari_mtcryo.abinitio import align_maps, fit_atoms
from napari_mtcryo.abinitio.align import shell_correlation
from napari_mtcryo.core.atoms import PseudoAtoms
from napari_mtcryo.core.volume import Volume


@pytest.mark.parametrize("hand", [1, -1])
def test_alignment_recovers_pose_hand_and_shift(planted, hand):
    atoms, matrix, shift = planted[0], hand * Rotation.random(rng=hand + 1).as_matrix(), np.array([2.0, -1.0, 3.0])
    moving = PseudoAtoms(atoms.positions_nm @ matrix.T + shift, atoms.weights, atoms.sigma_nm).render(56, 0.55)
    result = align_maps(Volume(40 * moving.data[2:] + 5, 0.55, moving.to_nm([2, 0, 0])), atoms.render(40, 0.7))
    assert result.matrix == pytest.approx(matrix, abs=0.01)
    assert result.shift_nm == pytest.approx(shift, abs=0.05)
    assert result.mirrored == (hand < 0)
    assert result.correlation > 0.998
    assert result.shell_correlation[:14].min() > 0.99


def test_shell_correlation_against_the_full_spectrum():
    first, noise = np.random.default_rng(0).normal(size=(2, 15, 15, 15))
    a, b = fft.fftn(first), fft.fftn(first + noise)
    shell = np.rint(np.linalg.norm(np.meshgrid(*[fft.fftfreq(15, 1 / 15)] * 3), axis=0))
    pairs = [(a[shell == number], b[shell == number]) for number in range(1, 8)]
    expected = [np.vdot(u, v).real / np.linalg.norm(u) / np.linalg.norm(v) for u, v in pairs]
    assert shell_correlation(first, first + noise) == pytest.approx(expected)


def test_command_reports_where_the_maps_part(planted, write_stack, mtcryo, tmp_path):
    density = planted[0].render(40, 0.7).data
    fine = np.linalg.norm(np.meshgrid(*[fft.fftfreq(40, 7.0)] * 3), axis=0) > 1 / 30
    spoilt = fft.ifftn(np.where(fine, -1, 1) * fft.fftn(density)).real
    moving, reference = write_stack(spoilt[::-1], name="a.mrc"), write_stack(density, 7.0, "b.mrc")
    status, _, message = mtcryo("align-maps", moving, reference)
    assert (status, "--voxel-size-angstrom" in message) == (2, True)
    assert mtcryo("align-maps", moving, reference, "-o", reference, "--voxel-size-angstrom", 7)[0] == 2

    options = "--voxel-size-angstrom", 7, "--resolution-angstrom", 35, "-o", tmp_path / "c.mrc"
    status, text, _ = mtcryo("align-maps", moving, reference, *options)
    assert (status, "other hand" in text) == (0, True)
    assert float(text.split("falls to 0.5 at ")[1].split()[0]) == pytest.approx(30, abs=2)
    assert json.loads((tmp_path / "c.mrc.json").read_text())["estimated"]["correlation"] > 0.995
    assert np.corrcoef(mrcfile.read(tmp_path / "c.mrc").ravel(), spoilt.ravel())[0, 1] > 0.995
    status, _, message = mtcryo("align-maps", write_stack(0 * density, 7.0, "blank.mrc"), reference)
    assert (status, "blank.mrc holds no density" in message) == (2, True)


def test_more_atoms_fit_a_map_better_and_are_smaller(planted):
    density = PseudoAtoms(planted[0].positions_nm + np.array([1, 0, -2]), planted[0].weights, 0.6).render(48, 0.6)
    fits = [fit_atoms(density, count) for count in (10, 50, 300)]
    likeness = [np.corrcoef(atoms.render(48, 0.6).data.ravel(), density.data.ravel())[0, 1] for atoms in fits]
    assert likeness[0] < likeness[1] < 0.99 < likeness[2]
    assert fits[0].sigma_nm > fits[1].sigma_nm > fits[2].sigma_nm
