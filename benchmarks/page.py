"""Word figures as Markdown tables, and put them between their markers on the page."""

import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil

from napari_mtcryo.core.parallel import cores

PAGE = Path(__file__).resolve().parent.parent / "docs" / "figures.md"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _rounded(value: float) -> str:
    """Return two digits, or more if they are all before the point."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def duration(seconds: float) -> str:
    return f"{_rounded(1000 * seconds)} ms" if seconds < 0.0995 else f"{_rounded(seconds)} s"


def times(ratio: float) -> str:
    return f"{_rounded(ratio)}×"


def gigabytes(amount: float) -> str:
    return f"{amount:.2f} GB"


def provenance() -> str:
    """Describe the machine, and whether something else is keeping it busy."""
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    busy = ", **shared with other work**" * (psutil.cpu_percent(0.5) > 30)
    return f"{cores()} cores of {named[1] if named else platform.processor()}{busy}, {platform.system()}"


def rewrite(name: str, tables: str, machine: str, page: Path = PAGE) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    before, marker, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
    _, end, after = rest.partition("<!-- end -->")
    if not end:
        raise LookupError(f"{page} has no place for {name}")
    source = f"*`python -m benchmarks {name}`, on {machine}.*"
    page.write_text(f"{before}{marker}\n{tables}\n\n{source}\n\n{end}{after}", "utf-8", newline="\n")
