"""The layout in which ONNX Runtime computes 2-D convolutions on x86-64, which it calls NCHWc.

It stores channels in blocks, and pads the last block. Operators that can work in that layout stay in it. Any other
reader needs a converted copy, so a tensor may exist twice.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace
from onnx import TensorProto

from engine.base.units import align_up
from engine.formats.onnx import nchwc
from engine.formats.onnx.corrections import INT, STRING
from engine.formats.onnx.facts import Fact
from engine.ir.graph import Node, reads
from engine.runtimes.onnxruntime.activations import FUSED_ACTIVATION
from engine.runtimes.onnxruntime.execution import Execution, used_by

CONV_AND_SUM = "ConvAndSum"  # the runtime's own kernel, which adds a convolution to its first input
CONVERSION = "Reorder"
_CONVERTED_AT_ONCE = 4  # channels
_CONVOLUTIONS = ("Conv", "com.microsoft.FusedConv")
_POOLS = ("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool")
_ONLY_IN_CONVOLUTION = ("Clip", "HardSigmoid", "LeakyRelu")
_ACTIVATIONS = ("Gelu", "Relu", "Sigmoid", "Tanh", FUSED_ACTIVATION)


class BlockedLayout:
    """The main graph with that layout. The runtime leaves subgraphs as they are."""

    def __init__(self, execution: Execution, block: int) -> None:
        self.copies: dict[str, str] = {}  # by tensor, the name of its blocked form
        self.filters: dict[str, Fact] = {}  # by weight, its blocked form
        self._execution, self._facts, self._block = execution, execution.facts, block
        self._readers = Counter((*execution.outputs, *(name for node in execution.nodes for name in reads(node))))
        self._nodes: dict[str, Node] = {}
        self._written: dict[str, Node] = {}  # by tensor, the node that writes it blocked
        for node in execution.nodes:
            self._add(node)

    def facts(self) -> dict[str, Fact]:
        """Of the blocked forms."""
        shapes = {copy: self._facts[name].shape for name, copy in self.copies.items()}
        return {
            copy: Fact(TensorProto.FLOAT, (batch, align_up(channels, self._block), *rest))
            for copy, (batch, channels, *rest) in shapes.items()
        }

    def nodes(self) -> Sequence[Node]:
        read = used_by(list(self._nodes.values()), self._execution.outputs)
        conversions = (_conversion(self.copies[name], name) for name in self._written if name in read)
        return [*self._nodes.values(), *conversions]

    def _add(self, node: Node) -> None:
        data = [name for name in node.inputs if name and name not in self._execution.fixed]
        if not data or not self._gives_one_image(node):
            self._nodes[node.name] = node
        elif node.op in _CONVOLUTIONS and data == [node.inputs[0]] and self._has_blocked_kernel(node):
            self._convolve(node)
        elif node.op in _POOLS and not self._facts[data[0]].shape[1] % self._block:
            self._write(node, [self._blocked(data[0])])
        elif all(name in self._written for name in data):
            self._follow(node, data)
        else:
            self._nodes[node.name] = node

    def _convolve(self, conv: Node) -> None:
        source, (outputs, inputs, *window) = conv.inputs[0], self._facts[conv.inputs[1]].shape
        channels = self._facts[source].shape[1]
        inputs = align_up(inputs, self._block) if inputs >= self._block else inputs
        self.filters[conv.inputs[1]] = Fact(TensorProto.FLOAT, (align_up(outputs, self._block), inputs, *window))
        reads_as_is = channels < self._block and inputs == channels
        self._write(replace(conv, op=nchwc.CONV), [source if reads_as_is else self._blocked(source)])

    def _follow(self, node: Node, data: list[str]) -> None:
        """For a node that reads only blocked tensors."""
        shapes = [self._facts[name].shape for name in data]
        is_elementwise = len(data) == len(node.inputs) and len(set(shapes)) == 1
        convolved = [name for name in data if self._written[name].op == nchwc.CONV and self._readers[name] == 1]
        if convolved and len(set(data)) == len(data) == 2 and is_elementwise and node.op in ("Add", "Sum"):
            conv = self._nodes.pop(self._written[convolved[0]].name)
            (other,) = set(data) - {convolved[0]}
            self._write(replace(node, op=CONV_AND_SUM), (self.copies[other], *conv.inputs))
        elif (
            (len(data) == 1 and node.op in (*_ACTIVATIONS, "BatchNormalization"))
            or (len(data) == 1 and node.op in _ONLY_IN_CONVOLUTION and convolved)
            or (len(data) == 1 and node.op in ("Resize", "Upsample") and self._repeats_pixels(node))
            or (node.op in ("Add", "Mul", "Sum") and is_elementwise)
            or (node.op == "Concat" and len(data) == len(node.inputs) and self._joins_whole_blocks(node))
        ):
            self._write(node, [self.copies[name] for name in data])
        else:
            self._nodes[node.name] = node

    def _write(self, node: Node, inputs: Sequence[str]) -> None:
        (name,) = node.outputs
        self.copies[name] = f"{name} (blocked)"
        self._written[name] = self._nodes[node.name] = replace(node, inputs=tuple(inputs), outputs=(self.copies[name],))

    def _blocked(self, name: str) -> str:
        if name not in self.copies:
            self.copies[name] = f"{name} (blocked)"
            conversion = _conversion(name, self.copies[name])
            self._nodes[conversion.name] = conversion
        return self.copies[name]

    def _gives_one_image(self, node: Node) -> bool:
        fact = self._facts.get(node.outputs[0]) if len(node.outputs) == 1 else None
        return bool(fact and fact.dtype == TensorProto.FLOAT and len(fact.shape) == 4)

    def _has_blocked_kernel(self, conv: Node) -> bool:
        outputs, inputs, *_ = self._facts[conv.inputs[1]].shape
        groups = self._execution.ops[conv.name].attribute("group", INT, 1)
        if groups <= 1:
            return inputs < self._block or not inputs % _CONVERTED_AT_ONCE
        if inputs == 1 and outputs == groups:
            return not outputs % _CONVERTED_AT_ONCE
        return not inputs % self._block and not outputs % (groups * self._block)

    def _repeats_pixels(self, resize: Node) -> bool:
        """Whether it enlarges by whole factors, in one of the ways that the blocked kernel knows."""
        op = self._execution.ops[resize.name]
        before, after = (self._facts[name].shape for name in (resize.inputs[0], resize.outputs[0]))
        if before[:2] != after[:2] or any(not old or new % old for old, new in zip(before, after, strict=True)):
            return False
        mode, grid, rounding = (
            op.attribute(name, STRING) for name in ("mode", "coordinate_transformation_mode", "nearest_mode")
        )
        if mode == b"linear":
            return op.version < 11 or grid in (b"align_corners", b"asymmetric", b"half_pixel")
        return op.version < 11 or (mode != b"cubic" and (grid, rounding) == (b"asymmetric", b"floor"))

    def _joins_whole_blocks(self, concat: Node) -> bool:
        is_aligned = not any(self._facts[name].shape[1] % self._block for name in concat.inputs)
        return is_aligned and self._execution.ops[concat.name].attribute("axis", INT, 1) == 1


def _conversion(source: str, target: str) -> Node:
    return Node(name=f"{target} (conversion)", op=CONVERSION, inputs=(source,), outputs=(target,))
