"""What `plan` prints below its summary when asked."""

import json
from argparse import Namespace
from typing import Any, NamedTuple

from engine import Plan
from engine.report.extras import extra_table
from workbench.cli.text import columns
from workbench.cli.watch import Watch


class Section(NamedTuple):
    key: str  # in the JSON
    data: Any
    text: str


def plan_sections(plan: Plan, arguments: Namespace, watch: Watch) -> list[Section]:
    return [_table(name, plan) for name, path in arguments.table if path is None]


def _table(name: str, plan: Plan) -> Section:
    table = extra_table(name, plan)
    rows = json.loads(table.to_json(orient="records"))
    text = columns([list(table), *(list(row.values()) for row in rows)]) if rows else "none in this plan"
    return Section(name, rows, f"{name}:\n{text}")
