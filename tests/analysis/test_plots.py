import re
from xml.etree import ElementTree

import numpy as np
import pytest

from napari_mtcryo.core.findings import Plot
from napari_mtcryo.io.plots import plot_svg


def drawn(x, y, y_label="Share (%)"):
    return ElementTree.fromstring(plot_svg(Plot("p", "<a> & b", "Length (nm)", y_label, np.array(x), {"Share": y})))


def ticks(svg, anchor, axis):
    texts = [t for t in svg.iterfind("{*}text") if t.get("text-anchor") == anchor and t.text[-1].isdigit()]
    return [float(t.get(axis)) for t in texts], [float(t.text.replace("\N{MINUS SIGN}", "-")) for t in texts]


def test_a_curve_reads_back_from_its_axes_and_has_a_gap_where_it_is_undefined():
    svg = drawn([-200, 0, 300, 500, 1000], np.array([0.02, 0.13, np.nan, 0.07, 0.11]))
    curves = [path.get("d") for path in svg.iterfind("{*}path") if path.get("stroke-linecap")]
    x, y = np.array(re.findall(r"([\d.]+),([\d.]+)", " ".join(curves)), float).T
    assert (len(curves), svg.find("{*}title").text) == (2, "<a> & b")
    assert np.polyval(np.polyfit(*ticks(svg, "middle", "x"), 1), x) == pytest.approx([-200, 0, 500, 1000], abs=1)
    baselines = y + 3
    assert np.polyval(np.polyfit(*ticks(svg, "end", "y"), 1), baselines) == pytest.approx(
        [0.02, 0.13, 0.07, 0.11], abs=1e-4
    )


@pytest.mark.parametrize(("counts", "labels"), [([0, 0], [0, 1]), ([1, 2], [0, 1, 2]), ([np.nan] * 2, [0, 1])])
def test_counts_have_whole_ticks_even_if_there_are_none(counts, labels):
    assert ticks(drawn([0, 1, 2], np.array(counts), "Lines (count)"), "end", "y")[1] == labels
