"""The tables that only some plans fill, by name."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from engine.planning.result import Plan

if TYPE_CHECKING:
    import pandas as pd

LOADER_TABLES = {
    "addresses": "addresses:address_table",
    "slots": "addresses:slot_table",
    "cleans": "addresses:clean_table",
    "variables": "variables:variable_table",
    "staging": "variables:staging_table",
    "parts": "parts:part_table",
}


def loader_table(name: str, plan: Plan) -> pd.DataFrame:
    return resolve_name(f"{__package__}.{LOADER_TABLES[name]}")(plan)
