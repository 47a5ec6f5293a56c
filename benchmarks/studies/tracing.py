"""The tracer's errors on tomograms that its judge was not trained on."""

import numpy as np

from benchmarks.inputs import simulated
from benchmarks.page import table
from napari_mtcryo import analysis, simulate, tracing
from napari_mtcryo.simulate import Specimen

SEEDS = 9001, 9002, 9003
LARGE = {"shape": (90, 300, 300), "tubes": 45, "vesicles": 4}
KINDS = {
    "dual axis": Specimen(**LARGE),
    "single axis": Specimen(**LARGE, dual_axis=False),
    "single axis, to 45°": Specimen(**LARGE, dual_axis=False, tilt_deg=45),
    "faint": Specimen(**LARGE, texture=0.5, noise=0.6),
    "smooth, with granules": Specimen(**LARGE, texture=0.4, noise=0.8, smoothing_nm=2, granule_density=1.5),
    "bundles": Specimen(**LARGE, layout="bundles"),
    "membranes": Specimen(**LARGE, sheets=6),
    "kinked": Specimen(**LARGE, kinks_per_um=1, persistence_nm=8000),
    "cryo": simulate.CRYO.model_copy(update={"shape": (100, 320, 320), "tubes": 16}),
}


def report() -> str:
    rows = []
    for name, specimen in KINDS.items():
        parameters, scores = tracing.TraceParameters(preset="cryo" if specimen.defocus_nm else "plastic"), []
        for seed in SEEDS:
            volume, truth = simulated(specimen, seed)
            found = tracing.trace(volume, parameters).lines
            outcome = analysis.compare(found, truth)
            scores.append((outcome.missed, outcome.false, len(found) / np.sum(truth.lengths_nm > 50)))
        missed, false, count = np.mean(scores, axis=0)
        rows.append([name, f"{missed:.1%}", f"{false:.1%}", f"{count:.2f}"])
    return table(["specimen", "missed", "false", "lines for each true one"], rows)
