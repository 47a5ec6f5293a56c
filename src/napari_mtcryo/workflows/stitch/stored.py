"""Open a stitched network again."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_mtcryo import stitching
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.lines import Lines
from napari_mtcryo.core.progress import Progress, part, silent
from napari_mtcryo.core.transform import Transform
from napari_mtcryo.io.alignment import read_transforms
from napari_mtcryo.io.line_options import ReadOptions
from napari_mtcryo.io.problems import naming, parsing
from napari_mtcryo.io.record import FORMAT_VERSION, record_path
from napari_mtcryo.stitching import Stitching, StitchParameters
from napari_mtcryo.workflows.stitch.decisions import read_decisions
from napari_mtcryo.workflows.stitch.paths import Beside
from napari_mtcryo.workflows.stitch.running import read_sections


@dataclass(frozen=True)
class Stored:
    """A result on disk, without its lines."""

    output: Path
    sections: tuple[Path, ...]
    names: tuple[str, ...]
    missing: tuple[Path, ...]
    parameters: StitchParameters
    reading: ReadOptions
    interfaces: tuple[dict[str, Any], ...]
    """As `stitching.summary` gives them: `trusted`, `doubt`, `links`, `to_review` and more."""

    @classmethod
    def read(cls, output: Path) -> "Stored":
        path = record_path(output)
        if not path.exists():
            raise InputError(f"{output} has no record {path.name} beside it. Choose a network that was stitched here.")
        with naming(path), parsing("the record of a stitched network"):
            record = json.loads(path.read_text(encoding="utf-8-sig"))
            if (record["format_version"], record["command"]) != (FORMAT_VERSION, "stitch") or not record["sections"]:
                raise InputError("it does not name the files of stitched sections. Stitch them again from their files.")
            files = [Path(os.path.normpath(output.absolute().parent / each["file"])) for each in record["sections"]]
            return cls(
                output,
                tuple(files),
                tuple(each["name"] for each in record["sections"]),
                tuple(file for file, each in zip(files, record["sections"]) if each["missing"]),
                StitchParameters(**record["parameters"]),
                ReadOptions(**record["reading"]),
                tuple(record["estimated"]["interfaces"]),
            )

    def transforms(self) -> tuple[Transform, ...]:
        return read_transforms(Beside.of(self.output).transforms)

    def solve(self, progress: Progress = silent, held: Mapping[Path, Lines] | None = None) -> Stitching:
        """Stitch again, with the decisions and the sections' files as they are now, or with lines `held` instead."""
        held = held or {}
        read = read_sections(self.sections, (*self.missing, *held), self.reading, part(progress, 0, 0.15))
        path = Beside.of(self.output).decisions
        return stitching.stitch(
            [held.get(path, lines) for path, lines in zip(self.sections, read)],
            self.parameters,
            names=self.names,
            decisions=read_decisions(path) if path.exists() else (),
            progress=part(progress, 0.15, 1),
        )
