"""The values that shapes depend on: small weights, and the arithmetic that exporters do on shapes."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from onnx import AttributeProto, GraphProto, SparseTensorProto, TensorProto, ValueInfoProto, helper, numpy_helper

from engine.base.errors import InputError
from engine.formats.onnx.facts import Fact, Inputs, Outline, Shape, operand, require_plannable
from engine.formats.onnx.network import Body, Network, Op, Weight
from engine.formats.onnx.operators import CHECKED_OPERANDS, READS_ONLY_SHAPE, SELECTS, SHAPE_OPERANDS, TRAINING_SWITCH

MAX_ELEMENTS = 2**16  # no larger value is worked out

_LITERAL_TYPES = {"float": np.float32, "int": np.int64, "string": np.str_}


def deciding_tensors(network: Network) -> set[str]:
    """The tensors whose values may decide a shape, a branch or a trip count."""
    deciding: set[str] = set()

    def visit(body: Body) -> None:
        for op in reversed(body.ops):
            deciding.update(op.input(index) for index in SHAPE_OPERANDS.get(op.type, ()))
            deciding.update(op.input(index) for index in CHECKED_OPERANDS.get(op.type, ()))
            if op.type in TRAINING_SWITCH:
                deciding.add(op.input(TRAINING_SWITCH[op.type]))
            if op.type not in READS_ONLY_SHAPE and any(name in deciding for name in op.outputs if name):
                deciding.update(op.inputs, *(inner.outputs for inner in op.bodies.values()))
            for inner in op.bodies.values():
                deciding.update(inner.outputs[:1] if op.type == "Loop" else ())
                visit(inner)

    visit(network.main)
    return deciding - {""}


def literal_of(op: Op) -> Weight:
    """What a Constant node holds."""
    if len(op.proto.attribute) == len(op.outputs) == 1:
        entry = op.proto.attribute[0]
        if entry.type in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
            return entry.t if entry.type == AttributeProto.TENSOR else entry.sparse_tensor
        kind = AttributeProto.AttributeType.Name(entry.type).lower().removesuffix("s")
        if kind in _LITERAL_TYPES and not entry.ref_attr_name:
            elements = "" if kind == "string" else helper.get_attribute_value(entry)
            return numpy_helper.from_array(np.array(elements, dtype=_LITERAL_TYPES[kind]))
    raise InputError(f"{op} must have one value and one output")


def weight_fact(name: str, weight: Weight, with_value: bool, allows_objects: bool = False) -> Fact:
    """A sparse weight counts at its dense size, as runtimes expand it when they load it."""
    stored = weight.values if isinstance(weight, SparseTensorProto) else weight
    require_plannable(name, stored.data_type, allows_objects)
    if any(length < 0 for length in weight.dims):
        raise InputError(f"weight {name!r} has a negative length")
    fact = Fact(stored.data_type, tuple(weight.dims), constant=True)
    if with_value and fact.elements and stored is weight and stored.data_location != TensorProto.EXTERNAL:
        return fact._replace(value=weight_array(name, stored))
    return fact


def weight_array(name: str, weight: TensorProto, folder: str = "") -> np.ndarray:
    try:
        return numpy_helper.to_array(weight, folder)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"weight {name!r} is damaged: {error}") from error


def measured(op: Op, source: Fact) -> Shape:
    """The lengths that a Shape node reads."""
    start, end = (op.attribute(name, AttributeProto.INT) for name in ("start", "end"))
    return source.shape[start:end]


def are_small(outlines: Sequence[Outline]) -> bool:
    shapes = [outline.fixed_shape for outline in outlines]
    return all(shape is not None and math.prod(shape) <= MAX_ELEMENTS for shape in shapes)


def evaluate(op: Op, inputs: Inputs, outlines: Sequence[Outline]) -> list[np.ndarray] | None:
    """The outputs of a node whose inputs do not vary. None if they cannot be known, or may be large."""
    source, other = operand(inputs, 0), operand(inputs, 1)
    if op.type in READS_ONLY_SHAPE and source:
        return [np.array(source.elements if op.type == "Size" else measured(op, source), dtype=np.int64)]
    if op.type == "CastLike" and source and other and source.value is not None:
        return [source.value]  # it needs only the type of its other input
    if any(fact and fact.value is None for fact in inputs) or not (op.type in SELECTS or are_small(outlines)):
        return None
    return run_reference(op, [fact and fact.value for fact in inputs])


def run_reference(op: Op, inputs: Sequence[np.ndarray | None]) -> list[np.ndarray] | None:
    from onnx.reference import ReferenceEvaluator  # slow to import, and most models do no arithmetic on shapes

    feeds = {f"in{index}": value for index, value in enumerate(inputs) if value is not None}
    node = op.detached()
    graph = GraphProto(node=[node], output=[ValueInfoProto(name=name) for name in node.output])
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            results = ReferenceEvaluator(graph, opsets={op.domain: op.version}).run(None, feeds)
    except Exception:  # it fails in many ways; the value then stays unknown, and no shape is derived from it
        return None
    arrays = [np.asarray(result) for result in results]
    return (
        arrays
        if len(arrays) == len(op.outputs) and all(math.prod(array.shape) <= MAX_ELEMENTS for array in arrays)
        else None
    )
