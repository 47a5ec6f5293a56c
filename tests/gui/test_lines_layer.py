from dataclasses import replace

import numpy as np
import pytest
from napari.layers._layer_actions import _duplicate_layer

from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.lines import Document, document_of, fly_to, lines_layer_data, on_click, pick, show_lines
from napari_mtcryo.gui.lines.index import SegmentIndex, Slab

# Line 0 climbs through the slices in one long segment, line 1 is level, and line 2 is a single point.
LINES = Lines.from_paths([[[0, 100, 0], [200, 100, 800]], [[50, 300, 0], [50, 500, 800]], [[100, 600, 400]]])


def coloured(canvas, position):
    return np.ptp(canvas.colour_at(position)) > 60


def test_lines_from_a_reader_show_on_the_slices_that_cut_them_and_in_3d(viewer, canvas):
    viewer._add_layer_from_data(*lines_layer_data(LINES, "lines"))
    viewer.dims.set_point(0, 100)
    seen = [coloured(canvas, at) for at in ([100, 100, 400], [100, 100, 200], [100, 400, 400], [100, 600, 400])]
    assert seen == [True, False, False, True]
    viewer.dims.set_point(0, 50)
    assert [coloured(canvas, at) for at in ([50, 100, 400], [50, 100, 200], [50, 400, 400])] == [False, True, True]
    viewer.dims.ndisplay = 3
    assert coloured(canvas, [150, 100, 600]) and coloured(canvas, [50, 400, 400])


def test_clicks_pick_in_2d_and_3d_and_drags_do_not(viewer, canvas):
    document, hits = show_lines(viewer, LINES, "lines"), []
    stop = on_click(viewer, lambda click: hits.append(pick(document, click)))
    fly_to(viewer, [100, 300, 400])
    canvas.click([100, 100, 400])
    canvas.click([100, 400, 400])
    canvas.drag([100, 100, 400], [100, 120, 420])
    viewer.dims.ndisplay = 3
    viewer.scene.camera.angles = (20, 30, 10)
    canvas.click([50, 400, 400])
    stop()
    assert [hit and hit.line for hit in hits] == [0, None, 1]
    np.testing.assert_allclose([hits[0].position_nm, hits[2].position_nm], [[100, 100, 400], [50, 400, 400]], atol=3)


def test_colours_filter_and_selection_reach_the_screen(viewer, canvas):
    document = show_lines(viewer, LINES, "lines")
    viewer.dims.set_point(0, 50)
    document.colour_by(np.eye(3))
    assert canvas.colour_at([50, 400, 400]).tolist() == [0, 255, 0]
    document.edit(LINES.take([1, 2]), "Delete", select=[1])
    assert canvas.colour_at([50, 400, 400]).tolist() == [255, 255, 0]
    document.select([])
    document.show_only([False, True])
    assert not coloured(canvas, [50, 400, 400])
    document.replace(Lines())
    assert len(document.layer.data) == 0


def test_the_slider_keeps_the_tomograms_step_and_napari_cannot_move_the_lines(viewer):
    viewer.add_image(np.zeros((90, 9, 9), np.uint8), scale=(2.5,) * 3, units="nm")
    document = show_lines(viewer, LINES, "lines")
    assert viewer.dims.range[0].step == 2.5
    document.layer.translate = (0, 50, 0)
    document.layer.data = document.layer.data[:1]
    np.testing.assert_allclose(document.layer.extent.world, [[0, 100, 0], [200, 600, 800]], atol=3)


def test_a_duplicated_layer_has_its_own_document(viewer):
    document = show_lines(viewer, LINES, "lines")
    _duplicate_layer(viewer.layers)
    document_of(viewer.layers[1]).edit(LINES.take([0]), "Delete")
    assert document.lines is LINES


def test_a_programs_results_take_no_steps_but_never_cover_a_persons_work():
    document = Document(LINES)
    document.replace(LINES.take([0, 1]))
    assert not (document.edited or document.history.can_undo)
    by_hand = LINES.take([0])
    assert len(by_hand.packed.points) == 2
    document.edit(by_hand, "Delete")
    assert document.edited and document.unsaved
    document.replace(LINES)
    assert "packed" not in vars(by_hand)
    document.undo()
    document.mark_saved("lines.csv")
    assert document.lines is by_hand and document.edited and not document.unsaved


@pytest.mark.parametrize("points", [3, 2000])
def test_the_index_follows_edits(points):
    random = np.random.default_rng(0)
    lines = Lines.from_paths(random.uniform(0, 100, (30, points, 3)))
    index, slab = SegmentIndex(lines), Slab(np.full(3, 50.0), np.array([0.6, 0.8, 0]), 2.0)
    for _ in range(20):
        lines = lines.take(random.permutation(len(lines))[1:])
        lines = replace(lines, paths=(random.uniform(0, 100, (points, 3)), *lines.paths[1:]))
        index.follow(lines)
    heights = (np.array(lines.paths) - 50) @ slab.normal
    touching = (np.minimum(heights[:, 1:], heights[:, :-1]) <= 2) & (np.maximum(heights[:, 1:], heights[:, :-1]) >= -2)
    found = np.bincount(index.rows(index.within([slab], np.ones(10, bool))), minlength=10)
    assert found.tolist() == touching.sum(axis=1).tolist()
    np.testing.assert_allclose(index.lengths_nm, lines.lengths_nm)
