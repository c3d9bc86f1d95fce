"""Names for the nodes and tensors that memplan adds to a graph."""

from engine.graph.types import Graph, walk


class FreshNames:
    """Hands out names that no node, subgraph or tensor of the graph has."""

    def __init__(self, graph: Graph) -> None:
        self.taken = set(graph.tensors)
        for node in walk(graph.nodes):
            self.taken.add(node.name)
            self.taken.update(subgraph.name for subgraph in node.subgraphs)

    def __call__(self, wanted: str) -> str:
        name, count = wanted, 1
        while name in self.taken:
            count += 1
            name = f"{wanted}#{count}"
        self.taken.add(name)
        return name
