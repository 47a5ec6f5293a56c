"""What the pages name exists."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest

from napari_mtcryo import cli

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if path.parent.name != "reference"
}


@pytest.fixture(scope="module")
def flags():
    arguments = [each for name in cli.COMMANDS for each in cli.app[name].assemble_argument_collection()]
    return {"--help", "--version"} | {name for each in arguments for name in each.names}


@pytest.mark.parametrize("name", PAGES)
def test_its_commands_parse_and_its_flags_exist(name, flags):
    for command in re.findall(r"^ +mtcryo (.*)", PAGES[name], re.MULTILINE):
        cli.app.parse_args(shlex.split(command, comments=True), exit_on_error=False, print_error=False)
    if name != "docs/figures.md":  # which names the benchmarks' own flags
        assert set(re.findall(r"`(--[a-z-]+)", PAGES[name])) - {"--nthreads"} <= flags


@pytest.mark.parametrize("name", PAGES)
def test_its_python_names_exist(name):
    packages = "core|io|tracing|editing|stitching|analysis|abinitio|simulate|workflows|cli|gui"
    for dotted in set(re.findall(rf"(?:[ `(=]|napari_mtcryo\.)((?:{packages})(?:\.\w+)+)", PAGES[name])):
        if not dotted.endswith((".md", ".py", ".cuda")):  # the last needs CuPy
            pkgutil.resolve_name(f"napari_mtcryo.{dotted}")


def test_every_picture_is_taken_by_a_tutorial():
    tutorials = "".join(text for name, text in PAGES.items() if "tutorials/" in name)
    assert {path.name for path in (ROOT / "docs" / "images").iterdir()} == set(re.findall(r"images/(.+?)\)", tutorials))
