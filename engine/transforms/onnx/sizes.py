"""Fixing a model's dimensions at the lengths that it was rewritten for."""

from onnx import ModelProto, helper

from engine.formats.onnx.facts import outline_of
from engine.formats.onnx.inference import Inference
from engine.formats.onnx.network import weight_name, weights_of
from engine.formats.onnx.user_sizes import declared_dims, operands_of
from engine.formats.onnx.wire import network_of
from engine.ir.model import Sizes
from engine.ir.source import Source


def fix_sizes(model: ModelProto, inference: Inference) -> None:
    """Declare the shapes that the main graph's tensors now have."""
    weights = set(map(weight_name, weights_of(model.graph)))
    for value in (*model.graph.input, *model.graph.output, *model.graph.value_info):
        fact = None if value.name in weights else inference.facts.get(value.name)
        if fact and not fact.bounded:
            value.type.CopyFrom(helper.make_tensor_type_proto(fact.dtype, list(map(int, fact.shape))))
    for value in model.graph.input:  # one with a bound stays open along its other axes
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in inference.dims:
                dim.dim_value = inference.dims[dim.dim_param]


def remaining_sizes(source: Source, sizes: Sizes) -> Sizes:
    """What still has to be said about a rewritten model, whose sizes may have been fixed."""
    network = network_of(source)
    names = {name for dim in network.once(declared_dims) for name in (dim, *operands_of(dim))}
    dims = {name: length for name, length in sizes.dims.items() if name in names}
    shapes = {
        name: shape
        for name, shape in sizes.shapes.items()
        if not outline_of(name, network.declared.get(name), {}).complete
    }
    return Sizes(dims, shapes, sizes.bounds)
