"""`python -m benchmarks [PART ...]` prints each part's table, and with --write puts it into docs/benchmarks.md."""

import argparse
import re
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.harness import DOCS, Row

# A part is a function from the data folder to table rows. Its table stands between two markers in the page.
PARTS = {
    "hard": "packing:hard_lists",
    "lowest": "packing:lowest_peaks",
    "large": "packing:large_lists",
    "general": "packing_general:families",
    "scale": "packing_scale:growth",
    "control": "packing_scale:control",
    "start": "packing_scale:start_up",
    "rules": "rules:rows",
    "scaling": "scaling:rows",
    "models": "models:rows",
    "levers": "levers:savings",
    "orders": "levers:orders",
    "tflm": "tflm:rows",
    "dashboard": "dashboard:response_times",
    "upload": "dashboard:upload_cost",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the public models and buffer lists")
    parser.add_argument("--write", action="store_true", help="replace the tables in docs/benchmarks.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {min(unknown)!r}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder; --data gives the place of the public data")
    for part in arguments.parts or PARTS:
        table = _markdown(list(resolve_name(f"benchmarks.{PARTS[part]}")(arguments.data)))
        print(f"## {part}\n\n{table}\n", flush=True)
        if arguments.write:
            _write(part, table)


def _markdown(rows: list[Row]) -> str:
    columns = list(rows[0])
    lines = [
        columns,
        ["---"] + ["---:"] * (len(columns) - 1),
        *([row.get(name, "") for name in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _write(part: str, table: str) -> None:
    page = DOCS / "benchmarks.md"
    marked = re.compile(f"<!-- {part} -->.*<!-- /{part} -->", re.DOTALL)
    text, found = marked.subn(lambda _: f"<!-- {part} -->\n{table}\n<!-- /{part} -->", page.read_text("utf-8"))
    if not found:
        raise SystemExit(f"{page} has no markers <!-- {part} --> and <!-- /{part} -->")
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
