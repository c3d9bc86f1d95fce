"""Where and how the operations of an ONNX graph are cut."""

import math
from collections.abc import Mapping
from functools import cache

from onnx import TensorProto

from engine.ops.reach import Extent, Reach
from engine.planning.result import Plan
from engine.transforms.dataflow import NO_TENSOR, Part
from engine.transforms.onnx.fixed import FixedGraph
from engine.transforms.onnx.flow import CHANNELS, COLUMNS, can_be_sliced, dataflow_of, image_axes, stored_size
from engine.transforms.onnx.units import UnitRoute, unit_route

CHANNEL_BLOCK = 16
ROW_BLOCKS = (32, 16)
LEAST_BLOCKS = 12  # a shorter axis is cut into smaller blocks


class GraphCutter:
    def __init__(self, graph: FixedGraph, as_given: Plan, scratch: Mapping[str, int]) -> None:
        self.graph, self.facts = graph, graph.facts
        self.image_axes = image_axes(graph)
        self.flow = dataflow_of(graph, as_given, self.image_axes, scratch)
        self.route = cache(self._find_route)

    def _find_route(self, operation: int, axis: int) -> UnitRoute | None:
        unit = self.graph.units[operation]
        route = None if self.flow.operations[operation].is_barrier else unit_route(unit, self.facts, axis)
        if route is None or self.facts[unit.outputs[0]].shape[axis] < 2 * route.grain:
            return None
        cut = (*(slot.name for slot, reach in zip(unit.slots, route.reaches, strict=True) if reach), *unit.outputs)
        return route if all(can_be_sliced(self.facts[name], self.graph.opset) for name in cut) else None

    def part(self, operation: int, axis: int, extent: Extent) -> Part:
        route, whole = self.route(operation, axis), self.flow.operations[operation]
        assert route is not None
        makes, needs, _, _, edits = route.part(extent)
        length = self.flow.tensors[whole.outputs[0]].shape[axis]
        work = whole.cost.work * makes.length // length
        # ONNX Runtime copies the slices of a weight when it loads the model, and its resident memory grows by them.
        copies = sum(
            stored_size(self.facts[slot.name]) * need.length // self.facts[slot.name].shape[reach.axis]
            for slot, reach, need in zip(route.unit.slots, route.reaches, needs, strict=True)
            if reach and need and work and slot.name in self.graph.constants
        )
        axes = self.image_axes.get(route.unit.outputs[0], ())[axis:]
        is_by_columns, is_by_channels = axes == (COLUMNS,), CHANNELS in axes[:1]
        scratch = whole.cost.scratch if is_by_channels else whole.cost.scratch * makes.length // length
        price = whole.cost.persistent * (1 + is_by_columns)  # kernels are slower on short rows than on few rows
        cost = whole.cost._replace(work=work, persistent=price + copies, scratch=scratch)
        return Part(makes, needs, cost, edit=edits)

    def grain(self, operation: int, axis: int) -> int:
        """The kernels are slow on a few channels of floats, and on a few rows of a large matrix."""
        route = self.route(operation, axis)
        assert route is not None
        fact, names = self.facts[route.unit.outputs[0]], self.image_axes.get(route.unit.outputs[0])
        if names:
            is_blocked = names[axis] == CHANNELS and fact.dtype in (TensorProto.FLOAT, TensorProto.FLOAT16)
            return math.lcm(route.grain, CHANNEL_BLOCK if is_blocked and fact.shape[axis] > CHANNEL_BLOCK else 1)
        rows = next((rows for rows in ROW_BLOCKS if fact.shape[axis] >= LEAST_BLOCKS * rows), 1)
        return max(route.grain, rows // route.grain * route.grain)

    def ending(self, stop: int, axis: int) -> tuple[int, int]:
        """A region takes in the light operators that follow it, since the runtime fuses many with the one before."""
        ending, crossing = (stop, axis), self.flow.crossing
        while stop < len(self.flow.operations) and (onward := self._onward(stop, axis)) is not None:
            stop, axis = stop + 1, onward
            if crossing[stop] <= crossing[ending[0]]:
                ending = stop, axis
        return ending

    def _onward(self, operation: int, axis: int) -> int | None:
        """The axis of a light operation's output that continues `axis` of the output before it, if any does."""
        flow, following = self.flow, self.flow.operations[operation]
        source = flow.operations[operation - 1].outputs[0]
        if following.cost.work or not following.outputs or source not in following.inputs:
            return None
        result = following.outputs[0]
        if flow.size(result) > max(flow.size(each) for each in following.inputs if each != NO_TENSOR):
            return None
        for onward in range(len(flow.tensors[result].shape)):
            route = self.route(operation, onward)
            reaches = zip(following.inputs, route.reaches, strict=True) if route else ()
            if {reach for tensor, reach in reaches if tensor == source} == {Reach(axis)}:
                return onward
        return None
