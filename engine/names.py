"""Unique names, for formats that do not promise them and for what memplan adds to a graph."""

from collections.abc import Iterable

from engine.graph.types import Graph, walk


class Names:
    """Hands out each name once; a repeated one gets a number."""

    def __init__(self, separator: str = "#", taken: Iterable[str] = ()) -> None:
        self._separator = separator
        self._last_number = dict.fromkeys(taken, 1)

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._last_number:
            self._last_number[wanted] += 1
            name = f"{wanted}{self._separator}{self._last_number[wanted]}"
        self._last_number[name] = 1
        return name


def names_beside(graph: Graph) -> Names:
    """Names that no node, subgraph or tensor of the graph has."""
    nodes = list(walk(graph.nodes))
    subgraphs = (subgraph.name for node in nodes for subgraph in node.subgraphs)
    return Names(taken=[*graph.tensors, *(node.name for node in nodes), *subgraphs])
