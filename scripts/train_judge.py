"""Remake `judge.npz`, the weights with which the tracer tells tubes from clutter. It sees simulated data only.

    python scripts/train_judge.py simulate FOLDER 0 960    # labelled proposals from the tomograms of these seeds
    python scripts/train_judge.py fit FOLDER               # needs torch; resumes from FOLDER/state.pt

The lines of the tracer's second pass are among the examples, so `simulate` uses the judge that is there.
Seeds that are multiples of 12 are held out, and those from 800 on are clean specimens.
"""

from pathlib import Path

import numpy as np
from cyclopts import App
from scipy.spatial import KDTree

from napari_mtcryo.core.geometry import resample, tangents
from napari_mtcryo.core.progress import silent
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.simulate import Specimen, tomogram
from napari_mtcryo.tracing import centring, device, judge, pieces
from napari_mtcryo.tracing.field import Tube, field_of, scene_of
from napari_mtcryo.tracing.linking import linked
from napari_mtcryo.tracing.parameters import TraceParameters
from napari_mtcryo.tracing.proposing import proposals
from napari_mtcryo.tracing.strands import Strands
from napari_mtcryo.tracing.tiles import Budget

app = App()
WEIGHTS = Path(judge.__file__).with_suffix(".npz")
EMBEDDING, MIX, STATE, HIDDEN = 28, 96, 32, 40


def random_specimen(seed: int) -> Specimen:
    """Return a specimen from ranges wider than those seen in practice."""
    rng = np.random.default_rng([seed, 1])

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def sometimes(chance: float, low: float, high: float) -> float:
        return rng.uniform(low, high) * (rng.random() < chance)

    cryo = rng.random() < 0.33
    diameter = rng.uniform(23, 29) if cryo else rng.uniform(18, 26)
    smoothing = sometimes(0.65, 0.8, 2.6)
    voxel = diameter / (rng.uniform(4.8, 7) if rng.random() < 0.1 else rng.uniform(7, 12))
    noise = between(0.08, 0.5) if cryo else between(0.08, 0.65) * (1 + 0.4 * smoothing)
    return Specimen(
        seed=seed,
        shape=(int(rng.integers(48, 100)), 136, 136),
        voxel_size_nm=voxel,
        tubes=int(rng.integers(5, 30) * (rng.random() < 0.93)),
        layout=rng.choice(["scattered", "fan", "bundles"], p=[0.3, 0.45, 0.25]),
        diameter_nm=diameter,
        wall_nm=rng.uniform(3.8, 6),
        flattening=sometimes(0.1 if cryo else 0.4, 0, 0.35),
        lumen=sometimes(0.4, -0.1, 0.4),
        clearing=sometimes(0.4, 0, 0.35),
        unevenness=rng.uniform(0.03, 0.35),
        mean_length_nm=between(400, 3000),
        persistence_nm=between(5000, 150_000),
        kinks_per_um=sometimes(0.2, 0, 1.5),
        texture=between(0.1, 0.45 if cryo else 0.75),
        texture_slope=rng.uniform(0.3, 3),
        grain_nm=rng.uniform(1.5, 5),
        granules_per_um3=between(500, 14_000),
        granule_density=between(0.4, 2.2),
        vesicles=int(rng.integers(0, 5)),
        sheets=int(rng.choice([0, 0, 0, 0, 1, 1, 1, 2])),
        membrane_density=between(0.5, 1.8),
        filaments=int(sometimes(0.3, 1, 9)),
        tubules=int(sometimes(0.2, 1, 3)),
        beads=int(rng.integers(0, 5)),
        vacuum_nm=sometimes(0.2, 5, 25),
        tilt_deg=rng.uniform(45, 70) if rng.random() < 0.95 else 89,
        tilt_step_deg=rng.uniform(2, 3.5) if cryo else rng.uniform(1.3, 2.5),
        dual_axis=not cryo and rng.random() < 0.6,
        misalignment_nm=sometimes(0.5, 0, 2),
        blur_nm=rng.uniform(0.3, 1.2) if cryo else rng.uniform(0.5, 2.0),
        defocus_nm=rng.uniform(2500, 9000) * cryo,
        noise=noise * (2.3 / voxel) ** 1.7,
        softening=sometimes(0.6 if cryo else 0.4, 0, 2 if cryo else 1),
        smoothing_nm=smoothing,
    )


def clean_specimen(seed: int) -> Specimen:
    """Return one with little or no clutter, noise or wedge, in which a tube's own fringes are what misleads."""
    spec, rng = random_specimen(seed), np.random.default_rng([seed, 3])
    share = rng.choice([0, 0.1, 0.4])
    changes = {"texture": 1e-4 + share * spec.texture, "noise": rng.choice([0, 0.3, 1]) * spec.noise, "vacuum_nm": 0}
    changes |= {"granules_per_um3": share * spec.granules_per_um3, "tubes": int(rng.choice([1, 3, 8, 25]))}
    changes |= dict.fromkeys(["vesicles", "sheets", "filaments", "tubules", "beads"], 0) if share < 0.2 else {}
    changes |= {"tilt_deg": 89.0, "tilt_step_deg": 1.0, "dual_axis": False} if rng.random() < 0.4 else {}
    return spec.model_copy(update=changes)


def example(seed: int) -> dict[str, np.ndarray]:
    """Trace one tomogram as far as the judge, and label each node from the truth."""
    clean, rng = seed >= 800, np.random.default_rng([seed, 2])
    spec = clean_specimen(seed) if clean else random_specimen(seed)
    volume, truth = tomogram(spec)
    data, first = np.array(volume.data), int(rng.integers(0, 8))
    last = (
        first + int(rng.integers(12, 30))
        if rng.random() < (0.2 if clean else 0.08)
        else len(data) - int(rng.integers(0, 8))
    )
    blank = int(rng.integers(3, 25)) * (rng.random() < 0.12)
    data[:, :, :blank] = rng.integers(-128, 128)
    volume = Volume(data[first:last], spec.voxel_size_nm, volume.to_nm((first, 0, 0)))
    ring, inverted = spec.diameter_nm - spec.wall_nm, rng.random() < (0.45 if clean else 0.08)
    tube = Tube(
        ring * np.exp(rng.uniform(-0.75 if clean else -0.4, 0.45) if inverted else rng.normal(0, 0.09)),
        1 if inverted else -1,
    )
    budget = Budget(device.cpu())
    scene = scene_of(volume, TraceParameters(diameter_nm=spec.diameter_nm), budget, silent)
    field = field_of(scene, tube, budget, silent)
    batches = proposals(field, field.seed_threshold, np.zeros_like(field.score.data))
    strands = Strands.of([path for batch, _ in batches for path in batch.paths])
    kept = pieces.apart(field, pieces.stretches(field, pieces.judged(field, strands), level=-1.5))
    chains, alone = linked(kept.strands, tube.ring_nm)
    again = Strands.of(chains.paths + kept.strands.take(alone).paths).extended(pieces.REACH_IN_RINGS * tube.ring_nm)
    strands = centring.within_bounds(field, centring.centred(field, Strands.of(strands.paths + again.paths)))

    axes = centring.frames(field, strands)
    paths = [resample(path, 0.5) for path in truth.paths if not inverted] or [np.array([[-1e4] * 3, [-2e4] * 3])]
    distance, nearest = KDTree(np.vstack(paths)).query(strands.points)
    along, to_axis = np.vstack([tangents(path) for path in paths])[nearest], np.vstack(paths)[nearest] - strands.points
    aligned = abs((along * axes[:, 0]).sum(axis=1)) > 0.92
    beyond = abs((to_axis * along).sum(axis=1)) > 2
    on_tube = (distance < 0.4 * ring) & aligned & ~beyond & (strands.points[:, 2] >= blank * spec.voxel_size_nm)
    weight = 1.0 * (on_tube | beyond | ~aligned | (distance > 0.55 * ring))
    offsets = np.einsum("nj,nkj->nk", to_axis, axes[:, 1:]) * 10 / tube.ring_nm * on_tube[:, None]
    targets = np.column_stack([on_tube, offsets, weight]).astype(np.float32)
    return {
        "inputs": judge.features(field, strands, axes).astype(np.float16),
        "targets": targets,
        "offsets": strands.offsets,
    }


@app.command
def simulate(folder: Path, start: int, stop: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(start, stop):
        if not (folder / f"{seed}.npz").exists():
            np.savez(folder / f"{seed}.npz", **example(seed))


def batch(
    lines: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Strands]:
    """Join lines, each mirrored, reversed and cut short at random."""
    inputs, targets = [], []
    for values, wanted in lines:
        mirror, step = rng.integers(4), rng.choice([1, -1])
        span = slice(rng.integers(len(values) - 3) * (rng.random() < 0.1), None)
        inputs.append(values[::step][span][:, MIRRORS[mirror]])
        targets.append(wanted[::step][span] * np.array([1, 1 - 2 * (mirror % 2), 1 - 2 * (mirror // 2), 1], np.float32))
    offsets = np.cumsum([0, *map(len, inputs)])
    return np.vstack(inputs), np.vstack(targets), Strands(np.zeros((offsets[-1], 3)), offsets)


MIRRORS = [
    np.r_[abs(judge.SECTION[:, None] - image).argmin(axis=0), len(image) + np.arange(7)]
    for image in (judge.SECTION, -judge.SECTION.conj(), judge.SECTION.conj(), -judge.SECTION)
]


@app.command
def fit(folder: Path, epochs: int = 14, output: Path = WEIGHTS) -> None:
    import torch

    torch.manual_seed(0)
    sets: tuple[list, list] = [], []
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as stored:
            cuts = stored["offsets"][1:-1]
            pairs = zip(np.split(stored["inputs"], cuts), np.split(stored["targets"], cuts))
            sets[int(path.stem) % 12 == 0].extend(pair for pair in pairs if len(pair[0]) > 3)
    training, held_out = sets
    shapes = {
        "embed": (len(MIRRORS[0]), EMBEDDING),
        "mix": (4 * EMBEDDING, MIX),
        "mix_bias": (MIX,),
        "narrow": (MIX, STATE),
    }
    for layer in range(len(judge.DILATIONS)):
        shapes |= {f"wide{layer}": (3 * STATE, HIDDEN), f"bias{layer}": (HIDDEN,), f"back{layer}": (HIDDEN, STATE)}
    shapes |= {"out": (STATE, 3), "out_bias": (3,)}
    weights = {name: (torch.randn(shape) * 0.6 / shape[0] ** 0.5).requires_grad_() for name, shape in shapes.items()}
    optimiser, done = torch.optim.AdamW(weights.values(), weight_decay=0.05), 0
    if (folder / "state.pt").exists():
        done, saved, moments = torch.load(folder / "state.pt", weights_only=True)
        optimiser.load_state_dict(moments)
        for name, tensor in weights.items():
            tensor.data = saved[name].data

    def losses(lines: list, rng: np.random.Generator) -> torch.Tensor:
        inputs, targets, strands = batch(lines, rng)
        wanted, outputs = (
            torch.from_numpy(targets),
            judge.network(weights, torch.from_numpy(inputs).float(), strands, torch.cat),
        )
        on_tube, weight = wanted[:, 0], wanted[:, 3]
        wrong = torch.nn.functional.binary_cross_entropy_with_logits(outputs[:, 0], on_tube, weight)
        off_axis = (((outputs[:, 1:] - wanted[:, 1:3]) ** 2).sum(1) + 0.1).sqrt() * on_tube
        return torch.stack([wrong, 0.25 * off_axis.mean(), (((outputs[:, 0] > 0) != on_tube) * weight).mean()])

    for epoch in range(done, epochs):
        rng = np.random.default_rng(epoch)
        groups = np.array_split(rng.permutation(len(training)), len(training) // 48)
        for number, group in enumerate(groups):
            share = (epoch + number / len(groups)) / epochs
            optimiser.param_groups[0]["lr"] = 3e-3 * min(30 * share + 0.02, 1 - share)
            optimiser.zero_grad()
            losses([training[k] for k in group], rng)[:2].sum().backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimiser.step()
        with torch.no_grad():
            report = [losses(lines, np.random.default_rng(0)).numpy().round(4) for lines in (training[::15], held_out)]
        print(epoch, "cross-entropy, offset, error: training {}, held out {}".format(*report), flush=True)
        torch.save((epoch + 1, weights, optimiser.state_dict()), folder / "state.pt")
        np.savez_compressed(output, **{name: tensor.detach().half().numpy() for name, tensor in weights.items()})


if __name__ == "__main__":
    app()
