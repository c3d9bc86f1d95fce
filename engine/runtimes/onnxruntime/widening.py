"""Most kernels for x86-64 have no float16 form, so ONNX Runtime casts their tensors to float32 and back."""

from collections.abc import Sequence

from msgspec.structs import replace
from onnx import TensorProto

from engine.formats.onnx.attention import GROUPED
from engine.formats.onnx.facts import Fact
from engine.ir.graph import Node, Subgraph, reads
from engine.program.order import Nodes, with_subgraphs

_STANDARD = (
    "Cast Concat Constant ConstantOfShape DequantizeLinear Flatten Gather GatherElements GatherND Identity If "
    "LayerNormalization Loop QuantizeLinear Reshape Scan Shape SimplifiedLayerNormalization Size Slice Split Squeeze "
    "Transpose Unsqueeze Clip Compress Expand Max Min ScatterElements ScatterND Attention"
)
_OWN = "GatherBlockQuantized MatMulNBits RotaryEmbedding SkipLayerNormalization SkipSimplifiedLayerNormalization"
_TAKE_FLOAT16 = frozenset((*_STANDARD.split(), GROUPED, *(f"com.microsoft.{name}" for name in _OWN.split())))


class Widening:
    def __init__(self, facts: dict[str, Fact]) -> None:
        """The wide form of each tensor is added to `facts`."""
        self._facts = facts
        self._narrow = {name for name, fact in facts.items() if fact.dtype == TensorProto.FLOAT16}

    def of(self, nodes: Nodes, outputs: Sequence[str], scope: str = "") -> Nodes:
        if not self._narrow:
            return nodes
        widened = self._widened(nodes, outputs)
        needed = {*outputs, *(name for node in nodes if node.name not in widened for name in reads(node))}
        wide: dict[str, str] = {}
        result = []
        for node in nodes:
            if node.name not in widened:
                result.append(with_subgraphs(node, self._subgraph))
                continue
            for name in dict.fromkeys((*node.inputs, *node.outputs)):
                if name in self._narrow and name not in wide:
                    wide[name] = f"{name} ({scope}float32)"
                    self._facts[wide[name]] = self._facts[name]._replace(dtype=TensorProto.FLOAT)
                    result += [_cast(name, wide[name])] if name in node.inputs else []
            inputs, results = (tuple(wide.get(name, name) for name in names) for names in (node.inputs, node.outputs))
            result.append(replace(node, inputs=inputs, outputs=results))
            result += [_cast(wide[name], name) for name in node.outputs if name in wide and name in needed]
        return tuple(result)

    def _widened(self, nodes: Nodes, outputs: Sequence[str]) -> set[str]:
        """The nodes without a kernel, and those that have only such neighbours."""
        lacking = {node.name for node in nodes if node.op not in _TAKE_FLOAT16 and not node.launch.fused}
        others = [node for node in nodes if node.name not in lacking and node.op != "Constant"]
        written = {name for node in nodes if node.name in lacking for name in node.outputs} & self._narrow
        written_narrow = {name for node in others for name in node.outputs} & self._narrow
        read_narrow = {*outputs, *(name for node in others for name in reads(node))}
        return lacking | {
            node.name
            for node in others
            if not (node.subgraphs or written.isdisjoint(node.inputs) or self._narrow.isdisjoint(node.outputs))
            and written_narrow.isdisjoint(node.inputs)
            and read_narrow.isdisjoint(node.outputs)
        }

    def _subgraph(self, subgraph: Subgraph) -> Subgraph:
        return replace(subgraph, nodes=self.of(subgraph.nodes, subgraph.outputs, f"{subgraph.name}, "))


def _cast(source: str, target: str) -> Node:
    return Node(name=f"{target} (cast)", op="Cast", inputs=(source,), outputs=(target,))
