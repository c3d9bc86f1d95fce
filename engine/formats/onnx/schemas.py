"""The shape rules that libraries give: the operators' schemas in `onnx`, and `onnx_shape_inference`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, helper, numpy_helper

from engine.base.errors import InputError
from engine.formats.onnx.facts import (
    ContradictionError,
    Fact,
    Inputs,
    OpenShape,
    Outline,
    Shape,
    Varying,
    format_shape,
    outline_of,
)
from engine.formats.onnx.network import Op

_STANDARD_VERSION = 22


@cache
def find_schema(op_type: str, version: int, domain: str) -> onnx.defs.OpSchema | None:
    if not 0 < version < 2**31 or not onnx.defs.has(op_type, version, domain):
        return None
    return onnx.defs.get_schema(op_type, version, domain)


def from_schema(op: Op, inputs: Inputs) -> list[Outline]:
    found = _output_types(op, inputs, [fact and fact.shape for fact in inputs])
    return [outline_of(name, found.get(f"out{index}")) for index, name in enumerate(op.outputs)]


def lengths_from_schema(op: Op, inputs: Inputs) -> list[OpenShape | None]:
    """For each output, the lengths that are fixed or copied from an input, however the inputs vary."""
    varying = {f"{n}:{n.label}": n for fact in inputs if fact for n in fact.shape if isinstance(n, Varying)}
    shapes = [fact and [f"{n}:{n.label}" if isinstance(n, Varying) else n for n in fact.shape] for fact in inputs]
    try:
        found = _output_types(op, [fact and fact._replace(value=fact.exact_value) for fact in inputs], shapes)
    except InputError:
        found = {}
    return [outline_of(name, found.get(f"out{index}"), varying).shape for index, name in enumerate(op.outputs)]


def _output_types(op: Op, inputs: Inputs, shapes: Sequence[Sequence[int | str] | None]) -> dict[str, TypeProto]:
    schema = find_schema(op.proto.op_type, op.version, op.domain)
    if schema is None:
        return {}
    present = {f"in{index}": fact for index, fact in enumerate(inputs) if fact}
    types = {f"in{at}": helper.make_tensor_type_proto(fact.dtype, shapes[at]) for at, fact in enumerate(inputs) if fact}
    values = {name: numpy_helper.from_array(fact.value) for name, fact in present.items() if fact.value is not None}
    opsets = [helper.make_opsetid(op.domain, op.version)]
    try:
        return onnx.shape_inference.infer_node_outputs(schema, op.detached(), types, values, opset_imports=opsets)
    except onnx.shape_inference.InferenceError as error:
        cause = " ".join(str(error).split())
        if cause.startswith("[TypeInferenceError]"):
            raise InputError(f"{op} is not valid: {cause.removeprefix('[TypeInferenceError] ')}") from error
        raise contradiction(op, inputs, cause.removeprefix("[ShapeInferenceError] ")) from error
    except (onnx.checker.ValidationError, ValueError, IndexError, RuntimeError, MemoryError) as error:
        raise InputError(f"{op} is not valid: {' '.join(str(error).split())}") from error


def as_standard(op: Op, op_type: str, inputs: Sequence[Shape | Fact], dtype: int) -> list[Outline]:
    """The shapes that a current standard operator gives with this node's attributes. A bare shape is of floats."""
    known = onnx.defs.get_schema(op_type, _STANDARD_VERSION).attributes
    proto = NodeProto(op_type=op_type, attribute=[entry for entry in op.proto.attribute if entry.name in known])
    standard = replace(op, version=_STANDARD_VERSION, inputs=("present",) * len(inputs), proto=proto)
    facts = [each if isinstance(each, Fact) else Fact(TensorProto.FLOAT, each) for each in inputs]
    outlines = from_schema(standard, facts)
    return [outline._replace(dtype=dtype) if outline.dtype == TensorProto.FLOAT else outline for outline in outlines]


def from_symbolic_rules(op: Op, inputs: Inputs) -> list[Outline]:
    """What `onnx_shape_inference` says. It knows most of ONNX Runtime's own operators."""
    import onnx_ir  # these two are slow to import, and few models need them
    import onnx_shape_inference

    try:
        model = onnx_ir.from_proto(_alone(op, inputs))
        onnx_shape_inference.infer_symbolic_shapes(model, warn_on_missing=False)
    except Exception:  # it wraps some failures and not others; either way it has no answer
        return [Outline()] * len(op.outputs)
    outlines = []
    for value in model.graph[0].outputs:
        lengths = None if value.shape is None else [n if isinstance(n, int) and n >= 0 else None for n in value.shape]
        outlines.append(Outline(int(value.dtype or 0), None if lengths is None else tuple(lengths)))
    return outlines + [Outline()] * (len(op.outputs) - len(outlines))


def _alone(op: Op, inputs: Inputs) -> ModelProto:
    node = op.detached()
    graph = GraphProto(node=[node])
    for name, fact in zip(node.input, inputs, strict=True):
        if fact and fact.value is not None:
            graph.initializer.append(numpy_helper.from_array(fact.value, name))
        elif fact:
            graph.input.append(helper.make_tensor_value_info(name, fact.dtype, fact.shape))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(op.domain, op.version)])


def contradiction(op: Op, inputs: Inputs, cause: str) -> ContradictionError:
    shapes = ", ".join(format_shape(fact.shape) for fact in inputs if fact)
    return ContradictionError(f"{op} cannot run on inputs of shape {shapes}: {cause}")


def required(op: Op, inputs: Inputs, index: int) -> Fact:
    fact = inputs[index] if index < len(inputs) else None
    if fact is None:
        raise InputError(f"{op} is not valid: it lacks input {index}")
    return fact
