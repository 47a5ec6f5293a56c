"""The Stitch dock, with real clicks and keys."""

import numpy as np
import pytest
from qtpy.QtCore import Qt
from stitching.stacks import cut, imaged, links_of, moved, scores, true_ends

from napari_mtcryo import io, stitching
from napari_mtcryo.gui.lines import document_of, show_lines
from napari_mtcryo.gui.samples import SERIES
from napari_mtcryo.gui.volumes import image_layer_data
from napari_mtcryo.workflows.stitch import Beside, read_decisions

SMALL = {"layout": "scattered", "tubes": 60, "width_nm": 1600}


@pytest.fixture
def press(qtbot):
    """Return a function that clicks a button of a dock, and waits for its work."""

    def click(dock, button):
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=120_000)

    return click


def choose(qtbot, view, row):
    position = view.visualRect(view.model().index(row, 0)).center()
    qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=position)


def shown_at(dock, end):
    return dock.overlay.stubs.path(end)[0]


def test_a_click_in_the_canvas_resolves_an_oscillating_node(viewer, open_dock, canvas, qtbot, press):
    viewer.open_sample("napari-mtcryo", "sections")
    dock, network = open_dock("Stitch"), cut(**SERIES.model_dump(exclude_defaults=True))
    press(dock, dock.main_button)
    truth, review = dict(true_ends(network, 0) + true_ends(network, 1)), dock.review
    end, before = review.questions[0].end, dock.session.result
    assert review.questions[0].kind == "critical"
    choose(qtbot, review.question_list, 0)
    truth.setdefault(end, next(each.end for each in review.candidates if each.end))  # a tube may truly end there
    assert review.current[1] == end and truth[end] in [each.end for each in review.candidates]
    qtbot.waitUntil(review.plot.isVisible)
    assert max(np.ptp(each.yData[-20:]) for each in review.plot.curves[:2]) > 0.02
    assert canvas.colour_at(shown_at(dock, end) + np.array([0, 9, 0]))[2] < 100  # the yellow ring

    canvas.click(shown_at(dock, truth[end]))
    assert dock.session.result.rulings.partners[end] == truth[end]
    assert end not in [each.end for each in review.questions]
    review.show_end(end.section, end)
    marked = [row for row in range(len(review.candidates)) if "(" in review.candidate_list.item(row).text()]
    assert marked == [0] and review.candidate_list.item(0).text().endswith("(decided)")
    choose(qtbot, review.question_list, 0)
    while review.questions[0].kind == "critical":  # the panel has gone on to the next by itself
        assert review.current[1] == review.questions[0].end and len(dock.session.result.decisions) < 12
        partner = truth.get(review.current[1])
        canvas.click(shown_at(dock, partner)) if partner else canvas.press("N")
    answered = len(dock.session.result.decisions)
    stored, following = Beside.of(dock.session.output).decisions, review.current[1]
    canvas.press("N")
    assert dock.session.result.rulings.partners[following] is None
    choose(qtbot, review.candidate_list, 0)
    assert len(read_decisions(stored)) == answered + 2
    for _ in range(answered + 2):
        canvas.press("Ctrl+Z")
    assert not read_decisions(stored) and links_of(dock.session.result) == links_of(before)
    canvas.press("Ctrl+Shift+Z")
    press(dock, dock.main_button)
    assert dock.session.result.rulings.partners[end] == truth[end]


def test_an_interface_above_all_sections_is_on_the_slice(viewer, open_dock, press, qtbot):
    for k, lines in enumerate(cut(**SMALL).sections):
        show_lines(viewer, moved(lines, lambda points: points + np.array([3.5, 0, 0])), f"s{k}")
    dock = open_dock("Stitch")
    dock.options.set(stitching.StitchParameters(section_thickness_nm=330))
    press(dock, dock.main_button)
    qtbot.wait(50)
    assert len(dock.overlay.layers["ends"]._view_data) > 100


def test_order_align_by_hand_save_replay_and_open(viewer, open_dock, canvas, qtbot, press, tmp_path, mtcryo):
    network, paths = cut(**SMALL), [tmp_path / name for name in ("b.csv", "a.csv")]
    # Four lines in common could be chance.
    pairs = true_ends(network)
    lower = network.sections[0].take(sorted({a.tip // 2 for a, _ in pairs[:4]} | set(range(0, 60, 9))))
    for path, lines in zip(paths, (lower, network.sections[1].take(sorted({b.tip // 2 for _, b in pairs[:4]})))):
        io.write_lines(path, lines)
        viewer.open(path, plugin="napari-mtcryo")
    dock = open_dock("Stitch")
    choose(qtbot, dock.sections.list, 1)
    press(dock, dock.sections.earlier)
    press(dock, dock.main_button)
    result = dock.session.result
    assert [section.name for section in result.sections] == ["b", "a"]
    assert dock.aligning.isVisible() and dock.interfaces.table.item(0, 4).text() == "not trusted"

    for pair in pairs[:3]:
        for end in pair:
            tip = 2 * result.sections[end.section].lines.row(end.tip // 2) + end.tip % 2
            canvas.click(shown_at(dock, end._replace(tip=tip)))
        qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=60_000)
        if dock.session.result.trusted:
            break
    found = links_of(dock.session.result)
    assert dock.review.isVisible() and len(found) >= 4 and scores(found, network.links)[0] == 1

    assert mtcryo("stitch", *paths, "-o", tmp_path / "stitched.csv")[0] == 0
    dock.session.save(tmp_path / "mine.csv")
    qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=60_000)
    assert (tmp_path / "mine.links.csv").read_text() == (tmp_path / "stitched.links.csv").read_text()
    for key in ("Ctrl+Z", "Ctrl+Shift+Z"):  # the file that the same sections would find again keeps up
        canvas.press(key)
        qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=60_000)
        assert read_decisions(tmp_path / "stitched.decisions.json") == dock.session.result.decisions
    viewer.layers.clear()
    (whole,) = viewer.open(tmp_path / "mine.csv", plugin="napari-mtcryo")
    assert dock.offer_button.isVisible()
    assert f"2 sections by {len(found)} links" in dock.offered.about.text() and not dock.sections.entries
    press(dock, dock.main_button)
    assert not whole.visible and not dock.offer_button.isVisible()
    assert dock.review.about.text().startswith("No link is in doubt") and not dock.review.none_button.isEnabled()
    assert links_of(dock.session.result) == found and dock.overlay.active
    press(dock, dock.interfaces.residuals)
    press(dock, dock.network_button)
    assert whole.visible and document_of(whole).lines is dock.session.result.lines
    document_of(whole).edit(dock.session.result.lines.take([0, 1]), "Delete")
    canvas.press("Ctrl+Z")  # of a decision
    qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=60_000)
    press(dock, dock.network_button)
    assert len(document_of(whole).lines) == 2 and "lacks the corrections" in dock.jobs.status.text()


def test_a_missed_tube_is_traced_with_one_click(viewer, open_dock, qtbot, press, tmp_path):
    network, images = imaged()
    (below, lower), (above, upper) = images
    lengths = [dict(zip(lines.attributes["source"], lines.lengths_nm)) for lines in (lower, upper)]
    _, a, b = max(network.links, key=lambda link: min(lengths[0].get(link[1], 0), lengths[1].get(link[2], 0)))
    upper = upper.take(upper.attributes["source"] != b)
    for name, volume, lines in (("s1", below, lower), ("s2", above, upper)):
        data, options, _ = image_layer_data(volume, f"{name} tomogram")
        viewer.add_image(data, **options)
        show_lines(viewer, io.on_tomogram(lines, volume, f"{name} tomogram"), name)
    dock = open_dock("Stitch")
    press(dock, dock.main_button)
    dock.review.kind.setCurrentIndex(1)
    orphan = int(lower.ids[lower.attributes["source"] == a][0])
    choose(
        qtbot,
        dock.review.question_list,
        [each.end._replace(tip=each.end.tip // 2) for each in dock.review.questions].index((0, orphan)),
    )
    qtbot.waitUntil(lambda: all(face.image.image is not None for face in dock.review.faces))
    assert all(face.image.image.std() > 20 for face in dock.review.faces)
    press(dock, dock.review.trace_button)
    assert (0, orphan, upper.next_id) in links_of(dock.session.result)
    assert (0, orphan) not in [
        (each.end.section, each.end.tip // 2) for each in stitching.unmatched(dock.session.result)
    ]

    dock.session.save(tmp_path / "all.csv")
    qtbot.waitUntil(lambda: not dock.jobs.busy, timeout=60_000)
    assert len(io.read_lines(tmp_path / "all_sections" / "section_2.csv")) == len(upper) + 1
