"""`python -m benchmarks [PART ...]` prints each part's table, and with --write puts it into docs/benchmarks/."""

import argparse
import re
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from benchmarks.harness import DOCS, Detail, MissingInputError, Row

Part = Callable[[Path], Iterable[Row]]


def find_parts() -> dict[str, Part]:
    """A part is a function from the data folder to table rows. Each module lists its own in `PARTS`."""
    names = (module.name for module in iter_modules([str(Path(__file__).parent)]) if module.name != "__main__")
    modules = (import_module(f"benchmarks.{name}") for name in names)
    return {name: part for module in modules for name, part in getattr(module, "PARTS", {}).items()}


def main() -> int:
    parts = find_parts()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the public models and buffer lists")
    parser.add_argument("--write", action="store_true", help="replace the tables in docs/benchmarks/")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is named {min(unknown)!r}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder; --data gives the place of the public data")
    pages = DOCS / "benchmarks" if arguments.write else None
    complete = [run(name, parts[name], arguments.data, pages) for name in arguments.parts or parts]
    return 0 if all(complete) else 1


def run(name: str, part: Part, data: Path, pages: Path | None) -> bool:
    """Prints the part's table and says whether it is complete. Only a complete one is written into `pages`."""
    rows, lack = [], ""
    try:
        for row in part(data):
            rows.append(row)
    except (MissingInputError, ModuleNotFoundError) as error:  # the peers are optional packages
        lack = str(error)
    if rows:
        print(f"## {name}\n\n{_markdown(rows)}\n", flush=True)
    if lack or not rows:
        print(f"{name} is incomplete, and is not written: {lack or f'{data} has no input for it'}", file=sys.stderr)
        return False
    if pages:
        _write(name, _markdown([row for row in rows if not isinstance(row, Detail)] or rows), pages)
    return True


def _markdown(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [
        columns,
        ["---"] + ["---:"] * (len(columns) - 1),
        *([row.get(name, "") for name in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _write(name: str, table: str, pages: Path) -> None:
    marked = re.compile(f"<!-- {name} -->.*<!-- /{name} -->", re.DOTALL)
    for page in pages.glob("*.md"):
        text, found = marked.subn(lambda _: f"<!-- {name} -->\n{table}\n<!-- /{name} -->", page.read_text("utf-8"))
        if found:
            page.write_text(text, "utf-8")
            return
    print(f"{name} is only printed: no page has the markers <!-- {name} --> and <!-- /{name} -->", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
