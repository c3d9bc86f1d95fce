"""Which nodes wait for which, and an execution order that respects it."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from engine.base.errors import InputError
from engine.ir.graph import NO_FLOW, Node, Subgraph, awaited, reads, walk
from engine.program.topology import topological_order

Nodes = tuple[Node, ...]


def predecessors(nodes: Sequence[Node]) -> list[list[int]]:
    """For each node, the positions of the nodes in this list that it needs by a data or control edge."""
    producer = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    position = {node.name: index for index, node in enumerate(nodes)}
    return [
        [producer[name] for name in reads(node) if name in producer]
        + [position[name] for name in awaited(node) if name in position]
        for node in nodes
    ]


def rewrite_subgraphs(node: Node, rewrite: Callable[[Nodes], Nodes]) -> Node:
    """The node with `rewrite` applied to the node list of each of its own subgraphs."""
    if node.flow is NO_FLOW:
        return node
    return with_subgraphs(node, lambda subgraph: replace(subgraph, nodes=rewrite(subgraph.nodes)))


def with_subgraphs(node: Node, change: Callable[[Subgraph], Subgraph]) -> Node:
    changes = {key: tuple(map(change, getattr(node.flow, key))) for key in ("branches", "loop", "calls")}
    return replace(node, flow=replace(node.flow, **changes)) if node.subgraphs else node


def in_dependency_order(nodes: Nodes) -> Nodes:
    """The nodes in their given order, except that one listed too early moves to just after what it needs."""
    nodes = tuple([rewrite_subgraphs(node, in_dependency_order) for node in nodes])
    if _is_ordered(nodes):
        return nodes
    needs = predecessors(nodes)
    order = topological_order(needs)
    if len(order) < len(nodes):
        raise InputError(f"the nodes form a cycle: {_cycle(nodes, needs, set(order))}")
    return tuple(nodes[index] for index in order)


def _is_ordered(nodes: Nodes) -> bool:
    tensors_to_come: set[str] = set()
    nodes_to_come = set()
    for node in reversed(nodes):
        tensors_to_come.update(node.outputs)
        nodes_to_come.add(node.name)
        if not (tensors_to_come.isdisjoint(reads(node)) and nodes_to_come.isdisjoint(awaited(node))):
            return False
    return True


def _cycle(nodes: Nodes, needs: list[list[int]], ordered: set[int]) -> str:
    # Each node that could not be ordered needs another such node, so walking back must come round.
    visited: dict[int, int] = {}
    index = next(index for index in range(len(nodes)) if index not in ordered)
    while index not in visited:
        visited[index] = len(visited)
        index = next(earlier for earlier in needs[index] if earlier not in ordered)
    names = [repr(nodes[member].name) for member in [*list(visited)[visited[index] :], index]][::-1]
    return " -> ".join(names if len(names) <= 10 else [*names[:8], "...", names[-1]])


def state_edges(nodes: Sequence[Node]) -> list[tuple[int, int]]:
    """Pairs of positions that keep the stateful nodes in their given order."""
    return list(pairwise(i for i, node in enumerate(nodes) if any(inner.stateful for inner in walk([node]))))
