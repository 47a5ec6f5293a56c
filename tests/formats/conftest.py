import mrcfile
import numpy as np
import pytest

from napari_mtcryo.core.lines import Lines, Mark
from napari_mtcryo.core.outline import Outline


@pytest.fixture
def tomogram(tmp_path):
    """An MRC file from another library: 20 × 50 × 71 voxels of 2.5 nm, whose first lies at zyx (30, -40, 100) nm."""
    path = tmp_path / "TS_01.mrc"
    with mrcfile.new(path, np.zeros((20, 50, 71), np.int8)) as file:
        file.voxel_size = 25
        file.header.origin = (1000, -400, 300)
    return path


@pytest.fixture
def rich():
    """Lines with everything that lines can carry, inside the `tomogram`."""
    return Lines.from_paths(
        [
            [[35, -20, 110], [40, 0, 140], [40, 0, 140], [50, 30, 200]],
            [[60.125, 10.5, 150.25]],
            [[70, 50, 120], [45, 60, 250]],
        ],
        ids=[3, 7, 12],
        next_id=20,
        attributes={"confidence": [0.75, np.nan, 0.5], "label": ["astral", "001", "astral"], "checked": [True] * 3},
        end_attributes={
            "cut": [[True, False], [False, False], [False, True]],
            "polarity": [["minus", "plus"], ["", ""], ["", ""]],
        },
        point_attributes={"section": [0, 0, 1, 1, 0, 2, 2]},
        marks=(Mark("Pole1", (55.0, 5.0, 105.0)), Mark("basal body", (56.0, 6.0, 106.0))),
        outlines=(Outline.box((30, -40, 100), (77.5, 82.5, 275)),),
        metadata={"z_scale": 1.5, "colours": {"label": {"astral": [1.0, 0.5, 0.0]}}},
    )
