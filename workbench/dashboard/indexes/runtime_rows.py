"""The bytes that a runtime takes for itself, as further rows of the buffer table and the per-node table."""

from collections import Counter
from typing import Any

import pandas as pd

from engine import Plan
from engine.facade import MAIN

_LASTING_NAMES = {"persistent": "persistent tail", "start-up": "room for start-up"}


def runtime_buffers(plan: Plan) -> list[dict[str, Any]]:
    """Scratch lives for its node's step, and the rest all the time."""
    program, rows, counts = plan.program, list[dict[str, Any]](), Counter[str]()
    for reserved in plan.ram.reserved if program else ():
        assert program
        if not reserved.size:
            continue
        name = (
            f"{reserved.part} of {reserved.node}" if reserved.node else _LASTING_NAMES.get(reserved.part, reserved.part)
        )
        counts[name] += 1
        step = program.step_of.get(reserved.node)
        rows.append(
            {
                "id": f"({name} {counts[name]})" if counts[name] > 1 else f"({name})",
                "lower": step or 0,
                "upper": max(len(program.steps), 1) if step is None else step + 1,
                "size": reserved.size,
                "stored": reserved.size,
                "offset": reserved.offset,
                "space": MAIN,
                "alignment": plan.target.alignment,
                "kind": reserved.part,
                "op": "" if step is None else program.steps[step].op,
                "producer": reserved.node,
            }
        )
    return rows


def with_runtime_buffers(plan: Plan, buffers: pd.DataFrame) -> pd.DataFrame:
    """They come last, so the plan's own buffers keep their numbers."""
    return _extended(buffers, [row | {"tensors": row["id"]} for row in runtime_buffers(plan)])


def with_scratch(plan: Plan, uses: pd.DataFrame) -> pd.DataFrame:
    """Each node's scratch follows its outputs."""
    rows = [
        {"node": row["producer"], "step": row["lower"], "role": row["kind"], "tensor": row["id"], "stream": 0}
        | {column: row[column] for column in ("op", "space", "offset", "size")}
        for row in runtime_buffers(plan)
        if row["producer"]
    ]
    return _extended(uses, rows).sort_values("step", kind="stable", ignore_index=True) if rows else uses


def _extended(table: pd.DataFrame, rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Cells that the rows lack are left blank."""
    if not rows:
        return table
    texts = table.select_dtypes(exclude="number").columns
    added = pd.DataFrame([dict.fromkeys(texts, "") | row for row in rows], columns=table.columns)
    return pd.concat(
        [table, added.astype({name: "str" if name in texts else "Int64" for name in table})], ignore_index=True
    )
