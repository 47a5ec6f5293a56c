"""Accuracy, review, speed and memory of stitching, on simulated sections. Usage: stitching.py [accuracy|speed|stack]

The baseline is maximum-weight matching: for accuracy on our own factors, and for speed as scipy's dense assignment
solver does it, on distances alone and with the true registration given.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from napari_mtcryo import io, stitching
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


def accuracy():
    print("| case | precision | recall | errors | with the baseline | after review | oscillating after |")
    given, right = [], []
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
        rest = " | ".join(f"{count:.0f}" for count in counts[3:])
        print(f"| {name} | {counts[0] / counts[1]:.3f} | {counts[0] / counts[2]:.3f} | {rest} |", flush=True)
    band = np.digitize(given, [0.9, 0.99])
    for k, name in enumerate(("0.5 to 0.9", "0.9 to 0.99", "above 0.99")):
        mean, share = (np.array(each)[band == k].mean() for each in (given, right))
        print(f"probability {name}: {(band == k).sum()} links, mean {mean:.3f}, right {share:.3f}")


def speed():
    stitch(serial_sections(Series(sections=2)).sections)  # load the kernels
    print("| ends a face | lines to links | for 1,000 ends | ratio to dense assignment alone | an answer | recall |")
    for ends in (1000, 5000, 20000):
        network = serial_sections(Series(seed=5, sections=2, tubes=round(1.08 * ends), width_nm=190 * ends**0.5))
        start = time.perf_counter()
        result = stitch(network.sections)
        _, seconds = result.links, time.perf_counter() - start

        baseline = "not run"
        if ends <= 5000:
            tips = [
                np.array([path[pick(path[:, 0])] for path in lines.paths])
                for lines, pick in zip(network.true_sections, (np.argmax, np.argmin))
            ]
            start = time.perf_counter()
            linear_sum_assignment(cdist(*tips))
            baseline = f"{seconds / (time.perf_counter() - start):.2f}"
        recall, answers = len(set(links_of(result)) & network.links) / len(network.links), []
        for question in stitching.questions(result, 5):
            start = time.perf_counter()
            result = result.decide(result.decision("no partner", question.end))
            _ = result.links, stitching.questions(result, 200)
            answers.append(time.perf_counter() - start)
        count = (result.interfaces[0].registration.meeting.lower.chance > 0.5).sum()
        print(
            f"| {count} | {seconds:.2f} s | {1000 * seconds / count:.2f} s | {baseline} "
            f"| {max(answers):.3f} s | {recall:.3f} |"
        )


def stack():
    """Time the command, from files to files."""
    folder = Path(tempfile.gettempdir()) / "mtcryo-stitching-benchmark"
    if not (folder / "s29.csv").exists():
        for k, lines in enumerate(serial_sections(Series(seed=5, sections=30, tubes=3000, width_nm=10000)).sections):
            io.write_lines(folder / f"s{k}.csv", lines)
    start = time.perf_counter()
    count = sum(len(io.read_lines(folder / f"s{k}.csv")) for k in range(30))
    reading, start, peak = time.perf_counter() - start, time.perf_counter(), 0
    command = psutil.Popen(["mtcryo", "stitch", folder, "-o", folder / "out" / "all.csv"])
    while command.poll() is None:
        peak = max(peak, command.memory_info().rss)
        time.sleep(0.05)
    seconds = time.perf_counter() - start
    print(
        f"{count} lines: {seconds:.1f} s ({seconds / reading:.0f} times reading them), "
        f"{peak / 1e9:.2f} GB, status {command.returncode}"
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "speed", "stack"):
        {"accuracy": accuracy, "speed": speed, "stack": stack}[part]()
