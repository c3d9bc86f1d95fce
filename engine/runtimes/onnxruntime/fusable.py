"""Which nodes of a quantised model ONNX Runtime fuses.

The rules are those of its CPU provider on x86-64, and the tests compare them with the models that it optimises. On
Arm it fuses some more `int8` nodes.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, TensorProto, helper

from engine.formats.onnx.corrections import INT, STRING
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Op, Weight
from engine.formats.onnx.values import literal_of, weight_fact

QUANTIZE = ("QuantizeLinear", "com.microsoft.QuantizeLinear")
DEQUANTIZE = ("DequantizeLinear", "com.microsoft.DequantizeLinear")

_BYTES = (TensorProto.UINT8, TensorProto.INT8)
_PRODUCTS = ("Conv", "Gemm", "MatMul")
# These have a kernel that takes and gives one 8-bit type.
_RESCALING = ("Add", "AveragePool", "Concat", "GlobalAveragePool", "LeakyRelu", "Mul", "Sigmoid", "Softmax", "Where")
# These only pick or move elements, so they run on the integers if the scale stays the same.
_MOVING_NAMES = (
    "DepthToSpace Expand Flatten Gather GatherElements MaxPool ReduceMax ReduceMin Reshape Resize Slice Split Squeeze "
    "Tile Transpose Unsqueeze"
)
_MOVING = frozenset(_MOVING_NAMES.split())


class Fused(NamedTuple):
    """Nodes that run as one."""

    before: list[Op]  # the DequantizeLinear nodes, which other nodes may read too
    op: Op
    after: list[Op]  # the QuantizeLinear nodes, and a Relu or Clip whose work they do


class FusionMatcher:
    def __init__(self, inference: Inference) -> None:
        self.facts = inference.facts
        self.users: defaultdict[str, list[Op | None]] = defaultdict(list)  # None is a use that cannot be fused
        self.producer: dict[str, Op] = {}
        self.stored: dict[str, Weight] = {}
        for body in inference.network.main.with_nested():
            self.stored |= body.weights
            self.stored |= {op.outputs[0]: literal_of(op) for op in body.ops if op.type == "Constant" and op.outputs}
            self.producer |= {name: op for op in body.ops for name in op.outputs}
            for name in (*body.outputs, *body.captured):
                self.users[name].append(None)
            own = {name for op in body.ops for name in op.outputs}
            for op in body.ops:
                for name in filter(own.__contains__, op.inputs):
                    self.users[name].append(op)

    def match(self, op: Op) -> Fused | None:
        outputs = [name for name in op.outputs if name]
        if not outputs or any(name not in self.facts or self.facts[name].constant for name in outputs):
            return None
        sources = [self._dequantizer(name, op) for name in op.inputs if name]
        chains = [self._quantizer(name) for name in outputs]
        after = [each for chain in chains for each in chain] if all(chains) else []
        results = [chain[-1] for chain in chains] if after else []
        if op.type in _PRODUCTS and len(sources) > 1:
            return self._product(op, sources, after)
        if op.type in _RESCALING:
            sources = sources[1:] if op.type == "Where" else sources
        elif op.type in _MOVING and self._keeps_scale(op, sources[0], after):
            sources = sources[:1]
        else:
            return None
        before = [source for source in sources if source]
        kinds = {self.integer_type(each) for each in (*before, *results)}
        is_fused = op.type in _MOVING or (len(kinds) == 1 and kinds <= {*_BYTES})
        is_whole = after and len(before) == len(sources) and all(map(self._has_one_scale, (*before, *results)))
        return Fused(before, op, after) if is_fused and is_whole else None

    def _product(self, op: Op, sources: list[Op | None], after: list[Op]) -> Fused | None:
        data, weights, *bias = sources
        if op.type == "MatMul" and weights and self._is_packed_weight(weights, has_floats=not data):
            return Fused([weights], op, [])
        if not (data and weights and self._has_one_scale(data)) or self.integer_type(weights) not in _BYTES:
            return None
        if self.integer_type(data) != TensorProto.UINT8 or (
            after and self.integer_type(after[-1]) != TensorProto.UINT8
        ):
            return None
        if bias:  # the runtime quantises a bias that is stored as floats
            is_usable = (
                self.integer_type(bias[0]) == TensorProto.INT32 if bias[0] else after and op.inputs[2] in self.stored
            )
            if not is_usable or op.attribute("beta", AttributeProto.FLOAT, 1.0) != 1.0:
                return None
        return Fused([each for each in sources if each], op, after) if after or op.type != "Conv" else None

    def _is_packed_weight(self, dequantizer: Op, has_floats: bool) -> bool:
        """MatMulNBits reads it as it is."""
        weight, block = self.facts[dequantizer.inputs[0]], dequantizer.attribute("block_size", INT, 0)
        axis = dequantizer.attribute("axis", INT, 1)
        in_blocks = block >= 16 and block.bit_count() == 1 and axis == 0
        by_column = has_floats and not block and (axis == 1 or self._has_one_scale(dequantizer))
        is_stored = {*dequantizer.inputs} - {""} <= self.stored.keys() and len(weight.shape) == 2
        is_alone = len(self.users[dequantizer.outputs[0]]) == 1
        is_narrow = weight.dtype in (TensorProto.INT4, TensorProto.UINT4, *_BYTES)
        return is_stored and (in_blocks or by_column) and is_alone and is_narrow

    def _dequantizer(self, name: str, user: Op) -> Op | None:
        source = self.producer.get(name)
        return source if source and source.type in DEQUANTIZE and user in self.users[name] else None

    def _quantizer(self, name: str) -> list[Op]:
        """The QuantizeLinear that alone reads the tensor, perhaps behind a Relu or Clip that it makes needless."""
        user = self.users[name][0] if len(self.users[name]) == 1 else None
        if not user or user.inputs[0] != name:
            return []
        if user.type in ("Relu", "Clip"):
            rest = self._quantizer(user.outputs[0])
            return [user, *rest] if len(rest) == 1 and self._clamps_within(rest[0], user) else []
        return [user] if user.type in QUANTIZE else []

    def _clamps_within(self, quantizer: Op, clamp: Op) -> bool:
        scale, zero = (self._number(quantizer.input(index)) for index in (1, 2))
        low, high = (0.0, np.inf) if clamp.type == "Relu" else (self._number(clamp.input(at)) for at in (1, 2))
        dtype = self.facts[quantizer.outputs[0]].dtype
        if scale is None or zero is None or low is None or high is None or dtype not in _BYTES:
            return False
        codes, slack = np.iinfo(helper.tensor_dtype_to_np_dtype(dtype)), float(np.finfo(np.float32).eps)
        least, most = (float(np.float32((code - zero) * scale)) for code in (codes.min, codes.max))
        return low - slack <= least and most <= high + slack

    def _keeps_scale(self, op: Op, source: Op | None, after: list[Op]) -> bool:
        if not source or not after or op.attribute("mode", STRING, b"nearest") in (b"linear", b"cubic"):
            return False
        if op.type in ("MaxPool", "Resize") and (self.integer_type(source) not in _BYTES or op.version < 12):
            return False
        return all(
            result.type in QUANTIZE
            and self.integer_type(result) == self.integer_type(source)
            and self.integer_type(source) in (*_BYTES, TensorProto.INT16, TensorProto.UINT16)
            and all(self._are_equal(result.input(index), source.input(index)) for index in (1, 2))
            for result in after
        )

    def integer_type(self, op: Op) -> int:
        """The runtime makes `int8` activations `uint8`, if they have one writer and one reader."""
        name = op.outputs[0] if op.type in QUANTIZE else op.inputs[0]
        dtype, writer, readers = self.facts[name].dtype, self.producer.get(name), self.users[name]
        if dtype == TensorProto.INT8 and writer and writer.type in QUANTIZE and not self.facts[name].constant:
            reader = readers[0] if len(readers) == 1 else None
            if reader and reader.type in DEQUANTIZE and len(self.users[reader.outputs[0]]) == 1:
                return TensorProto.UINT8
        return dtype

    def _has_one_scale(self, op: Op) -> bool:
        return self.facts[op.inputs[1]].elements == 1

    def _are_equal(self, first: str, second: str) -> bool:
        number = self._number(first)
        return (first == second and first in self.stored) or (number is not None and number == self._number(second))

    def _number(self, name: str) -> float | None:
        value = weight_fact(name, self.stored[name], with_value=True).value if name in self.stored else None
        return float(value.item()) if value is not None and value.size == 1 else None
