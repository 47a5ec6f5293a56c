import numpy as np
import pytest
from qtpy.QtCore import QPointF, Qt
from qtpy.QtTest import QTest

from napari_mtcryo import editing
from napari_mtcryo.core.geometry import resample
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.gui.lines import document_of, fly_to, lines_layer_data, show_lines

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
LINES = Lines.from_paths(
    [
        resample(np.array(ends, float), 50)
        for ends in ([[40, 100, 50], [40, 100, 250]], [[40, 100, 350], [40, 100, 450]])
    ]
    + [[[20, 300, 100], [80, 300, 400]]],
    attributes={"confidence": [0.999, 0.998, 0.6]},
)


@pytest.fixture
def dock(viewer, open_dock):
    voxels = np.random.default_rng(0).integers(0, 255, (26, 100, 126), np.uint8)
    viewer.add_image(voxels, scale=(4, 4, 4), units="nm")
    show_lines(viewer, LINES, "lines")
    dock = open_dock("Edit")
    QTest.qWait(20)
    fly_to(viewer, [40, 200, 250], 520)
    return dock


def click_picture(picture, across, down, modifier=Qt.KeyboardModifier.NoModifier):
    QTest.qWait(30)
    pixel = picture.mapFromScene(picture.box.mapViewToScene(QPointF(across, down)))
    QTest.mouseClick(picture.viewport(), Qt.MouseButton.LeftButton, modifier, pixel)


def lengths(dock):
    return pytest.approx(dock.editor.lines.lengths_nm.tolist(), abs=4)


def test_select_connect_split_shorten_and_delete_are_each_one_undo_step(dock, canvas):
    canvas.click([40, 100, 120])
    canvas.click([40, 100, 420], SHIFT)
    assert sorted(index.row() for index in dock.table.selectionModel().selectedRows()) == [0, 1]
    assert [len(path) for path in dock.hand.shapes.data] == [5, 3] and len(dock.hand.handles.data) == 8
    canvas.press("C")
    assert lengths(dock) == [400, 306]
    canvas.press("X")
    canvas.click([40, 100, 180])
    canvas.press("S")
    canvas.click([40, 100, 420])
    assert lengths(dock) == [130, 306, 240]
    canvas.press("Del")
    assert lengths(dock) == [130, 306]
    for _ in range(4):
        canvas.press("Ctrl+Z")
    assert dock.editor.lines is LINES and dock.editor.selection == (0, 1)
    canvas.press("Ctrl+Shift+Z")
    assert lengths(dock) == [400, 306]


def test_drawing_across_slices_and_editing_points(viewer, dock, canvas):
    canvas.press("D")
    canvas.click([40, 200, 100])
    viewer.dims.set_point(0, 48)
    canvas.click([48, 200, 300])
    for key, position in (("L", [48, 220, 400]), ("I", [48, 190, 200]), ("E", [48, 200, 300]), ("M", [48, 230, 420])):
        canvas.press(key)
        canvas.click(position)
    canvas.press("Esc")
    centre = viewer.scene.camera.center
    canvas.drag([48, 190, 200], [48, 180, 205], [48, 170, 210])
    np.testing.assert_allclose(dock.editor.lines.paths[3], [[40, 200, 100], [48, 170, 210], [48, 230, 420]], atol=1.5)
    assert viewer.scene.camera.center == centre and viewer.scene.camera.mouse_pan


def test_in_3d_clicks_select_drags_move_and_points_land_on_the_free_slice(viewer, dock, canvas):
    viewer.dims.ndisplay = 3
    canvas.click([40, 100, 120])
    canvas.drag([40, 100, 150], [40, 110, 150], [40, 130, 150])
    np.testing.assert_allclose(dock.editor.lines.paths[0][2], [40, 130, 150], atol=1.5)
    canvas.press("P")
    canvas.click([40, 200, 200])
    assert "free slice" in dock.jobs.status.text()
    for key in ("F", "Shift+PgUp", "Shift+Left", "PgUp"):
        canvas.press(key)
    viewer.scene.camera.angles = (10, 20, 30)
    free, image = dock.free_slice, viewer.layers[0]
    assert image.depiction == "plane" and np.degrees(np.arccos(free.axes[0, 0])) == pytest.approx(7.07, abs=0.01)
    places = [free.centre_nm + np.array([0, down, across]) @ free.axes for down, across in ((60, 90), (100, -30))]
    assert (places[0] / 4 - image.plane.position) @ image.plane.normal == pytest.approx(0, abs=1e-3)
    canvas.click(places[0])
    click_picture(free, -30, 100)
    assert [mark.label for mark in dock.editor.lines.marks] == ["Pole1", "Pole2"]
    np.testing.assert_allclose([mark.position_nm for mark in dock.editor.lines.marks], places, atol=3)
    image.plane.normal = (0, 1, 0)
    np.testing.assert_allclose(free.axes[0], [0, 1, 0], atol=1e-6)
    canvas.press("F")
    assert image.depiction == "volume"


def test_the_unfolded_view_slides_shortens_and_splits(viewer, dock, canvas):
    canvas.click([40, 300, 200])
    click_picture(dock.unfolded, 255, 0)
    assert viewer.dims.point[0] == pytest.approx(70, abs=2.1)
    QTest.qWait(10)
    section = dock.cross_section.image.image.copy()
    click_picture(dock.unfolded, 40, 10, SHIFT)
    click_picture(dock.unfolded, 100, 10, CONTROL)
    assert lengths(dock) == [200, 100, 100, 166]
    QTest.qWait(10)
    assert not np.array_equal(section, dock.cross_section.image.image)


def test_a_long_line_is_unfolded_around_the_pointer(dock):
    dock.editor.document.replace(Lines.from_paths([[[40, 100, 0], [40, 100, 9000]]]))
    dock.editor.select([0], [40, 100, 8000])
    QTest.qWait(30)
    left, right = dock.unfolded.box.viewRange()[0]
    assert left < 8000 < right < left + 3.1 * dock.unfolded.width()


def test_ends_and_lines_are_annotated_by_key_and_typing_sets_off_no_action(viewer, dock, canvas):
    canvas.click([40, 300, 200])
    for key in ("W", "O", "+"):
        canvas.press(key)
    assert viewer.dims.point[0] == 80 and viewer.scene.camera.center[1:] == pytest.approx((300, 400))
    dock.tabs.setCurrentIndex(1)
    dock.label_field.setFocus()
    QTest.keyClicks(dock.label_field, "kmt")
    for key in ("Q", "K", "B"):
        canvas.press(key)
    lines = dock.editor.lines
    assert lines.end_attributes["shape"][2].tolist() == ["closed", "open"]
    assert lines.end_attributes["polarity"][2].tolist() == ["minus", "plus"]
    assert lines.attributes["label"].tolist() == ["", "", "kmt"]
    assert dock.editor.tool == "select" and "+ open" in dock.hand.notes.text.values


def test_the_table_sorts_filters_and_selects(viewer, dock, canvas):
    dock.table.sortByColumn(2, Qt.SortOrder.DescendingOrder)
    assert dock.table.ids.tolist() == [2, 0, 1]
    cell = dock.table.visualRect(dock.table.model().index(2, 0)).center()
    QTest.mouseClick(dock.table.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    assert dock.editor.selection == (1,) and viewer.scene.camera.center[1:] == pytest.approx((100, 400))
    dock.looks.filtering.setCurrentText("length")
    dock.looks.low.setValue(150)
    assert dock.table.ids.tolist() == [2, 0]
    colours = set()
    for _ in range(6):
        canvas.press("H")
        colours.add(dock.editor.document.colours.tobytes())
    assert len(colours) == 6
    canvas.press("Ctrl+A")
    canvas.press("Del")
    assert dock.editor.lines.ids.tolist() == [1]


def test_the_review_flies_from_doubt_to_doubt_and_undo_goes_back(viewer, dock, canvas, qtbot):
    viewer.layers.pop(0)
    canvas.press("R")
    qtbot.waitUntil(lambda: dock.reviewing.doubt is not None)
    assert dock.editor.selection == (2,) and viewer.scene.camera.center[1:] == pytest.approx((300, 250))
    canvas.press("N")
    assert dock.editor.selection == (0, 1) and "belong together" in dock.reviewing.question.text()
    canvas.press("Ctrl+Z")
    assert dock.editor.lines is LINES and dock.reviewing.doubt.kind == "line"
    canvas.press("J")
    dock.editor.select([2])
    canvas.press("Y")  # only brings the question back into view
    assert dock.editor.lines is LINES
    canvas.press("Y")
    assert lengths(dock) == [400, 306] and dock.reviewing.tally.text().startswith("1 checked")


def test_many_lines_are_changed_in_the_background_without_losing_an_edit_made_meanwhile(dock, canvas, qtbot):
    many = Lines.from_paths([[[20, y, 100], [80, y, 180]] for y in range(400)])
    dock.editor.document.replace(many)
    canvas.press("Ctrl+A")
    canvas.press("Shift+S")
    dock.editor.edit("Mark", lambda lines: editing.add_mark(lines, "Pole1", [1, 2, 3]))
    qtbot.waitUntil(lambda: not dock.jobs.busy)
    assert lengths(dock) == [80] * 400 and len(dock.editor.lines.marks) == 1
    canvas.press("Shift+X")
    qtbot.waitUntil(lambda: not dock.jobs.busy)
    assert lengths(dock) == [23] * 400 + [57] * 400


def test_naparis_own_tools_reach_the_lines_or_are_taken_back(viewer, dock, canvas):
    canvas.click([40, 100, 120])
    handles, shapes = dock.hand.handles, dock.hand.shapes
    viewer.layers.selection.active, handles.mode = handles, "select"
    canvas.drag([40, 100, 150], [40, 110, 150], [40, 120, 150], [40, 130, 150])
    QTest.qWait(10)
    assert dock.editor.lines.paths[0][2, 1] > 115 and dock.editor.document.history.undo_name == "Move points"
    handles.selected_data = {0, 4}
    handles.remove_selected()
    QTest.qWait(10)
    handles.mode = "add"
    canvas.click([40, 105, 120])
    QTest.qWait(10)
    np.testing.assert_allclose(dock.editor.lines.paths[0][:, 2], [100, 120, 150, 200], atol=2)
    assert not shapes.editable
    shapes.data, handles.translate = [], (0, 99, 0)
    QTest.qWait(10)
    np.testing.assert_allclose(shapes.data[0] * shapes.scale, dock.editor.lines.paths[0], atol=1e-3)
    assert not handles.translate.any()


def test_lines_go_out_as_shapes_and_any_shapes_come_in(viewer, dock, canvas):
    canvas.press("Ctrl+J")
    shapes = viewer.layers[-1]
    shapes.add(np.array([[0, 0, 0], [0, 9, 9]]), shape_type="line")
    shapes.add(np.array([[0, 0, 0], [0, 0, 9], [0, 9, 9]]), shape_type="polygon")
    shapes.translate, shapes.units = (0, 1000, 0), ("angstrom",) * 3
    canvas.press("Ctrl+I")
    lines = document_of(viewer.layers[-1]).lines
    assert len(lines) == 4 and "1 shapes are not paths" in dock.jobs.status.text()
    np.testing.assert_allclose(lines.paths[2], LINES.paths[2] / 10 + (0, 100, 0))
    np.testing.assert_allclose(lines.attributes["confidence"][:3], LINES.attributes["confidence"])


def test_keys_are_given_back(viewer, dock, canvas):
    canvas.click([40, 100, 120])
    mask = viewer.add_labels(np.zeros((26, 100, 126), np.uint8), scale=(4, 4, 4), units="nm")
    mask.mode = "paint"
    canvas.press("Del")
    viewer.layers.remove(mask)
    viewer.window.remove_dock_widget(dock)
    canvas.press("Del")
    canvas.click([40, 100, 420])
    document = document_of(viewer.layers[-1])
    assert len(viewer.layers) == 2 and document.lines is LINES and document.selection == (0,)
    assert not viewer.window.dock_widgets


def test_a_tomogram_without_a_voxel_size_gets_a_field(viewer, dock):
    field = dock.choices.voxel_size
    assert not field.isVisible()
    layer = viewer.add_image(np.zeros((20, 80, 80)))
    assert field.isVisible() and "voxel size" in dock.jobs.status.text()
    for typed, said in (("abc", "not a number"), ("0,2", "outside"), ("5", "")):
        field.selectAll()
        QTest.keyClicks(field, typed)
        field.editingFinished.emit()
        assert said in dock.jobs.status.text()
    assert layer.scale.tolist() == [5, 5, 5] and dock.jobs.status.text().startswith("Click a line")


def test_slow_edits_wait_for_each_other(dock, qtbot):
    for line_id in (0, 2):
        dock.editor.edit_in_background("Delete", lambda lines, _, k=line_id: (editing.delete(lines, [k]), None))
    qtbot.waitUntil(lambda: dock.editor.lines.ids.tolist() == [1])


def test_a_tomogram_too_coarse_to_trace_still_gives_a_review(viewer, dock, qtbot):
    viewer.add_image(np.zeros((9, 40, 40)), scale=(12, 12, 12), units="nm")
    dock.review()
    qtbot.waitUntil(lambda: not dock.reviewing.jobs.busy)
    assert dock.reviewing.doubt and "cannot be traced" in dock.jobs.status.text()


def test_derived_layers_are_not_offered_and_amiras_groups_count_as_labels(viewer, dock):
    data, options, kind = lines_layer_data(LINES, "missed")
    options["metadata"]["mtcryo_derived"] = True
    viewer._add_layer_from_data(data, options, kind)
    viewer.add_image(np.zeros((2, 2, 2)), metadata={"mtcryo_derived": True})
    assert dock.choices.lines.count() == dock.choices.tomogram.count() == 1
    groups = {"label": ["mine", "", ""], "Pole1_00": ["Label0", "Label0", ""], "Kind": ["", "", "KMT"]}
    colours = {"Pole1_00": {"Label0": [1, 0, 0]}, "Kind": {"KMT": [1, 0, 0], "SMT": [0, 1, 0]}}
    show_lines(viewer, Lines.from_paths(LINES.paths, attributes=groups, metadata={"colours": colours}), "fibres")
    model = dock.table.model()
    assert [model.index(row, 5).data() for row in range(3)] == ["mine", "Pole1_00", "Kind: KMT"]
