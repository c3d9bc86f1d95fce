"""The main graph at fixed sizes, sorted into what is known beforehand and what must run.

A Shape node needs its whole input. With every length fixed, its result is a constant, and the input is free to be cut.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from onnx import helper

from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Op
from engine.formats.onnx.operators import READS_ONLY_SHAPE
from engine.runtimes.onnxruntime.fusable import DEQUANTIZE, FusionMatcher
from engine.transforms.onnx.units import Unit

MOST_FOLDED = 64  # elements; the nodes that make a larger constant take less room in the file than it would


class FixedGraph:
    def __init__(self, inference: Inference, kept: Collection[str] = ()) -> None:
        """The tensors in `kept` go on to exist under their names, as the graph's outputs do."""
        self.inference, self.facts, self.network = inference, inference.facts, inference.network
        main, self.opset = self.network.main, self.network.opsets.get("", 0)
        self.kept = {*main.outputs, *kept}
        self.folded: dict[str, np.ndarray] = {}  # the results of arithmetic on shapes
        self.constant_ops: list[Op] = []  # the runtime computes these once, when it loads the model
        self.constants = set(main.weights)
        running = []
        for op in map(self._without_type_operand, main.ops):
            if self._is_foldable(op):
                self.folded |= {name: np.asarray(self.facts[name].value) for name in op.outputs if name}
            elif self._is_constant(op):
                self.constant_ops.append(op)
            else:
                running.append(op)
                continue
            self.constants.update(filter(None, op.outputs))
        self.units = self._needed(list(self._grouped(running)))

    def _without_type_operand(self, op: Op) -> Op:
        """CastLike reads only the type of its second input."""
        if op.type != "CastLike":
            return op
        proto = helper.make_node("Cast", op.inputs[:1], op.outputs, op.name, to=self.facts[op.inputs[1]].dtype)
        proto.attribute.extend(op.proto.attribute)
        return replace(op, type="Cast", inputs=op.inputs[:1], proto=proto)

    def _is_foldable(self, op: Op) -> bool:
        """Floats are left to the runtime, which may round them otherwise than NumPy does."""
        if op.bodies or op in self.inference.stateful or not self.kept.isdisjoint(op.outputs):
            return False
        follows_from_shapes = self.constants.issuperset(op.reads) and not self.folded.keys().isdisjoint(op.reads)
        values = [self.facts[name].exact_value for name in op.outputs if name]
        return (op.type in READS_ONLY_SHAPE or follows_from_shapes) and all(
            value is not None and value.dtype.kind in "iub" and value.size <= MOST_FOLDED for value in values
        )

    def _is_constant(self, op: Op) -> bool:
        """ONNX Runtime runs a DequantizeLinear every time, even on a weight."""
        runs_every_time = op.bodies or op in self.inference.stateful or op.type in DEQUANTIZE
        return not runs_every_time and self.constants.issuperset(op.reads)

    def _grouped(self, running: list[Op]) -> Iterator[Unit]:
        """A group stands where its last member stood. Its DequantizeLinear nodes are also units of their own."""
        matcher, position = FusionMatcher(self.inference), {op: index for index, op in enumerate(running)}
        is_quantised = any(op.type in DEQUANTIZE for op in running)
        matches = filter(None, map(matcher.match, running if is_quantised else ()))
        groups = [Unit(each.op, tuple(dict.fromkeys(each.before)), tuple(each.after)) for each in matches]
        groups = [unit for unit in groups if unit.inner.isdisjoint(self.kept) and position.keys() >= {*unit.members}]
        absorbed = {op for unit in groups for op in (unit.op, *unit.after)}
        last = {max(unit.members, key=position.__getitem__): unit for unit in groups}
        return (last.get(op) or Unit(op) for op in running if op in last or op not in absorbed)

    def _needed(self, units: list[Unit]) -> list[Unit]:
        wanted, needed = set(self.kept), []
        for unit in reversed(units):
            if unit.op in self.inference.stateful or not wanted.isdisjoint(unit.outputs):
                needed.append(unit)
                wanted.update(slot.name for slot in unit.slots if slot.name)
        return needed[::-1]
