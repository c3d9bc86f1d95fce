"""Views, outputs that overwrite an input, and concats whose inputs are written where they belong."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from engine.ir.graph import EXTERNAL, MAIN, Node, walk
from engine.ir.in_place import CONCAT, ELEMENTWISE, TRIM, VIEW, InPlaceRule
from engine.ir.program import Program, Step, Value
from engine.ir.sizes import DTYPE_BITS
from engine.passes.reorder.ledger import Takers
from engine.program.timeline import Timeline

_ROW_MAJOR = (None, "ND", "NCHW", "NHWC", "HWCN", "NCDHW", "NDHWC")


@dataclass(eq=False, slots=True)
class _Contents:
    """What one node wrote, under its own name and those of its views."""

    scope: str
    last_use: dict[tuple[int, str | None], int]  # by lane and batch label
    is_result: bool = False


class Opportunities:
    """Where the graph lets a node work in place. Each method gives the changed nodes, by name."""

    def __init__(self, program: Program, operators: Mapping[str, InPlaceRule]) -> None:
        self.program = program
        self.operators = operators
        self.free = _free_tensors(program)
        self.in_state = {name for pair in program.graph.state.items() for name in pair}  # they share only as pairs
        self.timeline = Timeline(program)
        self.has_back_edge = any(step.node.flow.next_iteration for step in program.steps)
        self.views = {
            step.name: _aliased(step, step.inputs[0], view=True) for _, step in self._steps(VIEW) if self._is_view(step)
        }
        self.contents = self._contents()

    def overwrites(self) -> dict[str, Node]:
        changed = {}
        for index, step in self._steps(ELEMENTWISE, TRIM):
            source = next((name for name in self._overwritable(step) if self._is_last_use(name, index)), None)
            if source is not None:
                changed[step.name] = _aliased(step, source, trims=self._frees_rest(index, source))
        return changed

    def takers(self) -> Takers:
        takers: Takers = defaultdict(dict)
        for index, step in self._steps(ELEMENTWISE, TRIM):
            for name in self._overwritable(step):
                takers[name][index] = step.outputs[0]
        return takers

    def concats(self, in_any_order: bool = False) -> dict[str, Node]:
        """The concats that could be virtual. Their pieces follow each other whole, so the axis becomes 0."""
        return {
            step.name: replace(step.node, arrangement=replace(step.node.arrangement, virtual="concat", axis=0))
            for index, step in self._steps(CONCAT)
            if self._is_joinable(step) and (in_any_order or all(self._is_last_use(name, index) for name in step.inputs))
        }

    def _steps(self, *kinds: str) -> Iterator[tuple[int, Step]]:
        for index, step in enumerate(self.program.steps):
            operator = self.operators.get(step.op)
            if operator and operator.kind in kinds and step.role == "kernel" and step.inputs and step.outputs:
                node = step.node
                is_special = node.stateful or node.launch.fused or node.arrangement.input_offsets
                if not is_special and not any(step.outputs[1:]) and step.outputs[0] in self.free:
                    yield index, step

    def _contents(self) -> dict[str, _Contents]:
        contents = {name: _Contents("", {}) for name in self.program.graph.inputs}
        for index, step in enumerate(self.program.steps):
            for name in step.outputs:
                contents[name] = contents[step.inputs[0]] if step.name in self.views else _Contents(step.scope, {})
            for name in step.inputs + step.outputs:
                if name in contents:
                    contents[name].last_use[step.lane, step.batch] = index
        for name in self.free.intersection(self.program.outputs):
            contents[name].is_result = True
        return contents

    def _can_share(self, step: Step, name: str) -> bool:
        if name not in self.free:
            return False
        if not self.in_state.isdisjoint((name, step.outputs[0])):
            is_update = self.program.graph.state.get(step.outputs[0]) == name
            if not is_update or self.operators[step.op].kind not in (VIEW, ELEMENTWISE):
                return False
        source, output = self.program.values[name].spec, self.program.values[step.outputs[0]].spec
        batch = self.program.steps[self.program.producer[name]].batch if name in self.program.producer else None
        return (source.space or MAIN) == (output.space or MAIN) and batch == step.batch

    def _is_view(self, step: Step) -> bool:
        if not self._can_share(step, step.inputs[0]):
            return False
        source, output = (self.program.values[name] for name in (step.inputs[0], step.outputs[0]))
        return _same_elements(source, output) and {source.spec.layout, output.spec.layout}.issubset(_ROW_MAJOR)

    def _may_consume(self, step: Step, name: str) -> bool:
        """Whether the step may destroy the tensor. One from outside its subgraph may be needed again, as by a loop."""
        if not self._can_share(step, name) or self.has_back_edge:
            return False
        source, output = self.program.values[name].spec, self.program.values[step.outputs[0]].spec
        is_steady = source.max_size is None and output.max_size is None
        contents = self.contents[name]
        return is_steady and source.layout == output.layout and contents.scope == step.scope and not contents.is_result

    def _overwritable(self, step: Step) -> list[str]:
        (kind, allowed), output = self.operators[step.op], self.program.values[step.outputs[0]]
        fits = _is_front_part if kind == TRIM else _same_elements
        fitting, others = [], set()
        for position, name in enumerate(step.inputs):
            is_allowed = (allowed is None or position in allowed) and self._may_consume(step, name)
            if is_allowed and fits(self.program.values[name], output) and _has_whole_bytes(output):
                fitting.append(name)
            else:
                others.add(self.contents.get(name))
        return [name for name in fitting if self.contents[name] not in others]

    def _frees_rest(self, index: int, source: str) -> bool:
        """The output takes over at the next step, so that one must follow with nothing running in between."""
        program = self.program
        is_smaller = program.values[program.steps[index].outputs[0]].size < program.values[source].size
        return is_smaller and program.lanes == 1 and index + 1 < len(program.steps)

    def _is_last_use(self, name: str, index: int) -> bool:
        return all(use == index or self.timeline.precedes(use, index) for use in self.contents[name].last_use.values())

    def _is_joinable(self, step: Step) -> bool:
        if not all(self._may_consume(step, name) for name in step.inputs):
            return False
        whole, *pieces = (self.program.values[name] for name in (step.outputs[0], *step.inputs))
        return (
            len({self.contents[name] for name in step.inputs}) == len(pieces)
            and all(value.size == value.raw_size and _has_whole_bytes(value) for value in (whole, *pieces))
            and sum(piece.size for piece in pieces) == whole.size
            and not any(piece.size % self.program.target.alignment for piece in pieces[:-1])
            and whole.spec.layout in _ROW_MAJOR
            and _are_contiguous(whole, pieces, step.node.arrangement.axis)
        )


def _aliased(step: Step, source: str, *, view: bool = False, trims: bool = False) -> Node:
    return replace(step.node, alias={step.outputs[0]: source}, view=view, trims=trims)


def _is_front_part(source: Value, output: Value) -> bool:
    is_alike = source.spec.dtype == output.spec.dtype and source.spec.layout in _ROW_MAJOR
    return is_alike and output.size <= source.size and output.raw_size <= source.raw_size


def _same_elements(first: Value, second: Value) -> bool:
    """With as many elements as the output, an input is not broadcast."""
    if (first.size, first.raw_size) != (second.size, second.raw_size):
        return False
    return first.shape is None or second.shape is None or math.prod(first.shape) == math.prod(second.shape)


def _has_whole_bytes(value: Value) -> bool:
    return DTYPE_BITS.get(value.spec.dtype or "", 8) % 8 == 0


def _are_contiguous(whole: Value, pieces: list[Value], axis: int | None) -> bool:
    """Whether nothing but lengths of 1 come before the axis. Where there are shapes, they show which axis that is."""
    if whole.shape is None:
        return axis == 0 and all(piece.shape is None for piece in pieces)
    outer = next((index for index, length in enumerate(whole.shape) if length != 1), 0)
    return bool(whole.shape) and all(
        piece.shape is not None
        and piece.spec.dtype == whole.spec.dtype
        and len(piece.shape) == len(whole.shape)
        and piece.shape[outer + 1 :] == whole.shape[outer + 1 :]
        for piece in pieces
    )


def _free_tensors(program: Program) -> set[str]:
    """The activations that no rule of the graph or the target pins, ties to others or keeps."""
    free = {
        name
        for name, (_, size, _, _, spec) in program.values.items()
        if size
        and spec.kind == "activation"
        and not (spec.keep or spec.hold or spec.external or spec.variable or spec.slices)
        and spec.offset is None
        and spec.space != EXTERNAL
        and not program.is_preset(name)
    }
    if program.target.zero_copy:
        free.difference_update(program.inputs, program.outputs)
    for node in walk(program.graph.nodes):
        free.difference_update(_claimed_by(node))
    return free


def _claimed_by(node: Node) -> Iterator[str]:
    binds_all = node.arrangement.virtual or node.flow.merge or (node.subgraphs and not node.flow.copies)
    if binds_all or node.arrangement.continuous_inputs:
        yield from node.inputs
    if binds_all or node.arrangement.continuous_outputs or node.keep:
        yield from node.outputs
    for subgraph in node.subgraphs if binds_all else ():
        yield from subgraph.inputs + subgraph.outputs
    yield from (*node.alias, *node.alias.values(), *node.zeroing.atomic_outputs, node.flow.next_iteration or "")
