"""A plan as tables: a row per buffer, and a row per use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from engine.base.arrays import UNSET, Gap
from engine.ir.program import Program, Step
from engine.ir.spaces import EXTERNAL
from engine.planning.result import Plan
from engine.planning.spaces import SpacePlan

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, list[Any]]

NODE_COLUMNS = ("node", "op", "step", "stream", "role", "index", "tensor", "space", "offset", "size")
_GRAPH_COLUMNS = ("stream", "batch", "subgraph", "op", "producer", "last_reader")
_NUMBERS = {"lower", "upper", "size", "offset", "stored", "alignment", "block", "stream", "step", "index"}


def buffer_table(plan: Plan) -> pd.DataFrame:
    """A row per buffer, space by space, in the order of `plan.spaces[name].offsets`."""
    return frame(buffer_columns(plan))


def node_table(plan: Plan) -> pd.DataFrame:
    """A row for each input, output, workspace and zeroed range of each node."""
    return frame(node_columns(plan))


def frame(columns: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """A table whose integers stay exact where some cells are empty."""
    import pandas as pd

    def column(name: str, cells: Sequence[Any]) -> Any:
        first = next((cell for cell in cells if cell is not None), None)
        if name in _NUMBERS or type(first) is int:
            return pd.array(list(cells), dtype="Int64" if None in cells else "int64")
        return pd.array(list(cells), dtype="bool" if type(first) is bool else "str")

    return pd.DataFrame({name: column(name, cells) for name, cells in columns.items()})


def from_rows(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Columns:
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}


def buffer_columns(plan: Plan) -> Columns:
    last_read = _last_reads(plan.program)
    columns: Columns = {}
    for name, space in plan.spaces.items():
        for column, cells in (_placement(name, space) | _origin(plan.program, space, last_read)).items():
            columns.setdefault(column, []).extend(cells)
    return columns


def _placement(name: str, plan: SpacePlan) -> Columns:
    space, problem = plan.space, plan.space.problem
    blocks = [UNSET] * len(problem) if plan.blocks is None else plan.blocks.of_buffer.tolist()
    gaps = [""] * len(problem)
    for index, own in problem.gaps.items():
        gaps[index] = " ".join(map(_gap_text, own))
    return {
        "id": list(problem.ids),
        "lower": problem.lower.tolist(),
        "upper": problem.upper.tolist(),
        "size": problem.size.tolist(),
        "offset": _offset_cells(plan),
        "space": [name] * len(problem),
        "stored": space.stored.tolist(),
        "alignment": problem.alignment.tolist(),
        "gaps": gaps,
        "block": [None if block == UNSET else block for block in blocks],
        "kind": [" ".join(kinds) for kinds in space.kinds],
        "tensors": [" ".join(names) for names in space.tensors],
    }


def _offset_cells(plan: SpacePlan) -> list[int | None]:
    return [None if buffer in plan.unplaced else offset for buffer, offset in enumerate(plan.offsets.tolist())]


def _gap_text(gap: Gap) -> str:
    return f"{gap.lower}-{gap.upper}" + (f"@{gap.start}:{gap.stop}" if gap.stop > gap.start else "")


def _last_reads(program: Program | None) -> dict[str, int]:
    return {name: index for index, step in enumerate(program.steps if program else ()) for name in step.inputs}


def _origin(program: Program | None, plan: SpacePlan, last_read: dict[str, int]) -> Columns:
    space = plan.space
    if program is None:
        return {name: [None if name == "stream" else ""] * len(plan.offsets) for name in _GRAPH_COLUMNS}
    rows: list[tuple[Any, ...]] = []
    for index, names in enumerate(space.tensors):
        written = [program.producer[name] for name in names if name in program.producer]
        if "guard" in space.kinds[index]:
            written = [int(space.problem.upper[index]) - 1]
        read = [last_read[name] for name in names if name in last_read]
        reader = program.steps[max(read)].node.name if read else ""
        batch = space.labels[space.problem.label[index]]
        if written and "input" not in space.kinds[index]:
            step = program.steps[min(written)]
            rows.append((step.stream, batch, step.scope, step.op, step.node.name, reader))
        else:
            rows.append((None, batch, "", "", "", reader))
    return from_rows(_GRAPH_COLUMNS, rows)


def node_columns(plan: Plan) -> Columns:
    return from_rows(NODE_COLUMNS, list(_graph_uses(plan, plan.program) if plan.program else _list_uses(plan)))


def _list_uses(plan: Plan) -> Iterator[tuple[Any, ...]]:
    """A buffer list has no nodes, so each buffer is the output of a nameless one."""
    for name, space in plan.spaces.items():
        problem = space.space.problem
        numbers = zip(problem.lower.tolist(), _offset_cells(space), problem.size.tolist(), strict=True)
        for buffer, (lower, offset, size) in zip(problem.ids, numbers, strict=True):
            yield "", "", lower, 0, "output", 0, buffer, name, offset, size


def _graph_uses(plan: Plan, program: Program) -> Iterator[tuple[Any, ...]]:
    cleans: dict[int, list[tuple[str, int]]] = {}
    for clean in plan.cleans:
        cleans.setdefault(clean.step, []).append((clean.tensor, clean.size))
    for number, step in enumerate(program.steps):
        node = step.name, step.op, number, step.stream
        for role, names in (("input", step.inputs), ("output", step.outputs), ("workspace", step.workspaces)):
            for index, name in enumerate(names):
                if name:
                    address = input_address(plan, step, index) if role == "input" else plan.address(name)
                    yield *node, role, index, name, *(address or _nowhere(plan, name)), _size(program, name)
        for index, (name, size) in enumerate(cleans.get(number, ())):
            yield *node, "clean", index, name, *(plan.address(name) or _nowhere(plan, name)), size
    # What no node touches still has an address, so it gets a row without a node.
    used = {name for step in program.steps for name in step.inputs + step.outputs + step.workspaces}
    for name in program.values:
        if name not in used and name in plan.homes:
            yield "", "", 0, 0, "input", 0, name, *(plan.address(name) or _nowhere(plan, name)), _size(program, name)


def _nowhere(plan: Plan, name: str) -> tuple[str, None]:
    """The space and offset of a tensor that the caller holds, or that a plan from elsewhere leaves out."""
    return plan.homes[name].space if name in plan.homes else EXTERNAL, None


def _size(program: Program, name: str) -> int | None:
    from engine.program.values import has_unknown_size  # a buffer list starts sooner without the modules for graphs

    value = program.values[name]
    return None if has_unknown_size(value.spec) and value.spec.max_size is None else value.size


def input_address(plan: Plan, step: Step, index: int) -> tuple[str, int] | None:
    """An input offset selects a slice of its tensor. In preset memory it is the address itself."""
    address = plan.address(step.inputs[index])
    if (
        address is None
        or plan.program is None
        or not step.node.arrangement.input_offsets
        or step.name != step.node.name
    ):
        return address
    base = 0 if plan.program.is_preset(step.inputs[index]) else address.offset
    return address.space, base + step.node.arrangement.input_offsets[index]
