"""From the search's actions to ONNX nodes."""

from collections.abc import Mapping, Sequence

from onnx import ValueInfoProto, defs, helper

from engine.formats.onnx.network import Op
from engine.ops.reach import Extent
from engine.ops.shapes import with_length
from engine.transforms.actions import UNCUT, Action, Piece
from engine.transforms.dataflow import Dataflow
from engine.transforms.onnx.fixed import FixedGraph
from engine.transforms.onnx.nodes import Additions, NodeList, changed
from engine.transforms.onnx.units import Unit
from engine.transforms.routes import Edit


class GraphAssembly(NodeList):
    """The main graph, or the body of a loop in it."""

    def __init__(self, graph: FixedGraph, flow: Dataflow, additions: Additions) -> None:
        super().__init__(additions)
        self.graph, self.flow = graph, flow
        self.names: dict[Piece, str] = {}
        self._claimed = {unit.op for unit in graph.units}  # DequantizeLinear nodes whose names are in use

    def write(self, action: Action) -> None:
        source, target = action.inputs[:1], action.outputs[:1]
        if action.kind == "whole":
            self._whole(self.graph.units[action.operation])
        elif action.kind == "part":
            self._part(self.graph.units[action.operation], action)
        elif action.kind == "slice" and source[0] and target[0]:
            extent = Extent(target[0].start - source[0].start, target[0].stop - source[0].start)
            self.slice(self.name(source[0]), self.new_name(target[0]), target[0].axis, extent)
        else:
            assert action.kind == "join"
            assert source[0]
            assert target[0]
            joined = [self.name(piece) for piece in action.inputs if piece]
            self.add("Concat", joined, [self.new_name(target[0])], axis=source[0].axis)

    def name(self, piece: Piece) -> str:
        """Of a piece that is read. One of a weight is sliced off here, which the runtime does once, as it loads."""
        whole = self.flow.tensors[piece.tensor]
        if piece in self.names:
            return self.names[piece]
        if piece.axis == UNCUT or piece.stop - piece.start == whole.shape[piece.axis]:
            return whole.name
        assert whole.is_constant
        self.slice(whole.name, self.new_name(piece), piece.axis, Extent(piece.start, piece.stop))
        return self.names[piece]

    def new_name(self, piece: Piece) -> str:
        """Of a piece that is written."""
        whole = self.flow.tensors[piece.tensor].name
        if piece.axis == UNCUT:
            return whole
        self.names[piece] = self.additions.tensor_names.claim(whole + self.label(piece))
        return self.names[piece]

    def label(self, piece: Piece) -> str:
        return f"[{piece.start}:{piece.stop}]"

    def declaration(self, piece: Piece) -> ValueInfoProto:
        fact = self.graph.facts[self.flow.tensors[piece.tensor].name]
        shape = with_length(fact.shape, piece.axis, piece.stop - piece.start)
        return helper.make_tensor_value_info(self.names[piece], fact.dtype, list(map(int, shape)))

    def _whole(self, unit: Unit) -> None:
        """A DequantizeLinear that several units share is copied for each, as ONNX Runtime would do."""
        renamed = {}
        for op in unit.before:
            if op in self._claimed:
                renamed[op.outputs[0]] = copy = self.additions.tensor_names.claim(op.outputs[0])
                self.nodes.append(changed(op, self.additions.node_names.claim(op.name), op.inputs, [copy]))
            else:
                self._claimed.add(op)
                self.keep(op)
        inputs = [renamed.get(name, name) for name in unit.op.inputs]
        self.nodes.append(changed(unit.op, unit.op.name, inputs, unit.op.outputs))
        for op in unit.after:
            self.keep(op)

    def _part(self, unit: Unit, action: Action) -> None:
        assert action.part
        edits = action.part.edit
        assert isinstance(edits, dict)
        made = {name: piece for name, piece in zip(unit.outputs, action.outputs, strict=True) if piece}
        label = self.label(next(iter(made.values())))
        read = {(slot.op, slot.position): piece for slot, piece in zip(unit.slots, action.inputs, strict=True)}
        names = {"": ""}
        for op, edit in edits.items():
            inputs = {}
            for position, name in enumerate(op.inputs):
                if piece := read.get((op, position)):
                    inputs[position] = self.name(piece)
                elif name in names:  # otherwise it is an input of a Concat that lies outside this piece
                    inputs[position] = names[name]
            for name in filter(None, op.outputs):
                is_inner = name in unit.inner
                names[name] = self.additions.tensor_names.claim(name + label) if is_inner else self.new_name(made[name])
            self._edited(op, edit, label, inputs, [names[name] for name in op.outputs])
        if not is_standard(unit.op):
            self.declared += map(self.declaration, made.values())

    def _edited(self, op: Op, edit: Edit, label: str, inputs: Mapping[int, str], outputs: Sequence[str]) -> None:
        name = self.additions.node_names.claim(op.name + label)
        inputs = {**inputs, **{at: self.additions.constant(values) for at, values in edit.constants.items()}}
        listed = [inputs[position] for position in sorted(inputs)]
        if edit.reshapes:
            self.nodes.append(helper.make_node("Reshape", listed, outputs, name))
        else:
            self.nodes.append(changed(op, name, listed, outputs, edit.options))


def is_standard(op: Op) -> bool:
    """Whether every tool can infer the shapes of its outputs."""
    return defs.has(op.type)
