"""The variable store as tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.analysis.tables import frame, from_rows
from engine.formats.store_json import store_text
from engine.planning.result import Plan

if TYPE_CHECKING:
    import pandas as pd


def variable_table(plan: Plan) -> pd.DataFrame:
    """A row per key, those of earlier graphs too. `address` is the offset plus the target's variable base."""
    base = plan.target.variable_base
    rows = [
        (*slot.key, slot.offset, base + slot.offset, slot.size, slot.graph, slot.current, slot.source or "")
        for slot in (plan.store.slots if plan.store else ())
    ]
    names = ("name", "layout", "dtype", "offset", "address", "size", "graph", "current", "source")
    return frame(from_rows(names, rows))


def staging_table(plan: Plan) -> pd.DataFrame:
    """A row per variable that a broadcast takes: the runtime copies it to `offset` before the run, and back after."""
    rows = []
    for step in plan.program.steps if plan.program else ():
        for index, name in enumerate(step.inputs):
            variable = plan.program and plan.program.staged.get(name)
            if plan.program and variable and step.node.arrangement.broadcast:
                _, slot = plan.address(variable) or (None, None)
                rows.append(
                    (
                        variable,
                        slot,
                        step.name,
                        index,
                        *(plan.address(name) or (None, None)),
                        plan.program.values[name].size,
                    )
                )
    return frame(from_rows(("variable", "variable_offset", "node", "index", "space", "offset", "size"), rows))


def store_json(plan: Plan) -> str:
    """The store with this plan's variables added, for the next graph to start from."""
    return store_text(plan.store) if plan.store else ""
