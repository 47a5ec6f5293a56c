"""Questions, probabilities and decisions."""

import numpy as np
import pytest
from stitching.stacks import NOISY, cut, links_of, scores, stitched, true_ends

from napari_mtcryo import stitching
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.stitching import End, StitchParameters, stitch

ROUGH = {"tubes": 700, "width_nm": 4000, "jitter_nm": 4, "local_warp_nm": 9, "missed": 0.05, "elevation_deg": 22}


def partner(result, end):
    links = result.links[end.section]
    found = links.upper[links.lower == end.tip]
    return End(end.section + 1, int(found[0])) if len(found) else None


@pytest.mark.parametrize("series", [NOISY, ROUGH], ids=["noisy", "rough"])
def test_answering_three_percent_of_the_ends_halves_the_errors_and_ends_all_oscillation(series):
    network, result = cut(**series), stitched(**series)
    truth, before = dict(true_ends(network, 0) + true_ends(network, 1)), len(links_of(result) ^ network.links)
    for _ in range(round(0.03 * 2 * len(network.links))):
        if asked := stitching.questions(result, 1):
            end = asked[0].end
            result = result.decide(
                result.decision("link", end, truth[end]) if end in truth else result.decision("no partner", end)
            )
    assert before > 5
    assert len(links_of(result) ^ network.links) <= before / 2
    assert not any(row["critical"] for row in stitching.summary(result))


def test_critical_nodes_come_first_and_their_beliefs_swing():
    result = stitched(**NOISY)
    kinds = [question.kind for question in stitching.questions(result)]
    assert kinds[0] == "critical" and "critical" not in kinds[kinds.index("doubtful") :]
    curves = stitching.oscillation(result, stitching.questions(result)[0].end)
    assert max(np.ptp(curve[-20:]) for curve in curves.values()) > 0.1


def test_probabilities_are_calibrated():
    given, right = [], []
    for series in (NOISY, ROUGH, {"sections": 2, "elevation_deg": 8}):
        table = stitched(**series).link_table()
        given += table["probability"].tolist()
        right += [
            link in cut(**series).links for link in zip(table["section"], table["lower_line"], table["upper_line"])
        ]
    given, right = np.array(given), np.array(right)
    middling = (given >= 0.9) & (given < 0.99)
    assert middling.sum() > 200
    assert right[middling].mean() == pytest.approx(given[middling].mean(), abs=0.03)
    assert right[given >= 0.99].mean() > 0.99


def test_any_link_can_be_overruled_and_the_latest_decision_wins():
    result, ((a, b), (c, d)) = stitched(), true_ends(cut())[:2]
    crossed = result.decide(result.decision("link", d, a))
    assert (partner(crossed, a), partner(crossed, c)) == (d, None)
    assert stitching.candidates(crossed, 0, d)[0] == (a, 1.0)
    assert crossed.frame is result.frame
    mended = crossed.decide(result.decision("link", c, d))
    assert (partner(mended, a), partner(mended, c)) == (b, d)
    assert partner(mended.decide(result.decision("no partner", b)), a) is None
    with pytest.raises(InputError, match="neighbouring"):
        result.decision("link", a, c)


def test_decisions_outlast_edits_new_ids_and_new_names():
    result, ((a, _), (_, d), (e, _)) = stitched(), true_ends(cut())[:3]
    decisions = [result.decision("link", a, d), result.decision("no partner", e)]
    lower, upper = cut().sections[:2]
    paths = [path[::-1] for path in lower.paths]
    paths[a.tip // 2] = paths[a.tip // 2][2:-2]
    del paths[e.tip // 2]
    edited = Lines.from_paths(paths, np.delete(lower.ids, e.tip // 2) + 1000)
    again = stitch([edited, upper], names=["section 0", "renamed"], decisions=decisions)
    assert (0, a.tip // 2 + 1000, d.tip // 2) in links_of(again)
    assert again.rulings.lost == 1 and "1 of the decisions" in again.warnings[0]


def test_decisions_outlast_renaming_and_trimming_at_once():
    result, ((a, _), (_, d)) = stitched(), true_ends(cut())[:2]
    trimmed = [Lines.from_paths(path[1:-1] for path in lines.paths) for lines in cut().sections[:2]]
    again = stitch(trimmed, names=["one", "two"], decisions=[result.decision("link", a, d)])
    assert again.rulings.partners[a] == d


def test_an_end_without_a_partner_points_at_the_missed_tube():
    network, (a, b) = cut(), true_ends(cut())[3]
    kept = network.sections[1].take(network.sections[1].ids != b.tip // 2)
    result = stitch([network.sections[0], kept])
    assert a in [question.end for question in stitching.unmatched(result)]
    section, place, heading = stitching.continuation(result, 0, a)
    missed = network.sections[1].paths[b.tip // 2][:: -1 if b.tip % 2 else 1]
    assert section == 1 and np.linalg.norm(missed - place, axis=1).min() < 20
    assert heading @ (missed[8] - missed[0]) > 0.95 * np.linalg.norm(missed[8] - missed[0])
    assert a not in [each.end for each in stitching.unmatched(result.decide(result.decision("no partner", a)))]


def test_spreads_can_be_learned_from_confirmed_links_alone():
    result, pairs = stitched(**NOISY), true_ends(cut(**NOISY))
    learning = StitchParameters(learn_from_decisions=True)
    sections = cut(**NOISY).sections
    found = [
        stitch(sections, learning, decisions=[result.decision("link", *pair) for pair in some], earlier=result)
        for some in (pairs[:200], zip([a for a, _ in pairs[:40]], [b for _, b in pairs[40:80]]))
    ]
    by_itself, right, wrong = (each.interfaces[0].matching.field for each in (result, *found))
    spreads = [np.sqrt(field.model.variances(by_itself.pairs)[0].mean()) for field in (by_itself, right, wrong)]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.25)
    assert spreads[2] > 3 * spreads[0]


def test_the_baseline_matches_one_to_one_and_no_better():
    field = stitched(**ROUGH)
    baseline = stitch(cut(**ROUGH).sections, StitchParameters(matcher="weights"), earlier=field)
    assert all(len(set(links.upper)) == len(links.upper) for links in baseline.links)
    assert 0.9 < scores(links_of(baseline), cut(**ROUGH).links)[0] <= scores(links_of(field), cut(**ROUGH).links)[0]
