"""The file that holds a person's decisions."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.backup import keep_if_edited
from napari_mtcryo.io.files import replacing
from napari_mtcryo.stitching import Decision


class _DecisionsFile(BaseModel):
    format_version: Literal[1] = 1
    decisions: tuple[Decision, ...]


def read_decisions(path: Path) -> tuple[Decision, ...]:
    try:
        return _DecisionsFile.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace")).decisions
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path} is not a file of stitching decisions, or it is damaged "
            f"({'.'.join(map(str, first['loc'])) or 'at the top'}: {first['msg']}). "
            "Mend it, or move it away to start afresh."
        ) from error


def write_decisions(path: Path, decisions: Sequence[Decision]) -> None:
    with replacing(path) as temporary:
        temporary.write_text(
            _DecisionsFile(decisions=tuple(decisions)).model_dump_json() + "\n", encoding="utf-8", newline="\n"
        )


def keep_other_decisions(path: Path, decisions: Sequence[Decision]) -> None:
    """Keep a copy of a file that is about to be replaced, unless all that it holds is among these decisions."""
    with suppress(FileNotFoundError, InputError):
        if set(read_decisions(path)) <= set(decisions):
            return
    keep_if_edited(path)
