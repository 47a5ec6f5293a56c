"""Whole runs on planted structures and on public classes."""

from dataclasses import replace

import mrcfile
import numpy as np
import pytest
from scipy import ndimage

from napari_mtcryo.abinitio import (
    InitialModelParameters,
    Stop,
    align_maps,
    initial_model,
    pose_errors_deg,
    schedule,
)
from napari_mtcryo.abinitio.interleave import interleaved
from napari_mtcryo.abinitio.parameters import SaveOptions
from napari_mtcryo.abinitio.rotations import angles_deg
from napari_mtcryo.core.atoms import PseudoAtoms
from napari_mtcryo.core.classes import ClassAverages
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parallel import cores
from napari_mtcryo.core.symmetry import point_group
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.io import read_volume
from napari_mtcryo.io.class_stacks import image_names
from napari_mtcryo.simulate.classes import class_averages, protein
from napari_mtcryo.workflows.initial_model import save_model


def quick(**others):
    return InitialModelParameters(**{"starts": 2, "steps": 200} | others)


def errors(model, truth):
    return pose_errors_deg(model.poses.rotations, truth.rotations[model.used], model.symmetry)


def test_stated_uncertainty_covers_the_truth_nine_times_in_ten():
    covered = []
    for seed, snr, halo in [(1, 1.0, 0.5), (5, 1.0, 0.0)]:
        classes, truth = class_averages(protein(seed), 25, 44, snr, halo, seed)
        model = initial_model(classes, quick(steps=None))
        assert model.settled
        covered += list(errors(model, truth) < model.uncertainty_deg)
    assert len(covered) == 50
    assert 0.78 <= np.mean(covered) <= 0.985


def test_a_rod_is_solved():
    rng = np.random.default_rng(4)
    lumps = np.c_[np.linspace(-10, 10, 60), np.repeat(rng.normal(0, 0.8, (15, 2)), 4, 0)] + rng.normal(0, 0.5, (60, 3))
    classes, truth = class_averages(PseudoAtoms(lumps, np.full(60, 1 / 60), 0.45), 16, 48, snr=4)
    model = initial_model(classes, quick(starts=4))
    assert np.median(errors(model, truth)) < 3


def test_unstated_symmetry_leaves_the_map_settled_and_the_poses_ambiguous():
    model = initial_model(class_averages(protein(2, "C3"), 14, 40, snr=8, seed=2)[0], quick(starts=5))
    assert model.settled
    assert len(model.ambiguous) > 5
    assert model.uncertainty_deg[np.isin(model.used, model.ambiguous)].min() > 100
    assert "more symmetry than C1" in " ".join(model.notes())


def test_map_spread_and_other_hand(planted):
    atoms, classes, truth = planted
    model = initial_model(classes, quick())
    assert errors(model, truth).mean() < 2
    density, spread = model.map().data, model.spread_map().data
    assert align_maps(model.map(), atoms.render(40, classes.pixel_size_nm)).correlation > 0.97
    assert 0 < spread[density > 0.3 * density.max()].mean() < 0.1 * density.max()
    assert density.sum() == pytest.approx(classes.images.sum((1, 2)).mean(), rel=0.15)
    assert model.map(64, 4.0).data.sum() * 4.0**2 == pytest.approx(
        density.sum() * model.pixel_size_angstrom**2, rel=0.01
    )

    other = model.mirrored()
    assert other.map().data[1:, 1:, 1:] == pytest.approx(density[:0:-1, :0:-1, :0:-1], abs=1e-5)
    assert other.atoms.project(other.poses, 40, 0.7) == pytest.approx(
        model.atoms.project(model.poses, 40, 0.7), abs=1e-6
    )

    assert np.array_equal(initial_model(classes, quick()).map().data, density)


@pytest.mark.parametrize("symmetry", ["C4", "T"])
def test_symmetry(symmetry):
    classes, truth = class_averages(protein(2, symmetry), 8, 40, snr=4, seed=2)
    model = initial_model(classes, quick(symmetry=symmetry, starts=4))
    assert errors(model, truth).mean() < 2
    density, turn = model.map().data, point_group(symmetry)[-1]
    turned = ndimage.affine_transform(density, turn, 20 - turn @ np.full(3, 20))
    assert np.corrcoef(turned.ravel(), density.ravel())[0, 1] > 0.995


@pytest.mark.parametrize("role", ["start", "prior"])
def test_given_map_sets_frame_and_hand(planted, role):
    atoms, classes, truth = planted
    model = initial_model(classes, quick(), **{role: replace(atoms, sigma_nm=1.3).render(24, 1.2)})
    assert angles_deg(model.poses.rotations, truth.rotations).mean() < 6
    with pytest.raises(InputError, match="Check the voxel size"):
        initial_model(classes, quick(), **{role: Volume(atoms.render(24, 1.2).data, 0.12)})


def test_gibbs_ensemble_of_classes_with_halos(planted):
    atoms, (classes, truth) = planted[0], class_averages(planted[0], 12, 40, snr=100, halo=0.6)
    model = initial_model(classes, quick(method="gibbs", steps=100, points=3000))
    assert len(model.ensemble) == 50
    assert errors(model, truth).mean() < 2
    assert align_maps(model.map(), atoms.render(40, classes.pixel_size_nm)).correlation > 0.95


def test_papers_schedule_shortened(monkeypatch):
    monkeypatch.setattr(schedule, "ROUNDS", 14)
    monkeypatch.setattr(schedule, "ROUND_STEPS", 15)
    classes, truth = class_averages(protein(5), 16, 40, snr=1e6, seed=1)
    sizes = {}
    model = initial_model(
        classes,
        quick(method="paper", atoms=400, points=3000),
        progress=lambda step: step.preview and sizes.update({step.stage: step.preview.atoms.sigma_nm}),
    )
    assert np.median(errors(model, truth)) < 2
    assert sizes["Gibbs sampling"] < sizes["Initial stage"]
    assert "No second start" in model.summary()


def test_stopping_keeps_the_state_and_says_so(planted):
    def stop(step):
        raise Stop

    model = initial_model(planted[1], quick(), chosen=range(2, 12), progress=stop)
    assert model.used.tolist() == list(range(2, 12))
    assert model.map().data.max() > 0
    assert "stopped" in model.doubts[0]
    assert "NOT SETTLED" in model.summary()


def test_a_stop_is_heeded_before_any_start_has_ended(planted, tmp_path):
    steps = []

    def stop(step):
        steps.append(step)
        raise Stop

    model = initial_model(planted[1], quick(), progress=stop)
    assert [step.preview is None for step in steps] == [True] * (len(steps) - 1) + [False]
    assert "0 of 2 starts" in steps[-1].stage

    # A second save leaves no file of the first behind, unless it is an input.
    save_model(model, tmp_path, planted[1], quick())
    stack = tmp_path / "classes.mrcs"
    names = image_names(stack, 12)
    save_model(model, tmp_path, names, quick(), SaveOptions(atoms_format="pdb"), [stack])
    assert ([path.name for path in tmp_path.glob("atoms.*")], stack.exists()) == (["atoms.pdb"], True)
    save_model(model, tmp_path, names, quick())
    assert ([path.name for path in tmp_path.glob("atoms.*")], stack.exists()) == (["atoms.cif"], False)


def test_interleaved_runs_keep_their_order_and_wait_for_the_caller():
    made = []

    def run(length):
        for value in range(length):
            made.append(value)
            yield value

    lengths = [3, 0, 5, 1] * cores()
    found = list(interleaved(map(run, lengths)))
    assert sorted(found, key=lambda pair: pair[0]) == [(k, value) for k, n in enumerate(lengths) for value in range(n)]
    made.clear()
    pieces = interleaved(map(run, [50] * 4 * cores()))
    next(pieces)
    pieces.close()
    assert len(made) == cores()


def test_unrelated_classes_are_not_presented_as_settled():
    images = np.concatenate([class_averages(protein(seed), 1, 40, snr=10, seed=seed)[0].images for seed in range(8)])
    assert not initial_model(ClassAverages(images, 0.7), quick()).settled


def test_real_galactosidase(shared):
    classes = ClassAverages(mrcfile.read(shared("classes/betagal.mrcs")), 0.354)
    model = initial_model(classes, quick(symmetry="D2", starts=4))
    assert align_maps(model.map(), read_volume(shared("maps/betagal.mrc")), 30).correlation > 0.95
