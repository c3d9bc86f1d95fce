"""The graph that ONNX Runtime executes, after it has widened float16, folded constants and merged weights."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from engine.base.units import align_up
from engine.formats.onnx.facts import DTYPE_NAMES, OBJECTS, Fact, outline_of
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Op
from engine.formats.onnx.operators import READS_ONLY_SHAPE
from engine.formats.onnx.values import literal_of, weight_fact
from engine.ir.graph import Graph, Node, reads, walk
from engine.ir.sizes import raw_size
from engine.program.order import Nodes, rewrite_subgraphs
from engine.runtimes.onnxruntime.activations import with_fused_activations
from engine.runtimes.onnxruntime.fusable import DEQUANTIZE
from engine.runtimes.onnxruntime.widening import Widening

ALIGNMENT = 64
_PRODUCTS = ("MatMul", "MatMulInteger")
_STRING_BYTES = 32  # without its text


def size_of(fact: Fact) -> int:
    if fact.dtype == OBJECTS:
        return _STRING_BYTES * fact.elements
    return int(align_up(raw_size(fact.shape, DTYPE_NAMES[fact.dtype]), ALIGNMENT))


class Execution:
    """`graph` has its quantised nodes fused already."""

    def __init__(self, graph: Graph, inference: Inference, optimises: bool) -> None:
        network = inference.network
        self.inference, self.inputs, self.outputs, self.optimises = inference, graph.inputs, graph.outputs, optimises
        self.ops = {op.name: op for op in network.main.walk()}
        self.facts = dict(inference.facts)
        self.is_static = all(outline_of(name, network.declared.get(name), {}).complete for name in graph.inputs)
        self.weights = {name: weight for body in network.main.with_nested() for name, weight in body.weights.items()}
        self.weights |= {op.outputs[0]: literal_of(op) for op in self._constant_nodes()}
        # From version 4 of the format on, the caller may replace a weight that is listed as an input.
        replaceable = {value.name for value in network.model.graph.input} if network.model.ir_version >= 4 else set()
        self.fixed = self.weights.keys() - replaceable  # what is known before the first run
        self.folded: list[Node] = []  # computed while loading
        self.merged: list[str] = []  # a weight for each time that it is rewritten to take in the node behind it
        self._same: dict[str, str] = {}  # by tensor that the optimiser removes, the one that is read instead
        self._first: dict[object, Node] = {}  # by computation, the first node that folds it
        self._results = {*graph.outputs, *(name for body in network.main.with_nested() for name in body.outputs)}
        nodes = graph.nodes
        if optimises:
            self._readers = Counter((*graph.outputs, *_uses(nodes)))
            nodes = self._with_fused_activations(nodes)
        self.nodes = self._without_constants(Widening(self.facts).of(nodes, graph.outputs))
        if optimises:
            self._readers = Counter((*graph.outputs, *_uses(self.nodes)))
            self.nodes = self._with_merged_weights(self.nodes)

    def size(self, name: str) -> int:
        return size_of(self.facts[name])

    def is_zero(self, name: str) -> bool:
        """Whether it is omitted, or a weight of nothing but zeros."""
        weight = self.weights.get(name) if name in self.fixed else None
        value = weight_fact(name, weight, with_value=True).value if weight else None
        return not name or (value is not None and not value.any())

    def _constant_nodes(self) -> Iterator[Op]:
        return (op for op in self.ops.values() if op.type == "Constant" and op.outputs and op.outputs[0] in self.facts)

    def _with_fused_activations(self, nodes: Nodes) -> Nodes:
        nodes = tuple(rewrite_subgraphs(node, self._with_fused_activations) for node in nodes)
        return with_fused_activations(nodes, self._readers, self._number)

    def _number(self, name: str) -> float | None:
        if name not in self.fixed or name not in self.weights or self.facts[name].elements != 1:
            return None
        value = weight_fact(name, self.weights[name], with_value=True).value
        return None if value is None else float(value.real.item())

    def _without_constants(self, nodes: Nodes) -> Nodes:
        running = []
        for node in nodes:
            if not self._same.keys().isdisjoint(node.inputs):
                node = replace(node, inputs=tuple(self._same.get(name, name) for name in node.inputs))
            if self.optimises and node.op != "Constant" and self._is_foldable(node):
                self._fold(node)
            elif node.op != "Constant":
                running.append(rewrite_subgraphs(node, self._without_constants))
        return tuple(running)

    def _fold(self, node: Node) -> None:
        """An Identity is dropped, and so is a node that repeats another."""
        form = self.ops[node.name].form if node.name in self.ops else node.op
        first = self._first.setdefault((form, node.inputs), node)
        if self._results.isdisjoint(node.outputs) and (node.op == "Identity" or first is not node):
            self._same.update(zip(node.outputs, node.inputs if node.op == "Identity" else first.outputs, strict=False))
            self._same.pop("", None)
        else:
            self.folded.append(node)
            self.fixed.update(filter(None, node.outputs))

    def _is_foldable(self, node: Node) -> bool:
        if node.stateful or node.subgraphs or node.launch.fused or node.op in DEQUANTIZE:
            return False
        if node.op in READS_ONLY_SHAPE and self.is_static and not self.facts[node.inputs[0]].bounded:
            return True
        return self.fixed.issuperset(filter(None, node.inputs))

    def _with_merged_weights(self, nodes: Nodes) -> Nodes:
        """Convolutions and products take in the nodes behind them that only scale or shift their results."""
        kept: list[Node] = []
        places: dict[str, int] = {}  # by tensor, the place in `kept` of such a node that writes it
        products = {node.outputs[0] for node in nodes if node.op == "Mul"}
        rescaled = {node.inputs[0] for node in nodes if node.op == "Mul" and node.inputs[1] in products}
        for node in nodes:
            source = next((name for name in node.inputs if name not in self.fixed), "")
            if source in places and self._readers[source] == 1 and self._joins(kept[places[source]], node, rescaled):
                place = places[node.outputs[0]] = places[source]
                kept[place] = replace(kept[place], outputs=node.outputs)
                self.merged += kept[place].inputs[1:2] if kept[place].op == "Conv" and node.op != "Add" else ()
                continue
            if node.op in _PRODUCTS or (node.op == "Conv" and self.fixed.issuperset(filter(None, node.inputs[1:]))):
                places[node.outputs[0]] = len(kept)
            kept.append(rewrite_subgraphs(node, self._with_merged_weights))
        return tuple(kept)

    def _joins(self, first: Node, node: Node, rescaled: set[str]) -> bool:
        """`rescaled` has the tensors that are multiplied by a product, as integer sums are by their two scales."""
        if first.op == "Conv":
            return self._scales_channels(node)
        if first.op == "MatMulInteger":
            return (node.op == "Cast" and node.outputs[0] in rescaled) or (
                node.op == "Mul" and node.inputs[0] in rescaled
            )
        constants = [self.facts[name].shape for name in node.inputs if name in self.fixed]
        if node.op in ("Div", "Mul"):
            return node.inputs[1] in self.fixed and constants == [()]
        is_gemm = self.is_static and len(self.facts[first.inputs[1]].shape) == 2
        return node.op == "Add" and is_gemm and constants == [self.facts[node.outputs[0]].shape[-1:]]

    def _scales_channels(self, node: Node) -> bool:
        if len(node.outputs) != 1 or not self.fixed.issuperset(node.inputs[1:]):
            return False
        if node.op not in ("Add", "Mul"):
            return node.op == "BatchNormalization"
        (_, channels, *spatial), shape = (self.facts[name].shape for name in node.inputs)
        per_channel = (channels, *[1] * len(spatial))
        return shape in (per_channel, (1, *per_channel)) or (node.op == "Mul" and not shape)


def _uses(nodes: Sequence[Node]) -> Iterator[str]:
    for node in walk(nodes):
        yield from node.inputs
        yield from (name for subgraph in node.subgraphs for name in subgraph.outputs)


def used_by(nodes: Sequence[Node], outputs: Sequence[str]) -> set[str]:
    return {*outputs, *(name for node in nodes for name in reads(node))}
