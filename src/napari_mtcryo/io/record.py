"""The JSON run record that lies beside each result."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from napari_mtcryo.core.parameters import Parameters
from napari_mtcryo.core.version import __version__
from napari_mtcryo.io.files import replacing

FORMAT_VERSION = 1


def record_path(result: Path) -> Path:
    """Return `lines.csv.json` for `lines.csv`, and `run.json` inside a folder."""
    return result / "run.json" if result.is_dir() else result.with_name(result.name + ".json")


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


def write_json(path: Path, content: Any) -> None:
    """Write JSON safely. Numpy arrays and numbers become plain ones."""
    with replacing(path) as temporary:
        text = json.dumps(content, indent=1, ensure_ascii=False, default=lambda value: value.tolist())
        temporary.write_text(text + "\n", encoding="utf-8")
