"""The names and the nested graphs of a model, as the file has them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from onnx import GraphProto

from engine.base.errors import InputError
from engine.base.limits import MAX_NESTING
from engine.base.names import Names


class NodeNames(Names):
    """A node keeps a name that the file uses once. Any other is called after its first output, as in `Relu:y`."""

    def __init__(self, graph: GraphProto) -> None:
        self._in_file = Counter(text(node.name) for inner in graphs_in(graph) for node in inner.node)
        super().__init__(taken=self._in_file)

    def of(self, name: str, op_type: str, outputs: Iterable[str | None]) -> str:
        if name and self._in_file[name] == 1:
            return name
        return self.claim(f"{name or op_type}:{next(filter(None, outputs), '')}")


def text(value: str | bytes) -> str:
    """The parser hands over a string that is not UTF-8 as bytes."""
    if isinstance(value, bytes):
        raise InputError(f"the name {value[:80]!r} is not UTF-8 text, so the file is damaged")
    return value


def require_shallow(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"subgraphs or functions nest more than {MAX_NESTING} deep, or a function calls itself")


def domain_of(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def defined_in(graph: GraphProto) -> list[str]:
    """The names of its own tensors. Older files list each weight as an input too."""
    weights = [weight.name for weight in (*graph.initializer, *(each.values for each in graph.sparse_initializer))]
    listed = set(weights)
    inputs = [value.name for value in graph.input if value.name not in listed]
    names = [text(name) for name in (*inputs, *weights, *(name for node in graph.node for name in node.output)) if name]
    if len(set(names)) < len(names):
        raise InputError(f"tensor {Counter(names).most_common(1)[0][0]!r} is defined twice")
    return names


def graphs_in(graph: Any) -> Iterator[Any]:
    """A graph or a function, and every graph nested in it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)
