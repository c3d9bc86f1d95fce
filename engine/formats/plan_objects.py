"""A plan as a caller has it: the path of a CSV, a DataFrame or a dict. Each is read as the text of a CSV."""

import os
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from engine.base.errors import InputError, about
from engine.base.limits import MAX_TEXT_FILE_BYTES
from engine.formats.csv_text import csv_text, escape
from engine.formats.in_memory import is_a, table_csv
from engine.formats.plan_csv import HEADINGS, PlanRow, read_plan
from engine.formats.table import FORMATS, SUFFIXES, require_content
from engine.ir.source import Source, read_source

UNNAMED = "your plan"


def plan_rows(plan: Any, name: str | None = None) -> tuple[str, list[PlanRow]]:
    """What to call the plan, and its rows."""
    name = name or (os.fspath(plan) if isinstance(plan, str | os.PathLike) else UNNAMED)
    with about(name):
        source = _source(plan, name)
        require_content(source)
        return name, read_plan(source)


def _source(plan: Any, name: str) -> Source:
    if isinstance(plan, str | os.PathLike):
        suffix = PurePath(name).suffix.lower()
        if suffix in SUFFIXES and suffix not in (*FORMATS["buffers"].suffixes, ".json"):
            raise InputError(f"a plan is a CSV with the columns id and offset, and this name ends in {suffix}")
        return read_source(plan, name, MAX_TEXT_FILE_BYTES)
    if isinstance(plan, bytes | bytearray):
        return Source(name, bytes(plan))
    if is_a(plan, "pandas", "Series"):
        plan = plan.to_frame("offset")
    if is_a(plan, "pandas", "DataFrame"):
        guarded = plan.map(_guarded).rename(index=_guarded)  # as in a file, since the reader takes such guards off
        return Source(name, table_csv(guarded, HEADINGS))
    if isinstance(plan, Mapping):
        return Source(name, csv_text(_columns(plan)).encode())
    raise InputError(
        f"a {type(plan).__name__} is not a plan; give a CSV's path, a DataFrame, or a dict from id to offset"
    )


def _guarded(cell: Any) -> Any:
    return escape(cell) if isinstance(cell, str) else cell


def _columns(plan: Mapping[Any, Any]) -> dict[str, list[Any]]:
    """From id to offset, or from a column's name to its cells."""
    is_by_column = "offset" in plan and all(
        hasattr(each, "__len__") and not isinstance(each, str) for each in plan.values()
    )
    if not is_by_column:
        cells = [each if each is None or isinstance(each, int) else str(each) for each in plan.values()]
        return {"id": list(map(str, plan)), "offset": cells}
    columns = {str(heading): list(cells) for heading, cells in plan.items()}
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("its columns differ in length")
    return columns
