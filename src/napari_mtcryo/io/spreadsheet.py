"""Keep users' text from being run as a formula when a spreadsheet opens a CSV file."""

import re

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


def as_text(value: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return "'" + value if _FORMULA.match(value) else value


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
