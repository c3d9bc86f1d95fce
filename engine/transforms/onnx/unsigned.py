"""Writing out the change from `int8` to `uint8` activations that ONNX Runtime makes in a QDQ model.

On x86-64 its integer kernels depend on that change, and it makes it only where a DequantizeLinear directly follows a
QuantizeLinear. A Slice or Concat between them would send the operators on both sides back to floats. Adding 128 to the
integers and to their zero point changes no result.
"""

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto, helper, numpy_helper

from engine.base.names import Names
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import Op
from engine.runtimes.onnxruntime.fusable import DEQUANTIZE, QUANTIZE, FusionMatcher

SHIFT = 128
# From this operator set on, all of them change. ONNX Runtime 1.32 would add a QuantizeLinear of its own after a Slice
# of dequantised `int8` values, change only its zero point, and then refuse to load the model.
_TYPED_OPSET = 21


def with_unsigned_activations(inference: Inference) -> ModelProto | None:
    """A changed copy of the model; None if there is nothing to change."""
    facts, main = inference.facts, inference.network.main
    signed = [op for op in main.ops if op.type in QUANTIZE and facts[op.outputs[0]].dtype == TensorProto.INT8]
    if not signed:
        return None
    matcher = FusionMatcher(inference)

    def zero_point(op: Op | None) -> np.ndarray | None:
        if not op or op.type not in (*QUANTIZE, *DEQUANTIZE) or not op.input(2):
            return None
        names_type = op.type in QUANTIZE and op.attribute("output_dtype", AttributeProto.INT)
        return None if names_type else facts[op.inputs[2]].exact_value

    zero_points: dict[str, np.ndarray] = {}  # by the output of each node that changes
    for op in (op for op in signed if op.version >= _TYPED_OPSET or matcher.integer_type(op) == TensorProto.UINT8):
        pair = op, *matcher.users[op.outputs[0]]
        found = {each.outputs[0]: value for each in pair if each and (value := zero_point(each)) is not None}
        zero_points |= found if len(found) == len(pair) else {}
    if not zero_points:
        return None
    model, names = ModelProto(), Names(taken=facts)
    model.CopyFrom(inference.network.model)
    for node in [node for node in model.graph.node if node.output and node.output[0] in zero_points]:
        shifted = numpy_helper.from_array(np.asarray(zero_points[node.output[0]].astype(int) + SHIFT, np.uint8))
        node.input[2] = names.claim(f"{node.input[2]}/unsigned")
        model.graph.node.append(helper.make_node("Constant", [], [node.input[2]], value=shifted))
    return model
