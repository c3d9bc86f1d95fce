"""Adding nodes and small constants to a graph."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from engine.base.names import Names
from engine.formats.onnx.network import Network, Op
from engine.formats.onnx.protos import defined_in, graphs_in
from engine.ops.reach import Extent


class Additions:
    """What the main graph and the bodies that are added to it have in common: names and constants."""

    def __init__(self, network: Network) -> None:
        self.opset = network.opsets.get("", 0)
        self.tensor_names = Names(taken=(name for each in graphs_in(network.model.graph) for name in defined_in(each)))
        self.node_names = Names(taken=(op.name for op in network.main.walk()))
        self.constants: dict[object, TensorProto] = {}

    def constant(self, values: Any, dtype: type = np.int64) -> str:
        """Equal ones are stored once."""
        array: np.ndarray = np.array(values, dtype=dtype)
        key = dtype, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, self.tensor_names.claim("shrink/constant"))
        return self.constants[key].name


class NodeList:
    """The nodes of one graph, in running order."""

    def __init__(self, additions: Additions) -> None:
        self.additions = additions
        self.nodes: list[NodeProto] = []
        self.declared: list[ValueInfoProto] = []

    def add(self, op_type: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: Any) -> None:
        name = self.additions.node_names.claim(f"{op_type}:{outputs[0]}")
        self.nodes.append(helper.make_node(op_type, inputs, outputs, name, **attributes))

    def keep(self, op: Op) -> None:
        self.nodes.append(changed(op, op.name, op.inputs, op.outputs))

    def slice(self, source: str, target: str, axis: int, extent: Extent) -> None:
        settings = {"starts": [extent.start], "ends": [extent.stop], "axes": [axis]}
        if self.additions.opset < 10:
            self.add("Slice", [source], [target], **settings)
        else:
            self.add("Slice", [source, *map(self.additions.constant, settings.values())], [target])


def changed(
    op: Op, name: str, inputs: Iterable[str], outputs: Iterable[str], attributes: Mapping[str, Any] | None = None
) -> NodeProto:
    """A copy of the node. An attribute that is given as None is removed."""
    attributes = attributes or {}
    own = [entry for entry in op.proto.attribute if entry.name not in attributes]
    own += [helper.make_attribute(key, value) for key, value in attributes.items() if value is not None]
    return NodeProto(name=name, op_type=op.proto.op_type, domain=op.domain, input=inputs, output=outputs, attribute=own)
