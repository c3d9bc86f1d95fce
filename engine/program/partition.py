"""Hybrid models: cutting a graph with unknown shapes into static parts and dynamic nodes.

Each part becomes a call with a memory of its own, planned from offset 0. Whatever lies between the parts is allocated
while the model runs, so it becomes external.
"""

from collections import Counter
from itertools import pairwise

from msgspec.structs import replace

from engine.base.errors import InputError
from engine.base.names import Names
from engine.ir.graph import (
    EXTERNAL,
    MAIN,
    ControlFlow,
    Graph,
    Node,
    Subgraph,
    Tensor,
    Workspace,
    Zeroing,
    awaited,
    is_resident,
    reads,
    walk,
)
from engine.program.order import Nodes, predecessors, rewrite_subgraphs, state_edges, with_subgraphs
from engine.program.values import has_unknown_size

PART_OP = "PartitionedCall"


def partition(graph: Graph, fresh: Names) -> tuple[Graph, tuple[Subgraph, ...]]:
    """The graph with its static parts wrapped, and those parts. A graph without dynamic nodes stays whole."""
    cutter = _Cutter(graph, fresh)
    may_be_hybrid = cutter.unknown or any(node.dynamic for node in walk(graph.nodes))
    if not (may_be_hybrid and any(map(cutter.is_dynamic, graph.nodes))):
        return graph, ()
    for name, tensor in graph.tensors.items():
        if is_resident(tensor) and tensor.space == MAIN:
            raise InputError(f"tensor {name!r}: a {tensor.kind} cannot lie in main, which the static parts use in turn")
    nodes = cutter.cut(graph.nodes)
    tensors = {
        name: tensor if name in cutter.planned or is_resident(tensor) else _run_time(name, tensor)
        for name, tensor in cutter.tensors.items()
    }
    return replace(graph, nodes=nodes, tensors=tensors), tuple(cutter.parts)


def _run_time(name: str, tensor: Tensor) -> Tensor:
    if tensor.offset is not None:
        raise InputError(f"tensor {name!r}: it is allocated while the model runs, so it cannot be pinned")
    return replace(tensor, external=True)


def _named_tensors(node: Node) -> list[str]:
    names: list[str] = []
    for member in walk([node]):
        names += member.inputs + member.outputs
        for subgraph in member.subgraphs:
            names += subgraph.inputs + subgraph.outputs
    return [name for name in names if name]


def _in_space(workspace: int | Workspace, space: str) -> Workspace:
    return Workspace(size=workspace, space=space) if isinstance(workspace, int) else replace(workspace, space=space)


class _Cutter:
    def __init__(self, graph: Graph, fresh: Names) -> None:
        self.graph = graph
        self.fresh = fresh
        self.tensors = dict(graph.tensors)
        self.unknown = {
            name for name, tensor in graph.tensors.items() if has_unknown_size(tensor) and not tensor.external
        }
        self.planned: set[str] = set()
        self.parts: list[Subgraph] = []
        self.mentions: Counter[str] = Counter()
        self.part_of: dict[str, str] = {}

    def is_dynamic(self, node: Node) -> bool:
        if any(member.dynamic for member in walk([node])):
            return True
        return bool(self.unknown) and not self.unknown.isdisjoint(_named_tensors(node))

    def cut(self, nodes: Nodes) -> Nodes:
        from engine.program.clusters import clusters

        if not self.mentions:
            self.mentions.update(self.graph.inputs + self.graph.outputs)
            self.mentions.update(name for node in nodes for name in _named_tensors(node))
        edges = [(earlier, index) for index, needs in enumerate(predecessors(nodes)) for earlier in needs]
        edges += state_edges(nodes) + self._update_edges(nodes)
        result: list[Node] = []
        for members, dynamic in clusters([self.is_dynamic(node) for node in nodes], edges):
            cluster = tuple(nodes[index] for index in members)
            result += map(self._inline, cluster) if dynamic else [self._wrap(cluster)]
        return tuple(result)

    def _update_edges(self, nodes: Nodes) -> list[tuple[int, int]]:
        """The users of a tensor that some node changes in place keep their order, since it decides what they read."""
        origin = {name: tensor.variable for name, tensor in self.graph.tensors.items() if tensor.variable}
        for node in walk(nodes):
            origin |= {output: origin.get(source, source) for output, source in node.alias.items()}
        users: dict[str, list[int]] = {name: [] for name in origin.values()}
        for index, node in enumerate(nodes):
            for name in sorted({origin.get(name, name) for name in _named_tensors(node)} & users.keys()):
                users[name].append(index)
        return [edge for indices in users.values() for edge in pairwise(indices)]

    def _inline(self, node: Node) -> Node:
        if kind := node.arrangement.virtual:
            raise InputError(f"node {node.name!r}: a virtual {kind} needs known sizes, but it is dynamic")
        # The runtime that allocates its memory also lays it out and zeroes it.
        plain = replace(
            node,
            dynamic=True,
            flow=replace(node.flow, copies=bool(node.subgraphs)),
            after=tuple(self.part_of.get(name, name) for name in node.after),
            workspaces=tuple(_in_space(workspace, EXTERNAL) for workspace in node.workspaces),
            arrangement=replace(node.arrangement, continuous_inputs=False, continuous_outputs=False, input_strides=()),
            zeroing=Zeroing(),
        )
        return rewrite_subgraphs(plain, self.cut)

    def _wrap(self, nodes: Nodes) -> Node:
        part = self.fresh.claim(f"part{len(self.parts)}")
        inside = Counter(name for node in nodes for name in _named_tensors(node))
        activations = [name for name in inside if not is_resident(self.tensors[name])]
        crossing = [name for name in activations if inside[name] < self.mentions[name]]
        local = {name: self.fresh.claim(f"{name}@{part}") for name in crossing}
        for name in activations:
            tensor = self.tensors[name]
            self.tensors[local.get(name, name)] = replace(tensor, space=_part_space(tensor.space, part))
            self.planned.add(local.get(name, name))
        needed = {name for node in nodes for name in reads(node)}
        produced = {name for node in nodes for name in node.outputs}
        inputs = tuple(name for name in crossing if name in needed and name not in produced)
        outputs = tuple(name for name in crossing if name in produced)
        names = {member.name for member in walk(nodes)}
        after = [self.part_of.get(name, name) for node in nodes for name in awaited(node) if name not in names]
        self.part_of.update(dict.fromkeys(names, part))
        subgraph = Subgraph(
            name=part,
            inputs=tuple(local[name] for name in inputs),
            outputs=tuple(local[name] for name in outputs),
            nodes=tuple(_moved(node, part, local, names) for node in nodes),
        )
        self.parts.append(subgraph)
        return Node(
            name=part,
            op=PART_OP,
            inputs=inputs,
            outputs=outputs,
            after=tuple(after),
            flow=ControlFlow(calls=(subgraph,), copies=True),
        )


def _part_space(space: str | None, part: str) -> str:
    return EXTERNAL if space == EXTERNAL else f"{space or MAIN}/{part}"


def _moved(node: Node, part: str, local: dict[str, str], members: set[str]) -> Node:
    """The node as it stands inside a part: with the part's own copies of boundary tensors, in the part's memory."""

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(local.get(name, name) for name in names)

    def moved_subgraph(inner: Subgraph) -> Subgraph:
        nodes = tuple(_moved(each, part, local, members) for each in inner.nodes)
        return replace(inner, outputs=renamed(inner.outputs), nodes=nodes)

    if node.flow.next_iteration in local:
        raise InputError(f'node {node.name!r}: its loop crosses the edge of a static part; write it with "loop"')
    spaces = [None if isinstance(workspace, int) else workspace.space for workspace in node.workspaces]
    return replace(
        with_subgraphs(node, moved_subgraph),
        inputs=renamed(node.inputs),
        outputs=renamed(node.outputs),
        alias=dict(zip(renamed(tuple(node.alias)), renamed(tuple(node.alias.values())), strict=True)),
        after=tuple(name for name in node.after if name in members),
        zeroing=replace(
            node.zeroing,
            atomic_outputs=renamed(node.zeroing.atomic_outputs),
            cleaned_by=node.zeroing.cleaned_by if node.zeroing.cleaned_by in members else None,
        ),
        workspaces=tuple(_in_space(w, _part_space(s, part)) for w, s in zip(node.workspaces, spaces, strict=True)),
    )
