"""Remake the files in `sample_data`: python scripts/make_sample_data.py"""

from pathlib import Path

from napari_mtcryo import io, simulate
from napari_mtcryo.io.record import record_path

FOLDER = Path(__file__).resolve().parent.parent / "sample_data"
SPECIMENS = {
    "plastic": simulate.Specimen(seed=11, shape=(40, 128, 128), tubes=7, vesicles=1, sheets=0),
    "cryo": simulate.CRYO.model_copy(update={"seed": 12, "shape": (44, 128, 112), "tubes": 3, "sheets": 0}),
}

if __name__ == "__main__":
    for name, specimen in SPECIMENS.items():
        volume, truth = simulate.tomogram(specimen)
        io.write_volume(FOLDER / f"{name}.mrc", volume)
        io.write_lines(FOLDER / f"{name}_truth.csv", truth)
        record_path(FOLDER / f"{name}_truth.csv").unlink()
