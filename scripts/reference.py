"""Write the pages in docs/reference from the code: `python scripts/reference.py`. A test fails when they are stale."""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from napari_mtcryo import cli
from napari_mtcryo.core.classes import BOX_RANGE, PIXEL_RANGE_NM
from napari_mtcryo.core.limits import ALL
from napari_mtcryo.core.parameters import Parameters
from napari_mtcryo.gui.keymap import KEYS
from napari_mtcryo.io.voxels import PLAUSIBLE_VOXEL_NM

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "reference"
NOTICE = "<!-- Written by scripts/reference.py. Change the code or that script, and run it again. -->"
PACKAGES = ("", "io", "tracing", "editing", "stitching", "analysis", "abinitio", "workflows", "simulate")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (headings, *rows)]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def commands() -> Iterator[str]:
    yield "# Commands"
    yield "`mtcryo COMMAND --help` prints the same. An option with no default is estimated, or not needed."
    yield table(
        ["exit status", "meaning"],
        [
            ("0", "Done"),
            ("2", "Bad input. One message names the file, the cause and what to do"),
            ("3", "The result is written, but part of it needs a person"),
            ("130", "Interrupted"),
        ],
    )
    first_use: dict[str, str] = {}
    for name in cli.COMMANDS:
        command = cli.app[name]
        known = command.assemble_argument_collection(default_parameter=cli.app.default_parameter, parse_docstring=True)
        arguments = [each for each in known if each.show]
        yield f"## mtcryo {name}"
        yield f"    mtcryo {name} {' '.join(filter(None, map(_usage, arguments)))} [OPTIONS]".replace("  [", " [")
        yield inspect.getdoc(command.default_command).split("\nParameters\n")[0].strip()
        for group, members in groupby(arguments, _group):
            text = table(["argument", "default", "meaning"], map(_argument, members))
            if (owner := first_use.setdefault(text, name)) != name:
                yield f"**{group}:** as for [`mtcryo {owner}`](#mtcryo-{owner})."
            else:
                yield f"**{group}**\n\n{text}" if group else text


def _group(argument: Any) -> str:
    name = argument.parameter.group[0].name
    return "" if name in ("Arguments", "Parameters") else name


def _usage(argument: Any) -> str:
    if argument.is_var_positional():
        return f"[{argument.name}...]"
    if argument.name.startswith("-"):
        return f"{argument.names[-1]} {argument.name[2:].upper()}" * argument.required
    return argument.name if argument.required else f"[{argument.name}]"


def _argument(argument: Any) -> tuple[str, str, str]:
    default, choices = argument.field_info.default, argument.get_choices()
    if isinstance(default, bool):
        shown = "on" if default else "off"
    else:
        shown = f"`{default}`" if isinstance(default, str | int | float | Path) else ""
    among = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return ", ".join(f"`{name}`" for name in argument.names), shown, (argument.parameter.help or "") + among


def python() -> Iterator[str]:
    yield "# Python functions"
    yield (
        "Positions are zyx in nm, and values are immutable. Bad input raises `InputError`.\n"
        "A `progress` callback is given each step's `stage` and `fraction`, and cancels by raising.\n"
        "The fields of a class of parameters are [the commands' options](commands.md), with underscores.\n"
        "[The tutorial](../tutorials/python.md) shows the functions at work."
    )
    for name in PACKAGES:
        package = importlib.import_module(f"napari_mtcryo.{name}".rstrip("."))
        yield f"## {package.__name__}"
        yield inspect.getdoc(package) or ""
        exported = {name: getattr(package, name) for name in sorted(package.__all__)}
        for kind in (inspect.isfunction, inspect.isclass):
            for name, thing in exported.items():
                if kind(thing):
                    yield f"### {name}"
                    yield from _describe(name, thing)


def _describe(name: str, thing: Any) -> Iterator[str]:
    """Signatures come from the source's text, because `inspect` words them differently in each version of Python."""
    node: Any = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
    if isinstance(node, ast.FunctionDef):
        yield _code(name, ast.unparse(node.args), f" -> {ast.unparse(node.returns)}")
    elif issubclass(thing, Parameters):
        yield _code(name, ", ".join(f"{key}={field.default!r}" for key, field in thing.model_fields.items()))
    if text := ast.get_docstring(node):
        yield text
    if isinstance(node, ast.ClassDef) and not issubclass(thing, Parameters):
        members = list(_members(node))
        if plain := [name for name, text in members if not text]:
            yield f"It has {', '.join(plain)}."
        if explained := [(name, text) for name, text in members if text]:
            yield table(["member", "meaning"], explained)


def _code(name: str, arguments: str, returns: str = "") -> str:
    unbroken = re.sub("(?<!,) ", "\0", f"{name}({arguments}){returns}")  # so that lines break only after a comma
    text = textwrap.fill(unbroken, 96, subsequent_indent="    ", break_on_hyphens=False)
    return f"```py\n{text}\n```".replace("\0", " ")


def _members(node: ast.ClassDef) -> Iterator[tuple[str, str]]:
    for member, following in pairwise([*node.body, None]):
        if isinstance(member, ast.AnnAssign):
            name = f"{ast.unparse(member.target)}: {ast.unparse(member.annotation)}"
            text = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
        elif isinstance(member, ast.FunctionDef) and member.returns:
            rest = [f"*{member.args.vararg.arg}"] if member.args.vararg else []
            arguments = [*(each.arg for each in member.args.args[1:]), *rest]
            called = not any("property" in ast.unparse(each) for each in member.decorator_list)
            name = member.name + (f"({', '.join(arguments)})" if called else f": {ast.unparse(member.returns)}")
            text = ast.get_docstring(member) or ""
        else:
            continue
        if not name.startswith("_"):
            yield f"`{name}`", text


def keys() -> Iterator[str]:
    yield "# Keys"
    yield (
        "A dock has the keys while it can be seen. On a Mac, Ctrl is ⌘.\n"
        "In the Edit dock, a *tool* stays chosen until `Esc`, and the *pointer* is the cyan ring on the selected line."
    )
    for heading, actions in KEYS.items():
        rows = [
            (" or ".join(f"`{key}`" for key in each.keys.split()), each.name + " (tool)" * bool(each.tool), each.help)
            for each in actions
        ]
        if rows:
            yield f"## {heading}"
            yield table(["key", "action", "what it does"], rows)


def limits() -> Iterator[str]:
    yield "# Limits"
    yield "## Sizes"
    yield "Input past these is refused, with a message that names the limit."
    yield table(["at most", "of", "beyond that"], [(f"{most:,}", of.rstrip(","), remedy) for most, of, remedy in ALL])
    ranges = {
        "The voxel size of a tomogram, in nm": PLAUSIBLE_VOXEL_NM,
        "The pixel size of class averages, in nm": PIXEL_RANGE_NM,
        "The width of class averages, in pixels": BOX_RANGE,
    }
    yield table(["what", "from", "to"], [(what, f"{low:,g}", f"{high:,g}") for what, (low, high) in ranges.items()])
    yield "## What the methods cannot do"
    yield (
        "See the limits of [tracing](../tracing.md#limits), [stitching](../stitching.md#limits), "
        "[centrosomes](../measuring.md#centrosomes) and [initial models](../initial-models.md#limits).\n"
        "[The figures](../figures.md) say which results rest on simulated data."
    )


def pages() -> dict[Path, str]:
    makers = (commands, python, keys, limits)
    return {FOLDER / f"{make.__name__}.md": "\n\n".join([NOTICE, *make()]) + "\n" for make in makers}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
