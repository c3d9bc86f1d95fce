"""Writing CSV in which a name is never a formula, and reading such names back."""

import re
from collections.abc import Iterable, Mapping, Sequence

# Apostrophes that are already there count as part of the pattern, so two names never come out the same.
_RISKY = re.compile(r"'*[=+\-@\s]")
# A spreadsheet that splits on semicolons or tabs does not see our quotes, so it starts cells within a name.
_INNER_CELL = re.compile(r"""(?<=[;\t\r\n])(?=['"]*[=+\-@\s])""")
_INNER_MARK = re.compile(r"""(?<=[;\t\r\n])'(?=['"]*[=+\-@\s])""")
_SPECIAL = re.compile(r'[",;\t\r\n]')


def escape(name: str) -> str:
    """An apostrophe before each formula. One at the start tells any such name from one that was left as it is."""
    guarded = _INNER_CELL.sub("'", name)
    return f"'{guarded}" if guarded != name or _RISKY.match(name) else name


def unescape(cell: str) -> str:
    if cell.startswith("'") and (_RISKY.match(cell) or _INNER_MARK.search(cell)):
        return _INNER_MARK.sub("", cell[1:])
    return cell


def csv_text(columns: Mapping[str, Sequence[object]]) -> str:
    rows = zip(*map(_cells, columns.values()), strict=True)
    return "\n".join([",".join(map(_text, columns)), *map(",".join, rows), ""])


def _cells(values: Sequence[object]) -> Iterable[str]:
    # The csv module leaves a lone carriage return, a tab and a semicolon unquoted; spreadsheets split on those.
    return (_text(value) if isinstance(value, str) else "" if value is None else str(value) for value in values)


def _text(name: str) -> str:
    if name.isalnum() or not name:
        return name
    cell = escape(name)
    return '"' + cell.replace('"', '""') + '"' if _SPECIAL.search(cell) else cell
