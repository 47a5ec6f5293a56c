"""Opening, correcting and saving lines, and each gesture of the Edit dock by itself."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.convert import Convert, plain_reading_s
from benchmarks.feature import Feature
from benchmarks.inputs import SEED, cached, scratch, section
from benchmarks.page import duration, gigabytes, table, times
from benchmarks.timing import fresh_process, seconds
from benchmarks.window import Window, show, window_in
from napari_mtcryo import io
from napari_mtcryo.core.lines import Lines

ROUNDS = 7


def _click(dock: Any, position_nm: np.ndarray) -> None:
    from napari_mtcryo.gui.lines import Click
    from napari_mtcryo.gui.lines.scene import Scene

    dock.mouse.click(Click(position_nm, Scene.of(dock.viewer)))


def _split_s(dock: Any, position_nm: np.ndarray) -> float:
    """Click with the Split tool. In 3D the line in front may end just there, so the click moves until it cuts."""
    dock.buttons["Split"].click()
    count = len(dock.editor.lines)
    for shift_nm in range(0, 200, 20):
        taken = seconds(_click, dock, position_nm + shift_nm)
        if len(dock.editor.lines) > count:
            dock.buttons["Select"].click()
            return taken
    raise RuntimeError(dock.jobs.status.text())


def _round(dock: Any, row: int) -> Iterator[tuple[str, float]]:
    """Yield each gesture's time until the document, layers and table are up to date, without painting."""
    editor, dims = dock.editor, dock.viewer.dims
    press = {name: button.click for name, button in dock.buttons.items()}
    point = editor.lines.paths[row][20]
    if dims.ndisplay == 2:
        dims.set_point(0, point[0])
    editor.select([])
    yield "Select", seconds(_click, dock, point)
    point, line = editor.pointer_nm, editor.selection[0]
    yield "Unfolded view and cross-section", seconds(dock.unfolded.paint) + seconds(dock.cross_section.paint)
    yield "Move a point", seconds(dock.mouse.move_handle, line, 5, editor.current().path[5] + 2)
    yield "Split", _split_s(dock, point)
    editor.select([*editor.selection, editor.lines.next_id - 1])
    yield "Connect", seconds(press["Connect"])
    assert editor.document.history.undo_name == "Connect 2 lines", dock.jobs.status.text()
    yield "Delete", seconds(press["Delete"])
    yield "Undo", seconds(press["Undo"])
    press["Delete"]()
    if dims.ndisplay == 2:
        yield "Slice step", seconds(dims.set_current_step, 0, dims.current_step[0] + 1)
    else:
        yield "Overview, rebuilt once gestures pause", seconds(editor.document.layer.events.visible)


class Edit(Feature):
    dock = "Edit"
    rounds = 3

    def inputs(self, scale: int) -> Path:
        return Convert().inputs(scale)

    def baseline_s(self, given: Path, out: Path) -> float:
        return plain_reading_s(given / "lines.csv")

    def in_python(self, given: Path, out: Path) -> None:
        from napari_mtcryo import editing

        lines = io.read_lines(given / "lines.am")
        for line_id in lines.ids[: self.rounds].tolist():
            path = lines.paths[lines.row(line_id)]
            lines = editing.split(editing.move_point(lines, line_id, 5, path[5] + 2), line_id, path[20])
            lines = editing.delete(editing.connect(lines, [line_id, lines.next_id - 1]), [line_id])
        io.write_lines(out / "lines.am", lines)

    def in_window(self, window: Window, given: Path, out: Path) -> None:
        window.open(given / "tomogram.mrc", given / "lines.am")
        for row in range(self.rounds):
            steps = _round(window.dock, row)
            for _ in range(8):
                window.do(steps.__next__)
        window.do(lambda: window.dock.editor.document.layer.save(str(out / "lines.am"), plugin="napari-mtcryo"))
        (out / "lines.am").stat()


def _medians_s(given: Path, out: Path) -> dict[str, dict[str, float]]:
    from napari_mtcryo.gui.lines import fly_to

    window, medians = window_in(out), defaultdict(dict)
    window.open(given / "tomogram.mrc", given / "lines.am")
    views = {
        "2D": lambda: None,
        "2D, zoomed in": lambda: fly_to(window.viewer, np.array([150.0, 2500, 2500]), 800),
        "3D": lambda: (window.viewer.reset_view(), setattr(window.viewer.dims, "ndisplay", 3)),
    }
    for view, turn_to in views.items():
        window.do(turn_to)
        rounds = [dict(_round(window.dock, row)) for row in range(ROUNDS)]
        for name in rounds[0]:
            medians[name][view] = np.median([each[name] for each in rounds])
    return medians


def _against_shapes(given: Path, out: Path) -> float:
    from napari_mtcryo.gui.lines import show_lines

    viewer, few = window_in(out).viewer, [np.array(path) for path in io.read_lines(given / "lines.am").paths[:1000]]
    viewer.dims.ndisplay = 3
    show_lines(viewer, Lines.from_paths(few[:1]), "first")
    ours = seconds(show_lines, viewer, Lines.from_paths(few), "lines")
    return seconds(viewer.add_shapes, few, shape_type="path", units="nm") / ours


def _seed_clicks_s(given: Path, out: Path) -> dict[str, float]:
    from napari_mtcryo import tracing
    from napari_mtcryo.gui.layers import TRACING
    from napari_mtcryo.gui.lines import show_lines

    window, truth, medians = window_in(out), io.read_lines(given / "truth.csv"), {}
    seeds = [truth.paths[row][len(truth.paths[row]) // 2] for row in np.argsort(-truth.lengths_nm)[:ROUNDS]]
    window.open(given / "tomogram.mrc")
    for name, traced in {"with": tracing.trace(io.read_volume(given / "tomogram.mrc")), "without": None}.items():
        document = show_lines(window.viewer, Lines(), "lines")
        document.layer.metadata[TRACING] = traced
        window.press(window.dock.buttons["Trace a tube"])
        medians[name] = np.median([seconds(_click, window.dock, at) + window.wait_s() for at in seeds])
        window.expect(len(document.lines) > ROUNDS / 2)
        window.press(window.dock.buttons["Select"])
    return medians


def gestures() -> str:
    from napari_mtcryo.simulate import Specimen

    specimen = Specimen(seed=SEED, shape=(66, 300, 340), tubes=25)
    with scratch() as empty:
        with fresh_process() as call:
            call(show, out := empty(), "Edit")
            crowded = call(_medians_s, Edit().inputs(10), out)
        with fresh_process() as call:
            call(show, out := empty(), "Edit")
            clicks = call(_seed_clicks_s, cached(section, specimen), out).result
            against = call(_against_shapes, Edit().inputs(1), out).result
    views = list(crowded.result["Select"])
    rows = [
        [name, *(duration(by[view]) if view in by else "" for view in views)] for name, by in crowded.result.items()
    ]
    others = [
        ["Peak memory over those gestures, with napari and the tomogram", gigabytes(crowded.peak_gb)],
        *([f"A seed click {name} a score field, among few lines", duration(taken)] for name, taken in clicks.items()),
        ["Speed of adding 1,000 lines in 3D, against napari's Shapes", times(against)],
    ]
    return f"{table(['gesture', *views], rows)}\n\n{table(['in the same dock', 'figure'], others)}"
