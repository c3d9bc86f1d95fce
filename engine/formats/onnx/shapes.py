"""The output shapes of one node, from the shapes of its inputs.

The operator's schema in `onnx` speaks first. `onnx_shape_inference` fills what that leaves open, which is mostly
ONNX Runtime's own operators. Where the runtime is known to produce something else, `corrections` has the last word.
"""

from collections.abc import Sequence
from functools import cache

import onnx
from onnx import NodeProto, helper, numpy_helper

from engine.errors import InputError
from engine.formats.onnx.corrections import CORRECTIONS
from engine.formats.onnx.facts import ContradictionError, Fact, Outline, format_shape, outline_of
from engine.formats.onnx.network import Op
from engine.formats.onnx.operators import SHAPE_OPERANDS
from engine.formats.onnx.stand_ins import stand_in

Inputs = Sequence[Fact | None]


def output_outlines(op: Op, inputs: Inputs) -> list[Outline]:
    op, inputs = stand_in(op, inputs)
    outlines = _from_schema(op, inputs)
    if op.type in CORRECTIONS and find_schema(op.proto.op_type, op.version, op.domain):
        outlines = CORRECTIONS[op.type](op, inputs, outlines)
    incomplete = any(name and not outline.complete for name, outline in zip(op.outputs, outlines, strict=True))
    if incomplete and not (lacks_operands(op, inputs) and outlines[0].dtype):
        second = _from_symbolic_rules(op, inputs)
        outlines = [outline.filled_from(other) for outline, other in zip(outlines, second, strict=True)]
    if any(length is not None and length < 0 for outline in outlines for length in outline.shape or ()):
        raise contradiction(op, inputs, "an output would have a negative length")
    return outlines


def lacks_operands(op: Op, inputs: Inputs) -> list[Fact]:
    """The inputs whose values decide its output shapes, and are not known."""
    operands = (inputs[index] for index in SHAPE_OPERANDS.get(op.type, ()) if index < len(inputs))
    return [fact for fact in operands if fact and fact.value is None and fact.elements]


def is_known(op: Op) -> bool:
    """Whether it is an operator of ONNX or of ONNX Runtime, and so has no hidden state."""
    return op.domain in ("", "ai.onnx.ml", "com.microsoft")


def contradiction(op: Op, inputs: Inputs, cause: str) -> ContradictionError:
    shapes = ", ".join(format_shape(fact.shape) for fact in inputs if fact)
    return ContradictionError(f"{op} cannot run on inputs of shape {shapes}: {cause}")


@cache
def find_schema(op_type: str, version: int, domain: str) -> onnx.defs.OpSchema | None:
    if not 0 < version < 2**31 or not onnx.defs.has(op_type, version, domain):
        return None
    return onnx.defs.get_schema(op_type, version, domain)


def _from_schema(op: Op, inputs: Inputs) -> list[Outline]:
    schema = find_schema(op.proto.op_type, op.version, op.domain)
    if schema is None:
        return [Outline()] * len(op.outputs)
    present = {f"in{index}": fact for index, fact in enumerate(inputs) if fact}
    types = {name: helper.make_tensor_type_proto(fact.dtype, fact.shape) for name, fact in present.items()}
    values = {name: numpy_helper.from_array(fact.value) for name, fact in present.items() if fact.value is not None}
    opsets = [helper.make_opsetid(op.domain, op.version)]
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, op.detached(), types, values, opset_imports=opsets)
    except onnx.shape_inference.InferenceError as error:
        raise contradiction(op, inputs, _cause(error)) from error
    except (onnx.checker.ValidationError, ValueError, IndexError, RuntimeError, MemoryError) as error:
        raise InputError(f"{op} is not valid: {_cause(error)}") from error
    return [outline_of(name, found.get(f"out{index}")) for index, name in enumerate(op.outputs)]


def _from_symbolic_rules(op: Op, inputs: Inputs) -> list[Outline]:
    import onnx_ir  # these two take most of a second to import
    import onnx_shape_inference

    try:
        model = onnx_ir.from_proto(_alone(op, inputs))
        onnx_shape_inference.infer_symbolic_shapes(model, warn_on_missing=False)
    except Exception:  # it wraps some failures and not others; either way it has no answer
        return [Outline()] * len(op.outputs)
    outlines = []
    for value in model.graph[0].outputs:
        lengths = None if value.shape is None else tuple(n if isinstance(n, int) else None for n in value.shape)
        outlines.append(Outline(int(value.dtype or 0), lengths))
    return outlines + [Outline()] * (len(op.outputs) - len(outlines))


def _alone(op: Op, inputs: Inputs) -> onnx.ModelProto:
    node: NodeProto = op.detached()
    graph = onnx.GraphProto(node=[node])
    for name, fact in zip(node.input, inputs, strict=True):
        if fact and fact.value is not None:
            graph.initializer.append(numpy_helper.from_array(fact.value, name))
        elif fact:
            graph.input.append(helper.make_tensor_value_info(name, fact.dtype, fact.shape))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(op.domain, op.version)])


def _cause(error: Exception) -> str:
    return " ".join(str(error).removeprefix("[ShapeInferenceError]").removeprefix("[TypeInferenceError]").split())
