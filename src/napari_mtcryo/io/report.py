"""Write chapters as a folder of results: `report.html`, `summary.json`, CSV tables and SVG plots."""

import base64
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from napari_mtcryo.core.findings import Chapter, summary_of
from napari_mtcryo.core.headings import heading
from napari_mtcryo.core.progress import Progress, Step, silent
from napari_mtcryo.io.files import refuse_overwriting, replacing
from napari_mtcryo.io.plots import plot_svg
from napari_mtcryo.io.record import FOLDER_RECORD, FORMAT_VERSION, check_folder, refuse_unlisted, write_json
from napari_mtcryo.io.spreadsheet import as_cell

REPORT = "report.html"


def write_report(
    folder: Path,
    title: str,
    chapters: Sequence[Chapter],
    record: Mapping[str, Any],
    notices: Iterable[str] = (),
    progress: Progress = silent,
) -> Path:
    """Write everything or nothing, and return the report's path. `notices` are plain texts that open the report.

    Tables and plots that an earlier run's record lists, and that this run has not made, are removed: they would pass
    for this run's. No file that it does not list is replaced.
    """
    earlier = check_folder(folder, record["command"])
    notices, inputs = list(notices), [Path(name) for name in record["inputs"]]
    plots = [plot for chapter in chapters for plot in chapter.plots]
    tables = {name: table for chapter in chapters for name, table in chapter.tables.items()}
    files, images = {}, {}
    for done, plot in enumerate(plots):
        progress(Step("Drawing plots", 0.1 * done / len(plots)))
        files[f"plots/{plot.name}.svg"] = svg = plot_svg(plot)
        images[plot.name] = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    for done, (name, table) in enumerate(tables.items()):
        progress(Step("Writing tables", 0.1 + 0.9 * done / len(tables)))
        files[f"{name}.csv"] = _csv(table).encode(errors="replace")
    summary = {"format_version": FORMAT_VERSION, **summary_of(chapters), "notices": notices}
    files["summary.json"] = (json.dumps(summary, indent=1, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
    page = {"title": title, "chapters": chapters, "notices": notices, "images": images, "record": record}
    files[REPORT] = _html(page | {"inputs": [path.name for path in inputs]}).encode(errors="replace")

    listed = set(earlier["report_files"])
    unmade, present = listed - set(files), [*folder.glob("*.csv"), *folder.glob("plots/*.svg")]
    stale = [path for path in present if path.relative_to(folder).as_posix() in unmade]
    for path in (*(folder / name for name in (*files, FOLDER_RECORD)), *stale):
        refuse_overwriting(path, inputs)
    refuse_unlisted(folder, files, earlier)
    # Claimed first, so that a run which is killed below does not take its own files for a person's.
    write_json(folder / FOLDER_RECORD, earlier | {"report_files": sorted(listed | set(files))})
    with ExitStack() as together:
        for name, content in files.items():
            together.enter_context(replacing(folder / name)).write_bytes(content)
    for path in stale:
        path.unlink(missing_ok=True)
    write_json(folder / FOLDER_RECORD, {**record, "report_files": sorted(files)})
    return folder / REPORT


def _csv(table: pd.DataFrame) -> str:
    """Text is kept from being a formula, truth is 1 or 0, and what is undefined is empty."""
    cells, formats = np.empty(table.shape, object), []
    for k, (name, column) in enumerate(table.items()):
        form = "%.3f" if str(name).endswith(("_nm", "_nm2", "_deg")) else "%.8g"
        if column.dtype.kind in "biu":
            form = "%d"
        elif column.dtype.kind != "f":
            texts = {value: as_cell(str(value)) for value in column.unique()}
            column, form = column.map(texts), "%s"
        elif not np.isfinite(column).all():
            column, form = pd.Series([form % value if math.isfinite(value) else "" for value in column]), "%s"
        cells[:, k] = column.to_numpy()
        formats.append(form)
    # One `%` for all rows is quicker than pandas' own writer.
    rows = (",".join(formats) + "\n") * len(table) % tuple(cells.ravel().tolist())
    return ",".join(map(as_cell, table.columns)) + "\n" + rows


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return "–" if not math.isfinite(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _html(page: Mapping[str, Any]) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    environment.filters |= {"heading": heading, "cell": _cell}
    return environment.get_template("report.html.jinja").render(page, most_rows=120)
