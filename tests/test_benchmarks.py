"""The benchmarks' own machinery. What they measure is not tested."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent)
    return importlib.import_module("benchmarks.__main__")


def test_each_benchmark_rewrites_its_own_place_on_the_page_and_nothing_else(benchmarks, tmp_path):
    page, before = tmp_path / "figures.md", benchmarks.page.PAGE.read_text("utf-8")
    page.write_text(before, "utf-8")
    for name in benchmarks.BENCHMARKS:
        benchmarks.page.rewrite(name, f"table of {name}.", "a machine", page)
    after = page.read_text("utf-8")
    assert all(after.count(f"table of {name}.") == 1 for name in benchmarks.BENCHMARKS)
    assert after.count("<!-- end -->") == len(benchmarks.BENCHMARKS)
    assert [part.split("<!--")[0] for part in after.split("<!-- end -->")] == [
        part.split("<!--")[0] for part in before.split("<!-- end -->")
    ]


def test_a_failure_stops_nothing_and_resuming_repeats_only_it(benchmarks, monkeypatch, tmp_path):
    written, outcomes = [], [1, 0]
    names = {"start": lambda: "", "trace": lambda: str(1 / outcomes.pop()), "run": lambda: ""}
    for name, value in {"USUAL": names, "BENCHMARKS": names, "CACHE": tmp_path, "FINISHED": tmp_path / "done"}.items():
        monkeypatch.setattr(benchmarks, name, value)
    monkeypatch.setattr(benchmarks.os, "environ", {"DISPLAY": "unused"})
    monkeypatch.setattr(benchmarks.page, "provenance", lambda: "")
    monkeypatch.setattr(benchmarks.page, "rewrite", lambda name, *_: written.append(name))
    assert (benchmarks.main(), written) == (1, ["start", "run"])
    assert (benchmarks.main(resume=True), written) == (0, ["start", "run", "trace"])
