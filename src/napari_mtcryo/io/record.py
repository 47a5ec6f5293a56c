"""The JSON run record that lies beside each result."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_mtcryo.core.errors import InputError
from napari_mtcryo.core.parameters import Parameters
from napari_mtcryo.core.version import __version__
from napari_mtcryo.io.files import replacing

FORMAT_VERSION = 1
FOLDER_RECORD = "run.json"


def record_path(result: Path) -> Path:
    """Return `lines.csv.json` for `lines.csv`, and `run.json` inside a folder."""
    return result / FOLDER_RECORD if result.is_dir() else result.with_name(result.name + ".json")


def run_record(
    command: str,
    inputs: Iterable[Path] = (),
    parameters: Parameters | None = None,
    estimated: Mapping[str, Any] | None = None,
    warnings: Iterable[str] = (),
) -> dict[str, Any]:
    """Return what a result came from."""
    return {
        "format_version": FORMAT_VERSION,
        "product_version": __version__,
        "command": command,
        "inputs": [str(path) for path in inputs],
        "parameters": parameters.model_dump(mode="json") if parameters else {},
        "estimated": dict(estimated or {}),
        "warnings": list(warnings),
    }


def check_folder(folder: Path, command: str) -> dict[str, Any]:
    """Raise unless this command's results can go into the folder, and return the record of its earlier run there.

    Call it before long work.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but the results need a folder. Choose another output.")
    if not (folder / FOLDER_RECORD).exists():
        return {"format_version": FORMAT_VERSION, "command": command, "report_files": []}
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        earlier = json.loads((folder / FOLDER_RECORD).read_bytes())
        if earlier["command"] == command:
            return {**earlier, "report_files": [str(name) for name in earlier["report_files"]]}
    raise InputError(
        f"{folder} holds a {FOLDER_RECORD} that `mtcryo {command}` did not write. Its results would be lost. "
        "Choose another folder."
    )


def refuse_unlisted(folder: Path, names: Iterable[str], earlier: Mapping[str, Any]) -> None:
    """Raise if one of these files exists, and the record from `check_folder` does not list it as its run's."""
    for name in names:
        if name not in earlier["report_files"] and (folder / name).exists():
            raise InputError(
                f"{folder / name} is not from an earlier run, and would be lost. Move it, or choose another folder."
            )


def write_json(path: Path, content: Any) -> None:
    """Write JSON safely. Numpy arrays and numbers become plain ones."""
    with replacing(path) as temporary:
        text = json.dumps(content, indent=1, ensure_ascii=False, default=lambda value: value.tolist())
        # A file's name that is not Unicode becomes JSON's own escapes.
        temporary.write_bytes((text + "\n").encode(errors="backslashreplace"))
