"""GraphEngine's `no_reuse_mem_flag` keeps an op's memory from other tensors, but lets later ops update it in place."""

from msgspec.structs import replace

from engine.ir.graph import Graph, Node, Workspace, walk
from engine.ops.kinds import only_renames
from engine.program.order import Nodes, rewrite_subgraphs


def with_last_values_kept(graph: Graph) -> Graph:
    """`keep` also promises a tensor's value. Where an op changes that, the mark moves to the last value."""
    origin: dict[str, str] = {}
    last_value: dict[str, str] = {}
    for node in walk(graph.nodes):
        for output, source in node.alias.items():
            origin[output] = origin.get(source, source)
            if not only_renames(node):
                last_value[origin[output]] = output
    tensors = dict(graph.tensors)

    def with_mark_moved(node: Node) -> Node:
        kept = {name: last_value.get(origin.get(name, name), name) for name in node.outputs if node.keep and name}
        if all(name == last for name, last in kept.items()):
            return node
        tensors.update({name: replace(tensors[name], keep=True) for name in kept.values()})
        workspaces = tuple(
            replace(each, keep=True) if isinstance(each, Workspace) else each for each in node.workspaces
        )
        return replace(node, keep=False, workspaces=workspaces)

    def rewrite(nodes: Nodes) -> Nodes:
        return tuple(rewrite_subgraphs(with_mark_moved(node), rewrite) for node in nodes)

    return replace(graph, nodes=rewrite(graph.nodes), tensors=tensors) if last_value else graph
