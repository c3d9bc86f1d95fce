"""The shapes that ONNX Runtime can compare when it loads a model, which decides what buffers it holds for reuse."""

from collections.abc import Mapping, Sequence

from engine.formats.onnx.facts import Fact, outline_of
from engine.formats.onnx.network import Network
from engine.formats.onnx.user_sizes import dim_names
from engine.ir.graph import Node, walk
from engine.runtimes.onnxruntime.execution import Execution

Shapes = Mapping[str, object]

# If a run computes an operand of these, their shape is lost. A Reshape may be rewritten to keep it.
_SIZED_BY_VALUES = ("ConstantOfShape", "Expand", "Range", "Slice", "Tile")


def known_shapes(execution: Execution, nodes: Sequence[Node], facts: Mapping[str, Fact]) -> tuple[Shapes, Shapes]:
    """At the least and at the most. With open dimensions, only those that the file declares are sure."""
    shapes = {name: fact.shape for name, fact in facts.items() if not fact.bounded}
    if execution.is_static:
        return shapes, shapes
    declared = execution.inference.network.once(_declared_shapes)
    lost = _lost(execution, nodes, facts, declared)
    return declared, {name: shape for name, shape in shapes.items() if name not in lost}


def _lost(execution: Execution, nodes: Sequence[Node], facts: Mapping[str, Fact], declared: Shapes) -> set[str]:
    """The tensors that have an open length without a name, and all that is computed from them."""
    open_lengths, lost = _open_lengths(execution), set[str]()
    sliced: set[str] = set()  # a Reshape is not rewritten for a shape that holds a slice of another
    for node in walk(nodes):
        if node.op == "Slice" or (node.op == "Concat" and not sliced.isdisjoint(node.inputs)):
            sliced.update(node.outputs)
        operands = node.inputs if node.op in ("ConstantOfShape", "Range") else node.inputs[1:]
        if node.op in _SIZED_BY_VALUES and not execution.fixed.issuperset(filter(None, operands)):
            is_lost = True
        elif node.op == "Reshape":
            is_lost = node.inputs[0] in lost or not sliced.isdisjoint(node.inputs[1:])
        elif node.op == "Concat":
            is_lost = lost.issuperset(node.inputs)
        else:
            is_lost = not lost.isdisjoint(node.inputs)
        if is_lost:
            unnamed = (name for name in node.outputs if name in facts and name not in declared)
            lost.update(name for name in unnamed if not open_lengths.isdisjoint(facts[name].shape))
    return lost


def _open_lengths(execution: Execution) -> set[int]:
    """The values of the inputs' open dimensions. A length of 1 is too common to tell where it came from."""
    lengths = set()
    for name in execution.inputs:
        declared = outline_of(name, execution.inference.network.declared.get(name), {}).shape or ()
        lengths |= {length for length, own in zip(execution.facts[name].shape, declared, strict=False) if own is None}
    return lengths - {1}


def _declared_shapes(network: Network) -> dict[str, object]:
    shapes: dict[str, object] = {}
    for name, kind in network.declared.items():
        lengths = [
            dim.dim_value or named for dim, named in zip(kind.tensor_type.shape.dim, dim_names(kind), strict=True)
        ]
        if lengths and all(lengths):
            shapes[name] = tuple(lengths)
    return shapes
