import shutil

import numpy as np
import pytest

from napari_mtcryo import tracing
from napari_mtcryo.core.geometry import tangents
from napari_mtcryo.workflows.project import viewing


@pytest.mark.parametrize("moved", ["with its tomograms", "alone"])
def test_a_moved_project_shows_tubes_under_its_lines_at_every_level(stack, tmp_path, monkeypatch, moved):
    monkeypatch.setattr(viewing, "_COARSEST_VOXELS", 5e5)
    folder = (
        shutil.move(stack[1].parent, tmp_path / "there") / "project"
        if moved != "alone"
        else shutil.move(stack[1], tmp_path / "there")
    )
    found = viewing.view(folder)
    assert len(found.levels) >= 3 and all(found.tomograms)
    for level in found.levels[:2]:
        longest = [found.lines.paths[k] for k in np.argsort(found.lines.lengths_nm)[-4:]]
        likeness = [
            tracing.masked_correlation(level, path[len(path) // 6], tangents(path)[len(path) // 6]) for path in longest
        ]
        assert np.median(likeness) > 0.25


def test_a_project_opens_without_a_tomogram_that_is_gone(stack, caplog):
    stack[0][1].unlink()
    manifest = stack[1] / "project.json"
    manifest.write_text(manifest.read_text().replace('"absolute": "', '"absolute": "gone'))
    found = viewing.view(stack[1])
    assert [each is None for each in found.tomograms] == [False, True, False] and "s2 is not shown" in caplog.text
