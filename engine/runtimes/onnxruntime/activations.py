"""The activation functions that exporters write as several nodes, and that ONNX Runtime runs as one."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from engine.ir.graph import Node
from engine.program.order import Nodes

FUSED_ACTIVATION = "FusedActivation"

_ROOT_2, _TANH_FACTORS = math.sqrt(2), (0.044715, math.sqrt(2 / math.pi), 1, 0.5)
# By their operators in alphabetical order, the constants that they may use; None is any.
_PATTERNS: dict[str, tuple[float, ...] | None] = {
    "Add Div Erf Mul Mul": (_ROOT_2, 1, 0.5),  # Gelu
    "Add Add Mul Mul Mul Mul Pow Tanh": (3, *_TANH_FACTORS),  # its approximation
    "Mul Sigmoid": None,  # Swish
    "Mul Mul Sigmoid": None,
}
_MEMBERS = {op for pattern in _PATTERNS for op in pattern.split()}
_LONGEST = max(len(pattern.split()) for pattern in _PATTERNS)


class _Formula(NamedTuple):
    source: str  # the one tensor that it is a function of
    nodes: dict[str, Node]


def with_fused_activations(nodes: Nodes, readers: Mapping[str, int], number: Callable[[str], float | None]) -> Nodes:
    """`number` gives the value of a constant of one element."""
    producer = {node.outputs[0]: node for node in nodes if node.op in _MEMBERS}
    fused: dict[str, Node | None] = {}
    for last in nodes:
        formula = _formula_ending(last, producer, readers, number) if last.op == "Mul" else None
        if formula and fused.keys().isdisjoint(formula.nodes):
            fused |= dict.fromkeys(formula.nodes)
            name = f"{last.name} (fused)"
            fused[last.name] = Node(name=name, op=FUSED_ACTIVATION, inputs=(formula.source,), outputs=last.outputs)
    return tuple(filter(None, (fused.get(node.name, node) for node in nodes)))


def _formula_ending(
    last: Node, producer: Mapping[str, Node], readers: Mapping[str, int], number: Callable[[str], float | None]
) -> _Formula | None:
    """Takes in the nodes before it whose results nothing else reads, until a pattern is complete."""
    members = {last.name: last}
    while len(members) < _LONGEST:
        written = {node.outputs[0] for node in members.values()}
        read = Counter(name for node in members.values() for name in node.inputs if name not in written)
        inner = [producer[name] for name in read if name in producer and readers[name] == 1]
        if not inner:
            return None
        members[inner[0].name] = inner[0]
        pattern = " ".join(sorted(node.op for node in members.values()))
        if pattern in _PATTERNS:
            operands = [name for node in members.values() for name in node.inputs]
            values = {name: number(name) for name in operands if name not in {*written, inner[0].outputs[0]}}
            sources = [name for name, value in values.items() if value is None]
            if len(sources) == 1 and operands.count(sources[0]) > 1 and _are_among(values, _PATTERNS[pattern]):
                return _Formula(sources[0], members)
    return None


def _are_among(values: Mapping[str, float | None], known: tuple[float, ...] | None) -> bool:
    found = [value for value in values.values() if value is not None]
    return known is None or all(any(math.isclose(value, each, rel_tol=1e-3) for each in known) for value in found)
