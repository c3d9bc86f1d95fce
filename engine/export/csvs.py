"""A plan as CSV text. The plan CSVs do without pandas, which is slow to import."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlencode

from engine.analysis.tables import Columns, buffer_columns, from_rows, node_columns
from engine.base.arrays import UNSET
from engine.base.errors import about
from engine.formats.csv_text import csv_text
from engine.ir.program import Program
from engine.planning.result import Plan

if TYPE_CHECKING:
    import pandas as pd

_ALWAYS = ("id", "lower", "upper", "size", "offset", "space")


def buffers_csv(plan: Plan) -> str:
    return csv_text(_telling_columns(plan))


def conflicts_csv(plan: Plan) -> str:
    """All that `Problem` holds, beside the plan by buffer: an allocator can fill in `offset`, and hand it back.

    Buffers and groups are numbered within their space.
    """
    from engine.packing.neighbours import neighbours_of

    added: Columns = {name: [] for name in ("number", "alignment", "pin", "group", "shift", "conflicts")}
    for each in plan.spaces.values():
        problem, is_packed = each.space.problem, each.space.laid_out is None
        numbers = [str(number) for number in range(len(problem))]
        added["number"] += range(len(problem))
        added["pin"] += [None if pin == UNSET else pin for pin in problem.pin.tolist()]
        for name in ("alignment", "group", "shift"):
            added[name] += getattr(problem, name).tolist()
        with about(plan.model.name):
            neighbours = neighbours_of(problem) if is_packed else None
        added["conflicts"] += (
            " ".join(map(numbers.__getitem__, neighbours.of(buffer))) if neighbours else ""
            for buffer in range(len(problem))
        )
    return csv_text(_telling_columns(plan) | added)


def _telling_columns(plan: Plan) -> Columns:
    """The buffer table, less the columns that say nothing about this plan."""
    columns = buffer_columns(plan)
    if plan.program is None:
        columns = {name: columns[name] for name in (*_ALWAYS, "alignment", "gaps", "block")}
    else:
        del columns["alignment"]
        columns |= _lever_columns(plan, plan.program)
    blank: dict[str, set[object]] = {name: {1} if name == "alignment" else {None, ""} for name in columns}
    return {name: cells for name, cells in columns.items() if name in _ALWAYS or not blank[name].issuperset(cells)}


def _lever_columns(plan: Plan, program: Program) -> Columns:
    """What `check` cannot learn from the model: the tensors that share a buffer in place, and each node's step."""
    if plan.original is None:
        return {}
    rows = [(name, index) for name, space in plan.spaces.items() for index in range(len(space.offsets))]
    members: dict[tuple[str, int], dict[str, int]] = {row: {} for row in rows}
    order: dict[tuple[str, int], dict[str, int]] = {row: {} for row in rows}
    for name, (space, index, shift) in plan.homes.items() if plan.options.in_place else ():
        if len(plan.spaces[space].space.tensors[index]) > 1:
            members[space, index][name] = shift
    for number, step in enumerate(program.steps if plan.is_reordered and rows else ()):
        if step.name == step.node.name:
            homes = (plan.homes[name][:2] for name in step.outputs if name in plan.homes)
            order[next(homes, rows[0])][step.name] = number
    cells = {"members": members, "order": order}
    return {name: [urlencode(pairs, safe="/:") for pairs in column.values()] for name, column in cells.items()}


def nodes_csv(plan: Plan) -> str:
    return csv_text(node_columns(plan))


def records_csv(rows: Sequence[NamedTuple]) -> str:
    return csv_text(from_rows(rows[0]._fields, rows))


def to_csv(table: "pd.DataFrame") -> str:
    cells = table.astype(object).where(table.notna(), None)
    return csv_text({str(name): cells[name].tolist() for name in cells})
