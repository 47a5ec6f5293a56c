"""Compare tracings with one another, and save what was found."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from napari_mtcryo import analysis, io
from napari_mtcryo.analysis import CompareParameters, Comparison, Consensus
from napari_mtcryo.core.findings import Chapter
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, Step, part, silent
from napari_mtcryo.io.backup import keep_if_edited
from napari_mtcryo.io.files import AnyPath, refuse_overwriting
from napari_mtcryo.io.record import check_folder, run_record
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
    if len(set(names)) < len(names):
        names = [*map(str, paths)]
    return [io.read_lines(path, reading) for path in paths], names


def compare_files(
    found: AnyPath,
    references: Sequence[AnyPath],
    folder: AnyPath | None = None,
    parameters: CompareParameters = DEFAULTS,
    reading: io.ReadOptions | None = None,
    progress: Progress = silent,
) -> list[Chapter]:
    """Compare a file of lines with a reference, or the consensus of several. With a folder, write a report there."""
    if folder:
        check_folder(Path(folder), "compare")
    inputs = [*map(Path, [found, *references])]
    tracings, names = _read(inputs, reading, progress)
    _, chapters = judge(tracings[0], tracings[1:], names[1:], parameters, bool(folder), part(progress, 0.1, 0.8))
    if folder:
        title = f"{names[0]} compared with {', '.join(names[1:])}"
        save_evaluation(chapters, Path(folder), title, inputs, parameters, part(progress, 0.8, 1))
    return chapters


def merge_files(
    files: Sequence[AnyPath],
    output: AnyPath,
    folder: AnyPath | None = None,
    parameters: CompareParameters = DEFAULTS,
    reading: io.ReadOptions | None = None,
    progress: Progress = silent,
) -> Consensus:
    """Write the consensus of several tracings, and with a folder a report on their disagreement."""
    paths, output = [*map(Path, files)], Path(output)
    io.check_lines_path(output)
    refuse_overwriting(output, paths)
    if folder:
        check_folder(Path(folder), "compare")
    tracings, names = _read(paths, reading, progress)
    agreed = agree(tracings, names, parameters, part(progress, 0.1, 0.9))
    keep_if_edited(output)
    io.write_lines(output, agreed.lines, run_record("compare", paths, parameters))
    if folder:
        save_evaluation([agreed.chapter], Path(folder), f"Consensus of {', '.join(names)}", paths, parameters)
    return agreed
