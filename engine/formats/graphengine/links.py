"""Resolves a dump's edges: the tensor behind each input, who waits for whom, and which op runs which graph."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from engine.base.errors import InputError
from engine.base.limits import MAX_NESTING, MAX_NODES, require_at_most
from engine.base.names import Names
from engine.formats.graphengine.dump import (
    DATA_TYPES,
    LOOP_TYPES,
    OUTPUT_TYPE,
    RESULT_TYPES,
    SOURCE_TYPES,
    VARIABLE_TYPES,
    Dump,
    DumpGraph,
    DumpOp,
)
from engine.formats.graphengine.parts import MEMORY_SIZE, PARTITIONED, UNKNOWN, is_dynamic, is_planned_part

_PARENT_INDEX = "_parent_node_index"
# Streams signal to each other by events and by notifies, numbered apart. By op, the attribute with the number:
_SENDS = {"Send": "event_id", "SendNotify": "notify_id"}
_RECEIVES = {"Recv": "event_id", "RecvNotify": "notify_id"}


@dataclass(eq=False)
class LinkedOp:
    """An op with the graph's names for everything that it refers to."""

    op: DumpOp
    name: str
    outputs: list[str]
    inputs: list[str] = field(default_factory=list)
    after: list["LinkedOp"] = field(default_factory=list)
    next_iteration: str | None = None
    stream: int = 0
    bodies: list["LinkedGraph"] = field(default_factory=list)
    is_inlined: bool = False
    part: str | None = None  # the static part of a dynamic model, if GraphEngine has planned it in one
    is_dynamic: bool = False  # by the graph that it is in, or by a part that it runs

    @property
    def is_source(self) -> bool:
        return self.op.type in SOURCE_TYPES

    @property
    def is_node(self) -> bool:
        """A source runs nothing, and is a node only to pass on the order that its own control edges give it."""
        if self.is_source:
            return bool(self.op.controls or any(self.op.edges))
        return self.op.type not in RESULT_TYPES and not self.is_inlined


@dataclass(eq=False)
class LinkedGraph:
    name: str
    ops: list[LinkedOp]
    arguments: dict[int, str] = field(default_factory=dict)  # a loop's state or a part's inputs, by the parent's input
    results: dict[int, str] = field(default_factory=dict)  # by the parent's output
    end: str | None = None  # for a planned static part, a name for the node that ends it
    memory_size: int | None = None  # of such a part, where the file declares it


def walk_ops(body: LinkedGraph) -> Iterator[LinkedOp]:
    for linked in body.ops:
        yield linked
        for inner in linked.bodies:
            yield from walk_ops(inner)


def is_partitioned(dump: Dump) -> bool:
    return dump.graph[0].flag(PARTITIONED)


def link(dump: Dump) -> LinkedGraph:
    """The root graph. An op that only gives another name to a tensor is left with no output."""
    require_at_most(sum(len(graph.op) for graph in dump.graph), MAX_NODES, "ops")
    linker = _Linker(dump)
    root = linker.body(dump.graph[0], None, 0)
    if linker.unclaimed:
        raise InputError(f"graph {next(iter(linker.unclaimed))!r}: no op lists it under subgraph_name")
    ops = list(walk_ops(root))
    linker.merge_variables(ops)
    for linked in ops:
        linked.inputs = [linker.resolve(tensor) for tensor in linked.inputs]
        linked.outputs = ["" if tensor in linker.same_as else tensor for tensor in linked.outputs]
        for body in linked.bodies:
            body.results = {index: linker.resolve(tensor) for index, tensor in body.results.items()}
    nodes_by_part = defaultdict(list)
    for linked in (each for each in ops if each.is_node):
        nodes_by_part[linked.part].append(linked)
    for nodes in nodes_by_part.values():
        _assign_streams(nodes)
    return root


class _Linker:
    def __init__(self, dump: Dump) -> None:
        self.unclaimed = {graph.name: graph for graph in dump.graph[1:]}
        if len(self.unclaimed) < len(dump.graph) - 1:
            raise InputError("two subgraphs have the same name")
        self.is_partitioned = is_partitioned(dump)
        self.is_dynamic = is_dynamic(dump.graph[0])
        self.op_names, self.tensor_names = Names(), Names()
        self.same_as: dict[str, str] = {}

    def body(self, graph: DumpGraph, parent: LinkedOp | None, depth: int) -> LinkedGraph:
        require_at_most(depth, MAX_NESTING, "levels of subgraphs")
        body, part = LinkedGraph(graph.name or "subgraph", []), parent.part if parent else None
        if parent and part is None and self.is_dynamic and is_planned_part(graph):
            body.end, body.memory_size = self.op_names.claim(f"{body.name}:output"), graph.number(MEMORY_SIZE)
            part, parent.is_dynamic = body.end, True
        runs_dynamically = part is None and graph.flag(UNKNOWN)
        by_name: dict[str, LinkedOp] = {}
        for op in _in_order(graph.op):
            if not op.name:
                raise InputError(f"graph {graph.name!r}: an op of type {op.type!r} has no name")
            if op.name in by_name:
                raise InputError(f"graph {graph.name!r}: two ops are named {op.name!r}")
            by_name[op.name] = self.named(op, part, runs_dynamically)
        for linked in by_name.values():
            _connect(linked, by_name)
        _pair_events(list(by_name.values()))
        for linked in by_name.values():
            body.ops.append(linked)
            if parent and linked.op.type in DATA_TYPES:
                self.bind_input(linked, parent, body)
            if parent and linked.op.type == OUTPUT_TYPE:
                body.results |= _results(linked, parent)
            linked.bodies = [
                self.body(self.claim(name, linked), linked, depth + 1) for name in linked.op.subgraph_name if name
            ]
            runs_part = any(inner.end for inner in linked.bodies)
            if self.is_partitioned and linked.op.type == "PartitionedCall" and not runs_part:
                body.ops += self.inline(linked)
        return body

    def named(self, op: DumpOp, part: str | None, is_dynamic: bool) -> LinkedOp:
        name = self.op_names.claim(op.name)
        # The store knows a variable by its op's name.
        outputs = [op.name if op.type in VARIABLE_TYPES else f"{name}:{index}" for index in range(len(op.output_desc))]
        claimed = [] if op.type == OUTPUT_TYPE else [self.tensor_names.claim(tensor) for tensor in outputs]
        return LinkedOp(op, name, claimed, part=part, is_dynamic=is_dynamic)

    def claim(self, name: str, caller: LinkedOp) -> DumpGraph:
        if name not in self.unclaimed:
            raise InputError(f"op {caller.name!r}: its subgraph {name!r} is not in the file, or belongs to another op")
        return self.unclaimed.pop(name)

    def bind_input(self, data: LinkedOp, parent: LinkedOp, body: LinkedGraph) -> None:
        """A subgraph's Data is its parent's input itself, except in a loop or a part, which have their own."""
        index = data.op.number(_PARENT_INDEX)
        if index is None or not 0 <= index < len(parent.inputs) or not parent.inputs[index]:
            raise InputError(
                f"op {data.name!r}: its {_PARENT_INDEX}, {index}, is no connected input of {parent.name!r}"
            )
        is_own = parent.op.type in LOOP_TYPES or body.end
        for tensor in data.outputs:
            source = body.arguments.setdefault(index, tensor) if is_own else parent.inputs[index]
            if source != tensor:
                self.same_as[tensor] = source

    def inline(self, call: LinkedOp) -> list[LinkedOp]:
        """Undo GraphEngine's cut around a part that it has not planned; planning makes that cut again."""
        bodies, call.bodies, call.is_inlined = call.bodies, [], True
        results = {index: tensor for body in bodies for index, tensor in body.results.items()}
        self.same_as |= {tensor: results.get(index, "") for index, tensor in enumerate(call.outputs)}
        return [linked for body in bodies for linked in body.ops if linked.op.type != OUTPUT_TYPE]

    def merge_variables(self, ops: Sequence[LinkedOp]) -> None:
        """A variable is one tensor, however many ops stand for it."""
        variables = [linked for linked in ops if linked.op.type in VARIABLE_TYPES]
        first: dict[str, str] = {}
        for linked in variables:
            if not linked.outputs:
                raise InputError(f"op {linked.name!r}: a variable needs an output")
            if not linked.op.text("ref_var_src_var_name"):
                first.setdefault(linked.op.name, linked.outputs[0])
        for linked in variables:
            name = linked.op.text("ref_var_src_var_name") or linked.op.name
            if name not in first:
                raise InputError(f"op {linked.name!r} refers to the unknown variable {name!r}")
            self.same_as |= {tensor: first[name] for tensor in linked.outputs if tensor != first[name]}

    def resolve(self, tensor: str) -> str:
        path: dict[str, None] = {}
        while tensor in self.same_as:
            if tensor in path:
                raise InputError(f"tensor {tensor!r} is passed round in a cycle, and nothing produces it")
            path[tensor] = None
            tensor = self.same_as[tensor]
        self.same_as |= dict.fromkeys(path, tensor)
        return tensor


def _in_order(ops: Sequence[DumpOp]) -> Sequence[DumpOp]:
    """An id is a position in the execution order, once the build has given them out."""
    return sorted(ops, key=lambda op: op.id) if len({op.id for op in ops}) == len(ops) else ops


def _connect(linked: LinkedOp, by_name: dict[str, LinkedOp]) -> None:
    def find(name: str) -> LinkedOp:
        if name not in by_name:
            raise InputError(f"op {linked.name!r} refers to the unknown op {name!r}")
        return by_name[name]

    def output(edge: str) -> tuple[LinkedOp, str]:
        name, _, index = edge.rpartition(":")
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(find(name).outputs)):
            raise InputError(f"op {linked.name!r} reads {edge!r}, which is no op's output")
        return by_name[name], by_name[name].outputs[int(index)]

    linked.after += map(find, linked.op.controls)
    for edge in linked.op.edges:
        producer, tensor = output(edge) if edge else (None, "")
        linked.inputs.append(tensor)
        if producer and (producer.is_source or linked.is_source):  # no tensor will carry this edge
            linked.after.append(producer)
    if name := linked.op.text("_next_iteration_node"):
        linked.next_iteration = output(f"{name}:0")[1]


def _pair_events(ops: Sequence[LinkedOp]) -> None:
    """A Recv waits for the latest Send of its event, since events may be used again, or else for the first to come."""
    keys = _SENDS | _RECEIVES
    signals = {each: (key, each.op.number(key) or 0) for each in ops if (key := keys.get(each.op.type))}
    sends = {event: linked for linked, event in reversed(signals.items()) if linked.op.type in _SENDS}
    sent, waits_ahead = set(), False
    for linked, event in signals.items():
        if linked.op.type in _SENDS:
            sends[event] = linked
            sent.add(event)
        elif event in sends:  # without a Send here it orders nothing, which is safe
            linked.after.append(sends[event])
            waits_ahead |= event not in sent
    if waits_ahead:  # the list will be sorted, which must leave the order of each stream as it is
        previous: dict[int, LinkedOp] = {}
        for linked in (each for each in ops if each.is_node and each.op.stream_id >= 0):
            linked.after += [previous[linked.op.stream_id]] if linked.op.stream_id in previous else []
            previous[linked.op.stream_id] = linked


def _results(output: LinkedOp, parent: LinkedOp) -> dict[int, str]:
    if "" in output.inputs:
        raise InputError(
            f"op {output.name!r}: input {output.inputs.index('')} of a subgraph's NetOutput is unconnected"
        )
    indices = [descriptor.number(_PARENT_INDEX) for descriptor in output.op.input_desc]
    if all(index is None for index in indices):  # as in the condition of a While
        return dict(enumerate(output.inputs))
    results = {index: tensor for index, tensor in zip(indices, output.inputs, strict=False) if index is not None}
    for index in results:
        if not 0 <= index < len(parent.outputs):
            raise InputError(f"op {output.name!r}: its {_PARENT_INDEX}, {index}, is no output of {parent.name!r}")
    return results


def _assign_streams(nodes: Sequence[LinkedOp]) -> None:
    """Stream -1 means that an op has no task. Among several streams it gets its own, so as to imply no false order."""
    streams = {linked.op.stream_id for linked in nodes if linked.op.stream_id >= 0}
    last = max(streams, default=0)
    spare = count(last + 1)
    for linked in nodes:
        linked.stream = linked.op.stream_id if linked.op.stream_id >= 0 else next(spare) if len(streams) > 1 else last
