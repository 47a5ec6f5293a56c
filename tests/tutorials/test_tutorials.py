"""Each tutorial, followed in a real window. `page` does what the text says; here are the gestures and the checks."""

import json
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QAbstractSlider

from napari_mtcryo import analysis, io
from napari_mtcryo.gui.lines import document_of
from napari_mtcryo.gui.lines.scene import Scene
from napari_mtcryo.gui.measure.plot_view import PlotView
from tutorials.page import DOCS, Page


def lines_of(viewer, name):
    return document_of(viewer.layers[name]).lines


def test_trace(page, person, viewer):
    page.up_to("Drag the slider under the picture")
    traced, first = lines_of(viewer, "plastic section lines"), viewer.dims.current_step[0]
    (depth,) = (each for each in person.shown(QAbstractSlider) if viewer.window._qt_viewer.dims.isAncestorOf(each))
    person.slide(depth, 0.7)
    assert viewer.dims.current_step[0] > first

    counts = []
    for phrase, share in (("far left", 0), ("near the middle", 0.5)):
        page.up_to(phrase)
        person.slide(person.field("Sensitivity", QAbstractSlider), share)
        counts.append(len(lines_of(viewer, "plastic section lines")))
    assert counts[0] < counts[1] == len(traced)

    page.up_to("turn the lines")
    person.turn()
    page.finish()
    assert io.read_lines("lines.csv").lengths_nm == pytest.approx(traced.lengths_nm, abs=0.1)
    assert Path("lines.csv.json").exists()


def test_correct(page, person, viewer, canvas):
    def lines():
        return lines_of(viewer, "plastic section lines")

    page.up_to("click in the cyan ring")
    traced = lines()
    middle = Scene.of(viewer).centre_nm
    canvas.click(middle)
    assert len(lines()) == len(traced) + 1
    page.up_to("on the far side of the ring")
    canvas.click(lines().paths[lines().row(traced.next_id)][5], Qt.KeyboardModifier.ShiftModifier)
    page.up_to("they are one again")
    assert len(lines()) == len(traced)
    page.up_to("where the ring was")
    assert len(lines()) == len(traced) - 1
    canvas.click(middle)
    person.wait()
    assert analysis.compare(lines(), traced).missed < 0.01
    page.up_to("The review flies")
    assert len(lines()) == len(traced) - 1
    page.finish()
    saved = io.read_lines("corrected.csv")
    assert len(saved) == len(traced) and analysis.compare(saved, traced).missed < 0.01


def test_stitch(page, person, viewer):
    page.up_to("The right candidate")
    node = next(text for text in person.reads() if text.startswith("Critical"))
    for phrase, listed in (
        ("The node leaves the list", False),
        ("take the answer back", True),
        ("give it again", False),
    ):
        page.up_to(phrase)
        assert (node in person.reads()) == listed
    page.up_to("Drag to turn them")
    person.turn()
    page.finish()
    sections = [lines_of(viewer, f"section {k}") for k in (1, 2, 3)]
    assert len(io.read_lines("network.csv")) < 0.6 * sum(map(len, sections))
    assert Path("network.decisions.json").exists()


def test_measure(page, person, viewer):
    page.up_to("Drag across the right half of the plot")
    (plot,), document = person.shown(PlotView), document_of(viewer.layers["centrosome lines"])
    middle = plot.viewport().rect().center()
    person.drag(plot.viewport(), middle, middle + QPoint(plot.width() // 3, 0))
    lines = document.lines
    assert lines.lengths_nm[np.isin(lines.ids, document.selection)].min() > np.median(lines.lengths_nm)
    page.up_to("Click the plot")
    person.drag(plot.viewport(), middle)
    assert not document.selection
    page.finish()
    summary = json.loads(Path("results/summary.json").read_text(encoding="utf-8"))
    assert summary["lines"] == pytest.approx(1800, rel=0.1) and Path("results/report.html").exists()
    assert sorted(summary["centrosome"]["semi_axes_nm"]) == pytest.approx([500, 650, 800], abs=25)


def test_initial_model(page, viewer):
    page.finish()
    assert not any("not settled" in layer.name for layer in viewer.layers)
    assert io.read_volume("model/model.mrc").shape == (64, 64, 64)
    assert Path("model/orientations.star").exists() and Path("model/model_other_hand.mrc").exists()


def test_stack(page):
    page.up_to("Sections shrink in the beam")
    assert "What needs a person" in Path("spindle/report.html").read_text(encoding="utf-8")
    thin, written = io.read_lines("spindle/stitched.csv"), Path("spindle/sections/section_1.csv").stat().st_mtime_ns
    page.up_to("Run it once more")
    assert io.read_lines("spindle/stitched.csv").lengths_nm.sum() > 1.05 * thin.lengths_nm.sum()
    assert Path("spindle/sections/section_1.csv").stat().st_mtime_ns == written
    page.finish()


def test_python(page, person, viewer):
    page.up_to("drag to turn it")
    person.turn()
    page.finish()
    errors = page.variables["errors"]
    assert max(errors.missed, errors.false) < 0.03
    assert len(lines_of(viewer, "network")) == len(page.variables["stitched"].lines)


def test_the_dock_of_the_contributors_page_works_and_a_page_that_errs_about_it_fails(person, viewer, capsys):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "contributing.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(textwrap.dedent(blocks[-1]), names := {})
    viewer.window.add_dock_widget(names["CountDock"](viewer))
    person.wait()
    Page("Click **Try a sample**, press `Ctrl+Return`, and read “700 long lines”.", person, viewer, capsys).finish()
    for step in (
        "Click **Cuont**",
        "Open the **Count** tab",
        "Press `Ctrl+K`",
        "Or `K`",
        "**Nothing**",
        "“7 long lines”",
    ):
        with pytest.raises(AssertionError):
            Page(step, person, viewer, capsys).finish()
