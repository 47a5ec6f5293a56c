"""Time the Edit dock's gestures with 30,000 lines of 40 points loaded. It opens a window.

A gesture is timed from the click or key until the document, layers and table are up to date and the meshes are built.
Painting is not counted, nor is what the dock puts off until the gestures pause, which is timed by itself.

    python benchmarks/editing.py [--lines 30000]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
import psutil
from qtpy.QtCore import QEventLoop
from qtpy.QtTest import QTest

from napari_mtcryo import io, simulate, tracing
from napari_mtcryo.core.geometry import unit
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.volume import Volume
from napari_mtcryo.gui.edit.dock import EditDock
from napari_mtcryo.gui.lines import Click, fly_to, show_lines
from napari_mtcryo.gui.lines.scene import Scene
from napari_mtcryo.gui.trace.dock import TRACING
from napari_mtcryo.gui.volumes import image_layer_data

REPEATS = 9
SIZE_NM = np.array([300.0, 5000, 5000])


def network(count):
    random = np.random.default_rng(0)
    steps = unit(random.normal(size=(count, 1, 3)) * (0.15, 1, 1)) + random.normal(0, 0.02, (count, 40, 3)).cumsum(1)
    points = random.uniform(0.1, 0.9, (count, 1, 3)) * SIZE_NM + 15 * unit(steps).cumsum(axis=1)
    return Lines.from_packed(
        points.reshape(-1, 3),
        np.arange(count + 1) * 40,
        attributes={"confidence": random.uniform(0.5, 1, count), "label": np.full(count, "interdigitating")},
        end_attributes={"cut": np.zeros((count, 2), bool)},
    )


def timed(action):
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def report(name, times):
    print(f"{name:44} {np.median(times):8.1f} ms   slowest {max(times):8.1f}", flush=True)


def click(dock, position):
    dock.mouse.click(Click(position, Scene.of(dock.viewer)))


def gestures(dock):
    """Yield the name and time of each gesture of one round."""
    editor, press = dock.editor, {name: button.click for name, button in dock.controls.buttons.items()}
    point = editor.lines.paths[np.random.default_rng(len(editor.lines)).integers(len(editor.lines) // 2)][20]
    if dock.viewer.dims.ndisplay == 2:
        dock.viewer.dims.set_point(0, point[0])
    editor.select([])
    yield "select", timed(lambda: click(dock, point))
    point, line = editor.pointer_nm, editor.selection[0]
    yield "unfolded view and cross-section", timed(lambda: (dock.unfolded.paint(), dock.cross_section.paint()))
    yield "move", timed(lambda: dock.mouse.move_handle(line, 5, editor.current().path[5] + 2))
    press["Split"]()
    yield "split", timed(lambda: click(dock, point))
    press["Select"]()
    editor.select([*editor.selection, editor.lines.next_id - 1])
    yield "connect", timed(press["Connect"])
    assert editor.document.history.undo_name == "Connect 2 lines"
    yield "delete", timed(press["Delete"])
    yield "undo", timed(press["Undo"])
    press["Delete"]()
    if dock.viewer.dims.ndisplay == 2:
        yield "slice step", timed(lambda: dock.viewer.dims.set_current_step(0, dock.viewer.dims.current_step[0] + 1))
    else:
        yield "overview, once gestures pause", timed(lambda: editor.document.layer.events.visible())


def rounds(dock, view):
    times = {}
    for _ in range(REPEATS + 1):
        for name, took in gestures(dock):
            times.setdefault(name, []).append(took)
    for name, taken in times.items():
        report(f"{view}: {name}", taken[1:])


def many_lines(viewer, dock, count, folder):
    lines = network(count)
    io.write_lines(folder / "lines.am", lines)
    voxels = np.random.default_rng(0).integers(0, 255, (120, 1000, 1000), np.uint8)
    viewer.add_image(voxels, **image_layer_data(Volume(voxels, SIZE_NM / voxels.shape), "tomogram")[1])
    opening = timed(lambda: (viewer.open(folder / "lines.am", plugin="napari-mtcryo"), QTest.qWait(1)))
    report("open from Amira, with the dock, painted", [opening])
    rounds(dock, "2D")
    fly_to(viewer, SIZE_NM / 2, 800)
    rounds(dock, "2D, zoomed in")
    viewer.reset_view()
    report("switch to 3D", [timed(lambda: setattr(viewer.dims, "ndisplay", 3))])
    rounds(dock, "3D")
    viewer.screenshot(flash=False)
    print(f"memory, with a tomogram of 120 MB, painted in 3D: {psutil.Process().memory_info().rss / 1e9:.2f} GB")
    dock.editor.document.mark_saved(folder / "lines.am")
    viewer.layers.clear()

    few = [np.array(path) for path in lines.paths[:1000]]
    ours = timed(lambda: show_lines(viewer, Lines.from_paths(few), "lines"))
    shapes = timed(lambda: viewer.add_shapes(few, shape_type="path", units="nm"))
    print(f"1,000 lines in 3D: {ours:.0f} ms, and {shapes / ours:.1f} times that as napari's Shapes")
    viewer.layers.clear()
    viewer.dims.ndisplay = 2


def seeds(viewer, dock):
    volume, truth = simulate.tomogram(simulate.Specimen(seed=3, shape=(64, 320, 320), tubes=25))
    viewer.add_image(volume.data, **image_layer_data(volume, "tomogram")[1])
    dock.controls.buttons["Trace a tube"].click()
    waiting = QEventLoop()
    dock.jobs.busy_changed.connect(waiting.quit)
    for name, traced in (("without a score field", None), ("with a score field", tracing.trace(volume))):
        document, times = show_lines(viewer, Lines(), "lines"), []
        document.layer.metadata[TRACING] = traced
        for row in np.argsort(-truth.lengths_nm)[: REPEATS + 1]:
            QTest.qWait(300)
            start = time.perf_counter()
            click(dock, truth.paths[row][len(truth.paths[row]) // 2])
            waiting.exec()
            times.append(1000 * (time.perf_counter() - start))
        report(f"seed click, {name}", times[1:])
        print(f"  {len(document.lines)} lines of {document.lines.lengths_nm.mean():.0f} nm; first {times[0]:.0f} ms")
        document.mark_saved("nowhere.csv")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=30_000)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MTCRYO_AUTOSAVE"] = folder
        viewer = napari.Viewer()
        dock = EditDock(viewer)
        viewer.window.add_dock_widget(dock)
        QTest.qWait(500)
        many_lines(viewer, dock, parser.parse_args().lines, Path(folder))
        seeds(viewer, dock)
        viewer.close()


if __name__ == "__main__":
    main()
