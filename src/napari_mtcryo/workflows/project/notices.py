"""What in a stack needs a person, in plain sentences for the top of the report."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median, mode
from typing import Any

from pydantic import BaseModel, PositiveFloat

from napari_mtcryo.io.files import in_shell_order
from napari_mtcryo.io.record import record_path
from napari_mtcryo.workflows.project.folder import InterfaceFacts, Project, corrected_or
from napari_mtcryo.workflows.project.sections import Task, is_corrected


class _Tracing(BaseModel):
    lines: int
    warnings: list[str]
    contrast: str
    diameter_nm: PositiveFloat
    voxel_size_nm: PositiveFloat


def _facts(lines: Path) -> dict[str, Any]:
    try:
        record = json.loads(record_path(lines).read_bytes())
        found = record["estimated"] | {"lines": record["lines"]["count"], "warnings": record["warnings"]}
        return _Tracing(**found | {"voxel_size_nm": found["voxel_size_nm"][-1]}).model_dump()
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}  # lines from elsewhere, or corrected ones


def odd_sections(files: Mapping[str, Path]) -> list[str]:
    """Name the sections that the tracer warned about, or that are unlike the others."""
    facts = {name: found for name, path in files.items() if (found := _facts(path))}
    notices = [f"{name}: {warning}" for name, found in facts.items() for warning in found["warnings"]]
    facts = {name: found for name, found in facts.items() if found["lines"]}
    if len(facts) < 3:
        return notices
    for key, factor, phrase in (
        ("lines", 2.5, "{:g} lines"),
        ("diameter_nm", 1.15, "tubes of {:g} nm"),
        ("voxel_size_nm", 1.02, "voxels of {:.4g} nm"),
    ):
        usual = median(found[key] for found in facts.values())
        notices += [
            f"{name} has {phrase.format(found[key])}, where the usual section has {phrase.format(usual)}."
            for name, found in facts.items()
            if not usual / factor <= found[key] <= usual * factor
        ]
    contrast = mode(found["contrast"] for found in facts.values())
    unlike = [name for name, found in facts.items() if found["contrast"] != contrast]
    return notices + [f"{name} does not have {contrast} tubes, as the others do." for name in unlike]


def out_of_order(tomograms: Sequence[Path]) -> list[str]:
    if in_shell_order(tomograms):
        return [
            "The tomograms were given in alphabetical order, with 10 before 2. Give their folder to sort by number."
        ]
    return []


def corrections(project: Project, tasks: Sequence[Task]) -> list[str]:
    """Say which of a person's files are used."""
    said = []
    for task in tasks:
        if is_corrected(project, task):
            said.append(f"{task.name} keeps its corrected lines, {corrected_or(project.lines_of(task.name)).name}.")
            if task.output.parent.exists() and not task.output.exists():
                said[-1] += " Its tomogram or the settings have changed since; to trace it again, move that file away."
    network = corrected_or(project.stitched)
    return said + [f"The corrected network, {network.name}, is the one measured."] * (network != project.stitched)


def changed_settings(before: Mapping[str, Mapping[str, Any]], now: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Name the settings of the last run that this one lacks."""
    return [
        f"--{name.replace('_', '-')} was {value} in the last run, and is now at its default. To keep a project's "
        "settings, run it without naming tomograms."
        for step, settings in before.items()
        for name, value in settings.items()
        if name not in now.get(step, {})
    ]


def links_to_review(interfaces: Sequence[InterfaceFacts]) -> list[str]:
    count, links = sum(each.to_review for each in interfaces), sum(each.links for each in interfaces)
    advice = " Drop this folder on napari, and answer them in the Stitch dock." * bool(count)
    return [f"Links made: {links:,}. Links to review: {count:,}.{advice}"] * bool(interfaces)
