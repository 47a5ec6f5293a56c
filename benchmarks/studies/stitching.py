"""How right the links and their probabilities are, beside maximum-weight matching and after a short review."""

import numpy as np

from benchmarks.page import table
from napari_mtcryo import stitching
from napari_mtcryo.simulate.sections import Series, serial_sections
from napari_mtcryo.stitching import End, StitchParameters, stitch

CASES = {
    "bundles": Series(),
    "aster": Series(layout="aster"),
    "sheet": Series(layout="sheet", tubes=120, elevation_deg=40),
    "shallow (8°)": Series(elevation_deg=8),
    "compressed by 20%": Series(compression=0.2, knife_loss_nm=30),
    "a quarter overlapping": Series(overlap=0.25, tubes=800, width_nm=6000),
    "tilted, bowed and shrunk": Series(tilt_deg=4, bow_nm=80, shrinkage=0.35),
    "strongly warped": Series(warp_nm=60, local_warp_nm=10),
    "roughly traced": Series(tubes=700, width_nm=4000, elevation_deg=22, jitter_nm=4, local_warp_nm=9, missed=0.05),
}


def links_of(result):
    table = result.link_table()
    return list(zip(*(table[name].tolist() for name in ("section", "lower_line", "upper_line"))))


def reviewed(result, network):
    """Answer the first questions, as many as 3% of the ends that continue, from the truth."""
    truth = [network.tips(k) for k in range(len(result.interfaces))]
    for _ in range(round(0.03 * 2 * len(network.links))):
        for question in stitching.questions(result, 1):
            end = question.end
            partners = [End(end.section + 1, truth[end.section][end.tip])] if end.tip in truth[end.section] else []
            result = result.decide(result.decision("link" if partners else "no partner", end, *partners))
    return result


def report():
    rows, given, right = [], [], []
    for name, series in CASES.items():
        counts = np.zeros(7)
        for seed in (11, 12, 13):
            network = serial_sections(series.model_copy(update={"seed": seed}))
            result, truth = stitch(network.sections), network.links
            others = (
                stitch(network.sections, StitchParameters(matcher="weights"), earlier=result),
                reviewed(result, network),
            )
            found, critical = set(links_of(result)), sum(row["critical"] for row in stitching.summary(others[1]))
            errors = [len(set(links_of(each)) ^ truth) for each in (result, *others)]
            counts += len(found & truth), len(found), len(truth), *errors, critical
            given += result.link_table()["probability"].tolist()
            right += [link in truth for link in links_of(result)]
        rows.append([name, *(f"{counts[0] / total:.3f}" for total in counts[1:3]), *counts[3:].astype(int)])
    band, bands = np.digitize(given, [0.9, 0.99]), []
    for k, name in enumerate(("0.6 to 0.9", "0.9 to 0.99", "above 0.99")):
        bands.append([name, (band == k).sum(), *(f"{np.array(each)[band == k].mean():.3f}" for each in (given, right))])
    headings = "case", "precision", "recall", "errors", "with the baseline", "after review", "oscillating after"
    return f"{table(headings, rows)}\n\n{table(['probability', 'links', 'mean given', 'share right'], bands)}"
