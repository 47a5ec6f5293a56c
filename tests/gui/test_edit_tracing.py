import numpy as np
import pytest

from napari_mtcryo import simulate
from napari_mtcryo.analysis.comparison import compare
from napari_mtcryo.core.geometry import resample
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.lines import fly_to
from napari_mtcryo.gui.volumes import image_layer_data

TUBES = Lines.from_paths([resample(np.array([[48.0, y, 0], [48, y + 40, 305]]), 5) for y in (60, 200)])


def test_seed_trace_on_snap_and_review_use_the_tomogram(viewer, open_dock, canvas, qtbot):
    specimen = simulate.Specimen(shape=(40, 128, 128), vesicles=0, sheets=0, beads=0)
    viewer._add_layer_from_data(*image_layer_data(simulate.tomogram(specimen, TUBES)[0], "tomogram"))
    dock = open_dock("Edit")
    editor, middle = dock.editor, TUBES.paths[0][30]

    def wait(jobs=dock.jobs):
        qtbot.waitUntil(lambda: not jobs.busy, timeout=120_000)  # the tracer's kernels may have to be compiled
        return editor.lines.lengths_nm.tolist()

    fly_to(viewer, middle, 500)
    canvas.press("T")
    canvas.click(middle + np.array([0, 4, 0]))
    assert wait() == pytest.approx([308], abs=15), "a seed needs neither a score field nor a layer of lines"
    canvas.click(TUBES.paths[0][10])
    assert len(wait()) == 1 and "already" in dock.jobs.status.text()

    canvas.press("S")
    canvas.click(TUBES.paths[0][40])
    assert wait() == pytest.approx([200], abs=15)
    canvas.press("Shift+L")
    assert wait() == pytest.approx([308], abs=15)

    canvas.press("R")
    wait(dock.reviewing.jobs)
    assert dock.reviewing.doubt.kind == "missed"
    canvas.press("Y")
    assert compare(editor.lines, TUBES).missed < 0.03

    editor.edit("Delete", lambda lines: lines.take([0]))
    canvas.press("D")
    for point in TUBES.paths[1][[10, 50]]:
        fly_to(viewer, point)
        canvas.click(point + np.array([0, 6, 0]))
    assert compare(editor.lines.take([1]), TUBES, 2.5).false > 0.9
    canvas.press("G")
    wait()
    assert compare(editor.lines.take([1]), TUBES, 2.5).false < 0.1
