"""What a loader needs: the table that redirects inputs and outputs to a caller's buffers, and the clean ranges."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from engine.analysis.tables import frame, from_rows, input_address
from engine.base.errors import InputError, Remedy, suggestion
from engine.base.values import by_name, byte_count, read_option
from engine.ir.graph import ADDRESS_BYTES, Graph, Subgraph
from engine.ir.program import Program, Step
from engine.planning.result import Plan

if TYPE_CHECKING:
    import pandas as pd

TOLERATED_SHORTFALL = 64  # a stored size includes this much padding at most, which a caller need not supply


class TaskSlot(NamedTuple):
    """One address among a task's arguments."""

    node: str
    byte: int
    batch: str | None
    fixed: bool


class AddressEntry(NamedTuple):
    """One address within an input or output, with the slots that hold it."""

    size: int
    address: int
    relative_offset: int
    slots: tuple[TaskSlot, ...]


class BoundaryTensor(NamedTuple):
    """A graph input or output."""

    role: str
    number: int
    tensor: str
    space: str
    base_address: int
    data_size: int
    entries: tuple[AddressEntry, ...]
    copy_only: str  # why it cannot be redirected; empty if it can


class Patch(NamedTuple):
    """A slot set to an address, or a copy where there can be no patch."""

    action: str  # patch, copy in or copy out
    tensor: str
    node: str
    byte: int | None
    address: int  # the new value of the slot, or the arena's side of the copy


class AddressTable:
    """Slots are matched by buffer, not by address, since another tensor may reuse an input's address later."""

    def __init__(self, plan: Plan, base: int = 0) -> None:
        self.plan = plan
        self.records: list[BoundaryTensor] = []
        program = plan.program
        if program is None:
            return
        self._slots: defaultdict[tuple[str, int], list[tuple[int, TaskSlot]]] = defaultdict(list)
        cleaned: defaultdict[int, list[str]] = defaultdict(list)
        for clean in plan.cleans:
            cleaned[clean.step].append(clean.tensor)
        for index, step in enumerate(program.steps):
            self._register(step, cleaned[index])
        graphs: list[Graph | Subgraph] = [
            program.graph,
            *(program.steps[program.step_of[part]].node.flow.calls[0] for part in program.parts),
        ]
        ends = [
            (role, number, name)
            for graph in graphs
            for role, names in (("input", graph.inputs), ("output", graph.outputs))
            for number, name in enumerate(names)
            if name in plan.homes
        ]
        sharers = Counter(plan.homes[name][:2] for _, _, name in ends)
        self.records = [self._record(program, *end, base, sharers[plan.homes[end[2]][:2]] > 1) for end in ends]

    def _register(self, step: Step, cleaned: list[str]) -> None:
        """A task's arguments are the addresses of its inputs, outputs and workspaces. A virtual node has no task."""
        if step.role != "kernel" or step.node.arrangement.virtual or step.node.flow.merge:
            return
        node = step.node
        uses = [(name, input_address(self.plan, step, index)) for index, name in enumerate(step.inputs) if name]
        uses += [(name, self.plan.address(name)) for name in (*step.outputs, *step.workspaces, *cleaned) if name]
        for position, (name, address) in enumerate(uses):
            if address is not None:
                slot = TaskSlot(
                    step.name,
                    node.launch.args_offset + ADDRESS_BYTES * position,
                    step.batch,
                    node.launch.fixed_addresses,
                )
                self._slots[self.plan.homes[name][:2]].append((address[1], slot))

    def _record(
        self, program: Program, role: str, number: int, name: str, base: int, is_shared: bool
    ) -> BoundaryTensor:
        value, home = program.values[name], self.plan.homes[name]
        space = self.plan.spaces[home.space]
        offset = int(space.offsets[home.buffer]) + home.shift
        uses = self._slots.get(home[:2], [])
        slots: dict[int, list[TaskSlot]] = {relative: [] for relative in (0, *value.spec.slices)}
        for address, slot in uses:
            if offset <= address < offset + max(value.size, 1):
                slots.setdefault(address - offset, []).append(slot)
        kinds = space.space.kinds[home.buffer]
        reasons = {
            "it lies outside the arenas": space.space.laid_out is not None,
            "it shares its buffer with another input or output": is_shared,
            "it is part of a continuous run": "continuous" in kinds,
            "it is only a part of its buffer": bool(home.shift)
            or space.space.stored[home.buffer] > value.size + TOLERATED_SHORTFALL,
            "a task has fixed its address": any(slot.fixed for _, slot in uses),
            "no task refers to it": role == "output" and not uses,
        }
        entries = tuple(AddressEntry(value.size, base + offset + at, at, tuple(slots[at])) for at in sorted(slots))
        size = value.size if role == "input" else value.raw_size
        why = next((reason for reason, holds in reasons.items() if holds), "")
        return BoundaryTensor(role, number, name, home.space, base + offset, size, entries, why)

    def patch(self, buffers: Mapping[str, tuple[int, int]], batch: str | None = None) -> tuple[list[Patch], list[str]]:
        """What one execution does, given the address and size of the caller's buffers; and warnings."""
        warnings = self._examine(buffers, batch)
        patches = []
        for record in self.records:
            if record.copy_only:
                action = "copy in" if record.role == "input" else "copy out"
                patches.append(Patch(action, record.tensor, "", None, record.base_address))
                continue
            patches += [
                Patch("patch", record.tensor, slot.node, slot.byte, buffers[record.tensor][0] + entry.relative_offset)
                for entry in record.entries
                for slot in entry.slots
                if slot.batch in (None, batch)
            ]
        return patches, warnings

    def _examine(self, buffers: Mapping[str, tuple[int, int]], batch: str | None) -> list[str]:
        program = self.plan.program
        if program is None:
            raise InputError("a buffer list has no inputs or outputs to patch")
        labels = sorted({step.batch for step in program.steps if step.batch})
        if batch not in labels and (labels or batch is not None):
            raise InputError(
                f"must be one of {', '.join(labels)}" if labels else "does not apply: the graph has no batch labels",
                option="batch",
            )
        names = [record.tensor for record in self.records]
        for name in buffers:
            if name not in names:
                raise InputError(f"{name}: no such input or output{suggestion(name, names)}", option="buffers")
        warnings = []
        may_be_short = bool(program.parts or labels) or any(step.op == "AippData" for step in program.steps)
        for record in self.records:
            place = f"{record.role} {record.tensor!r}"
            if record.tensor not in buffers:
                raise InputError(
                    f"{place} has no buffer", remedy=Remedy("buffers", f"{record.tensor}=ADDRESS:SIZE gives it one")
                )
            address, size = buffers[record.tensor]
            if not address:
                raise InputError(f"{place}: its buffer is null")
            if size + TOLERATED_SHORTFALL < record.data_size and not may_be_short:
                raise InputError(f"{place} needs {record.data_size:,} bytes, but its buffer has {size:,}")
            if size > record.data_size:
                warnings.append(f"{place} needs only {record.data_size:,} of its buffer's {size:,} bytes")
        return warnings


def address_table(plan: Plan) -> pd.DataFrame:
    """A row per entry. Addresses count from the start of their space."""
    rows = [
        (*record[:6], entry.address, entry.relative_offset, entry.size, len(entry.slots), record.copy_only)
        for record in AddressTable(plan).records
        for entry in record.entries
    ]
    names = (
        "role",
        "index",
        "tensor",
        "space",
        "base",
        "data_size",
        "address",
        "relative_offset",
        "size",
        "slots",
        "copy_only",
    )
    return frame(from_rows(names, rows))


def slot_table(plan: Plan) -> pd.DataFrame:
    """A row per task argument that holds an input's or output's address."""
    rows = [
        (record.tensor, entry.address, entry.relative_offset, slot.node, slot.byte, slot.batch or "")
        for record in AddressTable(plan).records
        for entry in record.entries
        for slot in entry.slots
    ]
    return frame(from_rows(("tensor", "address", "relative_offset", "node", "byte", "batch"), rows))


def clean_table(plan: Plan) -> pd.DataFrame:
    """A row per zeroed range. Neighbours are joined, but an output keeps its own, so that it can be redirected."""
    rows: list[list] = []
    was_output = False
    starts = sorted((clean.step, address, clean) for clean in plan.cleans if (address := plan.address(clean.tensor)))
    for step, (space, offset), clean in starts:
        is_output = "output" in plan.spaces[space].space.kinds[plan.homes[clean.tensor].buffer]
        if rows and not (is_output or was_output) and rows[-1][1:3] == [step, space] and sum(rows[-1][3:5]) == offset:
            rows[-1][4] += clean.size
            rows[-1][5] += f" {clean.tensor}"
        elif plan.program:
            rows.append([plan.program.steps[step].name, step, space, offset, clean.size, clean.tensor])
        was_output = is_output
    return frame(from_rows(("node", "step", "space", "offset", "size", "tensors"), rows))


def caller_buffers(texts: Iterable[str]) -> dict[str, tuple[int, int]]:
    """From texts of the form TENSOR=ADDRESS:SIZE."""
    return read_option("buffers", by_name(_address_and_size), texts)


def _address_and_size(text: str) -> tuple[int, int]:
    address, colon, size = text.partition(":")
    if not colon:
        raise InputError(f"{text!r} is not of the form ADDRESS:SIZE")
    return byte_count(address), byte_count(size)
