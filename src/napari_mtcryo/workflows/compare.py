"""Compare tracings with one another, and save what was found."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from napari_mtcryo import analysis, io
from napari_mtcryo.analysis import CompareParameters, Comparison, Consensus
from napari_mtcryo.core.findings import Chapter
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.io.files import refuse_overwriting
from napari_mtcryo.io.record import check_folder, record_path, run_record
from napari_mtcryo.io.report import write_report

DEFAULTS = CompareParameters()


def agree(
    tracings: Sequence[Lines], names: Sequence[str], parameters: CompareParameters, progress: Progress
) -> Consensus:
    return analysis.consensus(tracings, names, parameters.radius_nm, parameters.least_tracers, progress)


def judge(
    found: Lines,
    references: Sequence[Lines],
    names: Sequence[str],
    parameters: CompareParameters = DEFAULTS,
    plots: bool = True,
    progress: Progress = silent,
) -> tuple[Comparison, list[Chapter]]:
    """Compare a tracing with one reference, or with the consensus of several, which `names` name."""
    agreed = agree(references, names, parameters, part(progress, 0, 0.4)) if len(references) > 1 else None
    reference = agreed.lines if agreed else references[0]
    comparison = analysis.compare(found, reference, parameters.radius_nm, part(progress, 0.4, 0.7))
    chapters = analysis.evaluate(comparison, plots, part(progress, 0.7, 1))
    return comparison, chapters + ([agreed.chapter] if agreed else [])


def save_evaluation(
    chapters: Sequence[Chapter],
    folder: Path,
    title: str,
    inputs: Iterable[Path] = (),
    parameters: CompareParameters = DEFAULTS,
    progress: Progress = silent,
) -> Path:
    """Write the tables, plots, summary, report and run record, and return the report's path."""
    return write_report(folder, title, chapters, run_record("compare", inputs, parameters), progress=progress)


def _read(paths: Sequence[Path], reading: io.ReadOptions | None, progress: Progress) -> tuple[list[Lines], list[str]]:
    """Return the lines, and names that tell the files apart."""
    progress(Step("Reading lines", 0))
    names = [path.name for path in paths]
    return [io.read_lines(path, reading) for path in paths], names if len(set(names)) == len(names) else [
        *map(str, paths)
    ]


def compare_files(
    found: Path,
    references: Sequence[Path],
    folder: Path | None = None,
    parameters: CompareParameters = DEFAULTS,
    reading: io.ReadOptions | None = None,
    progress: Progress = silent,
) -> list[Chapter]:
    """Do as `judge` does, and with a folder write the report there."""
    if folder:
        check_folder(folder, "compare")
    inputs = [found, *references]
    tracings, names = _read(inputs, reading, progress)
    _, chapters = judge(tracings[0], tracings[1:], names[1:], parameters, bool(folder), part(progress, 0.1, 0.8))
    if folder:
        title = f"{names[0]} compared with {', '.join(names[1:])}"
        save_evaluation(chapters, folder, title, inputs, parameters, part(progress, 0.8, 1))
    return chapters


def merge_files(
    paths: Sequence[Path],
    output: Path,
    folder: Path | None = None,
    parameters: CompareParameters = DEFAULTS,
    reading: io.ReadOptions | None = None,
    progress: Progress = silent,
) -> Consensus:
    """Write the consensus of several tracings, and with a folder a report on their disagreement."""
    io.check_lines_path(output)
    for path in (output, record_path(output)):
        refuse_overwriting(path, paths)
    if folder:
        check_folder(folder, "compare")
    tracings, names = _read(paths, reading, progress)
    agreed = agree(tracings, names, parameters, part(progress, 0.1, 0.9))
    io.write_lines(output, agreed.lines, run_record("compare", paths, parameters))
    if folder:
        save_evaluation([agreed.chapter], folder, f"Consensus of {', '.join(names)}", paths, parameters)
    return agreed
