"""The names of a stack's files: its sections, and what lies beside the stitched network."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from napari_mtcryo import io
from napari_mtcryo.core.errors import InputError
from napari_mtcryo.io.files import natural_key, refuse_overwriting
from napari_mtcryo.io.record import record_path


class Beside(NamedTuple):
    """The files that go with a stitched network."""

    record: Path
    links: Path
    transforms: Path
    xg: Path
    decisions: Path

    @classmethod
    def of(cls, output: Path) -> "Beside":
        suffixes = ".links.csv", ".transforms.npz", ".xg", ".decisions.json"
        return cls(record_path(output), *map(output.with_suffix, suffixes))


def sections_in(folder: Path) -> list[Path]:
    """Return the files of lines in a folder, in the order of their numbers, without earlier results of stitching.

    A copy such as `s2_edited.csv` takes the place of `s2`.
    """
    files = [path for path in folder.iterdir() if path.suffix.lower() in io.LINE_SUFFIXES and path.name[0] != "."]
    results = [path for path in files if _is_network(path)]
    found = set(files) - {*results, *(Beside.of(path).links for path in results)}
    edited = {path.stem: path for path in found if path.stem.endswith("_edited")}
    found = {path for path in found if f"{path.stem}_edited" not in edited}
    if not found or len({path.suffix.lower() for path in found - set(edited.values())}) > 1:
        held = "files of lines in several formats" if found else f"no files of lines ({', '.join(io.LINE_SUFFIXES)})"
        raise InputError(f"{folder} holds {held}. Name the sections' files, bottom first.")
    return sorted(found, key=lambda path: natural_key(path.stem.removesuffix("_edited")))


def _is_network(path: Path) -> bool:
    """Say whether a file is a result of stitching, or an edited or converted copy of one."""
    return Beside.of(path.with_stem(path.stem.removesuffix("_edited") or path.stem)).transforms.exists()


def refuse_sections(output: Path, sections: Sequence[Path]) -> None:
    """Raise if the result would replace a section, or make it pass for a network."""
    for path in (output, *Beside.of(output)):
        refuse_overwriting(path, sections)
    for section in sections:
        if section.resolve().with_suffix("") == output.resolve().with_suffix(""):
            raise InputError(f"{output} is named like the section {section.name}. Choose another name.")


def section_names(paths: Sequence[Path]) -> list[str]:
    """Return the names by which decisions know the sections: the files' stems, with their folders if those differ."""
    for depth in range(4):
        names = ["/".join(path.absolute().with_suffix("").parts[-1 - depth :]) for path in paths]
        names = [name.removesuffix("_edited") for name in names]
        if len(set(names)) == len({path.absolute().with_suffix("") for path in paths}):
            break
    return names
