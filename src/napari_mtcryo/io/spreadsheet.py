"""Keep users' text from being run as a formula when a spreadsheet opens a CSV file."""

import re

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


def as_cell(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula, and quotes round what it might split."""
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if text != text.strip() or set(text) & set(',;"\t\r\n') else text


def from_text(cell: str) -> str:
    """Take away the apostrophe of `as_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
