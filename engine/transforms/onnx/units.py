"""Nodes that are cut as one: a single node, or one with the quantisation nodes that ONNX Runtime fuses into it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from engine.formats.onnx.facts import Fact
from engine.formats.onnx.network import Op
from engine.ops.reach import Extent, Reach
from engine.transforms.dataflow import Cost, Part
from engine.transforms.onnx.routes.site import Site
from engine.transforms.onnx.routes.table import route_of
from engine.transforms.routes import Edit, Route


class UnitInput(NamedTuple):
    """A place where a unit reads a tensor from outside."""

    op: Op
    position: int  # in `op.inputs`; -1 for a tensor that a subgraph reads
    name: str  # empty for an omitted input


@dataclass(frozen=True, eq=False)
class Unit:
    op: Op
    before: tuple[Op, ...] = ()  # DequantizeLinear nodes, which other units may have too
    after: tuple[Op, ...] = ()  # QuantizeLinear nodes, and any Relu or Clip in front of them

    @property
    def members(self) -> tuple[Op, ...]:
        return (*self.before, self.op, *self.after)

    @cached_property
    def inner(self) -> frozenset[str]:
        """The tensors that pass from one member to another."""
        written = {name for op in self.members for name in op.outputs if name}
        return frozenset(name for op in self.members for name in op.inputs if name in written)

    @cached_property
    def slots(self) -> tuple[UnitInput, ...]:
        listed = (UnitInput(op, position, name) for op in self.members for position, name in enumerate(op.inputs))
        captured = (UnitInput(self.op, -1, name) for body in self.op.bodies.values() for name in body.captured)
        return (*(slot for slot in listed if slot.name not in self.inner), *captured)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(name for op in (self.op, *self.after) for name in op.outputs if name and name not in self.inner)


class UnitRoute(NamedTuple):
    """How one axis of a unit's outputs passes through all its members."""

    unit: Unit
    facts: Mapping[str, Fact]
    routes: Mapping[Op, Route]  # without the members that run whole

    @property
    def grain(self) -> int:
        return self.routes[self.unit.op].grain

    @property
    def reaches(self) -> tuple[Reach | None, ...]:
        """By slot. A member in front of the operator works on each element alone, so it has the operator's reach."""
        op, main = self.unit.op, self.routes[self.unit.op].reaches
        passed = {op.inputs[position]: reach for position, reach in main.items()}

        def reach_of(slot: UnitInput) -> Reach | None:
            own = self.routes[slot.op].reaches.get(slot.position) if slot.op in self.routes else None
            return passed[slot.op.outputs[0]]._replace(axis=own.axis) if own and slot.op in self.unit.before else own

        return tuple(map(reach_of, self.unit.slots))

    def part(self, wanted: Extent) -> Part:
        """Without its cost. It has an edit for each member; none says where the piece lies, so equal pieces match."""
        op = self.unit.op
        edit, makes, needs = self.routes[op].piece(wanted, Site(op, self.facts).shapes)
        passed = {op.inputs[position]: need for position, need in needs.items()}

        def need_of(slot: UnitInput) -> Extent | None:
            if slot.op not in self.routes or slot.position not in self.routes[slot.op].reaches:
                return None
            if slot.op is op:
                return needs[slot.position]
            return passed[slot.op.outputs[0]] if slot.op in self.unit.before else makes

        unread = {op.inputs[position] for position, need in needs.items() if need is None}
        unread &= self.unit.inner
        edits = {member: Edit() for member in self.unit.members if member.outputs[0] not in unread}
        edits[op] = edit._replace(makes=None, needs={})
        return Part(makes, tuple(map(need_of, self.unit.slots)), Cost(), edit=edits)


def unit_route(unit: Unit, facts: Mapping[str, Fact], axis: int) -> UnitRoute | None:
    axes = dict.fromkeys((unit.op, *unit.after), axis)
    main = route_of(Site(unit.op, facts), axis)
    if main is None:
        return None
    for op in unit.before:
        reaches = {main.reaches.get(at) for at, name in enumerate(unit.op.inputs) if name == op.outputs[0]}
        if len(reaches) > 1:
            return None
        if reach := reaches.pop():
            axes[op] = reach.axis
    routes = {op: route for op, along in axes.items() if (route := route_of(Site(op, facts), along))}
    return UnitRoute(unit, facts, routes) if len(routes) == len(axes) else None
