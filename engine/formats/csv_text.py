"""Writing CSV in which a name is never a formula, and reading such names back."""

import re
from collections.abc import Iterable, Mapping, Sequence

# Apostrophes that are already there count as part of the pattern, so two names never come out the same.
_RISKY = re.compile(r"'*[=+\-@\s]")
_SPECIAL = re.compile(r'[",;\t\r\n]')


def escape(name: str) -> str:
    return f"'{name}" if _RISKY.match(name) else name


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell


def csv_text(columns: Mapping[str, Sequence[object]]) -> str:
    rows = zip(*map(_cells, columns.values()), strict=True)
    return "\n".join([",".join(columns), *map(",".join, rows), ""])


def _cells(values: Sequence[object]) -> Iterable[str]:
    # The csv module leaves a lone carriage return, a tab and a semicolon unquoted; spreadsheets split on those.
    return (_text(value) if isinstance(value, str) else "" if value is None else str(value) for value in values)


def _text(name: str) -> str:
    if name.isalnum() or not name:
        return name
    cell = escape(name)
    return '"' + cell.replace('"', '""') + '"' if _SPECIAL.search(cell) else cell
